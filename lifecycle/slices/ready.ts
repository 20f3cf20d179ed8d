import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../catalog/faults/failure";
import { CLAIM_LABEL } from "../../google/owners";
import { isRunning, type NodeSettings, type SliceStatus } from "../../google/slices/backend";
import { billOf } from "../../google/slices/bills";
import type { ReleaseRules, ReleaseTarget } from "../../remote/auto-release";
import { dial, LoginError } from "../../remote/dial";
import type { Login } from "../../remote/request";
import { warn } from "../../remote/say";
import { isReview } from "../../state/origin";
import type { SliceRecord } from "../../state/slice-record";
import {
  changed,
  checked,
  forceUpdate,
  isBeingAsked,
  isKnown,
  refusal,
  storable,
  type Checked,
  type ForcedUpdate,
  type Provider,
} from "../common/provider";
import { requireReason } from "../common/guards";
import { thisRun } from "../common/run-record";
import { guardFirstNode } from "../migrations/first-nodes";
import { editAuthorizedKeys } from "./authorized-keys";
import { holdOff, outlivesItsLimits, targetOf, turnOff } from "./auto-release";
import { whatIsLeft } from "./failure-report";
import { isIncarnationOf, isSameIncarnation, keepIncarnation, readHosts, type LiveHosts } from "./live-hosts";
import { marksOf, patchFor, type GivenSettings } from "./node-settings";
import { backendOf, pathOfSlice, placeOf, type SliceRef } from "./slice-ref";
import { WaitForHosts, type Deadlines } from "./wait-for-hosts";

export interface ReadyInputs extends SliceRef, Deadlines, Pick<SliceRecord, "component" | "index" | "shape" | "login"> {
  /** The id of what makes the node, which a preview does not know if the node is to be replaced. */
  readonly source?: string;
  readonly pinHostKeys: boolean;
  readonly throughIap?: boolean;
  /** What the node must have, beside what others have given it. */
  readonly settings: NodeSettings;
  /** The relay's public key, if it is to go in `authorized_keys` and not in `settings`. */
  readonly authorize?: string;
  /** The claim's marks of all that the node was ever given. */
  readonly given?: readonly string[];
  readonly ownKey?: string;
  /** The OS Login account. */
  readonly account?: string;
  /** Set for a node that outlives the stack, which is then left as it was found. */
  readonly borrowed: boolean;
  readonly autoRelease?: ReleaseRules;
  /** Only with `autoRelease`. */
  readonly stack?: string;
  /** Set in an update, and not in its preview. `check` takes it out. */
  readonly isDeploy?: boolean;
  /** Set by a migration, where Google's provider deletes the node. */
  readonly leavesToProvider?: boolean;
}

type Reading = Partial<LiveHosts> & Pick<SliceStatus, "boots"> & ForcedUpdate;
type ReadyProps = ReadyInputs & Checked & Reading & { readonly releaseTarget?: ReleaseTarget };

/** A new key takes a minute at most to reach the hosts. Past that, a failed login will not mend by waiting. */
const LOGIN_SECONDS = 180;
/** In seconds. A host's guest attributes take ten queries a minute, and past that Google may drop the write of its keys. */
const KEY_PAUSES = [0.3, 1, 4, 10];
const LONGEST_KEY_PAUSE = 15;

function checkShape({ identity }: SliceStatus, { shape }: ReadyProps): void {
  const { acceleratorType, topology, chipsPerHost } = identity ?? {};
  if (acceleratorType === shape.acceleratorType && topology === shape.topology && chipsPerHost === shape.chipsPerHost)
    return;
  throw new Failure({
    kind: "shape-math",
    evidence: `It is not a ${shape.acceleratorType} (${shape.topology}).`,
    fix: `Set acceleratorType to "${acceleratorType}" and topology to "${topology}".${chipsPerHost === shape.chipsPerHost ? "" : ` Set chipsPerHost to ${chipsPerHost}.`}`,
  });
}

/** Whether any host lacks some of the wanted settings, or has one that we have withdrawn. */
function needsPatch({ settings, hostSettings = [settings] }: SliceStatus, given: GivenSettings, wanted: NodeSettings) {
  return hostSettings.some((has) => Object.keys(patchFor(has, given, wanted)).length > 0);
}

