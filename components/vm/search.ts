// A slice with `fallbacks` or in the Cloud TPU API's queue: its search, and what becomes of a resource that had it before.
import * as pulumi from "@pulumi/pulumi";
import { Failure } from "../../catalog/faults/failure";
import type { Winner } from "../../lifecycle/slices/candidates";
import type { NodeKind } from "../../lifecycle/slices/slice-ref";
import type { SliceRefInput } from "../hosts/access";
import { cloudTpu, groups } from "../common/libraries";
import { hooksFor } from "../common/hooks";
import type { ClaimedRequest } from "./node-request";
import { Search, Withdrawal, type Claim } from "./slice-parts";

/** Google takes up a request that it can serve within seconds, though it may then need minutes for the machines. */
const HEAD_START_SECONDS = 30;

export function declareSearch(name: string, parent: pulumi.Resource, request: ClaimedRequest) {
  const { ref, plan, tag, settings, claim, candidates = [] } = request;
  const { google } = ref;
  const { lease, ...terms } = claim.terms;
  const fromClaim = { ...terms, google, tag };
  const hasChoice = candidates.length > 1;
  const inputs = {
    ...fromClaim,
    ...plan.wait,
    resourceName: name,
    name: request.hold(ref.name),
    lease,
    importing: request.importId === undefined ? undefined : true,
    candidates,
    settings,
    bootSeconds: plan.login.bootSeconds,
    autoRelease: plan.autoRelease,
    headStartSeconds: plan.waitsInAll ? 0 : HEAD_START_SECONDS,
    quotaSeconds: hasChoice && plan.quota.enabled ? plan.quota.timeoutSeconds : undefined,
  };
  const node = new Search(name, inputs, { parent, dependsOn: [...request.rules] });
  const winner = pulumi.all([node.winner, ref.name]).apply(
    // Under mocks there is no search, and the main arguments stand for its winner.
    ([found, name]): Winner =>
      found ?? { api: ref.api, zone: ref.zone, name, queued: ref.queued, capacity: plan.capacity },
  );
  if (hasChoice) new Withdrawal(`${name}-withdrawal`, { ...fromClaim, winner }, parent);
  claim.held.apply((kind) => void (kind && keepInState(name, parent, kind, claim)));

  const found: SliceRefInput = {
    ...(plan.candidates.some(({ api }) => api === "compute") && { api: winner.apply(({ api }) => api) }),
    google,
    zone: winner.zone,
    name: winner.name,
    queued: winner.queued,
  };
  // With one candidate a preview knows where the slice will be.
  return { node, winner: found, ...(hasChoice && { ref: found, capacity: winner.capacity }) };
}

/** The engine takes `*`, while the `gcp` provider matches each by its text. */
const ALL_PROPERTIES = `* name project zone description labels effectiveLabels pulumiLabels metadata tags dataDisks
  networkConfig networkConfigs schedulingConfig shieldedInstanceConfig versions targetSize targetSizePolicies
  resourcePolicies instanceLifecyclePolicy`.split(/\s+/);

/**
 * The resource that made a slice before it had a search stays until the slice ends, and does nothing more. If it left
 * at once, the preview would show the slice as deleted, and one that format 1 saved would be.
 */
function keepInState(name: string, parent: pulumi.Resource, kind: NodeKind, claim: Claim): void {
  const beforeCreate = () =>
    Promise.reject(
      new Failure({ kind: "gone", evidence: `"${name}" has just left the state.`, fix: "Run `pulumi up` again." }),
    );
  const options = {
    ...claim.optionsForResource(),
    ignoreChanges: ALL_PROPERTIES,
    protect: false,
    retainOnDelete: true,
    hooks: hooksFor(name, { beforeCreate }),
  };
  if (kind === "direct") new (cloudTpu().V2Vm)(name, { runtimeVersion: "" }, options);
  else new (groups().InstanceGroupManager)(name, { baseInstanceName: "", versions: [] }, options);
}
