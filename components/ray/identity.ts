import type * as pulumi from "@pulumi/pulumi";
import type { PodScope } from "../gke/pod-runtime";
import { kubernetes } from "../common/libraries";
import type { RayPlan } from "./plan";
import { Token } from "./token";

export const TOKEN_KEY = "auth_token";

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