async function applySettings(ref: SliceRef, status: SliceStatus, given: GivenSettings, wanted: NodeSettings) {
  if (needsPatch(status, given, wanted)) await backendOf(ref).patch((has) => patchFor(has, given, wanted));
}

async function untilLoginWorks(wait: WaitForHosts, login: Login, authorize: string | undefined): Promise<void> {
  const giveUpAt = Date.now() + LOGIN_SECONDS * 1000;
  let last: unknown;
  const attempt = async () => {
    try {
      await (authorize ? editAuthorizedKeys(login, "add", authorize) : dial(login, async () => undefined));
      return true;
    } catch (error) {
      if (!(error instanceof LoginError)) throw error;
      if (error.isFinal || (error.reason !== "refused" && Date.now() > giveUpAt)) throw error;
      return void (last = error);
    }
  };
  await wait.until("its hosts to let us in", attempt, () => Failure.from(last));
}

async function becomeReady(before: Partial<ReadyProps>, props: ReadyProps): Promise<ReadyProps & SliceRecord> {
  const wait = new WaitForHosts(props, props);
  await wait.untilGranted();
  const pauses = [...KEY_PAUSES];
  const live = await wait.until(
    "its hosts to publish their keys",
    async (status) => {
      checkShape(status, props);
      await applySettings(props, status, givenBy(props, before.settings), props.settings);
      const hosts = await readHosts(props, status, props.pinHostKeys);
      if (hosts) return hosts;
      await backendOf(props).requireGuestAttributes(status);
      return void (await sleep(1000 * (pauses.shift() ?? LONGEST_KEY_PAUSE)));
    },
    () =>
      new Failure({
        kind: "ssh",
        evidence: "Its hosts have not all published their keys.",
        fix: "Use an image with Google's guest agent, or set pinHostKeys to false.",
      }),
  );
  const login = { ...props.login, hosts: live.hosts };
  await untilLoginWorks(wait, login, props.authorize);
  if (before.authorize && before.authorize !== props.authorize)
    await editAuthorizedKeys(login, "remove", before.authorize);
  if (props.autoRelease) await holdOff(login);
  else if (before.autoRelease) await turnOff(login);
  const releaseTarget = props.autoRelease && (await targetOf(props, props.autoRelease));
  const status = wait.status as SliceStatus;
  const bill = props.borrowed ? undefined : billOf({ place: placeOf(props), status });
  return {
    ...props,
    ...keepIncarnation(before, live),
    ...(bill && { bill, billedTo: status.settings.labels?.[CLAIM_LABEL] }),
    releaseTarget,
    google: storable(props.google),
  };
}

function givenBy(
  { given = [], ownKey, borrowed, settings, autoRelease }: ReadyProps,
  before: NodeSettings = {},
): GivenSettings {
  const marks = [...given, ...marksOf(before)];
  return { marks, ownKey, onlyMetadata: !borrowed && !settings.labels, takes: borrowed ? undefined : { autoRelease } };
}

async function explained(before: Partial<ReadyProps>, props: ReadyProps): Promise<ReadyProps> {
  return becomeReady(before, props).catch(async (error: unknown) => {
    const subject = `The slice "${props.name}" is not ready.`;
    throw Failure.from(error).with({ subject, remains: await whatIsLeft(props) });
  });
}

/** The slice as it is right now. Any doubt forces an `update`, which waits and explains. */
async function readNow(olds: Partial<ReadyProps>, props: ReadyProps): Promise<Reading> {
  if (!isKnown([props.google, props.name, props.source])) return forceUpdate();
  const status = await backendOf(props).observe({ machinesOnly: true });
  if (status.phase !== "ready") return forceUpdate();
  const { boots } = status;
  const { hosts, incarnation } =
    boots && boots === olds.boots && olds.pinHostKeys === props.pinHostKeys ? olds : ({} as Reading);
  const live = hosts && incarnation ? { hosts, incarnation } : await readHosts(props, status, props.pinHostKeys);
  // The inputs of a first deploy hold no incarnation, so it is worked out as that deploy did.
  const repinned = !olds.incarnation && olds.pinHostKeys === !props.pinHostKeys;
  const before = repinned ? await readHosts(props, status, !props.pinHostKeys).catch(() => undefined) : olds;
  const settled = live && isKnown([props.settings, props.given]) && !needsPatch(status, givenBy(props), props.settings);
  return {
    ...(live && { ...keepIncarnation(before ?? {}, live), ...(boots && { boots }) }),
    ...(!settled && forceUpdate()),
  };
}

