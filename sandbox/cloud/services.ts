import { gke } from "../gke/service";
import { hosts } from "../hosts/fleet";
import { bucketIam } from "./bucket-iam";
import type { Service } from "./cloud";
import { compute } from "./compute";
import { groups } from "./groups/service";
import { hostAccount } from "./host-account";
import { iap } from "./iap";
import { logging } from "./logging";
import { osLogin } from "./os-login";
import { quotaApis } from "./quota/apis";
import { storage } from "./storage";
import { tpuNodes } from "./tpu/nodes";
import { tpuQueue } from "./tpu/queue";

/** Started in this order, and stopped in the reverse. */
export const SERVICES: readonly Service[] = [
  compute,
  storage,
  bucketIam,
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
];
