import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, Project } from "../support/project";

// One slice of 2 x 2 hosts. Each fault is made for real on one of them, and `doctor` must name it.
const PROGRAM = `
  const pod = new tpu.TpuVm("pod", { acceleratorType: "v5e-16", zone: "us-west4-a", capacity: "spot", verify: { enabled: false } });`;
let project: Project;
beforeAll(async () => (project = await Project.open(PROGRAM)));
afterAll(() => project.close());

async function doctor(...options: string[]) {
  const { code, stdout, text } = await project.cli("doctor", "--json", ...options);
  if (!stdout) throw new Error(text);
  const found = JSON.parse(stdout);
  return { ...found, code, blamed: found.findings.map(({ worker, kind }: any) => `${worker} ${kind}`) };
}

/** Every file of the hosts' own, but for the packages, of which only the count is taken. */
function disks(): string[] {
  return [0, 1, 2, 3].flatMap((worker) =>
    ["home", "tmp"].flatMap((top) => {
      const dir = join(project.hostRoot(worker), top);
      const paths = readdirSync(dir, { recursive: true }).map((name) => join(dir, String(name)));
      const own = paths.filter((path) => !path.includes("/envs/") && statSync(path).isFile());
      return [String(paths.length), ...own.map((path) => `${path} ${statSync(path).mtimeMs}`)];
    }),
  );
}

test("an install names the host with no egress and the host with a full disk", async () => {
  await project.faults("no-egress:2");
  expect(await project.upFails()).toMatch(/failed on 1 of 4 hosts\.\s+worker 2 \(.*\): no-egress: /);
  await project.faults("full-disk:2");
  expect(await project.upFails()).toMatch(/failed on 1 of 4 hosts\.\s+worker 2 \(.*\): disk: /);
  await project.faults();
  await project.up();
});

test("a healthy slice is proven with its pins, and nothing on it changes", async () => {
  const before = disks();
  const { code, devices, hosts } = await doctor();
  expect(devices).toMatchObject({ proven: true, global: 16, local: 4, versions: { jax: "0.10.2" } });
  expect(hosts).toMatchObject(Array(4).fill({ chips: 4, deviceNodes: 4, holders: [], lacksHugepages: false }));
  expect([code, disks()]).toEqual([0, before]);
});

test("a busy slice gives its facts with no probe, and the job lives on", async () => {
  await project.faults("busy-chip:1,2", "missing-chip:3");
  const { code, text } = await project.cli("doctor");
  expect(text).toContain("workers 1-2: 4 chips, 4 device nodes, held by ");
  expect(text).toContain("no framework was started");
  expect(text).toMatch(/^worker 3 \(.*\): missing-chip: it has 3 of 4 chips/m);
  const [, pid] =
    /^workers 1-2: tpu-busy: pid (\d+) of user \w+ holds the chips \(python3 train\.py\)/m.exec(text) ?? [];
  expect([code, readFileSync(`/proc/${pid}/cmdline`, "utf8")]).toEqual([1, "python3\0train.py\0"]);
});

test.each([
  ["stale-lock:2", "2 stale-lock", /libtpu_lockfile belongs to \w+, with mode 444, and no process holds it/],
  ["no-driver:1", "1 wrong-image", /it has 4 chips but no device nodes/],
  ["other-jax:3", "3 version-skew", /it has jax 0\.10\.1, not the pinned 0\.10\.2/],
  ["full-disk:1", "1 disk", /only 0\.0 GiB are free; \S+\/home\/tpu has/],
  ["dead-host:2", "2 host-down", /refuses connections/],
  ["hung-host:3", "3 host-down", /does not answer/],
  ["dead-host:0", "0 host-down", /refuses or drops SSH/],
])("%s is %s", async (fault, blame, evidence) => {
  await project.faults(fault);
  const { code, blamed, findings } = await doctor();
  expect([code, blamed]).toEqual([1, [blame]]);
  expect(findings[0].evidence).toMatch(evidence);
});

/** The hosts must have had the time to load JAX, which on a loaded machine takes long. Only a stuck one may be loading. */
async function hang(stuck: number[] = [], patience = [20, 45, 180]): Promise<any> {
  const found = await doctor("--timeout", String(patience[0]));
  const isEarly = ({ worker, evidence }: any) => /still (loading|asking)/.test(evidence) && !stuck.includes(worker);
  return found.findings.some(isEarly) && patience.length > 1 ? hang(stuck, patience.slice(1)) : found;
}

/** Does something while a worker's shells have a variable that the others' lack. */
async function withVariable<T>(worker: number, setting: string, action: () => Promise<T>): Promise<T> {
  const path = join(project.hostRoot(worker), "home/tpu/.bashrc");
  const bashrc = readFileSync(path, "utf8");
  writeFileSync(path, `export ${setting}\n${bashrc}`);
  return action().finally(() => writeFileSync(path, bashrc));
}

