import type * as gcp from "@pulumi/gcp";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { CostRange } from "../../catalog/prices";
import { regionOf } from "../../catalog/zones";
import { SYSTEM_POOL } from "../../google/pools";
import { planComponent, TpuComponent } from "../common/component";
import { googleOf, type GoogleInput } from "../common/google";
import { container } from "../common/libraries";
import { stackName } from "../common/names";
import { hasValue, orElse, urnOf } from "../common/outputs";
import { announceCost } from "../quota/cost";
import { requireQuota } from "../quota/gate";
import { quotaPolicyInputs } from "../quota/options";
import { Barrier } from "../common/barrier";
import { Retention } from "../common/retention";
import { withUrn } from "../common/sdk";
import { stackId } from "../common/stack-id";
import { tell } from "../common/tell";
import { kubernetesProvider, type ClusterAccess } from "./access";
import type { TpuClusterArgs } from "./cluster-args";
import { namesOf, settingsOf } from "./cluster-options";
import { planCluster, type ClusterPlan } from "./cluster-plan";
import { autopilotSettings, standardSettings } from "./cluster-settings";
import { installControllers } from "./controllers";
import { readExistingCluster, requireNotOwn } from "./existing-cluster";
import { GCLOUD_PLUGIN, helperFor, kubeconfigFor, type Endpoints } from "./kubeconfig";
import { withHold } from "./maintenance";
import { placementOf, provisioningSelector, type Placement } from "./placement";
import { ClusterClaim } from "./claims";
import { landlordOf, Tenancy } from "./tenancy";
import { declareWorkloadPolicy } from "./workload-policy";

/** Workload Identity and the nodes' own roles decide what may be done, not scopes. */
export const OAUTH_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];

/**
 * A GKE cluster for TPUs: a new one, Standard or Autopilot, or one that exists, which is only read.
 *
 * A new Standard cluster has a system pool, Workload Identity, enforced network policies, and the Ray and Cloud Storage FUSE
 * add-ons. GKE's fee and the system nodes bill from the start; TPUs come from a `TpuNodePool` or `autoProvisioning`.
 */
export class TpuCluster extends TpuComponent {
  /** What pools, jobs, queues, Ray and checks take as `cluster`. */
  readonly access: ClusterAccess;
  readonly name: pulumi.Output<string>;
  /** For `kubectl` and other tools. It holds no token: it calls `gke-gcloud-auth-plugin`, which a deploy does not need. */
  readonly kubeconfig: pulumi.Output<string>;
  /** For your own Kubernetes resources. It signs in as the `gcp` provider does. */
  readonly provider: k8s.Provider;
  /** One for each entry of `autoProvisioning`. */
  readonly placements: readonly Placement[];
  /** What the auto-provisioned chips cost, from none to all. Undefined if a price is not known. */
  readonly hourlyCostUsd?: CostRange;
  /** Undefined for an existing cluster. */
  readonly cluster?: gcp.container.Cluster;

