import type * as pulumi from "@pulumi/pulumi";
import type { PodScope } from "../gke/pod-runtime";
import { disposable } from "../common/component";
import { kubernetes } from "../common/libraries";
import { LifecycleResource } from "../common/resource";
import type { RayPlan } from "./plan";

export const TOKEN_KEY = "auth_token";

/** A random secret that lives in state and never changes. */
class Token extends LifecycleResource<object> {
  /** Absent under mocks. */
  declare readonly value: pulumi.Output<string | undefined>;

  constructor(name: string, parent: pulumi.Resource) {
    super("Token", name, {}, ["value"], { ...disposable(parent), additionalSecretOutputs: ["value"] });
  }
}

export function tokenSecret({ name }: RayPlan): string {
  return `${name}-ray-token`;
}

/** Recent releases of Ray will not start without a token. Those before 2.52 pass over these. */
export function tokenVariables(plan: RayPlan) {
  return [
    { name: "RAY_AUTH_MODE", value: "token" },
    { name: "RAY_AUTH_TOKEN", valueFrom: { secretKeyRef: { name: tokenSecret(plan), key: TOKEN_KEY } } },
  ];
}

export function declareToken({ owner, name, opts }: PodScope, plan: RayPlan): pulumi.Resource {
  const metadata = { name: tokenSecret(plan), namespace: plan.check.namespace };
  const stringData = { [TOKEN_KEY]: new Token(`${name}-token`, owner).value.apply((value) => value ?? "") };
  return new (kubernetes().core.v1.Secret)(`${name}-token`, { metadata, stringData }, opts);
}
