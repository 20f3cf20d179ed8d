import type * as gcp from "@pulumi/gcp";
import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import { NODE_LABELS, TAINT_EFFECTS, versionProblem } from "../../catalog/gke";
import { LONG_NOTICE_SECONDS, SYSTEM_PODS_SECONDS } from "../../catalog/notice";
import type { CostRange } from "../../catalog/prices";
import { plural } from "../../catalog/problems";
import { regionOf } from "../../catalog/zones";
import { CLAIM_LABEL } from "../../google/owners";
import { deletePool, failureOfPool, MARK_LABEL, OWNER_LABEL, POOL_LABEL, readPool } from "../../google/pools";
import { checkInput } from "../../inputs/user-error";
import { connect, type GoogleProps } from "../../lifecycle/common/provider";
import { endsPods, type PoolInputs } from "../../lifecycle/gke/pool-work";
import { requireVacant, type Landlord } from "../../lifecycle/gke/tenancy";
import type { DeviceReport } from "../../remote/report";
import { planComponent, TpuComponent } from "../common/component";
import { resolved } from "../common/given";
import { googleOf } from "../common/google";
import { container } from "../common/libraries";
import { stackName } from "../common/names";
import { hasValue, orElse, valueOf } from "../common/outputs";
import { announceCost } from "../quota/cost";
import { requireQuota } from "../quota/gate";
import { quotaPolicyInputs } from "../quota/options";
import { Barrier } from "../common/barrier";
import { entryAddress } from "../common/entry-claim";
import { hooksFor, whenKnown } from "../common/hooks";
import { Retention } from "../common/retention";
import { tell } from "../common/tell";
import { requireWayIn, whenSuitable, type ClusterFeatures } from "./access";
import { checkPolicyInputs } from "./check-plan";
import { defaultAccountIf, OAUTH_SCOPES } from "./cluster";
import { zoneProblem } from "./cluster-plan";
import { judgeRoom } from "./limits";
import { claimFor } from "./object-claim";
import { placementOf, type Placement } from "./placement";
import type { TpuNodePoolArgs } from "./pool-args";
import { capacityConfig, placementPolicy, planPool, type PoolPlan } from "./pool-plan";
import { PoolClaim } from "./claims";
import { checkSlices } from "./slice-check";
import { landlordOf, Tenancy } from "./tenancy";
import { declareWorkloadPolicy } from "./workload-policy";

const LONG_NOTICE = {
  shutdownGracePeriodSeconds: LONG_NOTICE_SECONDS,
  shutdownGracePeriodCriticalPodsSeconds: SYSTEM_PODS_SECONDS,
};

/**
 * TPU slices in a GKE cluster, each proven once when its pool is new, before anything else is placed on it.
 *
 * Chips bill for as long as their nodes exist. An autoscaled pool is scaled up once for the check, and GKE removes
 * the idle nodes about ten minutes later.
 */
export class TpuNodePool extends TpuComponent {
  /** For a `TpuRayCluster` or your own workloads. What uses it waits for the check. */
  readonly placement: Placement;
  /** What the check measured. The counts are those of one slice, and `hosts` lists every slice's. */
  readonly devices: pulumi.Output<DeviceReport>;
  /** The report of each slice by itself. */
  readonly sliceDevices: pulumi.Output<DeviceReport[]>;
  /** What the chips cost. Undefined if the price is not known. */
  readonly hourlyCostUsd?: CostRange;
  /** One for each slice of several hosts, or one for all slices of a single host. */
  readonly nodePools: readonly gcp.container.NodePool[];