  constructor(name: string, args: TpuClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    const defaultName = `${name}-${pulumi.getStack()}`;
    const planned = planComponent("TpuCluster", name, args, (problems, args) =>
      planCluster(problems, args, defaultName),
    );
    args = planned.args;
    const { plan } = planned;
    super(planned, policyInputs(plan, args), opts);
    const google = googleOf(this, args.project);
    const { project } = google;
    const existing = pulumi.output(args.existing).apply((known) => known && requireNotOwn(name, known, plan.location));
    const { cluster, retention, deletedWith, endpoints, ...access } =
      args.existing === undefined
        ? declareCluster(this, name, plan, args, google)
        : {
            ...{ cluster: undefined, retention: undefined, deletedWith: undefined },
            ...readExistingCluster(this, existing as pulumi.Output<string>, plan.location, args.project),
          };

    this.cluster = cluster;
    this.name = pulumi.output(access.name);
    this.kubeconfig = endpoints.apply((known) => kubeconfigFor(known, GCLOUD_PLUGIN));
    const identifier = pulumi.interpolate`${project}/${plan.location}/${this.name}`;
    const signedIn = pulumi.all([endpoints, helperFor(this)]).apply(([known, helper]) => kubeconfigFor(known, helper));
    this.provider = kubernetesProvider(this, `${name}-kubernetes`, signedIn, identifier);
    const inside = { provider: this.provider, deletedWith };
    const bare = { ...access, kubeconfig: this.kubeconfig, location: plan.location, project: args.project, inside };
    // The guard of a cluster must be deleted before all that goes with the cluster, or a refusal would come too late.
    const guard = (controllers: pulumi.Resource[]) => {
      if (!retention) return [];
      const premises = { ...landlordOf(this, bare), isBestEffort: false, isRetained: retention.isRetained };
      return [new Tenancy(name, premises, this, [this.provider, retention, ...controllers])];
    };
    this.access = installControllers(this, name, bare, plan.controllers, cluster?.id, guard);
    this.placements = plan.provisions.map(({ zone, workloadPolicy, maxSlices, ...spec }) => ({
      ...placementOf(spec, provisioningSelector(spec, zone, workloadPolicy)),
      maxSlices,
    }));
    this.hourlyCostUsd = plan.provisions
      .map(({ slice, capacity, zone, maxSlices }) =>
        announceCost(this, { slice, capacity, location: zone, minSlices: 0, slices: maxSlices }),
      )
      .reduce((sum, cost) => sum && cost && { min: 0, max: sum.max + cost.max }, { min: 0, max: 0 });
    this.registerOutputs({ name: this.name, hourlyCostUsd: this.hourlyCostUsd });
  }
}

/** The plan as policies see it. */
function policyInputs(plan: ClusterPlan, { existing }: TpuClusterArgs): pulumi.Inputs {
  if (existing !== undefined) return { location: plan.location, existing };
  const { location, privateNodes, labels, quota, provisions } = plan;
  const autoProvisioning = provisions.map(({ slice, zone, capacity, maxSlices }) => {
    return { slice, zone, capacity, slices: maxSlices };
  });
  return { location, privateNodes, labels, quota: quotaPolicyInputs(quota), autoProvisioning };
}

