// A `TpuVm`'s slice, where only its claim shows what it may be. A group and a template ignore edits, so a policy would see
// them as they were first made, and each candidate of a search must pass before any is tried.
import { platformOf } from "../../catalog/quota";
import type { Tpus } from "../subject";
import { labelled, type Props, type Reader } from "./resource";
import { identityTpus } from "./tpu-api";

export const readClaim: Reader = (claim) => {
  const { props } = claim;
  const all: Props[] = "candidates" in props ? [...props.candidates] : props.api === "compute" ? [props] : [];
  return all.map((one): Tpus => ({
    ...identityTpus(one),
    isCandidate: all.length > 1,
    platform: platformOf(one.api ?? "tpu"),
    names: () => [props.name],
    // These have the provider's default labels among them.
    hasLabel: (key) => labelled({}, key, () => props.forPolicies.labels),
    startupScript: () => props.forPolicies.startupScript,
  }));
};
