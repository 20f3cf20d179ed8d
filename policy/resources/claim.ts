// A `TpuVm`'s slice, where only its claim shows what it may be. A group and a template ignore edits, so a policy would see
// them as they were first made, and each candidate of a search must pass before any is tried.
import { platformOf } from "../../catalog/quota";
import { resolveSlice } from "../../catalog/shapes";
import type { Tpus } from "../subject";
import { labelled, type Props, type Reader } from "./resource";

export const readClaim: Reader = ({ props }) => {
  const all: Props[] = "candidates" in props ? [...props.candidates] : props.api === "compute" ? [props] : [];
  return all.map((one): Tpus => ({
    slice: () => {
      const { acceleratorType, topology, chipsPerHost } = one.identity;
      return resolveSlice({ acceleratorType, topology, chipsPerHost });
    },
    slices: () => 1,
    capacity: () => one.identity.capacity,
    locations: () => [one.zone],
    externalIps: () => one.identity.externalIps,
    vmImage: () => one.identity.vmImage,
    isCandidate: all.length > 1,
    platform: platformOf(one.api ?? "tpu"),
    names: () => [props.name],
    // These have the provider's default labels among them.
    hasLabel: (key) => labelled({}, key, () => props.forPolicies.labels),
    startupScript: () => props.forPolicies.startupScript,
  }));
};
