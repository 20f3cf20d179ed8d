// Stands in for the `gcp` provider, over the simulated APIs and with the real one's rules for replacement.
import { randomBytes } from "node:crypto";
import type { Json } from "../../cloud/http";
import { InitError, log, type Operation, type StandIn } from "../serve";
import { differences, isEmpty, within } from "./diff";
import { without } from "./fields";
import type { GcpResource } from "./resource";
import { FUNCTIONS, RESOURCES } from "./resources";
import { openSession } from "./session";

let project = process.env.GOOGLE_PROJECT ?? "";

const sessionFor = ({ timeoutSeconds }: Pick<Operation, "timeoutSeconds">) => openSession(project, timeoutSeconds);

function gone(error: { code?: number }): undefined {
  if (error.code !== 404) throw error;
  return undefined;
}

/** What is `known` of a resource, brought up to date with what the cloud has. */
function withFound(known: Json, found: Json, { partial = [] }: GcpResource): Json {
  const blocks = partial.filter((key) => known[key]).map((key) => [key, { ...known[key], ...found?.[key] }]);
  return { ...known, ...found, ...Object.fromEntries(blocks) };
}

function changedPaths({ olds, oldInputs, news, ignoreChanges }: Operation, resource?: GcpResource): string[] {
  const computed = ["project", ...(resource?.computed ?? []), ...(resource?.outputs ?? [])];
  const isRespelled = (key: string) =>
    resource?.caseless?.includes(key) && String(news[key]).toUpperCase() === String(olds[key]).toUpperCase();
  return Object.keys({ ...oldInputs, ...news })
    .filter((key) => !isRespelled(key))
    .flatMap((key) => differences(news[key] ?? resource?.defaults?.[key], olds[key], key, computed))
    .filter((path) => !within(path, ignoreChanges));
}

export const gcpProvider: StandIn = {
  replacedBy: ["project"],

  configure(settings) {
    project = settings.project || project;
  },

  check({ type, name, oldInputs, news }) {
    const autoName = oldInputs.name ?? `${name.toLowerCase()}-${randomBytes(4).toString("hex").slice(1)}`;
    return RESOURCES[type]?.unnamed ? news : { name: autoName, ...news };
  },

  diff(operation) {
    const resource = RESOURCES[operation.type];
    const paths = changedPaths(operation, resource);
    const { olds, news } = operation;
    const refused = Object.entries(resource?.replacesWhen ?? {}).filter(([key, when]) => when(olds[key], news[key]));
    const forcing = [
      ...(resource?.updatesName ? [] : ["name"]),
      "project",
      ...(resource?.replaces ?? []),
      ...refused.map(([key]) => key),
    ];
    // A block that is unknown as a whole may hide a change that forces a replacement.
    const replaces = paths.filter((path) => within(path, forcing) || forcing.some((other) => within(other, [path])));
    const keys = (list: string[]) => [...new Set(list.map((path) => path.split(/[.[]/)[0] ?? ""))];
    // The engine needs the whole path to match a `replaceOnChanges` inside a block.
    return { changes: [...new Set([...keys(paths), ...paths])], replaces: keys(replaces) };
  },

  async create(operation) {
    const { urn, type, news, preview } = operation;
    const resource = RESOURCES[type];
    if (!resource) await log(urn, `The sandbox does not simulate ${type}. It only records the inputs.`, "WARNING");
    if (!resource || preview) return { id: preview ? "" : news.name, outputs: { project, ...news } };
    const session = sessionFor(operation);
    const outputsOf = async (id: string) => withFound(news, await resource.read(id, session), resource);
    const id = await resource.create(news, session).catch(async (error) => {
      throw error instanceof InitError ? new InitError(error.message, error.id, await outputsOf(error.id)) : error;
    });
    return { id, outputs: await outputsOf(id) };
  },

  async read(operation) {
    const { type, id, olds, oldInputs } = operation;
    const resource = RESOURCES[type];
    if (!resource) return { outputs: olds, inputs: oldInputs };
    const found = await resource.read(id, sessionFor(operation)).catch(gone);
    if (!found) return undefined;
    const outputs = withFound(olds, found, resource);
    if (isEmpty(oldInputs)) {
      return { outputs, inputs: without(found, (key, value) => isEmpty(value) || within(key, resource.outputs ?? [])) };
    }
    const drifted = changedPaths({ ...operation, olds: outputs, news: oldInputs }, resource);
    return {
      outputs,
      inputs: { ...oldInputs, ...without(outputs, (key) => !drifted.some((path) => within(path, [key]))) },
    };
  },

  async update(operation) {
    const { type, id, olds, oldInputs, news, preview } = operation;
    const resource = RESOURCES[type];
    const kept = { ...without(olds, (key) => key in oldInputs && !within(key, resource?.computed ?? [])), ...news };
    if (!resource || preview) return kept;
    const session = sessionFor(operation);
    // The real provider takes what is ignored from the state, which a refresh may have brought up to date.
    const ignored = without(olds, (key) => !operation.ignoreChanges.includes(key));
    await resource.update?.(id, olds, { ...news, ...ignored }, session);
    return withFound(kept, await resource.read(id, session), resource);
  },

  async delete(operation) {
    await RESOURCES[operation.type]?.delete(operation.id, operation.olds, sessionFor(operation)).catch(gone);
  },

  async invoke(token, args) {
    const found = FUNCTIONS[token];
    if (!found) throw new Error(`The sandbox does not simulate ${token}.`);
    return found(args, sessionFor({ timeoutSeconds: 0 }));
  },
};
