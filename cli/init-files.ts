// The project that `init` writes. Every value in it has been checked, and needs no quoting.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Capacity } from "../catalog/capacity";
import type { Slice } from "../catalog/shapes";
import { regionOf } from "../catalog/zones";

export const FORMS = ["typescript", "yaml", "python"] as const;
export const STACK = "dev";

export interface NewProject {
  readonly form: (typeof FORMS)[number];
  readonly name: string;
  readonly slice: Slice;
  readonly zone: string;
  /** Other zones of the same region. */
  readonly fallbacks: readonly string[];
  readonly capacity: Capacity;
  readonly googleProject?: string;
  /** Its budget is unset where a price is not known. */
  readonly watcher?: { readonly email: string; readonly budgetUsd?: number };
}

const STEPS = 100_000;
const IDLE_SECONDS = 1800;
const PROGRESS_SECONDS = 900;

/** The line with the fallbacks in place of `ALL`, each as `entry` with its `ZONE`. Nothing if there is none. */
function listing(fallbacks: readonly string[], line: string, entry: string): string {
  const entries = fallbacks.map((zone) => entry.replace("ZONE", zone));
  return entries.length > 0 ? `\n${line.replace("ALL", entries.join(", "))}` : "";
}

const WATCHER_NOTE =
  "It brings the slice back after a preemption, gives it up at the budget, and mails you the ending.";

/** The lines with `NOTE`, `EMAIL` and `BUDGET` filled in, the last as `budget` with its `SUM`. Nothing if there is no watcher. */
function watching({ watcher }: NewProject, lines: string, budget: string): string {
  const sum = watcher?.budgetUsd ? budget.replace("SUM", String(watcher.budgetUsd)) : "";
  return watcher ? lines.replace("NOTE", WATCHER_NOTE).replace("BUDGET", sum).replace("EMAIL", watcher.email) : "";
}

const PACKAGE = dirname(require.resolve("pulumi-tpu/package.json"));
const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

/** The files without which it is not this project. */
export function projectFiles(project: NewProject): Record<string, string> {
  const { form, name, googleProject } = project;
  const head = `name: "${name}"\ndescription: A JAX training job on a TPU slice.\n`;
  const settings = googleProject ? `  gcp:project: "${googleProject}"\n` : "";
  const script = { "src/train.py": readFileSync(join(PACKAGE, "docs/examples/training/src/train.py"), "utf8") };
  const stackFile = settings && { [`Pulumi.${STACK}.yaml`]: `config:\n${settings}` };
  if (form === "python") {
    return {
      "Pulumi.yaml": `${head}${PYTHON_PROJECT}`,
      ...stackFile,
      "__main__.py": pythonProgram(project),
      "requirements.txt": "pulumi>=3.248.0,<4\npulumi-gcp>=9.35.0,<11\nsdks/tpu\n",
      ...script,
    };
  }
  if (form === "typescript") {
    return {
      "Pulumi.yaml": `${head}runtime: nodejs\nmain: index.ts\n`,
      ...stackFile,
      "index.ts": program(project),
      ...script,
    };
  }
  return {
    "Pulumi.yaml": `${head}${STACK_PROGRAM}`,
    [`Pulumi.${STACK}.yaml`]: `config:\n${settings}${stackEntries(project)}`,
    ...script,
  };
}

/** Files that a folder may well have already. */
export function supportingFiles({ form, name }: NewProject): Record<string, string> {
  const compilerOptions = {
    strict: true,
    target: "es2020",
    module: "commonjs",
    moduleResolution: "node",
    skipLibCheck: true,
  };
  return {
    "package.json": json({ name, private: true }),
    ...(form === "typescript" && { "tsconfig.json": json({ compilerOptions, files: ["index.ts"] }) }),
    ".gitignore": `node_modules/\n__pycache__/\n${form === "python" ? "venv/\n" : ""}`,
  };
}

const STACK_PROGRAM = `# This program deploys whatever the stack's own file describes.
runtime: { name: nodejs, options: { typescript: false } }
main: node_modules/pulumi-tpu/dist/stacks/index.js
`;

const PYTHON_PROJECT = `runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
# \`pulumi install\` generates this package's SDK in sdks/tpu.
packages:
  tpu: ./node_modules/pulumi-tpu/plugin
`;

