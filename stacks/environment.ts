import type { z } from "zod";
import { InputError, list, nearest, Problems } from "../catalog/problems";
import { resolveSlice, type Shape } from "../catalog/shapes";
import { prices } from "../policy/rules/fields";
import { fields, flagOr, mapOf, oneOf, parse, text } from "../policy/schema";
import { ENTRIES, type Placed } from "./entries";

const schema = fields({
  policy: text.optional(),
  prices: prices.optional(),
  network: ENTRIES.network.optional(),
  vms: mapOf(ENTRIES.vm).default({}),
  buckets: mapOf(ENTRIES.bucket).default({}),
  mounts: mapOf(ENTRIES.mount).default({}),
  files: mapOf(ENTRIES.files).default({}),
  commands: mapOf(ENTRIES.command).default({}),
  services: mapOf(ENTRIES.service).default({}),
  watcher: flagOr(ENTRIES.watcher)
    .transform((value) => (value === true ? {} : value || undefined))
    .optional(),
  outputs: oneOf(["full", "short"]).default("full"),
  cluster: ENTRIES.cluster.optional(),
  pools: mapOf(ENTRIES.pool).default({}),
  queues: mapOf(ENTRIES.queue).default({}),
  jobs: mapOf(ENTRIES.job).default({}),
  ray: ENTRIES.ray.optional(),
});

/** What a stack file asks for. */
export type Environment = z.output<typeof schema>;

const NAMESPACE = "tpu";

/** Whether a key of the stack's configuration is this program's. One with no namespace gets the project's. */
export function isOurs(key: string, project: string): boolean {
  return [NAMESPACE, project.toLowerCase()].includes(key.slice(0, key.indexOf(":")).toLowerCase());
}

/** Reads the configuration as the engine hands it over. Throws an `InputError` that lists every problem. */
export function readEnvironment(config: Readonly<Record<string, string>>, project: string): Environment {
  const problems = new Problems();
  const typed: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(config)) {
    const name = key.slice(key.indexOf(":") + 1);
    if (isOurs(key, project)) {
      if (name in typed) problems.add(`${NAMESPACE}:${name} is given twice, once as "${key}"; keep one.`);
      typed[name] = decode(value);
    } else if (nearest(key.slice(0, key.indexOf(":")), [NAMESPACE]) && name in schema.out.shape) {
      problems.add(`${key} is not a key; did you mean "${NAMESPACE}:${name}"?`);
    }
  }
  const environment = problems.attempt(() => parse(schema, typed, `${NAMESPACE}:`));
  if (environment) checkWhole(problems, environment);
  if (environment) checkWork(problems, environment);
  return problems.settle(environment);
}

/** The engine gives an object as JSON, and anything else as it was typed. */
export function decode(value: string): unknown {
  try {
    return /^[[{]/.test(value) ? JSON.parse(value) : value || null;
  } catch {
    return value;
  }
}

/** What `pool` may name. */
export function poolNames({ pools, cluster }: Environment): string[] {
  return [...Object.keys(pools), ...(cluster?.autoProvisioning ?? []).map((_, index) => String(index))];
}

/** Each job and each quota, by its place in the file. */
function placedIn({ jobs, queues }: Environment): [string, Placed][] {
  return [
    ...Object.entries(queues).flatMap(([name, { quotas }]) =>
      quotas.map((quota, index): [string, Placed] => [`queues.${name}.quotas[${index}]`, quota]),
    ),
    ...Object.entries(jobs).map(([name, job]): [string, Placed] => [`jobs.${name}`, job]),
  ];
}

function checkWhole(problems: Problems, environment: Environment): void {
  const { vms, cluster, pools, ray } = environment;
  const placed = placedIn(environment);
  const workers = (ray?.workers ?? []).map((group, index): [string, Placed] => [`ray.workers[${index}]`, group]);
  const provisions = cluster?.autoProvisioning ?? [];
  const shapes: [string, Shape][] = [
    ...Object.entries(vms).map(([name, shape]): [string, Shape] => [`vms.${name}`, shape]),
    ...Object.entries(pools).map(([name, shape]): [string, Shape] => [`pools.${name}`, shape]),
    ...provisions.map((shape, index): [string, Shape] => [`cluster.autoProvisioning[${index}]`, shape]),
    ...placed.flatMap(([at, { placement }]): [string, Shape][] => (placement ? [[`${at}.placement`, placement]] : [])),
    ...[...workers, ...placed].filter((entry): entry is [string, Shape] => entry[1].acceleratorType !== undefined),
  ];
  for (const [at, shape] of shapes) {
    try {
      resolveSlice(shape);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const problem of error.problems) problems.add(`${NAMESPACE}:${at}.${problem}`);
    }
  }
  if (!cluster && (ray || Object.keys(pools).length + placed.length > 0)) {
    problems.add(`${NAMESPACE}:cluster is missing; pools, jobs and Ray need one, such as { location: europe-west4 }.`);
  }
  if (!cluster && Object.keys(vms).length === 0 && Object.keys(pools).length === 0) {
    // An empty program would delete whatever the stack has, which a missing or misnamed file must never do.
    problems.add(
      `the stack asks for nothing; add ${NAMESPACE}:vms or ${NAMESPACE}:cluster to its Pulumi.<stack>.yaml.`,
    );
  }
  if (environment.watcher && Object.keys(vms).length === 0)
    problems.add(`${NAMESPACE}:watcher has no TPU VM to watch; remove it, as jobs on GKE recover by themselves.`);
  for (const [name, { queue }] of Object.entries(pools)) {
    if (queue === undefined || !Object.hasOwn(environment.queues, queue)) continue;
    problems.add(`${NAMESPACE}:pools.${name}.queue "${queue}" is made only after the pools are checked; remove it.`);
  }
  const places = poolNames(environment);
  for (const [at, { pool, placement, acceleratorType }] of [...workers, ...placed]) {
    const given = Object.entries({ pool, placement, acceleratorType }).filter(([, value]) => value !== undefined);
    if (given.length > 1) problems.add(`${NAMESPACE}:${at} has both ${given[0]?.[0]} and ${given[1]?.[0]}; keep one.`);
    if (placement || acceleratorType || (pool === undefined ? places.length === 1 : places.includes(pool))) continue;
    const problem = pool === undefined ? "is missing" : `"${pool}" is not a pool of this stack`;
    const other = pool === undefined ? ", or give a placement, or an acceleratorType and a queue" : "";
    const fix = places.length > 0 ? `use ${list(places)}` : `add one to ${NAMESPACE}:pools${other}`;
    problems.add(`${NAMESPACE}:${at}.pool ${problem}; ${fix}.`);
  }
}

/** Each of the entries that go on a slice must say which, unless there is only one. */
function checkWork(problems: Problems, environment: Environment): void {
  const vms = Object.keys(environment.vms);
  for (const key of ["mounts", "files", "commands", "services"] as const) {
    for (const [name, { vm }] of Object.entries(environment[key])) {
      if (vm === undefined ? vms.length === 1 : vms.includes(vm)) continue;
      const problem = vm === undefined ? "is missing" : `"${vm}" is not a VM of this stack`;
      const fix = vms.length > 0 ? `use ${list(vms)}` : `add one to ${NAMESPACE}:vms`;
      problems.add(`${NAMESPACE}:${key}.${name}.vm ${problem}; ${fix}.`);
    }
  }
}
