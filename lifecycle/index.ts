// Users' state names this module, as `pulumi-tpu/lifecycle`, and these kinds. Neither may ever change.
import { attachmentProvider } from "./hosts/attachment";
import { barrierProvider } from "./common/barrier";
import { claimProvider } from "./slices/claim";
import { cleanupProvider } from "./hosts/cleanup";
import { clusterClaimProvider } from "./gke/cluster-claim";
import { controllerProvider } from "./gke/controller";
import { controllerClaimProvider } from "./gke/controller-claim";
import { copyProvider } from "./hosts/copy";
import { defaultsProvider } from "./common/defaults";
import { endingProvider } from "./hosts/ending";
import { keyProvider } from "./slices/key";
import { noticeProvider } from "./common/notice";
import { pinsProvider } from "./runtime/pins";
import { poolClaimProvider } from "./gke/pool-claim";
import { queuedRequestProvider } from "./slices/queued-request";
import { quotaGateProvider } from "./slices/quota-gate";
import { readyProvider } from "./slices/ready";
import { retentionProvider } from "./common/retention";
import { searchProvider } from "./slices/search";
import { configure } from "./common/provider";
import { thisRun } from "./common/this-run";
import { spellingProvider } from "./runtime/spelling";
import { stackIdProvider } from "./common/stack-id";
import { storageCheckProvider } from "./hosts/storage-check";
import { tokenProvider } from "./gke/token";
import { withdrawalProvider } from "./slices/withdrawal";

const PROVIDERS = {
  Attachment: attachmentProvider,
  Barrier: barrierProvider,
  Claim: claimProvider,
  Cleanup: cleanupProvider,
  ClusterClaim: clusterClaimProvider,
  Controller: controllerProvider,
  ControllerClaim: controllerClaimProvider,
  Copy: copyProvider,
  Defaults: defaultsProvider,
  Ending: endingProvider,
  Key: keyProvider,
  Notice: noticeProvider,
  Pins: pinsProvider,
  PoolClaim: poolClaimProvider,
  QueuedRequest: queuedRequestProvider,
  QuotaGate: quotaGateProvider,
  Ready: readyProvider,
  Retention: retentionProvider,
  Search: searchProvider,
  Spelling: spellingProvider,
  StackId: stackIdProvider,
  StorageCheck: storageCheckProvider,
  Token: tokenProvider,
  Withdrawal: withdrawalProvider,
};

export type ProviderName = keyof typeof PROVIDERS;

export function providerFor(kind: ProviderName): object {
  const methods = Object.entries(PROVIDERS[kind]) as [string, (...args: unknown[]) => Promise<unknown>][];
  // The SDK cannot send a field that is undefined, and JSON leaves those out.
  const sendable = methods.map(([name, method]) => [
    name,
    async (...args: unknown[]) => {
      thisRun.hasProgram ||= name === "check";
      return JSON.parse(JSON.stringify((await method(...args)) ?? {}));
    },
  ]);
  return { configure, ...Object.fromEntries(sendable) };
}
