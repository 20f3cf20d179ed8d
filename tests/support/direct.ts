// The package's providers and clients, called in this process against a sandbox, with no engine.
import { Google } from "../../dist/google/client";
import { providerFor, type ProviderName } from "../../dist/lifecycle";
import type { SliceRef } from "../../dist/lifecycle/slices/slice-ref";
import type { ApiRequest } from "../../dist/sandbox/cloud/http";
import type { Project } from "./project";

// Google's HTTP library takes this in place of an ES module, which jest cannot load.
Object.assign(globalThis, { window: { fetch } });

export const IDENTITY = {
  acceleratorType: "v5litepod-1",
  topology: "1x1",
  vmImage: "v2-alpha-tpuv5-lite",
  capacity: "on-demand",
  network: "projects/sandbox-project/global/networks/default",
  externalIps: true,
} as const;

/** The settings of a `gcp` provider that calls the sandbox. */
export function settingsOf({ cloud }: Project) {
  return {
    accessToken: cloud.token,
    tpuV2CustomEndpoint: cloud.env.GOOGLE_TPU_V2_CUSTOM_ENDPOINT,
    computeCustomEndpoint: cloud.env.GOOGLE_COMPUTE_CUSTOM_ENDPOINT,
    serviceUsageCustomEndpoint: cloud.env.GOOGLE_SERVICE_USAGE_CUSTOM_ENDPOINT,
    cloudQuotasCustomEndpoint: cloud.env.GOOGLE_CLOUD_QUOTAS_CUSTOM_ENDPOINT,
    monitoringCustomEndpoint: cloud.env.GOOGLE_MONITORING_CUSTOM_ENDPOINT,
  };
}

export function clientOf(project: Project, more: object = {}): Google {
  return new Google({ project: "sandbox-project", ...settingsOf(project), ...more });
}

export function refTo(project: Project, name: string, queued = false, zone = "us-west4-a"): SliceRef {
  return { google: { project: "sandbox-project", provider: settingsOf(project) }, zone, name, queued };
}

export function provider(kind: ProviderName): any {
  return providerFor(kind);
}

/** What every claim is given beside its slice. */
export function claimInputs(name: string) {
  return { title: name, tag: "tpu-s", given: [], address: { stack: "organization/test/sandbox", urn: `${name}-0` } };
}

/** Puts a request in the queue as a `TpuVm` does, under the claim "ours", and gives the search's outputs. */
export async function enqueue(ref: SliceRef, identity: object = {}, more: object = {}): Promise<any> {
  const { google, zone, name } = ref;
  const booking = { maxRunSeconds: 600, ...more };
  const candidates = [{ zone, identity: { ...IDENTITY, ...identity }, booking, waits: true }];
  const claim = { label: "ours", lease: 1, places: [{ project: google.project, zone, name }], everQueued: true };
  const terms = { settings: { labels: { "pulumi-tpu-claim": "ours" } }, expireSeconds: 600, bootSeconds: 600 };
  const { outs } = await provider("Search").create({ google, name, candidates, ...claim, ...terms });
  return { ...outs, google };
}

export const isDelete = ({ method }: ApiRequest) => method === "DELETE";

/** Runs `action` once, just after the sandbox has answered the `count`th call from now on that `matches`. */
export function afterCalls(
  { cloud }: Project,
  count: number,
  matches: (call: ApiRequest) => boolean,
  action: () => unknown,
): void {
  cloud.api.around = (call, answer) =>
    answer().finally(async () => {
      if (matches(call) && --count === 0) await action();
    });
}

/** Collects what providers print, which the engine would show. */
export function printed(): () => string {
  const log = jest.spyOn(console, "log").mockImplementation(() => undefined);
  return () => log.mock.calls.join("\n");
}
