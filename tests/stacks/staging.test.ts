import { editStack, stacksProject, underPolicy } from "../support/installed";
import type { Project } from "../support/project";

let project: Project;
beforeAll(async () => (project = await stacksProject()));
afterAll(() => project.close());

test("TPUs on GKE: quota asked of the Cloud TPU API is named as the wrong pool, and nothing is made", async () => {
  await project.faults("quota=0", "quota=tpu.googleapis.com:256");
  const { code, text } = await project.pulumi("up", "--yes", "--stack", "staging");
  expect(code).not.toBe(0);
  expect(text).toContain('preemptible_tpu_lite_podslice_v5, "Preemptible TPU v5 Lite Podslice chips" in the console');
  expect(text).toContain("europe-west4-b: the stack needs 16 chips, the limit is 0");
  expect(text).toContain(
    'that is the wrong pool: GKE node pools and TPU VMs with api "compute" use only Compute Engine quota',
  );
  expect(project.cloud.inventory()).toEqual([]);
  expect(project.cloud.bill).toEqual([]);
});

test("the pack and the program both count a pool inside auto-provisioning's limits once", async () => {
  await project.faults();
  const provisioning = "    autoProvisioning: { acceleratorType: v5e-16, zone: europe-west4-b, capacity: spot }\n";
  editStack(project, "staging", (text) =>
    text.replace("    labels:\n", `${provisioning}$&`).replace("policy.staging", "tight"),
  );
  const tight = { "max-chips-per-stack": { enforcementLevel: "advisory", maxChips: 0 } };
  project.file("stacks/tight.json", JSON.stringify(tight));
  const { text } = await project.engine.preview(...underPolicy("staging").with(-1, "stacks/tight.json"));
  const totals = (line: RegExp) => new Set([...text.matchAll(line)].map(([, chips]) => chips));
  expect(totals(/warning: \[max-chips-per-stack\].* to (\d+) chips/g)).toEqual(new Set(["32"]));
  expect(totals(/^ +This brings the stack to (\d+) chips/gm)).toEqual(new Set(["32"]));
});

test("staging deploys under its policy, on exactly the quota that its maximum needs", async () => {
  editStack(project, "staging", (text) => text);
  await project.faults("quota=0", "quota=preemptible_tpu_lite_podslice_v5:16");
  const { text } = await project.engine.up("--skip-preview", ...underPolicy("staging"));
  expect(text).toMatch(/✅ pulumi-tpu@/);
  expect(text).not.toContain("Quota is unknown");
  const proven = { proven: true, local: 4, global: 8 };
  expect(project.outputs("staging")).toMatchObject({
    devices: proven,
    hourlyCostUsd: { min: 0, max: 7.12 },
    ray: { devices: proven, submitCommand: expect.stringContaining("ray job submit") },
  });
});
