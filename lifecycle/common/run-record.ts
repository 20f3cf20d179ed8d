// What one provider learns during a run and another needs. All of a run's dynamic resources share one process, and the
// engine checks every resource that stays before it deletes any that does not. Nothing here can be an input instead: it is
// either needed by a delete, which gets only what was saved, or it would show as a change in the next preview.
import type { Placed } from "../hosts/placed";
import type { Winner } from "../slices/candidates";

/** What this run knows of one path: a slice's, a pool's or a cluster's in Google Cloud, or a component's URN. */
export interface PathRecord {
  /** The claim that asks for it. */
  readonly wantedBy?: { readonly urn: string; readonly title: string };
  /** What its claim has decided, and so what the preview has said. Unset until that has been checked. */
  readonly fate?: "stays" | "goes";
  /** Set for a slice that stays with a search: the claim's label, and the winner if this is the one and it is granted. */
  readonly search?: { readonly label: string; readonly winner?: Winner };
  /** Whether its claim has found nothing alive there, and whether it has found anything of its own, dead or alive. */
  readonly isDead?: boolean;
  readonly isOwn?: boolean;
  /** Set for a slice with `autoRelease`. */
  readonly releases?: boolean;
  /** Set when its search is replaced to catch up with a lease that an earlier deploy gave. */
  readonly hasNewLease?: boolean;
  /** Asks the slice's quota gate whether it can be made again, and gives the reason if not. */
  readonly shortage?: () => Promise<string | undefined>;
  /** Set for a slice that the program still logs in to. */
  readonly isInUse?: boolean;
  /** Set for what has left the stack and must not be deleted. */
  readonly isRetained?: boolean;
  /** Set for a node of format 1, which Google's provider deletes unless it is retained. */
  readonly isLeftToProvider?: boolean;
  /** The run in which the TpuJob with this URN has succeeded, if this deploy has deleted that JobSet. */
  readonly doneRun?: string;
  /** What the component with this URN has on hosts, and the token that it came into this run with, unless it is new. */
  readonly placed?: Placed & { readonly earlierToken?: string };
}

/** Only `check` and `delete` change it. The engine may call `diff` at any time, or never. */
class RunRecord {
  /** Whether a program has registered any resource of ours. */
  hasProgram = false;
  readonly paths = new Map<string, PathRecord>();

  at(path: string): PathRecord {
    return this.paths.get(path) ?? {};
  }

  /** All that the program has been seen to keep on hosts. */
  get placed(): NonNullable<PathRecord["placed"]>[] {
    return [...this.paths.values()].flatMap(({ placed }) => placed ?? []);
  }

  /** Gives the title of another claim that has asked for the path first. */
  want(path: string, urn: string, title: string): string | undefined {
    const { wantedBy = { urn, title } } = this.at(path);
    this.note(path, { wantedBy });
    return wantedBy.urn === urn ? undefined : wantedBy.title;
  }

  keep = (path: string, search?: PathRecord["search"]) => this.note(path, { fate: "stays", search });
  giveUp = (path: string) => this.note(path, { fate: "goes" });
  findDead = (path: string) => this.note(path, { isDead: true });
  findOwn = (path: string) => this.note(path, { isOwn: true });
  limit = (path: string) => this.note(path, { releases: true });
  renewLease = (path: string) => this.note(path, { hasNewLease: true });
  offerQuota = (path: string, shortage: PathRecord["shortage"]) => this.note(path, { shortage });
  use = (path: string) => this.note(path, { isInUse: true });
  retain = (path: string) => this.note(path, { isRetained: true });
  leaveToProvider = (path: string) => this.note(path, { isLeftToProvider: true });
  finish = (urn: string, doneRun: string) => this.note(urn, { doneRun });
  place = (urn: string, placed: PathRecord["placed"]) => this.note(urn, { placed });

  private note(path: string, news: PathRecord): void {
    this.paths.set(path, { ...this.at(path), ...news });
  }
}

export const thisRun = new RunRecord();
