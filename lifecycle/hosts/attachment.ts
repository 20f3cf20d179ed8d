import { Failure } from "../../catalog/faults/failure";
import { isSameDisk, readDisk } from "../../google/disks";
import { CLAIM_LABEL } from "../../google/owners";
import type { DataDisk } from "../../google/slices/backend";
import type { DiskClues } from "../../remote/steps";
import { goesWithHosts } from "./cleanup";
import { checkPlaced } from "./clashes";
import { hasMoved, ownerWithToken, stored, type Placed, type PlacedInputs } from "./placed";
import { adopt, remove, sameNode } from "./removal";
import { changed, connect, isBeingAsked, isKnown, type Provider } from "../common/provider";
import { backendOf, type SliceRef } from "../slices/slice-ref";
import { isReview } from "../../state/origin";

export interface AttachmentInputs extends PlacedInputs {
  /** The disk's full path. */
  readonly disk: string;
  readonly readOnly: boolean;
  /** Set for nodes that the stack does not own. */
  readonly borrowed?: boolean;
  /** Set for a disk that the mount has made. It changes when the disk has grown. */
  readonly sizeGb?: number;
}

export interface AttachmentProps extends AttachmentInputs, Placed {
  /** Goes up each time that the disk is found detached, so that it is then mounted again. */
  readonly serial?: number;
  readonly clues?: readonly DiskClues[];
  /** Set if a borrowed node had the disk before this resource came. */
  readonly wasAttached?: boolean;
}

const nameOf = (path: string) => path.split("/").at(-1) ?? "";
const among = (disks: readonly DataDisk[], path: string) => disks.findIndex((disk) => isSameDisk(disk.path, path));

async function attach(props: AttachmentProps): Promise<AttachmentProps> {
  const { disk, nodes } = props;
  const name = nameOf(disk);
  const clues: DiskClues[] = [];
  for (const node of nodes) {
    const google = connect(node.google);
    const found = await readDisk(google, disk);
    if (!found) throw new Failure({ kind: "mount", evidence: `The disk ${disk} does not exist.` });
    const add = (disks: readonly DataDisk[]) =>
      among(disks, disk) < 0 ? [...disks, { path: disk, readOnly: props.readOnly }] : disks;
    const disks = await backendOf(node)
      .editDisks(add)
      .catch((error: unknown) => {
        throw Failure.from(error).with({
          subject: `The disk "${name}" could not be attached to "${node.name}":`,
          fix: "A disk that one machine may write can be on no other: detach it there, or set readOnly on both. For many hosts, use Hyperdisk ML or a bucket.",
        });
      });
    if (!disks)
      throw new Failure({
        kind: "mount",
        evidence: `The slice "${node.name}" is no longer ready.`,
        fix: "Run `pulumi up` again.",
      });
    const at = among(disks, disk);
    if (!props.readOnly && disks[at]?.readOnly) {
      throw new Failure({
        kind: "mount",
        evidence: `The disk "${name}" is already on "${node.name}", read-only.`,
        fix: "Set readOnly, or detach it first.",
      });
    }
    clues.push({ name, sizeGb: Number(found.sizeGb), position: at + 1, attached: disks.length });
  }
  return stored({ ...props, clues });
}

/** Undefined if the node is not running, or cannot be read. */
async function hasDisk(disk: string, node: SliceRef): Promise<boolean | undefined> {
  const found = await backendOf(node)
    .observe({ machinesOnly: true })
    .catch(() => undefined);
  return found?.phase === "ready" ? among(found.disks, disk) >= 0 : undefined;
}

async function detach(props: AttachmentProps, ref: SliceRef): Promise<void> {
  const status = await sameNode(ref, props);
  const label = status?.settings.labels?.[CLAIM_LABEL];
  // A preempted node can be neither started nor patched, and would keep its disks from being deleted.
  if (status?.phase === "preempted" && label && !props.borrowed) return backendOf(ref).deleteOwned({ label });
  if (status) await backendOf(ref).editDisks((disks) => disks.filter(({ path }) => !isSameDisk(path, props.disk)));
}

export const attachmentProvider: Provider<AttachmentProps> = {
  async check(olds: Partial<AttachmentProps>, news) {
    const { disk, nodes } = news;
    const comparable = olds.disk === disk && isKnown(nodes) && !isReview();
    const detached = comparable && (await Promise.all(nodes.map((node) => hasDisk(disk, node)))).includes(false);
    return checkPlaced(olds, { ...news, serial: (olds.serial ?? 0) + Number(detached) });
  },
  async diff(_id, olds, news) {
    const moved = isBeingAsked(news) ? goesWithHosts(olds, news) : hasMoved(olds, news);
    const replaces = [...changed(olds, news, ["disk", "readOnly"]), ...(moved ? ["nodes"] : [])];
    const keys = ["name", "login", "nodes", "incarnation", "serial", "sizeGb", "owner", "token"] as const;
    return {
      changes: replaces.length > 0 || !isKnown(news.nodes) || changed(olds, stored(news), keys).length > 0,
      replaces,
    };
  },
  async create(inputs) {
    const { disk, nodes, borrowed, sizeGb } = inputs;
    const found = borrowed && !sizeGb ? await Promise.all(nodes.map((node) => hasDisk(disk, node))) : [];
    return { id: disk, outs: await attach({ ...inputs, wasAttached: found.includes(true) }) };
  },
  async update(_id, olds, news) {
    const args = {
      kind: news.kind,
      name: olds.name,
      owner: ownerWithToken(news),
      disk: nameOf(news.disk),
      madeDisk: Boolean(news.sizeGb),
    };
    if (olds.isUnmarked) await adopt(news.login, args);
    return { outs: await attach({ ...news, wasAttached: olds.wasAttached ?? false }) };
  },
  async delete(_id, props) {
    const { shared, attached } = await remove(props, {
      disk: nameOf(props.disk),
      writable: !props.readOnly,
      borrowed: props.borrowed,
    });
    if (shared || (props.wasAttached && !attached)) return;
    for (const node of props.nodes) await detach(props, node);
  },
};
