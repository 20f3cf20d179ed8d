import { Problems } from "../../dist/catalog/problems";
import { bucketCostWarning } from "../../dist/catalog/storage";
import { readWorkers } from "../../dist/catalog/workers";
import { Problems } from "../../dist/catalog/problems";
import { planMount } from "../../dist/components/workloads/mount-plan";
import { judgeChange, judgeDisk } from "../../dist/lifecycle/hosts/storage-check";
import { sshFilesFor } from "../../dist/state/ssh-config";
import { underMocks } from "../support/mocks";

const workers = (typed: unknown) => {
  const problems = new Problems();
  return problems.settle(readWorkers(problems, "workers", typed, 8));
};

test.each([["0,2-4"], [" 4, 0  2 – 4,"], [[0, "2-3", 4]]])("workers %j are 0 and 2 to 4", (typed) => {
  expect(workers(typed)).toEqual([0, 2, 3, 4]);
});

test.each([[""], [[]], ["3-1"], ["-1"], [1.5], ["0-99999999999"], [8], [{}]])("workers %j are refused", (typed) => {
  expect(() => workers(typed)).toThrow(/is not a choice of hosts|goes past the last host; use 0 to 7/);
});

test.each([
  [{ location: "US-WEST4" }, false],
  [{ location: "US", customPlacementConfig: { dataLocations: ["US-EAST1", "US-WEST4"] } }, false],
  [{ location: "US" }, true],
  [{ location: "NAM4" }, true],
  [{ location: "US-WEST1" }, true],
])("reading a bucket in %j from us-west4 is charged for: %s", (place, charged) => {
  expect(bucketCostWarning("data", place, "us-west4") !== undefined).toBe(charged);
});

test.each([
  ["v6e", "pd-ssd", false, /which v6e does not take/],
  ["v4", "hyperdisk-ml", false, /use "pd-balanced"/],
  ["v5e", "hyperdisk-ml", false, /^fine$/],
  ["v5p", "hyperdisk-ml", true, /--access-mode=READ_ONLY_MANY/],
  ["v6e", "hyperdisk-balanced", true, /cannot share/],
  ["v6e", "hyperdisk-ml", true, /--access-mode=READ_ONLY_MANY/],
  ["v4", "pd-ssd", true, /^fine$/],
] as const)("a %s with an existing %s, shared: %s", (generation, type, shared, verdict) => {
  expect(judgeDisk({ type: `zones/z/diskTypes/${type}`, sizeGb: "10" }, { generation, shared }) ?? "fine").toMatch(
    verdict,
  );
});

test.each(["pd-ssd", "hyperdisk-ml"] as const)("a v5e gets a new %s", (type) => {
  const problems = new Problems();
  const access: any = {
    hosts: [{ address: "10.0.0.1", hostKey: "ssh-ed25519 AAAA" }],
    user: "me",
    privateKey: "key",
    shape: { acceleratorType: "v5e-4" },
    site: {},
  };
  expect(problems.settle(planMount(problems, { access, disk: { sizeGb: 10, type } })).own).toEqual({
    type,
    sizeGb: 10,
  });
});

test("a disk may only grow", () => {
  const old = { zone: "a", type: "pd-balanced", sizeGb: 10 } as const;
  const changes = [{ sizeGb: 20 }, { sizeGb: 9 }, { zone: "b" }, { type: "hyperdisk-ml" as const }];
  expect(changes.map((change) => /lose its data/.test(judgeChange(old, { ...old, ...change }) ?? ""))).toEqual([
    false,
    true,
    true,
    true,
  ]);
});

