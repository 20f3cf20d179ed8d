// Slices of the Cloud TPU API: a node, a queued request, or both.
import { randomUUID } from "node:crypto";
import limit from "p-limit";
import { PROVISIONING_SECONDS } from "../../catalog/capacity";
import { Failure } from "../../catalog/faults/failure";
import { readGoogleMessage } from "../../catalog/faults/google";
import type { Host } from "../../remote/request";
import { say } from "../../remote/say";
import { GoogleError, type CallOptions, type Google } from "../client";
import { outlastOutage } from "../outage";
import { CLAIM_LABEL, deleteUntilGone } from "../owners";
import { poll } from "../poll";
import {
  isRunning,
  type ClaimMarks,
  type DataDisk,
  type NodeSettings,
  type SliceBackend,
  type SlicePlace,
  type SliceRequest,
  type SliceStatus,
} from "./backend";
import { isClaimedBy } from "./owners";
import { nodeBody, requestBody } from "./tpu-api-bodies";
import { statusOf } from "./tpu-api-status";
import type { GuestAttributes, Node, Operation, QueuedResource } from "./tpu-api-types";

const OPERATION_SECONDS = 1200;
const DELETE_SECONDS = 1800;

/** A patch replaces a node's whole list of disks, so edits take turns. */
const inTurn = limit(1);

const zonePath = ({ project, zone }: SlicePlace) => `projects/${project}/locations/${zone}`;

export function nodePath(place: SlicePlace): string {
  return `${zonePath(place)}/nodes/${place.name}`;
}

export function requestPath(place: SlicePlace): string {
  return `${zonePath(place)}/queuedResources/${place.name}`;
}

export function gcloudCommand(action: "start" | "disown", { name, zone }: SlicePlace): string {
  const [verb, more] = action === "start" ? ["start", ""] : ["update", ` --remove-labels ${CLAIM_LABEL}`];
  return `gcloud compute tpus tpu-vm ${verb} ${name} --zone ${zone}${more}`;
}

export class TpuApi implements SliceBackend {
  readonly waitsForEver = false;
  private readonly path: string;

  constructor(
    private readonly google: Google,
    private readonly place: SlicePlace,
    private readonly mayBeQueued: boolean,
  ) {
    this.path = nodePath(place);
  }

  async observe({ machinesOnly = false } = {}): Promise<SliceStatus> {
    const node = await this.readNode();
    return statusOf(this.place.name, node, machinesOnly ? undefined : await this.readRequest(node));
  }

  /** A node always has them, unless a policy makes the call fail. */
  async requireGuestAttributes(): Promise<void> {}

  async withHostKeys(hosts: readonly Host[]): Promise<Host[]> {
    const call = { method: "POST", body: { queryPath: "hostkeys/" } } as const;
    const found = await this.google.find<GuestAttributes>("tpu", `v2/${this.path}:getGuestAttributes`, call);
    // The entries carry no worker's number, so a list with one missing says nothing.
    const entries = found?.guestAttributes?.length === hosts.length ? found.guestAttributes : [];
    return hosts.map((host, worker) => {
      const item = entries[worker]?.queryValue?.items?.find(({ key }) => key === "ssh-ed25519");
      return { ...host, ...(item && { hostKey: `${item.key} ${item.value}` }) };
    });
  }

  async withInstances(hosts: readonly Host[]): Promise<Host[]> {
    const found = await this.published("deviceInfo");
    return hosts.map((host, worker) => ({
      ...host,
      instance: found.length === hosts.length ? found[worker]?.hostname : undefined,
    }));
  }

  async published(namespace: string, worker?: number): Promise<Record<string, string>[]> {
    const body = { queryPath: `${namespace}/`, workerIds: worker === undefined ? undefined : [String(worker)] };
    // Callers can do without this, and so do not wait for it.
    const call = { method: "POST", body, attempts: 2, timeoutSeconds: 10 } as const;
    const found = await this.google.find<GuestAttributes>("tpu", `v2/${this.path}:getGuestAttributes`, call);
    return (found?.guestAttributes ?? []).map(({ queryValue }) =>
      Object.fromEntries((queryValue?.items ?? []).map(({ key, value }) => [key, value])),
    );
  }

  async patch(edit: (settings: NodeSettings) => NodeSettings): Promise<void> {
    await this.editNode(async (node) => {
      const body = edit(statusOf(this.place.name, node).settings);
      const updateMask = Object.keys(body).join(",");
      if (updateMask) await this.operate(`v2/${this.path}`, { method: "PATCH", query: { updateMask }, body });
    });
  }

  editDisks(edit: (disks: readonly DataDisk[]) => readonly DataDisk[]): Promise<readonly DataDisk[] | undefined> {
    const attempt = async (node?: Node) => {
      const { phase, disks } = statusOf(this.place.name, node);
      if (!isRunning(phase)) return undefined;
      const wanted = edit(disks);
      if (wanted.length === disks.length) return wanted;
      // A disk that stays is sent back as Google gave it, with any fields that we do not know.
      const dataDisks = wanted.map(
        (disk) =>
          node?.dataDisks?.[disks.indexOf(disk)] ?? {
            sourceDisk: disk.path,
            mode: disk.readOnly ? "READ_ONLY" : "READ_WRITE",
          },
      );
      // Only v2alpha1 takes this field in a patch.
      const query = { updateMask: "data_disks" };
      await this.operate(`v2alpha1/${this.path}`, { method: "PATCH", query, body: { dataDisks } });
      return wanted;
    };
    return inTurn(() => this.editNode(attempt));
  }