function declareCluster(
  owner: pulumi.Resource,
  name: string,
  plan: ClusterPlan,
  args: TpuClusterArgs,
  google: GoogleInput,
) {
  const { location, autopilot, privateNodes, storageFuse, systemPool, provisions } = plan;
  const { project } = google;
  const path = pulumi.interpolate`projects/${project}/locations/${location}/clusters/${plan.name}`;
  const identity = { network: args.network, subnetwork: args.subnetwork };
  const hasAccount = hasValue(args.serviceAccount);
  const wanted = {
    resourceName: `${name}-system`,
    machineType: systemPool.machineType,
    isDefault: args.systemPool?.machineType === undefined,
    serviceAccount: args.serviceAccount,
    privateNodes,
  };
  const inputs = {
    google,
    component: urnOf(owner.urn),
    stack: { name: stackName(), id: stackId() },
    path,
    identity,
    hasAccount,
    system: wanted,
    limits: plan.limits,
    options: namesOf(plan.options),
    ...(autopilot && { autopilot }),
  };
  const claim = new ClusterClaim(`${name}-claim`, inputs, owner);
  const machineType = claim.machineType.apply((kept) => kept ?? systemPool.machineType);
  claim.note.apply((note) => note && void tell.warn(note, owner));
  const nodeIdentity = {
    serviceAccount: orElse(args.serviceAccount, defaultAccountIf(claim.hadAccount)),
    oauthScopes: OAUTH_SCOPES,
  };
  const limits = plan.limits && requireQuotaFor(owner, name, plan, args).hold(plan.limits);
  const policies = declarePolicies(owner, name, plan, args);
  const { addons, enablePrivateEndpoint, ...optional } = settingsOf(plan.options, claim.everSet);
  const cluster = new (container().Cluster)(
    name,
    {
      name: plan.name,
      location,
      project: args.project,
      network: args.network,
      subnetwork: args.subnetwork,
      minMasterVersion: plan.version,
      releaseChannel: { channel: plan.releaseChannel.toUpperCase() },
      maintenancePolicy: claim.holdsUpgrades.apply((holds = true) =>
        withHold(plan.maintenancePolicy, args.maintenance, holds)!,
      ),
      ipAllocationPolicy: {},
      privateClusterConfig: { enablePrivateNodes: privateNodes, enablePrivateEndpoint },
      ...optional,
      ...(autopilot
        ? autopilotSettings(plan, nodeIdentity, addons)
        : standardSettings(plan, nodeIdentity, addons, project, limits)),
      resourceLabels: plan.labels,
      // Pulumi's own `protect` does this job, and can be lifted without a deploy.
      deletionProtection: false,
    },
    // A policy cannot be deleted while a pool that GKE made uses it, and those go with the cluster.
    { parent: owner, dependsOn: [claim, ...policies], deleteBeforeReplace: true, ignoreChanges: ["nodeConfig"] },
  );
  const retention = new Retention(name, owner, cluster, { subject: `The cluster "${plan.name}"`, path });
  const system = autopilot
    ? cluster
    : new (container().NodePool)(
        wanted.resourceName,
        {
          name: SYSTEM_POOL,
          cluster: cluster.name,
          location,
          project: args.project,
          initialNodeCount: 1,
          // A pool that says nothing keeps the kind of nodes that the cluster had when the pool was made.
          networkConfig: { enablePrivateNodes: privateNodes },
          autoscaling: { totalMinNodeCount: systemPool.minNodes, totalMaxNodeCount: systemPool.maxNodes },
          nodeConfig: {
            ...nodeIdentity,
            machineType,
            workloadMetadataConfig: { mode: "GKE_METADATA" },
          },
        },
        { parent: owner, deleteBeforeReplace: true, ignoreChanges: ["initialNodeCount"] },
      );
  const ready = new Barrier(`${name}-ready`, [system], owner);
  const endpoints = pulumi
    .all([cluster.endpoint, cluster.masterAuth?.clusterCaCertificate])
    .apply(([endpoint, caCertificate]): Endpoints => ({ name: plan.name, endpoint, caCertificate }));
  const features = {
    version: plan.version,
    autopilot,
    autoProvisioning: autopilot || provisions.length > 0,
    privateNodes,
    rayOperator: plan.rayOperator,
    storageFuse,
    workloadIdentity: true,
    networkPolicy: true,
    securityGroup: plan.options.securityGroup !== undefined,
    systemMachineType: autopilot || provisions.length > 0 ? undefined : systemPool.machineType,
  };
  return {
    cluster,
    retention,
    // The controllers of a cluster that is going away need not be removed first.
    deletedWith: withUrn(
      cluster,
      pulumi.all([cluster.urn, retention.isRetained]).apply(([urn, retained]) => (retained ? "" : urn)),
    ),
    features,
    labelKeys: Object.keys(plan.labels ?? {}),
    name: ready.hold(cluster.name),
    plannedName: plan.name,
    // The provider marks the certificate as secret along with its neighbours.
    endpoints: ready.hold(pulumi.unsecret(endpoints)) as pulumi.Output<Endpoints>,
    room: plan.limits && { listed: plan.room, pools: [] },
  };
}

/** Google's provider takes a service account that is left out for whichever the nodes have. */
export function defaultAccountIf(taken: pulumi.Output<boolean | undefined>): pulumi.Output<string> {
  return taken.apply((wasTaken) => (wasTaken ? "default" : undefined)) as pulumi.Output<string>;
}

function requireQuotaFor(owner: pulumi.Resource, name: string, plan: ClusterPlan, { project }: TpuClusterArgs) {
  const needs = plan.provisions.map(({ slice, capacity, zone, maxSlices }) => ({
    platform: "gke" as const,
    slice,
    capacity,
    slices: maxSlices,
    location: zone,
    externalIps: !plan.privateNodes,
    names: [`${plan.name}/nap`],
  }));
  return requireQuota(owner, name, { needs, project, options: plan.quota });
}

function declarePolicies(parent: pulumi.Resource, name: string, plan: ClusterPlan, { project }: TpuClusterArgs) {
  const byName = new Map(plan.provisions.map((provision) => [provision.workloadPolicy, provision]));
  return [...byName].flatMap(([policy, { slice, zone }]) => {
    if (!policy) return [];
    const wanted = { name: policy, topology: slice.topology, region: regionOf(zone), project };
    return [declareWorkloadPolicy(`${name}-${slice.topology}`, wanted, { parent })];
  });
}
