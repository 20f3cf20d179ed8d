// A project with a `TpuWatcher`, and what Google would show of that.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { sentMessages } from "../../dist/sandbox/cloud/alerts";
import { vmsOf } from "../../dist/sandbox/vms/service";
import { Project, until } from "./project";

/** Its state is in a bucket, and its passphrase is a canary. */
export async function watchedProject(program = ""): Promise<Project> {
  const project = await Project.open(program, undefined, { inBucket: true });
  delete project.sandbox.env.PULUMI_OPTION_SECRETS_PROVIDER;
  project.sandbox.env.PULUMI_CONFIG_PASSPHRASE = "passphrase-canary";
  return project;
}

export const instanceOf = ({ cloud }: Project): any =>
  Object.values(cloud.table("instances")).find(({ name }) => name.startsWith("tpu-watcher-"));

export const vmOf = (project: Project) => vmsOf(project.cloud).get(instanceOf(project)?.id);

export const mailsOf = ({ cloud }: Project) => sentMessages(cloud);

/** The names of the locks that the stack has. */
export function locksOf({ cloud }: Project): string[] {
  const locks = readdirSync(join(cloud.dir, "backend/.pulumi"), { recursive: true }).map(String);
  return locks.filter((path) => /^locks\/.*\.json$/.test(path));
}

/** Follows the watcher's log. The function waits for an event after the last one that it gave. */
export function followWatcher(project: Project): (event: string, state?: string) => Promise<any> {
  const lines = () =>
    project.cloud
      .table<any[]>("_logs")
      .entries.flatMap(({ labels, jsonPayload }) => (labels?.watcher ? jsonPayload : []));
  let at = 0;
  return async (event, state) => {
    const index = () => lines().findIndex((one, place) => place >= at && one.event === event && one.state === state);
    await until(() => index() >= 0, 900).catch(() => undefined);
    const all = lines().map(({ message }) => message);
    if (index() < 0) throw new Error(`There was no "${event}" in:\n${all.join("\n")}`);
    return lines()[(at = index() + 1) - 1];
  };
}

/** The path of the watcher's snapshot in its bucket. */
export function snapshotOf(project: Project): string {
  const folder = join(project.cloud.dir, "buckets", instanceOf(project).name, "snapshots");
  return join(folder, readdirSync(folder)[0]);
}

/** All that somebody can read who has neither the stack's key nor the watcher's secret. */
export function publicText(project: Project): string {
  const { cloud } = project;
  const tables = ["instances", "nodes", "alertPolicies", "_logs", "_messages"].map((kind) => cloud.table(kind));
  const sign = readFileSync(join(cloud.dir, "buckets", instanceOf(project).name, "sign.json"));
  return [JSON.stringify(tables), gunzipSync(readFileSync(snapshotOf(project))), sign, project.stateText()].join("\n");
}

/** A server on loopback that keeps what is posted to it. */
export async function webhookServer() {
  const posts: any[] = [];
  const server = createServer(async (request, response) => {
    posts.push(await json(request));
    response.writeHead(request.url === "/hook-canary" ? 200 : 404, { connection: "close" }).end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = server.address() as AddressInfo;
  return { posts, port, url: `http://127.0.0.1:${port}/hook-canary` };
}
