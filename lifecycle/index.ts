// Users' state names this module, as `pulumi-tpu/lifecycle`, and these kinds. Neither may ever change.
import { attachmentProvider } from "./attachment";
import { barrierProvider } from "./barrier";
import { claimProvider } from "./claim";
import { cleanupProvider } from "./cleanup";
import { clusterClaimProvider } from "./cluster-claim";
import { controllerProvider } from "./controller";
import { controllerClaimProvider } from "./controller-claim";
import { copyProvider } from "./copy";
import { defaultsProvider } from "./defaults";
import { endingProvider } from "./ending";
import { keyProvider } from "./key";
import { noticeProvider } from "./notice";
import { pinsProvider } from "./pins";
import { poolClaimProvider } from "./pool-claim";
import { queuedRequestProvider } from "./queued-request";
import { quotaGateProvider } from "./quota-gate";
import { readyProvider } from "./ready";
import { retentionProvider } from "./retention";
import { searchProvider } from "./search";
import { configure } from "./common/provider";
import { thisRun } from "./common/this-run";
import { spellingProvider } from "./spelling";
import { stackIdProvider } from "./stack-id";
import { storageCheckProvider } from "./storage-check";
import { tokenProvider } from "./token";
import { withdrawalProvider } from "./withdrawal";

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
