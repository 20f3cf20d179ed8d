import { PUBLISHING, readPublished, type ServiceHealth } from "../../remote/health";
import type { SliceBackend } from "./backend";

/** Where a service runs, as its `Cleanup` has it. */
export interface ServicePlace {
  readonly token: string;
  readonly run?: string;
  readonly workers?: readonly number[];
  /** A soft slice's workers have other numbers on their node. */
  readonly group?: string;
}

/** A host's guest attributes take ten queries a minute, so one answer serves all the services of one look at a slice. */
const answers = new WeakMap<SliceBackend, Map<number | undefined, Promise<Record<string, string>[]>>>();

export function publishedBy(slice: SliceBackend, worker?: number): Promise<Record<string, string>[]> {
  const known = answers.get(slice) ?? new Map();
  answers.set(slice, known.set(worker, known.get(worker) ?? slice.published(PUBLISHING.namespace, worker)));
  return known.get(worker);
}

/** What may be a service's first host has published. Each slice has so many `hosts`. */
async function attributesOf(slices: readonly SliceBackend[], hosts: number, place: Omit<ServicePlace, "token">) {
  const { workers: [first = 0] = [], group } = place;
  const slice = slices[group ? 0 : Math.floor(first / hosts)];
  return slice ? publishedBy(slice, group ? undefined : first % hosts) : [];
}

/**
 * A service's health, with no SSH. Undefined if its first host publishes none. Google limits how often it may, so what
 * it has said of an earlier `run` can stand for a minute, and is passed over.
 */
export async function publishedHealth(
  slices: readonly SliceBackend[],
  hosts: number,
  { token, run, ...place }: ServicePlace,
): Promise<ServiceHealth | undefined> {
  const health = readPublished((await attributesOf(slices, hosts, place)).map((all) => all[`service-${token}`]));
  return run && health?.run && health.run !== run ? undefined : health;
}

/** What the hosts say of a run. The run of a service from an earlier release is its token. */
export async function publishedOfRun(
  slices: readonly SliceBackend[],
  hosts: number,
  { run, ...place }: Omit<ServicePlace, "token">,
): Promise<ServiceHealth | undefined> {
  const entries = (await attributesOf(slices, hosts, place)).flatMap((all) => Object.entries(all));
  const isOfRun = ([key, value]: [string, string]) =>
    (readPublished([value])?.run ?? key.replace(/^service-/, "")) === run;
  return readPublished(entries.filter(isOfRun).map(([, value]) => value));
}
