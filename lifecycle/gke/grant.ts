// IAM keeps no count of who has asked for a binding, so Google's provider would revoke one that another mount still needs.
import { CONTROLLERS } from "../../catalog/batch";
import { revoke, type Binding } from "../../google/bucket-access";
import type { Kubernetes, Metadata } from "../../google/kubernetes";
import { warn } from "../../remote/say";
import {
  changed,
  checked,
  connect,
  isBeingAsked,
  isKnown,
  storable,
  type Checked,
  type Provider,
} from "../common/provider";
import { thisRun } from "../common/run-record";
import { lookInto, type Landlord } from "./tenancy";

export interface GrantProps extends Landlord, Binding, Checked {
  /** Only for a service account of the user's, which other workloads may run as. `workload` is the name of this one. */
  readonly shared?: {
    readonly namespace: string;
    readonly account: string;
    readonly workload: string;
    readonly readOnly: boolean;
  };
}

interface PodSpec {
  readonly serviceAccountName?: string;
  readonly volumes?: readonly { csi?: { readOnly?: boolean; volumeAttributes?: { bucketName?: string } } }[];
}

interface Workload {
  readonly metadata: Metadata;
  readonly spec: {
    readonly replicatedJobs?: readonly { template: { spec: { template: { spec: PodSpec } } } }[];
    readonly headGroupSpec?: { template: { spec: PodSpec } };
  };
}

const keyOf = ({ bucket, role, member }: Binding) => `${bucket} ${role} ${member}`;

/** The other JobSets and RayClusters that mount the bucket in the same way, as the same account. */
async function otherUsers(cluster: Kubernetes, bucket: string, shared: NonNullable<GrantProps["shared"]>) {
  const collections = [
    `${CONTROLLERS.jobSet.api}/namespaces/${shared.namespace}/jobsets`,
    `ray.io/v1/namespaces/${shared.namespace}/rayclusters`,
  ];
  const workloads = await Promise.all(collections.map((path) => cluster.list<Workload>(`/apis/${path}`)));
  return workloads.flat().flatMap(({ metadata: { name, deletionTimestamp }, spec }) => {
    const pod = spec.headGroupSpec?.template.spec ?? spec.replicatedJobs?.[0]?.template.spec.template.spec;
    const mounts = pod?.volumes?.some(
      ({ csi }) => csi?.volumeAttributes?.bucketName === bucket && Boolean(csi.readOnly) === shared.readOnly,
    );
    const isOther = name !== shared.workload && !deletionTimestamp;
    return mounts && isOther && (pod?.serviceAccountName ?? "default") === shared.account ? name : [];
  });
}

const stored = (props: GrantProps): GrantProps => ({ ...props, google: storable(props.google) });

/** Stands in front of a binding that Google's provider makes and retains. It revokes that once nothing needs it. */
export const grantProvider: Provider<GrantProps> = {
  async check(_olds, news) {
    thisRun.keep(keyOf(news));
    return { inputs: checked(news) };
  },
  async diff(_id, olds, news) {
    if (isBeingAsked(news)) return { changes: false };
    const replaces = isKnown(keyOf(news)) ? changed(olds, news, ["bucket", "role", "member"]) : [];
    const others = changed(olds, stored(news), ["google", "cluster", "stack", "shared", "bucket", "member"]);
    return { changes: replaces.length + others.length > 0, replaces };
  },
  create: async (inputs) => ({ id: "grant", outs: stored(inputs) }),
  update: async (_id, _olds, news) => ({ outs: stored(news) }),
  async delete(_id, props) {
    const { bucket, shared } = props;
    if (thisRun.at(keyOf(props)).fate === "stays") return;
    const [user] = shared ? await lookInto(props, (cluster) => otherUsers(cluster, bucket, shared)) : [];
    if (user)
      warn(`The service account "${shared?.account}" keeps its access to gs://${bucket}, which "${user}" mounts too.`);
    else await revoke(connect(props.google), props);
  },
};
