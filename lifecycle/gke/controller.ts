import { CONTROLLERS, type ControllerName } from "../../catalog/batch";
import { pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { list } from "../../catalog/problems";
import { findController, usersOf, whySilent } from "../../google/controllers";
import { Kubernetes } from "../../google/kubernetes";
import { poll } from "../../google/poll";
import { say } from "../../remote/say";
import { changed, connect, isKnown, storable, type Provider } from "../common/provider";
import { isOverridden } from "../common/guards";
import { thisRun } from "../common/run-record";
import type { ControllerClaimProps } from "./controller-claim";

export interface ControllerInputs extends ControllerClaimProps {
  /** Set where this stack installs the controller: the URN of its claim. */
  readonly claim?: string;
  /** With `claim`: all the controllers that the same component installs. */
  readonly installs?: readonly ControllerName[];
}

export interface ControllerProps extends ControllerInputs {
  /** From `check`, for the preview. The program may yet install the controller in a way of its own. */
  readonly note?: string;
}

/** On Autopilot its pod may first need a node. */
const ANSWER_SECONDS = 600;

const open = ({ google, cluster }: ControllerInputs) => Kubernetes.open(connect(google), cluster);

function missing({ controller }: ControllerInputs): Failure {
  const { title } = CONTROLLERS[controller];
  const fix = `Set ${controller}: true on the TpuCluster, or have the cluster's owner install ${title}.`;
  return new Failure({ kind: "no-controller", evidence: `The cluster has no ${title}.`, fix });
}

async function waitForWebhooks(props: ControllerInputs): Promise<void> {
  const { title, release } = CONTROLLERS[props.controller];
  // Whoever has only a kubeconfig, or the rights of one namespace, cannot look. Kubernetes then gives its own error.
  const cluster = await open(props).catch(() => undefined);
  const isThere = cluster && (await findController(cluster, props.controller).then(Boolean, () => undefined));
  if (!cluster || isThere === undefined) return;
  if (!isThere) throw missing(props);
  let reason = await whySilent(cluster, props.controller);
  if (!reason) return;
  say(`Waiting up to ${ANSWER_SECONDS / 60} minutes for the webhooks of ${title}. Leaving is safe.`);
  const answers = async () => {
    reason = await whySilent(cluster, props.controller);
    return reason ? undefined : true;
  };
  if (await poll(ANSWER_SECONDS, answers)) return;
  const fix = `Look at its pods with \`kubectl --namespace ${release}-system describe pods\`, and upgrade it if it is old.`;
  throw new Failure({ kind: "no-controller", evidence: `${title} does not answer: ${reason}`, fix });
}

/** Kueue's chart takes every queue with it, and JobSets would be left with nothing to restart or end them. */
async function requireUnused(props: ControllerInputs, claim: string): Promise<void> {
  const { title, serves } = CONTROLLERS[props.controller];
  const cluster = await open(props);
  const users = cluster ? await usersOf(cluster, props.controller) : [];
  if (users.length === 0) return;
  const leave = pulumiCommand(undefined, "state", "delete", "--target-dependents", claim);
  throw new Failure({
    kind: "in-use",
    evidence: `${title} was not removed, as the cluster still has the ${serves} ${list(users.slice(0, 8), "and")}.`,
    fix: `Remove those first. Or leave ${title} in the cluster for them: ${leave}`,
  });
}

const stored = ({ google, cluster, controller, claim, installs }: ControllerProps) => {
  return { google: storable(google), cluster, controller, claim, installs };
};

const pathOf = (cluster: string, controller: ControllerName) => `${cluster}/controllers/${controller}`;

/** Stands for a JobSet or a Kueue that answers. Behind an install of ours, it also guards the removal. */
export const controllerProvider: Provider<ControllerProps> = {
  async check(olds: Partial<ControllerProps>, news) {
    if (news.claim) thisRun.keep(pathOf(news.cluster, news.controller));
    if (olds.cluster || news.claim || !isKnown(news)) return { inputs: news };
    const look = async (cluster?: Kubernetes) => !cluster || !(await findController(cluster, news.controller));
    const isMissing = await open(news)
      .then(look)
      .catch(() => false);
    return { inputs: { ...news, ...(isMissing && { note: missing(news).message }) } };
  },
  diff: async (_id, olds, news) => ({
    changes: changed(olds, stored(news), ["google", "cluster", "claim", "installs"]).length > 0,
  }),
  async create(props) {
    await waitForWebhooks(props);
    return { id: props.controller, outs: stored(props) };
  },
  update: async (_id, _olds, news) => ({ outs: stored(news) }),
  async delete(_id, props) {
    if (!props.claim || isOverridden("in-use")) return;
    await requireUnused(props, props.claim);
    // If this guard went while the other refused, the next run would remove its controller without a look.
    const isLeaving = (other: ControllerName) => thisRun.at(pathOf(props.cluster, other)).fate !== "stays";
    const { release } = CONTROLLERS[props.controller];
    for (const controller of props.installs?.filter((other) => other !== props.controller && isLeaving(other)) ?? [])
      await requireUnused(
        { ...props, controller },
        props.claim.slice(0, -release.length) + CONTROLLERS[controller].release,
      );
  },
};
