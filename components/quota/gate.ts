import { setImmediate as nextTurn } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import type { Need } from "../../catalog/quota";
import type { QuotaResult } from "../../google/quota/check";
import type { Verdict } from "../../google/quota/gauges";
import type { QuotaGateInputs } from "../../lifecycle/slices/quota-gate";
import { disposable } from "../common/component";
import { googleOf } from "../common/google";
import { valueOf } from "../common/outputs";
import { LifecycleResource } from "../common/resource";
import { currentStack } from "../common/sdk";
import { tell } from "../common/tell";
import { ledgerOf } from "./ledger";
import type { NeedInput, QuotaPlan } from "./options";

export interface QuotaRequest {
  readonly needs: readonly NeedInput[];
  /** Set if any one of the needs will do. They then stay out of the ledger, as none is certain. */
  readonly areChoices?: boolean;
  /** Left out, it is the project of the owner's `gcp` provider. */
  readonly project?: pulumi.Input<string>;
  readonly options: QuotaPlan;
}

/** The way past the quota check. */
export interface QuotaGate {
  readonly verdict: pulumi.Output<Verdict>;
  /** Why the verdict is unknown. */
  readonly reason: pulumi.Output<string | undefined>;
  /** The same value, known in a preview, but only once the check has let it through. Feed it to what bills. */
  hold<T>(value: T): pulumi.Output<pulumi.Unwrap<T>>;
}

class Gate extends LifecycleResource<QuotaGateInputs> {
  /** These are absent under mocks, where nothing is checked. */
  declare readonly result: pulumi.Output<QuotaResult | undefined>;
  /** When the gate last changed. Absent in the preview of a change. */
  declare readonly savedAt: pulumi.Output<number | undefined>;
}

/**
 * Adds a component's needs to the stack's ledger, and checks the total if they are more than at the last deploy.
 * A short quota stops the deployment at the gate, which is a child of `owner` named `<name>-quota`.
 */
export function requireQuota(owner: pulumi.Resource, name: string, request: QuotaRequest): QuotaGate {
  const { enabled, otherNeeds, ...options } = request.options;
  const google = googleOf(owner, request.project);
  const entry = (request.areChoices ? choose : enter)(owner, google.project, request.needs, otherNeeds);
  if (!enabled) {
    const reason = pulumi.output("The check is turned off.");
    return { verdict: pulumi.output<Verdict>("unknown"), reason, hold: (value) => pulumi.output(value) };
  }
  const inputs = { google, entry, options };
  const gate = new Gate("QuotaGate", `${name}-quota`, inputs, ["result", "savedAt"], disposable(owner));
  void warnIfUnknown(gate, owner);
  return {
    verdict: gate.result.apply((result) => result?.verdict ?? "unknown"),
    reason: gate.result.apply((result) => result?.reason),
    hold: <T>(value: T) => gate.urn.apply(() => pulumi.output(value)) as pulumi.Output<pulumi.Unwrap<T>>,
  };
}

/** Adds needs to the ledger. Gives them with `others`, or else with those of the components that are declared alongside. */
async function enter(
  owner: pulumi.Resource,
  project: pulumi.Output<string | undefined>,
  inputs: readonly NeedInput[],
  others?: readonly NeedInput[],
) {
  const stack = currentStack();
  const resolving = Promise.all(inputs.map(resolveNeed));
  const ledger = ledgerOf(stack, (await valueOf(project)) ?? "");
  const entered = resolving.then((needs) => needs.forEach((need) => ledger.add(need)));
  // A component that waits for another by `dependsOn` is not registered yet, and so is not waited for.
  owner.urn.apply(() => ledger.expect(entered));
  await entered;
  if (others)
    return {
      needs: await resolving,
      ledger: JSON.stringify(await Promise.all([...inputs, ...others].map(resolveNeed))),
    };
  await nextTurn();
  await ledger.settled;
  return { needs: await resolving, ledger: ledger.toString() };
}

const choose: typeof enter = async (owner, project, choices, others) => {
  const [{ ledger }, needs] = await Promise.all([
    enter(owner, project, [], others),
    Promise.all(choices.map(resolveNeed)),
  ]);
  return { needs, ledger, areChoices: true };
};

async function resolveNeed(input: NeedInput): Promise<Need> {
  const { platform, slice, slices, capacity, location } = input;
  const externalIps = (await valueOf(input.externalIps)) ?? false;
  const { generation, chips, hosts } = slice;
  // A slice whose name is not known yet does not exist, so none of the usage is its own.
  const names = (await Promise.all((input.names ?? []).map(valueOf))).filter((name) => name !== undefined);
  return { platform, slice: { generation, chips, hosts }, slices, capacity, location, externalIps, names };
}

async function warnIfUnknown(gate: Gate, owner: pulumi.Resource): Promise<void> {
  const started = Date.now();
  const [result, savedAt = started] = await Promise.all([valueOf(gate.result), valueOf(gate.savedAt)]);
  if (result?.verdict !== "unknown" || savedAt < started) return;
  await tell.warn(`Quota is unknown, so this deploy may still fail for lack of it. ${result.reason}`, owner);
}
