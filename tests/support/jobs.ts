import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { google } from "./gke";
import type { Project } from "./project";

/** A path in the login user's home on a host. */
export function homePath(project: Project, path: string, worker = 0, node = project.nodes[0]): string {
  return join(project.hostRoot(worker, node), "home", node.metadata["ssh-keys"].split(":")[0], path);
}

/** A file in that home, or nothing if it is not there yet. */
export function homeFile(project: Project, path: string, worker = 0, node = project.nodes[0]): string {
  const file = homePath(project, path, worker, node);
  return existsSync(file) ? readFileSync(file, "utf8") : "";
}

export function serviceLog(project: Project, name: string, worker = 0): string {
  return homeFile(project, `.pulumi-tpu/services/${name}/log`, worker);
}

/** Whether a process exists and has not ended. */
export function isAlive(pid: number | string): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** Every process on the sandbox's hosts. */
export function processesOf({ cloud }: Project): { pid: string; root: string; command: string; env: string[] }[] {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const env = readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
      const root = env.find((entry) => entry.startsWith(`PULUMI_TPU_ROOT=${cloud.dir}/`))?.split("=")[1];
      const command = readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
      return root ? [{ pid, root, command, env }] : [];
    } catch {
      return [];
    }
  });
}

/** A service's command that does nothing, in a way that `copiesOf` can count. */
export const IDLE = '["sleep", "86399"]';

/** Spares a service that never takes the chips its minute's wait in a runtime. A release has no such wait. */
export const SOON = process.env.TEST_RELEASE ? "" : "readiness: { seconds: 1 }";

/** The running copies of `IDLE`, with the node that each is on and its variable JOB. */
export function copiesOf(project: Project): { pid: string; node: string; job?: string }[] {
  const copies = processesOf(project).filter(({ command }) => command.startsWith("sleep 86399"));
  return copies.map(({ pid, root, env }) => ({
    pid,
    node: project.nodes
      .find((node) => project.hostRoot(0, node) === root)
      ?.name.split("/")
      .at(-1),
    job: env.find((entry) => entry.startsWith("JOB="))?.slice(4),
  }));
}

/** The units that are installed on a node's first host, without the part of a mount's name that is the sandbox's. */
export function unitsOn(project: Project, node = project.nodes[0]): string[] {
  const folder = join(project.hostRoot(0, node), "etc/systemd/system");
  const units = existsSync(folder) ? readdirSync(folder).filter((name) => /\.(service|mount)$/.test(name)) : [];
  return units.map((name) => name.replace(/.*-(home-\w+|mnt)-/, "").replaceAll("\\x2d", "-")).sort();
}

/** Makes a bucket as somebody outside the stack would, and gives the folder that holds its objects. */
export function bucketFolder(project: Project, name: string): string {
  const folder = join(project.cloud.dir, "buckets", name);
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** The same for a bucket that Cloud Storage's API is to know too. */
export async function makeBucket(project: Project, name: string): Promise<string> {
  await google(project, "POST", "storage/v1/b?project=sandbox-project", { name, location: "us-east5" });
  return bucketFolder(project, name);
}
