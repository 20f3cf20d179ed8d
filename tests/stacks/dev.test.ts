import { editStack, stacksProject, underPolicy } from "../support/installed";
import { succeeded, type Project } from "../support/project";

let project: Project;
beforeAll(async () => (project = await stacksProject()));
afterAll(() => project.close());

test("a bare `pulumi up` is gated by the stack's rules, before anything is made", async () => {
  editStack(project, "dev", (text) => text.replace("capacity: spot", "slices: 3"));
  const text = await project.engine.upFails("--skip-preview", "--stack", "dev");
  expect(text).toContain('[allowed-capacity] TpuVm "dev": Capacity "on-demand" is not allowed; use "spot".');
  expect(text).toContain(
    '[max-hourly-cost] TpuVm "dev": This brings the stack to about $14 an hour; the budget is $10.',
  );
  expect(project.cloud.api.calls).toEqual([]);
});

test("a mistyped key and a version that YAML made a number are refused together", async () => {
  editStack(project, "dev", (text) => text.replace("capacity:", "capactiy:").replace('"0.10.2"', "0.10"));
  const text = await project.engine.upFails("--skip-preview", "--stack", "dev");
  expect(text).toContain('tpu:vms.dev.capactiy is not a key; did you mean "capacity"?');
  expect(text).toContain("tpu:vms.dev.runtime.version 0.1 is not text; put it in quotes");
  expect(text).not.toMatch(/^\s+at /m);
});

test("dev deploys under its policy from a file saved on Windows, and keeps a secret", async () => {
  editStack(
    project,
    "dev",
    (text) => `\ufeff${text.replace("spot\n", 'SPOT\n      Slices: "1"\n').replaceAll("\n", "\r\n")}`,
  );
  const settings = [
    ["--secret", "tpu:vms.dev.runtime.env.HF_TOKEN=hf_open_sesame"],
    ["--secret", "tpu:commands.login.script=test -n hf_in_a_script"],
    ["--plaintext", "tpu:commands.greet.script=echo in the open"],
  ];
  succeeded(await project.pulumi("config", "set-all", "--stack", "dev", "--path", ...settings.flat()));
  const { text } = await project.engine.up("--skip-preview", ...underPolicy("dev"));
  expect(text).toMatch(/✅ pulumi-tpu@/);
  expect(project.outputs("dev")).toMatchObject({
    devices: { proven: true, local: 4, global: 4 },
    hourlyCostUsd: { min: 1.92, max: 1.92 },
    vms: { dev: { nodeNames: ["dev-dev"] } },
  });
  expect(project.nodes).toMatchObject([{ schedulingConfig: { spot: true }, labels: { team: "ml" } }]);
  expect((await project.ssh("echo $HF_TOKEN")).stdout.trim()).toBe("hf_open_sesame");
  expect(text + project.stateText("dev")).not.toMatch(/hf_open_sesame|hf_in_a_script/);
  expect(project.stateText("dev")).toContain("in the open");
});
