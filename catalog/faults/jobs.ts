import { IN_GENERAL } from "../commands";
import type { Faults } from "./fault";

/** What goes wrong with commands, services, files and mounts. The agent names these itself, so none has a pattern. */
export const JOB_FAULTS: Faults = {
  script: {
    patterns: [],
    cause: "The script failed. It stops at the first command that does.",
    fix: "Correct it and run `pulumi up` again, or set allowFailure.",
  },
  "job-setup": {
    patterns: [],
    cause: "The host lacks something that the job was to start in.",
    fix: "Correct the name, or have the job depend on what makes it, as in { directory: code.path }.",
  },
  "service-crash": {
    patterns: [],
    cause: "The service's program failed as it started. It is restarted ever more slowly, up to maxRestarts.",
    fix: `Correct it and run \`pulumi up\` again. For the whole log, run \`${IN_GENERAL.logs}\`.`,
  },
  "service-not-ready": {
    patterns: [],
    cause: "The service has not come up in time. It was left running.",
    fix: `Check readiness against \`${IN_GENERAL.logs}\`, or raise timeoutSeconds, and run \`pulumi up\` again.`,
  },
  "time-limit": {
    patterns: [],
    cause: "The job was stopped at its time limit, and does not start again by itself.",
    fix: "To let it go on, raise timeLimitSeconds and run `pulumi up`.",
  },
  hung: {
    patterns: [],
    cause: "The job did not print the text of its `progress` in time. It was stopped, which counts as a crash.",
    fix: `Read each host's stack with \`${IN_GENERAL.logs}\`. If it was only slow, as in an evaluation, raise the seconds in progress.`,
  },
  "old-supervisor": {
    patterns: [],
    cause:
      "An earlier release started the service, and its supervisor does not know this argument. The service was left running.",
    fix: "Run `pulumi-tpu restart`, or remove the argument, and deploy again.",
  },
  image: {
    patterns: [],
    cause: "The image does not exist, the host may not read it, or it cannot reach the registry.",
    fix: "Check the name. For Artifact Registry, give the slice's service account roles/artifactregistry.reader.",
  },
  files: {
    patterns: [],
    cause: "The files could not be put in their place.",
    fix: "Choose a destination that the login user may write, or move what is in the way.",
  },
  copy: {
    patterns: [],
    cause: "The login user may not read or write that path, or something of another kind is in its place.",
    fix: "Choose another path, or move what is in the way. Files that were whole by then have been copied.",
  },
  owner: {
    patterns: [],
    cause: "Another resource already has that name or place on the hosts. Nothing of it was changed.",
    fix: "Choose another name or path. If its stack no longer exists, take it over with PULUMI_TPU_OVERRIDE=owner.",
  },
  "in-use": {
    patterns: [],
    cause: "Without the mount, the service would write to the boot disk. Both were left as they are.",
    fix: "Change or remove the service too. To stop it and unmount anyway, set PULUMI_TPU_OVERRIDE=in-use.",
  },
  "release-role": {
    patterns: [],
    cause: "With autoRelease the hosts delete their own slice and log why, and their service account may not.",
    fix: "Run `gcloud projects add-iam-policy-binding PROJECT --member serviceAccount:ACCOUNT --role ROLE`, and deploy again a few minutes later. If Google says that an API is off, enable it.",
  },
  "release-google": {
    patterns: [],
    cause: "With autoRelease worker 0 calls Google's APIs, and that call has failed.",
    fix: "Run `pulumi up` again. Hosts with no external addresses need Private Google Access or NAT, as a TpuNetwork has.",
  },
  "release-host": {
    patterns: [],
    cause: "With autoRelease worker 0 asks every host whether it is in use. While one cannot say, the slice stays.",
    fix: "Let the hosts reach each other's TCP ports, or read `journalctl -u pulumi-tpu.auto-release` on that host.",
  },
  "release-at-once": {
    patterns: [],
    cause:
      "Jobs are stopped their stopSeconds before Google's limit on the slice, which would be at once. Nothing was changed.",
    fix: "Lower stopSeconds.",
  },
  releasing: {
    patterns: [],
    cause: "autoRelease began to stop the slice's jobs before this command did anything there.",
    fix: "Wait until `pulumi-tpu status` says released, and run the command again.",
  },
  mount: {
    patterns: [],
    cause: "The disk or bucket could not be mounted there. Nothing that held data was changed.",
    fix: "Correct what the message names. For a bucket, the slice's service account needs roles/storage.objectUser.",
  },
};
