// What the package makes of each value of a status that it reads. Google's discovery documents list the values, so a
// newer document with another one fails here until it has been given a meaning. The package reads neither a cluster's
// status nor a reservation's, and of a group's machines it reads their own status and not the group's action on each.
import { readPools } from "../../dist/cli/status/pools";
import { change } from "../../dist/google/operations";
import { deletePool, failureOfPool, POOL_LABEL } from "../../dist/google/pools";
import { readUsage } from "../../dist/google/quota/usage";
import { statusOf as statusOnCompute } from "../../dist/google/slices/compute-status";
import { statusOf as statusOnTpuApi } from "../../dist/google/slices/tpu-api-status";
import { lifecycleType } from "../../dist/state/lifecycle-types";
import { printed } from "../support/direct";
import { documentOf } from "../support/discovery/documents";

/** The values of an enum such as `tpu.v2.Node.state`, or the fields of a message. */
async function valuesOf(path: string): Promise<readonly string[]> {
  const [api, version, message, field] = path.split(".");
  const { properties } = (await documentOf(api, version))!.schemas[message];
  return field ? properties![field].enum! : Object.keys(properties!);
}

/** `meanings` has every value once, under what `read` makes of it. */
async function expectMeanings(path: string, read: (value: string) => unknown, meanings: Record<string, string>) {
  const values = await valuesOf(path);
  const found = await Promise.all(values.map(async (value) => `${value}: ${await read(value)}`));
  const listed = Object.entries(meanings).flatMap(([meaning, some]) =>
    some.split(" ").map((value) => `${value}: ${meaning}`),
  );
  expect(found.sort()).toEqual(listed.sort());
}

describe.each(["v2", "v2alpha1"])("in the Cloud TPU API %s", (version) => {
  const node = (state: string, health?: string) => ({ name: "a", id: "1", runtimeVersion: "", state, health });

  // A state that says nothing of the hosts is waited out, as `booting`, until bootTimeoutSeconds have passed.
  test("a node's state", () =>
    expectMeanings(`tpu.${version}.Node.state`, (state) => statusOnTpuApi("a", node(state)).phase, {
      ready: "READY",
      booting: "CREATING STARTING RESTARTING REIMAGING REPAIRING STOPPING STATE_UNSPECIFIED HIDING HIDDEN UNHIDING",
      unhealthy: "UNKNOWN",
      stopped: "STOPPED",
      preempted: "PREEMPTED",
      gone: "TERMINATED DELETING",
    }));

  test("a node's health", () => {
    const read = (health: string) => {
      const { phase, state } = statusOnTpuApi("a", node("READY", health));
      return phase === "ready" && state.includes(health) ? "only shown" : phase;
    };
    return expectMeanings(`tpu.${version}.Node.health`, read, {
      ready: "HEALTHY HEALTH_UNSPECIFIED",
      "only shown": "TIMEOUT UNHEALTHY_TENSORFLOW",
      unhealthy: "UNHEALTHY_MAINTENANCE",
    });
  });

  test("the state of a queued resource that has no node", () => {
    const read = (state: string) => statusOnTpuApi("a", undefined, { name: "a", state: { state } }).phase;
    return expectMeanings(`tpu.${version}.QueuedResourceState.state`, read, {
      queued: "CREATING ACCEPTED WAITING_FOR_RESOURCES PROVISIONING",
      booting: "ACTIVE STATE_UNSPECIFIED",
      preempted: "SUSPENDING SUSPENDED",
      gone: "FAILED DELETING",
    });
  });
});