test("behind a bastion, ssh jumps to the internal address, and both keys are pinned", () => {
  const bastion = { host: "jump.test", user: "me", hostKey: "jump.test ssh-ed25519 AAAAjump" };
  const hosts = [{ address: "10.0.0.2", externalAddress: "192.0.2.1", hostKey: "ssh-ed25519 AAAAhost" }];
  const { files } = sshFilesFor([{ name: "Big Run", login: { user: "tpu", hosts, bastion } } as any], "/ssh");
  expect(files.hosts).toMatch(/^Host big_run-0\n {2}HostName 10\.0\.0\.2\n[^]*ProxyJump big_run-bastion\n/m);
  expect(files.known_hosts).toBe("big_run-bastion ssh-ed25519 AAAAjump\nbig_run-0 ssh-ed25519 AAAAhost\n");
});

const SLICES = `
  const vm = (name, acceleratorType, zone) => new tpu.TpuVm(name, { acceleratorType, zone, project: "p" }).access;
  const [one, pod] = [vm("one", "v6e-4", "us-east5-b"), vm("pod", "v5e-16", "us-west4-a")];
  require("node:fs").mkdirSync("src");
  require("node:fs").writeFileSync("src/a", "");`;

test("under mocks the components work with no network, and their children keep their names", async () => {
  const { resources, kept } = await underMocks(`${SLICES}
    keep("path", new tpu.SliceFiles("x", { access: one, source: "src" }).path);
    keep("results", new tpu.SliceCommand("x", { access: one, script: "true" }).results);
    keep("mount", new tpu.SliceMount("x", { access: one, disk: { sizeGb: "100" } }).path);
    new tpu.SliceService("x", { access: one, image: "vllm/vllm-tpu:v1" });`);
  expect(kept).toEqual({ path: "~/x", results: [], mount: "/mnt/x" });
  const names = resources.flatMap(({ name }) => (name.startsWith("x-") ? name.slice(2) : [])).sort();
  expect(names.join(" ")).toBe(
    "attachment cleanup cleanup command copied copy disk disk-options disk-retention ending mount mounted notice notice ran service started storage",
  );
  expect(resources.find(({ type }) => type.endsWith(":Disk"))?.inputs).toMatchObject({
    type: "hyperdisk-balanced",
    size: 100,
    zone: "us-east5-b",
  });
});

test("bad input is refused, with all of its problems at once", async () => {
  const cases: [string, RegExp][] = [
    [
      'SliceCommand("a", { access: pod, script: " ", workers: [4], env: { "A-B": "" }, timeout: 1 })',
      /4 problems[^]*0 to 3/,
    ],
    ['SliceCommand("b", { access: pod, script: "#!/usr/bin/env python\\nprint()" })', /but bash runs it/],
    ['SliceCommand("c", { access: pod, script: "#".repeat(100001) })', /past the limit of 100000/],
    ['SliceFiles("d", { access: pod, source: "gone", destination: "$HOME/x" })', /not a plain path[^]*not a directory/],
    ['SliceFiles("e", { access: pod, source: "src", exclude: ["*"] })', /no files that are not ignored/],
    ['SliceMount("f", { access: pod, disk: { sizeGb: 100 } })', /would stay blank/],
    ['SliceMount("g", { access: pod, disk: "data", readOnly: false })', /cannot be written; use a bucket/],
    [
      'SliceMount("h", { access: one, disk: { sizeGb: 1, type: "pd-balanced" } })',
      /use "hyperdisk-balanced"[^]*from 4 to 65536/,
    ],
    ['SliceMount("i", { access: one, bucket: "gs://a,allow_root", path: "~" })', /would hide all[^]*is not a bucket/],
    ['SliceMount("j", { access: one })', /give either disk/],
    [
      'SliceService("k", { access: pod, readiness: { port: 0 }, restartOn: "x" })',
      /readiness\.port[^]*command is missing[^]*restartOn/,
    ],
    ['SliceService("l", { access: pod, image: "--privileged" })', /not an image's name/],
  ];
  const attempts = cases.map(([call], at) => `try { new tpu.${call} } catch (error) { keep(${at}, error.message) }`);
  const { kept } = await underMocks(SLICES + attempts.join("\n"));
  expect(cases.map((_, at) => kept[at])).toEqual(cases.map(([, message]) => expect.stringMatching(message)));
});
