// The limits that a slice has from its first boot. They go in its metadata, with a start-up script that stands in front of
// the user's. agent/autorelease/first_boot.py is the other end.
import { SPARE_SECONDS, type FirstBootLimits, type ReleaseRules, type ReleaseTarget } from "../../remote/auto-release";
import { AGENT_COMMAND, bundleFor } from "../../remote/bundle";
import { logPlaceOf } from "../logging";
import type { Google } from "../client";
import { CLAIM_LABEL } from "../owners";
import { howToDelete } from ".";
import type { NodeSettings, SlicePlace } from "./backend";
import { LEASE_LABEL } from "./owners";

const SCRIPT = "startup-script";
const USERS_SCRIPT = "pulumi-tpu-startup-script";
const LIMITS = "pulumi-tpu-limits";
export const OWN_KEYS = [USERS_SCRIPT, LIMITS];

type Metadata<Value = string> = Readonly<Record<string, Value>>;

const ownScript = () =>
  `#!/bin/sh\n# Written by pulumi-tpu. It sets the limits in ${LIMITS}, and then runs ${USERS_SCRIPT}.\n` +
  `${AGENT_COMMAND} <<'END'\n${bundleFor("firstBoot")}\nEND\n`;

/** `queuedAs` is the name of the request that the slice came from, if any. */
export function releaseTarget(
  google: Google,
  place: SlicePlace,
  { labels }: NodeSettings,
  queuedAs?: string,
): ReleaseTarget {
  return {
    name: place.name,
    ...howToDelete(google, place, queuedAs),
    ...logPlaceOf(google, place.project),
    claim: labels?.[CLAIM_LABEL] ?? "",
    lease: labels?.[LEASE_LABEL] ?? "",
  };
}

export interface FirstBootTerms {
  readonly rules?: ReleaseRules;
  readonly bootSeconds: number;
  /** For how long from now the user has chosen to leave it in a queue. Unset if Google ends that wait. */
  readonly keptSeconds?: number;
}

/** As JSON, for `withFirstBoot`. */
export function limitsFor(target: ReleaseTarget, { rules, bootSeconds, keptSeconds }: FirstBootTerms): string {
  const from = keptSeconds ? Math.ceil(Date.now() / 1000) + keptSeconds : 0;
  const spare = keptSeconds === undefined ? undefined : { from, seconds: bootSeconds + SPARE_SECONDS };
  return JSON.stringify({ target, rules, bootSeconds, spare } satisfies FirstBootLimits);
}

export function withFirstBoot<Value>(metadata: Metadata<Value> = {}, limits: Value, script = ownScript()) {
  const { [SCRIPT]: users, ...rest } = metadata;
  return { ...rest, ...(users && { [USERS_SCRIPT]: users }), [SCRIPT]: script, [LIMITS]: limits };
}

/** The metadata as the user gave it. */
export function withoutFirstBoot(metadata: Metadata = {}): Metadata {
  const { [LIMITS]: limits, [USERS_SCRIPT]: users, [SCRIPT]: _own, ...rest } = metadata;
  return limits ? { ...rest, ...(users && { [SCRIPT]: users }) } : metadata;
}

/** It reads no other key, as a policy may not look at a value that a preview does not know. */
export function usersScriptIn(metadata: Metadata = {}): string | undefined {
  return metadata[LIMITS in metadata ? USERS_SCRIPT : SCRIPT];
}

export function limitsIn({ metadata }: NodeSettings): FirstBootLimits | undefined {
  return metadata?.[LIMITS] ? (JSON.parse(metadata[LIMITS]) as FirstBootLimits) : undefined;
}

/**
 * The metadata of a slice that a deploy has taken, from what it `has` and what the user's is to be. Without `autoRelease`
 * nothing of the first boot is left. With it the script stays, as the deploy may never get to set its own daemon up.
 */
export function onceTaken(has: NodeSettings, users: Metadata, rules: ReleaseRules | undefined): Metadata {
  const { target, bootSeconds = 0 } = limitsIn(has) ?? {};
  if (!target || !rules) return users;
  const { whenDone, idleSeconds, afterSeconds } = rules;
  const limits: FirstBootLimits = {
    target,
    rules: { whenDone, idleSeconds, afterSeconds },
    bootSeconds,
    isTaken: true,
  };
  return withFirstBoot(users, JSON.stringify(limits), has.metadata?.[SCRIPT]);
}
