import type { Rule } from "../rule";
import { allowedCapacity, allowedRegions, allowedTypes } from "./allowed";
import { autoRelease } from "./auto-release";
import { noPublicAddresses, pinnedRuntime, requiredLabels, verificationEnabled } from "./hygiene";
import { liveQuota } from "./live-quota";
import { requireQueue } from "./queue";
import { runBudget } from "./run-budget";
import { maxChipsPerSlice, maxChipsPerStack, maxHourlyCost } from "./size";

export const RULES: readonly Rule[] = [
  allowedRegions,
  allowedTypes,
  allowedCapacity,
  maxChipsPerSlice,
  maxChipsPerStack,
  liveQuota,
  maxHourlyCost,
  noPublicAddresses,
  requiredLabels,
  pinnedRuntime,
  verificationEnabled,
  autoRelease,
  runBudget,
  requireQueue,
];
