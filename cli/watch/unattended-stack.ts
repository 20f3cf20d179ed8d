// The watched stack on a `TpuWatcher`, where nobody is there to clear a lock or to press Ctrl-C.
import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { secondsSince } from "../../catalog/amounts";
import { Failure } from "../../catalog/faults/failure";
import { askPulumi, exportState, readHistory, type State } from "../../state/stack";
import { watcherIn } from "../../state/watcher-record";
import { locksOf, type Lock } from "../deploys";
import type { Copy } from "./copies";
import { ownAgent, WatchedStack, type BackendState } from "./stack";

const LOCK_POLL_SECONDS = 3;
/** A deploy that has saved nothing for so long no longer keeps the watcher on. */
const STALE_SECONDS = 3600;

const isOwn = (lock: Lock) => lock.hostname === hostname();

/** After a reboot another program may have the number of the one that took a lock. */
function isEngine({ pid }: Lock): boolean {
  try {
    return /pulumi\0up\0/.test(readFileSync(`/proc/${pid}/cmdline`, "utf8"));
  } catch {
    return false;
  }
}

export class UnattendedStack extends WatchedStack {
  private isRunningUp = false;

  /** `onOutdated` is called once the state has other orders than those with this mark. */
  constructor(
    name: string,
    private readonly mark: string,
    private readonly onOutdated: () => void,
  ) {
    super(name);
  }

  /** A deploy counts as running also between two of its operations, as the watcher must not go off in the middle of one. */
  override async read(): Promise<BackendState> {
    let saved = await super.read();
    if (!this.isRunningUp && (await this.clearOwnLock(saved))) saved = await super.read();
    if (!watcherIn(saved.resources, this.mark)) this.onOutdated();
    return saved.isDeploying || !(await this.isLocked(saved)) ? saved : { ...saved, isDeploying: true };
  }

  /** Whether a deploy has the stack, and has lately shown that it lives. */
  async isLocked(state: State): Promise<boolean> {
    const locks = await locksOf(state);
    if (locks === "service") return (await readHistory(this.name))[0]?.result === "in-progress";
    const isFresh = (time = "") => secondsSince(time) < STALE_SECONDS;
    return locks?.some(({ timestamp }) => isFresh(timestamp) || isFresh(state.savedAt)) ?? false;
  }

  /** `pulumi cancel` only takes a bucket's lock away. The engine would go on, and write over what the user does next. */
  override async up(copy: Copy, run: Parameters<WatchedStack["up"]>[1], signal: AbortSignal): Promise<void> {
    const [state, over] = [await exportState(this.name, false), new AbortController()];
    const cancelled = this.untilLockIsTaken(state, over.signal);
    this.isRunningUp = true;
    try {
      await Promise.race([super.up(copy, run, signal), cancelled]);
    } finally {
      this.isRunningUp = false;
      over.abort();
    }
  }

  /** Never settles unless that happens. */
  private async untilLockIsTaken(state: State, over: AbortSignal): Promise<void> {
    let held: Lock | undefined;
    for (let misses = 0; !over.aborted; await sleep(held && misses === 0 ? LOCK_POLL_SECONDS * 1000 : 250)) {
      const locks = await locksOf(state).catch(() => undefined);
      if (locks === "service") break;
      const own = locks?.find(isOwn);
      held = own ?? held;
      // An engine that ends by itself gives its lock up a moment before it has gone.
      misses = locks && !own && held && isEngine(held) ? misses + 1 : 0;
      if (misses < 5 || !held?.pid) continue;
      process.kill(held.pid, "SIGKILL");
      throw new Failure({ kind: "cancelled", evidence: "Somebody has cancelled the deploy." });
    }
    return new Promise(() => undefined);
  }

  /** Whether there was one, which a deploy of this machine's had left. `pulumi cancel` would clear everybody's in a bucket. */
  private async clearOwnLock(state: State): Promise<boolean> {
    const locks = await locksOf(state);
    if (locks !== "service") {
      const dead = locks?.filter((lock) => isOwn(lock) && !isEngine(lock)) ?? [];
      await Promise.all(dead.map((lock) => lock.remove?.()));
      return dead.length > 0;
    }
    const [last] = await readHistory(this.name);
    if (last?.result !== "in-progress" || last.environment["exec.agent"] !== ownAgent()) return false;
    await askPulumi("cancel", "--yes", "--stack", this.name);
    return true;
  }
}
