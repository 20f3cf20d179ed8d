import { createRequire } from "node:module";
import { homedir } from "node:os";
import type * as pulumi from "@pulumi/pulumi";
import { CREDENTIAL_API, SIGN_IN_SETTINGS, SIGN_IN_VARIABLE } from "../../auth/kubernetes";
import { settingsFrom } from "../../auth/settings";
import { settingsOf } from "../common/google";

/** The parts of a GKE cluster's description that say how to reach it. Under mocks there is only the name. */
export interface Endpoints {
  readonly name: string;
  readonly endpoint?: string;
  readonly caCertificate?: string;
  /** Set only if it takes traffic from outside Google Cloud. */
  readonly dnsEndpoint?: string;
}

/** The program that a kubeconfig runs for a token. */
export interface Helper {
  readonly command: string;
  readonly args: readonly string[];
}

export const GCLOUD_PLUGIN = {
  command: "gke-gcloud-auth-plugin",
  // The same credentials as the gcp provider's default, so no `gcloud auth login` is needed.
  args: ["--use_application_default_credentials"],
  installHint: "Install it with: gcloud components install gke-gcloud-auth-plugin",
  provideClusterInfo: true,
};

const MODULE = "pulumi-tpu/kubernetes-token";

/** A kubeconfig is kept in the state and used on other machines, so it names the module by its path only if it must. */
function loader(): string {
  try {
    createRequire(`${process.cwd()}/`).resolve(MODULE);
    return `require("module").createRequire(process.cwd() + "/")("${MODULE}")`;
  } catch {
    const [path, home] = [require.resolve("../../auth/kubernetes"), homedir()];
    const isAtHome = path.startsWith(home);
    return `require(${isAtHome ? 'require("os").homedir() + ' : ""}${JSON.stringify(path.slice(isAtHome ? home.length : 0))})`;
  }
}

/** A helper that signs in as the `gcp` provider in force for `resource` does. It is a secret if that has a key or a token. */
export function helperFor(resource: pulumi.Resource): pulumi.Output<Helper> {
  return settingsOf(resource).apply((settings) => {
    const value = JSON.stringify(
      settingsFrom((name) => (SIGN_IN_SETTINGS.includes(name) ? settings[name] : undefined)),
    );
    return { command: "node", args: ["-e", `${loader()}.printToken()`], env: [{ name: SIGN_IN_VARIABLE, value }] };
  });
}

/** A kubeconfig that asks `helper` for each token, as one that it held would have expired by the next refresh or destroy. */
export function kubeconfigFor({ name, endpoint = "", caCertificate, dnsEndpoint }: Endpoints, helper: Helper): string {
  // The DNS endpoint has a public certificate, which the cluster's own authority would refuse.
  const cluster = dnsEndpoint
    ? { server: `https://${dnsEndpoint}` }
    : { server: `https://${endpoint}`, "certificate-authority-data": caCertificate };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster }],
    users: [{ name, user: { exec: { apiVersion: CREDENTIAL_API, ...helper } } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}
