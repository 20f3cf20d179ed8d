// What hosts can be given only as they are made, on each way to a slice.
import { machinesOf } from "../support/compute";
import { Project } from "../support/project";

let project: Project;
beforeAll(async () => void (project = await Project.open()));
afterAll(() => project.close());

const WAYS = {
  direct: {
    acceleratorType: "tpu7x-8",
    zone: "us-central1-c",
    vmImage: "v2-alpha-tpu7-ubuntu2404",
    cidrBlock: "10.2.0.0/29",
  },
  queued: { queue: true, cidrBlock: "10.2.0.8/29" },
  searched: { fallbacks: [{ capacity: "spot" }], cidrBlock: "10.2.0.16/29" },
  group: { acceleratorType: "tpu7x-2", zone: "us-central1-c" },
};
const use = (options: object) =>
  project.program(
    Object.entries(WAYS)
      .map(([name, way]) => {
        const args = { acceleratorType: "v6e-1", zone: "us-east5-b", runtime: false, ...way, ...options };
        return `new tpu.TpuVm("${name}", ${JSON.stringify(args)});`;
      })
      .join("\n"),
  );

test("they reach Google, and an edit replaces nothing", async () => {
  await use({
    secureBoot: true,
    canIpForward: true,
    scopes: ["devstorage.read_only"],
    description: "For the team's tests",
  }).up();
  const scopes = ["https://www.googleapis.com/auth/devstorage.read_only"];
  const shieldedInstanceConfig = { enableSecureBoot: true };
  const node = {
    shieldedInstanceConfig,
    cidrBlock: expect.stringMatching(/^10\.2\.0\./),
    networkConfig: { canIpForward: true },
    serviceAccount: { scope: scopes },
    description: expect.stringMatching(/TpuVm .*\nFor the team's tests$/),
  };
  expect(project.nodes).toMatchObject([node, node, node]);
  expect(machinesOf(project)).toMatchObject([
    { shieldedInstanceConfig, canIpForward: true, serviceAccounts: [{ scopes }] },
  ]);

  const bill = structuredClone(project.cloud.bill);
  await use({ scopes: ["cloud-platform"] }).up();
  expect(project.cloud.bill).toEqual(bill);
  await project.destroy();
});
