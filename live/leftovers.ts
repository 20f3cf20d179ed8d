// What Google still has of a run. It asks the APIs directly, as the state and our readers are what is being tested.
import { Failure } from "../catalog/faults/failure";
import { regionOf } from "../catalog/zones";
import { GoogleError, type Api, type Google } from "../google/client";
import { CLAIM_LABEL } from "../google/owners";
import { poll } from "../google/poll";
import { RUN_LABEL, type Run } from "./plan";

const DELETE_SECONDS = 1800;
const REPEAT_SECONDS = 60;

type Labels = Readonly<Record<string, string>>;

/** The parts of a node, a request, a cluster or a rule that say whose it is. */
interface Resource {
  readonly name: string;
  readonly description?: string;
  readonly labels?: Labels;
  readonly resourceLabels?: Labels;
  readonly tpu?: { readonly nodeSpec?: readonly { readonly node?: { readonly labels?: Labels } }[] };
}

interface Kind {
  readonly title: string;
  readonly api: Api;
  readonly collection: string;
  /** Where a list has its entries. Without it, the one resource that has the run's name is asked for. */
  readonly key?: string;
  readonly query?: Readonly<Record<string, string>>;
  /** Set where a name does not have the run's in it, so that only the mark tells. */
  readonly hasOwnName?: boolean;
  readonly isOurs: (resource: Resource) => boolean;
  readonly gcloud: (verb: string) => string;
}

export interface Leftover {
  readonly kind: Kind;
  readonly name: string;
  /** False for one that has the run's name without its mark, which is never deleted. */
  readonly isOurs: boolean;
}

export interface Leftovers {
  readonly found: readonly Leftover[];
  /** The kinds that could not be listed. */
  readonly unread: readonly { readonly kind: Kind; readonly why: string }[];
}

/** In the order in which they can be deleted. */
function kindsOf({ name, project, zone, api, gke, watcher }: Run): Kind[] {
  const location = `projects/${project}/locations/${zone}`;
  const where = `--project ${project} --zone ${zone}`;
  const marked = (labels?: Labels) => labels?.[RUN_LABEL] === name;
  const cluster: Kind = {
    title: "GKE cluster",
    api: "container",
    collection: `v1/${location}/clusters`,
    isOurs: ({ resourceLabels }) => marked(resourceLabels),
    gcloud: (verb) => `gcloud container clusters ${verb} ${where}`,
  };
  const ofCompute = (title: string, path: string, group: string, flags: string): Kind => ({
    title,
    api: "compute",
    collection: `v1/projects/${project}/${path}`,
    key: "items",
    // A group's description names its stack. Its parts' descriptions name its claim.
    isOurs: ({ description = "" }) => description.includes(`/${name}`) || description.startsWith(`${CLAIM_LABEL}=`),
    gcloud: (verb) => `gcloud compute ${group} ${verb} --project ${project}${verb === "list" ? "" : flags}`,
  });
  const onCompute = [
    ofCompute("managed group", `zones/${zone}/instanceGroupManagers`, "instance-groups managed", ` --zone ${zone}`),
    ofCompute("instance template", "global/instanceTemplates", "instance-templates", ""),
    ofCompute(
      "resource policy",
      `regions/${regionOf(zone)}/resourcePolicies`,
      "resource-policies",
      ` --region ${regionOf(zone)}`,
    ),
  ];
  const onTpuApi: Kind[] = [
    {
      title: "queued request",
      api: "tpu",
      collection: `v2/${location}/queuedResources`,
      key: "queuedResources",
      query: { force: "true" },
      isOurs: ({ tpu }) => marked(tpu?.nodeSpec?.[0]?.node?.labels),
      gcloud: (verb) => `gcloud compute tpus queued-resources ${verb} ${where}${verb === "list" ? "" : " --force"}`,
    },
    {
      title: "TPU node",
      api: "tpu",
      collection: `v2/${location}/nodes`,
      key: "nodes",
      isOurs: ({ labels }) => marked(labels),
      gcloud: (verb) => `gcloud compute tpus tpu-vm ${verb} ${where}`,
    },
  ];
  const watchers: Kind = {
    ...ofCompute("watcher's VM", `zones/${zone}/instances`, "instances", ` --zone ${zone}`),
    hasOwnName: true,
    isOurs: ({ name, labels }) => name.startsWith("tpu-watcher-") && marked(labels),
  };
  return [
    // It would bring the slice back.
    ...(watcher ? [watchers] : []),
    ...(api ? onCompute : onTpuApi),
    ...(gke ? [cluster] : []),
    {
      title: "firewall rule",
      api: "compute",
      collection: `v1/projects/${project}/global/firewalls`,
      key: "items",
      // Rules take no labels. GKE names its own after the cluster.
      isOurs: (rule) => rule.name.replace(/^gke-/, "").startsWith(`${name}-`),
      gcloud: (verb) => `gcloud compute firewall-rules ${verb} --project ${project}`,
    },
  ];
}

