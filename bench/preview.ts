import { join } from "node:path";
import { inPython, pythonProgram } from "../tests/support/languages";
import { REPO, type Project } from "../tests/support/project";
import { install, RELEASES } from "../tests/support/releases";
import { byTurns, emptyPreview, inProject, type Row } from "./measure";

/** Writes a program into a project. */
type Program = (project: Project) => unknown;

type Sample = Record<Row["unit"], number>;

const RAW = `V2Vm("train", { acceleratorType: "v5p-32", zone: "us-east5-a", runtimeVersion: "v2-alpha-tpuv5" });`;

// A preview sees only the steps in state, not what they did, so the hosts are spared the probe.
const slices = (count: number, type: string, more = "") => `
  for (let i = 0; i < ${count}; i++) {
    new tpu.TpuVm("train" + i, { acceleratorType: "${type}", zone: "us-east5-a", verify: { enabled: false }, ${more} });
  }`;

const javaScript =
  (...args: Parameters<typeof slices>): Program =>
  (project) =>
    project.program(slices(...args));

/** A project with Pulumi's default settings, under which every run checks the program's types. */
const typeScript =
  (source: string): Program =>
  (project) => {
    const compilerOptions = {
      strict: true,
      target: "es2022",
      module: "nodenext",
      skipLibCheck: true,
      typeRoots: [join(REPO, "node_modules/@types")],
      types: ["node"],
    };
    project.file("Pulumi.yaml", "name: test\nruntime: nodejs\nmain: main.ts\n");
    project.file("tsconfig.json", JSON.stringify({ compilerOptions })).file("main.ts", source);
  };

/** Deploys each program, and then previews them by turns. */
function previews([program, ...rest]: Program[], deployed: Project[] = []): Promise<Sample[][]> {
  const sample = async (project: Project) => ({
    ...(await emptyPreview(project)),
    KB: project.stateText().length / 1024,
  });
  if (!program) return byTurns(...deployed.map((project) => () => sample(project)));
  return inProject("", async (project) => {
    await program(project);
    // A local backend writes the whole state after every step, which would only slow the set-up.
    Object.assign(project.sandbox.env, { PULUMI_EXPERIMENTAL: "true", PULUMI_SKIP_CHECKPOINTS: "true" });
    await project.engine.up("--skip-preview");
    // Until a second deploy has noted that the node is in the state, each preview reads the state to see.
    await project.engine.up("--skip-preview");
    delete project.sandbox.env.PULUMI_EXPERIMENTAL;
    return previews(rest, [...deployed, project]);
  });
}

const onRelease =
  (program: Program): Program =>
  (project) =>
    install(project.dir, RELEASES.at(-1)).then(() => program(project));

function row(work: string, unit: Row["unit"], ours: Sample[], baseline: Sample[], most: number): Row {
  const values = (samples: Sample[]) => samples.map((sample) => sample[unit]);
  return {
    work,
    unit,
    ours: values(ours),
    baseline: values(baseline),
    goal: `within ${most}x`,
    met: (a, b) => a <= most * b,
  };
}

/** Today's code and the last release, each against a raw node. */
export async function preview(): Promise<Row[]> {
  const inTypeScript = typeScript(`import * as tpu from "pulumi-tpu";${slices(1, "v5p-32")}`);
  const inJavaScript = javaScript(1, "v5p-32");
  const [ts, tsRelease, tsRaw] = await previews([
    inTypeScript,
    onRelease(inTypeScript),
    typeScript(`import * as gcp from "@pulumi/gcp";\nnew gcp.tpu.${RAW}`),
  ]);
  const [js, jsRelease, jsRaw] = await previews([
    inJavaScript,
    onRelease(inJavaScript),
    (project) => project.file("index.js", `const { V2Vm } = require("@pulumi/gcp/tpu");\nnew ${RAW}`),
  ]);
  const work = "Empty preview of a `TpuVm`, against a raw `V2Vm`";
  const state = row("State of one slice with a runtime, against the last release", "KB", js, jsRelease, 1);
  return [
    row(`${work}: TypeScript`, "s", ts, tsRaw, 1.4),
    row(`${work}: TypeScript, the last release`, "s", tsRelease, tsRaw, 1.4),
    row(`${work}: JavaScript`, "s", js, jsRaw, 1.4),
    row(`${work}: JavaScript, the last release`, "s", jsRelease, jsRaw, 1.4),
    { ...state, goal: "100 KB", met: (ours) => ours <= 100 },
  ];
}

/** The same slice through the plugin, and from TypeScript. */
export async function python(): Promise<Row[]> {
  const body = `\ntpu.TpuVm("train0", accelerator_type="v5p-32", zone="us-east5-a", verify={"enabled": False})`;
  const [ours, baseline] = await previews([
    async (project) => pythonProgram(await inPython(project), body),
    typeScript(`import * as tpu from "pulumi-tpu";${slices(1, "v5p-32")}`),
  ]);
  return [row("Empty preview of a `TpuVm` from Python, against TypeScript", "s", ours, baseline, 1.5)];
}

export async function hosts(): Promise<Row[]> {
  const bare = "runtime: false, quota: { enabled: false }";
  const rows: Row[] = [];
  for (const api of ["tpu", "compute"]) {
    const sized = (type: string) => javaScript(1, type, `${bare}, api: "${api}"`);
    const [many, few] = await previews([sized("v5p-2048"), sized("v5p-32")]);
    rows.push(row(`Empty preview of 256 hosts, against 4, with \`api: "${api}"\``, "s", many, few, 1.2));
  }
  return rows;
}

export async function scale(): Promise<Row[]> {
  const [ten, hundred] = await previews([javaScript(10, "v6e-1"), javaScript(100, "v6e-1")]);
  const work = "Empty preview of 100 slices, against 10";
  return [row(`${work}: time`, "s", hundred, ten, 10), row(`${work}: memory`, "MB", hundred, ten, 10)];
}
