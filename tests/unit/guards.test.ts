import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { suggestKey } from "../../catalog/problems";
import { picks } from "../../lifecycle/common/engine";
import { holdsCredentials } from "../../remote/secret-files";
import { underMocks } from "../support/mocks";

test.each([
  ["**::train-0", true],
  ["**train-0", true],
  ["**::train-*", true],
  ["urn:pulumi:dev::p::tpu:index:TpuVm$gcp:tpu/v2Vm:V2Vm::train-0", true],
  ["**::job-service", false],
  ["**::train-0-install", false],
  ["**::retrain-0", false],
  ["**::train.0", false],
  ["**:Command::**", false],
])("--replace %s picks train-0: %s", (pattern, expected) => expect(picks(pattern, "train-0")).toBe(expected));

const pem = (kind: string) => `-----BEGIN ${kind}-----\r\nAAAA\r\n-----END ${kind}-----\r\n`;
test.each([
  ["a/.env", "", true],
  [".env.production", "", true],
  ["prod.env", "", true],
  [".env.example", "", false],
  ["environment.py", "", false],
  ["id", pem("OPENSSH PRIVATE KEY"), true],
  ["windows.pem", `\ufeff${pem("RSA PRIVATE KEY")}`, true],
  ["both.pem", pem("CERTIFICATE") + pem("PRIVATE KEY"), true],
  ["public.pem", pem("CERTIFICATE"), false],
  ["account.json", JSON.stringify({ type: "service_account", private_key: pem("PRIVATE KEY") }, null, 2), true],
  ["parse.py", 'HEADER = "-----BEGIN PRIVATE KEY-----"', false],
])("%s holds credentials, or not", (path, text, expected) =>
  expect(holdsCredentials(path, Buffer.from(text))).toBe(expected),
);

test("a key that is like no other gets no guess", () => {
  const keys = "acceleratorType topology zone capacity slices queue runtime verify quota".split(" ");
  expect(suggestKey("labels", keys, String)).not.toContain("slices");
});

test("a member of a uv workspace is refused, as its siblings would be asked of an index", async () => {
  const root = mkdtempSync(join(tmpdir(), "workspace-"));
  const project = (name: string) => `[project]\nname = "${name}"\ndependencies = ["jax", "util"]\n`;
  const files = {
    "pyproject.toml": '[tool.uv.workspace]\r\nmembers = ["./packages/*"]\r\nexclude = ["packages/alone"]\r\n',
    "packages/core/pyproject.toml": project("core"),
    "packages/alone/pyproject.toml": project("alone"),
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const { kept } = await underMocks(`
    for (const name of ["core", "alone"]) {
      const runtime = { lockFile: ${JSON.stringify(root)} + "/packages/" + name };
      try { new tpu.TpuVm(name, { acceleratorType: "v5e-4", zone: "us-west4-a", project: "p", runtime }); } catch ({ message }) { keep(name, message); }
    }`).finally(() => rmSync(root, { recursive: true }));
  expect(kept).toEqual({ core: expect.stringMatching(/is a member of the uv workspace .*uv export --package core/) });
});
