// Applies random edits to a stack, and after each compares the cloud and the hosts with what the program says.
import { existsSync, readdirSync } from "node:fs";
import fc from "fast-check";
import { foreignNode, nodeIds, nodeNamed, requestsOf, vm } from "../support/google";
import { bucketFolder, copiesOf, homePath, IDLE, unitsOn } from "../support/jobs";
import { Project } from "../support/project";
import { seedFrom } from "../support/seed";

const SEED = seedFrom("EDITS_SEED");
const STEPS = Number(process.env.EDITS_STEPS ?? 8);

/** What the program says. The other stack's job is called "theirs", and runs on the node "shared". */
interface Model {
  deployed: boolean;
  slice: "direct" | "queued" | "shared";
  name: string;
  alias?: string;
  nested: boolean;
  reversed: boolean;
  parked: boolean;
  neighbour: boolean;
}

const SHARED = 'tpu.existingTpuVm("shared", { acceleratorType: "v5e-1", zone: "us-west4-a", addKey: true })';

function jobOf({ name, alias, nested, reversed }: Pick<Model, "name"> & Partial<Model>, owner: string): string {
  const variables = [`JOB: "${owner}"`, "OUT: runs.path"];
  return `
    const parent = ${nested} ? new pulumi.ComponentResource("test:index:Team", "team") : undefined;
    const opts = (suffix) => ({ parent, aliases: ${alias ? `[{ name: "${alias}" + suffix }]` : "[]"} });
    const code = new tpu.SliceFiles("${name}-code", { access, source: "src" }, opts("-code"));
    const runs = new tpu.SliceMount("${name}-runs", { access, bucket: "runs", path: "~/${name}-runs" }, opts("-runs"));
    const env = { ${(reversed ? variables.reverse() : variables).join()} };
    new tpu.SliceService("${name}", { access, directory: code.path, command: ${IDLE}, env }, opts(""));`;
}

function programOf(model: Model): string {
  const args = `capacity: "spot", slices: ${model.parked ? 0 : 1}`;
  return `
    const slices = { direct: ${vm("direct", args)}.access, queued: ${vm("queued", `queue: true, ${args}`)}.access, shared: ${SHARED} };
    const access = slices.${model.slice};
    ${jobOf(model, "ours")}`;
}

const another = <T>(options: T[], now: T, pick: number) =>
  options.filter((option) => option !== now)[pick % (options.length - 1)];

/** Each gives the next model. Those that are `quiet` must not restart the job. */
const EDITS: Record<string, { quiet?: boolean; next(model: Model, pick: number): Partial<Model> }> = {
  move: {
    next: ({ slice }, pick) => ({ slice: another<Model["slice"]>(["direct", "queued", "shared"], slice, pick) }),
  },
  rename: { next: ({ name }, pick) => ({ name: another(["one", "two", "three"], name, pick) }) },
  "rename with an alias": {
    next: ({ name }, pick) => ({ name: another(["one", "two", "three"], name, pick), alias: name }),
  },
  "re-parent": { quiet: true, next: ({ nested }) => ({ nested: !nested }) },
  reorder: { quiet: true, next: ({ reversed }) => ({ reversed: !reversed }) },
  park: { next: ({ parked }) => ({ parked: !parked }) },
  "second stack": { quiet: true, next: ({ neighbour }) => ({ neighbour: !neighbour }) },
  preempt: { next: () => ({}) },
  destroy: { next: () => ({ deployed: false }) },
};

let project: Project;
beforeAll(async () => void (project = await Project.open()));
afterAll(() => project.close());

const jobs = (owner: string) => copiesOf(project).filter(({ job }) => job === owner);

async function setNeighbour(present: boolean): Promise<void> {
  project.program(`const access = ${SHARED}; ${jobOf({ name: "theirs", nested: false }, "theirs")}`);
  await (present ? project.up("--stack", "other") : project.destroy("--stack", "other"));
}

function expectWorld({ deployed, slice, name, parked, neighbour }: Model, leftFiles: Set<string>): void {
  const own = deployed && !parked ? ["direct-sandbox", "queued-sandbox"] : [];
  const home = deployed && (slice === "shared" ? slice : !parked && `${slice}-sandbox`);
  expect(Object.keys(nodeIds(project)).sort()).toEqual([...own, "shared"]);
  expect(requestsOf(project)).toHaveLength(own.length / 2);
  expect(Object.keys(project.cloud.table("firewalls"))).toHaveLength(deployed ? 2 : 0);
  expect(jobs("ours").map(({ node }) => node)).toEqual(home ? [home] : []);
  for (const nodeName of [...own, "shared"]) {
    const node = nodeNamed(project, nodeName);
    const names = [...(home === nodeName ? [name] : []), ...(neighbour && nodeName === "shared" ? ["theirs"] : [])];
    expect(unitsOn(project, node)).toEqual(
      names.flatMap((each) => [`pulumi-tpu-${each}.service`, `${each}-runs.mount`]).sort(),
    );
    const folder = homePath(project, "", 0, node);
    const trees = existsSync(folder)
      ? readdirSync(folder).filter((entry) => existsSync(`${folder}/${entry}/a.py`))
      : [];
    const expected = names.map((each) => `${each}-code`);
    expect(
      trees.filter((tree) => expected.includes(tree) || nodeName !== "shared" || !leftFiles.has(tree)).sort(),
    ).toEqual(expected.sort());
  }
}

test(`${STEPS} edits (EDITS_SEED=${SEED})`, async () => {
  const edits = fc.sample(fc.tuple(fc.constantFrom(...Object.keys(EDITS)), fc.nat()), {
    seed: SEED,
    numRuns: STEPS,
    unbiased: true,
  });
  const shared = await foreignNode(project, "shared", { metadata: { "ssh-keys": "tpu:ssh-rsa AAAA owner" } });
  const untouched = structuredClone({ id: shared.id, metadata: shared.metadata });
  bucketFolder(project, "runs");
  project.file("src/a.py", "");
  let model: Model = {
    deployed: true,
    slice: "shared",
    name: "one",
    nested: false,
    reversed: false,
    parked: false,
    neighbour: true,
  };
  await setNeighbour(true);
  await project.program(programOf(model)).up();
  // Files stay on a borrowed slice when their stack is destroyed.
  const leftFiles = new Set(["theirs-code"]);
  const done: string[] = [];

  for (const [edit, pick] of [...edits, ["destroy", 0] as const]) {
    const [before, ours, theirs, ids] = [model, jobs("ours"), jobs("theirs"), nodeIds(project)];
    model = { ...model, deployed: true, alias: undefined, ...EDITS[edit].next(model, pick) };
    done.push(`${edit}: ${JSON.stringify(model)}`);
    try {
      if (edit === "preempt") await project.faults("preempt");
      if (edit === "second stack") await setNeighbour(model.neighbour);
      if (edit === "destroy" && before.slice === "shared") leftFiles.add(`${before.name}-code`);
      await (edit === "destroy" ? project.destroy() : project.program(programOf(model)).up());

      expectWorld(model, leftFiles);
      if (edit !== "second stack") expect(jobs("theirs")).toEqual(theirs);
      if (EDITS[edit].quiet && before.deployed) expect(jobs("ours")).toEqual(ours);
      if (!["park", "preempt", "destroy"].includes(edit)) expect(nodeIds(project)).toMatchObject(ids);
    } catch (error) {
      throw new Error(`After these edits:\n${done.join("\n")}\n\n${(error as Error).message}`);
    }
  }
  await setNeighbour(false);
  expect(project.nodes).toMatchObject([untouched]);
}, 7_200_000);
