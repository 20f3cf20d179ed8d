// The credential helper of a cluster's Kubernetes provider. Users' state names this module, as
// `pulumi-tpu/kubernetes-token`, with `printToken` and its variable. Source: Kubernetes' page on client-go credential plugins.
import { withEnvironment, type GoogleSettings } from "./settings";
import { signIn } from "./sign-in";

export const CREDENTIAL_API = "client.authentication.k8s.io/v1beta1";

/** Holds those of these settings that the `gcp` provider was given, as JSON. The rest come from the environment. */
export const SIGN_IN_VARIABLE = "PULUMI_TPU_SIGN_IN";
export const SIGN_IN_SETTINGS: readonly (keyof GoogleSettings)[] = [
  "project",
  "credentials",
  "accessToken",
  "impersonateServiceAccount",
  "iamCredentialsCustomEndpoint",
];

export async function printToken(): Promise<void> {
  try {
    const client = await signIn(withEnvironment(JSON.parse(process.env[SIGN_IN_VARIABLE] ?? "{}") as GoogleSettings));
    const { token } = await client.getAccessToken();
    const { expiry_date: end } = client.credentials;
    const status = { token, ...(end && { expirationTimestamp: new Date(end).toISOString() }) };
    console.log(JSON.stringify({ apiVersion: CREDENTIAL_API, kind: "ExecCredential", status }));
  } catch (error) {
    console.error(`Signing in to Google failed: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
