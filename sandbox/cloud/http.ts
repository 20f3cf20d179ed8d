import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- bodies are checked against field tables, not types
export type Json = any;

export interface ApiRequest {
  readonly method: string;
  readonly path: string;
  /** The `{name}` parts of the route. */
  readonly params: Record<string, string>;
  readonly query: URLSearchParams;
  readonly headers: IncomingMessage["headers"];
  readonly body: Json;
}

/** A line of the file that SANDBOX_CALL_LOG names, if it is set. Tests hold each to Google's discovery documents. */
export interface LoggedMessage {
  readonly side: "request" | "answer";
  readonly method?: string;
  /** The path and the query of the call. */
  readonly url?: string;
  readonly body: Json;
}

function log(side: LoggedMessage["side"], { method, url }: IncomingMessage, body: Json): void {
  const file = process.env.SANDBOX_CALL_LOG;
  if (!file || url?.startsWith("/sandbox/")) return;
  // A document has an upload under the method's ordinary path, and no schema for what is uploaded.
  const message = { side, method, url: url?.replace(/^\/upload/, ""), body: Buffer.isBuffer(body) ? {} : body };
  appendFileSync(file, `${JSON.stringify(message satisfies LoggedMessage)}\n`, { mode: 0o600 });
}

export type Handler = (request: ApiRequest) => Json | Promise<Json>;

const STATUS_NAMES: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  409: "ALREADY_EXISTS",
  412: "FAILED_PRECONDITION",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
  503: "UNAVAILABLE",
};

/** Thrown by a handler, and sent in the form of Google's errors. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly extra: { status?: string; details?: Json[] } = {},
  ) {
    super(message);
  }
}

/** One HTTP server for all of Google's APIs, on loopback and behind a token. Each API has its own first segment. */
export class ApiServer {
  /** Every call so far, for tests to look at. */
  readonly calls: ApiRequest[] = [];
  /** Wraps every call of Google's APIs, to delay or fail it. */
  around: (request: ApiRequest, answer: () => Promise<Json>) => Promise<Json> = (_request, answer) => answer();
  /** Each throws if the caller lacks the right. As with Google, that comes before any look at the resource. */
  readonly guards: ((request: ApiRequest) => void)[] = [];
  /** Whether Google's APIs are having an outage. */
  isDown = () => false;
  private readonly routes: { method: string; pattern: RegExp; handler: Handler }[] = [];
  private readonly server: Server = createServer((request, response) => {
    void this.answer(request).then(([code, body]) => {
      if (body instanceof Uint8Array)
        response
          .writeHead(code, { "content-type": "application/octet-stream", "content-length": body.length })
          .end(body);
      else response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(body ?? {}));
    });
  });

  /** `tokens` may grow, as when the simulated IAM hands one out. With none it takes any call, and keeps no record. */
  constructor(readonly tokens = new Set<string>()) {}

  get isOpen(): boolean {
    return this.tokens.size === 0;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Adds a route such as `GET /tpu/{version}/projects/{project}/locations/{zone}/nodes`. `{name*}` spans segments. */
  on(route: string, handler: Handler): void {
    const [method = "", path = ""] = route.split(" ");
    const source = path.replace(/\{(\w+)(\*?)\}/g, (_all, name, star) => `(?<${name}>${star ? ".+" : "[^/:]+"})`);
    this.routes.push({ method, pattern: new RegExp(`^${source}$`), handler });
  }

  /** Gives the port, which is any that is free unless one is asked for. */
  async listen(port = 0): Promise<number> {
    await once(this.server.listen(port, "127.0.0.1"), "listening");
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async answer(incoming: IncomingMessage): Promise<[number, Json]> {
    try {
      if (!this.isOpen && !this.tokens.has(incoming.headers.authorization?.replace(/^Bearer /, "") ?? "")) {
        throw new ApiError(401, "Request had invalid authentication credentials.");
      }
      const bytes = await buffer(incoming);
      const body: Json = incoming.url?.startsWith("/upload/") ? bytes : JSON.parse(bytes.toString() || "{}");
      if (!this.isOpen) log("request", incoming, body);
      const { pathname: path, searchParams: query } = new URL(incoming.url ?? "/", this.url);
      const route = this.routes.find(({ method, pattern }) => method === incoming.method && pattern.test(path));
      if (!route) throw new ApiError(404, `The sandbox does not simulate ${incoming.method} ${path}.`);
      const parts = Object.entries(route.pattern.exec(path)?.groups ?? {});
      const params = Object.fromEntries(parts.map(([name, value]) => [name, decodeURIComponent(value)]));
      const request = { method: route.method, path, params, query, headers: incoming.headers, body };
      if (this.isOpen) return [200, await route.handler(request)];
      const answer = async () => {
        const made = await route.handler(request);
        if (made instanceof Uint8Array) return made;
        const given = structuredClone(made);
        log("answer", incoming, given ?? {});
        return given;
      };
      if (path.startsWith("/sandbox/")) return [200, await answer()];
      this.calls.push(request);
      if (this.isDown()) throw new ApiError(503, "The service is currently unavailable.");
      for (const guard of this.guards) guard(request);
      return [200, await this.around(request, answer)];
    } catch (thrown) {
      const { code, message, extra } = thrown instanceof ApiError ? thrown : new ApiError(500, String(thrown));
      return [code, { error: { code, message, status: STATUS_NAMES[code], ...extra } }];
    }
  }
}

/** Pages are tiny, so that a caller who forgets paging notices. */
export function page(key: string, entries: readonly Json[], { query }: ApiRequest, size = 2): Json {
  const start = Number(query.get("pageToken") ?? 0);
  const shown = entries.slice(start, start + size);
  return {
    ...(shown.length > 0 && { [key]: shown }),
    ...(start + size < entries.length && { nextPageToken: String(start + size) }),
  };
}

/** A message as Google keeps it. In a request, null stands for a field or an entry that is left out. */
export function withoutNulls(value: Json): Json {
  if (typeof value !== "object") return value;
  const given = Object.entries(value).flatMap(([key, inner]) => (inner === null ? [] : [[key, withoutNulls(inner)]]));
  return Array.isArray(value) ? given.map(([, inner]) => inner) : Object.fromEntries(given);
}

/** The fields that a message may have. `true` takes any value; a table also applies to each entry of a list. */
export interface Fields {
  readonly [name: string]: true | Fields;
}

export function refuseUnknownFields(value: Json, fields: Fields, at: string): void {
  for (const entry of [value].flat()) {
    for (const [name, inner] of Object.entries(entry ?? {})) {
      const allowed = fields[name];
      if (!allowed) {
        throw new ApiError(400, `Invalid JSON payload received. Unknown name "${name}" at '${at}': Cannot find field.`);
      }
      if (allowed !== true) refuseUnknownFields(inner, allowed, `${at}.${name}`);
    }
  }
}
