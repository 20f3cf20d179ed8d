// The Cloud TPU API at its least kind: slow grants, refused deletes, unhealthy nodes, outages and clashing patches.
import { Failure } from "../../dist/catalog/faults/failure";
import { thisRun } from "../../dist/lifecycle/common/run-record";
import { deathOf, whatIsLeft } from "../../dist/lifecycle/slices/failure-report";
import { backendOf, type SliceRef } from "../../dist/lifecycle/slices/slice-ref";
import { WaitForHosts } from "../../dist/lifecycle/slices/wait-for-hosts";
import { ApiError, type ApiRequest } from "../../dist/sandbox/cloud/http";
import { afterCalls, claimInputs, enqueue, IDENTITY, isDelete, printed, provider, refTo } from "../support/direct";
import { foreignNode, nodeNamed, PARENT, requestsOf, tpuApi, vms } from "../support/google";
import { Project, until } from "../support/project";

let project: Project;
let said: () => string;
beforeEach(async () => {
  project = await Project.open();
  said = printed();
  thisRun.paths.clear();
});
afterEach(async () => {
  jest.restoreAllMocks();
  await project.close();
});

const stateOfRequest = () => requestsOf(project)[0]?.state.state;
const readsRequest = ({ method, path }: ApiRequest) => method === "GET" && path.includes("/queuedResources/");

/** Waits as `Ready` does, up to the point where it would log in. */
async function untilReady(ref: SliceRef, deadlines: object = {}): Promise<string> {
  const wait = new WaitForHosts(ref, { bootSeconds: 600, component: "a", index: 0, ...deadlines });
  await wait.untilGranted();
  return wait.until(
    "nothing more",
    async ({ phase }) => phase,
    () => new Failure({ kind: "unknown", evidence: "It was ready." }),
  );
}

async function provisioning(identity?: object): Promise<[SliceRef, any]> {
  const ref = refTo(project, "a", true);
  await project.faults("slow-grant=600");
  const props = await enqueue(ref, identity);
  await until(() => stateOfRequest() === "PROVISIONING");
  return [ref, props];
}

