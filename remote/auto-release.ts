// A slice that gives itself back: what its hosts are told, and what they leave behind to say why it went.

export interface ReleaseRules {
  readonly whenDone: boolean;
  readonly idleSeconds?: number;
  readonly afterSeconds?: number;
}

/** Where a host writes to Cloud Logging. */
export interface LogPlace {
  readonly logUrl: string;
  readonly logName: string;
}

// agent/autorelease/ has the next four too, as the daemon of a first boot goes without the catalogue.
/** Jobs are stopped this long, and their `stopSeconds`, before Google's own limit. */
export const MARGIN_SECONDS = 60;
/** What is left of a slice goes once a joined slice or a host has been dead so long, with no recovery begun. */
export const LOST_SECONDS = 1800;
/** Under `whenDone`, a slice whose jobs can never end goes after so long idle. */
export const ABANDONED_SECONDS = 3600;
/** How often each host shows through Google that its daemon lives. */
export const HEARTBEAT_SECONDS = 300;

/** A slice that nobody chose to wait for goes if no deploy has come within `bootTimeoutSeconds` and this long. */
export const SPARE_SECONDS = 600;

/** What a host needs in order to delete one slice. Times are in seconds since 1970. */
export interface ReleaseTarget extends LogPlace {
  readonly name: string;
  readonly deleteUrl: string;
  /** The role that lets it. */
  readonly role: string;
  /** These two tell the log's entry for this slice from those for its predecessors. */
  readonly claim: string;
  readonly lease: string;
  /** When `afterSeconds` have passed, and whether Google then ends it too. */
  readonly endsAt?: number;
  readonly endsByGoogle?: boolean;
}

export interface AutoReleaseArgs {
  readonly rules: ReleaseRules;
  /** Joined slices go together. Worker 0 is on the first. */
  readonly targets: readonly ReleaseTarget[];
}

/** What a slice's metadata tells its hosts at their first boot. */
export interface FirstBootLimits {
  readonly target: ReleaseTarget;
  readonly rules?: ReleaseRules;
  readonly bootSeconds: number;
  /** If it boots from this time on, nobody has chosen to wait for it, and it goes after so many idle seconds. */
  readonly spare?: { readonly from: number; readonly seconds: number };
  readonly isTaken?: boolean;
}

const REASONS = {
  done: "every job was done",
  failed: "a job had failed for good, and no other was left to run",
  idle: "it had been idle for autoRelease.idleSeconds",
  time: "autoRelease.afterSeconds had passed",
  lost: "a host or a joined slice was dead, and no recovery had begun",
  abandoned:
    "it was idle, and its jobs could never end: its last deploy had failed, they were gone, or one never started",
  untaken: "no deploy had come to take it",
  budget: "`watch --budget` was used up",
};

/** Why a slice has given itself back. */
export interface Release {
  readonly reason: keyof typeof REASONS;
  /** In ISO 8601. */
  readonly at: string;
  /** The services that had ended by themselves, by their tokens and by their runs. */
  readonly services: Readonly<Record<string, "done" | "failed">>;
}

/** Undefined for an entry that takes an earlier one back. Whoever may write to the project's logs may have written it. */
export function releaseIn(payload: Readonly<Record<string, unknown>>, at: string): Release | undefined {
  const reason = (Object.keys(REASONS) as Release["reason"][]).find((known) => known === payload.reason);
  const ended = Object.entries(payload.services ?? {}).filter(([, state]) => state === "done" || state === "failed");
  return reason && { reason, at, services: Object.fromEntries(ended) };
}

/** What follows the slice's name. */
export function describeRelease({ reason, at }: Release): string {
  const verb = reason === "budget" ? "was given back" : "gave itself back";
  return `${verb} on ${at.slice(0, 10)} at ${at.slice(11, 16)} UTC, as ${REASONS[reason]}.`;
}
