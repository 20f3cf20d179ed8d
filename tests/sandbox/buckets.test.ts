import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Cloud } from "../../dist/sandbox/cloud/cloud";
import { bucketFolder, storage } from "../../dist/sandbox/cloud/storage";
import { write } from "../../dist/sandbox/hosts/hardware";
import { gcpProvider } from "../../dist/sandbox/providers/gcp/provider";

const cloud = new Cloud(mkdtempSync(join(tmpdir(), "pulumi-tpu-buckets-")));
const inputs = { name: "runs", location: "us-east5", uniformBucketLevelAccess: true };
let saved: any;

beforeAll(async () => {
  await cloud.start([storage]);
  Object.assign(process.env, { PULUMI_TPU_SANDBOX_URL: cloud.api.url, PULUMI_TPU_SANDBOX_TOKEN: cloud.token });
  const operation: any = { type: "gcp:storage/bucket:Bucket", news: inputs, ignoreChanges: [] };
  const { id, outputs } = await gcpProvider.create(operation);
  saved = { ...operation, id, olds: outputs, oldInputs: inputs };
});

afterAll(async () => {
  await cloud.stop();
  rmSync(cloud.dir, { recursive: true });
});

test("a bucket's location comes back in capitals, which is no change", async () => {
  expect(saved.olds).toMatchObject({ ...inputs, location: "US-EAST5" });
  expect(await gcpProvider.diff(saved)).toEqual({ changes: [], replaces: [] });
  const moved = await gcpProvider.diff({ ...saved, news: { ...inputs, location: "us-west4" } });
  expect(moved.replaces).toEqual(["location"]);
});

test("a bucket that holds objects is deleted only with forceDestroy", async () => {
  write(join(bucketFolder(cloud, "runs"), "step 1/at 12:00"), "");
  mkdirSync(join(bucketFolder(cloud, "runs"), "empty"));
  await expect(gcpProvider.delete(saved)).rejects.toThrow("containing objects without `force_destroy`");
  expect(cloud.inventory()).toEqual(["runs"]);
  await gcpProvider.delete({ ...saved, olds: { ...saved.olds, forceDestroy: true } });
  expect(cloud.inventory()).toEqual([]);
});
