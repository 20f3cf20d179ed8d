// One job over two spot slices, through a queue. The pool grows for the job, and shrinks to nothing after it.
import * as tpu from "pulumi-tpu";

const cluster = new tpu.TpuCluster("ml", { location: "europe-west4", jobSet: true, kueue: true }).access;
const { placement } = new tpu.TpuNodePool("v5e", {
  cluster,
  acceleratorType: "v5e-8",
  chipsPerHost: 4,
  zone: "europe-west4-b",
  capacity: "spot",
  autoscaling: { maxSlices: 2 },
});
const queue = new tpu.TpuQueue("research", { cluster, quotas: [{ placement, slices: 2 }] });

const job = new tpu.TpuJob("sum", {
  cluster,
  placement,
  slices: 2,
  queue: queue.name,
  source: `${__dirname}/src`,
  command: ["python", "sum.py"],
  waitForEnd: true,
});

export const devices = job.devices;
