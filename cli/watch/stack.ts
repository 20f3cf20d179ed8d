// The watched stack, through Pulumi's Automation API.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConcurrentUpdateError, LocalWorkspace, Stack, type EngineEvent } from "@pulumi/pulumi/automation";
import type { UpOptions } from "@pulumi/pulumi/automation";
import { Failure } from "../../catalog/faults/failure";
import { InputError } from "../../catalog/problems";
import { StepFailure } from "../../remote/step-failure";
import { askBackend, exportState, parseRevealing, readHistory, type Update } from "../../state/stack";
import { readTags, type Tags } from "../../state/tags";
import { withDeploy, type DeployState } from "../deploys";
import { StackGoogle } from "../stack-google";
import type { Plan } from "./plan";

export type Policies = Pick<UpOptions, "policyPacks" | "policyPackConfigs">;

/** What the backend has of the stack. */
export interface BackendState extends DeployState {
  readonly readAt: number;
  readonly google: StackGoogle;
  readonly tags: Tags;
  /** The deploys that have ended, the latest first. */
  readonly updates: readonly Deploy[];
}

/** A deploy of the stack's history, with the kind of its fault if `watch` has noted one. */
export interface Deploy extends Update {
  readonly fault?: string;
}

/** The history has no place for a deploy's fault. This tag has the kind, and then the time at which that deploy ended. */
const FAULT_TAG = "pulumi-tpu:last-fault";

async function openWith(name: string, flags: string[]): Promise<Stack> {
  // One slice's job that has failed must not fail the recovery of another slice.
  const envVars = { PULUMI_TPU_OVERRIDE: `${process.env.PULUMI_TPU_OVERRIDE ?? ""},ended-job` };
  const workspace = await LocalWorkspace.create({ workDir: process.cwd(), envVars });
  // The API would also make it the folder's selected stack, which the user's next command would then hit.
  workspace.selectStack = async () => undefined;
  workspace.serializeArgsForOp = async () => flags;
  return Stack.select(name, workspace);
}

export class WatchedStack {
  private constructor(
    readonly name: string,
    readonly policies: Policies,
    private readonly stack: Stack,
    private readonly revealing: Stack,
  ) {}

  /** With no name it takes the selected stack, and stays with that one. */
  static async open(given: string | undefined, policies: Policies): Promise<WatchedStack> {
    const name = given ?? (await (await LocalWorkspace.create({ workDir: process.cwd() })).stack())?.name;
    if (!name) throw new InputError(["No stack is selected; choose one with --stack."]);
    const [stack, revealing] = await Promise.all([openWith(name, []), openWith(name, ["--show-secrets"])]);
    return new WatchedStack(name, policies, stack, revealing);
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
    const google = new StackGoogle(state.resources, this.name);
    return { ...(await withDeploy(state, history)), readAt: Date.now(), google, tags, updates };
  }

  /** The history says that a deploy had the flag, and not what its value was. */
  missingPolicy({ updates: [last] }: BackendState): string | undefined {
    const { policyPacks = [], policyPackConfigs = [] } = this.policies;
    const given = { "policy-pack": policyPacks, "policy-pack-config": policyPackConfigs };
    const [flag] =
      Object.entries(given).find(([flag, paths]) => last?.environment[`pulumi.flag.${flag}`] && !paths[0]) ?? [];
    return flag && `The stack was last deployed with --${flag}; give watch the same.`;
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

  /** The engine masks secrets in all that it prints, and with them a job's whole command. Only a saved plan has them. */
  async preview(exclude: string[], signal: AbortSignal): Promise<Plan> {
    const folder = await mkdtemp(join(tmpdir(), "pulumi-tpu-plan-"));
    const plan = join(folder, "plan.json");
    try {
      await explained((onEvent) => this.revealing.preview({ ...this.policies, exclude, plan, onEvent, signal }));
      return (parseRevealing(await readFile(plan, "utf8")) as { resourcePlans: Plan }).resourcePlans;
    } finally {
      await rm(folder, { recursive: true });
    }
  }

  async up(message: string, exclude: string[], signal: AbortSignal): Promise<void> {
    const options = { ...this.policies, exclude, message, signal, showSecrets: false };
    await explained((onEvent) => this.stack.up({ ...options, onEvent }));
  }
}

/** Fails with the engine's first error alone. The API's own error holds all that was printed, outputs included. */
async function explained(run: (onEvent: (event: EngineEvent) => void) => Promise<unknown>): Promise<void> {
  let first: string | undefined;
  let step: StepFailure | undefined;
  const onEvent = ({ diagnosticEvent: said, policyEvent: policy }: EngineEvent) => {
    const words = said?.message.replace(/<\{%.*?%\}>/g, "") ?? "";
    // A failed step sends its line just before its error.
    if (!first) step ??= StepFailure.in(words);
    if (said?.severity === "error") first ??= words;
    if (policy?.enforcementLevel === "mandatory") first ??= `${policy.policyName}: ${policy.message}`;
  };
  await run(onEvent).catch((error: Error) => {
    const words = (first ?? /^error: (.*)/m.exec(error.message)?.[1] ?? "Pulumi ended without a reason.").trim();
    if (step) throw new StepFailure({ ...step.report, diagnosis: words });
    throw new Failure({ kind: error instanceof ConcurrentUpdateError ? "locked" : "deploy", evidence: words });
  });
}
