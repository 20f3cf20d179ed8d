import { kubeOf, proven } from "../support/gke";
import { exampleProject, inPlainState } from "../support/languages";
import { succeeded, type Project } from "../support/project";

let project: Project;
beforeAll(async () => (project = await exampleProject("python")));
afterAll(() => project.close());

test("from Python, the example's pool and its Ray cluster are both proven, and Ray's token is not in plain state", async () => {
  succeeded(await project.pulumi("up", "--yes"));
  const { pool, ray, node_selector } = project.outputs();
  expect([pool, ray]).toMatchObject([proven(1), proven(1)]);
  expect(node_selector).toMatchObject({ "cloud.google.com/gke-tpu-topology": "2x2" });
  const { data } = await kubeOf(project).call("GET", "/api/v1/namespaces/default/secrets/ray-ray-token");
  expect(inPlainState(project, data.auth_token, atob(data.auth_token))).toEqual([]);
});

test("`status` shows the pool and Ray, and a second preview is empty", async () => {
  const { stdout } = await project.cli("status");
  expect(stdout).toMatch(/^v5e-sandbox +ready +ct5lp/m);
  expect(stdout).toMatch(/^RAY .*\n\S+ +ready +1 of 1 ready/m);
  await project.engine.preview("--expect-no-changes");
});
