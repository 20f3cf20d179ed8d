// A data-parallel job on spot capacity. Under `pulumi-tpu watch` it resumes from its last checkpoint after each
// preemption, in whichever zone has a slice, and when it has ended the slice deletes itself.
import { Bucket } from "@pulumi/gcp/storage/bucket";
import * as pulumi from "@pulumi/pulumi";
import * as tpu from "pulumi-tpu";

const config = new pulumi.Config();
const [steps, every] = [config.get("steps") ?? "100000", config.get("stepsPerCheckpoint") ?? "1000"];

const bucket = new Bucket(
  "checkpoints",
  { location: "us-east5", uniformBucketLevelAccess: true },
  { retainOnDelete: true },
);
const { access } = new tpu.TpuVm("train", {
  acceleratorType: "v5litepod-16",
  zone: "us-east5-a",
  capacity: "spot",
  fallbacks: [{ zone: "us-east5-b" }, { zone: "us-east5-c" }],
  autoRelease: { whenDone: true, idleSeconds: 1800 },
});

const code = new tpu.SliceFiles("code", { access, source: `${__dirname}/src` });
const checkpoints = new tpu.SliceMount("checkpoints", { access, bucket: bucket.name, path: "~/checkpoints" });

const job = new tpu.SliceService("train", {
  access,
  directory: code.path,
  command: ["python", "train.py", "--checkpoints", checkpoints.path, "--steps", steps, "--steps-per-checkpoint", every],
  maxRestarts: 5,
  // A new slice finds what the last one compiled, and the log outlives a preemption.
  env: { JAX_COMPILATION_CACHE_DIR: pulumi.interpolate`${checkpoints.path}/jax-cache` },
  logDirectory: pulumi.interpolate`${checkpoints.path}/logs`,
});

export const log = job.log;
