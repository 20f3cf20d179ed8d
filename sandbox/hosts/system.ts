// Stand-ins for what a host cannot really run, as it is only a process of this machine. They come first on its PATH.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { libtpuPython } from "../tools/libtpu";
import { ASSETS, run, shellWord } from "../tools/programs";
import { write } from "./hardware";

const SESSIONS = "run/systemd/sessions";
const SHUTDOWN_SECONDS = 30;
const GCSFUSE = `#!/bin/sh
[ "$1" = --help ] && exec echo "--implicit-dirs --metadata-cache-negative-ttl-secs --only-dir --rename-dir-limit"
echo "gcsfuse is simulated only as a mount unit" >&2
exit 1
`;
/** With nothing in its place, a host would find this machine's own Docker. */
const NO_DOCKER = '#!/bin/sh\necho "docker: command not found" >&2\nexit 127\n';
/** Lists the sessions, or shows the state of those that are named. */
const LOGINCTL = `cd "$PULUMI_TPU_ROOT/${SESSIONS}"
if [ "$1" = list-sessions ]; then exec ls; fi
for word; do case "$word" in [0-9]*) cat "$word" || exit 1;; esac; done`;

/** `programs` is the folder with the image's Python. */
export async function installSystem(root: string, programs: string, lacksDocker = false): Promise<void> {
  const python = (name: string, ...args: string[]) =>
    [join(programs, "python3"), "-SB", join(ASSETS, `hosts/programs/${name}.py`), ...args].map(shellWord).join(" ");
  const scripts = {
    systemctl: `exec ${python("systemctl")} "$@"`,
    journalctl: 'for last; do :; done\ntail -n 8 "$PULUMI_TPU_ROOT/run/systemd/${last#*=}.journal" 2>/dev/null',
    loginctl: LOGINCTL,
    poweroff: 'exec /usr/bin/curl --silent --noproxy "*" "http://$GCE_METADATA_HOST/power-off"',
    docker: `exec ${python("docker", dirname(await libtpuPython()))} "$@"`,
    "apt-get": `exec ${python("apt_get")} "$@"`,
    // Google's signing key is answered here, so that no host asks Google for it.
    curl: `case "$*" in *packages.cloud.google.com*) echo "simulated key";; *) exec /usr/bin/curl "$@";; esac`,
  };
  for (const [name, script] of Object.entries(scripts))
    write(join(root, "usr/local/bin", name), `#!/bin/sh\n${script}\n`, 0o755);
  if (lacksDocker && !existsSync(join(root, "var/lib/apt/docker.io"))) {
    const docker = join(root, "usr/local/bin/docker");
    write(join(root, "var/cache/apt/docker"), readFileSync(docker, "utf8"), 0o755);
    write(docker, NO_DOCKER);
  }
  write(join(root, "var/cache/apt/gcsfuse"), GCSFUSE, 0o755);
  rmSync(join(root, SESSIONS), { recursive: true, force: true });
  mkdirSync(join(root, SESSIONS), { recursive: true });
}

/** Does logind's work for one connection. Gives the way to end the session. */
export function startSession(root: string, id: number): () => void {
  const path = join(root, SESSIONS, String(id));
  write(path, "active\n");
  return () => rmSync(path, { force: true });
}

/** Starts the units that are enabled, as a boot does. */
export async function startUnits(root: string, env: Record<string, string>): Promise<void> {
  if (!existsSync(join(root, "etc/systemd/system/multi-user.target.wants"))) return;
  await run(join(root, "usr/local/bin/systemctl"), ["boot"], { env });
}

/** Stops the services, as systemd does at Google's soft off. It gives up when the power would go. */
export async function shutDown(root: string): Promise<void> {
  const options = { env: { PULUMI_TPU_ROOT: root, PATH: "/usr/bin:/bin" }, timeout: SHUTDOWN_SECONDS * 1000 };
  await promisify(execFile)(join(root, "usr/local/bin/systemctl"), ["poweroff"], options).catch(() => undefined);
}

/** Takes away the mounts whose disks have been detached. */
export function unplugMounts(root: string): void {
  const env = { PULUMI_TPU_ROOT: root, PATH: "/usr/bin:/bin:/usr/sbin:/sbin" };
  execFileSync(join(root, "usr/local/bin/systemctl"), ["unplug"], { env });
}
