// The life of one pod: its containers in order, their restarts, and the status that tells of them.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import { Container } from "./container";
import { chipsOf, podPath, timestamp } from "./kube";
import type { PodNetwork } from "./network";
import { diskWatch, type Eviction } from "./pod-disk";
import { Waiting, type PodSetting } from "./pod-inputs";
import type { Pool } from "./pools";
import { removeFolder, type Daemon } from "./processes";

const RETRY_MILLISECONDS = 3000;
const PROBE_MILLISECONDS = 1000;
/** What the kubelet gives a pod that it evicts, whatever the pod asks for. */
const EVICTION_SECONDS = 2;

/** The condition by which Kubernetes marks a pod that it ends itself. */
export function disruption(reason: string, message: string): Json {
  return { type: "DisruptionTarget", status: "True", reason, message };
}

export class PodRun {
  private readonly dir: string;
  private readonly statuses = new Map<string, Json>();
  private readonly stopping = new AbortController();
  private readonly finished: Promise<void>;
  private reported: Promise<unknown> = Promise.resolve();
  private phase = "Pending";
  private readonly running = new Set<Daemon>();
  private ending?: Promise<void>;
  private eviction?: Eviction;

  constructor(
    private readonly cluster: ClusterState,
    network: PodNetwork,
    private readonly pod: Json,
    node: { pool: Pool; index: number },
  ) {
    this.dir = join(cluster.dir, "pods", `${pod.metadata.name}_${pod.metadata.uid.slice(0, 8)}`);
    this.pod = structuredClone(pod);
    this.finished = network
      .attach()
      .then(async ({ address, enter, detach }) => {
        Object.assign(this.pod.status, { podIP: address, hostIP: "10.8.0.1" });
        await this.run({ cluster, pod: this.pod, dir: this.dir, enter, ...node }).finally(detach);
      })
      .catch(({ message }: Error) => cluster.kube.tell(pod, "kubelet", "Warning", "FailedCreatePodSandBox", message))
      .catch(() => undefined);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.finished;
    await this.reported;
  }

  /** Sends its containers SIGTERM, and SIGKILL after `seconds`. The pod's status then tells how they ended. */
  end(seconds: number): Promise<void> {
    if (this.ending) return this.ending;
    for (const main of this.running) main.terminate();
    const kill = () => this.running.forEach((main) => void main.stop());
    const timer = setTimeout(kill, seconds * 1000);
    const ended = this.running.size > 0 || this.eviction ? this.finished.then(() => this.stop()) : this.stop();
    return (this.ending = ended.finally(() => clearTimeout(timer)));
  }

  async discard(): Promise<void> {
    await this.stop();
    await removeFolder(this.dir);
  }

  private async run(setting: PodSetting): Promise<void> {
    const { initContainers = [], containers, restartPolicy } = this.pod.spec;
    const sidecars: Promise<unknown>[] = [];
    let succeeded = true;
    await this.mountLate();
    for (const spec of initContainers) {
      if (spec.restartPolicy === "Always") sidecars.push(this.keep(setting, spec, "Always"));
      else succeeded &&= await this.keep(setting, spec, restartPolicy === "Never" ? "Never" : "OnFailure");
    }
    const check = diskWatch(this.pod, this.dir, setting.pool.config.diskSizeGb);
    await this.evictFor(check());
    if (chipsOf(this.pod) > 0) void this.watchDisk(check);
    succeeded &&= (await Promise.all(containers.map((spec: Json) => this.keep(setting, spec, restartPolicy)))).every(
      Boolean,
    );
    if (!this.stopping.signal.aborted) this.report(succeeded && !this.eviction ? "Succeeded" : "Failed");
    this.stopping.abort();
    await Promise.all(sidecars);
  }

  /** On a new node the driver for buckets comes late. Its warning stays after the mount has succeeded. */
  private async mountLate(): Promise<void> {
    const volume = this.pod.spec.volumes?.find(({ csi }: Json) => csi);
    if (!volume) return;
    const late = `driver name ${volume.csi.driver} not found in the list of registered CSI drivers`;
    await this.tell("Warning", "FailedMount", `MountVolume.SetUp failed for volume "${volume.name}" : ${late}`);
    await this.tell("Normal", "Pulling", `Pulling image "${this.pod.spec.containers[0].image}"`);
  }

  private async watchDisk(check: () => Eviction | undefined): Promise<void> {
    while (!this.stopping.signal.aborted && !this.ending) {
      await this.evictFor(check());
      await this.pause(RETRY_MILLISECONDS);
    }
  }

