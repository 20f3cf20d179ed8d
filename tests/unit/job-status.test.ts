// What `status` reads of a job, in the states that take a real cluster long to reach.
import { readJob } from "../../dist/google/jobs";

const ago = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();
const pod = (condition: object) => ({
  metadata: { name: "train-slice-1-0-abcde" },
  status: { phase: "Pending", conditions: [{ type: "PodScheduled", ...condition }] },
});

function read({ spec = {}, status = {}, pods = [] as object[], workloads = [] as object[], events = [] as object[] }) {
  const replicatedJobs = [{ replicas: 2, template: { spec: { completions: 1 } } }];
  const jobSet = { metadata: { name: "train" }, spec: { ...spec, replicatedJobs }, status };
  const cluster: any = {
    find: async (path: string) => (path.includes("/events") ? { items: events } : jobSet),
    list: async (path: string) => (path.endsWith("/pods") ? pods : workloads),
  };
  return readJob(cluster, "default", "train");
}

test("restarts are those after a crash, and preemptions are counted apart", async () => {
  expect(await read({ status: { restarts: 5, restartsCountTowardsMax: 1 } })).toMatchObject({
    restarts: 1,
    interruptions: 4,
  });
});

test("a job that Kueue has evicted says so", async () => {
  const conditions = [
    { type: "QuotaReserved", status: "False", message: "insufficient unused quota" },
    { type: "Evicted", status: "True", message: "Preempted to accommodate a workload" },
  ];
  expect((await read({ spec: { suspend: true }, workloads: [{ status: { conditions } }] }))?.reason).toBe(
    "Kueue has evicted it (Preempted to accommodate a workload); insufficient unused quota",
  );
});

test("a job whose Jobs the cluster refuses says why", async () => {
  expect(await read({ events: [{ message: "denied by no-root" }] })).toMatchObject({ reason: "denied by no-root" });
});

test("a slice that is held for long without the other is trouble, also with no keeper", async () => {
  const heldFor = async (seconds: number) => {
    const pods = [
      pod({ status: "True", lastTransitionTime: ago(seconds) }),
      pod({ status: "False", message: "no node" }),
    ];
    return (await read({ pods }))?.trouble;
  };
  expect([await heldFor(60), await heldFor(3600)]).toEqual([
    undefined,
    expect.stringContaining("held 1 of its 2 hosts"),
  ]);
});
