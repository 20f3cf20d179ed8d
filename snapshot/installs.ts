// What another machine must install in order to run a project as this one does. agent/watcher/installs.py does that.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { decodeText } from "../catalog/text";
import { slashed } from "../remote/tree";
import { foldersUpFrom, type PulumiProject } from "./project";
import { filesAt, nearestPackage, type Files } from "./take";

type Versions = Record<string, string>;
type Manifest = Partial<Record<"dependencies" | "devDependencies" | "peerDependencies", Versions>> & {
  packages?: Record<string, unknown>;
};

/** One `npm install`. The first of a project's has the command line. */
export interface NodeInstall {
  /** Where its `node_modules` goes, from the project's folder. */
  readonly folder: string;
  /** By their names. Beside them lies this package, as `pulumi-tpu.tgz`. */
  readonly files: Readonly<Record<string, string>>;
}

export interface PythonInstall {
  readonly virtualenv: string;
  /** The folder of requirements.txt. */
  readonly main: string;
  /** Pulumi's own packages, whose versions decide which providers run. */
  readonly pins: readonly string[];
}

const OWN = "pulumi-tpu";
export const OWN_FOLDER = dirname(require.resolve("pulumi-tpu/package.json"));

const readJson = (path: string): Manifest => (existsSync(path) ? JSON.parse(decodeText(readFileSync(path))) : {});

/** This package travels as it is installed, since the path, tarball or repository that it came from may be out of reach. */
export function ownPackage(): Files & { readonly manifest: string } {
  const parts = ["dist", "plugin/PulumiPlugin.yaml", "plugin/package.json", "plugin/pulumi-resource-tpu"]
    .concat("plugin/schema.json", "policy/package.json", "policy/PulumiPolicy.yaml")
    .map((path) => filesAt(OWN_FOLDER, join(OWN_FOLDER, path), ["!*", "*.d.ts", "*.tsbuildinfo"]));
  const { scripts: _scripts, ...manifest } = readJson(join(OWN_FOLDER, "package.json")) as Record<string, unknown>;
  const all = (key: "entries" | "sizes") => Object.assign({}, ...parts.map((part) => part[key]));
  return { entries: all("entries"), sizes: all("sizes"), secrets: [], manifest: JSON.stringify(manifest) };
}

/** Where a path is on the other machine, which has the project's packages in one folder, wherever they are here. */
export function asInstalled(root: string, path: string): string {
  const [, inside] = /[\\/](node_modules[\\/].*)/.exec(path) ?? [];
  return inside ? join(nearestPackage(root)[0] ?? root, inside) : path;
}

/** `packs` are the folders of policy packs. */
export function nodeInstalls({ root }: PulumiProject, packs: readonly string[]): NodeInstall[] {
  const [first = root] = nearestPackage(root);
  const others = packs.filter((pack) => !pack.includes("node_modules") && existsSync(join(pack, "node_modules")));
  return [...new Set([first, ...others])].map((at) => ({ folder: slashed(root, at), files: manifestsOf(at) }));
}

/** The package.json asks for the versions that are installed, as another manager's lock file would be passed over. */
function manifestsOf(folder: string): NodeInstall["files"] {
  const { dependencies, devDependencies } = readJson(join(folder, "package.json"));
  const peers = Object.keys(readJson(join(OWN_FOLDER, "package.json")).peerDependencies ?? {});
  const asked = { ...Object.fromEntries(peers.map((name) => [name, "*"])), ...devDependencies, ...dependencies };
  const installed = (name: string) =>
    [...foldersUpFrom(folder), ...foldersUpFrom(OWN_FOLDER)]
      .map((at) => join(at, "node_modules", name, "package.json"))
      .filter(existsSync)
      .map((path) => (readJson(path) as { version?: string }).version)[0];
  const pinned = Object.entries(asked).map(([name, range]) => [
    name,
    (!/[:/]/.test(range) && installed(name)) || range,
  ]);
  const manifest = { private: true, dependencies: { ...Object.fromEntries(pinned), [OWN]: `file:${OWN}.tgz` } };
  const lock = readJson(join(folder, "package-lock.json"));
  delete lock.packages?.[`node_modules/${OWN}`];
  return {
    "package.json": JSON.stringify(manifest),
    ...(lock.packages && { "package-lock.json": JSON.stringify(lock) }),
  };
}

export function pythonInstall({ root, main, runtime, virtualenv }: PulumiProject): PythonInstall | undefined {
  if (runtime !== "python" || !virtualenv) return undefined;
  const inside = (folder: string) => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);
  const pins = [...inside(join(virtualenv, "lib")), join(virtualenv, "Lib")]
    .flatMap((folder) => inside(join(folder, "site-packages")))
    // One that has a direct address was installed from the project, as the SDK is.
    .filter((folder) => !existsSync(join(folder, "direct_url.json")))
    .flatMap((folder) => /[\\/](pulumi\w*)-([^\\/]+)\.dist-info$/.exec(folder)?.slice(1).join("==") ?? []);
  return { virtualenv: slashed(root, virtualenv), main: slashed(root, main), pins: pins.sort() };
}