  constructor(name: string, args: TpuNodePoolArgs, opts?: pulumi.ComponentResourceOptions) {
    const defaultName = `${name}-${pulumi.getStack()}`;
    const planned = planComponent("TpuNodePool", name, args, (problems, args) => planPool(problems, args, defaultName));
    args = planned.args;
    const { plan } = planned;
    super(planned, policyInputs(plan, args), opts);
    requireWayIn(this, `TpuNodePool "${name}"`, args.cluster);
    const { slice, capacity, location, minSlices, maxSlices } = plan;
    this.hourlyCostUsd = announceCost(this, { slice, capacity, location, minSlices, slices: maxSlices });

    // The claim of the check's objects reads the cluster, so nothing bills until that is known to work.
    const isChecked = plan.check.verify.enabled && maxSlices > 0;
    const reached = isChecked ? [claimFor(this, name, args.cluster)] : [];
    const { selected, pools } = declarePools(this, name, plan, args, reached);
    this.nodePools = pools.map(({ nodePool }) => nodePool);
    const { networkProfile, taints } = plan;
    const unmarked = placementOf(plan, networkProfile ? { [NODE_LABELS.networkProfile]: networkProfile } : {}, taints);
    const nodeSelector = selected.apply((value) => ({ ...unmarked.nodeSelector, [POOL_LABEL]: value }));
    const targets = plan.pools.flatMap(({ name: pool, standing }, index) => ({
      name: `${name}-${index}`,
      title: pool,
      placement: {
        ...unmarked,
        nodeSelector: nodeSelector.apply((labels) => ({ ...labels, [NODE_LABELS.pool]: pool })),
      },
      slices: Math.max(standing, 1),
      mayGrow: slice.hosts === 1 && standing < maxSlices,
      pool: this.nodePools[index],
      isRejoined: pools[index]?.isRejoined,
      notice: standing === 0 ? `scale ${pool} up from zero to ${plural(slice.hosts, "node")}` : undefined,
    }));
    const check = checkSlices(this, name, args.cluster, plan.check, maxSlices > 0 ? targets : [], args.queue);

    const isRetained = Promise.all(pools.map(({ retention }) => retention.isRetained)).then((each) =>
      each.every(Boolean),
    );
    const premises = { ...landlordOf(this, args.cluster), pools: plan.pools.map((pool) => pool.name), isRetained };
    const made = [...this.nodePools, ...check.jobs];
    const tenancy = new Tenancy(name, premises, this, [...made, ...pools.map(({ retention }) => retention)]);
    const proven = new Barrier(`${name}-proven`, [...made, tenancy], this);
    this.placement = {
      ...unmarked,
      nodeSelector: proven.hold(nodeSelector),
      tolerations: proven.hold(unmarked.tolerations),
      maxSlices,
      pool: plan.name,
      ...(plan.reservation && plan.autoscaled && minSlices === 0 && { reservation: plan.reservation.name }),
      ...(networkProfile && { networkProfile }),
      ...(plan.preemptionNotice && { noticeSeconds: LONG_NOTICE_SECONDS - SYSTEM_PODS_SECONDS }),
    };
    this.devices = check.devices;
    this.sliceDevices = check.sliceDevices;
    this.registerOutputs({ devices: this.devices, hourlyCostUsd: this.hourlyCostUsd });
  }
}

/** The plan as policies see it. */
function policyInputs(plan: PoolPlan, { cluster }: TpuNodePoolArgs): pulumi.Inputs {
  const { slice, zones, capacity, minSlices, maxSlices, labels, quota } = plan;
  const privateNodes = pulumi.output(cluster.features).apply((features) => features?.privateNodes);
  return {
    slice,
    zones,
    capacity,
    minSlices,
    slices: maxSlices,
    labels,
    quota: quotaPolicyInputs(quota),
    privateNodes,
    ...checkPolicyInputs(plan.check),
  };
}

/**
 * It changes with whatever replaces the pool. Placements select it as a label, so that pods left waiting by the old nodes
 * cannot take the new ones before the check has.
 */
function markOf(plan: PoolPlan, serviceAccount: pulumi.Input<string> | undefined): pulumi.Output<string> {
  const { name, slice, zones, networkProfile } = plan;
  const identity = [slice.machineType, slice.topology, slice.hosts > 1 && zones, capacityConfig(plan)];
  const later = networkProfile ? [networkProfile] : [];
  return pulumi.output(serviceAccount).apply((account) => `${name}-${digest([...identity, account, ...later])}`);
}

