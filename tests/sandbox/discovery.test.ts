// Every test file ends with a check of its calls against Google's discovery documents. These show that it can fail.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Cloud } from "../../dist/sandbox/cloud/cloud";
import { compute } from "../../dist/sandbox/cloud/compute";
import { storage } from "../../dist/sandbox/cloud/storage";
import { judge } from "../support/discovery/calls";
import { judgeCallLog } from "../support/discovery/log";

const NODES = "/tpu/v2/projects/p/locations/z/nodes";
const ZONE = "/compute/v1/projects/p/zones/z";

function problems(side: "request" | "answer", call: string, body: object = {}): Promise<string[]> {
  const [method, url] = call.split(" ");
  return judge({ side, method, url, body });
}

test.each([
  ["GET /tpu/v3/projects/p/locations/z/nodes", {}, "GET /tpu/v3/projects/p/locations/z/nodes: method is unknown"],
  [`PUT ${NODES}/a`, {}, `PUT ${NODES}/a: method is unknown`],
  [`GET ${NODES}/a:getGuestAttributes`, {}, "method is unknown"],
  [`DELETE ${NODES}/a?force=true`, {}, "tpu.projects.locations.nodes.delete (v2): query.force is unknown"],
  [`GET ${NODES}?pageSize=many`, {}, 'query.pageSize is "many", not of the type integer'],
  [`GET ${NODES}?pageSize=1&pageSize=1`, {}, "query.pageSize is repeated"],
  [`POST ${ZONE}/instances/a/detachDisk`, {}, "compute.instances.detachDisk (v1): query.deviceName is missing"],
  [`PATCH ${NODES}/a?updateMask=data_disks,disks`, {}, 'query.updateMask names the unknown field "disks"'],
  [`DELETE ${NODES}/a`, { force: true }, "request.force is unknown"],
  [`POST ${NODES}`, { dataDisks: [{ workerIds: ["0"] }] }, "request.dataDisks.workerIds is unknown"],
  [`POST ${NODES}`, { labels: { team: 7 } }, "request.labels.team is 7, not of the type string"],
  [`POST ${NODES}`, { tags: "a" }, 'request.tags is "a", not of the type array'],
  [`POST ${NODES}`, { acceleratorConfig: { type: "V5E" } }, 'request.acceleratorConfig.type is "V5E", not one of'],
  [
    "POST /tpu/v2/projects/p/locations/z/queuedResources",
    { queueingPolicy: { validUntilDuration: "1h" } },
    'request.queueingPolicy.validUntilDuration is "1h", not in the format google-duration',
  ],
])("the request %s with %j is a mismatch", async (call, body, problem) => {
  expect(await problems("request", call, body)).toEqual([expect.stringContaining(problem)]);
});

test("a request may have a null, or a number for a 64-bit integer, and an answer may not", async () => {
  const disk = { sizeGb: 10, labels: null };
  expect(await problems("request", `POST ${ZONE}/disks`, disk)).toEqual([]);
  expect(await problems("answer", `GET ${ZONE}/disks/a`, disk)).toEqual([
    "compute.disks.get (v1): answer.sizeGb is 10, not of the type string",
    "compute.disks.get (v1): answer.labels is null, not of the type object",
  ]);
});

test("an exception excuses its own field, and no other", async () => {
  const list = "GET /compute/v1/projects/p/aggregated/instances?returnPartialSuccess=true&partial=true";
  expect(await problems("request", list)).toEqual(["compute.instances.aggregatedList (v1): query.partial is unknown"]);
});

test("what a running cloud is sent and what it answers both reach the check that ends a test file", async () => {
  const cloud = new Cloud(mkdtempSync(join(tmpdir(), "pulumi-tpu-discovery-")));
  await cloud.start([compute, storage]);
  cloud.table("buckets").odd = { name: "odd", colour: "red" };
  const headers = { authorization: `Bearer ${cloud.token}` };
  for (const path of ["/storage/v1/b/odd", `${ZONE}/disks?all=true`, `${ZONE}/floppies`])
    await (await fetch(cloud.api.url + path, { headers })).text();
  await cloud.stop();
  rmSync(cloud.dir, { recursive: true });
  await expect(judgeCallLog()).rejects.toThrow(
    [
      "storage.buckets.get (v1): answer.colour is unknown",
      "compute.disks.list (v1): query.all is unknown",
      `GET ${ZONE}/floppies: method is unknown`,
    ].join("\n  "),
  );
});
