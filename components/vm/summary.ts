import * as pulumi from "@pulumi/pulumi";
import { describeSeconds } from "../../catalog/amounts";
import { ownCommand, sshAlias } from "../../catalog/commands";
import { describeCost, type CostRange } from "../../catalog/prices";
import { plural } from "../../catalog/problems";
import { asSpelled } from "../../inputs/user-error";
import { ABANDONED_SECONDS, LOST_SECONDS, SPARE_SECONDS } from "../../remote/auto-release";
import { describeProof, type DeviceReport } from "../../remote/report";
import { ownDisks } from "../workloads/own-disks";
import { stackToType } from "../common/names";
import { markOf, Notice } from "../common/notice";
import { tell } from "../common/tell";
import type { TpuVmArgs } from "./args";
import { MACHINE_OPTIONS } from "./machine";
import type { VmPlan } from "./plan";

/** A `TpuVm` in a few words, at any size. */
export interface VmSummary {
  /** The devices and the framework, or why nothing is proven. */
  readonly proven: string;
  readonly price: string;
  /** A command that logs in to worker 0. Absent while it is parked. */
  readonly ssh?: string;
}

/** Gives the summary, and ends a deploy with it. The price has been announced already. */
export function summarize(
  name: string,
  parent: pulumi.Resource,
  reports: readonly pulumi.Output<DeviceReport>[],
  cost: CostRange | undefined,
): pulumi.Output<VmSummary> {
  return pulumi.all([...reports]).apply((known) => {
    const lacking = known.find(({ proven }) => !proven);
    const [first] = known;
    const ssh = first && `${ownCommand(stackToType(), "ssh-config")} && ssh ${sshAlias(name)}-0`;
    const times = known.length > 1 ? `${known.length} slices of ` : "";
    const proven = !first || lacking ? `nothing. ${lacking?.reason ?? "It is parked."}` : times + describeProof(first);
    if (!pulumi.runtime.isDryRun())
      void tell.info([`Proven: ${proven}`, ...(ssh ? [`Log in: ${ssh}`] : [])].join("\n"), parent);
    return { proven, price: describeCost(cost), ...(ssh && { ssh }) };
  });
}

/** Says on what occasions a slice goes by itself, and what cannot be ended with nobody there. */
export function announceLimits(owner: pulumi.Resource, plan: VmPlan): void {
  const { autoRelease, candidates, slices, multislice, slice, login } = plan;
  const { whenDone, idleSeconds, afterSeconds } = autoRelease ?? {};
  const occasions = [
    whenDone && "when its jobs have ended",
    idleSeconds && `after ${describeSeconds(idleSeconds)} idle`,
    afterSeconds && `at an age of ${describeSeconds(afterSeconds)}`,
  ];
  const parts = [
    multislice && slices > 1 && "a joined slice",
    (whenDone || idleSeconds) && slice.hosts > 1 && "a host",
  ];
  const lost = parts.filter(Boolean).join(" or ");
  const hasGroup = candidates.some(({ api }) => api === "compute");
  const lines = [
    autoRelease && `It deletes itself, with the hosts' files, ${occasions.filter(Boolean).join(" or ")}.`,
    whenDone && `If its deploy fails or a job never starts, it goes after ${describeSeconds(ABANDONED_SECONDS)} idle.`,
    autoRelease &&
      lost &&
      `It also goes once ${lost} has been dead for ${describeSeconds(LOST_SECONDS)} with no recovery.`,
    hasGroup && "A group that waits on Compute Engine cannot expire. Only a deploy or a destroy withdraws it.",
    (hasGroup || candidates.length > 1) &&
      `A slice that is granted after its deploy has gone is given back ${describeSeconds(login.bootSeconds + SPARE_SECONDS)} ` +
        `later if its hosts can${candidates.some(({ queue }) => queue) ? ", unless it is the one left in the queue and has not expired" : ""}.`,
  ].filter(Boolean);
  if (lines.length > 0) void tell.info(lines.join("\n"), owner);
}

/** What hosts get only as they are made. */
const AT_CREATION = [
  ...MACHINE_OPTIONS,
  "bootDiskSizeGb",
  "maxRunSeconds",
  "preemptionNotice",
  "reservationMode",
] as const;

/** Has the preview warn of parking, of fewer slices, and of each edit that a living slice cannot take. */
export function noticeLosses(name: string, parent: pulumi.Resource, args: TpuVmArgs, plan: VmPlan): void {
  const { slices, candidates, booking } = plan;
  const [limit] = candidates.flatMap(({ booking }) => booking.limitSeconds ?? []);
  const given = { ...booking, ...booking.machine, scopes: booking.machine?.scopes?.toSorted() };
  const marks = {
    ...Object.fromEntries(Array.from({ length: slices }, (_, index) => [index, "up"])),
    ...(limit && { limit: String(limit) }),
    ...Object.fromEntries(AT_CREATION.map((key) => [key, markOf(given[key])])),
    startupScript: markOf(args.startupScript ?? args.metadata?.["startup-script"]),
  };
  const warn = (changes: readonly string[]) => {
    const { length } = changes.filter((change) => /^\d+$/.test(change));
    const waiting = AT_CREATION.filter((key) => changes.includes(key));
    const lines = [
      length > 0 &&
        `${slices === 0 ? "Parking deletes" : "This deletes the last"} ${plural(length, "slice")} of "${name}".\n` +
          "The hosts' files will be lost, logs included. What is on a mount stays.",
      changes.includes("limit") &&
        `If "${name}" was made with Google's own limit for autoRelease.afterSeconds, Google still ends it then, with no ` +
          "notice to its jobs. Only the next slice gets another limit.",
      waiting.length > 0 &&
        `The change to ${asSpelled(waiting.join(" and "))} waits until "${name}" is next made, as hosts cannot take it later. ` +
          "To have it now, deploy with slices: 0 and then as before.",
      changes.includes("startupScript") &&
        `The change to ${asSpelled("startupScript")} waits until the hosts of "${name}" next boot.`,
    ];
    return lines.filter(Boolean).join("\n");
  };
  // A parked component has no slice for an edit to wait for.
  const parked = (changes: readonly string[]) => warn(changes.filter((change) => /^\d+$/.test(change)));
  new Notice(name, slices > 0 ? marks : {}, slices > 0 ? warn : parked, parent, undefined, ownDisks());
}
