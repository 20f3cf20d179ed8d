import { execFile, execFileSync } from "node:child_process";
import { promisify } from "node:util";
import { InputError } from "../catalog/problems";

/** One resource of a stack's state. */
export interface StateResource {
  readonly urn: string;
  readonly type: string;
  readonly parent?: string;
  readonly id?: string;
  /** Its provider's URN and id. */
  readonly provider?: string;
  readonly created?: string;
  readonly modified?: string;
  readonly dependencies?: readonly string[];
  readonly importID?: string;
  readonly deletedWith?: string;
  readonly protect?: boolean;
  readonly retainOnDelete?: boolean;
  /** Set for one that has been replaced and is still to be deleted. */
  readonly delete?: boolean;
  /** Set for one that has been deleted and is still to be replaced. */
  readonly pendingReplacement?: boolean;
  /** Set for one whose last create or update failed and left it behind. */
  readonly initErrors?: readonly string[];
  readonly replacementTrigger?: unknown;
  readonly inputs?: Record<string, unknown>;
  readonly outputs?: Record<string, unknown>;
}

/** The key by which Pulumi tells a secret from an object that merely has the same fields. */
const SIGNATURE = "4dabf18193072939515e22adb298388d";
/** How the engine spells a value that is not known in a preview. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

const BACKEND_SECONDS = 300;
const BACKEND_LIMITS = { maxBuffer: 2 ** 30, timeout: BACKEND_SECONDS * 1000 };

const TRIES = 5;
/** A backend in a folder empties a file beside the state at each save. A read that meets this fails, and the next does not. */
const hasMetSave = (error: unknown) => /: EOF\b/.test(String((error as { stderr?: string }).stderr));

export interface State {
  readonly resources: StateResource[];
  /** Those that have been replaced and are still to be deleted. */
  readonly replaced?: StateResource[];
  /** Whether an operation has begun and not ended. `withDeploy` tells whether its deploy still runs. */
  readonly isDeploying: boolean;
  /** Whether one of those is a delete. */
  readonly isDeleting?: boolean;
  /** When it was last written. Pulumi Cloud may give the present time. */
  readonly savedAt?: string;
}

/** Parses a state, and puts each secret that is shown in the place of its wrapper. */
function parseRevealing(text: string): unknown {
  return JSON.parse(text, (_key, value: Record<string, unknown> | null) =>
    value?.[SIGNATURE] && typeof value.plaintext === "string" ? parseRevealing(value.plaintext) : value,
  );
}

interface Deployment {
  readonly manifest?: { readonly time: string };
  readonly resources?: StateResource[];
  readonly pending_operations?: { readonly type: string }[];
}

export function nameOf(urn: string): string {
  return urn.split("::").slice(3).join("::");
}

/** A resource's own type, without those of its parents. */
export function typeOf(urn: string): string {
  return urn.split("::")[2]?.split("$").at(-1) ?? "";
}

export async function exportStack(stack: string | undefined, showSecrets: boolean): Promise<StateResource[]> {
  return (await exportState(stack, showSecrets)).resources;
}

/** For a constructor, which cannot wait. Secrets stay encrypted. Undefined if the state cannot be read. */
export function exportStackNow(stack: string, tries = TRIES): StateResource[] | undefined {
  try {
    const options = { ...BACKEND_LIMITS, encoding: "utf8", stdio: "pipe" } as const;
    return stateIn(execFileSync("pulumi", ["stack", "export", "--stack", stack], options)).resources;
  } catch (error) {
    return tries > 1 && hasMetSave(error) ? exportStackNow(stack, tries - 1) : undefined;
  }
}

/** Runs `pulumi stack ...` on the current stack, or on the one named. */
export function askBackend(stack: string | undefined, ...words: string[]): Promise<string> {
  return askPulumi("stack", ...words, ...(stack ? ["--stack", stack] : []));
}

/** A backend that hangs is given up on, at the latest when this process ends. */
export function askPulumi(...args: string[]): Promise<string> {
  return ask(args, TRIES);
}

async function ask(args: readonly string[], tries: number): Promise<string> {
  const asked = promisify(execFile)("pulumi", args, BACKEND_LIMITS);
  const end = () => asked.child.kill();
  process.once("exit", end);
  const { stdout } = await asked
    .finally(() => process.off("exit", end))
    .catch(async (error) => {
      if (tries > 1 && hasMetSave(error)) return { stdout: await ask(args, tries - 1) };
      const said = error.killed ? `its backend gave no answer in ${BACKEND_SECONDS} s.` : String(error.stderr).trim();
      const reason = error.code === "ENOENT" ? "pulumi is not on PATH" : said;
      const fix = "Run this in the project's folder, and choose a stack with --stack.";
      throw new InputError([`The stack could not be read: ${reason.replace(/^error: /, "")}\n${fix}`]);
    });
  return stdout;
}

/** Where the state is kept. For Pulumi Cloud it is the address of the user's page. */
export async function backendUrl(): Promise<string> {
  return process.env.PULUMI_BACKEND_URL || JSON.parse(await askPulumi("whoami", "--json")).url;
}

/** The same for a constructor, which cannot wait. */
export function backendUrlNow(cwd: string): string {
  const whoami = () => execFileSync("pulumi", ["whoami", "--json"], { ...BACKEND_LIMITS, cwd, encoding: "utf8" });
  return process.env.PULUMI_BACKEND_URL || JSON.parse(whoami()).url;
}

/** One entry of a stack's history. */
export interface Update {
  readonly kind: string;
  readonly message: string;
  readonly result: string;
  readonly startTime?: string;
  readonly endTime?: string;
  readonly environment: Readonly<Record<string, string>>;
}

/** The latest first. */
export async function readHistory(stack: string | undefined): Promise<Update[]> {
  return JSON.parse(await askBackend(stack, "history", "--json", "--page-size", "100")) as Update[];
}

export async function exportState(stack: string | undefined, showSecrets: boolean): Promise<State> {
  return stateIn(await askBackend(stack, "export", ...(showSecrets ? ["--show-secrets"] : [])));
}

function stateIn(text: string): State {
  const { deployment } = parseRevealing(text) as { deployment?: Deployment | null };
  const { manifest, resources = [], pending_operations: pending = [] } = deployment ?? {};
  return {
    resources: resources.filter((one) => !one.delete),
    replaced: resources.filter((one) => one.delete),
    isDeploying: pending.length > 0,
    isDeleting: pending.some(({ type }) => type === "deleting"),
    savedAt: manifest?.time,
  };
}

/** The resources that exist, with their secrets. */
export async function readStack(stack?: string): Promise<StateResource[]> {
  return (await exportStack(stack, true)).filter((resource) => !resource.pendingReplacement);
}
