import { join } from "node:path";
import { cached } from "./cache";
import { run } from "./programs";
import { imagePrograms, SHARED_CACHES, uv } from "./python";

const CLIENT_VERSION = "2.204.1";

/** The folder of Google's discovery documents, such as `tpu.v2.json`, from its Python client. Only tests read them. */
export async function discoveryDocuments(): Promise<string> {
  const dir = await cached(`discovery-${CLIENT_VERSION}`, "fetching Google's discovery documents", async (dir) => {
    const place = ["--python", join(await imagePrograms(), "python3"), "--target", dir];
    const args = ["pip", "install", "--no-deps", ...place, `google-api-python-client==${CLIENT_VERSION}`];
    await run(await uv(), args, { env: { ...process.env, ...SHARED_CACHES }, cwd: dir });
  });
  return join(dir, "googleapiclient/discovery_cache/documents");
}
