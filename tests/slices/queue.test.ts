import { afterCalls, isDelete } from "../support/direct";
import { nodeNamed, PARENT, requestsOf, vms } from "../support/google";
import { Project, until } from "../support/project";

let project: Project;
beforeEach(async () => (project = await Project.open()));
afterEach(() => project.close());

test("every capacity deploys, previews empty and destroys clean", async () => {
  const program = vms({
    demand: { queue: true, labels: { team: "a" } },
    spot: { queue: true, capacity: "spot", serviceAccount: "jobs@sandbox-project.iam.gserviceaccount.com" },
    named: { capacity: "reserved", reservation: "ours" },
    booked: { capacity: "reserved", reservation: "march", reservationMode: "calendar" },
    any: { capacity: "reserved", queue: true },
    flex: { capacity: "flex-start", maxRunSeconds: 3600, queue: { expireSeconds: 600 } },
    direct: { capacity: "reserved", slices: 3 },
    long: { acceleratorType: "v4", topology: "2x2x1", zone: "us-central2-b" },
  });
  await project.program(program).up();
  const request = (name: string) => requestsOf(project).find((request) => request.name.endsWith(`/${name}-sandbox`));
  expect(project.nodes.map(({ state }) => state)).toEqual(Array(10).fill("READY"));
  expect(request("demand").queueingPolicy).toEqual({ validUntilDuration: "86400s" });
  expect(request("spot")).toMatchObject({ spot: {} });
  expect(request("named").reservationName).toBe(`${PARENT}/reservations/ours`);
  expect(request("booked").provisioningModel).toBe("RESERVATION_BOUND");
  expect(request("flex")).toMatchObject({ provisioningModel: "FLEX_START", runDuration: { maxRunDuration: "3600s" } });
  expect(nodeNamed(project, "direct-sandbox-2").schedulingConfig).toEqual({ reserved: true });
  // A living slice is not touched for its reservation's mode.
  project.program(program.replace('"reservation":"ours"', '$&,"reservationMode":"calendar"'));
  const { steps, text } = await project.plan();
  expect([steps, text]).toEqual([
    { "named-0-claim": "update", "named-notice": "update" },
    expect.stringContaining("reservationMode waits"),
  ]);

  // The token of the deploy has expired by now.
  const expired = project.cloud.token;
  expect(project.stateText()).not.toContain(expired);
  project.cloud.api.tokens.clear();
  project.cloud.api.tokens.add("later");
  Object.assign(project.sandbox.env, { GOOGLE_OAUTH_ACCESS_TOKEN: "later", PULUMI_TPU_SANDBOX_TOKEN: "later" });
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("a request keeps its place through a timeout and one Ctrl-C, and is replaced once preempted", async () => {
  const waiting = (queue: object | true) => project.program(vms({ a: { capacity: "spot", queue } }));
  await project.faults("stock-out");
  const text = await waiting({ waitSeconds: 1 }).upFails();
  expect(text).toContain("keeps its place in the queue");
  expect(text).toMatch(/Request "a-sandbox" in us-west4-a still exists \(WAITING_FOR_RESOURCES\) and will bill/);
  const [{ createTime }] = requestsOf(project);

  const { interrupt, printed, ended } = waiting(true).engine.begin("up", "--yes", "--skip-preview");
  await until(() => printed().includes("a-sandbox: WAITING_FOR_RESOURCES"));
  const [status, run] = await Promise.all([project.cli("status", "--json"), project.cli("run", "true")]);
  const expires = new Date(Date.parse(createTime) + 86_400_000).toISOString();
  expect([status.code, JSON.parse(status.stdout).slices]).toMatchObject([
    0,
    [{ state: "queued", since: createTime, expires }],
  ]);
  expect(run).toMatchObject({
    code: 1,
    text: expect.stringMatching(/has been queued for \d+ \w+, and expires in 23 h/),
  });
  interrupt();
  expect((await ended).text).toMatch(/In the queue for[^]*wait was interrupted[^]*will bill once it is ready/);

  await project.faults();
  await project.up();
  expect(requestsOf(project)).toMatchObject([{ createTime, state: { state: "ACTIVE" } }]);

  await project.faults("preempt");
  await until(() => requestsOf(project)[0].state.state === "SUSPENDED");
  await project.up();
  expect(requestsOf(project)).toMatchObject([
    { createTime: expect.not.stringMatching(createTime), state: { state: "ACTIVE" } },
  ]);
  await project.preview("--expect-no-changes");
});

test("a preempted slice that comes back without the queue keeps its labels and tags, and is destroyed", async () => {
  const args = { capacity: "spot", labels: { team: "ml" }, tags: ["web"] };
  await project.program(vms({ a: { ...args, queue: true } })).up();
  await project.faults("preempt");
  await project.program(vms({ a: args })).up();
  expect(project.nodes).toMatchObject([{ labels: { team: "ml" }, tags: ["web", expect.stringMatching(/^tpu-a-/)] }]);
  await project.preview("--refresh", "--expect-no-changes");
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});

test("a request expires on Google's side, and destroy outlasts one that Google is provisioning", async () => {
  await project.faults("stock-out");
  expect(await project.program(vms({ a: { queue: { expireSeconds: 1 } } })).upFails()).toMatch(
    /FAILED \(The request expired/,
  );
  await project.faults("slow-grant=600");
  const text = await project.program(vms({ a: { queue: { waitSeconds: 2 }, bootTimeoutSeconds: 1 } })).upFails();
  expect(text).toContain("still PROVISIONING after 2 s, and keeps its place");
  afterCalls(project, 2, isDelete, () => project.faults());
  expect((await project.destroy()).text).toContain("If you leave now, it stays and can bill");
  expect(project.cloud.inventory()).toEqual([]);
});

test.each([
  ["stock-out", "stockout", {}],
  ...["not-admitted", "wrong-zone", "rate-limit"].flatMap((kind) =>
    [{}, { queue: true }].map((args) => [kind, kind, args]),
  ),
] as [string, string, object][])(
  "the fault %s is told as %s on %j, with what to do and what is left",
  async (fault, kind, args) => {
    await project.faults(fault);
    const text = await project
      .program(vms({ a: { ...args, quota: { enabled: false }, bootTimeoutSeconds: 6 } }))
      .upFails();
    expect(text).toMatch(new RegExp(`${kind}: .*\\s+Fix: .*\\s+No slice or request "a-sandbox" in us-west4-a exists`));
    if (fault === "rate-limit" && !("queue" in args))
      expect(text).toMatch(/Google has not taken the request for "a-sandbox".*Leaving is safe/s);
  },
);

test("a node whose create timed out is said to exist, and destroy finds it", async () => {
  await project.faults("slow-boot=600");
  const text = await project.program(vms({ a: { bootTimeoutSeconds: 1 } })).upFails();
  expect(text).toContain('Slice "a-sandbox" in us-west4-a still exists (CREATING) and will bill once it is ready.');
  expect(project.resources().filter(({ type }) => type.includes("V2Vm"))).toEqual([]);
  afterCalls(project, 1, isDelete, () => (project.cloud.table("_due")[project.nodes[0].name] = 0));
  await project.destroy();
  expect(project.cloud.inventory()).toEqual([]);
});
