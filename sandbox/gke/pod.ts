// The life of one pod: its containers in order, their restarts, and the status that tells of them.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../cloud/http";
import type { ClusterState } from "./cluster-state";
import { Container } from "./container";
import { podPath, timestamp } from "./kube";
import type { PodNetwork } from "./network";
import { evictionOf } from "./pod-disk";
import { Waiting, type PodSetting } from "./pod-inputs";
import type { Pool } from "./pools";
import { removeFolder } from "./processes";

const RETRY_MILLISECONDS = 3000;
const PROBE_MILLISECONDS = 1000;

export class PodRun {
  private readonly dir: string;
  private readonly statuses = new Map<string, Json>();
  private readonly stopping = new AbortController();
  private readonly finished: Promise<void>;
  private reported: Promise<unknown> = Promise.resolve();
  private phase = "Pending";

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

  async discard(): Promise<void> {
    await this.stop();
    await removeFolder(this.dir);
  }

  private async run(setting: PodSetting): Promise<void> {
    const { initContainers = [], containers, restartPolicy } = this.pod.spec;
    const sidecars: Promise<unknown>[] = [];
    let succeeded = true;
    for (const spec of initContainers) {
      if (spec.restartPolicy === "Always") sidecars.push(this.keep(setting, spec, "Always"));
      else succeeded &&= await this.keep(setting, spec, restartPolicy === "Never" ? "Never" : "OnFailure");
    }
    // Only what init containers leave behind is measured.
    const eviction = evictionOf(this.pod, this.dir);
    succeeded &&= !eviction;
    succeeded &&= (await Promise.all(containers.map((spec: Json) => this.keep(setting, spec, restartPolicy)))).every(
      Boolean,
    );
    if (!this.stopping.signal.aborted) this.report(succeeded ? "Succeeded" : "Failed", eviction);
    this.stopping.abort();
    await Promise.all(sidecars);
  }

  /** Runs a container as often as the policy says, and tells whether it ended well. */
  private async keep(setting: PodSetting, spec: Json, policy: string): Promise<boolean> {
    const { signal } = this.stopping;
    const isMain = this.pod.spec.containers.includes(spec);
    for (let restartCount = 0; !signal.aborted; await this.pause(RETRY_MILLISECONDS)) {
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
      if (signal.aborted) break;
      const running = { startedAt: timestamp() };
      const main = container.start(signal);
      let exitCode: number | undefined;
      void main.exited.then((code) => (exitCode = code));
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
      if (policy === "Never" || (policy === "OnFailure" && exitCode === 0)) return exitCode === 0;
      restartCount++;
    }
    return false;
  }

  private pause(milliseconds: number): Promise<unknown> {
    return sleep(milliseconds, undefined, { signal: this.stopping.signal }).catch(() => undefined);
  }

  private report(phase: string, eviction?: string): void {
    this.phase = phase;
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
    ];
    const status = {
      phase,
      podIP,
      podIPs: [{ ip: podIP }, { $patch: "replace" }],
      hostIP,
      conditions,
      ...(eviction && { reason: "Evicted", message: eviction }),
    };
    const patch = { metadata: { uid: metadata.uid }, status: { ...status, initContainerStatuses, containerStatuses } };
    this.reported = this.reported
      .then(() => this.cluster.kube.call("PATCH", `${podPath(this.pod)}/status`, patch))
      .catch(() => undefined);
  }
}
