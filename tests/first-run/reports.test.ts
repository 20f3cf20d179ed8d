import { readdirSync } from "node:fs";
import { join } from "node:path";
import { readGoogleMessage } from "../../dist/catalog/faults/google";
import { Google } from "../../dist/google/client";
import { withEnvironment } from "../../dist/auth/settings";
import { readPlan } from "../../dist/live/plan";
import { record, replay, type Reading } from "../../dist/live/readings";
import { Redactor } from "../../dist/live/redact";
import { reportOf, type Report } from "../../dist/live/report";
import { foreignNode } from "../support/google";
import { Project } from "../support/project";
import { expectToReplay, readReport } from "./support";

// Google's HTTP library takes this in place of an ES module, which jest cannot load.
Object.assign(globalThis, { window: { fetch } });

const FOLDER = join(__dirname, "reports");
const contributed = readdirSync(FOLDER).filter((name) => name.endsWith(".json"));

for (const name of contributed) {
  test(`the readers understand Google's answers in ${name}`, async () => {
    const report = readReport(join(FOLDER, name));
    expect(report.simulated).toBe(false);
    await expectToReplay(report);
  });
}

const plan = readPlan({ project: "sandbox-project", zone: "us-west4-a", type: "v5e-1", queue: true });
const { project: id, zone, name, queue } = plan;
const subject = { project: id, zone, name, queue, acceleratorType: "v5litepod-1", pool: "canary-pool" };

describe("a simulated report", () => {
  let report: Report;

  beforeAll(async () => {
    const project = await Project.open();
    try {
      for (const name of [plan.name, "canary-1", "canary-2"]) await foreignNode(project, name, {}, true);
      await project.faults("quota-api-off=serviceusage");
      const google = new Google(withEnvironment({}, project.sandbox.env));
      const readings = [
        await record(google, "slice", subject, { phase: "ready", queued: true, capacity: "spot" }),
        await record(
          google,
          "tpu-vm quota",
          { ...subject, name: `${name}-request` },
          { countsOurs: true, verdict: "enough" },
        ),
        await record(google, "gke quota", subject, { countsOurs: false, verdict: "enough" }),
        await record(google, "pool", subject, { status: null }),
      ];
      report = JSON.parse(JSON.stringify(reportOf(plan, { steps: [], readings })));
    } finally {
      await project.close();
    }
  });

  test("replays through the queue, paging and an API that is off, once the sandbox has gone", async () => {
    expect(JSON.stringify(report)).not.toMatch(/canary|sandbox-project|live-[\da-f]{8}|123456789/);
    expect(report.readings.flatMap(({ calls }) => calls).some(({ pageToken }) => pageToken)).toBe(true);
    for (const { summary, expected } of report.readings) expect(summary).toMatchObject(expected);
    await expectToReplay(report);
  });

  test("does not replay if Google spells something in a way that a reader does not know", async () => {
    const changed = JSON.parse(JSON.stringify(report).replaceAll('"networkEndpoints"', '"endpoints"'));
    await expect(expectToReplay(changed)).rejects.toThrow(/hosts/);
  });

  test("does not answer a call that it has not recorded", async () => {
    expect(await replay({ ...report.readings[0], calls: [] })).toEqual({ failure: "not-recorded" });
  });
});

describe("stripping", () => {
  function strip(answer: object): any {
    const calls = [{ api: "tpu", method: "GET", path: "v2/projects/canary-project", answer }] as const;
    const reading: Reading = { reader: "slice", subject, expected: {}, summary: {}, calls };
    return new Redactor().readings([reading])[0].calls[0].answer;
  }

  test("hides the text of fields that it has never heard of, and all that users write", () => {
    const stripped = strip({
      newField: { deeper: ["canary", "CANARY"], "canary-key": 1, projectNumber: 4242424242 },
      labels: { canary: "canary", state: "CANARY", metric: "canary" },
      metadata: {
        items: [
          { key: "kube-env", value: "TOKEN: canary" },
          { key: "pin", value: "4242424242" },
        ],
      },
      selfLink: "https://canary.example.com/compute/v1/projects/canary.com:canary/zones/us-west4-a/instances/canary",
      description: "projects/canary is for canary",
      natIP: "203.0.113.7",
      ipv6: "2001:db8::7",
      state: "READY",
    });
    expect(JSON.stringify(stripped)).not.toMatch(/canary|4242424242|203\.0|2001/i);
    expect(stripped.state).toBe("READY");
    expect(stripped.selfLink).toMatch(/\/projects\/hidden-\d+\/zones\/us-west4-a\/instances\/hidden-\d+$/);
  });

  test("keeps what the readers of pools and instances need", () => {
    const { labels, machineType, metadata, name } = strip({
      name: "canary",
      labels: { "goog-k8s-cluster-name": "canary", "pulumi-tpu/pool": "canary" },
      machineType:
        "https://www.googleapis.com/compute/v1/projects/canary/zones/us-west4-a/machineTypes/ct5lp-hightpu-4t",
      metadata: { items: [{ key: "created-by", value: "projects/1/zones/us-west4-a/instanceGroupManagers/canary" }] },
    });
    expect(labels).toEqual({ "goog-k8s-cluster-name": name, "pulumi-tpu/pool": name });
    expect(machineType).toMatch(/hidden-\d+\/zones\/us-west4-a\/machineTypes\/ct5lp-hightpu-4t$/);
    expect(metadata.items).toEqual([{ key: "created-by", value: expect.stringMatching(`/${name}$`) }]);
  });

  test.each([
    "Permission 'tpu.nodes.get' denied on 'projects/canary-1/locations/us-west4-a/nodes/canary'",
    "canary@canary.iam.gserviceaccount.com may not act in project canary-2, or in project 4242424242.",
    "Bearer ya29.canary-canary was sent to 203.0.113.7:22 and [2001:db8::7]:22 by t1v-n-canary-w-0",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIcanary+/canary/canary0 in /home/canary/.ssh/keys",
    "-----BEGIN OPENSSH PRIVATE KEY-----\ncanary\n-----END OPENSSH PRIVATE KEY-----",
    "token=0123456789abcdef0123456789canary01 for the network 'canary', see https://example.com/?project=canary",
    "The node canarynode is busy.",
  ])("hides the names in: %s", (message) => {
    expect(strip({ message, name: "canarynode" }).message).not.toMatch(/canary|4242424242|203\.0|2001/);
  });

  test.each([
    ["quota", "Quota limit 'TPUV5sLitepodPerProjectPerZoneForTPUAPI' has been exceeded. Limit: 4 in zone us-west4-a."],
    ["stockout", 'There is no more capacity in the zone "us-west4-a"; you can try in another zone'],
    ["unknown", "4 x TPU v5 lite, with jax 0.9.0.1 and libtpu 0.0.42.1"],
  ])("keeps the wording of a fault of the kind %s", (kind, message) => {
    expect(strip({ message }).message).toBe(message);
    expect(readGoogleMessage(message).kind).toBe(kind);
  });
});
