// The way to a slice's hosts for a command, and the real reason when there is none.
import { pulumiCommand } from "../catalog/commands";
import { Failure } from "../catalog/faults/failure";
import { isCutOff } from "../remote/run-agent";
import { chooseService, servicesIn, type StackService } from "../state/service-record";
import { chooseSlice, type StackSlice } from "../state/slice-record";
import type { StateResource } from "../state/stack";
import { joinedSlicesIn } from "../state/targets";
import { StackGoogle } from "./stack-google";
import { troubleOf } from "./slice-trouble";
import { entriesIn, observe } from "./stack-slices";

export interface SliceOptions {
  readonly stack?: string;
  readonly slice?: string;
}

export const STACK_OPTION = ["--stack <name>", "the stack (default: the selected one)"] as const;
export const SLICE_OPTION = ["--slice <name>", "the slice, if the stack has several"] as const;

/** What keeps a slice, or one that is joined to it, from being used. Undefined also if Google does not say. */
export async function troubleWith(resources: readonly StateResource[], { stack, slice }: SliceOptions) {
  const entries = entriesIn(resources);
  const named = entries.filter(({ name, nodeName }) => [undefined, name, nodeName].includes(slice));
  const chosen = entries.filter((entry) =>
    named.some(
      ({ name, component }) => name === entry.name || (component === entry.component && component.inputs?.multislice),
    ),
  );
  const google = new StackGoogle(resources, stack);
  const found = await Promise.all(chosen.map((entry) => observe(entry, google).catch(() => undefined)));
  return found.map((live) => live && troubleOf(live, stack)).find(Boolean);
}

/** The slice that a command is for. One that the stack has but cannot log in to is explained. */
export async function sliceFor(resources: readonly StateResource[], options: SliceOptions): Promise<StackSlice> {
  const isMeant = ({ name, nodeName }: { name: string; nodeName?: string }) =>
    [undefined, name, nodeName].includes(options.slice);
  const reachable = joinedSlicesIn(resources);
  const known = entriesIn(resources).find(isMeant);
  if (reachable.some(isMeant) || !known) return chooseSlice(reachable, options.slice);
  const isJoined = known.index > 0 && known.component.inputs?.multislice;
  const trouble = await troubleWith(resources, options);
  if (!trouble && isJoined) return chooseSlice(reachable, options.slice);
  throw trouble ?? notSetUp(`The slice "${known.name}"`, options.stack);
}

/** The service that a command is for, and the options that name its slice. */
export function serviceFor(resources: readonly StateResource[], name: string | undefined, options: SliceOptions) {
  const isOnSlice = ({ slice, placed }: StackService) =>
    [undefined, slice, placed?.nodes[0]?.name].includes(options.slice);
  const service = chooseService(servicesIn(resources).filter(isOnSlice), name);
  return { service, where: { stack: options.stack, slice: service.placed?.nodes[0]?.name ?? service.slice ?? "" } };
}

export async function whyUnplaced(resources: readonly StateResource[], { name }: StackService, where: SliceOptions) {
  return (await troubleWith(resources, where)) ?? notSetUp(`The job "${name}"`, where.stack);
}

export function notSetUp(subject: string, stack: string | undefined): Failure {
  const fix = `Wait for the deploy that is running, or run \`${pulumiCommand(stack, "up")}\`.`;
  return new Failure({ kind: "not-deployed", evidence: `${subject} has not been set up yet.`, fix });
}

/** For a `catch`. A host that does not answer is often a slice that Google has taken back. */
export function explainLoss(resources: readonly StateResource[], options: SliceOptions) {
  return async (error: unknown): Promise<never> => {
    throw (isCutOff(error) && (await troubleWith(resources, options))) || error;
  };
}
