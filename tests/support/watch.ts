import { CLI, until, type Project } from "./project";

const running: ReturnType<Project["start"]>[] = [];

export async function endWatches(): Promise<void> {
  for (const { child, ended } of running.splice(0)) await (child.kill(), ended);
}

/** A watch in the background. `next` waits for an event after the last one that it gave. */
export function startWatch(project: Project, ...args: string[]) {
  const started = project.start(process.execPath, CLI, "watch", "--json", "--interval", "0.5", ...args);
  running.push(started);
  let [printed, at] = ["", 0];
  started.child.stdout!.on("data", (data) => (printed += data));
  const events = () => (printed.match(/.*\n/g) ?? []).map((line) => JSON.parse(line));
  const next = async (event: string, state?: string) => {
    const index = () => events().findIndex((one, place) => place >= at && one.event === event && one.state === state);
    await until(() => index() >= 0 || started.child.exitCode !== null, 600).catch(() => undefined);
    if (index() < 0) throw new Error(`There was no "${event}" in:\n${printed}`);
    return events()[(at = index() + 1) - 1];
  };
  return { ...started, next, events };
}
