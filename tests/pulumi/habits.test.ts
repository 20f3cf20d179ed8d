// What the package relies on in the engine, and only the engine can show. docs/lifecycle.md has the list.
import { nodeIds, vm } from "../support/google";
import { Project } from "../support/project";

let project: Project;
beforeEach(async () => void (project = await Project.open()));
afterEach(() => project.close());

test("a replacement that no argument calls for is refused, and --replace still makes it", async () => {
  await project.program(vm("a")).up();
  const before = nodeIds(project);
  const provider = 'new (require("@pulumi/gcp/provider").Provider)("own", { project: "sandbox-project" })';
  project.program(vm("a", "", `providers: [${provider}]`));
  for (const text of [await project.engine.previewFails(), await project.engine.upFails("--skip-preview")])
    expect(text).toContain("would be replaced, though none of its arguments calls for that");
  expect(nodeIds(project)).toEqual(before);
  await project.engine.up("--skip-preview", "--replace", "**::a-0");
  expect(nodeIds(project)).toEqual({ "a-sandbox": expect.not.stringMatching(before["a-sandbox"]) });
});
