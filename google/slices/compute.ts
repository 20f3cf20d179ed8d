// Slices of Compute Engine: a managed group with its template and policy, or a lone instance that somebody else made.
import { randomBytes } from "node:crypto";
import limit from "p-limit";
import { imagePath } from "../../catalog/compute";
import { Failure } from "../../catalog/faults/failure";
import { resolveSlice } from "../../catalog/shapes";
import { regionOf } from "../../catalog/zones";
import type { Host } from "../../remote/request";
import { GoogleError, type Google } from "../client";
import { isSameDisk } from "../disks";
import { change, insert } from "../operations";
import { CLAIM_LABEL, deleteUntilGone } from "../owners";
import { poll } from "../poll";
import { isRunning, type ClaimMarks, type DataDisk, type NodeSettings } from "./backend";
import type { SliceBackend, SlicePlace, SliceRequest, SliceStatus } from "./backend";
import { groupBody, GUEST_ATTRIBUTES, propertiesOf, workloadPolicyOf } from "./compute-bodies";
import { groupPath, managedBy, readPlace, zonePath } from "./compute-read";
import { disksOf, settingsOf, statusOf } from "./compute-status";
import type { Found, Instance, Machine } from "./compute-types";
import { obstacleIn } from "./obstacles";
import { isClaimedBy } from "./owners";

const DELETE_SECONDS = 1800;
const CLASH_SECONDS = 120;
/** Host keys and edits take a call for each host. */
const CALLS_AT_ONCE = 32;

/** Edits of disks take turns, as a device's number follows the order in which they come. */
const inTurn = limit(1);

const TEMPLATES = "global/instanceTemplates";
const policiesIn = (zone: string) => `regions/${regionOf(zone)}/resourcePolicies`;

/** The description of a claim's templates and policies, which take no labels of their own. */
export function describePart(label: string): string {
  return `${CLAIM_LABEL}=${label}`;
}

/** Only a lone instance can be started again. */
export function gcloudCommand(action: "start" | "disown", { name, zone }: SlicePlace): string {
  if (action === "start") return `gcloud compute instances start ${name} --zone ${zone}`;
  const hosts = `gcloud compute instances list --zones ${zone} --filter 'name~^${name}(-....)?$' --format 'value(name)'`;
  return `${hosts} | xargs -n 1 gcloud compute instances remove-labels --labels ${CLAIM_LABEL} --zone ${zone}`;
}

export class ComputeEngine implements SliceBackend {
  readonly waitsForEver = true;

  constructor(
    private readonly google: Google,
    private readonly place: SlicePlace,
  ) {}

  async observe(): Promise<SliceStatus> {
    const found = await this.read();
    const status = statusOf(this.place.name, found);
    if (status.phase !== "queued" || status.obstacle || !found.group) return status;
    // A group of one host has its reason only here.
    const [first] = await managedBy(this.google, found.group);
    return { ...status, obstacle: obstacleIn(first?.lastAttempt?.errors) };
  }

  async requireGuestAttributes({ settings }: SliceStatus): Promise<void> {
    const value = settings.metadata?.[GUEST_ATTRIBUTES] ?? (await this.projectsOwn(GUEST_ATTRIBUTES));
    if (/^(true|y(es)?|1)$/i.test(value)) return;
    throw new Failure({
      kind: "ssh",
      evidence: "Its hosts cannot publish their keys, as their guest attributes are off.",
      fix: `Set their metadata ${GUEST_ATTRIBUTES} to TRUE and restart Google's guest agent on them, or set pinHostKeys to false.`,
    });
  }

  withHostKeys(hosts: readonly Host[]): Promise<Host[]> {
    return eachOf(hosts, async (host) => {
      const key = (await this.attributesOf(host, "hostkeys"))["ssh-ed25519"];
      return { ...host, ...(key && { hostKey: `ssh-ed25519 ${key}` }) };
    });
  }

  async withInstances(hosts: readonly Host[]): Promise<Host[]> {
    return [...hosts];
  }

  async published(namespace: string, worker?: number): Promise<Record<string, string>[]> {
    const { hosts } = await this.observe();
    return eachOf(worker === undefined ? hosts : hosts.slice(worker, worker + 1), (host) =>
      this.attributesOf(host, namespace),
    );
  }

  async patch(edit: (settings: NodeSettings) => NodeSettings): Promise<void> {
    await eachOf((await this.read()).instances, async (listed) => {
      let [instance, clash]: [Instance | undefined, GoogleError?] = [listed];
      // Google refuses an edit that was made from what somebody has changed since.
      const done = await poll(CLASH_SECONDS, async () => {
        try {
          if (instance) await this.patchOne(instance, edit(settingsOf(instance)));
          return true;
        } catch (error) {
          if (!(error instanceof Failure && error.parts.code === 412)) throw error;
          clash = error as GoogleError;
          return void (instance = await this.google.find<Instance>("compute", `v1/${this.instancePath(listed.name)}`));
        }
      });
      if (!done) throw clash;
    });
  }

