// Wakes a watcher's VM, and waits until it has shown that it follows this deploy's orders.
import { describeSeconds } from "../../catalog/amounts";
import { replaceCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { dollars } from "../../catalog/prices";
import { change } from "../../google/operations";
import { outlastOutage } from "../../google/outage";
import { poll } from "../../google/poll";
import { isSilent, readSign, type Sign } from "../../google/watchers";
import { say, warn } from "../../remote/say";
import { snapshotRun } from "../../state/origin";
import { interrupted } from "../common/interrupt";
import { changed, connect, forceUpdate, isKnown, refusal } from "../common/provider";
import type { ForcedUpdate, GoogleProps, Provider } from "../common/provider";

export interface WatchingProps extends ForcedUpdate {
  readonly google: GoogleProps;
  /** Those of its VM. The id changes when that is made again. */
  readonly zone: string;
  readonly name: string;
  readonly instanceId: string;
  /** The VM's name in the program. */
  readonly resourceName: string;
  readonly mark: string;
  readonly budgetUsd?: number;
  readonly timeoutSeconds: number;
}

type Outputs = Pick<WatchingProps, "instanceId" | "mark" | "flag">;

const pathOf = ({ google, zone, name }: WatchingProps) => `projects/${google.project}/zones/${zone}/instances/${name}`;

/** The status is undefined if the VM is gone. */
async function observe(props: WatchingProps): Promise<{ status?: string; sign?: Sign }> {
  const google = connect(props.google);
  const [instance, sign] = await Promise.all([
    google.find<{ status: string }>("compute", `v1/${pathOf(props)}`),
    readSign(google, props.name),
  ]);
  return { status: instance?.status, sign };
}

async function check(olds: Partial<WatchingProps>, news: WatchingProps) {
  if (!olds.name || snapshotRun() || !isKnown([news.google, news.name])) return { inputs: news };
  const { status, sign } = await observe(news);
  const [{ budgetUsd = Infinity }, spentUsd = 0] = [news, sign?.spentUsd];
  const spent = `budgetUsd ${budgetUsd} is used up, as this run has cost about ${dollars(spentUsd)}`;
  // A sum that is typed wrongly must not end a run.
  if (spentUsd >= budgetUsd && budgetUsd !== olds.budgetUsd)
    return refusal("budgetUsd", `${spent}; give a larger sum.`);
  if (spentUsd >= budgetUsd) warn(`${spent}. Unless you raise it, the watcher gives back the slices of this deploy.`);
  if (!status && olds.instanceId === news.instanceId)
    return refusal("", `The watcher's VM is gone. Make it again: ${replaceCommand(undefined, news.resourceName)}`);
  const isWatching = status === "RUNNING" && sign?.state === "watching" && !isSilent(sign);
  return { inputs: { ...news, ...(!isWatching && forceUpdate()) } };
}

async function untilWatching(props: WatchingProps): Promise<Outputs> {
  const { instanceId, mark, flag, timeoutSeconds } = props;
  // The watcher itself is at work.
  if (snapshotRun()) return { instanceId, mark, flag };
  const act = (verb: string) => change(connect(props.google), `${pathOf(props)}/${verb}`, { method: "POST" });
  const before = await observe(props);
  if (before.status === "RUNNING" && before.sign && isSilent(before.sign)) await act("reset");
  say("Waiting for the watcher to read the state and its secrets. A first start takes some minutes.");
  let last: Sign | undefined;
  const isAnswered = async () => {
    const { status, sign } = await outlastOutage(() => observe(props));
    if (status === "TERMINATED" || status === "SUSPENDED") await act(status === "SUSPENDED" ? "resume" : "start");
    if (!sign || sign.at === before.sign?.at || (sign.mark ?? mark) !== mark) return undefined;
    last = sign;
    return sign.state === "watching" || sign.isFinal || undefined;
  };
  await poll(timeoutSeconds, isAnswered, interrupted).catch((error: unknown) => {
    if (!interrupted.aborted) throw error;
    const evidence = "The watcher had not yet shown that it works, so nothing may be watching.";
    throw new Failure({ kind: "interrupted", evidence, fix: "Run `pulumi up` again." });
  });
  if (last?.state !== "watching") throw failureOf(props, last);
  say("The watcher is on. If this deploy waits in a queue, press Ctrl-C once, and the watcher will finish it.");
  return { instanceId, mark, flag };
}

function failureOf({ google, zone, name, timeoutSeconds }: WatchingProps, last?: Sign): Failure {
  const console = `gcloud compute instances get-serial-port-output ${name} --zone ${zone} --project ${google.project}`;
  const silence = `It has ${last ? "not got ready" : "given no sign"} in ${describeSeconds(timeoutSeconds)}.`;
  return new Failure({
    kind: "watcher",
    subject: `The watcher "${name}" has not started.`,
    evidence: last?.state === "failed" ? last.text : silence,
    fix: `It needs the roles in docs/watcher.md, and a way out to the internet. Read its console: ${console}`,
    remains: "Nothing brings a slice back, or keeps the budget, until a deploy succeeds.",
  });
}

export const watchingProvider: Provider<WatchingProps, Outputs> = {
  check: (olds, news) =>
    check(olds, news).catch((error: Error) => refusal("", `The watcher could not be read: ${error.message}`)),
  diff: async (_id, olds, news) => ({
    changes: changed(olds, news, ["instanceId", "mark"]).length > 0 || (news.flag ?? olds.flag) !== olds.flag,
  }),
  create: async (inputs) => ({ id: "watching", outs: await untilWatching(inputs) }),
  update: async (_id, _olds, news) => ({ outs: await untilWatching(news) }),
};
