import { warnOfLargeHead } from "../../dist/components/ray/plan";
import { Problems } from "../../dist/catalog/problems";
import { judgeSystemPool } from "../../dist/lifecycle/gke/system-pool";

const wanted = { resourceName: "ml-system", machineType: "e2-standard-8", isDefault: true, privateNodes: false };
const live = { status: "RUNNING", config: { machineType: "e2-standard-8", serviceAccount: "default" } };
const after = (edit: object, pool: object = live) => judgeSystemPool(wanted, { ...wanted, ...edit }, "us-west4", pool);

test.each([
  [{ serviceAccount: "nodes@p.iam.gserviceaccount.com" }, /will be deleted and made again.*head of any Ray cluster/],
  [
    { machineType: "n2-standard-16", isDefault: false },
    /nodes again, for the new systemPool.machineType.*head of any Ray/,
  ],
  [{ privateNodes: true }, /for the new privateNodes.*every TPU pool/],
])("the preview says what %j ends", (edit, warning) => expect(after(edit).warning).toMatch(warning));

test("nothing is said of a pool that stays, even one that a transform gave another machine or account", () => {
  const transformed = { ...live, config: { machineType: "c3-standard-8", serviceAccount: "theirs" } };
  expect([after({}), after({}, transformed), judgeSystemPool(undefined, wanted, "us-west4", live)]).toEqual(
    Array(3).fill({ machineType: "e2-standard-8" }),
  );
});

test("a system pool in error stops the deploy with GKE's reason", () => {
  const broken = { ...live, status: "ERROR", statusMessage: "Quota 'CPUS' exceeded" };
  expect(after({}, broken).problem).toMatch(/Quota 'CPUS' exceeded[^]*--replace '\*\*::ml-system'/);
});

test("E2 is refused in us-central2, unless the pool already runs on it", () => {
  const named = { ...wanted, isDefault: false };
  expect(judgeSystemPool(undefined, named, "us-central2-b", undefined).problem).toContain(
    'use one such as "n2-standard-8"',
  );
  const usual = { ...wanted, machineType: "n2-standard-8" };
  expect(judgeSystemPool(undefined, usual, "us-central2-b", live)).toEqual({ machineType: "e2-standard-8" });
});

test.each([
  ["4", "16Gi", "e2-standard-8", 0],
  ["4", "16Gi", "e2-standard-4", 1],
  ["8", "1Gi", "e2-standard-8", 1],
  ["1", "32G", "e2-standard-8", 1],
])("a head of %s CPUs and %s on %s gets %i warnings", (cpu, memory, machineType, warnings) => {
  const problems = new Problems();
  warnOfLargeHead(problems, { cpu, memory }, machineType);
  expect(problems.warnings).toHaveLength(warnings);
});
