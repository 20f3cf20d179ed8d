import { Project } from "../support/project";

// A v4-32 whose workers 0 to 3 sit at z = 1, 0, 3, 2.
let project: Project;
let addresses: string[];
beforeAll(async () => {
  project = await Project.open(`
    const pod = new tpu.TpuVm("pod", {
      acceleratorType: "v4-32",
      zone: "us-central2-b",
      vmImage: "tpu-vm-v4-base",
      verify: { enabled: false },
    });
    const show = ({ groups }) => groups.map(({ access, ...group }) => ({ ...group, shape: access.shape }));
    exports.singles = show(new tpu.SoftSlices("singles", { access: pod.access, into: "v4-8" }));
    exports.pairs = show(new tpu.SoftSlices("pairs", { access: pod.access, into: "v4-16" }));`);
  await project.up();
  addresses = project.nodes[0].networkEndpoints.map(({ ipAddress }: any) => ipAddress);
});
afterAll(() => project.close());

describe("Soft slicing", () => {
  test("as four v4-8, each host names only itself and sees 4 devices", () => {
    expect(project.outputs().singles).toMatchObject(
      addresses.map((address, worker) => ({
        workers: [worker],
        env: [{ TPU_HOST_BOUNDS: "1,1,1", TPU_CHIPS_PER_HOST_BOUNDS: "2,2,1", TPU_WORKER_HOSTNAMES: address }],
        devices: { proven: true, kind: "TPU v4", local: 4, global: 4 },
      })),
    );
  });

  test("as two v4-16, neighbours are listed in worker order and see 8", () => {
    const pair = (first: number) => {
      const hosts = addresses.slice(first, first + 2);
      const shared = { TPU_HOST_BOUNDS: "1,1,2", TPU_WORKER_HOSTNAMES: hosts.join(), TPU_SKIP_MDS_QUERY: "1" };
      return {
        workers: [first, first + 1],
        hosts,
        env: ["0", "1"].map((id) => ({ ...shared, TPU_WORKER_ID: id, TPU_ACCELERATOR_TYPE: "v4-16" })),
        shape: { acceleratorType: "v4-16", hosts: 2 },
        devices: { proven: true, local: 4, global: 8, hosts: [{ position: "0,0,1" }, { position: "0,0,0" }] },
      };
    };
    expect(project.outputs().pairs).toMatchObject([pair(0), pair(2)]);
  });

  test("only a shell that enters a group has its variables", async () => {
    const show = 'echo "[${TPU_HOST_BOUNDS-}] [${TPU_WORKER_ID-}]"';
    const { text } = await project.ssh(`${show}; ${project.outputs().pairs[1].activate} && ${show}`, 3);
    expect(text).toBe("[] []\n[1,1,2] [1]\n");
  });

  test("`run --group` reaches one group, as a slice of its own", async () => {
    const show = ["--", "sh", "-c", "echo $TPU_WORKER_ID $TPU_WORKER_HOSTNAMES $PULUMI_TPU_ROOT"];
    const { stdout } = await project.cli("run", "--group", "1", "--soft-slices", "pairs", ...show);
    expect(stdout.trimEnd().split("\n").sort()).toEqual(
      [0, 1].map((id) => `[${id}] ${id} ${addresses.slice(2)} ${project.hostRoot(2 + id)}`),
    );
  });
});
