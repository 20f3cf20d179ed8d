// What there is to say about a slice, above all when it bills and should not.
import { describeSeconds, secondsSince } from "../../catalog/amounts";
import { pulumiCommand } from "../../catalog/commands";
import { isBilling } from "../../google/slices/bills";
import { limitsIn } from "../../google/slices/first-boot";
import { publishedBy } from "../../google/slices/services";
import { HEARTBEAT_SECONDS, type ReleaseTarget } from "../../remote/auto-release";
import { troubleOf } from "../slice-trouble";
import type { LiveSlice } from "../stack-slices";
import type { Note } from "./report";

/** What the daemon of `autoRelease` last published. `refusal` is the kind of fault with which Google refused it. */
interface Heartbeat {
  readonly at: number;
  readonly refusal?: string | null;
}

interface Circumstances {
  readonly stack: string | undefined;
  readonly isDeploying: boolean;
  readonly isProven: boolean;
  readonly heartbeat?: Heartbeat;
}

/** Longer than a release takes to begin. */
const LATE_SECONDS = 300;

/** Undefined for a daemon that publishes none. */
export async function readHeartbeat({ state, record, backend }: LiveSlice): Promise<Heartbeat | undefined> {
  if (state !== "ready" || !record?.outputs?.releases || !backend) return undefined;
  const read = publishedBy(backend, 0).then(([found]) => JSON.parse(found?.["auto-release"] ?? "") as Heartbeat);
  return read.catch(() => undefined);
}

export function notesOn(slice: LiveSlice, circumstances: Circumstances): Note[] {
  const { stack, isDeploying } = circumstances;
  const { state, unread, release } = slice;
  const trouble = state === "booting" ? undefined : troubleOf(slice, stack);
  const isIntended = ["parked", "queued", "releasing", "released"].includes(state) && release?.reason !== "untaken";
  const faults = [leftOver(slice, circumstances), limitNotHeld(slice, circumstances)];
  const extras = extrasOf(slice, stack);
  return [
    ...(unread && state !== "unknown" ? [{ text: unread.message, wrong: false }] : []),
    ...(trouble ? [{ text: trouble.message, wrong: !isIntended }] : []),
    ...(extras ? [{ text: extras, wrong: !isDeploying }] : []),
    ...faults.flatMap((fault) => (fault ? [{ text: `The slice "${slice.name}" ${fault}`, wrong: true }] : [])),
  ];
}

function extrasOf({ name, extras = [] }: LiveSlice, stack: string | undefined): string | undefined {
  const places = extras.map((one) => `${one.place.zone}, where it ${isBilling(one) ? "bills" : "can come to bill"}`);
  const fix = `Unless a deploy is running, run \`${pulumiCommand(stack, "up")}\`, which keeps one.`;
  return places[0] && `The slice "${name}" is also asked for in ${places.join(", and in ")}.\n${fix}`;
}

/** What a deploy has left half done. */
function leftOver({ state, status, ready, component }: LiveSlice, { stack, isDeploying, isProven }: Circumstances) {
  if (isDeploying || !status || component.type !== "tpu:index:TpuVm") return undefined;
  const [up, destroy] = ["up", "destroy"].map((word) => `\`${pulumiCommand(stack, word)}\``);
  const limits = limitsIn(status.settings);
  if (state === "queued" && limits?.spare && limits.spare.from * 1000 <= Date.now())
    return `waits for no deploy, and is not meant to stay in the queue.\nFix: Run ${up} or ${destroy}.`;
  if (state !== "ready") return undefined;
  const { runtime, verify } = (component.inputs ?? {}) as { runtime?: unknown; verify?: { enabled?: boolean } };
  if (runtime !== false && verify?.enabled !== false && !isProven)
    return `bills, but is not proven.\nFix: Run ${up}, which proves it or says why it cannot.`;
  const isTaken = ready && !ready.pendingReplacement && (limits?.isTaken ?? !limits);
  return isTaken ? undefined : `bills, but no deploy has taken it.\nFix: Run ${up} or ${destroy}.`;
}

/** Why `autoRelease` does not end its bill. */
function limitNotHeld({ state, status, ready }: LiveSlice, { stack, heartbeat }: Circumstances): string | undefined {
  if (!status || status.death || state === "queued" || state === "releasing") return undefined;
  const toEnd = `To end its bill now, run \`${pulumiCommand(stack, "destroy")}\`.`;
  const { endsAt = Infinity, role } = (
    ready?.pendingReplacement ? {} : (ready?.outputs?.releaseTarget ?? {})
  ) as Partial<ReleaseTarget>;
  if (heartbeat?.refusal) {
    const fix = `Give the hosts' account ${role ?? "its role"} and roles/logging.logWriter, and a way to Google's APIs.`;
    return `is held up in giving itself back, as Google refuses its hosts or cannot be reached.\nFix: ${fix} ${toEnd}`;
  }
  const [late, silent] = [secondsSince(endsAt * 1000), heartbeat ? secondsSince(heartbeat.at * 1000) : 0];
  if (late > LATE_SECONDS)
    return `still bills ${describeSeconds(late)} after autoRelease.afterSeconds. Its hosts may all be down.\nFix: ${toEnd}`;
  if (silent <= 3 * HEARTBEAT_SECONDS) return undefined;
  return `has a worker 0 that has been silent for ${describeSeconds(silent)}. With no living host, autoRelease cannot act.\nFix: ${toEnd}`;
}
