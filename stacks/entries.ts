// The entries of a stack file. They are the components' own arguments, but for what the program wires up.
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import type { Shape } from "../catalog/shapes";
import type { TpuJobArgs } from "../components/gke-jobs/job-args";
import type { QueueQuota, TpuQueueArgs } from "../components/gke-jobs/queue-args";
import type { TpuClusterArgs } from "../components/gke/cluster-args";
import type { PlacementArgs } from "../components/gke/placement";
import type { TpuNodePoolArgs } from "../components/gke/pool-args";
import type { SliceMountArgs } from "../components/workloads/mount-plan";
import type { SliceCommandArgs } from "../components/workloads/slice-command";
import type { SliceFilesArgs } from "../components/workloads/slice-files";
import type { SliceServiceArgs } from "../components/workloads/slice-service";
import type { RayWorkers, TpuRayClusterArgs } from "../components/ray/args";
import type { TpuVmArgs } from "../components/vm/args";
import type { TpuNetworkArgs } from "../components/vm/tpu-network";
import type { TpuWatcherArgs } from "../components/watcher/args";
import { fieldsOf, type Declaration, type InterfaceName } from "../inputs/declaration";
import { capacity, location, region, zone } from "../policy/rules/fields";
import { byForm, count, fields, flag, flagOr, listOf, mapOf, oneOf, text, verbatim, version } from "../policy/schema";

interface Protectable {
  readonly protect?: boolean;
}

// eslint-disable-next-line @typescript-eslint/no-empty-object-type -- the build looks for interfaces
interface NetworkEntry extends Omit<TpuNetworkArgs, "project"> {}
// eslint-disable-next-line @typescript-eslint/no-empty-object-type -- the build looks for interfaces
interface WatcherEntry extends Omit<TpuWatcherArgs, "project"> {}
interface VmEntry extends Omit<TpuVmArgs, "project">, Protectable {}
interface ClusterEntry extends Omit<TpuClusterArgs, "project" | "roomForPools">, Protectable {}
interface PoolEntry extends Omit<TpuNodePoolArgs, "cluster">, Protectable {}

interface OnVm {
  /** A key of `vms`. It may be left out when there is one. */
  readonly vm?: string;
}

interface FilesEntry extends Omit<SliceFilesArgs, "access">, OnVm {}
interface MountEntry extends Omit<SliceMountArgs, "access">, OnVm, Protectable {}
interface CommandEntry extends Omit<SliceCommandArgs, "access">, OnVm {}
interface ServiceEntry extends Omit<SliceServiceArgs, "access">, OnVm {}

interface BucketEntry extends Protectable {
  /** @format location */
  readonly location: string;
  /** Whether a destroy deletes it even if it holds anything. */
  readonly forceDestroy?: boolean;
  /** Whether it stays, with all that it holds, when the stack is destroyed. */
  readonly retainOnDelete?: boolean;
}

interface WorkersEntry extends Omit<RayWorkers, "placement"> {
  /** A key of `pools`, or the index of an entry of `cluster.autoProvisioning`. */
  readonly pool?: string;
}

interface RayEntry extends Omit<TpuRayClusterArgs, "cluster" | "workers"> {
  readonly workers: readonly WorkersEntry[];
}

/** Either may be left out, and both where the stack has one pool. */
export interface Where {
  /** A key of `pools`, or the index of an entry of `cluster.autoProvisioning`. */
  readonly pool?: string;
  /** A shape for GKE to make on demand, as on Autopilot. */
  readonly placement?: PlacementArgs;
}

/** A job or a group of Ray's workers may give only a shape, and leave the rest to its queue. */
export type Placed = Where & Partial<Shape>;

interface QuotaEntry extends Omit<QueueQuota, "placement">, Where {}

interface QueueEntry extends Omit<TpuQueueArgs, "cluster" | "quotas"> {
  readonly quotas: readonly QuotaEntry[];
}

interface JobEntry extends Omit<TpuJobArgs, "cluster" | "placement">, Where, Protectable {}

/** A file holds no outputs. */
type Plain<T> = T extends Promise<unknown> | pulumi.OutputInstance<unknown>
  ? never
  : { [Key in keyof T]: Plain<T[Key]> };

export type Vm = Plain<VmEntry>;
export type Cluster = Plain<ClusterEntry>;
/** Its zones are always a list. */
export type Pool = Plain<PoolEntry> & { readonly zone: readonly string[] };

/** Formats that a file must have in their own form, as the rules read them or YAML may have spoilt them. */
const FORMATS: Readonly<Record<string, z.ZodType>> = {
  zone,
  region,
  location,
  capacity,
  version,
  verbatim,
  cpus: z.union([z.number(), text]),
  words: verbatim,
};

/** Reads YAML, with its other spellings, into what a declaration asks for. */
function schemaOf(declared: Declaration, format = declared.format): z.ZodType {
  // The components read a choice of hosts in any of its forms.
  if (format === "workers") return z.unknown();
  switch (declared.kind) {
    case "object": {
      const keys = Object.entries(fieldsOf(declared.name));
      return fields(
        Object.fromEntries(
          keys.map(([key, field]) => [key, field.required ? schemaOf(field) : schemaOf(field).optional()]),
        ),
      );
    }
    case "map":
      return mapOf(verbatim);
    case "list":
      return listOf(schemaOf(declared.of, format));
    case "either":
      return eitherOf(declared.of, format);
    case "number":
      return count;
    case "flag":
      return flag;
    case "text":
      if (format === "zone" && declared.fix)
        return byForm((typed) => (Array.isArray(typed) ? z.never({ error: `is a list; ${declared.fix}.` }) : zone));
      return FORMATS[format ?? ""] ?? (declared.choices && !format ? oneOf(declared.choices) : text);
    default:
      return z.unknown();
  }
}

/** A list stands for one entry too. Where only `false` may replace an object, `true` is that object with its defaults. */
function eitherOf(options: readonly Declaration[], format: string | undefined): z.ZodType {
  const kinds = ["object", "list", "false", "text"];
  const [object, list, off, plain] = kinds.map((kind) => options.find((option) => option.kind === kind));
  if (object && plain) return byForm((typed) => (typeof typed === "object" ? schemaOf(object) : text));
  if (object) return flagOr(schemaOf(object)).transform((value) => (off && value === true ? {} : value));
  // A command that is text is a script, and not a list of one word.
  if (list && format === "words") return byForm((typed) => (Array.isArray(typed) ? schemaOf(list, format) : verbatim));
  return schemaOf(list ?? { kind: "text" }, format);
}

const entry = <Entry>(name: InterfaceName) => schemaOf({ kind: "object", name }) as z.ZodType<Entry>;

export const ENTRIES = {
  network: entry<Plain<NetworkEntry>>("NetworkEntry"),
  vm: entry<Vm>("VmEntry"),
  bucket: entry<Plain<BucketEntry>>("BucketEntry"),
  files: entry<Plain<FilesEntry>>("FilesEntry"),
  mount: entry<Plain<MountEntry>>("MountEntry"),
  command: entry<Plain<CommandEntry>>("CommandEntry"),
  service: entry<Plain<ServiceEntry>>("ServiceEntry"),
  watcher: entry<Plain<WatcherEntry>>("WatcherEntry"),
  cluster: entry<Cluster>("ClusterEntry"),
  pool: entry<Pool>("PoolEntry"),
  queue: entry<Plain<QueueEntry>>("QueueEntry"),
  job: entry<Plain<JobEntry>>("JobEntry"),
  ray: entry<Plain<RayEntry>>("RayEntry"),
};
