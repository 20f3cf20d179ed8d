import { COMPUTE, groupsOf, partsOf } from "../support/compute";
import { foreignNode, requestsOf, vm } from "../support/google";
import { copiesOf, IDLE } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";

let project: Project;
afterEach(() => project.close());

const [A, B, C, D] = ["us-east5-a", "us-east5-b", "us-east5-c", "us-south1-a"];
const out = (...zones: string[]) => zones.map((zone) => `stock-out=${zone}`);
const inZones = (zone: string, ...others: string[]) =>
  `zone: "${zone}", fallbacks: ${JSON.stringify(others.map((zone) => ({ zone })))}`;
const JOB = `new tpu.SliceService("job", { access: train.access, command: ${IDLE}, readiness: { seconds: 1 } });`;
const program = (args: string, more = "") => `
  const train = ${vm("train", `acceleratorType: "v6e-1", capacity: "spot", ${args}`)};
  const { zone, capacity, nodeName } = train.slices[0];
  exports.got = { zone, capacity, nodeName };
  ${more}`;
/** The id of each node and group, by its zone. */
const slices = () =>
  Object.fromEntries(
    [...project.nodes, ...groupsOf(project)].map(({ name, zone = name.split("/")[3], id }) => [
      zone.split("/").at(-1),
      id,
    ]),
  );

