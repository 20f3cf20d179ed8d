// The agent as it travels. `npm run build` packs it, in scripts/bundle-agent.mjs.

/** Reads a bundle from the first line of stdin and starts it. Its last word tells the login hook to stand aside. */
export const AGENT_COMMAND =
  "python3 -ISc 'import binascii as a,sys,zlib;b=sys.stdin.buffer.readline();exec(zlib.decompress(a.a2b_base64(b)))' " +
  "pulumi-tpu-agent";

interface Packed {
  /** Each is one line: all the modules that hosts or pods need, with their part of the catalogue. */
  readonly hosts: string;
  readonly pods: string;
  /** Only what a slice's start-up script needs. */
  readonly firstBoot: string;
  /** The same for a `TpuWatcher`. */
  readonly watcher: string;
  /** A short line that starts the hosts' bundle from the first of `places` that has it. */
  readonly loader: string;
  readonly places: string[];
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- the build writes it after the compiler has run
const packed = () => require("#agent") as Packed;

export function bundleFor(use: "hosts" | "pods" | "firstBoot" | "watcher" | "loader"): string {
  return packed()[use];
}

/** Where worker 0 keeps the bundle for the loader. */
export function agentPlaces(): string[] {
  return packed().places;
}
