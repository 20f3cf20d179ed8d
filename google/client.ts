import type { AuthClient } from "google-auth-library";
import retry from "p-retry";
import { Failure } from "../catalog/faults/failure";
import { googleFault, readGoogleMessage } from "../catalog/faults/google";
import { signIn } from "../auth/sign-in";
import { withEnvironment, type GoogleSettings } from "../auth/settings";

const APIS = {
  tpu: { setting: "tpuV2CustomEndpoint", root: "https://tpu.googleapis.com/" },
  compute: { setting: "computeCustomEndpoint", root: "https://compute.googleapis.com/compute/" },
  container: { setting: "containerCustomEndpoint", root: "https://container.googleapis.com/" },
  serviceusage: { setting: "serviceUsageCustomEndpoint", root: "https://serviceusage.googleapis.com/" },
  cloudquotas: { setting: "cloudQuotasCustomEndpoint", root: "https://cloudquotas.googleapis.com/" },
  monitoring: { setting: "monitoringCustomEndpoint", root: "https://monitoring.googleapis.com/" },
  logging: { setting: "loggingCustomEndpoint", root: "https://logging.googleapis.com/" },
  storage: { setting: "storageCustomEndpoint", root: "https://storage.googleapis.com/storage/" },
  secretmanager: { setting: "secretManagerCustomEndpoint", root: "https://secretmanager.googleapis.com/" },
  cloudresourcemanager: {
    setting: "resourceManagerCustomEndpoint",
    root: "https://cloudresourcemanager.googleapis.com/",
  },
  oslogin: { setting: "osLoginCustomEndpoint", root: "https://oslogin.googleapis.com/" },
} as const;

const QUOTA_PROJECT = "x-goog-user-project";

export type Api = keyof typeof APIS;

export interface CallOptions {
  readonly method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly query?: Readonly<Record<string, string | undefined>>;
  /** A Buffer is uploaded as it is, to the address that the API has for that. */
  readonly body?: unknown;
  /** Asks for these bytes of a file, the last included. The answer is then an ArrayBuffer. */
  readonly range?: readonly [number, number];
  /** Retryable failures are tried again, so a call must be safe to repeat or set this to 1. */
  readonly attempts?: number;
  readonly timeoutSeconds?: number;
}

interface ErrorBody {
  readonly message?: string;
  readonly status?: string;
  readonly details?: readonly { readonly reason?: string; readonly metadata?: Record<string, string> }[];
}

/** A failed call. `httpStatus` is 0 when no answer came. */
export class GoogleError extends Failure {
  constructor(
    readonly httpStatus: number,
    readonly body: ErrorBody,
  ) {
    super(readGoogleMessage(body.message ?? `Google answered with HTTP ${httpStatus}`, httpStatus));
  }

  /** Such as `SERVICE_DISABLED`, which tells one 403 from another. */
  get reason(): string | undefined {
    return this.body.details?.find((detail) => detail.reason)?.reason;
  }

  /** Whether waiting may cure it. A 429 is a rate limit only when it says so; otherwise it is quota. */
  get retryable(): boolean {
    const rateLimit = this.reason === "RATE_LIMIT_EXCEEDED" || this.kind === "rate-limit";
    return this.httpStatus === 0 || this.httpStatus >= 500 || rateLimit;
  }
}

/** A token service that gives no answer, or is down, is an outage. Anything else is the credentials' fault. */
function signInFailure(error: Error & { config?: object; response?: { status: number } }): Failure {
  const [status = 0, message] = [error.response?.status, `Signing in to Google failed: ${error.message}`];
  const isOutage = error.config !== undefined && (status === 0 || status >= 500);
  return isOutage ? new GoogleError(status, { message }) : new Failure(googleFault("credentials", message));
}

/** Calls Google's REST APIs. A path starts with the API's version: `v2/projects/...`. */
export class Google {
  readonly settings: GoogleSettings;
  private client?: Promise<AuthClient>;

  constructor(settings: GoogleSettings = {}) {
    this.settings = withEnvironment(settings);
  }

  call<T>(api: Api, path: string, options: CallOptions = {}): Promise<T> {
    const { attempts = 5 } = options;
    let renewals = this.settings.accessToken ? 0 : 1;
    return retry(() => this.send<T>(api, path, options), {
      retries: attempts - 1,
      minTimeout: 250,
      randomize: true,
      onFailedAttempt(error) {
        if (!(error instanceof GoogleError)) throw error;
        // A token can end before its time, and a new sign-in then gives another.
        const mayRenew = error.httpStatus === 401 && renewals-- > 0;
        if (!error.retryable && !mayRenew) throw error;
      },
    });
  }