function program(project: NewProject): string {
  const { slice, zone, fallbacks, capacity } = project;
  const watcher = watching(
    project,
    `\n// NOTE\nnew tpu.TpuWatcher("watch", { BUDGETnotify: { emails: ["EMAIL"] } });\n`,
    "budgetUsd: SUM, ",
  );
  return `import { Bucket } from "@pulumi/gcp/storage/bucket";
import * as pulumi from "@pulumi/pulumi";
import * as tpu from "pulumi-tpu";

const { access } = new tpu.TpuVm("train", {
  acceleratorType: "${slice.acceleratorType}",
  zone: "${zone}",${listing(fallbacks, "  fallbacks: [ALL],", '{ zone: "ZONE" }')}
  capacity: "${capacity}",
  // The slice deletes itself when the job has ended, or when nothing has used it for half an hour.
  autoRelease: { whenDone: true, idleSeconds: ${IDLE_SECONDS} },
  // Set this to 0 to give the slice back and keep the checkpoints.
  slices: 1,
  runtime: { framework: "jax", packages: [] },
});

const bucket = new Bucket(
  "checkpoints",
  { location: "${regionOf(zone)}", uniformBucketLevelAccess: true },
  // The checkpoints outlive \`pulumi destroy\`.
  { retainOnDelete: true },
);
const runs = new tpu.SliceMount("runs", { access, bucket: bucket.url, path: "~/runs" });
const code = new tpu.SliceFiles("code", { access, source: "src" });

new tpu.SliceService("train", {
  access,
  directory: code.path,
  command: ["python", "train.py", "--checkpoints", runs.path, "--steps", "${STEPS}"],
  env: { JAX_COMPILATION_CACHE_DIR: pulumi.interpolate\`\${runs.path}/jax-cache\` },
  logDirectory: pulumi.interpolate\`\${runs.path}/logs\`,
  // A job that has printed no loss for so long has hung, and starts again.
  progress: { log: "loss", everySeconds: ${PROGRESS_SECONDS} },
  restartOn: [code.hash],
  maxRestarts: 5,
});
${watcher}
export const checkpoints = bucket.url;
`;
}

function pythonProgram(project: NewProject): string {
  const { slice, zone, fallbacks, capacity } = project;
  const watcher = watching(
    project,
    `\n# NOTE\ntpu.TpuWatcher("watch", BUDGETnotify={"emails": ["EMAIL"]})\n`,
    "budget_usd=SUM, ",
  );
  return `import pulumi
import pulumi_tpu as tpu
from pulumi_gcp import storage

train = tpu.TpuVm(
    "train",
    accelerator_type="${slice.acceleratorType}",
    zone="${zone}",${listing(fallbacks, "    fallbacks=[ALL],", '{"zone": "ZONE"}')}
    capacity="${capacity}",
    # The slice deletes itself when the job has ended, or when nothing has used it for half an hour.
    auto_release={"when_done": True, "idle_seconds": ${IDLE_SECONDS}},
    # Set this to 0 to give the slice back and keep the checkpoints.
    slices=1,
    runtime={"framework": "jax", "packages": []},
)

bucket = storage.Bucket(
    "checkpoints",
    location="${regionOf(zone)}",
    uniform_bucket_level_access=True,
    # The checkpoints outlive \`pulumi destroy\`.
    opts=pulumi.ResourceOptions(retain_on_delete=True),
)
runs = tpu.SliceMount("runs", access=train.access, bucket=bucket.url, path="~/runs")
code = tpu.SliceFiles("code", access=train.access, source="src")

tpu.SliceService(
    "train",
    access=train.access,
    directory=code.path,
    command=["python", "train.py", "--checkpoints", runs.path, "--steps", "${STEPS}"],
    env={"JAX_COMPILATION_CACHE_DIR": pulumi.Output.concat(runs.path, "/jax-cache")},
    log_directory=pulumi.Output.concat(runs.path, "/logs"),
    # A job that has printed no loss for so long has hung, and starts again.
    progress={"log": "loss", "every_seconds": ${PROGRESS_SECONDS}},
    restart_on=[code.hash],
    max_restarts=5,
)
${watcher}
pulumi.export("checkpoints", bucket.url)
`;
}

function stackEntries(project: NewProject): string {
  const { slice, zone, fallbacks, capacity } = project;
  const watcher = watching(
    project,
    `  # NOTE\n  tpu:watcher:\nBUDGET    notify: { emails: ["EMAIL"] }\n`,
    "    budgetUsd: SUM\n",
  );
  return `  tpu:outputs: short
  tpu:vms:
    train:
      acceleratorType: ${slice.acceleratorType}
      zone: ${zone}${listing(fallbacks, "      fallbacks: [ALL]", "{ zone: ZONE }")}
      capacity: ${capacity}
      # The slice deletes itself when the job has ended, or when nothing has used it for half an hour.
      autoRelease: { whenDone: true, idleSeconds: ${IDLE_SECONDS} }
      # Set this to 0 to give the slice back and keep the checkpoints.
      slices: 1
      runtime:
        framework: jax
        packages: []
  tpu:buckets:
    checkpoints:
      location: ${regionOf(zone)}
      # The checkpoints outlive \`pulumi destroy\`.
      retainOnDelete: true
  tpu:mounts:
    runs:
      bucket: checkpoints
      path: ~/runs
  tpu:files:
    code:
      source: src
      destination: ~/code
  tpu:services:
    train:
      directory: ~/code
      command: [python, train.py, --checkpoints, ~/runs, --steps, "${STEPS}"]
      env:
        JAX_COMPILATION_CACHE_DIR: ~/runs/jax-cache
      logDirectory: ~/runs/logs
      # A job that has printed no loss for so long has hung, and starts again.
      progress: { log: loss, everySeconds: ${PROGRESS_SECONDS} }
      restartOn: [code]
      maxRestarts: 5
${watcher}`;
}
