import { Failure } from "../../catalog/faults/failure";
import { changed, checked, isBeingAsked, isKnown, storable, type Checked, type Provider } from "./provider";
import { isDestroy, isOverridden, requireReason, retainedInTheWay, withoutStack } from "./guards";
import { thisRun } from "./run-record";
import { diskInDanger } from "../hosts/data";
import { handOver, type KeptNode } from "../slices/hand-over";

export interface RetentionProps extends Checked {
  /** The id of the node, pool or cluster, and its full path. */
  readonly source: string;
  readonly path: string;
  /** What a message calls it, and its name in the program. */
  readonly subject: string;
  readonly resourceName: string;
  /** Its `retainOnDelete`, and its argument of this name. */
  readonly retained?: boolean;
  readonly deletionPolicy?: string;
  readonly node?: KeptNode;
  readonly isPool?: boolean;
  readonly isDisk?: boolean;
}

const isRetained = ({ retained, deletionPolicy }: RetentionProps) => retained || deletionPolicy === "ABANDON";

function guardData(props: RetentionProps): void {
  if (!isRetained(props) && !isDestroy() && !isOverridden("data")) throw withoutStack(diskInDanger(props.subject));
}

function judgeReplacement(props: RetentionProps): void {
  const { subject, path, resourceName, isPool } = props;
  if (props.isDisk) return guardData(props);
  const { fate, wantedBy, isDead } = thisRun.at(path);
  // A pool whose claim has not been checked yet is going with its cluster, whose own replacement needed a reason.
  if (!isPool || fate) requireReason(subject, path, resourceName);
  // A dead slice is deleted even if it is retained, so only a living one blocks its replacement.
  if (isRetained(props) && wantedBy && !isDead) throw withoutStack(retainedInTheWay(subject));
}

const stored = ({ node, ...props }: RetentionProps): RetentionProps => ({
  ...props,
  ...(node && { node: { ...node, google: storable(node.google) } }),
});

export const retentionProvider: Provider<RetentionProps> = {
  check: async (_olds, news) => ({ inputs: checked(news) }),
  async diff(_id, olds, news) {
    if (isBeingAsked(news) && !isKnown(news.source)) {
      judgeReplacement(olds);
      return { changes: true, replaces: ["source"] };
    }
    if (news.isDisk && olds.source !== news.source) guardData(olds);
    return {
      changes: changed(olds, stored(news), ["source", "path", "retained", "deletionPolicy", "node"]).length > 0,
    };
  },
  create: async (inputs) => ({ id: "retention", outs: stored(inputs) }),
  update: async (_id, _olds, news) => ({ outs: stored(news) }),
  async delete(_id, props) {
    if (props.isDisk) return guardData(props);
    // With --replace, this resource can go while its parent stays.
    if (thisRun.at(props.path).fate === "stays") return;
    if (props.deletionPolicy === "PREVENT")
      throw new Failure({
        kind: "retained",
        evidence: `${props.subject} has deletionPolicy "PREVENT".`,
        fix: "Remove that in a deploy of its own first.",
      });
    if (isRetained(props) && (!props.node || (await handOver(props.node)))) thisRun.retain(props.path);
  },
};
