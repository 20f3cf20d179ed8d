import { isTransient } from "../../catalog/capacity";
import { Problems, quote, tidy } from "../../catalog/problems";
import { resolveSlice } from "../../catalog/shapes";
import { OWN_KEYS } from "../../google/slices/first-boot";
import { withDefaults } from "../../inputs/declaration";
import { checkResourceLabels } from "../../inputs/labels";
import { isPending } from "../../inputs/pending";
import { readVerify } from "../hosts/verify";
import { planQuota } from "../quota/options";
import { planRuntime } from "../runtime/plan";
import type { LoginArgs, TpuVmArgs } from "./args";
import { planAutoRelease } from "./auto-release";
import { MOST_HOSTS, planCandidates, planWait } from "./candidates";
import { checkRanges } from "./ip-ranges";

const GOOGLE_NAME = /^[a-z]([-a-z0-9]*[a-z0-9])?$/;

export type VmPlan = NonNullable<ReturnType<typeof planVm>>;
export type LoginPlan = ReturnType<typeof planLogin>;

/** Checks every argument and fills in the defaults. `kept` is set by its own `protect` or `retainOnDelete`. */
export function planVm(problems: Problems, args: TpuVmArgs, kept = false, isProtected = false) {
  const candidates = planCandidates(problems, args);
  const [main] = candidates ?? [];
  // The runtime's problems do not wait for those of a zone or a fallback.
  const slice = main?.slice ?? new Problems().attempt(() => resolveSlice(args));
  const { slices, multislice, externalIps, firewall } = withDefaults("TpuVmArgs", args);
  if (multislice && slice && slices * slice.hosts > MOST_HOSTS) {
    problems.add(`slices ${slices} come to ${slices * slice.hosts} joined hosts; at most ${MOST_HOSTS} are supported.`);
  }
  const { capacity } = candidates?.find(({ capacity }) => isTransient(capacity)) ?? {};
  if (kept && capacity) {
    problems.add(
      `capacity "${capacity}" must stay replaceable, as Google can end it; remove protect and retainOnDelete.`,
    );
  }
  checkNetwork(problems, args);
  checkLabels(problems, args);
  const runtime = args.runtime === false ? undefined : planRuntime(problems, args.runtime, slice);
  const rest = {
    multislice,
    wait: planWait(args),
    waitsInAll: Boolean(args.queue),
    autoRelease: planAutoRelease(problems, args.autoRelease, kept || isProtected),
    ...planNames(problems, args, main?.zone),
    description: args.description,
    hasNetwork: args.network !== undefined,
    externalIps,
    firewall,
    login: planLogin(problems, args),
    runtime,
    verify: readVerify(problems, args.verify, runtime?.resolved),
    quota: planQuota(problems, args.quota),
  };
  if (!rest.externalIps && args.network === undefined && rest.runtime && !rest.runtime.typed.indexUrl) {
    problems.warn(
      "With externalIps false the hosts can install nothing unless the default network has Cloud NAT. A TpuNetwork has it.",
    );
  }
  return candidates && { ...candidates[0], candidates, slices, ...rest };
}

export function planLogin(problems: Problems, args: LoginArgs) {
  const { sshUser, pinHostKeys, iap, bootTimeoutSeconds: bootSeconds } = withDefaults("LoginArgs", args);
  const user = sshUser.trim();
  if (!/^[a-z_][\w.-]{0,31}$/i.test(user) || user === "root") {
    problems.add(`sshUser ${quote(args.sshUser)} cannot log in to Google's images; use a plain name such as "tpu".`);
  }
  if (args.osLogin !== undefined && args.sshUser) problems.add("sshUser is chosen by Google under osLogin; remove it.");
  if (args.osLogin !== undefined && !isPending(args.osLogin) && !String(args.osLogin).includes("@")) {
    problems.add(`osLogin ${quote(args.osLogin)} is not an account; give the email address that you deploy as.`);
  }
  if (args.bastion && !(args.bastion.host && args.bastion.user))
    problems.add("bastion needs a host and a user; write { host, user, hostKey }.");
  else if (args.bastion && pinHostKeys && !args.bastion.hostKey)
    problems.add("bastion has no hostKey; give what `ssh-keyscan -t ed25519` shows, or set pinHostKeys to false.");
  if (iap && args.bastion) problems.add("iap and bastion are two ways to the same hosts; remove one.");
  return { user, pinHostKeys, iap, bootSeconds };
}

function planNames(problems: Problems, args: TpuVmArgs, zone: string | undefined) {
  const [, project, importZone, imported] =
    /^(?:.*projects\/([^/]+)\/locations\/([^/]+)\/nodes\/)?(.*)$/s.exec(String(args.import ?? "").trim()) ?? [];
  const nodeName = args.nodeName === undefined ? imported || undefined : tidy(args.nodeName);
  if (typeof args.import === "boolean") problems.add(`import ${args.import} is not a node; give the node's name.`);
  if (nodeName !== undefined && !(GOOGLE_NAME.test(nodeName) && nodeName.length <= 58)) {
    problems.add(
      `${args.nodeName === undefined ? "import" : "nodeName"} ${quote(args.nodeName ?? args.import)} is not a node's name; use up to 58 lower-case letters, digits and hyphens.`,
    );
  }
  if (imported && (imported !== nodeName || (zone && (importZone ?? zone) !== zone))) {
    problems.add(`import ${quote(args.import)} is not the node that nodeName and zone describe; make them agree.`);
  }
  return { nodeName, imported: imported ? { project } : undefined };
}

function checkNetwork(problems: Problems, { network, subnetwork, sshSourceRanges: ranges, firewall }: TpuVmArgs): void {
  if (subnetwork !== undefined && network === undefined && !problems.hasRefused("network"))
    problems.add("subnetwork is given without network; give both.");
  if (typeof network === "string" && !network.trim())
    problems.add(`network ${quote(network)} is empty; give a network's name, or leave it out for "default".`);
  if (ranges && firewall === false)
    problems.add("sshSourceRanges needs firewall rules; remove it, or firewall: false.");
  checkRanges(problems, ranges);
}

function checkLabels(problems: Problems, { labels = {}, tags = [], metadata = {}, startupScript }: TpuVmArgs): void {
  checkResourceLabels(problems, labels);
  for (const tag of tags.filter((tag) => typeof tag === "string" && !(GOOGLE_NAME.test(tag) && tag.length < 64))) {
    problems.add(`tags has ${quote(tag)}; use up to 63 lower-case letters, digits and hyphens.`);
  }
  for (const key of OWN_KEYS.filter((key) => key in metadata))
    problems.add(`metadata has ${quote(key)}, which this package sets itself; choose another key.`);
  if (startupScript !== undefined && "startup-script" in metadata)
    problems.add('startupScript is also given as metadata "startup-script"; remove one.');
}