  /** Like `call`, but gives undefined for what does not exist. */
  async find<T>(api: Api, path: string, options?: CallOptions): Promise<T | undefined> {
    try {
      return await this.call<T>(api, path, options);
    } catch (error) {
      if (error instanceof GoogleError && error.httpStatus === 404) return undefined;
      throw error;
    }
  }

  /** Every page of a list, whose entries stand under `key`. */
  async list<T>(api: Api, path: string, key: string, options: CallOptions = {}): Promise<T[]> {
    const entries: T[] = [];
    let pageToken: string | undefined;
    do {
      const query = { ...options.query, pageToken };
      const page = await this.call<Record<string, unknown>>(api, path, { ...options, query });
      entries.push(...((page[key] ?? []) as T[]));
      pageToken = page.nextPageToken as string | undefined;
    } while (pageToken);
    return entries;
  }

  urlOf(api: Api, path: string): string {
    // The provider's endpoints end in the version that it uses, which is not always ours.
    return (this.settings[APIS[api].setting]?.replace(/[^/]+\/?$/, "") ?? APIS[api].root) + path;
  }

  uploadUrlOf(api: Api, path: string): string {
    const { origin, pathname } = new URL(this.urlOf(api, path));
    return `${origin}/upload${pathname}`;
  }

  /** The header that shows who we are to a GKE cluster. */
  async authorization(): Promise<string> {
    return (await this.authorize()).headers.get("authorization") ?? "";
  }

  /** Sends a call with the quota project that the provider would send, and with any other only if Google asks for one. */
  private async send<T>(api: Api, path: string, options: CallOptions): Promise<T> {
    const { client, headers } = await this.authorize();
    const { billingProject, project, userProjectOverride } = this.settings;
    const spare = billingProject ?? headers.get(QUOTA_PROJECT);
    const countedAgainst = (quotaProject?: string) => {
      if (quotaProject) headers.set(QUOTA_PROJECT, quotaProject);
      else headers.delete(QUOTA_PROJECT);
      return this.request<T>(client, headers, api, path, options);
    };
    if (/^(true|1)$/i.test(String(userProjectOverride))) return countedAgainst(billingProject ?? project);
    return countedAgainst().catch((refusal: GoogleError) => {
      const asksForOne = refusal.kind === "quota-project";
      if (!spare || !(asksForOne || refusal.reason === "SERVICE_DISABLED")) throw refusal;
      return countedAgainst(spare).catch((error: GoogleError) => {
        // A stale quota project must not hide that an API is off.
        throw error.httpStatus === 403 && !asksForOne ? refusal : error;
      });
    });
  }

  /** A sign-in that has failed is forgotten, so that the next call reads the credentials again. */
  private async authorize(): Promise<{ client: AuthClient; headers: Headers }> {
    try {
      const client = await (this.client ??= signIn(this.settings));
      return { client, headers: new Headers(await client.getRequestHeaders()) };
    } catch (error) {
      this.client = undefined;
      throw error instanceof Failure ? error : signInFailure(error as Error);
    }
  }

  private async request<T>(client: AuthClient, headers: Headers, api: Api, path: string, options: CallOptions) {
    const isUpload = Buffer.isBuffer(options.body);
    const url = isUpload ? this.uploadUrlOf(api, path) : this.urlOf(api, path);
    if (isUpload) headers.set("content-type", "application/octet-stream");
    if (options.range) headers.set("range", `bytes=${options.range.join("-")}`);
    const response = await client.transporter
      .request<T & { error?: ErrorBody }>({
        url,
        method: options.method ?? "GET",
        params: Object.fromEntries(Object.entries(options.query ?? {}).filter(([, value]) => value !== undefined)),
        data: options.body as object | undefined,
        headers,
        ...(options.range && { responseType: "arraybuffer" as const }),
        timeout: (options.timeoutSeconds ?? 30) * 1000,
        validateStatus: () => true,
      })
      .catch((error: Error) => {
        throw new GoogleError(0, { message: `No answer from ${new URL(url).host}: ${error.message}` });
      });
    if (response.status === 401) this.client = undefined;
    if (response.status >= 400) throw new GoogleError(response.status, response.data?.error ?? {});
    return response.data;
  }
}
