// An edit that means nothing disturbs nothing, and one that means something is carried out.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { nodeIds, requestsOf, vm } from "../support/google";
import { copiesOf, homeFile, IDLE } from "../support/jobs";
import { Project } from "../support/project";

let project: Project;
beforeEach(async () => void (project = await Project.open()));
afterEach(() => project.close());

test("a umask, pinHostKeys and a path's spelling run nothing again, and an executable bit does", async () => {
  const program = (args = "", directory = "~/code") =>
    project.program(`
      const { access } = ${vm("a", args)};
      const code = new tpu.SliceFiles("code", { access, source: "src" });
      new tpu.SliceCommand("once", { access, script: "echo ran >> once", triggers: [code.hash] });
      new tpu.SliceService("job", { access: code.access, directory: "${directory}", command: ${IDLE}, restartOn: [code.hash] });`);
  await program().file("src/a.py", "").up();
  const observed = () => [copiesOf(project), homeFile(project, "once")];
  const before = observed();
  chmodSync(join(project.dir, "src/a.py"), 0o664);
  expect((await program("pinHostKeys: false").plan()).steps).not.toHaveProperty("once-command");
  await program("pinHostKeys: false", "code/").up();
  await program().up();
  expect(observed()).toEqual(before);
  chmodSync(join(project.dir, "src/a.py"), 0o755);
  await project.up();
  expect(homeFile(project, "once")).toBe("ran\nran\n");
});

test("taking serviceAccount away gives the slice the project's own", async () => {
  const both = (args: string) => project.program(`${vm("a", args)}; ${vm("b", `queue: true, ${args}`)}`);
  await both('serviceAccount: "jobs@sandbox-project.iam.gserviceaccount.com"').up();
  expect((await both("").preview()).text).toMatch(/will be given up.*serviceAccount goes from "jobs@.*" to "default"/);
  await project.up();
  expect(project.nodes.map(({ serviceAccount }) => serviceAccount.email)).toEqual(
    Array(2).fill("123456789-compute@developer.gserviceaccount.com"),
  );
  await project.preview("--expect-no-changes");
});

test("a queued slice moves to another project's network of the same name", async () => {
  const on = (owner: string) =>
    project.program(vm("a", `queue: true, network: "projects/${owner}/global/networks/default"`));
  await on("sandbox-project").up();
  await on("host-project").up();
  expect(project.nodes).toMatchObject([
    { networkConfig: { network: "projects/host-project/global/networks/default" } },
  ]);
});

test("a slice that is dead or was never had may take the queue, or leave it", async () => {
  const queued = (a: boolean, b: boolean) =>
    project.program(`${vm("a", `capacity: "spot", queue: ${a}`)}; ${vm("b", `capacity: "spot", queue: ${b}`)}`);
  await queued(false, false).up();
  await project.faults("preempt=a-sandbox", "stock-out");
  expect(await project.upFails()).toContain("queue");
  await project.faults("preempt=b-sandbox");
  await queued(true, true).up();
  expect([project.nodes.map(({ state }) => state), requestsOf(project).length]).toEqual([["READY", "READY"], 2]);
  await project.faults("preempt=a-sandbox");
  await queued(false, true).up();
  expect([Object.keys(nodeIds(project)).sort(), requestsOf(project).length]).toEqual([["a-sandbox", "b-sandbox"], 1]);
});
