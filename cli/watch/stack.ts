// The watched stack, through Pulumi's Automation API.
import { hostname } from "node:os";
import { resolve } from "node:path";
import { ConcurrentUpdateError, LocalWorkspace, Stack, type EngineEvent } from "@pulumi/pulumi/automation";
import { digest } from "../../catalog/digest";
import { Failure } from "../../catalog/faults/failure";
import { InputError } from "../../catalog/problems";
import { StepFailure } from "../../remote/step-failure";
import { readIn } from "../../snapshot/reads";
import type { NamedPath } from "../../snapshot/take";
import { originIn, variablesFor, type Origin, type SnapshotRun } from "../../state/origin";
import { askBackend, backendUrl, exportState, readHistory, type State, type Update } from "../../state/stack";
import { readTags, type Tags } from "../../state/tags";
import { withDeploy, type DeployState } from "../deploys";
import { StackGoogle } from "../stack-google";
import type { Copy } from "./copies";
import type { Step } from "./review";

/** What the backend has of the stack. */
export interface BackendState extends DeployState {
  readonly readAt: number;
  readonly google: StackGoogle;
  readonly tags: Tags;
  /** The deploys that have ended, the latest first. */
  readonly updates: readonly Deploy[];
  readonly origin?: Origin;
  /** Set if the last run was a destroy, or may have been one that was killed. */
  readonly isDestroying: boolean;
  /** Set if a refresh has come since the last deploy, which takes a slice that is gone out of the state. */
  readonly isRefreshed: boolean;
}

/** A deploy of the stack's history, with the kind of its fault if `watch` has noted one. */
export interface Deploy extends Update {
  readonly fault?: string;
}

/** The history has no place for a deploy's fault. This tag has the kind, and then the time at which that deploy ended. */
const FAULT_TAG = "pulumi-tpu:last-fault";
/** Variables that may hold a relative path, which would lead elsewhere from a snapshot. */
const PATHS = /^(PULUMI_(HOME|CONFIG_PASSPHRASE_FILE)|GOOGLE_(APPLICATION_)?CREDENTIALS)$/;

/** Pulumi Cloud stamps a state with the time at which it is read, so only its contents tell whether it has changed. */
export function markOfState({ resources }: State): string {
  return digest([resources.map(({ urn, id, modified }) => [urn, id, modified]), originIn(resources)?.at]);
}