  /** A dead slice's hosts keep their disks from being used elsewhere, so those are detached from it too. */
  editDisks(edit: (disks: readonly DataDisk[]) => readonly DataDisk[]): Promise<readonly DataDisk[] | undefined> {
    return inTurn(async () => {
      const found = await this.read();
      const running = isRunning(statusOf(this.place.name, found).phase);
      const [wanted] = await eachOf(found.instances, async (instance) => {
        const has = disksOf(instance);
        const [wanted, path] = [edit(has), this.instancePath(instance.name)];
        for (const { path: source } of has.filter((disk) => !wanted.includes(disk))) {
          const { deviceName } = instance.disks?.find((disk) => isSameDisk(disk.source ?? "", source)) ?? {};
          await change(this.google, `${path}/detachDisk`, { method: "POST", query: { deviceName } });
        }
        for (const { path: source, readOnly } of wanted.filter((disk) => running && !has.includes(disk))) {
          const body = { source, mode: readOnly ? "READ_ONLY" : "READ_WRITE" };
          await change(this.google, `${path}/attachDisk`, { method: "POST", body, attempts: 1 });
        }
        return wanted;
      });
      return running ? wanted : undefined;
    });
  }

  /** A group waits by itself. Its parts have new names each time, as those of a dead one may still be there. */
  async enqueue(request: SliceRequest): Promise<void> {
    const { project, zone, name } = this.place;
    const { acceleratorType = "", topology, chipsPerHost } = request.identity;
    const slice = resolveSlice({ acceleratorType, topology, chipsPerHost });
    const description = describePart(request.settings.labels?.[CLAIM_LABEL] ?? "");
    const own = { name: `${name.slice(0, 54)}-${randomBytes(4).toString("hex")}`, description };
    const makePart = async (collection: string, fields: object) => {
      const path = `projects/${project}/${collection}`;
      await insert(this.google, path, { ...own, ...fields });
      return `https://www.googleapis.com/compute/v1/${path}/${own.name}`;
    };
    const [instanceTemplate, workloadPolicy] = await Promise.all([
      makePart(TEMPLATES, { properties: propertiesOf(slice, request, imagePath(request.identity.vmImage)) }),
      slice.hosts > 1 ? makePart(policiesIn(zone), { workloadPolicy: workloadPolicyOf(slice) }) : undefined,
    ]);
    await insert(this.google, `${zonePath(this.place)}/instanceGroupManagers`, {
      name,
      baseInstanceName: name,
      ...groupBody(slice, request.settings.description, instanceTemplate, workloadPolicy),
    });
  }

  /** The group itself says why it is not granted. */
  async create(request: SliceRequest): Promise<() => Promise<boolean>> {
    await this.enqueue(request);
    return async () => false;
  }

  deleteOwned(claim: ClaimMarks): Promise<void> {
    const path = groupPath(this.place);
    return deleteUntilGone(path, DELETE_SECONDS, async () => {
      const found = await this.read();
      const { state, settings } = statusOf(this.place.name, found);
      const remove = () => change(this.google, path, { method: "DELETE" });
      return found.group && isClaimedBy(settings, claim) ? { state, remove } : undefined;
    });
  }

  async deleteSpareParts({ label }: ClaimMarks, keep: readonly string[] = []): Promise<void> {
    const { project, zone } = this.place;
    const description = describePart(label);
    for (const collection of [TEMPLATES, policiesIn(zone)]) {
      const path = `projects/${project}/${collection}`;
      const query = { filter: `description = "${description}"` };
      const parts = await this.google.list<{ name: string; description?: string }>("compute", `v1/${path}`, "items", {
        query,
      });
      for (const { name } of parts.filter((part) => part.description === description && !keep.includes(part.name))) {
        // Google refuses to delete one that is in use, as by a slice that was retained.
        await change(this.google, `${path}/${name}`, { method: "DELETE" }).catch((error: Error) => {
          if (Failure.from(error).parts.code !== 400) throw error;
        });
      }
    }
  }

  private read(): Promise<Found> {
    return readPlace(this.google, this.place);
  }

  /** A project that may not be read may have it on. */
  private async projectsOwn(key: string): Promise<string> {
    const read = this.google.call<{ commonInstanceMetadata?: Machine["metadata"] }>(
      "compute",
      `v1/projects/${this.place.project}`,
    );
    return read.then(
      ({ commonInstanceMetadata }) => commonInstanceMetadata?.items?.find((item) => item.key === key)?.value ?? "",
      () => "true",
    );
  }

  private instancePath(name: string): string {
    return `${zonePath(this.place)}/instances/${name}`;
  }

  private async attributesOf({ instance = "" }: Host, namespace: string): Promise<Record<string, string>> {
    type Attributes = { queryValue?: { items?: { key: string; value: string }[] } };
    const [path, query] = [`v1/${this.instancePath(instance)}/getGuestAttributes`, { queryPath: `${namespace}/` }];
    const found = await this.google.find<Attributes>("compute", path, { query });
    return Object.fromEntries((found?.queryValue?.items ?? []).map(({ key, value }) => [key, value]));
  }

  private async patchOne(instance: Instance, { metadata, labels, tags }: NodeSettings): Promise<void> {
    const set = (method: string, body: object) =>
      change(this.google, `${this.instancePath(instance.name)}/${method}`, { method: "POST", body });
    const items = Object.entries(metadata ?? {}).map(([key, value]) => ({ key, value }));
    if (metadata) await set("setMetadata", { items, fingerprint: instance.metadata?.fingerprint });
    if (labels) await set("setLabels", { labels, labelFingerprint: instance.labelFingerprint });
    if (tags) await set("setTags", { items: tags, fingerprint: instance.tags?.fingerprint });
  }
}

function eachOf<T, Result>(all: readonly T[], call: (one: T) => Promise<Result>): Promise<Result[]> {
  const some = limit(CALLS_AT_ONCE);
  return Promise.all(all.map((one) => some(call, one))).finally(some.clearQueue);
}
