// What Google's hosts do that a test machine does not: they hold apt's locks, may refuse sudo, and lose disks.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vm } from "../support/google";
import { bucketFolder } from "../support/jobs";
import { Project, until } from "../support/project";

let project: Project;
beforeAll(async () => {
  project = await Project.open(`
    const { access } = ${vm("a")};
    const data = new tpu.SliceMount("data", { access, disk: { sizeGb: 10 } });
    new tpu.SliceMount("runs", { access: data.access, bucket: "runs" });`);
  writeFileSync(join(bucketFolder(project, "runs"), "seen"), "");
});
afterAll(() => project.close());

const onHost = (path: string) => join(project.hostRoot(), path);

test("a user without sudo is told so", async () => {
  await project.faults("no-sudo");
  expect(await project.upFails()).toMatch(/worker 0 .*: no-sudo: [^]*roles\/compute\.osAdminLogin/);
});

test("gcsfuse is installed once the automatic upgrades have let go of apt", async () => {
  await project.faults("apt-lock=120");
  const { printed, ended } = project.begin("up", "--yes");
  await until(() => printed().includes("waiting for apt"));
  writeFileSync(onHost("run/unattended-upgrades"), "0");
  expect(await ended).toMatchObject({ code: 0, text: expect.stringContaining("worker 0: waiting for apt") });
  expect(existsSync(onHost("mnt/runs/seen"))).toBe(true);
});

test("a disk that somebody detaches is gone from the host, and `up` brings it back", async () => {
  writeFileSync(onHost("mnt/data/notes"), "kept");
  const { url } = project.cloud.api;
  const headers = { authorization: `Bearer ${project.cloud.token}` };
  await fetch(`${url}/tpu/v2alpha1/${project.nodes[0].name}?updateMask=data_disks`, {
    method: "PATCH",
    headers,
    body: "{}",
  });
  await until(() => !existsSync(onHost("mnt/data/notes")), 10);
  await project.up();
  expect(readFileSync(onHost("mnt/data/notes"), "utf8")).toBe("kept");
});
