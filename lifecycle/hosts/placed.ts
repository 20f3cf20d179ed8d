// Something that the stack has put on a slice's hosts: where it is, whether it has moved, and whether two clash.
import type { Owner } from "../../remote/owner";
import type { Login } from "../../remote/request";
import { readTree } from "../../remote/tree";
import { checked, isKnown, randomMark, refusal, storable, type Checked } from "../common/provider";
import { pathOfSlice, type SliceRef } from "../slices/slice-ref";

/** Format version 1 saved only the first four. */
export interface PlacedInputs {
  readonly kind: "service" | "mount" | "files";
  /** Its name on the hosts. */
  readonly name: string;
  readonly login: Login;
  readonly nodes: readonly SliceRef[];
  readonly incarnation?: string;
  /** The soft slice, if it is on one. */
  readonly group?: string;
  readonly workers?: readonly number[];
  /** Where a mount or the files are. */
  readonly path?: string;
  /** What files are copied from. */
  readonly source?: { readonly folder: string; readonly exclude: readonly string[] };
  readonly owner?: Omit<Owner, "token">;
}

/** With what `check` fills in. */
export interface Placed extends PlacedInputs, Checked {
  readonly token?: string;
  readonly inherited?: boolean;
}

/** By URN, all that the program has been seen to keep in this run. */
export const declared = new Map<string, Placed>();
/** The tokens that those came into this run with. One that has none of them is new. */
export const keptTokens = new Set<string | undefined>();

export function ownerWithToken({ owner, token, inherited }: Placed): Partial<Owner> {
  return { ...owner, token, inherited };
}

export function stored<Props extends Placed>(props: Props): Props {
  return { ...props, nodes: props.nodes.map((node) => ({ ...node, google: storable(node.google) })) };
}

export function pathsOf({ nodes }: Placed): string[] {
  return nodes.map((node) => pathOfSlice(node));
}

/** One spelling for `~/data/`, `data` and `./data`. */
export function plainPath(path = ""): string {
  return path
    .replace(/^~(\/+|$)/, "")
    .replace(/(^|\/)\.(?=\/|$)/g, "")
    .replace(/\/+/g, "/")
    .replace(/\/$/, "");
}

/** Whether it must be taken off hosts that it is on. New addresses, new keys and more hosts are no move. */
export function hasMoved(olds: Placed, news: Placed): boolean {
  if (isKnown(news.nodes) && pathsOf(olds).some((path) => !pathsOf(news).includes(path))) return true;
  if (!isKnown(news.login)) return false;
  const stays = ({ address, hostKey }: Login["hosts"][number]) =>
    news.login.hosts.some((host) => host.address === address || (hostKey && host.hostKey === hostKey));
  return (
    olds.login.user !== news.login.user || (olds.incarnation !== news.incarnation && !olds.login.hosts.every(stays))
  );
}

function shareAHost(one: Placed, other: Placed): boolean {
  const meet = <T>(these?: readonly T[], those?: readonly T[]) =>
    !these || !those || these.some((each) => those.includes(each));
  if (isKnown([one.login, other.login])) {
    const hostsOf = ({ login, workers, nodes }: Placed) =>
      login.hosts
        .filter((_, at) => workers?.includes(at) ?? true)
        .map(({ address, hostKey }) => `${address} ${hostKey ?? nodes[0]?.name}`);
    return meet(hostsOf(one), hostsOf(other));
  }
  if (!isKnown([one.nodes, other.nodes]) || !meet(pathsOf(one), pathsOf(other))) return false;
  return one.group === other.group && meet(one.workers, other.workers);
}

/** The name, path or file that two services, mounts or trees both want, if they cannot both have it. */
function contested(one: Placed, other: Placed): string | undefined {
  const samePath = isKnown(one.path) && plainPath(one.path) === plainPath(other.path);
  if (one.kind !== "files" && one.name === other.name) return "this name";
  if (one.kind === "service" || !samePath) return undefined;
  if (one.kind === "mount" || one.name === other.name) return "this path";
  const [these = {}, those = {}] = [one, other].map(
    ({ source }) => source && readTree(source.folder, source.exclude).entries,
  );
  const file = Object.keys(these).find((path) => path in those);
  return file && `the file "${file}" there`;
}

/** Gives it its token, or refuses it for a clash with another component of the program. */
export function checkPlaced<Props extends Placed>(olds: Partial<Props>, news: Props) {
  const inherited = olds.inherited ?? (olds.name !== undefined && olds.token === undefined);
  const inputs = checked({ ...news, token: olds.token ?? randomMark(), inherited });
  const urn = news.owner?.urn ?? "";
  for (const [its, other] of declared) {
    const what = its !== urn && other.kind === news.kind && shareAHost(news, other) && contested(news, other);
    if (what) return refusal("", `Another component has ${what} on the same hosts: ${its}. Change one of the two.`);
  }
  declared.set(urn, inputs);
  if (olds.name !== undefined) keptTokens.add(inputs.token);
  return { inputs };
}
