import { describeSeconds, secondsSince } from "../catalog/amounts";
import { pulumiCommand, replaceCommand } from "../catalog/commands";
import { Failure } from "../catalog/faults/failure";
import { commandTo } from "../google/slices";
import { describeRelease, type Release } from "../remote/auto-release";
import { nameOf } from "../state/stack";
import type { LiveSlice } from "./stack-slices";

/** The command that replaces a slice, if the stack owns it. */
export function replacementOf({ component, index }: LiveSlice, stack: string | undefined): string | undefined {
  return component.type === "tpu:index:TpuVm" ? replaceCommand(stack, `${nameOf(component.urn)}-${index}`) : undefined;
}

/** Whether a failure says that a slice has no hosts just now, so that only a bucket can have its files. */
export function isHostless(error: unknown): error is Failure {
  const kinds = ["parked", "releasing", "released", "queued", "booting", "preemption", "gone"];
  return error instanceof Failure && kinds.includes(error.kind);
}

/** Why a slice cannot be used, and what to do about it. Undefined if it is ready. */
export function troubleOf(slice: LiveSlice, stack: string | undefined): Failure | undefined {
  const { name, state, status, place, component } = slice;
  const up = pulumiCommand(stack, "up");
  const trouble = (kind: string, what: string, fix?: string) =>
    new Failure({ kind, evidence: `The slice "${name}" ${what}`, fix });
  const isOwned = component.type === "tpu:index:TpuVm";
  const renew = isOwned ? `Run \`${up}\`, which makes a new one and sets it up.` : "Have its owner make it again.";
  switch (state) {
    case "ready":
      return undefined;
    case "parked":
      return trouble("parked", "is parked, and does not bill.", `Set slices to 1 or more, and run \`${up}\`.`);
    case "unknown":
      return slice.unread?.with({ subject: `The slice "${name}" cannot be read:` });
    case "releasing":
      return trouble(
        "releasing",
        "is giving itself back. It bills until its jobs have stopped and Google has deleted it.",
      );
    case "released": {
      const release = slice.release as Release;
      const fix = release.reason === "done" ? undefined : `To bring it back, run \`${up}\`.`;
      return trouble("released", `${describeRelease(release)} It does not bill.`, fix);
    }
    case "queued": {
      const age = status?.since ? ` for ${describeSeconds(secondsSince(status.since))}` : "";
      const expiry = status?.expires ? `, and expires in ${describeSeconds(-secondsSince(status.expires))}` : "";
      const fix = `\`${up}\` waits for it and sets it up. \`${pulumiCommand(stack, "destroy")}\` gives it up.`;
      const why = status?.obstacle ? `\nGoogle says: ${status.obstacle.parts.evidence}` : "";
      const limit = slice.backend?.waitsForEver ? ", and only a running deploy ends its wait" : "";
      return trouble(
        "queued",
        `has been queued${age}${expiry}.${why}\nIt bills as soon as Google grants it${limit}.`,
        fix,
      );
    }
    case "booting":
      return trouble("booting", `is booting (${status?.state}).`, `Wait a few minutes, or run \`${up}\`, which waits.`);
    case "unhealthy": {
      const replace = isOwned ? `run \`${replacementOf(slice, stack)}\`` : "tell its owner";
      const fix = `Run \`${up}\`, which waits for it. If it stays so, ${replace}.`;
      return trouble("unhealthy", `is unhealthy (${status?.state}), and still bills.`, fix);
    }
    case "stopped":
      return trouble("stopped", "is stopped.", `Run \`${place && commandTo("start", place)}\`.`);
    case "preempted":
      return trouble("preemption", "is preempted. Its hosts' files are lost.", renew);
    case "gone":
      if (status?.stillBills)
        return trouble("gone", `is dead, and still bills.\n${status.death?.parts.evidence}`, renew);
      return trouble("gone", `is gone, or was never made.${status ? `\n${status.death?.parts.evidence}` : ""}`, renew);
  }
}
