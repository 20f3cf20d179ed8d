import type { Project } from "./project";
import { install } from "./releases";

/** A new version of a plugin has a new default provider, which is nothing of the user's. */
const isDefaultProvider = (name: string) => /^default(_\d+)*$/.test(name);

/** An alias gives these entries another type. */
const today = (urn: string) => urn.replace(":QueuedRequest", ":Search");

/**
 * Switches a deployed project to today's code and deploys again. Gives the resources that this replaced or deleted, or
 * that the preview said it would. `prepare` is what the user does in between. The last preview only shows that the stack
 * has settled, so it runs below the engine unless the program `needsEngine`.
 */
export async function upgrade(
  project: Project,
  { needsEngine = false, prepare = async () => {} } = {},
): Promise<string[]> {
  await install(project.dir);
  await prepare();
  const { steps } = await project.engine.plan();
  const before = project.resources();
  await project.engine.up("--skip-preview");
  await (needsEngine ? project.engine : project).preview("--expect-no-changes");
  const after = new Map(project.resources().map((resource) => [resource.urn, resource]));
  const remade = before.filter(
    ({ urn, id, created }) => after.get(today(urn))?.id !== id || after.get(today(urn))?.created !== created,
  );
  const planned = Object.keys(steps).filter((name) => /replace|delete/.test(steps[name]));
  const names = new Set([...planned, ...remade.map(({ urn }) => urn.split("::").at(-1))]);
  return [...names].filter((name) => !isDefaultProvider(name)).sort();
}