  private async evictFor(eviction: Eviction | undefined): Promise<void> {
    if (!eviction) return;
    this.eviction = eviction;
    await this.tell("Warning", "Evicted", eviction.message);
    void this.end(EVICTION_SECONDS);
  }

  private tell(type: "Normal" | "Warning", reason: string, message: string): Promise<unknown> {
    return this.cluster.kube.tell(this.pod, "kubelet", type, reason, message).catch(() => undefined);
  }

  /** Runs a container as often as the policy says, and tells whether it ended well. */
  private async keep(setting: PodSetting, spec: Json, policy: string): Promise<boolean> {
    const { signal } = this.stopping;
    const isMain = this.pod.spec.containers.includes(spec);
    for (let restartCount = 0; !signal.aborted && !this.ending; await this.pause(RETRY_MILLISECONDS)) {
      const set = (state: Json, ready = false) => {
        if (signal.aborted) return;
        this.statuses.set(spec.name, { state, ready, restartCount, started: Boolean(state.running) });
        this.report(isMain && state.running ? "Running" : this.phase);
      };
      let container: Container;
      try {
        container = await Container.create(setting, spec);
      } catch (error) {
        const reason = error instanceof Waiting ? error.reason : "CreateContainerError";
        set({ waiting: { reason, message: (error as Error).message } });
        continue;
      }
      if (signal.aborted || this.ending) break;
      const running = { startedAt: timestamp() };
      const main = container.start(signal);
      let exitCode: number | undefined;
      this.running.add(main);
      void main.exited.then((code) => (this.running.delete(main), (exitCode = code)));
      set({ running }, !spec.readinessProbe);
      while (spec.readinessProbe && exitCode === undefined) {
        await this.pause(PROBE_MILLISECONDS);
        if (!(await container.isReady(signal))) continue;
        set({ running }, true);
        break;
      }
      exitCode = await main.exited;
      const message = container.lastWords(main, exitCode);
      const reason = exitCode === 0 ? "Completed" : "Error";
      set(
        { terminated: { ...running, finishedAt: timestamp(), exitCode, reason, message } },
        !isMain && exitCode === 0,
      );
      if (this.ending || policy === "Never" || (policy === "OnFailure" && exitCode === 0)) return exitCode === 0;
      restartCount++;
    }
    return false;
  }

  private pause(milliseconds: number): Promise<unknown> {
    return sleep(milliseconds, undefined, { signal: this.stopping.signal }).catch(() => undefined);
  }

  private report(phase: string): void {
    this.phase = phase;
    const eviction = phase === "Failed" ? this.eviction : undefined;
    const { spec, metadata, status: { podIP, hostIP } } = this.pod; // prettier-ignore
    const statuses = (containers: Json[] = []) =>
      containers.map(({ name, image }) => ({
        name,
        image,
        imageID: image,
        ready: false,
        restartCount: 0,
        state: { waiting: { reason: "PodInitializing" } },
        ...this.statuses.get(name),
      }));
    const [initContainerStatuses, containerStatuses] = [statuses(spec.initContainers), statuses(spec.containers)];
    const condition = (type: string, all: Json[], reason: string, adjective: string) => {
      const not = all.filter(({ ready }) => !ready).map(({ name }) => name);
      if (not.length === 0) return { type, status: "True", reason: null, message: null };
      if (phase === "Succeeded") return { type, status: "False", reason: "PodCompleted", message: null };
      return { type, status: "False", reason, message: `containers with ${adjective} status: [${not.join(" ")}]` };
    };
    const conditions = [
      condition("Initialized", initContainerStatuses, "ContainersNotInitialized", "incomplete"),
      ...["ContainersReady", "Ready"].map((type) =>
        condition(type, containerStatuses, "ContainersNotReady", "unready"),
      ),
      ...(eviction?.isDisruption ? [disruption("TerminationByKubelet", eviction.message)] : []),
    ];
    const status = {
      phase,
      podIP,
      podIPs: [{ ip: podIP }, { $patch: "replace" }],
      hostIP,
      conditions,
      ...(eviction && { reason: "Evicted", message: eviction.message }),
    };
    const patch = { metadata: { uid: metadata.uid }, status: { ...status, initContainerStatuses, containerStatuses } };
    this.reported = this.reported
      .then(() => this.cluster.kube.call("PATCH", `${podPath(this.pod)}/status`, patch))
      .catch(() => undefined);
  }
}