describe("a request that is PROVISIONING", () => {
  test("is waited for with no node, past the deadline for booting", async () => {
    const [ref] = await provisioning();
    afterCalls(project, 3, readsRequest, () => project.faults());
    expect(await untilReady(ref, { bootSeconds: 0 })).toBe("ready");
    expect(said()).toMatch(/a: PROVISIONING\. .*hours.*Leaving is safe.*bills once/);
  });

  test("keeps its place when the wait ends", async () => {
    const [ref] = await provisioning();
    await expect(untilReady(ref, { waitSeconds: 0, bootSeconds: 0 })).rejects.toMatchObject({
      kind: "queued-resource",
      message: expect.stringContaining("still PROVISIONING after 0 s, and keeps its place"),
    });
  });

  test("is not dead because Google deletes a node that it had begun", async () => {
    const [ref] = await provisioning();
    project.cloud.api.around = async (call, answer) =>
      call.path.endsWith("/nodes/a")
        ? { id: "1", state: "DELETING", queuedResource: `${PARENT}/queuedResources/a`, ...IDENTITY }
        : answer();
    const { phase, death } = await backendOf(ref).observe();
    expect([phase, death]).toEqual(["queued", undefined]);
  });

  test("and is then given up fails with Google's reason, and not as a preemption", async () => {
    const [ref] = await provisioning({ capacity: "spot" });
    afterCalls(project, 1, readsRequest, async () => {
      await project.faults("stock-out");
      await until(() => stateOfRequest() === "SUSPENDING");
    });
    await expect(untilReady(ref)).rejects.toMatchObject({
      kind: "stockout",
      message: expect.stringMatching(/FAILED \(There is no more capacity.*Fix: Run `pulumi up` to queue again/s),
    });
  });

  test("is deleted as soon as Google allows it, and the wait says that leaving is not safe", async () => {
    const [, props] = await provisioning();
    afterCalls(project, 2, isDelete, () => project.faults());
    await provider("Search").delete("id", props);
    expect(project.cloud.inventory()).toEqual([]);
    expect(said()).toMatch(/not supported when state is PROVISIONING.*If you leave now, it stays and can bill/s);
  });

  test("is said to be left when its delete is refused for good", async () => {
    const [, props] = await provisioning();
    project.cloud.api.around = (call, answer) =>
      isDelete(call) ? Promise.reject(new ApiError(403, "Permission 'tpu.nodes.delete' denied")) : answer();
    await expect(provider("Search").delete("id", props)).rejects.toThrow(/denied.*may still bill/s);
  });
});

test("a stock-out holds up the requests of each zone that it names, and no other's", async () => {
  await project.faults("stock-out=us-west4-a", "stock-out=us-west1-c");
  const zones = ["us-west4-a", "us-west1-c", "us-central1-a"];
  for (const zone of zones) await enqueue(refTo(project, "a", true, zone));
  await untilReady(refTo(project, "a", true, "us-central1-a"));
  expect(
    requestsOf(project)
      .map(({ state }) => state.state)
      .slice(0, 2),
  ).toEqual(Array(2).fill("WAITING_FOR_RESOURCES"));

  const node = { acceleratorType: "v5litepod-1", runtimeVersion: "v2-alpha-tpuv5-lite" };
  const operation = `operations/${(await tpuApi(project, "POST", "nodes?nodeId=b", node)).name.split("/").at(-1)}`;
  await until(async () => (await tpuApi(project, "GET", operation)).done);
  expect((await tpuApi(project, "GET", operation)).error.message).toContain(
    'no more capacity in the zone "us-west4-a"',
  );
});

test("a node that is still CREATING is deleted once Google allows it", async () => {
  await project.faults("slow-boot=600");
  await tpuApi(project, "POST", "nodes?nodeId=a", {
    // Google's provider sends the name, and Google takes these two kinds of capacity together.
    name: "a",
    schedulingConfig: { spot: true, preemptible: true },
    acceleratorType: "v5litepod-1",
    runtimeVersion: "v2-alpha-tpuv5-lite",
    labels: { "pulumi-tpu-claim": "ours" },
  });
  afterCalls(project, 2, isDelete, () => (project.cloud.table("_due")[`${PARENT}/nodes/a`] = 0));
  await backendOf(refTo(project, "a")).deleteOwned({ label: "ours" });
  expect(project.nodes).toEqual([]);
  expect(said()).toMatch(/It is CREATING.*If you leave now, it stays and can bill/s);
});

describe("a node that is READY but unhealthy", () => {
  let ref: SliceRef;
  beforeEach(async () => {
    ref = refTo(project, "a");
    await foreignNode(project, "a", { labels: { "pulumi-tpu-claim": "ours" } });
    await project.faults("unhealthy");
  });

  test("is not taken for ready, is named as the cause, and is said to bill", async () => {
    const props = { ...ref, source: "a", pinHostKeys: false, settings: {} };
    expect((await provider("Ready").check({}, props)).inputs.flag).toEqual(expect.any(String));
    await expect(untilReady(ref, { bootSeconds: 0 })).rejects.toMatchObject({
      kind: "unhealthy",
      message: expect.stringMatching(/UNHEALTHY_MAINTENANCE.*--replace '\*\*::a-0'/s),
    });
    expect((await deathOf(ref))?.kind).toBe("unhealthy");
    expect(await whatIsLeft(ref)).toContain("(READY, health UNHEALTHY_MAINTENANCE) and is billing");
  });

  test("is waited for, whether it recovers or turns out to be preempted", async () => {
    const reads = ({ path }: ApiRequest) => path.endsWith("/nodes/a");
    afterCalls(project, 3, reads, () => project.faults());
    expect([await untilReady(ref), project.nodes[0].health]).toEqual(["ready", undefined]);
    expect(said()).toMatch(/UNHEALTHY_MAINTENANCE\. .*10 min.*Leaving is safe/);

    await project.faults("unhealthy");
    afterCalls(project, 3, reads, () => project.faults("preempt=a"));
    await expect(untilReady(ref)).rejects.toMatchObject({ kind: "preemption" });
  });

  test("is kept by its claim, and can still give up a disk", async () => {
    const news = { ...ref, ...claimInputs("a"), identity: IDENTITY, importing: true };
    const { inputs } = await provider("Claim").check({ ...news, label: "ours", lease: 1 }, news);
    expect([inputs.lease, inputs.notes]).toEqual([1, [expect.stringContaining("is unhealthy")]]);
    project.nodes[0].dataDisks = [{ sourceDisk: "data", mode: "READ_ONLY" }];
    expect(await backendOf(ref).editDisks(() => [])).toEqual([]);
  });
});

test("a node whose health is only TIMEOUT is left to the proof", async () => {
  Object.assign(await foreignNode(project, "a"), { health: "TIMEOUT" });
  expect(await untilReady(refTo(project, "a"), { bootSeconds: 0 })).toBe("ready");
});

describe("an outage that outlasts a call's own retries", () => {
  /** Starts an outage after the first call that `matches`, and ends it once six have failed. */
  async function outageAfter<T>(matches: (call: ApiRequest) => boolean, work: () => Promise<T>): Promise<T> {
    const { calls } = project.cloud.api;
    let [before, ended] = [Infinity, false];
    afterCalls(project, 1, matches, () => {
      before = calls.length;
      return project.faults("api-outage");
    });
    const result = work().finally(() => (ended = true));
    await Promise.all([result, until(() => ended || calls.length >= before + 6).then(() => project.faults())]);
    return result;
  }

  test("ends neither the wait for a grant nor a delete, and is mentioned", async () => {
    const [ref, props] = await provisioning();
    expect(await outageAfter(readsRequest, () => untilReady(ref))).toBe("ready");
    expect(said()).toMatch(/The service is currently unavailable.*Trying again for up to/s);
    await outageAfter(isDelete, () => provider("Search").delete("id", props));
    expect(project.cloud.inventory()).toEqual([]);
  });

  test("is over after its seconds", async () => {
    await project.faults("api-outage=600");
    await expect(tpuApi(project, "GET", "nodes")).rejects.toThrow("UNAVAILABLE");
    await project.faults("api-outage=0.2");
    await until(() => tpuApi(project, "GET", "nodes").catch(() => false), 60);
  });
});

test("a patch that meets gcloud's waits its turn, and keeps the key that gcloud added", async () => {
  const node = await foreignNode(project, "a", { metadata: { "ssh-keys": "tpu:ours" } });
  const theirs = { metadata: { "ssh-keys": "tpu:ours\nme:gcloud" } };
  // gcloud's patch lasts until Google has refused ours because of it.
  const patches = project.cloud.table<any>("_patches");
  project.cloud.api.around = (_call, answer) => answer().finally(() => (patches[node.name].due = Infinity));
  await tpuApi(project, "PATCH", "nodes/a?updateMask=metadata", theirs);
  afterCalls(
    project,
    1,
    ({ method }) => method === "PATCH",
    async () => {
      patches[node.name].due = 0;
      await until(() => node.metadata["ssh-keys"].includes("gcloud"));
    },
  );
  const settings = { metadata: { "ssh-keys": "tpu:ours" } };
  await provider("Ready").delete("ready", { ...refTo(project, "a"), borrowed: true, settings });
  expect([node.metadata, said()]).toEqual([{ "ssh-keys": "me:gcloud" }, expect.stringContaining("another edit")]);
});

test("a disk that is on some workers only stays so when another is attached", async () => {
  const path = (name: string) => `projects/sandbox-project/zones/us-west4-a/disks/${name}`;
  for (const name of ["theirs", "ours"]) project.cloud.table("disks")[path(name)] = { type: "pd-balanced", sizeGb: 1 };
  const theirs = { sourceDisk: path("theirs"), mode: "READ_ONLY", workerIds: ["0"] };
  Object.assign(await foreignNode(project, "a"), { dataDisks: [theirs] });
  await backendOf(refTo(project, "a")).editDisks((disks) => [...disks, { path: path("ours"), readOnly: true }]);
  expect(nodeNamed(project, "a").dataDisks).toEqual([theirs, { sourceDisk: path("ours"), mode: "READ_ONLY" }]);
});

describe("a named reservation", () => {
  const reserved = { capacity: "reserved", reservation: `${PARENT}/reservations/ours` };

  test("is asked for as gcloud asks", async () => {
    await enqueue(refTo(project, "a", true), reserved);
    const { params, body } = project.cloud.api.calls.find(({ method }) => method === "POST")!;
    const { tpu, queueingPolicy, ...rest } = body;
    expect([params.version, rest]).toEqual([
      "v2alpha1",
      { reservationName: reserved.reservation, provisioningModel: "STANDARD" },
    ]);
  });

  test("in calendar mode is bound to", async () => {
    const ref = refTo(project, "a", true);
    await project.faults("calendar-mode");
    await expect(enqueue(ref, reserved)).rejects.toThrow("RESERVATION_BOUND");
    await enqueue(ref, reserved, { reservationMode: "calendar" });
    await untilReady(ref);
    expect((await backendOf(ref).observe()).identity).toMatchObject(reserved);
  });
});

describe("a slice that names a network and no subnet", () => {
  const network = "projects/sandbox-project/global/networks/ml";
  const subnets = "projects/sandbox-project/regions/us-west4/subnetworks";
  const addSubnet = (name: string, more: object = {}) =>
    (project.cloud.table("subnetworks")[`${subnets}/${name}`] = { name, network, ...more });
  const claim = (olds: object = {}) =>
    provider("Claim").check(olds, {
      ...refTo(project, "a"),
      ...claimInputs("a"),
      identity: { ...IDENTITY, network },
      importing: false,
    });

  test("is refused before anything bills, unless the choice is clear", async () => {
    // The network may yet be made in this deploy.
    expect((await claim()).failures).toBeUndefined();
    project.cloud.table("networks")[network] = { name: "ml" };
    addSubnet("proxies", { purpose: "REGIONAL_MANAGED_PROXY" });
    addSubnet("others", { network: `${network}-2` });
    expect((await claim()).failures[0].reason).toContain('The network "ml" has no subnet in us-west4.');
    addSubnet("tpus");
    expect((await claim()).inputs.subnetwork).toBe(`${subnets}/tpus`);
    addSubnet("gpus");
    expect((await claim()).failures[0].reason).toContain("Set subnetwork to one of gpus, tpus.");
    addSubnet("default");
    expect((await claim()).inputs.subnetwork).toBe(`${subnets}/default`);
  });

  test("is made in the only one, and is kept when the network gets another", async () => {
    project.cloud.table("networks")[network] = { name: "ml" };
    addSubnet("tpus");
    const args = { network: "ml", sshSourceRanges: ["0.0.0.0/0"], quota: { enabled: false } };
    await project.program(vms({ a: args, b: { ...args, queue: true } })).up();
    expect(project.nodes.map(({ networkConfig }) => networkConfig.subnetwork)).toEqual(
      Array(2).fill(`${subnets}/tpus`),
    );
    addSubnet("gpus");
    await project.preview("--expect-no-changes");
  });
});