  enqueue(request: SliceRequest): Promise<void> {
    const body = requestBody(zonePath(this.place), this.place.name, request);
    const version = body.provisioningModel || body.guaranteed?.reserved ? "v2alpha1" : "v2";
    // The id makes it safe to send again.
    const query = { queuedResourceId: this.place.name, requestId: randomUUID() };
    return this.operate(`${version}/${zonePath(this.place)}/queuedResources`, { method: "POST", query, body });
  }

  async create(request: SliceRequest): Promise<() => Promise<boolean>> {
    const call = { method: "POST", query: { nodeId: this.place.name }, body: nodeBody(request) } as const;
    let operation = await this.google.call<Operation>("tpu", `v2/${zonePath(this.place)}/nodes`, call);
    return async () => {
      if (!operation.done) operation = await this.google.call<Operation>("tpu", `v2/${operation.name}`);
      throwIfFailed(operation);
      return !operation.done;
    };
  }

  deleteOwned(claim: ClaimMarks): Promise<void> {
    // Google deletes no request while it is provisioning it.
    const seconds = DELETE_SECONDS + (this.mayBeQueued ? PROVISIONING_SECONDS : 0);
    const find = async () => {
      const node = await this.readNode();
      const request = await this.readRequest(node);
      const nodeIsOurs = isClaimedBy(node ?? {}, claim);
      // A request cannot be edited, so once it has made a node, that node says whose both are.
      const requestIsOurs =
        request && (node?.queuedResource ? nodeIsOurs : isClaimedBy(request.tpu?.nodeSpec?.[0]?.node ?? {}, claim));
      if (!nodeIsOurs && !requestIsOurs) return undefined;
      const [path, query] = requestIsOurs ? [request.name, { force: "true" }] : [this.path, {}];
      const remove = async () => {
        const operation = await this.google.find<Operation>("tpu", `v2/${path}`, { method: "DELETE", query });
        if (operation) await this.finish(operation);
      };
      return { state: statusOf(this.place.name, node, request).state, remove };
    };
    return deleteUntilGone(this.path, seconds, find, (obstacle, refused) => {
      if (!refused) return;
      say(
        `${this.place.name} cannot be deleted yet. ${obstacle}\nWaiting up to ${seconds} s to delete it. ` +
          "If you leave now, it stays and can bill until you run this command again.",
      );
    });
  }

  /** A node is made from nothing else. */
  async deleteSpareParts(): Promise<void> {}

  private readNode(version = "v2"): Promise<Node | undefined> {
    return this.google.find<Node>("tpu", `${version}/${this.path}`);
  }

  /** Google refuses a patch while another runs. That one may change what ours is made from, so the node is read again. */
  private async editNode<T>(attempt: (node?: Node) => Promise<T>): Promise<T> {
    let clash: GoogleError | undefined;
    const done = await poll(OPERATION_SECONDS, async () => {
      try {
        // v2 hides which workers a disk is on, and a patch would then lose that.
        return { value: await attempt(await outlastOutage(() => this.readNode("v2alpha1"))) };
      } catch (error) {
        if (!(error instanceof GoogleError && error.httpStatus === 409)) throw error;
        const waiting = `Waiting up to ${OPERATION_SECONDS} s for another edit of it to end. Leaving is safe.`;
        if (!clash) say(`${this.place.name}: ${waiting}`);
        return void (clash = error);
      }
    });
    if (done) return done.value;
    throw (clash as GoogleError).with({ subject: `Another edit of ${this.path} has run for ${OPERATION_SECONDS} s:` });
  }

  /** A request has its node's name, unless somebody else made it. */
  private async readRequest(node: Node | undefined): Promise<QueuedResource | undefined> {
    if (!this.mayBeQueued && !node?.queuedResource) return undefined;
    const name = node?.queuedResource?.split("/").at(-1) ?? this.place.name;
    return this.google.find<QueuedResource>("tpu", `v2alpha1/${requestPath({ ...this.place, name })}`);
  }

  private async operate(path: string, call: CallOptions): Promise<void> {
    await this.finish(await this.google.call<Operation>("tpu", path, call));
  }

  private async finish(operation: Operation): Promise<void> {
    const read = () => this.google.call<Operation>("tpu", `v2/${operation.name}`);
    const ended = await poll(OPERATION_SECONDS, async () => {
      const now = operation.done ? operation : await outlastOutage(read);
      return now.done ? now : undefined;
    });
    if (!ended) {
      const evidence = `Google has not finished ${operation.name} after ${OPERATION_SECONDS} s.`;
      throw new Failure({ kind: "timeout", evidence });
    }
    throwIfFailed(ended);
  }
}

function throwIfFailed({ error }: Operation): void {
  const { code, message = `Google's operation failed with code ${code}.` } = error ?? {};
  if (error) throw new Failure(readGoogleMessage(message, code));
}
