// Something that the stack has put on a slice's hosts: where it is, and whether it has moved.
import type { Owner } from "../../remote/owner";
import type { Login } from "../../remote/request";
import { isKnown, storable, type Checked } from "../common/provider";
import { pathOfSlice, type SliceRef } from "../slices/slice-ref";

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
  /** Set by a migration, for what is on the hosts with no owner's mark. It has no token, incarnation or owner. */
  readonly isUnmarked?: boolean;
}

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
