import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { differenceOf } from "../../dist/components/gke-jobs/job-transforms";
import { withHold } from "../../dist/components/gke/maintenance";
import { Kubernetes, pathOf } from "../../dist/google/kubernetes";
import { judgeObject } from "../../dist/lifecycle/gke/object-decision";
import { endsPods } from "../../dist/lifecycle/gke/pool-work";
import { makeCertificate } from "../../dist/sandbox/gke/control-plane";
import { underMocks } from "../support/mocks";

describe("an object that has one of a claim's names", () => {
  const object = { cluster: "c", apiVersion: "v", kind: "JobSet", namespace: "default", name: "train", version: "1" };
  const entry = { urn: "", type: "kubernetes:v:JobSet", id: "default/train" };
  const marked = (claim?: string, run = "1") => ({
    name: "train",
    uid: "",
    labels: claim ? { "pulumi-tpu-claim": claim } : undefined,
    annotations: { "pulumi-tpu/run": run, ...(claim && { "pulumi-tpu/owner": `acme/${claim}/dev` }) },
  });
  const refused = (words: string) => ({ refusal: expect.stringContaining(words) });

  test.each<[string, object, object, unknown]>([
    ["ours and in the state", marked("ours"), { saved: [entry] }, "keep"],
    ["an earlier release's, in the state", marked(), { saved: [entry] }, "keep"],
    ["ours, with a state that cannot be read", marked("ours"), { saved: undefined }, "keep"],
    ["left by a killed deploy", marked("ours"), {}, "adopt"],
    ["left by a killed replacement", marked("ours"), { saved: [{ ...entry, pendingReplacement: true }] }, "adopt"],
    ["left by a killed deploy of an earlier release", marked(), { inherited: true }, "adopt"],
    ["left by a killed deploy, and edited since", marked("ours", "0"), {}, "remove"],
    ["made by hand", { name: "train" }, { inherited: true }, refused("somebody else")],
    ["another stack's, from an earlier release", marked(), {}, refused("somebody else")],
    ["another stack's", marked("theirs"), {}, refused("the stack acme/theirs/dev")],
    ["another stack's, though the state has the name", marked("theirs"), { saved: [entry] }, refused("now belongs")],
    ["another stack's, with the override", marked("theirs"), { override: true }, "remove"],
  ])("%s", (_title, live, knowledge, verdict) => {
    const known = { label: "ours", stack: "acme/ours/dev", saved: [], inherited: false, override: false, ...knowledge };
    expect(judgeObject({ object, live: live as never, isWanted: true }, known)).toEqual(verdict);
  });
});

test("an object's path has its collection", () => {
  expect(pathOf({ apiVersion: "v1", kind: "Secret", namespace: "ml", name: "a" })).toBe(
    "/api/v1/namespaces/ml/secrets/a",
  );
  const paths = ["NetworkPolicy", "WorkloadPriorityClass"].map((kind) =>
    pathOf({ apiVersion: "g/v1", kind, name: "a" }),
  );
  expect(paths).toEqual(["/apis/g/v1/networkpolicies/a", "/apis/g/v1/workloadpriorityclasses/a"]);
});

test.each<[object, boolean]>([
  [{ nodeCount: 3 }, false],
  [{ nodeCount: undefined, autoscaling: {} }, false],
  [{ nodeLocations: ["a", "b", "c"] }, false],
  [{ networkConfig: { enablePrivateNodes: false } }, false],
  [{ nodeCount: 1 }, true],
  [{ nodeLocations: ["a"] }, true],
  [{ networkConfig: { enablePrivateNodes: true } }, true],
  [{ nodeConfig: { diskSizeGb: 100, gcfsConfig: { enabled: true } } }, true],
])("whether the update %j of a pool ends its pods", (edit, ends) => {
  const pool = { nodeCount: 2, nodeLocations: ["a", "b"], nodeConfig: { diskSizeGb: 100 } };
  expect(endsPods(pool, { ...pool, ...edit })).toBe(ends);
});

