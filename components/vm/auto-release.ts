import type * as pulumi from "@pulumi/pulumi";
import { LIMIT_SECONDS, type Capacity } from "../../catalog/capacity";
import { replaceCommand } from "../../catalog/commands";
import type { VmApi } from "../../catalog/compute";
import type { Problems } from "../../catalog/problems";
import type { Booking } from "../../google/slices/backend";
import { withDefaults } from "../../inputs/declaration";
import { checkInput } from "../../inputs/user-error";
import type { ReleaseRules, ReleaseTarget } from "../../remote/auto-release";
import type { SliceAccess } from "../hosts/access";
import { followDeploy } from "../hosts/progress";
import { step } from "../hosts/step";
import { stackToType } from "../common/names";
import { tell } from "../common/tell";
import type { AutoRelease } from "./args";

const TIMEOUT_SECONDS = 300;
const KEPT = "autoRelease deletes the slice, which protect and retainOnDelete forbid; remove one or the other.";

/** `isKept` is set under `protect` or `retainOnDelete`. Undefined if it is off. */
export function planAutoRelease(
  problems: Problems,
  given: AutoRelease | undefined,
  isKept: boolean,
): ReleaseRules | undefined {
  const { whenDone, idleSeconds, afterSeconds } = withDefaults("AutoRelease", given);
  if (given && Object.keys(given).length === 0)
    problems.warn(
      "autoRelease is empty, so the slice never gives itself back. Set whenDone, idleSeconds or afterSeconds.",
    );
  if (!whenDone && !idleSeconds && !afterSeconds) return undefined;
  if (isKept) problems.add(KEPT);
  return { whenDone, ...(idleSeconds && { idleSeconds }), ...(afterSeconds && { afterSeconds }) };
}

/** The rules, once it is known that no parent and no transform has protected or retained the node. */
export async function unlessKept(title: string, rules: ReleaseRules, isKept: Promise<boolean>): Promise<ReleaseRules> {
  const refuses = await isKept;
  return checkInput(title, (problems) => (refuses && problems.add(KEPT), rules));
}

/** `afterSeconds`, if Google can be asked to end such a slice by then. That holds even when its hosts cannot act. */
export function googleLimit(
  { afterSeconds = 0 }: AutoRelease = {},
  { api, capacity, maxRunSeconds, reservationMode }: Booking & { readonly api: VmApi; readonly capacity: Capacity },
): number | undefined {
  const isStandard = api === "compute" && (capacity === "on-demand" || reservationMode === "standard");
  const most = capacity === "flex-start" ? maxRunSeconds : isStandard ? LIMIT_SECONDS.most : 0;
  return afterSeconds >= LIMIT_SECONDS.least && afterSeconds <= most ? afterSeconds : undefined;
}

/** Declares `<name>-auto-release`. It waits for no install, so that a slice whose deploy fails gives itself back too. */
export function declareAutoRelease(
  name: string,
  parent: pulumi.Resource,
  access: SliceAccess,
  rules: ReleaseRules,
  targets: readonly pulumi.Output<ReleaseTarget>[],
): void {
  if (rules.whenDone) followDeploy(access, parent);
  const { report } = step(`${name}-auto-release`, parent, {
    access,
    step: "auto_release",
    title: "Setting up autoRelease",
    args: { rules, targets },
    triggers: { rules },
    timeoutSeconds: TIMEOUT_SECONDS,
  });
  const outdated =
    "An earlier release set up autoRelease here, which can take the slice from under a job that has yet to take the " +
    "chips, a `run` or a `cp`, and after a failed deploy. It does nothing while a host is down. The next slice gets today's.\n" +
    `To have it now, which disturbs no job: ${replaceCommand(stackToType(), `${name}-auto-release`)}`;
  report.apply((found) => found && !found.format && void tell.warn(outdated, parent));
}
