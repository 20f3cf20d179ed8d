import { stacksProject, underPolicy } from "../support/installed";
import type { Project } from "../support/project";

let project: Project;
beforeAll(async () => (project = await stacksProject()));
afterAll(() => project.close());

test("prod deploys under every rule, with no TPU quota and no external address", async () => {
  await project.faults("quota=0", "quota=addresses:0");
  const { text } = await project.engine.up("--skip-preview", ...underPolicy("prod"));
  expect(text).toMatch(/✅ pulumi-tpu@/);
  expect(project.outputs("prod").devices).toMatchObject({ proven: true, local: 4, global: 16 });
  const tpus = Object.values(project.cloud.table("_gkeInstances")).filter(({ machineType }) =>
    /ct5lp/.test(machineType),
  );
  const host = { reservationAffinity: { values: ["my-reservation"] }, networkInterfaces: [{ accessConfigs: [] }] };
  expect(tpus).toMatchObject([host, host, host, host]);
});

test("it cannot be destroyed by accident", async () => {
  const before = project.cloud.inventory();
  const { code, text } = await project.pulumi("destroy", "--yes", "--stack", "prod");
  expect([code === 0, text]).toEqual([false, expect.stringContaining("protected")]);
  expect(project.cloud.inventory()).toEqual(before);
});

test("another stack's pool in that cluster is seen to be private, by the program and by the pack", async () => {
  await project.faults();
  project.file(
    "stacks/policy.guest.json",
    JSON.stringify({ "no-public-addresses": "mandatory", "pinned-runtime": "disabled" }),
  );
  project.file(
    "stacks/Pulumi.guest.yaml",
    `config:
      tpu:policy: stacks/policy.guest.json
      tpu:cluster: { location: europe-west4, existing: ${project.outputs("prod").cluster.name} }
      tpu:pools:
        guest: { acceleratorType: v5e-4, zone: europe-west4-b }`,
  );
  expect((await project.engine.preview(...underPolicy("guest"))).text).toMatch(/✅ pulumi-tpu@/);
});
