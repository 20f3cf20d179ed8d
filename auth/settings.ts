/** How to call Google: the settings of the `gcp` provider that matter here, under the provider's own names. */
export interface GoogleSettings {
  readonly project?: string;
  /** A key file's path, or its JSON. */
  readonly credentials?: string;
  readonly accessToken?: string;
  readonly impersonateServiceAccount?: string;
  readonly billingProject?: string;
  /** "true" has every call counted against `billingProject`, or else against `project`. */
  readonly userProjectOverride?: string;
  readonly tpuV2CustomEndpoint?: string;
  readonly computeCustomEndpoint?: string;
  readonly containerCustomEndpoint?: string;
  readonly serviceUsageCustomEndpoint?: string;
  readonly cloudQuotasCustomEndpoint?: string;
  readonly monitoringCustomEndpoint?: string;
  readonly loggingCustomEndpoint?: string;
  readonly storageCustomEndpoint?: string;
  readonly secretManagerCustomEndpoint?: string;
  readonly resourceManagerCustomEndpoint?: string;
  readonly osLoginCustomEndpoint?: string;
  readonly iamCredentialsCustomEndpoint?: string;
}

/** The variables that the provider falls back on, first one first (its provider_reference page). */
const VARIABLES: Readonly<Record<keyof GoogleSettings, readonly string[]>> = {
  project: ["GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"],
  credentials: ["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"],
  accessToken: ["GOOGLE_OAUTH_ACCESS_TOKEN"],
  impersonateServiceAccount: ["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"],
  billingProject: ["GOOGLE_BILLING_PROJECT"],
  userProjectOverride: ["USER_PROJECT_OVERRIDE"],
  tpuV2CustomEndpoint: ["GOOGLE_TPU_V2_CUSTOM_ENDPOINT"],
  computeCustomEndpoint: ["GOOGLE_COMPUTE_CUSTOM_ENDPOINT"],
  containerCustomEndpoint: ["GOOGLE_CONTAINER_CUSTOM_ENDPOINT"],
  serviceUsageCustomEndpoint: ["GOOGLE_SERVICE_USAGE_CUSTOM_ENDPOINT"],
  cloudQuotasCustomEndpoint: ["GOOGLE_CLOUD_QUOTAS_CUSTOM_ENDPOINT"],
  monitoringCustomEndpoint: ["GOOGLE_MONITORING_CUSTOM_ENDPOINT"],
  loggingCustomEndpoint: ["GOOGLE_LOGGING_CUSTOM_ENDPOINT"],
  storageCustomEndpoint: ["GOOGLE_STORAGE_CUSTOM_ENDPOINT"],
  secretManagerCustomEndpoint: ["GOOGLE_SECRET_MANAGER_CUSTOM_ENDPOINT"],
  resourceManagerCustomEndpoint: ["GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT"],
  osLoginCustomEndpoint: ["GOOGLE_OS_LOGIN_CUSTOM_ENDPOINT"],
  iamCredentialsCustomEndpoint: ["GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT"],
};

export const SETTING_NAMES = Object.keys(VARIABLES) as (keyof GoogleSettings)[];

/** Builds settings from a look-up by name, leaving out what is unset. */
export function settingsFrom(read: (name: keyof GoogleSettings) => string | undefined): GoogleSettings {
  return Object.fromEntries(SETTING_NAMES.map((name) => [name, read(name)]).filter(([, value]) => value));
}

/** Fills the gaps from the environment. As in the provider, a key or token that is set hides both variables. */
export function withEnvironment(settings: GoogleSettings, env = process.env): GoogleSettings {
  const found = settingsFrom((name) => VARIABLES[name].map((variable) => env[variable]).find(Boolean));
  const { credentials, accessToken, ...rest } = found;
  return { ...(settings.credentials || settings.accessToken ? rest : found), ...settings };
}

let ofStack = (): GoogleSettings => ({});

/** Says where this process finds the stack's `gcp:` configuration. */
export function useStackSettings(read: () => GoogleSettings): void {
  ofStack = read;
}

/** Those of a resource's explicit provider, or else of the default one, which are never stored. */
export function settingsFor({ project, provider }: { project?: string; provider?: GoogleSettings }): GoogleSettings {
  return { ...(provider ?? ofStack()), ...(project && { project }) };
}
