// The faults that live on a host. Each is made for real, as a process, a file or a file system.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Fault } from "../cloud/cloud";
import { SandboxError } from "../say";
import { cached } from "../tools/cache";
import { ASSETS, run } from "../tools/programs";
import { SHARED_CACHES, uv } from "../tools/python";
import { fitChips, write, type Chips } from "./hardware";

const TRAINING_RUN = "import simulated_chip, sys\nsimulated_chip.take()\nprint(flush=True)\nsys.stdin.read()\n";

/** Lays a small file system over a host's home and /tmp, fills it, and runs a command on it. */
const ON_FULL_DISK = `set -e; cd "$0"; mount -t tmpfs -o size=64k none var/full
for dir in home tmp; do
  mkdir var/full/$dir var/full/$dir.work
  mount -t overlay -o lowerdir=$dir,upperdir=var/full/$dir,workdir=var/full/$dir.work none $dir
done
cat /dev/zero >var/full/syslog 2>/dev/null || exec "$@"`;
/** The same with room, over the home folders alone. It says when it is ready, and keeps the mounts for others to enter. */
const SMALL_DISK = `set -e; cd "$0"; mkdir -p var/small home; mount -t tmpfs -o "size=$1m" none var/small
mkdir var/small/home var/small/work
mount -t overlay -o lowerdir=home,upperdir=var/small/home,workdir=var/small/work none home
echo; exec cat`;
const IS_ROOT = process.getuid?.() === 0;
const OWN_MOUNTS = ["unshare", "--mount", ...(IS_ROOT ? [] : ["--map-current-user", "--keep-caps"])];

export class Troubles {
  private holder?: ChildProcess;
  private smallDisk?: ChildProcess;
  private otherJax?: string;
  private fullDisk = false;

  constructor(
    private readonly root: string,
    private readonly chips: Chips | undefined,
    private readonly programs: string,
  ) {}

  /** Brings the host in line with the switches. */
  async apply(fault: (kind: string) => Fault | undefined): Promise<void> {
    const { root, chips } = this;
    if (chips) {
      const present = fault("no-chip") ? 0 : chips.count - (fault("missing-chip") ? 1 : 0);
      fitChips(root, chips, present, !fault("no-driver"));
    }
    const lock = join(root, "tmp/libtpu_lockfile");
    if (statSync(lock, { throwIfNoEntry: false })?.mode === 0o100444 || fault("stale-lock"))
      rmSync(lock, { force: true });
    await this.holdChips(Boolean(chips && fault("busy-chip")));
    if (fault("stale-lock")) write(lock, "", 0o444);
    this.mark("etc/stuck", fault("stuck-framework") && "");
    this.mark("etc/no-sudo", fault("no-sudo") && "");
    for (const kind of ["slow-chip", "wrong-chip"])
      this.mark(`etc/${kind}`, fault(kind) && String(Number(fault(kind)?.value) || 0));
    this.lockApt(fault("apt-lock"));
    const version = fault("other-jax");
    this.otherJax = version && (await jaxAlone(version.value ?? "0.10.1"));
    if (fault("full-disk") && !this.fullDisk) await this.tryFullDisk();
    this.fullDisk = Boolean(fault("full-disk"));
    if (fault("small-disk") && !this.smallDisk) await this.shrinkDisk(fault("small-disk")?.value ?? "8");
  }

  /** A session's variables on this host. */
  environment(healthy: Record<string, string>): Record<string, string> {
    return this.otherJax ? { ...healthy, PYTHONPATH: `${this.otherJax}:${healthy.PYTHONPATH}` } : healthy;
  }

  /** The command that runs `command` on this host's disk. */
  around(command: readonly string[], fullDisk = this.fullDisk): readonly string[] {
    const user = IS_ROOT ? [] : ["--user", "--preserve-credentials"];
    if (this.smallDisk && !fullDisk)
      return ["nsenter", `--target=${this.smallDisk.pid}`, "--mount", ...user, ...command];
    return fullDisk ? [...OWN_MOUNTS, "/bin/sh", "-c", ON_FULL_DISK, this.root, ...command] : command;
  }

  /** Writes a file that the host's programs look for, or with no text removes it. */
  private mark(path: string, text: string | undefined): void {
    if (text === undefined) rmSync(join(this.root, path), { force: true });
    else write(join(this.root, path), text);
  }

  /** The fault stands for a fresh image, which has no gcsfuse either until apt has installed it. */
  private lockApt(fault: Fault | undefined): void {
    this.mark("run/unattended-upgrades", fault && String(Date.now() / 1000 + Number(fault.value ?? 20)));
    const gcsfuse = join(this.root, "usr/local/bin/gcsfuse");
    if (fault && !existsSync(join(this.root, "var/lib/apt/installed"))) rmSync(gcsfuse, { force: true });
    else copyFileSync(join(this.root, "var/cache/apt/gcsfuse"), gcsfuse);
  }

  private async tryFullDisk(): Promise<void> {
    for (const dir of ["var/full", "home"]) mkdirSync(join(this.root, dir), { recursive: true });
    const [program = "", ...args] = this.around(["true"], true);
    await run(program, args).catch((error: Error) => {
      throw new SandboxError(`full-disk needs a mount namespace, which this machine does not allow: ${error.message}`);
    });
  }

  /** The process ends with the host, as it has the host's root in its environment. */
  private async shrinkDisk(megabytes: string): Promise<void> {
    const [program = "", ...args] = [...OWN_MOUNTS, "/bin/sh", "-c", SMALL_DISK, this.root, megabytes];
    const keeper = spawn(program, args, { env: { PATH: process.env.PATH, PULUMI_TPU_ROOT: this.root } });
    await Promise.race([once(keeper.stdout, "data"), once(keeper, "exit")]);
    if (keeper.exitCode !== null)
      throw new SandboxError(
        "small-disk needs a size in megabytes and a mount namespace, which this machine must allow.",
      );
    this.smallDisk = keeper.on("exit", () => (this.smallDisk = undefined));
  }

  private async holdChips(wanted: boolean): Promise<void> {
    const holder = this.holder;
    if (wanted === Boolean(holder)) return;
    if (holder) {
      holder.kill("SIGKILL");
      return void (await once(holder, "exit"));
    }
    write(join(this.root, "opt/train.py"), TRAINING_RUN);
    const env = { PULUMI_TPU_ROOT: this.root, PYTHONPATH: join(ASSETS, "chip"), PATH: this.programs };
    const started = spawn("python3", ["train.py"], {
      cwd: join(this.root, "opt"),
      env,
      stdio: ["pipe", "pipe", "ignore"],
    });
    this.holder = started.on("exit", () => (this.holder = undefined));
    await Promise.race([once(started.stdout, "data"), once(started, "exit")]);
  }
}

/** A folder with one release of JAX and none of its dependencies. */
function jaxAlone(version: string): Promise<string> {
  if (!/^[\d.]+$/.test(version))
    throw new SandboxError(`other-jax=${version} is not a version; give one such as 0.10.1.`);
  return cached(`jax-alone-${version}`, `fetching jax ${version}`, async (dir) => {
    const options = ["--no-deps", "--python-version", "3.13", "--target", dir];
    await run(await uv(), ["pip", "install", ...options, `jax==${version}`], {
      env: { ...process.env, ...SHARED_CACHES },
    });
  });
}
