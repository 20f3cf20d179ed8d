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

test("they reach Google, and an edit replaces nothing and says that it waits", async () => {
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
  const { text } = await use({ scopes: ["cloud-platform"] }).up();
  for (const name of Object.keys(WAYS))
    expect(text).toContain(`The change to scopes and secureBoot and canIpForward waits until "${name}" is next made`);
  expect(project.cloud.bill).toEqual(bill);
  await project.destroy();
});

test.each([
  ["the stack's", "{}"],
  [
    "an explicit provider's",
    '{ providers: [new (require("@pulumi/gcp/provider").Provider)("own", { project: "sandbox-project", defaultLabels: { team: "ml", cost: "1" } })] }',
  ],
])("%s default labels reach the slices that do not go through the provider", async (_whose, opts) => {
  const isExplicit = opts !== "{}";
  const declare = (name: "queued" | "searched") => {
    const args = {
      acceleratorType: "v6e-1",
      zone: "us-east5-b",
      runtime: false,
      labels: { cost: "own" },
      ...WAYS[name],
    };
    return `new tpu.TpuVm("${name}", ${JSON.stringify(args)}, opts);`;
  };
  const own = await Project.open(`const opts = ${opts}; ${declare("queued")} ${declare("searched")}`);
  try {
    if (!isExplicit) own.file("Pulumi.sandbox.yaml", "config:\n  gcp:defaultLabels: { team: ml, cost: 1 }\n");
    await (isExplicit ? own : own.engine).up("--skip-preview");
    expect(own.nodes).toMatchObject(Array(2).fill({ labels: { team: "ml", cost: "own" } }));
  } finally {
    await own.close();
  }
});
