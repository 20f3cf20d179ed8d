import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Reads from /proc, where anything may vanish meanwhile. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function allProcesses(): number[] {
  return readdirSync("/proc").map(Number).filter(Boolean);
}

function parentOf(pid: number): number {
  return Number(attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)?.split(" ")[1]) ?? 0);
}

/** The one of `ancestors` that a process is, or descends from. */
export function ancestorAmong(pid: number, ancestors: ReadonlySet<number>): number | undefined {
  for (let at = pid; at > 1; at = parentOf(at)) if (ancestors.has(at)) return at;
  return undefined;
}

/** Signals all that runs on some hosts: their SSH servers' descendants, and whatever has left those behind. */
export function signalHosts(roots: readonly string[], servers: ReadonlySet<number>, signal: NodeJS.Signals): void {
  const marked = new Set(roots);
  const onHost = (pid: number) => {
    const environment = attempt(() => readFileSync(`/proc/${pid}/environ`, "utf8")) ?? "";
    const root = /(?:^|\0)PULUMI_TPU_ROOT=([^\0]*)/.exec(environment)?.[1] ?? "";
    return marked.has(root) || (servers.size > 0 && ancestorAmong(pid, servers));
  };
  // One of them may start another meanwhile, as a start-up script does, so the search is repeated.
  const signalled = new Set<number>();
  for (let count = -1; count < signalled.size;) {
    count = signalled.size;
    for (const pid of allProcesses().filter((pid) => !signalled.has(pid) && onHost(pid))) {
      signalled.add(pid);
      attempt(() => process.kill(pid, signal));
    }
  }
}

/** The process that has connected from a port of 127.0.0.1. */
export function processAtPort(port: number): number | undefined {
  const local = `0100007F:${port.toString(16).toUpperCase().padStart(4, "0")}`;
  const rows = readFileSync("/proc/net/tcp", "utf8")
    .split("\n")
    .map((row) => row.trim().split(/\s+/));
  const sockets = rows.filter((row) => row[1] === local).map((row) => `socket:[${row[9]}]`);
  const holds = (pid: number) => (fd: string) =>
    sockets.includes(attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? "");
  return allProcesses().find((pid) => attempt(() => readdirSync(`/proc/${pid}/fd`))?.some(holds(pid)));
}
