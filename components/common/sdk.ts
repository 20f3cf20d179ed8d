// All that this package uses of the Pulumi SDK beyond its documented API. tests/unit/sdk.test.ts holds each to the SDK.
import * as pulumi from "@pulumi/pulumi";
import { isPlugin } from "../../state/lifecycle-types";

/** Under `setMocks` there is no engine to call hooks and transforms. */
export function hasEngine(): boolean {
  return "registerResourceHook" in (pulumi.runtime.getMonitor() ?? {});
}

/** A key for what is kept for each stack, as the Automation API runs many programs in one process. Mocks have only a monitor. */
export function currentStack(): object {
  // The plugin serves one stack, and has a new monitor for each component.
  if (isPlugin()) return currentStack;
  return pulumi.runtime.getStackResource() ?? pulumi.runtime.getMonitor() ?? currentStack;
}

/** Whether any value under a key of the stack's configuration is encrypted. If the SDK cannot say, it is taken to be. */
export function holdsSecret(key: string): boolean {
  return (pulumi.runtime as { isConfigSecret?(key: string): boolean }).isConfigSecret?.(key) ?? true;
}

/** A provider's setting. In a preview the SDK takes an unset one for unknown, which would hide all the rest. */
export function settingOf(setting: pulumi.Output<string> | undefined): pulumi.Output<string | undefined> {
  const raw = (setting as { promise?(withUnknowns: boolean): Promise<unknown> } | undefined)?.promise?.(true);
  return pulumi.output(raw ? raw.then((value) => (value === undefined ? undefined : setting)) : setting);
}

/** A resource for an option, whose URN is settled late. The SDK waits for a parent's URN and for that of `deletedWith`. */
export function withUrn(resource: pulumi.Resource, urn: pulumi.Output<string>): pulumi.Resource {
  return Object.create(resource, { urn: { value: urn } }) as pulumi.Resource;
}

/** Whether a resource with these options is protected, also through its parent. */
export function isProtected({ protect, parent }: pulumi.ResourceOptions): boolean {
  return Boolean(protect ?? (parent as { __protect?: boolean } | undefined)?.__protect);
}

/** Keeps the program, or the plugin's call for a component, from ending before some work has. */
export function keepAliveFor(work: Promise<unknown>): void {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- the SDK gives no type for it
  const done = (require("@pulumi/pulumi/runtime/settings") as { rpcKeepAlive(): () => void }).rpcKeepAlive();
  work.then(done, done);
}

/** The resources that an input was computed from. In the plugin they have nothing but a URN. */
export function resourcesBehind(input: unknown): pulumi.Resource[] {
  return [...((input as { resources?(): Set<pulumi.Resource> }).resources?.() ?? [])];
}

let trimmed = false;

/**
 * The SDK logs the engine's whole answer to each registration, private keys and all, as a debug event, and
 * `pulumi up --json` prints those. It has no setting for that, so the answer is cut off here.
 */
export function keepAnswersOutOfDebugLog(): void {
  if (trimmed) return;
  trimmed = true;
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- an import would give a copy that cannot be changed
  const log = require("@pulumi/pulumi/log") as { debug(message: string, ...rest: unknown[]): Promise<void> };
  const { debug } = log;
  log.debug = (message, ...rest) => debug(String(message).replace(/( RPC finished: .*?), resp: .*/s, "$1"), ...rest);
}

interface Store {
  readonly settings: { options: { engineAddr?: string } };
  config: object;
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- the SDK gives no types for these
const stores = () => require("@pulumi/pulumi/runtime/state") as Record<"getStore" | "getGlobalStore", () => Store>;

/**
 * In a plugin the SDK knows the run only within each call for a component, and hooks and transforms run outside those.
 * There it has no configuration, and would send a transform's secrets back in clear. So they get this call's settings.
 */
export function shareSettingsWithCallbacks(): void {
  const [own, shared] = [stores().getStore(), stores().getGlobalStore()];
  const features = Object.entries(own).filter(([key]) => key.startsWith("supports"));
  Object.assign(shared, Object.fromEntries(features), { config: own.config });
  shared.settings.options = own.settings.options;
}

/**
 * The engine's log, for a plugin's providers. `pulumi.log` has no engine in a `destroy`, and keeps each line back until
 * the resources of all earlier ones are registered.
 */
export function engineLog(address: string): (severity: "INFO" | "WARNING", message: string) => Promise<void> {
  stores().getGlobalStore().settings.options.engineAddr = address;
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- only the plugin needs it
  const { LogRequest, LogSeverity } = require("@pulumi/pulumi/proto/engine_pb");
  return (severity, message) => {
    const request = new LogRequest().setSeverity(LogSeverity[severity]).setMessage(message);
    return new Promise((resolve) => pulumi.runtime.getEngine()?.log(request, () => resolve()));
  };
}
