import { readdirSync } from "node:fs";
import { join } from "node:path";
import { cached } from "./cache";
import { condaInstall } from "./conda";

export const GOOGLE_PROVIDER_VERSION = "7.33.0";

/** The program of Google's Terraform provider, whose beta build the `gcp` provider wraps. Only tests/google-provider runs it. */
export async function googleProvider(): Promise<string> {
  const dir = await cached(`google-provider-${GOOGLE_PROVIDER_VERSION}`, "fetching Google's provider", (dir) =>
    condaInstall(dir, [`terraform-provider-google=${GOOGLE_PROVIDER_VERSION}`]),
  );
  const files = readdirSync(dir, { recursive: true }).map(String);
  return join(dir, files.find((file) => /\/terraform-provider-google(_v[^/]+)?$/.test(file)) ?? "");
}
