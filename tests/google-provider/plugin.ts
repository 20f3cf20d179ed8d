// Starts Google's Terraform provider, and calls it over version 5 of Terraform's plugin protocol.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fromSdk } from "../../dist/sandbox/engine/rpc";
import { podTools } from "../../dist/sandbox/gke/tools";
import { googleProvider } from "../../dist/sandbox/tools/google-provider";

/** Ports in the provider's own namespace. */
const [API_PORT, PROXY_PORT] = [8080, 3128];
export const API_URL = `http://127.0.0.1:${API_PORT}`;

/** The fields that are used here. */
const MESSAGES = `
  syntax = "proto3";
  message Value { bytes msgpack = 1; }
  message Diagnostic { int32 severity = 1; string summary = 2; string detail = 3; }
  message Step { string name = 1; }
  message Path { repeated Step steps = 1; }
  message Attribute { string name = 1; bool computed = 6; }
  message Nested { string name = 1; Block block = 2; int32 nesting = 3; }
  message Block { repeated Attribute attributes = 2; repeated Nested blocks = 3; }
  message Schema { Block block = 2; }

  message GetSchema {}
  message GetSchemaAnswer { Schema provider = 1; map<string, bytes> resources = 2; repeated Diagnostic diagnostics = 4; }
  message Configure { Value config = 2; }
  message ConfigureAnswer { repeated Diagnostic diagnostics = 1; }
  message ValidateResourceTypeConfig { string type = 1; Value config = 2; }
  message ValidateResourceTypeConfigAnswer { repeated Diagnostic diagnostics = 1; }
  message ReadResource { string type = 1; Value state = 2; }
  message ReadResourceAnswer { Value state = 1; repeated Diagnostic diagnostics = 2; }
  message PlanResourceChange { string type = 1; Value prior = 2; Value proposed = 3; Value config = 4; }
  message PlanResourceChangeAnswer {
    Value planned = 1; repeated Path replaces = 2; bytes notes = 3; repeated Diagnostic diagnostics = 4;
  }
  message ApplyResourceChange { string type = 1; Value prior = 2; Value planned = 3; Value config = 4; bytes notes = 5; }
  message ApplyResourceChangeAnswer { Value state = 1; repeated Diagnostic diagnostics = 3; }`;

const ERROR = 1;

export type Plugin = Awaited<ReturnType<typeof startPlugin>>;

/** `apiUrl` is the sandbox's, which the provider reaches as `API_URL`. */
export async function startPlugin(apiUrl: string) {
  const [program, tools] = [await googleProvider(), await podTools()];
  const dir = mkdtempSync(join(tmpdir(), "witness-"));
  const bridge = createServer((caller) => {
    const api = connect({ host: "127.0.0.1", port: Number(new URL(apiUrl).port), noDelay: true });
    api.on("error", () => caller.destroy());
    caller.on("error", () => api.destroy());
    caller.pipe(api).pipe(caller);
  }).listen(join(dir, "api"));
  const credentials = { type: "authorized_user", client_id: "none", client_secret: "none", refresh_token: "none" };
  writeFileSync(join(dir, "credentials.json"), JSON.stringify(credentials));
  const env = {
    HOME: dir,
    TMPDIR: dir,
    HTTP_PROXY: `http://127.0.0.1:${PROXY_PORT}`,
    HTTPS_PROXY: `http://127.0.0.1:${PROXY_PORT}`,
    GCE_METADATA_HOST: `127.0.0.1:${PROXY_PORT}`,
    GOOGLE_APPLICATION_CREDENTIALS: join(dir, "credentials.json"),
    // Every Terraform provider wants this value, as a sign that it is being run as a plugin.
    TF_PLUGIN_MAGIC_COOKIE: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    PLUGIN_PROTOCOL_VERSIONS: "5",
    // As for its own tests, it then keeps no cache of pools and their sizes. Each real deploy starts without one.
    VCR_PATH: dir,
    VCR_MODE: "REPLAYING",
    GOGC: "400",
  };
  const confinement = ["--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--die-with-parent"];
  const command = [process.execPath, join(__dirname, "confined.js"), program, join(dir, "api"), API_PORT, PROXY_PORT];
  const child = spawn(join(tools, "bwrap"), [...confinement, ...command.map(String)], { env });
  let log = "";
  child.stderr.on("data", (data) => (log = (log + data).slice(-6000)));
  const ended = once(child, "close");
  const [greeting] = await Promise.race([once(child.stdout, "data"), ended]);
  const socket = /\|unix\|([^|]+)/.exec(String(greeting))?.[1];

  const grpc = fromSdk("@grpc/grpc-js");
  const { root } = fromSdk("protobufjs").parse(MESSAGES);
  const options = { "grpc.max_receive_message_length": -1, "grpc.enable_http_proxy": 0 };
  const client = new grpc.Client(`unix://${socket}`, grpc.credentials.createInsecure(), options);
  const read = (type: string, bytes: Buffer) => root.lookupType(type).decode(bytes);

  async function call(method: string, request: object): Promise<any> {
    const write = (message: object) => root.lookupType(method).encode(message).finish();
    const parse = (bytes: Buffer) => read(`${method}Answer`, bytes);
    const answer: any = await new Promise((resolve, reject) =>
      client.makeUnaryRequest(`/tfplugin5.Provider/${method}`, write, parse, request, (error: Error, value: unknown) =>
        error ? reject(new Error(`${error.message}\nGoogle's provider said:\n${log}`)) : resolve(value),
      ),
    );
    const errors = answer.diagnostics.filter(({ severity }: any) => severity === ERROR);
    if (errors.length === 0) return answer;
    const message = errors.map(({ summary, detail }: any) => `${summary} ${detail}`.trim()).join("\n");
    throw Object.assign(new Error(message), { answer });
  }

  async function stop(): Promise<void> {
    client.close();
    child.kill();
    await ended;
    bridge.close();
    rmSync(dir, { recursive: true, force: true });
  }

  const schemas = await call("GetSchema", {}).catch((error) => stop().then(() => Promise.reject(error)));
  const blocks: Record<string, Block> = {};
  const blockOf = (type: string): Block => (blocks[type] ??= read("Schema", schemas.resources[type]).block);
  return { call, stop, blockOf, settings: schemas.provider.block as Block };
}

/** A resource's schema, or that of a block in it. */
export interface Block {
  readonly attributes: readonly { name: string; computed: boolean }[];
  readonly blocks: readonly { name: string; block: Block; nesting: number }[];
}
