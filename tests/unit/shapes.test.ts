import fc from "fast-check";
import { GENERATION_NAMES } from "../../catalog/generations";
import { InputError } from "../../catalog/problems";
import { resolveSlice } from "../../catalog/shapes";
import { axesOf, topologiesOf } from "../../catalog/topologies";

const SEEDED = { seed: 20261225, numRuns: 500 };
const anyShape = fc
  .constantFrom(...GENERATION_NAMES)
  .chain((acceleratorType) =>
    fc.constantFrom(...topologiesOf(acceleratorType)).map((topology) => ({ acceleratorType, topology })),
  );

test.each([
  ["v2-8", "2x2", 1, 8, 8, undefined],
  ["v3-32", "4x4", 4, 8, 32, "ct3p-hightpu-4t"],
  ["v4-32", "2x2x4", 4, 4, 16, "ct4p-hightpu-4t"],
  ["v5litepod-1", "1x1", 1, 1, 1, "ct5lp-hightpu-1t"],
  ["v5litepod-8", "2x4", 1, 8, 8, "ct5lp-hightpu-8t"],
  ["v5litepod-16", "4x4", 4, 4, 16, "ct5lp-hightpu-4t"],
  ["v5p-2048", "8x8x16", 256, 4, 1024, "ct5p-hightpu-4t"],
  ["v6e-256", "16x16", 64, 4, 256, "ct6e-standard-4t"],
  ["tpu7x-16", "2x2x2", 2, 8, 16, "tpu7x-standard-4t"],
])("%s is a %s of %i hosts", (acceleratorType, topology, hosts, localDevices, globalDevices, machineType) => {
  expect(resolveSlice({ acceleratorType })).toMatchObject({
    acceleratorType,
    topology,
    hosts,
    localDevices,
    globalDevices,
    machineType,
  });
});

test("a 3D shape resolves by rule, whether or not anybody has listed it", () => {
  expect(resolveSlice({ acceleratorType: "v5p", topology: "4x12x20" })).toMatchObject({
    acceleratorType: "v5p-1920",
    hosts: 240,
  });
});

test.each([
  { acceleratorType: "V5E-16" },
  { acceleratorType: "v5litepod-16 " },
  { acceleratorType: "v5e\u201116" },
  { acceleratorType: "TPU v5e-16" },
  { acceleratorType: "v5litepod-4x4" },
  { acceleratorType: "tpuv5e:4x4", topology: "4 x 4" },
  { acceleratorType: "ct5lp-hightpu-4t 4X4" },
  { acceleratorType: "v5e", topology: "4X4" },
  { acceleratorType: "v5e", topology: "4 x 4" },
  { acceleratorType: "tpu-v5-lite-podslice", topology: "4×4" },
])("%j is understood", (shape) => {
  expect(resolveSlice(shape)).toEqual(resolveSlice({ acceleratorType: "v5litepod-16" }));
});

test.each([
  [{ acceleratorType: "v5lightpod-16" }, '"v5lightpod-16" is not known; the nearest is "v5litepod-16"'],
  [{ acceleratorType: "v6e-12" }, 'the nearest sizes are "v6e-8" and "v6e-16"'],
  [{ acceleratorType: "v5e" }, "has no size"],
  [{ acceleratorType: "v6e-4x4", topology: "2x4" }, 'topology "2x4" does not fit acceleratorType "v6e-4x4"'],
  [{ acceleratorType: "tpu7x-2x2" }, 'topology "2x2" does not exist on tpu7x; use "2x2x1"'],
  [{ acceleratorType: "v5e-16", topology: "2x4" }, 'topology "2x4" does not fit acceleratorType "v5e-16"; use "4x4"'],
  [{ acceleratorType: "v4", topology: "8x4x4" }, 'use "4x4x8"'],
  [{ acceleratorType: "v5e-16", chipsPerHost: 8 }, "chipsPerHost 8 does not fit"],
])("%j is refused with a fix", (shape, words) => {
  expect(() => resolveSlice(shape)).toThrow(words);
});

test("every shape adds up, and resolves to itself", () => {
  const holds = fc.property(anyShape, (shape) => {
    const slice = resolveSlice(shape);
    expect(slice.hosts * slice.chipsPerHost).toBe(axesOf(shape.topology).reduce((a, b) => a * b));
    expect(slice.hosts * slice.localDevices).toBe(slice.globalDevices);
    expect(resolveSlice(slice)).toEqual(slice);
    expect(resolveSlice({ acceleratorType: slice.acceleratorType }).chips).toBe(slice.chips);
  });
  fc.assert(holds, SEEDED);
});

test("any text gives a slice or an InputError", () => {
  const text = fc.oneof(fc.string(), fc.stringMatching(/^(tpu)?v?[2-7](e|p|x)?-?\d{0,4}$/));
  const topology = fc.option(fc.oneof(fc.string(), fc.stringMatching(/^\d{1,2}(x\d{1,2}){0,3}$/)), { nil: undefined });
  const holds = fc.property(text, topology, (acceleratorType, topology) => {
    try {
      return Number.isInteger(resolveSlice({ acceleratorType, topology }).hosts);
    } catch (error) {
      return error instanceof InputError;
    }
  });
  fc.assert(holds, SEEDED);
});
