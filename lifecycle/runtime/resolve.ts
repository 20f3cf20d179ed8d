// Resolves a runtime for the hosts on the deploying machine, before anything bills. agent/steps/lock.py does the same on worker 0.
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mask } from "../../catalog/mask";
import { UV } from "../../catalog/uv";
import type { LockReport, RuntimeSpec } from "../../remote/steps";
import { lacksWheels, needsBuilding, passedOver, readFailure, type Resolution } from "./uv-output";

export interface ResolveRequest {
  readonly runtime: RuntimeSpec;
  /** The hosts' system, as uv names it. */
  readonly platform: string;
  /** Set if the hosts may have an index that the runtime does not name. */
  readonly hasOwnIndex?: boolean;
  /** What must not be printed. */
  readonly secrets: readonly string[];
}

type Uv = (...args: string[]) => Promise<{ code?: number | string; log: string }>;

const TIMEOUT_SECONDS = 120;
/** These mean the same on any machine. Others of uv's variables may name files that only the hosts have. */
const PORTABLE = /^UV_(\w*INDEX\w*|PRERELEASE|RESOLUTION|EXCLUDE_NEWER|HTTP_\w+)$/;

export async function resolveHere(request: ResolveRequest, previous?: LockReport): Promise<Resolution> {
  const { runtime, hasOwnIndex, secrets } = request;
  const own = Object.keys(runtime.env ?? {}).find((name) => name.startsWith("UV_") && !PORTABLE.test(name));
  const sources = [runtime.indexUrl ?? [], runtime.extraIndexUrls ?? [], runtime.findLinks ?? []].flat();
  if (own) return { leftToHosts: `runtime.env sets ${own}` };
  if (sources.some((url) => url && !/^https?:/i.test(url)))
    return { leftToHosts: "it takes wheels from a folder there" };
  if (hasOwnIndex && !runtime.indexUrl) return { leftToHosts: "its image or startup script may set another index" };

  const dir = await mkdtemp(join(tmpdir(), "pulumi-tpu-resolve-"));
  try {
    const found = await compile(uvIn(dir, runtime), dir, request, previous);
    if (found.problem) return { problem: mask(found.problem, secrets) };
    return found.leftToHosts ? { leftToHosts: mask(found.leftToHosts, secrets) } : found;
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Indexes go in variables, as a URL may hold a password. A test holds agent/runtime/uv.py to the same ones. */
export function indexVariables({ indexUrl, extraIndexUrls = [], ownIndexes = [], findLinks = [] }: RuntimeSpec) {
  const indexes = [...extraIndexUrls, ...ownIndexes];
  return {
    ...(indexUrl && { UV_DEFAULT_INDEX: indexUrl }),
    ...(indexes.length > 0 && { UV_INDEX: indexes.join(" ") }),
    ...(ownIndexes.length > 0 && { UV_INDEX_STRATEGY: "unsafe-first-match" }),
    ...(findLinks.length > 0 && { UV_FIND_LINKS: findLinks.map((link) => link.replaceAll(",", "%2C")).join(",") }),
  };
}

function uvIn(cwd: string, runtime: RuntimeSpec): Uv {
  const { requirements, team } = runtime;
  const lines = JSON.stringify([requirements, team?.requirements, team?.constraints]);
  const passed = Object.entries(runtime.env ?? {}).filter(
    ([name]) => PORTABLE.test(name) || lines.includes(`\${${name}}`),
  );
  const env = {
    // An index that only the hosts can reach should show in seconds.
    UV_HTTP_RETRIES: "1",
    ...process.env,
    ...Object.fromEntries(passed),
    ...indexVariables(runtime),
    UV_PYTHON_DOWNLOADS: "never",
    GIT_TERMINAL_PROMPT: "0",
    NO_COLOR: "1",
    RUST_LOG: "uv_resolver=debug",
  };
  const options = { cwd, env, timeout: TIMEOUT_SECONDS * 1000, maxBuffer: 2 ** 28 };
  return (...args) =>
    new Promise((done) => {
      execFile("uv", args, options, (error, _out, log) => done({ code: error ? (error.code ?? "killed") : 0, log }));
    });
}

async function compile(uv: Uv, dir: string, request: ResolveRequest, previous?: LockReport): Promise<Resolution> {
  const { python = "", requirements = [], team = {}, asOf, upgrade } = request.runtime;
  const write = (name: string, lines: readonly string[]) => writeFile(join(dir, name), lines.join("\n"));
  const read = (name: string) => readFile(join(dir, name), "utf8");
  // Building would run a package's own code on the deploying machine.
  const safely = ["--quiet", "--no-build"];
  let own = team.requirements ?? [];
  if (team.project) {
    for (const [name, text] of Object.entries(team.project)) await write(name, [text]);
    const extras = (team.extras ?? []).map((extra) => `--extra=${extra}`);
    const exported = await uv(...UV.export, ...safely, ...extras, "--output-file=exported.txt");
    if (exported.code) return readFailure(exported, python);
    own = [await read("exported.txt")];
  }
  // uv keeps the versions that it finds in its output file wherever they still fit.
  const isUpgrade = upgrade !== undefined && upgrade !== previous?.upgrade;
  await write("lock.txt", (!isUpgrade && previous?.lock.match(/^[\w.-]+==[^\s;]+/gm)) || []);
  await write("wanted.txt", [...requirements, ...own]);
  await write("limits.txt", team.constraints ?? []);
  const dated = asOf ? [`--exclude-newer=${asOf}`, ...UV.undated] : [];
  const command = [...UV.compile, ...safely, ...dated, `--python-platform=${request.platform}`];
  const compileFor = (version: string, ...files: string[]) => uv(...command, `--python-version=${version}`, ...files);
  const compiled = await compileFor(python, "-c", "limits.txt", "wanted.txt", "--output-file=lock.txt");
  if (compiled.code) return readFailure(compiled, python);

  // With building forbidden, uv silently goes back to what has wheels: hydra-core 0.11, say, in place of 1.3.
  const lock = await read("lock.txt");
  const skipped = passedOver(compiled.log, lock);
  if (!skipped) return { leftToHosts: "this uv does not tell which versions it passed over" };
  const sourceOnly = await Promise.all(
    skipped.map(async (requirement, at) => {
      await write(`${at}.txt`, [requirement]);
      // Versions that have wheels for a later Python have dropped this one, as NumPy's do, and no host could use them.
      let name: string | undefined;
      for (const later of [1, 2].map((step) => `3.${Number(python.split(".")[1]) + step}`)) {
        name = lacksWheels((await compileFor(later, "--no-deps", `${at}.txt`)).log);
        if (!name) break;
      }
      return name;
    }),
  );
  const name = sourceOnly.find(Boolean);
  return name ? needsBuilding(name, python) : { lock };
}
