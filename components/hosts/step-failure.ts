// What a deploy says when a step has failed.
import * as pulumi from "@pulumi/pulumi";
import { IN_GENERAL, ownCommand, replaceCommand, sliceName, type OwnCommands } from "../../catalog/commands";
import { nameWorkers } from "../../catalog/workers";
import { deathOf, whatIsLeft } from "../../lifecycle/slices/failure-report";
import type { SliceRef } from "../../lifecycle/slices/slice-ref";
import { AGENT_COMMAND } from "../../remote/bundle";
import { StepFailure } from "../../remote/step-failure";
import { stackToType } from "../common/names";
import { whenKnown } from "../common/hooks";
import { tell } from "../common/tell";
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
export function failureIn(error: string, title: string): StepFailure {
  const [reason = "", printed = ""] = error.split(`: running ${JSON.stringify(AGENT_COMMAND)}:`);
  const evidence = `the agent there ended with no report (${reason.trim()})`;
  return StepFailure.in(error) ?? StepFailure.unreported(title, "host-down", evidence, printed.split("\n"));
}

/** Logs the cause and what still bills. The error that it throws takes the place of the provider's. */
export async function reportFailure(error: string, title: string, access: SliceAccess, parent: pulumi.Resource) {
  const nodes = await nodesOf(access);
  const deaths = (await Promise.all(nodes.map(deathOf))).flatMap((death) => death?.message ?? []);
  const failure = failureIn(error, title);
  for (const death of deaths) await tell.error(`${death}\nThat is why the connection to its hosts was lost.`, parent);
  // The engine shows no debug message, but `watch` gets it among the events.
  await pulumi.log.debug(failure.line, parent);
  await tell.error([failure.message, ...(await Promise.all(nodes.map(whatIsLeft)))].join("\n"), parent);
  const { hosts, kind, evidence } = failure.report;
  throw new Error(deaths[0]?.split("\n")[0] ?? `${nameWorkers(hosts)}: ${kind}: ${evidence}`);
}
