// What a deploy says when a step has failed.
import * as pulumi from "@pulumi/pulumi";
import { IN_GENERAL, ownCommand, replaceCommand, sliceName, type OwnCommands } from "../../catalog/commands";
import { HOST_FAULTS } from "../../catalog/faults/hosts";
import { deathOf, whatIsLeft } from "../../lifecycle/slices/failure-report";
import type { SliceRef } from "../../lifecycle/slices/slice-ref";
import { AGENT_COMMAND } from "../../remote/bundle";
import { stackToType } from "../common/names";
import { whenKnown } from "../common/hooks";
import type { SliceAccess } from "./access";

export async function nodesOf({ nodes = [] }: SliceAccess): Promise<SliceRef[]> {
  return (await whenKnown(nodes)) as SliceRef[];
}

/** What to type about the slices of an access. Only a slice's owner can replace it. */
export function commandsFor({ origin, slices = 1, site }: SliceAccess): OwnCommands {
  if (!origin) return {};
  const [stack, { component, index }] = [stackToType(), origin];
  const replace = Array.from({ length: slices }, (_, at) => replaceCommand(stack, `${component}-${index + at}`));
  return {
    [IN_GENERAL.doctor]: [ownCommand(stack, "doctor", "--slice", sliceName(component, index))],
    ...(!site?.borrowed && { [IN_GENERAL.replace]: replace }),
  };
}

/** The `command` provider's error is its own words, the command line, and then all that the agent printed. */
export function diagnosisIn(error: string, title: string): string {
  const [reason = "", printed = ""] = error.split(`: running ${JSON.stringify(AGENT_COMMAND)}:`);
  const at = `\n${printed}`.indexOf(`\n${title} failed`);
  if (at >= 0) return printed.slice(at).trim();
  const last = printed.trim().split("\n").slice(-5).filter(Boolean);
  return [
    `${title} failed.`,
    `worker 0: host-down: the agent there ended with no report (${reason.trim()})`,
    ...last.map((line) => `  | ${line}`),
    `  Fix: ${HOST_FAULTS["host-down"]?.fix}`,
  ].join("\n");
}

/** Logs the cause and what still bills. The error that it throws takes the place of the provider's. */
export async function reportFailure(error: string, title: string, access: SliceAccess, parent: pulumi.Resource) {
  const nodes = await nodesOf(access);
  const deaths = (await Promise.all(nodes.map(deathOf))).flatMap((death) => death?.message ?? []);
  const diagnosis = diagnosisIn(error, title);
  for (const death of deaths)
    await pulumi.log.error(`${death}\nThat is why the connection to its hosts was lost.`, parent);
  await pulumi.log.error([diagnosis, ...(await Promise.all(nodes.map(whatIsLeft)))].join("\n"), parent);
  throw new Error(deaths[0]?.split("\n")[0] ?? diagnosis.split("\n")[1]);
}
