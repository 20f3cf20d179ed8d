// What the engine knows and does not tell a provider: its command line, and other resources' state.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { exportStack, type StateResource } from "../../state/stack";

/** A process's parent and its command line, as `PID COMMAND`. */
function describeProcess(pid: number): string {
  const ask = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: "utf8", stdio: "pipe" });
  if (process.platform === "win32") {
    const query = `Get-CimInstance Win32_Process -Filter ProcessId=${pid} | % { $_.ParentProcessId; $_.CommandLine }`;
    return ask("powershell", "-NoProfile", "-Command", query);
  }
  if (process.platform !== "linux") return ask("ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", String(pid));
  const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return `${parent} ${readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")}`;
}

/** A launcher script may stand between the engine and this process. Empty if no engine is found. */
function findEngine(pid: number, launchers = 3): string {
  try {
    const [, parent, line = ""] = /^\s*(\d+)\s+(.*)/s.exec(describeProcess(pid)) ?? [];
    if (/(^|[\\/"])pulumi(\.exe)?"?\s/.test(line)) return line;
    return launchers > 0 ? findEngine(Number(parent), launchers - 1) : "";
  } catch {
    return "";
  }
}

let commandLine: string | undefined;

/** The engine's flags. It takes each of them from a variable too. */
function flags(): string {
  const options = Object.entries(process.env).filter(([name, value]) => name.startsWith("PULUMI_OPTION_") && value);
  const spelled = options.map(([name, value]) => `--${name.slice(14).toLowerCase().replaceAll("_", "-")} ${value}`);
  return [(commandLine ??= findEngine(process.ppid)), ...spelled, ""].join(" ");
}

/** Whether the run covers only part of the stack, so that a resource may go unchecked and yet stay. */
export function isTargeted(): boolean {
  return /\s(-t|--(target|target-replace|exclude)[\s=]|--exclude-protected)/.test(flags());
}

/** The engine's command, such as `up` or `destroy`. Undefined if its command line cannot be read. */
export function engineCommand(): string | undefined {
  const [, word] = /\s(up|update|preview|pre|refresh|watch|import|destroy|down|dn)\s/.exec(flags()) ?? [];
  return word === "down" || word === "dn" ? "destroy" : word;
}

/** The values of a flag that may be repeated or have commas, such as `policy-pack`. `flag` is a pattern. */
export function flagValues(flag: string): string[] {
  return flags()
    .split(new RegExp(`\\s--${flag}[\\s=]`))
    .slice(1)
    .flatMap((rest) => (rest.split(/\s-/)[0] ?? "").split(","))
    .map((value) => value.replace(/^[\s"]+|[\s"]+$/g, ""));
}

/** Whether the user has asked with `--replace` for the resource of this name, by its URN or by a pattern. */
export function asksToReplace(name: string): boolean {
  return flagValues("(?:target-)?replace").some((pattern) => picks(pattern, name));
}

/**
 * Whether the end of a URN or a pattern picks a name, by Pulumi's rule that `*` stops at a colon and `**` does not. A
 * provider cannot see types, so a pattern that ends in nothing but stars picks no name.
 */
export function picks(pattern: string, name: string): boolean {
  const end = pattern.split("::").at(-1) ?? "";
  const parts = end.split(/(\*+)/).map((part) => (part[0] === "*" ? (part[1] ? ".*" : "[^:]*") : escape(part)));
  return /[^*]/.test(end) && new RegExp(`^${parts.join("")}$`).test(name);
}

const escape = (text: string) => text.replace(/\W/g, "\\$&");

const exported = new Map<string, Promise<StateResource[] | undefined>>();

/** A stack's state as it was when first asked for, by default with its secrets encrypted. Undefined if it cannot be read. */
export function savedResources(stack: string, showSecrets = false): Promise<StateResource[] | undefined> {
  const key = `${showSecrets} ${stack}`;
  exported.set(key, exported.get(key) ?? exportStack(stack, showSecrets).catch(() => undefined));
  return exported.get(key) as Promise<StateResource[] | undefined>;
}
