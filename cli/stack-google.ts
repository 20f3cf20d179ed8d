import { Failure } from "../catalog/faults/failure";
import { Google } from "../google/client";
import { settingsFrom, useStackSettings, type GoogleSettings } from "../auth/settings";
import { readStack, type StateResource } from "../state/stack";

/**
 * Calls Google about a stack's resources. It signs in as whoever runs the command, so that a viewer needs none of the
 * stack's secrets. If Google refuses them, it signs in as a deploy would.
 */
export class StackGoogle {
  private readonly clients = new Map<string, Google>();
  private revealed?: Promise<readonly StateResource[]>;

  constructor(
    private readonly resources: readonly StateResource[],
    private readonly stack: string | undefined,
  ) {}

  /** The same resources with their secrets, read only if they are needed. */
  withSecrets(): Promise<readonly StateResource[]> {
    return (this.revealed ??= openStack(this.stack));
  }

  async ask<T>(urn: string, project: string, call: (google: Google) => Promise<T>): Promise<T> {
    const plain = settingsOf(this.resources, urn);
    const endpoints = settingsFrom((name) => (name.endsWith("Endpoint") ? plain[name] : undefined));
    try {
      return await call(this.client({ ...endpoints, project }));
    } catch (error) {
      const { kind, code } = Failure.from(error).parts;
      if (kind !== "credentials" && code !== 401 && code !== 403) throw error;
      const settings = settingsOf(await this.withSecrets().catch(() => []), urn);
      if (Object.keys(settings).length === 0) throw error;
      return call(this.client({ ...settings, project }));
    }
  }

  private client(settings: GoogleSettings): Google {
    const key = JSON.stringify(settings);
    this.clients.set(key, this.clients.get(key) ?? new Google(settings));
    return this.clients.get(key) as Google;
  }
}

/** Reads a stack with its secrets, for logging in to its hosts. A tunnel through IAP then signs in as a deploy would. */
export async function openStack(stack: string | undefined): Promise<StateResource[]> {
  const resources = await readStack(stack);
  useStackSettings(() => settingsOf(resources, ""));
  return resources;
}

/** Those that the resource has stored, or else the default provider's. A token would have expired. */
function settingsOf(resources: readonly StateResource[], urn: string): GoogleSettings {
  const own = resources.find((resource) => resource.urn === urn)?.outputs?.google as { provider?: object } | undefined;
  const standard = resources.findLast(({ urn }) => urn.includes("::pulumi:providers:gcp::default"))?.inputs;
  const found = (own?.provider ?? standard ?? {}) as Record<string, unknown>;
  return settingsFrom((name) => (name !== "accessToken" && typeof found[name] === "string" ? found[name] : undefined));
}
