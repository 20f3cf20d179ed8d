import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UV } from "../../dist/catalog/uv";
import { JAX_RELEASES } from "../../dist/catalog/jax-releases";
import { TORCH_XLA_RELEASES } from "../../dist/catalog/torch-xla";
import { compareVersions } from "../../dist/catalog/versions";
import { resolveRuntime } from "../../dist/inputs/resolve-runtime";
import type { Runtime } from "../../dist/inputs/resolve-runtime";
import { pinsIn } from "../../dist/remote/check";
import { run } from "../../dist/sandbox/tools/programs";
import { imagePrograms, SHARED_CACHES, uv } from "../../dist/sandbox/tools/python";
import { isLibtpuSimulated, standInSettings } from "../../dist/sandbox/tools/simulated-libtpu";
import { wheelList } from "../../dist/sandbox/tools/wheels";
import { libtpuNightly } from "../support/old-wheels";

/** The index has deleted older builds of jaxlib. 0.4.32 is refused, and 0.4.13 was spared as the last for Python 3.8. */
const isServed = (version: string) =>
  version === "0.4.13" || (compareVersions(version, "0.4.18") >= 0 && version !== "0.4.32");
const JAX = JAX_RELEASES.map(([version]) => version);

const dir = mkdtempSync(join(tmpdir(), "pulumi-tpu-pins-"));
afterAll(() => rmSync(dir, { recursive: true }));

const builds = [...JAX_RELEASES.map(([, libtpu]) => libtpu), ...TORCH_XLA_RELEASES.map(([, , libtpu]) => libtpu)];
const builtAs = (start: string) => [...new Set(builds.filter((version) => version?.startsWith(start)))] as string[];
// Only Google's lists have libtpu-nightly. Empty wheels stand in, so that the rest of those sets is still resolved.
const nightlies = [...new Set([...builtAs("0.1.dev"), "0.1.dev20241010+nightly.cleanup"])].map(libtpuNightly);
// The same goes for libtpu where the index refuses it. This then shows that a framework accepts its pin, and not that
// the pinned build exists.
const refused = isLibtpuSimulated() ? builtAs("0.0.") : [];
const wheels = wheelList(join(dir, "wheels"), [...nightlies, ...refused.map((version) => ["libtpu", version, {}])]);

/** Resolves as the agent does, for the Ubuntu of Google's images and with nothing to compile. */
async function lock(runtime: Runtime): Promise<string> {
  const { requirements, python, asOf } = resolveRuntime(runtime);
  const file = join(dir, `${runtime.framework}-${runtime.version}.in`);
  writeFileSync(file, requirements.join("\n"));
  const options = [
    "--python-version",
    python,
    "--python-platform",
    "x86_64-manylinux_2_35",
    "--find-links",
    await wheels,
  ];
  const binary = ["--only-binary", "numpy,scipy,ml-dtypes,jaxlib,torch,libtpu"];
  const env = {
    ...process.env,
    ...SHARED_CACHES,
    ...standInSettings(),
    PATH: `${await imagePrograms()}:/usr/bin:/bin`,
  };
  return run(
    await uv(),
    ["pip", "compile", file, ...options, ...binary, ...(asOf ? ["--exclude-newer", asOf, ...UV.undated] : [])],
    {
      env,
      cwd: dir,
    },
  );
}

test.concurrent.each([
  ...JAX.filter(isServed).map((version) => ["jax", version] as const),
  ...TORCH_XLA_RELEASES.map(([version]) => ["torch_xla", version] as const),
])("%s %s resolves to its pins", async (framework, version) => {
  const { libtpu } = resolveRuntime({ framework, version });
  expect(pinsIn(await lock({ framework, version }), framework)).toMatchObject({ [framework]: version, libtpu });
});
