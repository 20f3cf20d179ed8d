import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { COMPILED_PACKAGES } from "../../catalog/ray";
import { isPending } from "../../inputs/pending";
import { resolveRuntime } from "../../inputs/resolve-runtime";
import { bundleFor } from "../../remote/bundle";
import { secretsAmong, sensitiveInUrls, valuesOf, variablesOf } from "../hosts/secrets";
import { kubernetes } from "../common/libraries";
import { Defaults } from "../common/defaults";
import { keepSpelling } from "../common/spelling";
import { insideOf, isAutopilot, type ClusterAccess } from "./access";
import type { CheckPlan } from "./check-plan";
import { declareLockFile, lockFileVolume } from "./pod-lock-file";
import { withDisk } from "./pod-place";
import { bare, digestsOf, forPods, forUv, SEARCH_PATHS, TARGET, type PackageSources } from "./pod-settings";

type Container = k8s.types.input.core.v1.Container;
type Resources = k8s.types.input.core.v1.ResourceRequirements;
type PodSpec = k8s.types.input.core.v1.PodSpec;

/** The agent comes in a variable, so that any image with Python can run it. */
export const AGENT_SOURCE =
  'import base64,os,sys,zlib;b=os.environ["PULUMI_TPU_AGENT"].encode();exec(zlib.decompress(base64.b64decode(b)))';

/** Where a component's Kubernetes objects go. Their names start with `base`. */
export interface PodScope {
  readonly owner: pulumi.Resource;
  /** The component's name. */
  readonly name: string;
  readonly base: string;
  readonly cluster: ClusterAccess;
  readonly opts: pulumi.CustomResourceOptions;
  readonly isAutopilot: pulumi.Output<boolean>;
}

export function podScope(owner: pulumi.Resource, name: string, base: string, cluster: ClusterAccess): PodScope {
  return { owner, name, base, cluster, opts: insideOf(owner, name, cluster), isAutopilot: isAutopilot(cluster) };
}

/** What a workload keeps beside its runtime's variables, and what else its log must not show. Neither replaces a pod. */
export interface OwnSecrets {
  readonly variables: Readonly<Record<string, pulumi.Input<string>>>;
  readonly sensitive: readonly unknown[];
}

/** The image for a Python version, and what it pins besides the runtime. */
export type DefaultImage = (python: string) => pulumi.Input<{ image: string; pins?: readonly string[] }>;

export const pythonImage: DefaultImage = (python) => ({ image: `python:${python}-slim` });

/** A runtime as pods get it: the image, the install as each pod starts, the variables, and the agent. */
export class PodSoftware {
  readonly image: pulumi.Output<string>;
  /** Changes when pods must be replaced to follow the runtime. */
  readonly identity: pulumi.Output<string>;
  /** What the agent needs to resolve the packages. Undefined for the user's own image. */
  readonly lock?: pulumi.Output<{ configMap: string; key: string; runtime: { findLinks: readonly string[] } }>;
  /** The Secret with the runtime's `lockFile`, for the pods that resolve and install it. Both lists are empty without one. */
  readonly lockFile: ReturnType<typeof lockFileVolume>;
  /** What the probe must find installed. */
  readonly versions: Readonly<Record<string, pulumi.Input<string>>>;
  /** What every pod with the agent in it needs to exist first. */
  readonly objects: pulumi.Resource[];
  /** A shell command that sets the search paths. It is empty if there are none. */
  readonly prelude: string;
  private readonly variables: pulumi.Output<Record<string, string>>;
  private readonly hasVariables: boolean;

  constructor(
    readonly scope: PodScope,
    private readonly plan: CheckPlan,
    defaultImage: DefaultImage,
    private readonly own?: OwnSecrets,
  ) {
    const {
      image,
      env,
      indexUrl,
      extraIndexUrls = [],
      upgrade,
      lockFile: _path,
      extras: _extras,
      ...typed
    } = plan.runtime;
    const { framework, version: today } = plan.resolved;
    const choices = { [framework]: { named: typed.version && today, fallback: today, among: plan.versions } };
    const version = new Defaults(`${scope.name}-defaults`, choices, scope.owner).get(framework);
    const { lockFile } = plan;
    const resolved = version.apply((version) => (lockFile?.resolve ?? resolveRuntime)({ ...typed, version }));
    const base = image === undefined ? resolved.apply(({ python }) => pulumi.output(defaultImage(python))) : undefined;
    this.image = pulumi.output(image ?? base?.image ?? "");
    // An image is held only to a version that the user named.
    this.versions = base || typed.version ? { [framework]: version } : {};

    this.hasVariables = own !== undefined || isPending(env) || Object.keys(plan.resolved.env).length > 0;
    this.variables = variablesOf("runtime.env", env).apply((own) =>
      forPods({ ...(plan.resolved.env as object), ...own }),
    );
    const prepend = (name: string, first: string) => `${name}="${first}\${${name}:+:$${name}}"`;
    const exports = [
      ...(base ? [prepend("PATH", `${TARGET}/bin`)] : []),
      ...SEARCH_PATHS.filter((name) => name in plan.resolved.env).map((name) => prepend(name, `$PULUMI_TPU_${name}`)),
    ];
    this.prelude = exports.map((assignment) => `export ${assignment}`).join(" && ");

    const wanted =
      base &&
      pulumi.all([resolved, base]).apply(([{ requirements, findLinks, python, asOf }, { pins = [] }]) => {
        return { requirements: [...requirements, ...pins], findLinks, python, asOf, upgrade, ...lockFile?.wanted };
      });
    const sources = pulumi.output({ indexUrl, extraIndexUrls, env: this.variables }) as pulumi.Output<PackageSources>;
    const marks = pulumi
      .all([this.image, wanted, sources])
      .apply((parts) => digestsOf(...(parts as Parameters<typeof digestsOf>)));
    // Only digests, which pods and their annotations carry in the open.
    const kept = pulumi.unsecret(keepSpelling(`${scope.name}-spelling`, scope.owner, marks.spelled, marks.meaning));
    this.identity = kept.identity;
    this.lock =
      wanted &&
      pulumi.all([wanted, kept.key]).apply(([runtime, key = ""]) => {
        // A pod's spec can be read by all who may list pods, so the links' passwords stay in the Secret.
        return {
          configMap: `${scope.base}-lock`,
          key,
          compiled: COMPILED_PACKAGES,
          runtime: { ...runtime, findLinks: runtime.findLinks.map(bare) },
        };
      });
    this.lockFile = lockFileVolume(scope.base, lockFile);
    const sensitive = [...valuesOf(env), ...sensitiveInUrls([indexUrl, ...extraIndexUrls, ...(typed.findLinks ?? [])])];
    this.objects = this.declare(
      pulumi.all([sources, wanted?.findLinks]).apply(([known, links]) => forUv(known, links)),
      [...sensitive, ...(own?.sensitive ?? [])],
    );
  }

