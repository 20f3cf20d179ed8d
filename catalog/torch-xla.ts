import { checkAge, isBeyond, libtpuRequirement, warnOfPair, type FrameworkPins } from "./framework-pins";
import type { Generation } from "./generations";
import { list, quote, type Problems } from "./problems";
import type { Slice } from "./shapes";
import { asOf, compareVersions, findRelease, versionsOf } from "./versions";

export const DEFAULT_TORCH_XLA = "2.9.0";

// Sources: setup.py and README.md at each tag of pytorch/xla, and the tags of its wheels and of torch's.
export const TORCH_XLA_RELEASES: readonly (readonly [version: string, torch: string, libtpu: string])[] = [
  ["2.2.0", "2.2.0", "0.1.dev20231130"],
  ["2.3.0", "2.3.0", "0.1.dev20240322"],
  ["2.4.0", "2.4.0", "0.1.dev20240612"],
  ["2.5.0", "2.5.0", "0.1.dev20240916"],
  ["2.5.1", "2.5.1", "0.1.dev20240916"],
  ["2.6.0", "2.6.0", "0.0.7.1"],
  ["2.6.1", "2.6.0", "0.0.7.1"],
  ["2.7.0", "2.7.0", "0.0.11.1"],
  ["2.8.0", "2.8.0", "0.0.17"],
  ["2.8.1", "2.8.0", "0.0.17"],
  ["2.9.0", "2.9.0", "0.0.21"],
];
const PYTHONS = [
  ["2.2.0", { oldestPython: "3.8", newestPython: "3.11" }],
  ["2.5.0", { oldestPython: "3.9", newestPython: "3.11" }],
  ["2.8.0", { oldestPython: "3.10", newestPython: "3.13" }],
] as const;
const OLD_WHEELS = {
  before: "2.7.0",
  urls: [
    "https://storage.googleapis.com/libtpu-releases/index.html",
    "https://storage.googleapis.com/libtpu-wheels/index.html",
  ],
};
/** The first releases whose libtpu knows a generation. Source: the release notes of pytorch/xla. */
const OLDEST_FOR: Partial<Record<Generation, string>> = { v6e: "2.5.0", tpu7x: "2.9.0" };
/** Earlier builds of torch cannot load NumPy 2. */
const NUMPY_2_SINCE = "2.3.0";

/** What one release of torch_xla needs. `libtpu` is the user's own choice, if any. */
export function torchXlaPins(
  problems: Problems,
  typed: string,
  libtpu?: string,
  slice?: Slice,
): FrameworkPins | undefined {
  const release = findRelease(TORCH_XLA_RELEASES, typed);
  if (!release && !isBeyond(problems, "torch_xla", TORCH_XLA_RELEASES, typed)) {
    const [argument, known] = [problems.nameOf("runtime.version"), list(versionsOf(TORCH_XLA_RELEASES))];
    return problems.add(`${argument} ${quote(typed)} is not a supported torch_xla; use ${known}.`);
  }
  const [version, torch, paired] = release ?? [typed, `${typed.split(".").slice(0, 2).join(".")}.*`];
  checkAge(problems, version, OLDEST_FOR, slice);
  const isOwnPair = libtpu && paired && libtpu !== paired;
  if (isOwnPair) warnOfPair(problems, `torch_xla ${version}`, paired, libtpu);
  const pin = libtpu ?? paired;
  const numpy = compareVersions(version, NUMPY_2_SINCE) < 0 ? "numpy<2" : "numpy";
  const { oldestPython, newestPython } = asOf<(typeof PYTHONS)[number][1]>(PYTHONS, version) ?? PYTHONS[0][1];
  return {
    version,
    libtpu: pin,
    requirements: [
      `torch_xla${isOwnPair ? "" : "[tpu]"}==${version}`,
      `torch==${torch}`,
      ...(pin ? [libtpuRequirement(pin)] : []),
      numpy,
    ],
    findLinks: compareVersions(version, OLD_WHEELS.before) < 0 ? OLD_WHEELS.urls : [],
    oldestPython,
    newestPython: release && newestPython,
    // Without it torch_xla may pick the CPU, with a mere warning.
    env: { PJRT_DEVICE: "TPU" },
  };
}
