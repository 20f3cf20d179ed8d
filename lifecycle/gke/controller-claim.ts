import { CONTROLLERS, type ControllerName } from "../../catalog/batch";
import { findController } from "../../google/controllers";
import { Kubernetes } from "../../google/kubernetes";
import { connect, isKnown, refusal, type GoogleProps, type Provider } from "../common/provider";

export interface ControllerClaimProps {
  readonly google: GoogleProps;
  /** The cluster's full name. */
  readonly cluster: string;
  readonly controller: ControllerName;
}

export interface ControllerClaimInputs extends ControllerClaimProps {
  /** Unknown in the preview of the cluster's replacement, which keeps `check` from reading the cluster that is to go. */
  readonly clusterId?: string;
}

async function check(olds: Partial<ControllerClaimInputs>, news: ControllerClaimInputs) {
  // The claim is saved before the install, so from then on what is found is ours.
  if (olds.cluster === news.cluster || !isKnown(news)) return { inputs: news };
  const cluster = await Kubernetes.open(connect(news.google), news.cluster);
  const found = cluster && (await findController(cluster, news.controller));
  if (!found) return { inputs: news };
  return refusal(
    "",
    `The cluster has ${CONTROLLERS[news.controller].title} already, with the webhooks "${found}", and a second would ` +
      `fight it. Remove ${news.controller} from the TpuCluster. Jobs and queues use the one that is there.`,
  );
}

/** Keeps a second JobSet or Kueue from being installed. */
export const controllerClaimProvider: Provider<ControllerClaimInputs, Pick<ControllerClaimProps, "cluster">> = {
  check: (olds, news) =>
    check(olds, news).catch(({ message }: Error) => refusal("", `The cluster could not be read: ${message}`)),
  diff: async (_id, olds, news) => ({ changes: olds.cluster !== news.cluster }),
  create: async ({ controller, cluster }) => ({ id: controller, outs: { cluster } }),
  update: async (_id, _olds, { cluster }) => ({ outs: { cluster } }),
};