describe("in Compute Engine", () => {
  const machine = (status: string, provisioningModel = "STANDARD") => ({
    id: "1",
    name: "a",
    zone: "us-east5-b",
    machineType: "ct6e-standard-4t",
    status,
    scheduling: { provisioningModel },
  });
  const phaseOf = (instance: ReturnType<typeof machine>, more: object = {}) => {
    const group = { id: "1", baseInstanceName: "a", instanceTemplate: "a", targetSize: 1, ...more };
    return statusOnCompute("a", { group, instances: [instance] }).phase;
  };

  test.each([
    ["STANDARD", "gone"],
    ["SPOT", "preempted"],
  ])("the status of a %s instance in a group", (model, off) =>
    expectMeanings("compute.v1.Instance.status", (status) => phaseOf(machine(status, model)), {
      queued: "PENDING",
      booting: "PROVISIONING STAGING REPAIRING",
      ready: "RUNNING",
      [off]: "PENDING_STOP STOPPING DEPROVISIONING STOPPED SUSPENDING SUSPENDED TERMINATED",
    }),
  );

  test("only a lone instance is stopped, as only that can be started again", () => {
    expect(statusOnCompute("a", { instances: [machine("TERMINATED")] }).phase).toBe("stopped");
  });

  test("the status of an instance, for quota", () => {
    const read = async (status: string) => {
      const pages = async () => [{ items: { zone: { instances: [machine(status)] } } }];
      const source: any = { pages, read: async (_what: string, fetch: any) => ({ value: await fetch() }) };
      return (await readUsage(source, "gke")).value!.all.length > 0 ? "holds quota" : "holds none";
    };
    return expectMeanings("compute.v1.Instance.status", read, {
      "holds quota": "PENDING PROVISIONING STAGING RUNNING REPAIRING PENDING_STOP STOPPING DEPROVISIONING SUSPENDING",
      "holds none": "STOPPED SUSPENDED TERMINATED",
    });
  });

  // A group is INCOMPLETE or DEACTIVATING when its size is 0, and it is the size that makes the slice gone.
  test("the state of a slice whose machines run", () => {
    const read = (state: string) =>
      phaseOf(machine("RUNNING"), { status: { appliedAcceleratorTopologies: [{ state }] } });
    return expectMeanings("compute.v1.InstanceGroupManagerStatusAcceleratorTopology.state", read, {
      ready: "ACTIVE ACTIVE_DEGRADED",
      booting: "ACTIVATING REACTIVATING INCOMPLETE DEACTIVATING",
      gone: "FAILED",
    });
  });

  // The other actions show in the machines' own status, or Google refuses them for a slice.
  test("a group's current actions", () => {
    const read = (action: string) =>
      phaseOf(machine("RUNNING"), { currentActions: { [action]: 1 } }).replace("ready", "ignored");
    return expectMeanings("compute.v1.InstanceGroupManagerActionsSummary", read, {
      gone: "deleting",
      booting: "creating",
      ignored:
        "none creatingWithoutRetries verifying starting restarting recreating refreshing resuming stopping suspending abandoning",
    });
  });

  test("an operation's status", () => {
    const read = async (status: string) => {
      const google: any = {
        find: async () => ({ status, selfLink: "" }),
        call: jest.fn(async () => ({ status: "DONE" })),
      };
      await change(google, "a", {});
      return google.call.mock.calls.length > 0 ? "waited for" : "ended";
    };
    return expectMeanings("compute.v1.Operation.status", read, { "waited for": "PENDING RUNNING", ended: "DONE" });
  });
});

describe("in GKE, a pool's status", () => {
  const STATUS = "container.v1.NodePool.status";

  test("for a deploy", () =>
    expectMeanings(STATUS, (status) => (failureOfPool({ status }) ? "a failure" : "ignored"), {
      "a failure": "ERROR RUNNING_WITH_ERROR",
      ignored: "RUNNING PROVISIONING RECONCILING STOPPING STATUS_UNSPECIFIED",
    }));

  test("for a delete", () => {
    printed();
    const read = async (status: string) => {
      const find = jest.fn().mockResolvedValueOnce({ status, config: { labels: { [POOL_LABEL]: "a" } } });
      await deletePool({ find: async (...call: unknown[]) => find(...call) } as any, "a", "claim");
      return find.mock.calls.some(([, , options]) => options?.method === "DELETE") ? "deleted" : "waited for";
    };
    return expectMeanings(STATUS, read, {
      deleted: "RUNNING RUNNING_WITH_ERROR ERROR STATUS_UNSPECIFIED",
      "waited for": "PROVISIONING RECONCILING STOPPING",
    });
  });

  test("for the status command", () => {
    const resources = [{ type: lifecycleType("PoolClaim"), urn: "", outputs: { pools: ["a"] } }];
    const read = async (status: string) => {
      const context: any = { resources, notes: [], stack: "dev", google: { ask: async () => ({ status }) } };
      return (await readPools(context))[0].state;
    };
    return expectMeanings(STATUS, read, {
      booting: "PROVISIONING",
      ready: "RUNNING RECONCILING",
      unhealthy: "ERROR RUNNING_WITH_ERROR",
      gone: "STOPPING",
      unknown: "STATUS_UNSPECIFIED",
    });
  });
});