  /** The pods' variables. They are declared apart, as running pods' successors must not get them too early. */
  declareVariables(dependsOn: pulumi.Resource[]): pulumi.Resource[] {
    if (!this.hasVariables) return [];
    const { name, base, opts } = this.scope;
    const metadata = { name: `${base}-env`, namespace: this.plan.namespace };
    const Secret = kubernetes().core.v1.Secret;
    const stringData = pulumi
      .all([this.variables, this.own?.variables ?? {}])
      .apply(([shared, own]) => ({ ...shared, ...own }));
    return [new Secret(`${name}-env`, { metadata, stringData }, { ...opts, dependsOn })];
  }

  /** A container in which the agent serves one request. */
  agent(name: string, request: pulumi.Input<object>, more: k8s.types.input.core.v1.EnvVar[] = []) {
    const fromSecret = (name: string) => {
      return { name, valueFrom: { secretKeyRef: { name: `${this.scope.base}-agent`, key: name } } };
    };
    // Kubernetes would read `$(NAME)` in the user's text as a variable.
    const value = pulumi.jsonStringify(request).apply((json) => json.replaceAll("$", "\\u0024"));
    return {
      name,
      image: this.image,
      command: ["python3", "-c", AGENT_SOURCE],
      env: [
        ...["PULUMI_TPU_AGENT", "PULUMI_TPU_SETTINGS"].map(fromSecret),
        { name: "PULUMI_TPU_REQUEST", value },
        ...more,
      ],
      terminationMessagePolicy: "FallbackToLogsOnError",
    };
  }

  /** The agent's container with the runtime's search paths, as `around` takes it. */
  agentInRuntime(name: string, request: pulumi.Input<object>, more: k8s.types.input.core.v1.EnvVar[] = []) {
    const { command, ...agent } = this.agent(name, request, more);
    const shell = this.prelude ? ["sh", "-c", `${this.prelude} && exec "$@"`, "sh"] : [];
    return { ...agent, command: [...shell, ...command] };
  }

  withDisk(resources?: pulumi.Input<Resources>): pulumi.Output<Resources> {
    return withDisk(this.scope, resources);
  }

  /** The containers and volumes of a pod in which `main` has the runtime. */
  around(
    main: Container & { env: object[]; envFrom?: object[]; volumeMounts?: object[] },
    volumes: k8s.types.input.core.v1.Volume[] = [],
  ): PodSpec {
    const variables = { secretRef: { name: `${this.scope.base}-env` } };
    const envFrom = this.hasVariables ? [...(main.envFrom ?? []), variables] : main.envFrom;
    if (!this.lock) return { containers: [{ ...main, envFrom }], volumes };
    const mount = { name: "runtime", mountPath: TARGET };
    const lock = { configMapKeyRef: { name: this.lock.configMap, key: this.lock.key } };
    const { findLinks } = this.lock.runtime;
    const request = { role: "install", target: TARGET, findLinks, ...this.plan.lockFile?.wanted };
    const install = this.agent("install", request, [{ name: "PULUMI_TPU_LOCK", valueFrom: lock }]);
    const env = [...main.env, { name: "PYTHONPATH", value: TARGET }];
    return {
      initContainers: [
        { ...install, resources: this.withDisk(), volumeMounts: [mount, ...this.lockFile.volumeMounts] },
      ],
      containers: [{ ...main, envFrom, env, volumeMounts: [mount, ...(main.volumeMounts ?? [])] } as Container],
      volumes: [{ name: mount.name, emptyDir: {} }, ...this.lockFile.volumes, ...volumes],
    };
  }

  private declare(sources: pulumi.Output<object>, sensitive: readonly unknown[]): pulumi.Resource[] {
    const { name, base, opts } = this.scope;
    const { namespace, verify } = this.plan;
    const { ConfigMap, Secret } = kubernetes().core.v1;
    const stringData = {
      PULUMI_TPU_AGENT: bundleFor("pods"),
      PULUMI_TPU_SETTINGS: pulumi.jsonStringify({
        sources,
        secrets: secretsAmong(sensitive),
        startSeconds: verify.timeoutSeconds,
      }),
    };
    return [
      new Secret(`${name}-agent`, { metadata: { name: `${base}-agent`, namespace }, stringData }, opts),
      ...declareLockFile(this.scope, namespace, this.plan.lockFile),
      // The agent fills it, so that no preview has to wait for a lock.
      ...(this.lock ? [new ConfigMap(`${name}-lock`, { metadata: { name: `${base}-lock`, namespace } }, opts)] : []),
    ];
  }
}