test("what a transform has done to a spec does not depend on how a release writes the rest", () => {
  const spec = (...env: object[]) => ({ containers: [{ name: "job", env }], unset: undefined });
  const [ours, newer, theirs] = ["A", "B", "C"].map((name) => ({ name, value: "1" }));
  expect(differenceOf(spec(ours), JSON.parse(JSON.stringify(spec(ours))))).toBeUndefined();
  const added = differenceOf(spec(ours), spec(ours, theirs));
  expect(differenceOf(spec(ours, newer), spec(ours, newer, theirs))).toBe(added);
  expect(differenceOf(spec(ours), spec(ours, { ...theirs, value: "2" }))).not.toBe(added);
});

test.each<[object, boolean, number]>([
  [{}, true, 1],
  [{}, false, 0],
  [{ holdUpgrades: true }, false, 1],
  [{ holdUpgrades: false }, true, 0],
  [{ window: { start: "02:00" } }, true, 0],
])("maintenance %j, on a cluster that is new (%s), has %i exclusions", (maintenance, isNew, count) => {
  expect(withHold(undefined, maintenance, isNew)?.maintenanceExclusions ?? []).toHaveLength(count);
});

test("the Kubernetes provider signs in with the settings of the gcp provider, and keeps a key secret", async () => {
  const { resources } = await underMocks(`
    const settings = { project: "p", credentials: '{"private_key":"k"}', impersonateServiceAccount: "ci@p.iam.gserviceaccount.com" };
    const providers = [new (require("@pulumi/gcp/provider").Provider)("own", settings)];
    new tpu.TpuCluster("ml", { location: "europe-west4" }, { providers });`);
  const { kubeconfig } = resources.find(({ type }) => type === "pulumi:providers:kubernetes")!.inputs;
  const { command, env } = JSON.parse(kubeconfig.value).users[0].user.exec;
  expect(command).toBe("node");
  expect(JSON.parse(env[0].value)).toMatchObject({
    credentials: '{"private_key":"k"}',
    impersonateServiceAccount: "ci@p.iam.gserviceaccount.com",
  });
});

test("a stack does not know the queues of another that has run in the same process", async () => {
  const { resources } = await underMocks(`
    const cluster = { name: "ml", location: "europe-west4", kubeconfig: "{}" };
    const placement = tpu.resolvePlacement({ acceleratorType: "v5e-16" });
    const run = (program) => pulumi.runtime.runInPulumiStack(async () => void program());
    run(() => new tpu.TpuQueue("line", { cluster, name: "line", quotas: [{ placement, slices: 1 }] })).then(() => {
      require("@pulumi/pulumi/runtime/state").setStackResource(undefined);
      return run(() => new tpu.TpuJob("wide", { cluster, placement, slices: 2, queue: "line", command: "true" }));
    });`);
  expect(resources.map(({ type }) => type)).toContainEqual(expect.stringMatching(/:JobSet$/));
});

test("an answer that stops halfway is given up on", async () => {
  const dir = mkdtempSync(join(tmpdir(), "pulumi-tpu-test-"));
  await makeCertificate(join(dir, "crt"), join(dir, "key"), "127.0.0.1");
  const [cert, key] = ["crt", "key"].map((name) => readFileSync(join(dir, name), "utf8"));
  rmSync(dir, { recursive: true });
  const server = createServer({ cert, key }, (_request, response) => void response.write('{"items":['));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoint = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const google = {
    find: async () => ({ endpoint, masterAuth: { clusterCaCertificate: btoa(cert) } }),
    authorization: async () => "Bearer token",
  };
  const cluster = await Kubernetes.open(google as never, "cluster");
  await expect(cluster?.list("/api/v1/pods")).rejects.toThrow("stopped in the middle of its answer");
  server.close().closeAllConnections();
});
