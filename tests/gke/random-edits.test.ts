// Applies random edits to the jobs, queues and Ray of two stacks on one cluster. No edit asks for a restart.
import fc from "fast-check";
import { Project } from "../support/project";
import { seedFrom } from "../support/seed";
import { objectsNamed, platform, starts, team } from "../support/shared-cluster";

const SEED = seedFrom("EDITS_SEED");
const STEPS = Number(process.env.EDITS_STEPS ?? 4);
const STACKS = ["red", "blue"] as const;
const PARTS = ["queue", "long", "short", "ray"] as const;

type Stack = (typeof STACKS)[number];
type Part = (typeof PARTS)[number];

/** How the program has one component. Its objects keep the name that it was first deployed with. */
interface Form {
  renames: number;
  keptBy: "alias" | "name";
  nested: boolean;
}

type Model = Record<Part, Form>;

const nameOf = (stack: Stack, part: Part, renames = 0) => `${stack}-${part}${"x".repeat(renames)}`;
const objectName = (stack: Stack, part: Part) => nameOf(stack, part) + (part === "ray" ? "" : `-${stack}`);

function declare(part: Part, name: string, id: string, args: string, opts: string): string {
  if (part === "queue") return `const line = queue("${name}", { ${args} }, { ${opts} }).name;`;
  if (part !== "ray")
    return `job("${name}", "${id}", { long: ${part === "long"}, queue: line, ${args} }, { ${opts} });`;
  const workers = 'workers: [{ placement, slices: 0 }], head: { cpus: 1, memory: "4Gi" }';
  return `new tpu.TpuRayCluster("${name}", { ...unchecked, ${workers}, ${args} }, { ${opts} });`;
}

function programOf(stack: Stack, model: Model): string {
  const parts = PARTS.map((part) => {
    const { renames, keptBy, nested } = model[part];
    const args = renames > 0 && keptBy === "name" ? `name: "${objectName(stack, part)}"` : "";
    const aliases = renames > 0 && keptBy === "alias" ? `[{ name: "${nameOf(stack, part, renames - 1)}" }]` : "[]";
    const opts = `parent: ${nested ? "parent" : "undefined"}, aliases: ${aliases}`;
    return declare(part, nameOf(stack, part, renames), nameOf(stack, part), args, opts);
  });
  return `const parent = group("team"); ${parts.join("\n")}`;
}

/** One that has been named in the program stays so, as its name is no longer a default. */
function edited(form: Form, edit: "none" | "parent" | Form["keptBy"]): Form {
  if (edit === "none" || edit === "parent") return { ...form, nested: form.nested !== (edit === "parent") };
  return { ...form, renames: form.renames + 1, keptBy: form.keptBy === "name" ? "name" : edit };
}

let project: Project;
beforeAll(async () => {
  project = await Project.open();
  await project.program(platform()).engine.up("--skip-preview", "--stack", "platform");
});
afterAll(() => project.close());

test(`no edit changes another owner's objects or runs a job twice (EDITS_SEED=${SEED})`, async () => {
  const flags = (stack: Stack) => ["--skip-preview", "--stack", stack];
  const objects = (stack: Stack) => objectsNamed(project, new RegExp(`^${stack}-`));
  const first = Object.fromEntries(
    PARTS.map((part) => [part, { renames: 0, keptBy: "alias", nested: false }]),
  ) as Model;
  const models = { red: { ...first }, blue: { ...first } };
  for (const stack of STACKS) await project.program(team(programOf(stack, first))).engine.up(...flags(stack));
  const deployed = { red: await objects("red"), blue: await objects("blue") };

  const step = fc.record({
    stack: fc.constantFrom(...STACKS),
    edits: fc.tuple(...PARTS.map(() => fc.constantFrom("none", "parent", "alias", "name"))),
    takes: fc.option(fc.constantFrom("long", "ray"), { freq: 2 }),
  });
  for (const { stack, edits, takes } of fc.sample(step, { seed: SEED, numRuns: STEPS })) {
    for (const [at, part] of PARTS.entries()) models[stack][part] = edited(models[stack][part], edits[at]);
    const [program, other] = [programOf(stack, models[stack]), stack === "red" ? "blue" : "red"] as const;
    if (takes) {
      const intruder = declare(takes, "intruder", "intruder", `name: "${objectName(other, takes)}"`, "");
      const text = await project.program(team(program + intruder)).engine.upFails(...flags(stack));
      expect(text).toContain(`belongs to the stack organization/test/${other}`);
    }
    await project.program(team(program)).engine.up(...flags(stack));
    expect({ red: await objects("red"), blue: await objects("blue") }).toEqual(deployed);
  }

  await project.engine.destroy("--stack", "red");
  expect({ red: await objects("red"), blue: await objects("blue") }).toEqual({ red: {}, blue: deployed.blue });
  expect(starts(project)).toEqual(["blue-long", "blue-short", "red-long", "red-short"]);
});
