// What the API server refuses in a team's namespace, as a ValidatingAdmissionPolicy. It sees workloads as well as their
// pods, so that a refusal comes to whoever asks, and not to a controller.
import { KUEUE_LABELS } from "../../catalog/batch";
import { TPU_RESOURCE } from "../../catalog/gke";
import { HARMLESS_CAPABILITIES } from "../../catalog/pods";

const WORKLOADS = { batch: "jobs", "jobset.x-k8s.io": "jobsets", "ray.io": "rayclusters" };

const containersOf = (pod: string) => `(${pod}.containers + ${pod}.?initContainers.orValue([]))`;
const hasChips = (pod: string) =>
  `${containersOf(pod)}.exists(c, c.?resources.?limits[?'${TPU_RESOURCE}'].orValue('0') != '0')`;
const queueOf = (object: string) => `${object}.metadata.?labels[?'${KUEUE_LABELS.queue}'].orValue('')`;
const isSuspended = (object: string) => `${object}.spec.?suspend.orValue(false)`;
const controllersOf = (object: string) =>
  `${object}.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))`;
const noContainer = (test: string) => `!variables.pods.exists(p, ${containersOf("p")}.exists(c, ${test}))`;

const VARIABLES = {
  it: "dyn(request.operation == 'DELETE' ? oldObject : object)",
  kind: "request.kind.kind",
  pods: `variables.kind == 'Pod' ? [variables.it.spec]
    : variables.kind == 'Job' ? [variables.it.spec.template.spec]
    : variables.kind == 'JobSet' ? variables.it.spec.replicatedJobs.map(j, j.template.spec.template.spec)
    : [variables.it.spec.headGroupSpec.template.spec] + variables.it.spec.?workerGroupSpecs.orValue([]).map(g, g.template.spec)`,
  hasChips: `variables.pods.exists(p, ${hasChips("p")})`,
  // Kueue, JobSet and KubeRay may write a workload's status, and members may not.
  byController: `authorizer.group(request.resource.group).resource(request.resource.resource).subresource('status')
    .namespace(request.namespace).check('update').allowed()`,
};

/** What must hold for an operation, and the refusal if it does not. */
type Rule = readonly [operation: "CREATE" | "UPDATE" | "DELETE", holds: string, message: string];

function queueRules(queue: string): Rule[] {
  const useQueue = `TPUs in this namespace go through a queue; give the job queue: "${queue}", or the label ${KUEUE_LABELS.queue}.`;
  return [
    // Kueue takes what has a controller to have been admitted with that, so only a controller may say so.
    [
      "CREATE",
      `variables.kind == 'Pod' || !variables.hasChips
        || (size(${controllersOf("object")}) > 0 ? variables.byController : ${queueOf("object")} != '')`,
      useQueue,
    ],
    [
      "CREATE",
      `variables.kind != 'Pod' || !variables.hasChips || ${controllersOf("object")}.exists(o, o.kind in ['Job', 'RayCluster'])`,
      `${useQueue} A queue admits only Jobs, JobSets and Ray.`,
    ],
    [
      "CREATE",
      `variables.pods.all(p, ${hasChips("p")} || !has(p.nodeName) && !p.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', '${TPU_RESOURCE}']))`,
      "A pod without chips may not tolerate TPU nodes or name its node, as it would hold a slice that no queue counts; remove that.",
    ],
    [
      "UPDATE",
      `!variables.hasChips || ${queueOf("object")} == ${queueOf("oldObject")}
        && (${isSuspended("object")} || !${isSuspended("oldObject")})
        && object.spec.?parallelism.orValue(1) <= oldObject.spec.?parallelism.orValue(1)
        && ${controllersOf("object")} == ${controllersOf("oldObject")}
        || variables.byController`,
      "Only the queue may start or grow a job with TPUs, or let it go; delete the job and make it again.",
    ],
    [
      "DELETE",
      `!variables.hasChips || dyn(request.options).?propagationPolicy.orValue('') in ['Foreground', 'Background']
        || variables.byController`,
      "The pods of a job with TPUs must go with it; delete it with the propagationPolicy Foreground or Background.",
    ],
  ];
}

function nodeRules(allowHostNetwork: boolean): Rule[] {
  const refusal = (what: string, fix = "remove it") =>
    `${what} could take over a node, and this namespace refuses that; ${fix}.`;
  const hostNetwork: Rule = [
    "CREATE",
    "!variables.pods.exists(p, p.?hostNetwork.orValue(false))",
    refusal("The host's network", "remove it, or ask for allowHostNetwork on the queue"),
  ];
  return [
    [
      "CREATE",
      noContainer("c.?securityContext.?privileged.orValue(false)"),
      refusal("A privileged container", "remove it, as TPUs do not need it"),
    ],
    [
      "CREATE",
      noContainer(
        `c.?securityContext.?capabilities.?add.orValue([]).exists(a, !(a in ${JSON.stringify(HARMLESS_CAPABILITIES)}))`,
      ),
      refusal("A capability such as SYS_ADMIN"),
    ],
    [
      "CREATE",
      "!variables.pods.exists(p, p.?volumes.orValue([]).exists(v, has(v.hostPath)))",
      refusal("A hostPath", "use volumes or buckets"),
    ],
    [
      "CREATE",
      "!variables.pods.exists(p, p.?hostPID.orValue(false) || p.?hostIPC.orValue(false))",
      refusal("hostPID or hostIPC"),
    ],
    ...(allowHostNetwork ? [] : [hostNetwork]),
  ];
}

export function admissionPolicy(queue: string, allowHostNetwork: boolean) {
  const oneLine = (expression: string) => expression.replace(/\s+/g, " ");
  const workloads = Object.entries(WORKLOADS).map(([group, resource]) => {
    return {
      apiGroups: [group],
      apiVersions: ["*"],
      resources: [resource],
      operations: ["CREATE", "UPDATE", "DELETE"],
    };
  });
  const pods = { apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] };
  return {
    failurePolicy: "Fail",
    matchConstraints: { resourceRules: [pods, ...workloads] },
    variables: Object.entries(VARIABLES).map(([name, expression]) => ({ name, expression: oneLine(expression) })),
    validations: [...queueRules(queue), ...nodeRules(allowHostNetwork)].map(([operation, holds, message]) => ({
      expression: oneLine(`request.operation != '${operation}' || (${holds})`),
      message,
      reason: "Forbidden",
    })),
  };
}