test("one up goes past each kind of no, the slice then stays, and after a death the search starts from the top", async () => {
  const all = `[{ zone: "us-central2-b" }, { zone: "${B}" }, { zone: "${D}" }, { api: "compute" }, { zone: "${C}", api: "compute", capacity: "on-demand" }]`;
  project = await Project.open(
    program(`zone: "${A}", fallbacks: ${all}, quota: {}, externalIps: false, iap: true`, JOB),
  );
  await project.faults(...out(A), "barred-zone=us-central2-b", `wrong-zone=${B}`, `quota=0@us-south1`);
  const { text } = await project.up();
  expect(text).toMatch(/1 host x 1 chip, about \$[\d.]+ to \$[\d.]+ an hour/);
  expect(text).toMatch(
    new RegExp(
      [
        `spot in ${A}: stockout: There is no more capacity`,
        "spot in us-central2-b: wrong-zone: ",
        `spot in ${B}: wrong-zone: `,
        `spot in ${D}: skipped, as quota is short`,
        `spot in ${A} on Compute Engine: stockout: `,
        `on-demand in ${C} on Compute Engine: granted`,
      ].join("[^]*"),
    ),
  );
  expect(project.cloud.api.calls.filter(({ method, path }) => method === "POST" && path.includes(D))).toEqual([]);
  expect(project.outputs().got).toEqual({ zone: C, capacity: "on-demand", nodeName: "train-sandbox" });
  expect([Object.keys(slices()), partsOf(project)]).toEqual([[C], [1, 1, 0]]);
  const [status] = JSON.parse(succeeded(await project.cli("status", "--json")).stdout).slices;
  expect(status).toMatchObject({ state: "ready", zone: C, capacity: "on-demand", services: [{ state: "running" }] });

  const before = [slices(), copiesOf(project).map(({ pid }) => pid)];
  await project.faults("barred-zone=us-central2-b");
  await project.preview("--expect-no-changes");
  const reordered = `zone: "${B}", fallbacks: [{ zone: "${C}", api: "compute", capacity: "on-demand" }, { zone: "${A}" }]`;
  await project.program(program(`${reordered}, quota: {}, externalIps: false, iap: true`, JOB)).up();
  expect([slices(), copiesOf(project).map(({ pid }) => pid)]).toEqual(before);

  await project.faults("vanish");
  succeeded(await project.cli("watch", "--once"));
  expect([Object.keys(slices()), partsOf(project), copiesOf(project).length]).toEqual([[B], [0, 0, 0], 1]);

  project.program(program(`${inZones(A, C)}, externalIps: false, iap: true`, JOB));
  expect((await project.preview()).text).toContain(
    `will be given up, and another may be hard to get: zone goes from "${B}"`,
  );
  project.program(program(`zone: "${A}", externalIps: false, iap: true`, JOB));
  expect(await project.previewFails()).toContain("cannot go with turning queue or fallbacks on or off");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("with queue it waits everywhere, leaves one request when it gives up, and keeps one slice after a kill", async () => {
  const args = (seconds: number) =>
    `zone: "${A}", fallbacks: [{ capacity: "flex-start" }, { zone: "${B}" }, { zone: "${C}", api: "compute" }], queue: { waitSeconds: ${seconds} }`;
  project = await Project.open(program(args(2)));
  await project.faults("stock-out");
  expect(await project.upFails()).toContain(`Request "train-sandbox" in ${A} still exists`);
  const [first, ...others] = requestsOf(project);
  expect([others, groupsOf(project)]).toEqual([[], []]);

  const deploy = project.program(program(args(600))).engine.begin("up", "--yes", "--skip-preview");
  await until(() => requestsOf(project).length === 3 && groupsOf(project).length === 1);
  await deploy.kill();
  expect(requestsOf(project).map(({ name }) => name.split("/").at(-1))).toContain("train-sandbox-flex-start");
  expect(requestsOf(project)[0].createTime).toBe(first.createTime);
  await project.faults(...out(A));
  await until(() => project.cloud.bill.filter(({ to }) => !to).length === 2);
  expect((await project.cli("status")).text.replace(/\s+/g, " ")).toMatch(/is also asked for in .* where it bills/);

  await project.engine.up("--skip-preview");
  expect(JSON.parse(succeeded(await project.cli("status", "--json")).stdout)).toMatchObject({
    deploying: false,
    notes: [],
  });
  expect([Object.keys(slices()), requestsOf(project).length, partsOf(project)]).toEqual([[B], 1, [0, 0, 0]]);
  await project.preview("--expect-no-changes");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("the request for a slice that has died keeps its place in the queue from one deploy to the next", async () => {
  const waiting = (seconds: number) => program(`${inZones(A, B)}, queue: { waitSeconds: ${seconds} }`);
  project = await Project.open(waiting(600));
  await project.faults(...out(B));
  await project.up();
  await project.faults("preempt", "stock-out");
  await project.program(waiting(1)).upFails();
  const [{ name, createTime }] = requestsOf(project);
  expect(name).toContain(A);
  await project.upFails();
  expect(requestsOf(project)).toMatchObject([{ name, createTime }]);
});

test.each([
  ["a node", ""],
  ["a queued node", "queue: true"],
  ["a group", 'api: "compute"'],
])("fallbacks come to %s and go again, and disturb nothing", async (_, args) => {
  const [plain, searched] = [`zone: "${A}"`, inZones(B, A)].map((zones) => program(`${zones}, ${args}`, JOB));
  project = await Project.open(plain);
  await project.up();
  const now = () => [slices(), copiesOf(project).map(({ pid }) => pid)];
  const before = now();
  const { steps, text } = await project.program(searched).plan();
  expect(
    Object.keys(steps).filter((name) => /replace|delete/.test(steps[name]) && !/-(options|template)$/.test(name)),
  ).toEqual([]);
  expect(text).not.toContain("will restart");
  await project.up();
  await project.preview("--expect-no-changes");
  await project.program(plain).up();
  expect(now()).toEqual(before);

  await project.program(searched).up();
  if (!args) {
    await project.faults("preempt", "stock-out");
    expect((await project.cli("watch", "--once")).text).toContain("Every candidate has been tried");
  }
  await project.faults("preempt", ...out(B));
  succeeded(await project.cli("watch", "--once"));
  // The resource that had the first slice has left the state, and has not taken the second with it.
  expect(project.resources().filter(({ urn }) => urn.endsWith("::train-0"))).toHaveLength(1);
  const second = now();
  expect([Object.keys(slices()), copiesOf(project).length]).toEqual([[A], 1]);
  await project.program(plain).up();
  await project.preview("--expect-no-changes");
  expect(now()).toEqual(second);
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test.each([
  ["made with no queue", ["", "queue: true", "", 'queue: true, fallbacks: [{ zone: "us-east5-b" }]', ""]],
  ["made through the queue", ["queue: true", "", 'fallbacks: [{ zone: "us-east5-b" }]', "queue: true", ""]],
])("queue and fallbacks are switched on a slice that was %s, and its job runs on", async (_, [first, ...edits]) => {
  const use = (args: string) => project.program(program(`zone: "${A}", ${args}`, JOB));
  project = await Project.open();
  await use(first).up();
  const now = () => [slices(), copiesOf(project).map(({ pid }) => pid), requestsOf(project).length];
  const before = now();
  for (const args of edits) {
    const { text } = await use(args).up();
    expect([/will restart|given up/.test(text), text.includes("stays as it is")]).toEqual([false, args === ""]);
    await project.preview("--expect-no-changes");
    expect(now()).toEqual(before);
  }
  // Google's provider has the node by now, and knows nothing of its request.
  await project.up("--replace", "**::train-0");
  expect([project.nodes.length, copiesOf(project).length, requestsOf(project)]).toEqual([1, 1, []]);
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("a request that waits keeps its place when fallbacks come, and is withdrawn when the queue goes", async () => {
  const queue = "queue: { waitSeconds: 1 }";
  project = await Project.open(program(`zone: "${A}", ${queue}`));
  await project.faults(...out(A, B));
  await project.upFails();
  const [{ createTime }] = requestsOf(project);
  await project.program(program(`${inZones(A, B)}, ${queue}`)).upFails();
  expect(requestsOf(project)).toMatchObject([{ createTime }]);
  await project.faults(...out(A));
  await project.program(program(`${inZones(A, B)}, queue: true`)).up();
  expect([Object.keys(slices()), requestsOf(project).length]).toEqual([[B], 1]);

  await project.program(program(`zone: "${A}", ${queue}`)).upFails();
  expect([slices(), requestsOf(project).length]).toEqual([{}, 1]);
  expect(await project.program(program(`zone: "${A}"`)).upFails()).toContain("queue goes from true to false");
  expect([slices(), requestsOf(project)]).toEqual([{}, []]);
});

test("fallbacks rescue a slice that met a stock-out, and a no that holds everywhere ends the search", async () => {
  project = await Project.open(program(`zone: "${A}"`));
  await project.up();
  await project.faults("preempt", "stock-out");
  expect(await project.upFails()).toContain("or fallbacks to try other zones");
  const text = await project.program(program(inZones(A, B))).upFails();
  expect(text).toMatch(
    new RegExp(`Every candidate has been tried:\\s+spot in ${A}: stockout.*\\s+spot in ${B}: stockout`),
  );
  expect(text).toContain("nothing bills");

  await project.faults();
  const calls = project.cloud.api.calls.splice(0) && project.cloud.api.calls;
  expect(await project.program(program(`${inZones(A, B)}, network: "nowhere", firewall: false`)).upFails()).toContain(
    `With spot in ${A}:`,
  );
  expect(calls.filter(({ method, path }) => method === "POST" && path.endsWith("/nodes"))).toHaveLength(1);

  await project.program(program(inZones(A, B))).up();
  await project.preview("--expect-no-changes");
  const before = slices();
  await project.up("--replace", "**::train-0");
  expect(Object.keys(slices())).toEqual([A]);
  expect(slices()).not.toEqual(before);

  await project.faults("vanish");
  project.program(program(inZones("us-west4-a", B), `${vm("twin", `nodeName: "twin", ${inZones(A, "us-west4-a")}`)};`));
  await Promise.all(["twin", "train-sandbox"].map((name) => foreignNode(project, name)));
  expect(await project.previewFails()).toContain('A slice "twin" in us-west4-a exists and is not this stack');
  expect((await project.program(program(inZones("us-west4-a", B))).up()).text).toContain(
    "is taken there, by somebody else",
  );
  await project.destroy();
  expect(project.nodes).toHaveLength(2);
});

test("the preview refuses what cannot follow, and what no candidate has quota or leave for", async () => {
  const network = `const net = new tpu.TpuNetwork("net", { region: "us-east5" });`;
  const bucket = `const { Bucket } = require("@pulumi/gcp/storage/bucket"); new Bucket("b", { name: "data", location: "us-east5" });`;
  project = await Project.open(network + bucket);
  await project.up();
  const use = (args: string, more = "") => project.program(network + bucket + program(args, more));
  const fails = (args: string, more = "") => use(args, more).previewFails();
  expect(await fails(`${inZones(A, D)}, network: net.network`)).toContain("has no subnet in us-south1");
  const disk = `new tpu.SliceMount("disk", { access: train.access, disk: { sizeGb: 100 } });`;
  expect(await fails(inZones(A, B), disk)).toContain(
    `disk stays in one zone, and fallbacks can take the slice to "${B}"`,
  );

  await project.faults("quota=0");
  expect(await fails(`${inZones(A, D)}, quota: {}`)).toMatch(
    new RegExp(`spot in ${A}: .*limit is 0.*\\s+spot in ${D}: `),
  );
  await project.faults("quota=0@us-east5");
  const { stdout } = succeeded(await project.cli("quota", "v6e-1", "--capacity", "spot", "--fallbacks"));
  const prices = [...stdout.matchAll(/about \$([\d.]+)/g)].map(([, price]) => Number(price));
  expect(prices).toEqual(prices.toSorted((a, b) => a - b));
  expect([stdout.includes(A), stdout.includes(D)]).toEqual([false, true]);

  const policy = {
    "allowed-regions": { regions: ["us-east5"] },
    "max-chips-per-stack": { maxChips: 1 },
    "live-quota": "mandatory",
  };
  project.file("policy.json", JSON.stringify(policy));
  const mount = `new tpu.SliceMount("data", { access: train.access, bucket: "data" });`;
  const text = await use(`${stdout} quota: {}`, mount).engine.previewFails(
    "--policy-pack",
    "node_modules/pulumi-tpu/policy",
    "--policy-pack-config",
    "policy.json",
  );
  expect(text).toContain(`TPUs in ${D} are not allowed`);
  expect(text).not.toMatch(/max-chips-per-stack|live-quota/);
  expect((await use(`${inZones(A, D)}, quota: {}`, mount).preview()).text).toContain(
    "fallbacks can take the slice to us-south1",
  );
});

test("a search makes the same group as Google's provider does", async () => {
  const args = (name: string, more: string) =>
    `${vm(name, `...${JSON.stringify({ ...COMPUTE, acceleratorType: "v6e-16" })}, labels: { team: "ml" }, startupScript: "true", ${more}`)};`;
  project = await Project.open(args("plain", "") + args("searched", `fallbacks: [{ zone: "${A}" }]`));
  await project.up();
  const sent = (collection: string) =>
    project.cloud.api.calls
      .filter(({ method, path }) => method === "POST" && path.endsWith(collection))
      .map(({ body }) =>
        JSON.stringify(body).replace(/https:[^"]*\/(?=projects)|(tpu-)?(plain|searched)[\w-]*|\b[0-9a-f]{16}\b/g, ""),
      )
      // Only Google's provider adds this label.
      .map((text) => JSON.parse(text, (key, value) => (key === "goog-pulumi-provisioned" ? undefined : value)));
  for (const collection of ["instanceTemplates", "resourcePolicies", "instanceGroupManagers"]) {
    const bodies = sent(collection);
    expect(bodies).toEqual([bodies[1], bodies[0]]);
  }
});
