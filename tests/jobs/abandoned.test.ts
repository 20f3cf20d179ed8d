import { processesOf } from "../support/jobs";
import { Project, until } from "../support/project";

const running = (project: Project) => processesOf(project).map(({ command }) => command);

test("a step whose deployer is killed leaves nothing running on any host, not even the key's agent", async () => {
  const project = await Project.open(`
    const { access } = new tpu.TpuVm("a", { acceleratorType: "v4-16", zone: "us-central2-b", runtime: false });
    new tpu.SliceCommand("quiet", { access, script: "sleep 3600" });`);
  try {
    const deploy = project.engine.begin("up", "--yes", "--skip-preview");
    await until(() => running(project).filter((command) => command.startsWith("sleep 3600")).length === 2);
    expect(running(project).join()).toContain("ssh-agent -D");
    await deploy.kill();
    await until(() => running(project).length === 0, 60);
  } finally {
    await project.close();
  }
});
