// What a deploy will do to a cluster's system pool, on which Ray's head runs.
import { lacksE2, SYSTEM_MACHINE, SYSTEM_MACHINE_WITHOUT_E2 } from "../../catalog/machines";
import { SYSTEM_POOL, type Pool } from "../../google/pools";
import { brokenPool } from "./broken";

export interface SystemPoolWanted {
  readonly resourceName: string;
  readonly machineType: string;
  /** Whether the machine type is ours, and not the user's. */
  readonly isDefault: boolean;
  /** Undefined leaves the nodes with whichever they have. */
  readonly serviceAccount?: string;
  readonly privateNodes: boolean;
}

const LOSS = "That ends its pods, with the head of any Ray cluster and so every job on it.";

/** `before` is what was last deployed, and `live` the pool of a cluster that stays. */
export function judgeSystemPool(
  before: SystemPoolWanted | undefined,
  wanted: SystemPoolWanted,
  location: string,
  live: Pool | undefined,
): { machineType: string; problem?: string; warning?: string } {
  const { machineType: current, serviceAccount = "default" } = live?.config ?? {};
  // A pool that runs on E2 outranks the reports that its region has none.
  const hasE2 = !lacksE2(location) || current?.startsWith("e2-");
  const machineType = wanted.isDefault && current === SYSTEM_MACHINE ? current : wanted.machineType;
  if (machineType.startsWith("e2-") && !hasE2) {
    const problem = `systemPool.machineType "${machineType}" is not offered in ${location}; use one such as "${SYSTEM_MACHINE_WITHOUT_E2}", or leave it out.`;
    return { machineType, problem };
  }
  if (!live) return { machineType };
  if ((wanted.serviceAccount ?? serviceAccount) !== serviceAccount) {
    return {
      machineType,
      warning: `The system pool will be deleted and made again, as serviceAccount changes. ${LOSS}`,
    };
  }
  const edits = [
    before?.machineType !== wanted.machineType && current !== machineType && "systemPool.machineType",
    before?.privateNodes !== wanted.privateNodes &&
      Boolean(live.networkConfig?.enablePrivateNodes) !== wanted.privateNodes &&
      "privateNodes",
  ].filter(Boolean);
  if (edits.length === 0) return { machineType, problem: brokenPool(SYSTEM_POOL, live, wanted.resourceName) };
  const others = edits.includes("privateNodes") ? " The same goes for the nodes of every TPU pool." : "";
  return {
    machineType,
    warning: `GKE will make the system pool's nodes again, for the new ${edits.join(" and ")}. ${LOSS}${others}`,
  };
}