test("in a hang the silent host is named, and the others were only waiting", async () => {
  await project.faults("stuck-framework:2");
  expect(await hang([2])).toMatchObject({ blamed: ["2 partial-launch"], waiting: [0, 1, 3] });
});

test("so is the one host that finds the coordinator's port closed", async () => {
  await project.faults();
  const found = await withVariable(3, `JAX_COORDINATOR_PORT=${project.fleet.port + 1}`, hang);
  expect(found).toMatchObject({ blamed: ["3 inter-host-network"], waiting: [0, 1, 2] });
});

test("a firewall that lets only SSH between the hosts is named on those that it stops", async () => {
  const rules = project.cloud.table("firewalls");
  const name = "projects/sandbox-project/global/firewalls/only-ssh";
  const denied = [{ IPProtocol: "tcp", ports: ["23-65535"] }];
  rules[name] = { ...Object.values(rules)[0], priority: 1, allowed: undefined, denied };
  const found = await hang().finally(() => delete rules[name]);
  expect(found).toMatchObject({ blamed: [1, 2, 3].map((worker) => `${worker} inter-host-network`), waiting: [0] });
});

test("a host on which a plain jax.distributed.initialize() fails is named", async () => {
  const { blamed, findings } = await withVariable(2, "TPU_SKIP_MDS_QUERY=1", doctor);
  expect(blamed).toEqual(["2 cluster-detection"]);
  expect(findings[0].evidence).toMatch(/coordinator_address should be defined.*with TPU_SKIP_MDS_QUERY=1/);
});

test("a stale TPU_LIBRARY_PATH that would beat the pin is a finding", async () => {
  const library = join(project.file("libtpu.so", "").dir, "libtpu.so");
  const { blamed, findings } = await withVariable(1, `TPU_LIBRARY_PATH=${library}`, doctor);
  expect(blamed).toEqual(["1 version-skew"]);
  expect(findings[0].evidence).toBe(`TPU_LIBRARY_PATH=${library} beats the pinned libtpu 0.0.42.1`);
});

test("--local proves one host of the slice by itself", async () => {
  const { code, text } = await project.ssh(`${process.execPath} ${CLI} doctor --local`, 3);
  expect(text).toContain("Proven: 4 x TPU v5 lite, 4 on each host, with python 3.11");
  expect(code).toBe(0);
});

test("--name reaches every host of a slice with no stack, by the user's own key", async () => {
  await project.faults("busy-chip:3");
  await project.ssh("true");
  const node = ["--name", "pod-sandbox", "--zone", "us-west4-a", "--key", "own-key"];
  expect((await doctor(...node, "--user", "tpu")).blamed).toEqual(["3 tpu-busy"]);
  expect((await doctor(...node, "--user", "stranger")).blamed).toEqual(["0 ssh"]);
});

describe("soft slices in 2D", () => {
  const groups = () => project.outputs().groups;

  test("a deploy clears a stale lock, groups neighbours, and gives each group an access of its own", async () => {
    await project.faults("stale-lock:1");
    project.program(`${PROGRAM}
      const halves = new tpu.SoftSlices("halves", { access: pod.access, into: "v5e-8" });
      exports.groups = halves.groups.map(({ workers, hosts, devices }) => ({ workers, hosts, devices }));
      exports.second = new tpu.SliceCommand("second", {
        access: halves.groups[1].access,
        script: "echo $TPU_HOST_BOUNDS $TPU_WORKER_ID > place",
      }).urn;`);
    await project.up();
    const half = { proven: true, global: 8, local: 4 };
    expect(groups()).toMatchObject([
      { workers: [0, 2], devices: half },
      { workers: [1, 3], devices: half },
    ]);
    expect((await project.ssh("cat place", 3)).text).toBe("1,2,1 1\n");
    expect(readdirSync(join(project.hostRoot(1), "tmp"))).not.toContain("libtpu_lockfile");
    await project.preview("--expect-no-changes");
  });

  test("the chip refuses workers that follow each other but are no such neighbours", async () => {
    const [first, second] = project.nodes[0].networkEndpoints.map(({ ipAddress }: any) => ipAddress);
    const variables = `TPU_HOST_BOUNDS=1,2,1 TPU_WORKER_HOSTNAMES=${first},${second} TPU_WORKER_ID=0`;
    const { text } = await project.ssh(`${variables} python -c "import jax; jax.devices()"`);
    expect(text).toContain("Mesh build was incomplete");
  });

  test("a new incarnation is measured again", async () => {
    const before = groups()[0].hosts;
    await project.faults("preempt");
    expect((await doctor("--name", "pod-sandbox", "--zone", "us-west4-a")).blamed).toContain("0 preemption");
    expect((await project.up()).text).toMatch(/halves-measure replace/);
    const addresses = project.nodes[0].networkEndpoints.map(({ ipAddress }: any) => ipAddress);
    expect(groups()[0]).toMatchObject({ hosts: [addresses[0], addresses[2]], devices: { proven: true } });
    expect(groups()[0].hosts).not.toEqual(before);
  });
});
