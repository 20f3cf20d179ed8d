import { execFileSync } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { readTree } from "../../dist/remote/tree";
import { archiveOf } from "../../dist/snapshot/archive";
import { nodeInstalls } from "../../dist/snapshot/installs";
import { projectAt } from "../../dist/snapshot/project";
import { markOf, readFolder, takeSnapshot, type NamedPath } from "../../dist/snapshot/take";

let top: string;
beforeEach(() => (top = realpathSync(mkdtempSync(join(tmpdir(), "pulumi-tpu-snapshot-")))));
afterEach(() => rmSync(top, { recursive: true }));

function write(files: Record<string, string>): void {
  for (const [path, text] of Object.entries({ "repo/infra/Pulumi.yaml": "name: a\nruntime: nodejs", ...files })) {
    mkdirSync(dirname(join(top, path)), { recursive: true });
    writeFileSync(join(top, path), text);
  }
}
const take = (named: NamedPath[] = [], repo = "repo") =>
  takeSnapshot(
    readFolder(projectAt(join(top, repo, "infra"))),
    named.map((one) => ({ ...one, path: join(top, repo, one.path) })),
  );
const empty = (...paths: string[]) => Object.fromEntries(paths.map((path) => [`repo/${path}`, ""]));

test("it has what a deploy needs, also what git ignores, and no secret, state, log or installed package", () => {
  write({
    "repo/infra/Pulumi.yaml": "name: a\nruntime: nodejs\nmain: build/index.js",
    "repo/infra/key.json": '{"private_key": "-----BEGIN"}',
    "repo/.gitignore": "build/\nPulumi.dev.yaml\ndata/\nlocal.json",
    ...empty(".git/HEAD", "infra/build/index.js", "infra/Pulumi.dev.yaml", "infra/local.json", "infra/data/big"),
    ...empty(
      "infra/.env",
      "infra/.npmrc",
      "infra/.pulumi/state",
      "infra/up.log",
      "infra/nohup.out",
      "infra/node_modules/a/b",
    ),
    ...empty("trainer/train.py", "trainer/.env", "trainer/data/big", "other/file"),
  });
  const { entries, secrets } = take([{ path: "trainer", exclude: [] }, { path: "infra/local.json" }]);
  expect([Object.keys(entries), secrets]).toEqual([
    ["../.gitignore", "../trainer/train.py", "Pulumi.dev.yaml", "Pulumi.yaml", "build/index.js", "local.json"],
    [],
  ]);
  expect(take([{ path: "infra/.env" }, { path: "trainer", exclude: ["!/.env"] }]).secrets).toEqual([
    ".env",
    "../trainer/.env",
  ]);
});

test("one that is too large is refused with its largest files", () => {
  write(empty("infra/model.bin", "trainer/data.bin"));
  truncateSync(join(top, "repo/infra/model.bin"), 2 ** 20);
  truncateSync(join(top, "repo/trainer/data.bin"), 257 * 2 ** 20);
  expect(() => take([{ path: "trainer" }])).toThrow(/256 MiB.*"..\/trainer\/data.bin" \(257.0 MiB\)/);
  truncateSync(join(top, "repo/infra/model.bin"), 300 * 2 ** 20);
  expect(() => take()).toThrow('"model.bin" (300.0 MiB)');
});

test("a mark changes with a file and with a variable that the program names, and with nothing else", () => {
  write({ "repo/infra/index.js": 'process.env.SNAPSHOT_A + process.env["SNAPSHOT_B"]' });
  const mark = () => markOf(take().folder);
  const marks = [mark()];
  process.env.SNAPSHOT_OTHER = "1";
  write(empty("infra/nohup.out"));
  expect([take().folder.variables, mark()]).toEqual([["SNAPSHOT_A", "SNAPSHOT_B"], marks[0]]);
  process.env.SNAPSHOT_B = "1";
  marks.push(mark());
  write(empty("infra/notes.md"));
  expect(new Set([...marks, mark()]).size).toBe(3);
});

test("the runner unpacks the same trees, and the digest is the same from another checkout", () => {
  write({
    "repo/.gitignore": "*.tmp",
    "repo/trainer/läuft [1].py": "\u0000\n",
    ...empty(".git/HEAD", "trainer/a.tmp", "trainer/empty"),
  });
  execFileSync("sh", ["-c", "ln -s empty link && chmod +x empty"], { cwd: join(top, "repo/trainer") });
  const named = [{ path: "trainer", exclude: [] }];
  const archive = archiveOf(take(named), []);
  cpSync(join(top, "repo"), join(top, "theirs"), { recursive: true, verbatimSymlinks: true });
  expect(archiveOf(take(named, "theirs"), []).digest).toBe(archive.digest);

  const script = `import pathlib, sys
from agent.watcher import archive
archive.HOME = pathlib.Path(sys.argv[1])
project = archive.unpack(sys.stdin.buffer.read())
(archive.HOME / "package.tgz").write_bytes(project.tarball)
print(project.path("../trainer"), end="")`;
  const unpacked = String(execFileSync("python3", ["-Bc", script, top], { input: archive.pack() }));
  writeFileSync(join(unpacked, "made-later.tmp"), "");
  expect(readTree(unpacked).hash).toBe(readTree(join(top, "repo/trainer")).hash);
  const cli = execFileSync("tar", ["xzOf", join(top, "package.tgz"), "package/dist/cli/main.js"]);
  expect(cli).toEqual(readFileSync("dist/cli/main.js"));
});

test("a file that changes before it is packed stops the snapshot", () => {
  write(empty("infra/index.js"));
  const archive = archiveOf(take(), []);
  write({ "repo/infra/index.js": "edited" });
  expect(() => archive.pack()).toThrow('"index.js" has changed');
});

test("another machine installs the versions that this one has, and this package from the snapshot", () => {
  const dependencies = { "pulumi-tpu": "file:/home/me/pulumi-tpu.tgz", left: "^1.0.0", mine: "github:me/mine" };
  write({
    "repo/package.json": `\ufeff${JSON.stringify({ dependencies })}`,
    "repo/package-lock.json": '{"packages": {"node_modules/pulumi-tpu": {}, "node_modules/left": {}}}',
    "repo/node_modules/left/package.json": '{"version": "1.2.3"}',
  });
  const [{ folder, files }] = nodeInstalls(take().folder.project, []);
  expect([folder, JSON.parse(files["package.json"]).dependencies, files["package-lock.json"]]).toEqual([
    "..",
    expect.objectContaining({
      "pulumi-tpu": "file:pulumi-tpu.tgz",
      left: "1.2.3",
      mine: "github:me/mine",
      "@pulumi/gcp": expect.stringMatching(/^\d/),
    }),
    '{"packages":{"node_modules/left":{}}}',
  ]);
});
