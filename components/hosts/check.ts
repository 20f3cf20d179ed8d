import type * as pulumi from "@pulumi/pulumi";
import { checkArgs } from "../../remote/check";
import { unproven, type DeviceReport } from "../../remote/report";
import { Barrier } from "../common/barrier";
import { resolved, type Given } from "../common/given";
import { tell } from "../common/tell";
import type { SliceAccess } from "./access";
import { step, type Step, type StepArgs } from "./step";
import { verifyArgs, type VerifyOptions } from "./verify";

export interface CheckRequest extends Pick<StepArgs, "access" | "triggers" | "sensitive" | "after" | "replaceWith"> {
  readonly verify: Required<VerifyOptions>;
  readonly args: Given<Parameters<typeof checkArgs>[0]>;
}

/** A check's result. */
export interface Proof {
  readonly devices: pulumi.Output<DeviceReport>;
  /** Known in a preview, yet whatever uses it waits for the check. */
  readonly access: SliceAccess;
}

/** Declares `<name>-check`, and `<name>-proven` behind it. */
export function check(name: string, parent: pulumi.Resource, request: CheckRequest): Proof {
  const { access } = request;
  const { enabled, timeoutSeconds } = request.verify;
  const verify = verifyArgs(request.verify);
  const proof = step(`${name}-check`, parent, {
    ...request,
    step: "check",
    title: "The device check",
    args: resolved(request.args).apply((args) => checkArgs({ ...args, ...verify })),
    triggers: { ...request.triggers, verify },
    timeoutSeconds,
  });
  const why = access.slices === 0 ? "The slice is parked." : "The check has not run.";
  const devices = warnAbout(proof, enabled, parent).apply((found) => found ?? unproven(why));
  return { devices, access: behind(new Barrier(`${name}-proven`, [proof.resource], parent), access) };
}

/** Gives a check's report or reports, having logged their warnings and any lack of proof. */
export function warnAbout<T extends DeviceReport | DeviceReport[]>(
  { resource, report }: Step<T>,
  enabled: boolean,
  parent: pulumi.Resource,
): pulumi.Output<T | undefined> {
  return report.apply((found) =>
    resource.urn.apply((urn) => {
      const [first] = [found ?? []].flat() as DeviceReport[];
      const again = `Once they are free, run: pulumi up --replace '${urn}'`;
      if (first && !first.proven && enabled) void tell.warn(`Nothing is proven. ${first.reason} ${again}`, parent);
      for (const warning of first?.warnings ?? []) void tell.warn(warning, parent);
      return found;
    }),
  ) as pulumi.Output<T | undefined>;
}

/** The same access, but what uses any of its outputs waits for the barrier. */
export function behind(barrier: Barrier, access: SliceAccess): SliceAccess {
  const outputs = (["hosts", "user", "privateKey", "incarnation"] as const).filter((key) => access[key] !== undefined);
  return { ...access, ...Object.fromEntries(outputs.map((key) => [key, barrier.hold(access[key])])) };
}
