import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { alerts } from "../../dist/sandbox/cloud/alerts";
import { bucketIam } from "../../dist/sandbox/cloud/bucket-iam";
import { Cloud } from "../../dist/sandbox/cloud/cloud";
import { compute } from "../../dist/sandbox/cloud/compute";
import { groups } from "../../dist/sandbox/cloud/groups/service";
import { iam } from "../../dist/sandbox/cloud/iam";
import { secretManager } from "../../dist/sandbox/cloud/secrets";
import { storage } from "../../dist/sandbox/cloud/storage";
import { gke } from "../../dist/sandbox/gke/service";
import { vmMethods } from "../../dist/sandbox/vms/service";
import { withoutKubernetes } from "../support/gke";
import { startPlugin } from "./plugin";
import { google, standIn } from "./providers";
import { Stack } from "./stack";

// Google's library would import its own fetch, which jest cannot do.
Object.assign(globalThis, { window: { fetch } });

export type Bench = Awaited<ReturnType<typeof openBench>>;

/** The sandbox's APIs for all but TPU nodes, with both providers on them. */
export async function openBench() {
  withoutKubernetes();
  const cloud = new Cloud(mkdtempSync(join(tmpdir(), "witness-cloud-")));
  await cloud.start([compute, groups, gke, vmMethods, storage, bucketIam, iam, secretManager, alerts]);
  Object.assign(process.env, cloud.env, {
    GOOGLE_OAUTH_ACCESS_TOKEN: cloud.token,
    GCE_METADATA_HOST: new URL(cloud.api.url).host,
    PULUMI_TPU_SANDBOX_URL: cloud.api.url,
    PULUMI_TPU_SANDBOX_TOKEN: cloud.token,
  });
  const plugin = await startPlugin(cloud.api.url);
  const real = await google(plugin, cloud.token);
  let count = 0;
  return {
    cloud,
    /** Two empty stacks, each in a project of its own. */
    stacks() {
      count++;
      return { google: new Stack(real, `google-${count}-x`), standIn: new Stack(standIn, `stand-in-${count}-x`) };
    },
    async close() {
      await plugin.stop();
      await cloud.stop();
      rmSync(cloud.dir, { recursive: true, force: true });
    },
  };
}
