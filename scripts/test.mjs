// Runs the suites named on the command line, each a folder of tests/. One that is given as `newest:SUITE` runs on the
// newest Pulumi SDK and a newer Node. Arguments after `--` go to jest.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { build, pythonTools } from "./setup.mjs";
import { printCosts, printFailures, readJest, readPytest, sumOf } from "./test-report.mjs";

const args = process.argv.slice(2);
const suites = args.slice(0, args.includes("--") ? args.indexOf("--") : undefined);
const jestArgs = args.slice(suites.length + 1);
const filter = { testNamePattern: { type: "string", short: "t" } };
const pattern = parseArgs({ args: jestArgs, options: filter, strict: false }).values.testNamePattern;

const unknown = suites.find(
  (suite) => !existsSync(new URL(`../tests/${suite.replace("newest:", "")}`, import.meta.url)),
);
if (unknown) {
  console.error(`"${unknown}" is not a suite; name a folder of tests/.`);
  process.exit(2);
}

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "pulumi-tpu-reports-")));
const files = [];
let crashes = 0;

/** Runs a test runner and reads its report. One that fails with no failed test to show for it has crashed. */
async function collect([command, ...commandArgs], options, report, read) {
  const [status] = await once(spawn(command, commandArgs, { stdio: "inherit", ...options }), "exit");
  const found = existsSync(report) ? read(readFileSync(report, "utf8")) : [];
  if (status !== 0 && sumOf(found, "failed") === 0) crashes++;
  files.push(...found);
}

/** Runs the files of some suites that belong to one of the phases in jest.config.js. */
async function jest(projects, phase, workers, { root = process.cwd(), PATH = process.env.PATH, label = "" } = {}) {
  if (projects.length === 0) return;
  const runs = mkdtempSync(join(scratch, phase));
  const report = join(runs, "jest.json");
  const options = ["--json", `--outputFile=${report}`, `--maxWorkers=${workers}`, "--passWithNoTests"];
  const command = ["node", "node_modules/jest/bin/jest.js", ...jestArgs, ...options, "--selectProjects", ...projects];
  const env = { ...process.env, PATH, TEST_PHASE: phase, TEST_REPORTS: runs };
  await collect(command, { cwd: root, env }, report, (json) =>
    readJest(json, { root, runs, pattern }).map((file) => ({ ...file, name: label + file.name })),
  );
}

// A deploy spends part of its time waiting, so more workers than cores keep them busy.
const WORKERS = Math.min(2 * availableParallelism(), 8);
const NEED_CLUSTERS = ["gke", "stacks", "languages", "upgrade"];

async function runSuites(projects, checkout) {
  const onClusters = projects.filter((suite) => NEED_CLUSTERS.includes(suite));
  const others = projects.filter((suite) => !onClusters.includes(suite));
  // A test's deploy can reach no registry, so what its cluster needs is built beforehand, beside the other suites.
  const tools = onClusters.length > 0 && (await import("../dist/sandbox/gke/tools.js")).prepareGkeTools();
  await Promise.all([tools, jest(others, "shared", WORKERS, checkout)]);
  await jest(onClusters, "shared", WORKERS, checkout);
  // Ray's workers time out on starting when many other tests have the cores.
  await jest(onClusters, "ray", WORKERS / 2, checkout);
}

async function runOnNewest(projects) {
  if (projects.length === 0) return;
  const root = join(scratch, "newest");
  const PATH = await (await import("./newest-sdk.mjs")).copyOnNewestSdk(root);
  await runSuites(projects, { root, PATH, label: "newest:" });
}

build();
await (await import("../dist/sandbox/tools/index.js")).prepareTools();
await (await import("../dist/sandbox/tools/discovery.js")).discoveryDocuments();

if (suites.includes("agent")) {
  const report = join(scratch, "pytest.xml");
  await collect(
    [await pythonTools(), "-m", "pytest", "-q", "tests/agent", `--junitxml=${report}`],
    {},
    report,
    readPytest,
  );
}
await Promise.all([
  runSuites(suites.filter((suite) => suite !== "agent" && !suite.startsWith("newest:"))),
  runOnNewest(suites.flatMap((suite) => /^newest:(.*)/.exec(suite)?.[1] ?? [])),
]);

printCosts(files);
printFailures(files);
rmSync(scratch, { recursive: true });
const [passed, failed] = [sumOf(files, "passed"), sumOf(files, "failed") + crashes];
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 || passed === 0 ? 1 : 0;
