// A stack's services as its state has them. Only their logins are secret.
import { posix } from "node:path";
import { InputError, list } from "../catalog/problems";
import type { LogPlace } from "../remote/auto-release";
import type { Login } from "../remote/request";
import { nameOf, type StateResource } from "./stack";

/** What a service's `Cleanup` holds. Format version 1 saved only the first three. */
export interface PlacedService {
  /** Its name on the hosts. */
  readonly name: string;
  readonly login: Login;
  readonly nodes: readonly { readonly name: string; readonly zone: string }[];
  readonly token?: string;
  readonly workers?: readonly number[];
  readonly group?: string;
}

export interface StackService {
  /** The component's. */
  readonly name: string;
  readonly urn: string;
  /** What the command line calls its slice. */
  readonly slice?: string;
  /** Undefined while its slice is parked or being replaced. */
  readonly placed?: PlacedService;
  /** What its `Ending` has kept. Undefined if an earlier release deployed it last. */
  readonly ending?: {
    readonly run: string;
    readonly done: boolean;
    readonly aside?: "stopped" | "failed";
    readonly log?: LogPlace;
    readonly background?: boolean;
    readonly takesTurns?: boolean;
    readonly begunAt?: string;
  };
  /** Where the lasting copy of its log is, if it has one. */
  readonly keptLog?: string;
}

export function servicesIn(resources: readonly StateResource[]): StackService[] {
  return resources
    .filter(({ type }) => type === "tpu:index:SliceService")
    .map(({ urn, outputs = {} }) => {
      const child = (kind: string) => resources.find(({ parent, type }) => parent === urn && type.endsWith(`:${kind}`));
      const placed = child("Cleanup")?.outputs as PlacedService | undefined;
      const ending = child("Ending")?.inputs as StackService["ending"];
      return {
        name: nameOf(urn),
        urn,
        slice: outputs.slice as string,
        placed,
        ending,
        keptLog: keptLogOf(outputs, resources),
      };
    });
}

function keptLogOf({ keptLog, slice }: Record<string, unknown>, resources: readonly StateResource[]) {
  const found = typeof keptLog === "string" ? onMount(resources, slice, keptLog) : undefined;
  return found && (found.url ? `${found.url}/` : `${found.inside}/ on the mount "${found.mount}"`);
}

/** The innermost mount of a slice that has a path of its hosts. `url` is that path's in a bucket. */
export function onMount(resources: readonly StateResource[], slice: unknown, path: string) {
  const fromHome = (typed: string) => posix.resolve("/~", typed.replace(/^~\/*/, ""));
  const found = resources.flatMap(({ urn, type, outputs: mount = {} }) => {
    if (type !== "tpu:index:SliceMount" || mount.slice !== slice || typeof mount.path !== "string") return [];
    const inside = posix.relative(fromHome(mount.path), fromHome(path));
    const url = typeof mount.bucket === "string" ? `gs://${posix.join(mount.bucket, inside)}` : undefined;
    return inside.split("/")[0] === ".." ? [] : { mount: nameOf(urn), inside, url };
  });
  return found.sort((a, b) => a.inside.length - b.inside.length)[0];
}

/** The service with this name, or the only one. */
export function chooseService(services: readonly StackService[], name?: string): StackService {
  const [found, another] = services.filter((service) => [undefined, service.name, service.placed?.name].includes(name));
  if (found && !another) return found;
  if (services.length === 0)
    throw new InputError(["The stack has no service; add a SliceService or tpu:services, and run `pulumi up`."]);
  if (found && name) throw new InputError([`The stack has several services "${name}"; choose one with --slice.`]);
  const problem = name === undefined ? "The stack has several services" : `The stack has no service "${name}"`;
  throw new InputError([`${problem}; name ${list(services.map((service) => service.name))}.`]);
}