/** The inputs that have changed to another machine or user, for whom everything must be installed again. */
function replacing(olds: ReadyProps, news: ReadyProps): string[] {
  const moved = olds.borrowed && isKnown([news.google, news.name]) && pathOfSlice(olds) !== pathOfSlice(news);
  const user = isKnown(news.login.user ?? news.login)
    ? olds.login.user !== news.login.user
    : olds.ownKey && olds.account !== news.account;
  return [...(moved ? ["name"] : []), ...(user ? ["login"] : [])];
}

/** Leaves a borrowed slice as it was found. */
async function withdraw(props: ReadyProps): Promise<void> {
  const status = await backendOf(props).observe({ machinesOnly: true });
  if (!isRunning(status.phase)) return;
  await applySettings(props, status, givenBy(props, props.settings), {});
  const live = props.authorize && (await readHosts(props, status, props.pinHostKeys));
  if (!props.authorize || !live) return;
  // Only a warning, or a broken slice would hold up a destroy. The private half goes with the stack.
  await editAuthorizedKeys({ ...props.login, ...live }, "remove", props.authorize).catch(({ message }: Error) =>
    warn(`This stack's key may still be in ~/.ssh/authorized_keys on "${props.name}": ${message}`),
  );
}

/** A slice that stays must not go on to delete itself. It may be broken, so a failure is only a warning. */
async function leaveAlone(props: ReadyProps): Promise<void> {
  const status = await backendOf(props).observe({ machinesOnly: true });
  if (status.phase !== "ready" || !isIncarnationOf(status, props.incarnation ?? "")) return;
  const hosts = (props.hosts ?? []).map((host, worker) => ({ ...host, ...status.hosts[worker] }));
  await turnOff({ ...props.login, hosts }).catch(({ message }: Error) =>
    warn(`autoRelease may still be on for "${props.name}": ${message}`),
  );
}

export const readyProvider: Provider<ReadyProps> = {
  // A preview takes the checked inputs for the outputs. So they stay known, and a new address reruns no step.
  async check(olds, { isDeploy, ...news }) {
    if (isKnown([news.google, news.name])) thisRun.use(pathOfSlice(news));
    const now: Reading = isReview() ? {} : await readNow(olds, news).catch(forceUpdate);
    const mayRelease = isDeploy && (olds.autoRelease || news.autoRelease);
    const failure = mayRelease && now.hosts && (await holdOff({ ...news.login, hosts: now.hosts }).catch(Failure.from));
    return failure ? refusal("autoRelease", failure.message) : { inputs: checked({ ...news, ...now }) };
  },
  async diff(_id, olds, news) {
    if (isBeingAsked(news)) {
      if (isKnown(news.source)) return { changes: false };
      requireReason(`The slice "${olds.name}"`, pathOfSlice(olds), `${olds.component}-${olds.index}`);
      return { changes: true, replaces: ["source"] };
    }
    const replaces = replacing(olds, news);
    if (replaces.length > 0) return { changes: true, replaces };
    if (news.flag) return { changes: news.flag !== olds.flag };
    const keys = [
      "api",
      "google",
      "zone",
      "name",
      "shape",
      isReview() ? "pinHostKeys" : "hosts",
      "login",
      "settings",
      "authorize",
      "ownKey",
      "autoRelease",
      "stack",
    ] as const;
    const edits = changed(olds, { ...news, google: storable(news.google) }, keys);
    return { changes: edits.length > 0 || (news.incarnation !== undefined && !isSameIncarnation(olds, news)) };
  },
  create: async (inputs) => ({ id: "ready", outs: await explained({}, inputs) }),
  update: async (_id, olds, news) => ({ outs: await explained(olds, news) }),
  async delete(_id, props) {
    if (props.autoRelease && (await outlivesItsLimits(props, props.stack))) await leaveAlone(props);
    if (props.leavesToProvider) await guardFirstNode(props);
    if (props.borrowed) await withdraw(props);
  },
};
