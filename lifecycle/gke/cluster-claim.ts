import { Failure } from "../../catalog/faults/failure";
import { readPool, SYSTEM_POOL } from "../../google/pools";
import { nameOf } from "../../state/stack";
import {
  changed,
  connect,
  forceUpdate,
  isKnown,
  refusal,
  type ForcedUpdate,
  type GoogleProps,
  type Provider,
} from "../common/provider";
import { asksToReplace } from "../common/engine";
import { thisRun } from "../common/run-record";
import { judgeSystemPool, type SystemPoolWanted } from "./system-pool";
import { requireVacant, wordsFor, type Landlord } from "./tenancy";
import { describeChange, differences } from "../slices/identity";

export interface ClusterClaimInputs {
  readonly google: GoogleProps;
  /** The URN of the component. The SDK drops an input that is called `urn`. */
  readonly component: string;
  readonly stack: Landlord["stack"];
  /** The cluster's full name, and the arguments beside it whose change replaces it. */
  readonly path: string;
  readonly identity: { readonly network?: string; readonly subnetwork?: string };
  readonly autopilot?: boolean;
  readonly hasAccount: boolean;
  readonly system: SystemPoolWanted;
  /** The limits of auto-provisioning, if that is on. */
  readonly limits?: readonly Limit[];
  /** The names of the optional settings that are on. */
  readonly options: readonly string[];
}

/** Google gives the number as text. */
interface Limit {
  readonly resourceType: string;
  readonly maximum: number | string;
}

/** With what `check` fills in. */
export interface ClusterClaimProps extends ClusterClaimInputs, ForcedUpdate {
  /** Where the cluster was last found. */
  readonly home?: string;
  /** Set once a service account has been given, so that taking it away must ask for the project's own. */
  readonly hadAccount?: boolean;
  /** The `options` of all the deploys of this cluster. */
  readonly everSet?: readonly string[];
  /** Whether upgrades are held back by default. A cluster that an earlier release made goes on as it was. */
  readonly holdsUpgrades?: boolean;
  /** The system pool's. */
  readonly machineType?: string;
  readonly note?: string;
}

type LiveCluster = ClusterClaimInputs["identity"] & {
  readonly autopilot?: { readonly enabled?: boolean };
  readonly autoscaling?: { readonly resourceLimits?: readonly Limit[] };
};

/** A pool that another stack has put in the cluster may need what a lower limit takes away. */
function shrinkWarning(before: readonly Limit[] = [], after?: readonly Limit[]): string | undefined {
  const lower = before.flatMap(({ resourceType, maximum }) => {
    const next = after?.find((limit) => limit.resourceType === resourceType)?.maximum ?? 0;
    return Number(next) < Number(maximum) ? `${resourceType} from ${maximum} to ${next}` : [];
  });
  if (!after || lower.length === 0) return undefined;
  return `The cluster's limits shrink: ${lower.join(", ")}. They count every node, so list all of its pools in roomForPools.`;
}

async function check(olds: Partial<ClusterClaimProps>, news: ClusterClaimProps) {
  const { path, identity } = news;
  const inputs = {
    ...news,
    hadAccount: olds.hadAccount || news.hasAccount,
    everSet: [...new Set([...(olds.everSet ?? []), ...news.options])].sort(),
    machineType: news.system.machineType,
    holdsUpgrades: olds.holdsUpgrades ?? !olds.path,
  };
  const places = [...new Set([path, olds.path, olds.home])].filter((place) => place !== undefined);
  if (!isKnown([news.google, path])) {
    places.forEach(thisRun.giveUp);
    return { inputs };
  }
  if (thisRun.want(path, news.component, news.component))
    return refusal("", `Another TpuCluster of this program is also ${path}. Give each its own name.`);
  const read = (place: string) => connect(news.google).find<LiveCluster>("container", `v1/${place}`);
  const found = await Promise.all(places.map(read));
  const at = found.findIndex(Boolean);
  const [live, home] = [found[at], places[at]];
  const wanted = { ...identity, network: identity.network || "default" };
  const changes = live ? differences({ network: "default", ...live }, wanted).map(describeChange) : [];
  if (live && Boolean(live.autopilot?.enabled) !== Boolean(news.autopilot))
    changes.push(`it becomes ${news.autopilot ? "an Autopilot" : "a Standard"} cluster`);
  if (live && home !== path) changes.push(`it moves to ${path}`);
  const stays = Boolean(live) && changes.length === 0;
  for (const place of places) (stays ? thisRun.keep : thisRun.giveUp)(place);
  if (!live) thisRun.findDead(path);
  inputs.holdsUpgrades = olds.holdsUpgrades === true || !stays;
  const landlord = { google: news.google, cluster: home ?? path, stack: news.stack };
  const isNew = !stays || asksToReplace(nameOf(news.component));
  if (live && isNew) await requireVacant(landlord, {}, `Replacing the cluster ${home}`);
  // A new cluster has nothing to turn off, and Google's provider crashes if it is made with an empty security group.
  if (isNew) inputs.everSet = news.options.toSorted();

  const pool =
    stays && !news.autopilot ? await readPool(connect(news.google), `${path}/nodePools/${SYSTEM_POOL}`) : undefined;
  const serviceAccount = news.system.serviceAccount ?? (inputs.hadAccount ? "default" : undefined);
  const location = path.split("/")[3] ?? "";
  const { problem, machineType, warning } = judgeSystemPool(
    olds.system,
    { ...news.system, serviceAccount },
    location,
    pool,
  );
  if (problem) return refusal("", problem);
  if (warning || (pool && asksToReplace(news.system.resourceName)))
    await requireVacant(landlord, { pools: [SYSTEM_POOL] }, "This change to the system pool");
  // Source: GKE's page how-to/persistent-volumes/lustre-csi-driver-new-volume.
  const addsLustre = stays && news.options.includes("lustre") && !olds.options?.includes("lustre");
  if (addsLustre) await requireVacant(landlord, {}, "Adding the Lustre driver");
  const lustre = addsLustre && "For the Lustre driver GKE may make the nodes again, which ends their pods.";
  const replaced = `The cluster ${home} will be replaced, with all its pools and pods: ${changes.join("; ")}.`;
  // The saved limits come first, or limits that a transform has raised would seem to shrink in every preview.
  const shrinks = live && shrinkWarning(olds.limits ?? live.autoscaling?.resourceLimits, news.limits);
  const note = changes.length > 0 ? replaced : [warning, shrinks, lustre].filter(Boolean).join("\n");
  return { inputs: { ...inputs, machineType, ...(home && { home }), ...(note && { note, ...forceUpdate() }) } };
}

type Outputs = Pick<ClusterClaimProps, "hadAccount" | "everSet" | "machineType" | "holdsUpgrades" | "flag">;

const outputsOf = ({ hadAccount, everSet, machineType, holdsUpgrades, flag }: ClusterClaimProps) => ({
  holdsUpgrades,
  hadAccount,
  everSet,
  machineType,
  ...(flag && { flag }),
});

export const clusterClaimProvider: Provider<ClusterClaimProps, Outputs> = {
  check: (olds, news) =>
    check(olds, news).catch((error: unknown) => refusal("", wordsFor(Failure.from(error), "cluster"))),
  diff: async (_id, olds, news) => ({
    changes:
      changed(olds, outputsOf(news), news.flag ? ["flag"] : ["hadAccount", "everSet", "machineType", "holdsUpgrades"])
        .length > 0,
  }),
  create: async (inputs) => ({ id: "cluster", outs: outputsOf(inputs) }),
  update: async (_id, _olds, news) => ({ outs: outputsOf(news) }),
};
