// One cluster with unchecked pools, taken through its edits in order.
import { rootCertificates } from "node:tls";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { Project } from "../support/project";
import { tpuPools, withoutKubernetes } from "../support/gke";

const ACCOUNT = 'serviceAccount: "nodes@sandbox-project.iam.gserviceaccount.com"';
const RETAIN_POOLS = `transforms: [({ type, props, opts }) =>
  type.endsWith(":NodePool") ? { props, opts: { ...opts, retainOnDelete: true } } : undefined]`;
const POOL = `const pool = (name, args, opts) => new tpu.TpuNodePool(name, {
  cluster: cluster.access, acceleratorType: "v5e-4", zone: "europe-west4-b", verify: { enabled: false }, quota: { enabled: false }, ...args,
}, opts);`;

let project: Project;
const own = (cluster: string, pools: string, opts = "") =>
  project.program(
    `const cluster = new tpu.TpuCluster("ml", { location: "europe-west4-b", rayOperator: false, ${cluster} }, { ${opts} }); ${POOL} ${pools}`,
  );
const visiting = (pools: string) =>
  project.program(
    `const cluster = new tpu.TpuCluster("ml", { location: "europe-west4-b", existing: "ml-sandbox" }); ${POOL} ${pools}`,
  );
const hashes = () => Object.fromEntries(tpuPools(project).map(({ name, hash }) => [name, hash]));
const OTHER = ["--stack", "other"];

beforeAll(async () => {
  withoutKubernetes();
  project = await Project.open();
  await own(`privateNodes: true, ${ACCOUNT}`, `pool("a", { ${ACCOUNT} });`).up();
});
afterAll(() => project.close());

test("taking the service account and privateNodes away reaches every pool, and the preview warns", async () => {
  const { text } = await own("", 'pool("a");').preview();
  expect(text).toContain('The pool "a-sandbox" will be replaced');
  expect(text).toMatch(/The system pool will be deleted and made again.*head of any Ray cluster/);
  await project.up();
  const pools = Object.values<any>(project.cloud.table("nodePools"));
  expect(pools.map(({ config, networkConfig }) => [config.serviceAccount, networkConfig.enablePrivateNodes])).toEqual(
    Array(2).fill(["default", false]),
  );
});

test("two pools of one name are refused at preview, in one stack and in two", async () => {
  expect(await own("", 'pool("a"); pool("my_pool"); pool("my-pool");').previewFails()).toContain(
    'also asks for a pool "my-pool-sandbox"',
  );
  expect(await visiting('pool("b", { name: "a-sandbox" });').previewFails(...OTHER)).toContain(
    "belongs to the stack test_sandbox",
  );
});

test("a new provider does not replace the cluster", async () => {
  const provider = 'providers: [new (require("@pulumi/gcp/provider").Provider)("own", { project: "sandbox-project" })]';
  expect(await own("", 'pool("a");', provider).engine.previewFails()).toContain(
    'The cluster "ml-sandbox" would be replaced',
  );
});

test("`existing` is refused for the cluster that the component has made, which would be deleted", async () => {
  expect(await visiting('pool("a");').previewFails()).toContain("is the cluster that this component has made");
});

test("two clusters of one name are refused", async () => {
  const twin = 'new tpu.TpuCluster("twin", { location: "europe-west4-b", name: "ml-sandbox" });';
  expect(await own("", twin).previewFails()).toContain("Another TpuCluster of this program is also");
});

test("a new cluster holds node upgrades back until its version's support ends, unless it is given a window", async () => {
  const exclusions = () =>
    Object.values<any>(project.cloud.table("clusters"))[0].maintenancePolicy.window.maintenanceExclusions;
  expect(Object.values(exclusions())).toMatchObject([
    { maintenanceExclusionOptions: { scope: "NO_MINOR_OR_NODE_UPGRADES", endTimeBehavior: "UNTIL_END_OF_SUPPORT" } },
  ]);
  await own('maintenance: { window: { start: "02:00" } }', 'pool("a");').up();
  expect(exclusions()).toEqual({});
});

test("a cluster that does not let the deployer in is found out before a pool bills, and is not taken for an empty one", async () => {
  const cluster = () => Object.values<any>(project.cloud.table("clusters"))[0];
  const { masterAuth } = cluster();
  cluster().masterAuth = { clusterCaCertificate: btoa(rootCertificates[0]) };
  const before = hashes();
  try {
    const checked = own("", 'pool("a"); pool("b", { verify: {} });');
    expect(await checked.engine.upFails("--skip-preview")).toMatch(/b-claim.*could not be read/);
    expect(hashes()).toEqual(before);
    expect(await own("", 'pool("a", { bootDiskSizeGb: 200 });').previewFails()).toContain(
      "PULUMI_TPU_OVERRIDE=unreachable",
    );
  } finally {
    cluster().masterAuth = masterAuth;
  }
});

test("a pool whose create was never saved is kept, and one that a transform retains outlives its stack", async () => {
  visiting(`pool("kept", {}, { ${RETAIN_POOLS} }); pool("gone");`);
  project.cloud.api.around = async (request, answer) => {
    const answered = await answer();
    if (request.method === "POST" && request.path.endsWith("/nodePools"))
      throw new ApiError(403, "The answer was lost.");
    return answered;
  };
  await project.engine.upFails(...OTHER, "--skip-preview", "--continue-on-error");
  project.cloud.api.around = (_request, answer) => answer();
  const { "gone-other": gone, ...staying } = hashes();
  await project.up(...OTHER);
  expect(hashes()).toEqual({ ...staying, "gone-other": gone });
  await project.destroy(...OTHER);
  expect(hashes()).toEqual({ ...staying, "kept-other": expect.any(String) });
});
