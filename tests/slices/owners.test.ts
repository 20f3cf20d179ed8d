// Nodes and firewall rules are changed or deleted only by their owner.
import { nodeIds, nodeNamed, requestsOf, vm } from "../support/google";
import { Project } from "../support/project";

let project: Project;
beforeEach(async () => void (project = await Project.open()));
afterEach(() => project.close());

const OTHER = ["--stack", "other"];
const rules = () => Object.values<any>(project.cloud.table("firewalls"));

test("once a name has passed to another stack, neither a move nor a destroy deletes that stack's node", async () => {
  const both = (second: string) =>
    project.program(`${vm("a", 'nodeName: "one"')}; ${vm("b", `nodeName: "${second}"`)}`);
  await both("two").up();
  await project.faults("vanish");
  await project.up(...OTHER);
  const theirs = nodeIds(project);
  expect(await project.previewFails()).toMatch(/belongs to the TpuVm "\w" of stack organization\/test\/other/);
  await both("three").engine.up("--skip-preview", "--target", "**::b**", "--target", "**::b-**");
  expect(nodeIds(project)).toEqual({ ...theirs, three: expect.any(String) });
  await project.destroy();
  expect(nodeIds(project)).toEqual(theirs);
});

test("another stack's node cannot be imported until that stack has given it up", async () => {
  await project.program(vm("a", 'nodeName: "one"', "retainOnDelete: true")).up();
  const before = nodeIds(project);
  project.program(vm("b", 'import: "one"'));
  expect(await project.previewFails(...OTHER)).toContain('belongs to the TpuVm "a" of stack organization/test/sandbox');
  await project.destroy();
  await project.up(...OTHER);
  expect(nodeIds(project)).toEqual(before);
});

test("slices of one name in two zones share no firewall tag, and in one zone are refused", async () => {
  const pair = (zone: string) =>
    project.program(
      `${vm("a", 'nodeName: "one", sshSourceRanges: ["203.0.113.0/24"]')}; ${vm("b", `nodeName: "one", zone: "${zone}"`)}`,
    );
  expect(await pair("us-west4-a").previewFails()).toMatch(/The TpuVm "\w" of .* also asks for a node "one"/);
  await pair("us-west4-b").up();
  const [denied] = rules().find((rule) => rule.denied).targetTags;
  expect(project.nodes.filter(({ tags }) => tags.includes(denied))).toMatchObject([
    { name: expect.stringContaining("us-west4-a") },
  ]);
});

const RETAIN_NODES = `({ type, props, opts }) =>
  /V2Vm|Search/.test(type.split("$").at(-1)) ? { props, opts: { ...opts, retainOnDelete: true } } : undefined`;
const retained = (more = "") => `
  const parent = new pulumi.ComponentResource("test:index:Team", "team", {}, { retainOnDelete: true });
  ${vm("transformed", `sshSourceRanges: ["203.0.113.0/24"], ${more}`, `transforms: [${RETAIN_NODES}]`)};
  ${vm("inherited", `queue: true, ${more}`, "parent")};
  ${vm("queued", `queue: true, ${more}`, `transformations: [${RETAIN_NODES}]`)};`;

test("a retained slice outlives a destroy with its SSH rules, however it came to be retained", async () => {
  await project.program(retained()).up();
  const before = nodeIds(project);
  await project.destroy();
  expect(nodeIds(project)).toEqual(before);
  expect(requestsOf(project)).toHaveLength(2);
  const { tags } = nodeNamed(project, "transformed-sandbox");
  const applying = rules().filter(({ targetTags }) => tags.includes(targetTags[0]));
  expect(applying.map((rule) => [rule.sourceRanges?.[0], Boolean(rule.denied)]).sort()).toEqual([
    [undefined, false],
    ["0.0.0.0/0", true],
    ["203.0.113.0/24", false],
  ]);
});

test("a retained slice is not deleted to make way for its replacement", async () => {
  await project.program(retained()).up();
  const before = nodeIds(project);
  expect(await project.program(retained('acceleratorType: "v5e-4"')).upFails()).toContain("has retainOnDelete");
  expect(await project.program(retained()).upFails("--replace", project.urn("queued-0"))).toContain(
    "has retainOnDelete",
  );
  await project.program(retained('zone: "us-west4-b"')).up();
  await project.destroy();
  expect(project.nodes.map(({ id }) => id)).toEqual(expect.arrayContaining(Object.values(before)));
  expect(project.nodes).toHaveLength(6);
});

test("protect holds a TpuNetwork", async () => {
  await project.program('new tpu.TpuNetwork("net", { region: "us-west4" }, { protect: true });').up();
  const before = project.cloud.inventory();
  await project.pulumi("destroy", "--yes", "--skip-preview", "--exclude-protected");
  expect(project.cloud.inventory()).toEqual(before);
});
