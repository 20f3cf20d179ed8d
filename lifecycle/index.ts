// Users' state names this module, as `pulumi-tpu/lifecycle`, and these kinds. Neither may ever change.
import { isDeepStrictEqual } from "node:util";
import { FORMAT } from "../state/format";
import { barrierProvider } from "./common/barrier";
import { defaultsProvider } from "./common/defaults";
import { noticeProvider } from "./common/notice";
import { originProvider } from "./common/origin";
import { configure } from "./common/provider";
import { retentionProvider } from "./common/retention";
import { thisRun } from "./common/run-record";
import { stackIdProvider } from "./common/stack-id";
import { clusterClaimProvider } from "./gke/cluster-claim";
import { controllerProvider } from "./gke/controller";
import { controllerClaimProvider } from "./gke/controller-claim";
import { grantProvider } from "./gke/grant";
import { jobEndingProvider } from "./gke/job-ending";
import { objectClaimProvider } from "./gke/object-claim";
import { poolClaimProvider } from "./gke/pool-claim";
import { tenancyProvider } from "./gke/tenancy";
import { tokenProvider } from "./gke/token";
import { attachmentProvider } from "./hosts/attachment";
import { cleanupProvider } from "./hosts/cleanup";
import { copyProvider } from "./hosts/copy";
import { endingProvider } from "./hosts/ending";
import { storageCheckProvider } from "./hosts/storage-check";
import { migrated, type Stored } from "./migrations";
import { pinsProvider } from "./runtime/pins";
import { spellingProvider } from "./runtime/spelling";
import { claimProvider } from "./slices/claim";
import { keyProvider } from "./slices/key";
import { quotaGateProvider } from "./slices/quota-gate";
import { readyProvider } from "./slices/ready";
import { searchProvider } from "./slices/search";
import { withdrawalProvider } from "./slices/withdrawal";
import { snapshotProvider } from "./watcher/snapshot";
import { watchingProvider } from "./watcher/watching";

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
  Grant: grantProvider,
  JobEnding: jobEndingProvider,
  Key: keyProvider,
  Notice: noticeProvider,
  ObjectClaim: objectClaimProvider,
  Origin: originProvider,
  Pins: pinsProvider,
  PoolClaim: poolClaimProvider,
  // Only old state has this kind.
  QueuedRequest: searchProvider,
  QuotaGate: quotaGateProvider,
  Ready: readyProvider,
  Retention: retentionProvider,
  Search: searchProvider,
  Snapshot: snapshotProvider,
  Spelling: spellingProvider,
  StackId: stackIdProvider,
  StorageCheck: storageCheckProvider,
  Tenancy: tenancyProvider,
  Token: tokenProvider,
  Watching: watchingProvider,
  Withdrawal: withdrawalProvider,
};

export type ProviderName = keyof typeof PROVIDERS;

type Answer = { inputs?: Stored; outs?: Stored; changes?: boolean };
type Methods = Record<string, (...args: unknown[]) => Promise<Answer | undefined>>;

/** A provider that sees only today's format, and marks what it saves with it. */
export function providerFor(kind: ProviderName): object {
  const methods = Object.entries(PROVIDERS[kind] as unknown as Methods).map(([name, method]) => [
    name,
    async (...args: Stored[]) => {
      thisRun.hasProgram ||= name === "check";
      // `check` gets the old inputs first, and the others an id and the old outputs. `diff` may get old inputs as its news.
      const places = { check: [0], diff: [1, 2], update: [1], delete: [1] }[name] ?? [];
      const today = args.map((arg, at) => (places.includes(at) ? migrated(kind, arg) : arg));
      const answer = { ...(await method(...today)) };
      for (const key of ["inputs", "outs"] as const) answer[key] &&= { ...answer[key], format: FORMAT };
      // What a migration has changed is saved again, as the program and the command line read the state as it is.
      if (name === "diff" && args[2]?.format === FORMAT) answer.changes ||= !isDeepStrictEqual(today[1], args[1]);
      // The SDK cannot send a field that is undefined, and JSON leaves those out.
      return JSON.parse(JSON.stringify(answer));
    },
  ]);
  return { configure, ...Object.fromEntries(methods) };
}
