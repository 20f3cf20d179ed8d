// `Ready`'s part in `autoRelease`: it tells the hosts what to delete, holds them off during a deploy, and turns it off.
import { setTimeout as sleep } from "node:timers/promises";
import { describeSeconds, secondsSince } from "../../catalog/amounts";
import type { SliceStatus } from "../../google/slices/backend";
import { releaseTarget } from "../../google/slices/first-boot";
import { MARGIN_SECONDS, type ReleaseRules, type ReleaseTarget } from "../../remote/auto-release";
import type { Login } from "../../remote/request";
import { NO_TIME_LIMIT, runAgent } from "../../remote/run-agent";
import { StepFailure } from "../../remote/step-failure";
import { lifecycleKind } from "../../state/lifecycle-types";
import { savedResources } from "../common/engine";
import { connect } from "../common/provider";
import { thisRun } from "../common/run-record";
import { backendOf, pathOfSlice, placeOf, type SliceRef } from "./slice-ref";

const REDIAL_SECONDS = 2;

/** By worker 0's address and key. */
const holds = new Map<string, Promise<void>>();

export async function targetOf(ref: SliceRef, { afterSeconds }: ReleaseRules): Promise<ReleaseTarget> {
  const { settings, since = "", limitSeconds, queuedAs } = await backendOf(ref).observe();
  const end = afterSeconds && {
    endsAt: Math.floor(Date.parse(since) / 1000) + afterSeconds,
    endsByGoogle: limitSeconds === afterSeconds,
  };
  return { ...releaseTarget(connect(ref.google), placeOf(ref), settings, queuedAs), ...end };
}

/** Why a living slice cannot take a new `afterSeconds`, if that would end it at once. */
export function objectionToLimit(
  name: string,
  { phase, since }: SliceStatus,
  afterSeconds: number,
): string | undefined {
  const age = since && phase !== "queued" ? secondsSince(since) : 0;
  if (afterSeconds - age > Math.min(MARGIN_SECONDS, afterSeconds / 10)) return undefined;
  return (
    `autoRelease.afterSeconds ${afterSeconds} would end the slice "${name}" at once, as it counts from when the machines ` +
    `began to run, ${describeSeconds(age)} ago. Add the time that it is still to run to ${Math.ceil(age)}. To end it now, set slices to 0.`
  );
}

/**
 * Keeps a session open on worker 0 for as long as this process lives, which is until the deploy ends, however it ends.
 * It throws if the slice is already giving itself back. A host that cannot be reached is for the steps to report.
 */
export function holdOff(login: Login): Promise<void> {
  const hosts = login.hosts.slice(0, 1);
  const key = JSON.stringify(hosts);
  const request = { step: "hold", title: "Holding autoRelease off", timeoutSeconds: NO_TIME_LIMIT } as const;
  const hold = async (onHeld: () => void) => {
    const args = { begins: true };
    const onMessage = () => ((args.begins = false), onHeld());
    for (;;) {
      await runAgent({ ...login, hosts }, { ...request, args }, { onMessage }).catch((error: unknown) => {
        if (error instanceof StepFailure) throw error;
      });
      onHeld();
      await sleep(REDIAL_SECONDS * 1000, undefined, { ref: false });
    }
  };
  if (!holds.has(key)) holds.set(key, new Promise((resolve, reject) => hold(() => resolve()).catch(reject)));
  return holds.get(key) as Promise<void>;
}

/**
 * Whether a slice that `Ready` is leaving goes on with no `autoRelease`. Any other keeps its daemon, which then ends the bill
 * even if its deletion fails. An earlier release saved no `stack`.
 */
export async function outlivesItsLimits(ref: SliceRef, stack: string | undefined): Promise<boolean> {
  const path = pathOfSlice(ref);
  const { fate, releases } = thisRun.at(path);
  if (!stack || (fate === "stays" && !releases)) return true;
  const saved = (await savedResources(stack)) ?? [];
  return saved.some(
    ({ type, outputs }) => lifecycleKind(type) === "Retention" && outputs?.path === path && outputs.retained,
  );
}

export async function turnOff(login: Login): Promise<void> {
  await runAgent(login, { step: "auto_release_off", title: "Turning autoRelease off", args: {}, timeoutSeconds: 120 });
}
