import { gke } from "../gke/service";
import { hosts } from "../hosts/fleet";
import { vmMethods, vms } from "../vms/service";
import { alerts } from "./alerts";
import { bucketIam } from "./bucket-iam";
import type { Service } from "./cloud";
import { compute } from "./compute";
import { groups } from "./groups/service";
import { hostAccount } from "./host-account";
import { iam } from "./iam";
import { iap } from "./iap";
import { logging } from "./logging";
import { osLogin } from "./os-login";
import { quotaApis } from "./quota/apis";
import { secretManager } from "./secrets";
import { stateBucket } from "./state-bucket";
import { storage } from "./storage";
import { tpuNodes } from "./tpu/nodes";
import { tpuQueue } from "./tpu/queue";

/** Started in this order, and stopped in the reverse. */
export const SERVICES: readonly Service[] = [
  compute,
  storage,
  stateBucket,
  bucketIam,
  iam,
  secretManager,
  alerts,
  osLogin,
  hostAccount,
  logging,
  hosts,
  tpuNodes,
  tpuQueue,
  groups,
  iap,
  quotaApis,
  gke,
  vmMethods,
  vms,
];