async function list(google: Google, run: Run, kind: Kind): Promise<Leftover[]> {
  const all = kind.key
    ? await google.list<Resource>(kind.api, kind.collection, kind.key)
    : [(await google.find<Resource>(kind.api, `${kind.collection}/${run.name}`)) ?? []].flat();
  return all
    .map((resource) => ({ kind, name: resource.name.split("/").at(-1) ?? "", isOurs: kind.isOurs(resource) }))
    .filter(({ name, isOurs }) => (kind.hasOwnName ? isOurs : name.includes(run.name)));
}

export async function findLeftovers(google: Google, run: Run): Promise<Leftovers> {
  const [found, unread]: [Leftover[], Leftovers["unread"][number][]] = [[], []];
  for (const kind of kindsOf(run)) {
    await list(google, run, kind).then(
      (some) => found.push(...some),
      (error: unknown) => unread.push({ kind, why: Failure.from(error).message }),
    );
  }
  return { found, unread };
}

/** Deletes what bears the run's mark, and waits until it has gone. Gives the reasons for what it could not. */
export async function deleteLeftovers(google: Google, run: Run): Promise<string[]> {
  const reasons: string[] = [];
  for (const kind of kindsOf(run)) {
    await deleteAll(google, run, kind).catch((error: unknown) => reasons.push(Failure.from(error).message));
  }
  return reasons;
}

async function deleteAll(google: Google, run: Run, kind: Kind): Promise<void> {
  const acceptedAt = new Map<string, number>();
  let refusal = "";
  const gone = await poll(DELETE_SECONDS, async () => {
    const ours = (await list(google, run, kind)).filter(({ isOurs }) => isOurs);
    for (const { name } of ours) {
      // A delete that Google has accepted may still fail.
      if (Date.now() < (acceptedAt.get(name) ?? 0) + REPEAT_SECONDS * 1000) continue;
      try {
        await google.find(kind.api, `${kind.collection}/${name}`, { method: "DELETE", query: kind.query });
        acceptedAt.set(name, Date.now());
      } catch (error) {
        // Google refuses while another operation runs on the resource.
        if (!(error instanceof GoogleError && [400, 409].includes(error.httpStatus))) throw error;
        refusal = error.message;
      }
    }
    return ours.length === 0 || undefined;
  });
  if (gone) return;
  throw new Failure({ kind: "timeout", evidence: `A ${kind.title} outlasted ${DELETE_SECONDS} s. ${refusal}` });
}

/** A line for each thing that remains or may, and under it the command that deletes or shows it. */
export function describeLeftovers({ found, unread }: Leftovers): string[] {
  return [
    ...found.flatMap(({ kind, name, isOurs }) => [
      `The ${kind.title} ${name} remains${isOurs ? "" : ". It lacks this run's mark, so see whose it is first"}:`,
      `  ${kind.gcloud(`delete ${name}`)}`,
    ]),
    ...unread.flatMap(({ kind, why }) => [
      `The ${kind.title.replace(/y$/, "ie")}s could not be listed. ${why}`,
      `  ${kind.gcloud("list")}`,
    ]),
  ];
}
