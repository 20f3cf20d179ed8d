/** Exactly pinned, so no day binds them. Google's lists give no upload times, and jaxlib 0.4.13 was uploaded anew. */
const UNDATED = ["jax", "jaxlib", "libtpu", "libtpu-nightly"];
const PLAIN = ["--no-header", "--no-annotate"];

/** How uv is called on the deploying machine, on hosts and in pods. The agent has this in its bundle. */
export const UV = {
  export: ["export", ...PLAIN, "--frozen", "--no-config", "--no-default-groups", "--no-emit-local"],
  compile: ["pip", "compile", ...PLAIN],
  /** These go with `--exclude-newer`. */
  undated: UNDATED.map((name) => `--exclude-newer-package=${name}=false`),
  /** The uv that hosts fetch, with the SHA-256 of its Linux wheels (glibc and musl, x86-64 and Arm). */
  version: "0.13.15",
  hashes: [
    "58264a947daa2a6da71cd7d63542c0cb3369e70aec905fa13d936d7c67c93b28",
    "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18",
    "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77",
    "7f8d136d62775710dbcf4b00b784ffbee59151d6f6a68e5dc832505290fb4086",
  ],
} as const;