/** Has Pulumi find the same state and credentials from any folder, and after any later `pulumi login`. */
async function pinBackend(): Promise<void> {
  const url = await backendUrl();
  const [, folder, query = ""] = /^file:\/\/(?!~)([^?]*)(.*)/.exec(url) ?? [];
  if (!url.startsWith("http"))
    process.env.PULUMI_BACKEND_URL = folder === undefined ? url : `file://${resolve(folder)}${query}`;
  for (const [name, value = ""] of Object.entries(process.env))
    if (PATHS.test(name) && /^[^{~\s]/.test(value)) process.env[name] = resolve(value);
}

export class WatchedStack {
  constructor(readonly name: string) {}

  /** With no name it takes the selected stack, and stays with that one. */
  static async open(given: string | undefined): Promise<WatchedStack> {
    const name = given ?? (await (await LocalWorkspace.create({ workDir: process.cwd() })).stack())?.name;
    if (!name) throw new InputError(["No stack is selected; choose one with --stack."]);
    await pinBackend();
    return new WatchedStack(name);
  }

  async read(): Promise<BackendState> {
    const [state, tags, history] = await Promise.all([
      exportState(this.name, false),
      readTags(this.name),
      readHistory(this.name),
    ]);
    const [fault, ended] = tags[FAULT_TAG]?.split(" ") ?? [];
    const updates = history
      .filter(({ kind, result }) => kind === "update" && result !== "in-progress")
      .map((update) => (update.endTime === ended ? { ...update, fault } : update));
    const deploy = await withDeploy(state, history);
    const last = history.find(({ kind }) => ["update", "destroy"].includes(kind));
    return {
      ...deploy,
      readAt: Date.now(),
      google: new StackGoogle(state.resources, this.name),
      tags,
      updates,
      origin: originIn(state.resources),
      isRefreshed: history[0]?.kind === "refresh",
      isDestroying: last?.kind === "destroy" || Boolean(deploy.killed && state.isDeleting),
    };
  }

  /** It starts one program, where `read` starts three. */
  async hasChangedSince(saved: State): Promise<boolean> {
    return markOfState(await exportState(this.name, false)) !== markOfState(saved);
  }

  /** An empty value removes the tag. */
  async tag({ tags }: BackendState, key: string, value: string): Promise<void> {
    await askBackend(this.name, "tag", ...(value ? ["set", key, value] : ["rm", key]));
    tags[key] = value;
  }

  /** Notes why the last deploy failed, where the next run of `watch` finds it too. */
  async noteFault(kind: string): Promise<void> {
    const saved = await this.read();
    await this.tag(saved, FAULT_TAG, `${kind} ${saved.updates[0]?.endTime}`);
  }

  /** The steps that a copy would take if every slice were as it was last deployed. */
  async review(copy: Copy, exclude: string[], signal: AbortSignal): Promise<Step[]> {
    const steps: Step[] = [];
    await this.preview(copy, exclude, signal, ({ resourcePreEvent: step }) => step && steps.push(step.metadata));
    // Events that we cannot read must not pass for a preview with no edits.
    if (steps.length === 0) throw new Failure({ kind: "deploy", evidence: "Pulumi has reported no step." });
    return steps;
  }

  /** The local paths that a program's components read, as far as it runs. */
  async readsOf(copy: Copy, signal: AbortSignal): Promise<NamedPath[]> {
    const reads: NamedPath[] = [];
    const listen = (event: EngineEvent) => reads.push(...[readIn(wordsIn(event)) ?? []].flat());
    await this.preview({ ...copy, policyPacks: [], policyPackConfigs: [] }, [], signal, listen).catch(() => undefined);
    return reads;
  }

  async up(copy: Copy, run: { message: string; exclude: string[]; finishing: string[] }, signal: AbortSignal) {
    const { message, exclude, finishing } = run;
    const stack = await this.select(copy, { finishing, isReview: false });
    const options = { ...policiesOf(copy), exclude, message, signal, showSecrets: false, userAgent: ownAgent() };
    await explained((onEvent) => stack.up({ ...options, onEvent }));
  }

  private async preview(copy: Copy, exclude: string[], signal: AbortSignal, listen: (event: EngineEvent) => unknown) {
    const stack = await this.select(copy, { finishing: [], isReview: true });
    await explained((onEvent) => stack.preview({ ...policiesOf(copy), exclude, signal, onEvent }), listen);
  }

  private async select({ folder, mark }: Copy, run: Omit<SnapshotRun, "mark">): Promise<Stack> {
    // One slice's job that has failed must not fail the recovery of another slice.
    const override = { PULUMI_TPU_OVERRIDE: `${process.env.PULUMI_TPU_OVERRIDE ?? ""},ended-job` };
    const envVars = { ...override, ...variablesFor({ ...run, mark }) };
    const workspace = await LocalWorkspace.create({ workDir: folder, envVars });
    // The API would also make it the folder's selected stack, which the user's next command would then hit.
    workspace.selectStack = async () => undefined;
    return Stack.select(this.name, workspace);
  }
}

/** What the history says of this machine's deploys. */
export const ownAgent = () => `pulumi-tpu-watch/${hostname()}`;

const policiesOf = ({ policyPacks, policyPackConfigs }: Copy) => ({
  policyPacks: [...policyPacks],
  policyPackConfigs: [...policyPackConfigs],
});
const wordsIn = ({ diagnosticEvent: said }: EngineEvent) => said?.message.replace(/<\{%.*?%\}>/g, "") ?? "";

/** Fails with the engine's first error alone. The API's own error holds all that was printed, outputs included. */
async function explained(
  run: (onEvent: (event: EngineEvent) => void) => Promise<unknown>,
  listen?: (event: EngineEvent) => unknown,
): Promise<void> {
  let first: string | undefined;
  let step: StepFailure | undefined;
  const onEvent = (event: EngineEvent) => {
    const [{ diagnosticEvent: said, policyEvent: policy }, words] = [event, wordsIn(event)];
    // A failed step sends its line just before its error.
    if (!first) step ??= StepFailure.in(words);
    if (said?.severity === "error") first ??= words;
    if (policy?.enforcementLevel === "mandatory") first ??= `${policy.policyName}: ${policy.message}`;
    listen?.(event);
  };
  await run(onEvent).catch((error: Error) => {
    const words = (first ?? /^error: (.*)/m.exec(error.message)?.[1] ?? "Pulumi ended without a reason.").trim();
    if (step) throw new StepFailure({ ...step.report, diagnosis: words });
    throw new Failure({ kind: error instanceof ConcurrentUpdateError ? "locked" : "deploy", evidence: words });
  });
}
