import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { Sandbox } from "../../dist/sandbox/sandbox";
import { CACHE } from "../../dist/sandbox/tools/cache";
import { pulumiCli } from "../../dist/sandbox/tools/pulumi";
import { vms } from "../support/google";
import { CLI, projectFolder, start, succeeded } from "../support/project";

// A project with a backend, a stack and a login of its own, as a user has them.
const dir = projectFolder();
const cache = `${dir} cache`;
symlinkSync(dirname(CACHE), cache);
const real = {
  ...process.env,
  // A user's home folder may have a space in its name.
  XDG_CACHE_HOME: cache,
  PULUMI_HOME: join(dir, "home"),
  PULUMI_BACKEND_URL: `file://${dir}/state`,
  PULUMI_CONFIG_PASSPHRASE: "theirs",
  PULUMI_SKIP_UPDATE_CHECK: "true",
};
const sandbox = (...args: string[]) =>
  start([process.execPath, CLI, "sandbox", ...args], dir, { ...real, GOOGLE_CREDENTIALS: "their-key" }).ended;
const inSandbox = (script: string) => sandbox("--", "sh", "-ec", script);
const program = (body: string) => writeFileSync(join(dir, "index.js"), `const tpu = require("pulumi-tpu");\n${body}`);

function everyFile(): Record<string, string> {
  const names = readdirSync(dir).filter((name) => name !== "node_modules");
  const paths = names.flatMap((name) =>
    statSync(join(dir, name)).isFile()
      ? [name]
      : readdirSync(join(dir, name), { recursive: true }).map((inner) => join(name, String(inner))),
  );
  return Object.fromEntries(
    paths
      .filter((path) => statSync(join(dir, path)).isFile())
      .map((path) => [path, readFileSync(join(dir, path), "utf8")]),
  );
}

afterAll(() => [Sandbox.dirFor(dir), dir, cache].forEach((path) => rmSync(path, { recursive: true, force: true })));

test("up, refresh and destroy leave a project's real state and files untouched", async () => {
  const cli = await pulumiCli();
  const pulumi = async (...args: string[]) => succeeded(await start([cli, ...args], dir, real).ended);
  mkdirSync(join(dir, "state"));
  writeFileSync(
    join(dir, "Pulumi.yaml"),
    `${readFileSync(join(dir, "Pulumi.yaml"))}backend: { url: "file://${dir}/state" }\n`,
  );
  await pulumi("stack", "init", "prod");
  await pulumi(
    "config",
    "set-all",
    "--secret",
    "token=real",
    "--plaintext",
    "gcp:tpuV2CustomEndpoint=http://127.0.0.1:9/v2/",
  );
  const state = join(dir, "state/.pulumi/stacks/test/prod.json");
  const node = {
    urn: "urn:pulumi:prod::test::gcp:tpu/v2Vm:V2Vm::real",
    type: "gcp:tpu/v2Vm:V2Vm",
    custom: true,
    id: "real",
  };
  writeFileSync(
    state,
    JSON.stringify({
      version: 3,
      checkpoint: { stack: "organization/test/prod", latest: { manifest: {}, resources: [node] } },
    }),
  );
  program(
    `${vms({ a: {} })}\nexports.seen = [new (require("@pulumi/pulumi").Config)().get("token"), process.env.GOOGLE_CREDENTIALS ?? "hidden"].join();`,
  );
  const before = everyFile();

  const { text } = succeeded(
    await sandbox("--json", "--", "pulumi", "up", "--yes", "--skip-preview", "--stack", "prod"),
  );
  expect(text).toMatch(/^{"simulated":true,"exists":.*nodes\/a-prod.*"chips":1/m);
  expect(text).toContain('"placeholder,hidden"');
  // What was deployed is still there in a later run, and nothing is once it is destroyed.
  const later = await inSandbox(
    "pulumi stack select prod; pulumi refresh -yf --expect-no-changes; pulumi destroy -yf; pulumi stack rm -y",
  );
  expect(succeeded(later).text).toMatch(/V2Vm a-0 deleted/);
  expect(everyFile()).toEqual(before);
  expect(existsSync(Sandbox.dirFor(dir))).toBe(false);
});

test("providers that it does not simulate are refused", async () => {
  mkdirSync(join(dir, "node_modules/@pulumiverse/other"), { recursive: true });
  writeFileSync(
    join(dir, "node_modules/@pulumiverse/other/package.json"),
    '{ "version": "1.0.0", "pulumi": { "resource": true, "name": "other" } }',
  );
  program('new (require("@pulumi/pulumi").CustomResource)("other:index:Thing", "a", {}, { version: "1.0.0" });');
  const { code, text } = await inSandbox("pulumi preview");
  expect(code).not.toBe(0);
  expect(text).toContain('does not simulate the "other" provider');
});

test.each([
  [["--", "pulumi", "login", "--local"], "could reach outside the sandbox"],
  [["--fault", "typo", "--", "true"], '"typo" is not a fault'],
  [["--", "no-such-program"], "could not be started"],
])("%j is a bad call", async (args, words) => {
  expect(await sandbox(...args)).toMatchObject({ code: 2, text: expect.stringContaining(words) });
});
