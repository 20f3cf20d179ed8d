import { foreignNode, nodeNamed, requestsOf, vm, vms } from "../support/google";
import { Project } from "../support/project";

// A slice for each edit, all in one stack, so that a single deploy tries them all.
const HARMLESS: Record<string, [before: object, after: object]> = {
  labels: [{ labels: { team: "a", old: "x" } }, { labels: { team: "b" } }],
  metadata: [
    { metadata: { a: "1" }, tags: ["a"] },
    { startupScript: "true\r\n", tags: ["b"] },
  ],
  checks: [{}, { verify: { enabled: false }, quota: { strict: true } }],
  more: [{}, { slices: 2 }],
  deadline: [{}, { bootTimeoutSeconds: 999 }],
  network: [{ network: "projects/sandbox-project/global/networks/default" }, { network: "default" }],
  spelling: [
    { capacity: "spot" },
    { capacity: "Preemptible", acceleratorType: "tpu-v5-lite-podslice", topology: "1 × 1" },
  ],
  image: [{}, { vmImage: "v2-alpha-tpuv5-lite" }],
  user: [{}, { sshUser: "other" }],
  ssh: [{}, { sshSourceRanges: ["203.0.113.0/24"] }],
  queued: [
    { queue: true, labels: { old: "x" } },
    { queue: { expireSeconds: 60, waitSeconds: 30 }, labels: { team: "b" }, slices: 2 },
  ],
};
const REPLACING: Record<string, [object, string]> = {
  shape: [{ acceleratorType: "v5e-4" }, "acceleratorType goes from"],
  zone: [{ zone: "us-west4-b" }, "zone goes from"],
  os: [{ vmImage: "tpu-ubuntu2204-base" }, "vmImage goes from"],
  capacity: [{ capacity: "spot" }, "capacity goes from"],
  addresses: [{ externalIps: false }, "externalIps goes from"],
  account: [{ serviceAccount: "jobs@sandbox-project.iam.gserviceaccount.com" }, "serviceAccount goes from"],
};
const each = <T>(table: Record<string, T>, pick: (row: T) => object) =>
  Object.fromEntries(Object.entries(table).map(([name, row]) => [name, pick(row)]));

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

const ids = () => Object.fromEntries(project.nodes.map(({ name, id }) => [name.split("/").at(-1), id]));

test("no edit replaces a slice but those that must", async () => {
  await project.program(vms(each(HARMLESS, ([before]) => before))).up();
  const before = ids();
  for (const node of project.nodes) node.metadata["ssh-keys"] += "\ncolleague:ssh-rsa AAAA added-by-gcloud";
  await project.preview("--refresh", "--expect-no-changes");

  project.program(vms(each(HARMLESS, ([, after]) => after)));
  const { steps, text } = await project.plan();
  // Another user is another login, for which everything is installed again.
  expect(Object.keys(steps).filter((name) => steps[name] === "replace")).toEqual(["user-0-ready"]);
  expect(text).not.toContain("given up");
  await project.up();
  expect(ids()).toEqual({ ...before, "more-sandbox-1": expect.any(String), "queued-sandbox-1": expect.any(String) });
  for (const name of ["labels", "queued"]) {
    expect(nodeNamed(project, `${name}-sandbox`).labels).toEqual({
      team: "b",
      "pulumi-tpu-claim": expect.any(String),
      "pulumi-tpu-lease": "1",
      ...(name === "labels" && { "goog-pulumi-provisioned": "true" }),
    });
  }
  expect(nodeNamed(project, "metadata-sandbox").metadata).toEqual({
    "startup-script": "true\n",
    "ssh-keys": expect.stringContaining("colleague:"),
  });
  expect(nodeNamed(project, "user-sandbox").metadata["ssh-keys"]).toMatch(/^colleague:.*\nother:[^\n]*$/);
  await project.preview("--expect-no-changes");
});

test("shape, zone, image, capacity, network and account do, and the preview warns of it", async () => {
  await project.faults("deployer=10.128.0.9");
  await project.program(vms({ ...each(REPLACING, () => ({})), queued: { queue: true } })).up();
  const before = ids();
  project.program(vms({ ...each(REPLACING, ([edit]) => edit), queued: { queue: true, capacity: "spot" } }));
  const { steps, text } = await project.plan();
  for (const [name, [, words]] of Object.entries({ ...REPLACING, queued: REPLACING.capacity })) {
    expect(steps[`${name}-0`]).toBe("replace");
    expect(text).toMatch(new RegExp(`The running slice \\\\"${name}-sandbox\\\\" will be given up[^:]*: ${words}`));
  }
  await project.up();
  expect(Object.keys(ids()).sort()).toEqual(Object.keys(before).sort());
  expect(project.nodes.filter(({ id }) => Object.values(before).includes(id))).toEqual([]);
  expect(requestsOf(project)).toMatchObject([{ spot: {} }]);
  await project.refresh("--expect-no-changes");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("a move that protect stopped can be taken back, and protect holds only what bills", async () => {
  const protectedIn = (zone: string, more = "") =>
    project.program(
      `new tpu.TpuVm("a", { acceleratorType: "v5e-1", zone: "${zone}", runtime: false, ${more} }, { protect: true });`,
    );
  await protectedIn("us-west4-a").up();
  const before = ids();
  const held = project.resources().filter(({ protect, custom }) => protect && custom);
  expect(held.map(({ urn }) => urn.split("::").at(-1)).sort()).toEqual(["a-0", "a-0-claim"]);
  expect(await protectedIn("us-west4-b").upFails()).toContain("protect");
  expect(await protectedIn("us-west4-b", "queue: true").upFails()).toContain("turning queue or fallbacks on or off");
  await protectedIn("us-west4-a").up();
  await protectedIn("us-west4-a", "queue: true").up();
  expect(await protectedIn("us-west4-b", "queue: true").upFails()).toContain("protect");
  expect(ids()).toEqual(before);
});

test("somebody else's node of the same name is refused, and outlives destroy", async () => {
  const { id } = await foreignNode(project, "a-sandbox");
  expect(await project.program(vms({ a: {} })).upFails()).toContain("exists and is not this stack's");
  await project.destroy();
  expect(project.nodes).toMatchObject([{ id }]);
});

test("`--replace` with a pattern lifts the guard only for what it names", async () => {
  const program = (opts: string) => `${vm("a", "", opts)}; ${vm("b")};`;
  await project.program(program("")).up("--skip-preview");
  const transform =
    '({ type, props, opts }) => (/V2Vm$/.test(type) ? { props: { ...props, zone: "us-west4-b" }, opts } : undefined)';
  project.program(program(`transforms: [${transform}]`));
  expect(await project.engine.previewFails("--replace", "**::b-0")).toContain("none of its arguments calls for that");
});