function declarePools(
  parent: pulumi.Resource,
  name: string,
  plan: PoolPlan,
  { cluster, serviceAccount }: TpuNodePoolArgs,
  needs: readonly pulumi.Resource[],
) {
  const mark = markOf(plan, serviceAccount);
  const { slice, capacity, zones, maxSlices, workloadPolicy } = plan;
  const project = cluster.project as pulumi.Input<string> | undefined;
  const features = pulumi.output(cluster.features ?? {}) as pulumi.Output<ClusterFeatures>;
  const need = {
    platform: "gke" as const,
    slice,
    capacity,
    slices: maxSlices,
    location: plan.location,
    externalIps: features.apply(({ privateNodes }) => privateNodes === false),
    names: plan.pools.map((pool) => pulumi.interpolate`${cluster.plannedName ?? cluster.name}/${pool.name}`),
  };
  const gate = requireQuota(parent, name, { needs: [need], project, options: plan.quota });
  const [subject, { room }] = [`TpuNodePool "${name}"`, cluster];
  room?.pools.push(plan);
  // An `apply` runs once the pools beside this one are declared, so that one refusal has the entries for all of them.
  const withRoom = pulumi.output(slice.machineType).apply((type) => {
    if (room) checkInput(subject, (problems) => judgeRoom(problems, room));
    return type;
  });
  const machineType = whenSuitable(parent, subject, cluster, withRoom, (problems, live) => {
    const misfits = [
      ...zones.map((zone) => zoneProblem(zone, live.location)),
      live.version && versionProblem(live.version, slice, capacity, "pool", plan.networkProfile),
      live.autopilot &&
        `cluster "${live.name}" is Autopilot, which makes its own nodes; use resolvePlacement() instead.`,
    ];
    for (const misfit of misfits) if (misfit) problems.add(misfit);
    if (live.autoProvisioning && plan.autoscaled && !room) {
      void tell.info("The cluster's limits for auto-provisioning must leave room for this pool too.", parent);
    }
  });
  const google = googleOf(parent, project);
  const home = pulumi.interpolate`projects/${google.project}/locations/${cluster.location}/clusters/${cluster.name}`;
  const policy = workloadPolicy && { name: workloadPolicy, topology: slice.topology, region: regionOf(zones[0] ?? "") };
  const dependsOn = policy ? declareWorkloadPolicy(name, { ...policy, project }, { parent }) : undefined;
  const pools = home.apply((home) => plan.pools.map((pool) => `${home}/nodePools/${pool.name}`));
  const stack = `${pulumi.getProject()}_${pulumi.getStack()}`
    .toLowerCase()
    .replace(/[^\w-]/g, "-")
    .slice(0, 63);
  // The claims depend on the policy because they delete the pools, and a policy cannot go while a pool uses it.
  const { google: _google, ...landlord } = landlordOf(parent, cluster);
  const shared = new PoolClaim(name, { google, pools, stack, mark, landlord }, parent, dependsOn);
  const { label, owner } = shared;
  const selected = orElse(shared.selected, mark) as pulumi.Output<string>;
  const nodeLabels = Object.fromEntries(Object.entries(plan.nodeLabels ?? {}).map(([key, one]) => [key, String(one)]));
  const labels = pulumi.all([selected, mark]).apply(([selected, mark]) => ({
    ...nodeLabels,
    [POOL_LABEL]: selected,
    ...(selected !== mark && { [MARK_LABEL]: mark }),
  }));
  const resourceLabels = {
    ...plan.labels,
    [CLAIM_LABEL]: label.apply((label) => label ?? ""),
    [OWNER_LABEL]: owner.apply((owner) => owner || undefined) as pulumi.Output<string>,
  };
  // A pool that says nothing keeps the kind of nodes that it was made with. Only our own cluster is known to be public.
  const networkConfig = features.apply(({ privateNodes }) => {
    const enablePrivateNodes = privateNodes || cluster.plannedName ? privateNodes : undefined;
    const isSilent = enablePrivateNodes === undefined && !plan.networkProfile;
    return (isSilent ? undefined : { enablePrivateNodes, acceleratorNetworkProfile: plan.networkProfile })!;
  });
  const taints = plan.taints.map((taint) => ({ ...taint, effect: TAINT_EFFECTS[taint.effect] }));

  const declared = plan.pools.map((pool, index) => {
    const [own, path] = [`${name}-${index}`, pulumi.interpolate`${home}/nodePools/${pool.name}`];
    const address = entryAddress(own, "gcp:container/nodePool:NodePool", parent);
    const wanted = {
      title: `TpuNodePool "${name}" of stack ${stackName()}`,
      mark,
      selected,
      hasAccount: hasValue(serviceAccount),
      address,
    };
    const claim = new PoolClaim(own, { google, pools: [path], label, wanted, landlord }, parent, dependsOn);
    claim.note.apply((note) => note && void tell.warn(note, parent));
    // A pool that is not in the state, and that the claim has not kept, would block this one by its name.
    const beforeCreate = async () => {
      const known = await whenKnown({ google, path, label });
      await deletePool(connect(known.google as GoogleProps), known.path, known.label ?? "");
    };
    // Only here are the pool's inputs seen as the user's transforms have left them.
    const beforeUpdate = async (olds: PoolInputs, news: PoolInputs) => {
      const known = endsPods(olds, news) && (await valueOf(resolved<Landlord>({ ...landlord, google })));
      if (known) await requireVacant(known, { pools: [pool.name] }, `This change to the pool "${pool.name}"`);
    };
    const onError = async () => {
      const known = await whenKnown({ google, path });
      const found = await readPool(connect(known.google as GoogleProps), known.path).catch(() => undefined);
      const remains = "GKE keeps the pool, and nodes that come later bill. `pulumi destroy` removes it.";
      const failure = found && failureOfPool(found)?.with({ subject: `The pool "${pool.name}" is in error.`, remains });
      if (failure) await tell.warn(failure.message, parent);
    };
    const nodePool = new (container().NodePool)(
      own,
      {
        name: pool.name,
        cluster: cluster.name,
        location: cluster.location,
        project,
        nodeLocations: zones,
        ...pool.size,
        placementPolicy: placementPolicy(plan),
        management: { autoRepair: capacity !== "flex-start", autoUpgrade: true },
        networkConfig,
        nodeConfig: {
          machineType: gate.hold(machineType),
          diskType: plan.bootDiskType,
          diskSizeGb: plan.bootDiskSizeGb,
          ...capacityConfig(plan),
          ...(plan.preemptionNotice && { kubeletConfig: LONG_NOTICE }),
          ...(plan.imageStreaming !== undefined && { gcfsConfig: { enabled: plan.imageStreaming } }),
          ...(taints.length > 0 && { taints }),
          serviceAccount: orElse(serviceAccount, defaultAccountIf(claim.defaultAccount)),
          oauthScopes: OAUTH_SCOPES,
          labels,
          resourceLabels,
        },
      },
      {
        ...claim.optionsForResource(),
        dependsOn: [dependsOn ?? [], needs].flat(),
        // The provider would try these in place, or pass over them. A second pool would need twice the quota.
        replaceOnChanges: ["placementPolicy", "nodeConfig.machineType", ...(slice.hosts > 1 ? ["nodeLocations"] : [])],
        replacementTrigger: claim.attempt.apply((attempt) => attempt ?? 0),
        deleteBeforeReplace: true,
        // The initial count reads back as the pool's current size, and a change to it would replace the pool.
        ignoreChanges: ["initialNodeCount"],
        hooks: hooksFor(own, { beforeCreate, beforeUpdate, onError }),
      },
    );
    const retention = new Retention(own, parent, nodePool, { subject: `The pool "${pool.name}"`, path, isPool: true });
    return { nodePool, retention, isRejoined: claim.isRejoined };
  });
  return { selected, pools: declared };
}
