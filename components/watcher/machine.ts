// A watcher's VM. It depends on no slice, and nothing that a later deploy brings replaces it.
import type { Instance } from "@pulumi/gcp/compute/instance";
import * as pulumi from "@pulumi/pulumi";
import { WATCHER_DISK, WATCHER_IMAGE } from "../../catalog/watcher";
import { regionOf } from "../../catalog/zones";
import { Google } from "../../google/client";
import { logPlaceOf } from "../../google/logging";
import { pathOf } from "../../lifecycle/slices/identity";
import { AGENT_COMMAND, bundleFor } from "../../remote/bundle";
import { disposable } from "../common/component";
import { settingsOf } from "../common/google";
import { instances } from "../common/libraries";
import { stackName, stackToType } from "../common/names";
import { declareRule } from "../vm/firewall";
import type { WatcherAccount, WatcherPlace } from "./account";
import type { TpuWatcherArgs } from "./args";
import type { WatcherPlan } from "./plan";

export interface MachineParts {
  readonly account: WatcherAccount;
  /** The version of the Pulumi CLI with which it first reads the state. */
  readonly pulumiVersion: pulumi.Output<string>;
  readonly hasSecrets: boolean;
  readonly after: pulumi.Resource[];
}

const startupScript = () =>
  "#!/bin/sh\n# Written by pulumi-tpu. It runs `pulumi-tpu watch` until there is nothing left to watch.\n" +
  `until ${AGENT_COMMAND} <<'END'\n${bundleFor("watcher")}\nEND\ndo sleep 30; done\npoweroff\n`;

export function declareMachine(
  place: WatcherPlace,
  args: TpuWatcherArgs,
  plan: WatcherPlan,
  parts: MachineParts,
): Instance {
  const { base, name, parent, project, labels } = place;
  const { zone, machineType, externalIp } = plan;
  const network = pulumi
    .all([args.network, project])
    .apply(([given = "default", owner]) => pathOf(given, owner, "global/networks"));
  const subnetwork = pulumi
    .all([args.subnetwork, network])
    .apply(
      ([given, path]) => given && pathOf(given, path.split("/")[1] ?? "", `regions/${regionOf(zone)}/subnetworks`),
    );
  // The default network opens SSH to the world.
  const closed = { priority: 0, targetTags: [name], sourceRanges: ["0.0.0.0/0"], denies: [{ protocol: "all" }] };
  const rule = declareRule(`${base}-closed`, parent, network, closed);
  const nic = {
    network,
    ...(args.subnetwork && { subnetwork: subnetwork as pulumi.Output<string> }),
    ...(externalIp && { accessConfigs: [{}] }),
  };
  return new (instances().Instance)(
    base,
    {
      project,
      zone,
      name,
      machineType,
      labels,
      tags: [name],
      bootDisk: { initializeParams: { image: WATCHER_IMAGE, type: WATCHER_DISK.type, size: WATCHER_DISK.size } },
      networkInterfaces: [nic],
      serviceAccount: { email: parts.account.email, scopes: ["https://www.googleapis.com/auth/cloud-platform"] },
      shieldedInstanceConfig: { enableSecureBoot: true, enableVtpm: true, enableIntegrityMonitoring: true },
      allowStoppingForUpdate: true,
      // The provider would replace the VM for a new `metadataStartupScript`.
      metadata: {
        "startup-script": startupScript(),
        "pulumi-tpu-watcher": settingsFor(place, plan, parts),
        "block-project-ssh-keys": "TRUE",
      },
    },
    {
      ...disposable(parent),
      dependsOn: [rule, ...parts.after],
      // Its name is also its bucket's. A new default image waits for the next VM.
      deleteBeforeReplace: true,
      replaceOnChanges: ["networkInterfaces[0].network", "networkInterfaces[0].subnetwork"],
      ignoreChanges: ["bootDisk"],
    },
  );
}

/** For agent/watcher/runner.py. Anybody who can list the project's VMs can read it, so it holds no secret. */
function settingsFor({ name, parent, project }: WatcherPlace, { backend }: WatcherPlan, parts: MachineParts) {
  const [stack, fullName] = [stackToType(), stackName()];
  const text = pulumi
    .all([name, project, parts.pulumiVersion, settingsOf(parent)])
    .apply(([bucket, owner, cli, given]) => {
      const google = new Google(given);
      const secret = `v1/projects/${owner}/secrets/${bucket}/versions/latest:access`;
      return JSON.stringify({
        name: bucket,
        project: owner,
        stack,
        fullName,
        backend,
        pulumi: cli,
        objectsUrl: google.urlOf("storage", `v1/b/${bucket}/o`),
        uploadUrl: google.uploadUrlOf("storage", `v1/b/${bucket}/o`),
        secretUrl: parts.hasSecrets ? google.urlOf("secretmanager", secret) : undefined,
        ...logPlaceOf(google, owner),
      });
    });
  // The provider's settings may hold a secret, of which nothing is taken.
  return pulumi.unsecret(text);
}
