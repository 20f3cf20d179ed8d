// One story, played through the engine and below it. Each act shows a habit of the engine's that the package relies on,
// and after each the driver must have made the same calls to Google and the same state.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ApiError } from "../../dist/sandbox/cloud/http";
import type { Deploys } from "../support/deploys";
import { foreignNode, nodeIds, nodeNamed, vm } from "../support/google";
import { bucketFolder, homeFile } from "../support/jobs";
import { Project, until } from "../support/project";

const JOB = "trap 'echo saved >> ~/runs/log; exit' TERM; echo started >> ~/runs/log; sleep 86399 & wait";
const RETAIN = `({ type, props, opts }) => /V2Vm$/.test(type) ? { props, opts: { ...opts, retainOnDelete: true } } : undefined`;

interface Wanted {
  args?: string;
  opts?: string;
  script?: string;
  more?: string;
}

const program = ({ args = "", opts = "", script = "echo ran >> once", more = "" }: Wanted) => `
  const { access } = ${vm("a", `metadata: { token: pulumi.secret("hunter2") }, ${args}`)};
  const team = new pulumi.ComponentResource("test:index:Team", "team");
  const runs = new tpu.SliceMount("runs", { access, bucket: "runs", path: "~/runs" }, { ${opts} });
  new tpu.SliceService("job", { access, command: ${JSON.stringify(JOB)} }, { dependsOn: runs, ${opts} });
  new tpu.SliceCommand("once", { access, script: "${script}" });
  ${more}`;

let projects: Project[];
beforeAll(async () => {
  projects = await Promise.all([Project.open(), Project.open()]);
  for (const project of projects) bucketFolder(project, "runs");
});
afterAll(() => Promise.all(projects.map((project) => project.close())));

const jobLog = (project: Project) => readFileSync(join(bucketFolder(project, "runs"), "log"), "utf8").match(/\w+/g);

/** The paths at which a value has a secret. */
function secretsIn(value: any, path = ""): string[] {
  if (value?.ciphertext ?? value?.plaintext) return [path];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => secretsIn(inner, `${path}.${key}`));
}

/** Each resource's place in the state and whether it is new, and the calls that have changed something. */
function outcomeOf(project: Project, before: any[]) {
  const entries = project.resources().map((entry) => [
    `${entry.urn}${entry.delete ? " (to delete)" : ""}`,
    {
      isNew: !before.some(
        ({ urn, created }) => urn.split("::")[3] === entry.urn.split("::")[3] && created === entry.created,
      ),
      flags: ["protect", "retainOnDelete", "pendingReplacement"].filter((flag) => entry[flag]),
      links: [entry.parent, entry.deletedWith, ...new Set(entry.dependencies?.sort())],
      secrets: secretsIn({ inputs: entry.inputs, outputs: entry.outputs }).sort(),
    },
  ]);
  const changes = project.cloud.api.calls
    .splice(0)
    .filter(({ method, path }) => method !== "GET" && !/:\w+$/.test(path));
  const calls = changes.map(({ method, path }) => `${method} ${path.replace(/-[0-9a-f]{7}$/, "")}`);
  return { entries: Object.fromEntries(entries), calls: calls.sort() };
}

async function onBoth(act: (project: Project, deploys: Deploys) => Promise<unknown>, before = true): Promise<void> {
  const [through, below] = await Promise.all(
    projects.map(async (project, index) => {
      const old = before ? project.resources() : [];
      await act(project, index === 0 ? project.engine : project);
      return outcomeOf(project, old);
    }),
  );
  expect(below).toEqual(through);
}

test("hooks run in an update and not in its preview, and a transform sees a child's final options", async () => {
  await onBoth(async (project, deploys) => {
    project.program(program({ more: vm("kept", "", `transforms: [${RETAIN}]`) }));
    await deploys.up();
    expect([jobLog(project), homeFile(project, "once", 0, nodeNamed(project, "a-sandbox"))]).toEqual([
      ["started"],
      "ran\n",
    ]);
  }, false);
});

test("all that stays is checked before anything goes, so a new parent restarts nothing, and what is retained stays", async () => {
  await onBoth(async (project, deploys) => {
    const before = nodeIds(project);
    project.program(program({ args: 'labels: { team: "ml" }', opts: "parent: team" }));
    await deploys.up("--skip-preview");
    expect([jobLog(project), nodeIds(project)]).toEqual([["started"], before]);
  });
});

test("a failed create is not saved, and an error hook has the last word", async () => {
  await onBoth(async (project, deploys) => {
    project.program(program({ args: 'labels: { team: "ml" }', opts: "parent: team", script: "exit 3" }));
    const text = await deploys.upFails("--skip-preview");
    expect(text).toMatch(/"once" failed on 1 of 1 host[^]*is billing/);
    expect(text).not.toContain("python3 -");
  });
});

test("a check's result shows in the preview, and dependents are asked before a replacement, so the job saves first", async () => {
  await onBoth(async (project, deploys) => {
    project.program(program({ args: 'capacity: "spot"', opts: "aliases: [{ parent: team }]" }));
    expect((await deploys.up()).text).toMatch(/will be given up.*capacity goes from/);
    expect(jobLog(project)).toEqual(["started", "saved", "started"]);
  });
});

test("a node whose create was never saved is imported", async () => {
  const lost = program({ args: 'capacity: "spot"', more: vm("lost") });
  await onBoth(async (project, deploys) => {
    const { api } = project.program(lost).cloud;
    api.around = async (request, answer) => {
      const answered = await answer();
      if (request.method !== "POST" || !request.path.endsWith("/nodes")) return answered;
      await until(() => nodeNamed(project, "lost-sandbox").state === "READY");
      throw new ApiError(403, "The answer was lost.");
    };
    await project.upFails("--skip-preview");
    api.around = (_request, answer) => answer();
    const before = nodeIds(project);
    await deploys.up("--skip-preview");
    expect(nodeIds(project)).toEqual(before);
  });
});

test("a resource whose deletedWith goes is not deleted by name, so another's node of that name is spared", async () => {
  await onBoth(async (project, deploys) => {
    await project.faults("vanish=lost-sandbox");
    const { id } = await foreignNode(project, "lost-sandbox");
    await deploys.destroy();
    expect(nodeIds(project)).toEqual({ "kept-sandbox": expect.any(String), "lost-sandbox": id });
    expect(jobLog(project)?.at(-1)).toBe("saved");
  });
});
