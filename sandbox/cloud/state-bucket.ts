// The bucket that holds the sandbox's state. It is the same folder that a `file://` backend would use.
import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Cloud, Service } from "./cloud";
import { ApiError, ApiServer } from "./http";
import { serveObjects, type BucketFolder } from "./objects";

/** Pulumi sends an emulator no token, so this name, which cannot be guessed, stands for one. */
export const stateBucketOf = (cloud: Cloud): string =>
  (cloud.table<string>("_state").bucket ??= `state-${randomBytes(16).toString("hex")}`);

export const stateFolderOf = (cloud: Cloud): BucketFolder => ({ path: join(cloud.dir, "backend"), isBackend: true });

/** A server for STORAGE_EMULATOR_HOST. `admit` throws if its one caller lacks the right. */
export async function serveState(cloud: Cloud, admit?: () => void): Promise<ApiServer> {
  const api = new ApiServer();
  serveObjects(api, (name) => {
    if (name !== stateBucketOf(cloud)) throw new ApiError(404, "The specified bucket does not exist.");
    admit?.();
    return stateFolderOf(cloud);
  });
  await api.listen();
  return api;
}

export const stateBucket: Service = async (cloud) => {
  mkdirSync(stateFolderOf(cloud).path, { recursive: true });
  const api = await serveState(cloud);
  cloud.env.STORAGE_EMULATOR_HOST = new URL(api.url).host;
  return () => api.close();
};
