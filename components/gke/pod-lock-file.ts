// A runtime's `lockFile` on its way to pods. It is too large for a variable, so it has a Secret of its own.
import { gzipSync } from "node:zlib";
import type * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import { MOST_SECRET_KIB } from "../../catalog/pods";
import { Problems, quote } from "../../catalog/problems";
import { withFit, type SettledRuntime } from "../../inputs/resolve-runtime";
import { pinRuntime, type ResolvedRuntime, type Runtime } from "../../inputs/runtime";
import type { TeamLock } from "../../inputs/team-lock";
import { kubernetes } from "../common/libraries";
import { loosened } from "../runtime/lock-file";

const VOLUME = "lock-file";
const FOLDER = `/opt/pulumi-tpu/${VOLUME}`;

export interface PodLockFile {
  readonly hash: string;
  /** The base64 of the team's files as gzipped JSON. */
  readonly packed: string;
  /** What the agent is told of it. */
  readonly wanted: { readonly lockFile: string; readonly ownIndexes?: readonly string[] };
  /** The runtime at one of the versions that the file leaves open. */
  resolve<Text>(this: void, typed: Runtime<Text>): ResolvedRuntime<Text>;
}

export function packLockFile(
  problems: Problems,
  { path, files, ownIndexes }: TeamLock & { readonly path: string },
  { open, unpinned }: SettledRuntime<unknown>,
): PodLockFile {
  const [hash, packed] = [digest(files), gzipSync(JSON.stringify(files))];
  if (packed.length > MOST_SECRET_KIB * 1024) {
    problems.add(
      `runtime.lockFile ${quote(path)} is more than ${MOST_SECRET_KIB} KiB once compressed; export a requirements file ` +
        "for Linux from it, or build a runtime.image.",
    );
  }
  return {
    hash,
    packed: packed.toString("base64"),
    wanted: { lockFile: `${FOLDER}/${hash}`, ownIndexes },
    resolve(typed) {
      const [own, fit] = [new Problems(), open?.find(({ version }) => version === typed.version)];
      const pinned = own.settle(pinRuntime(own, withFit(typed, fit)));
      return { ...pinned, requirements: pinned.requirements.map((one) => loosened(one, unpinned)) };
    },
  };
}

const secretName = (start: string, { hash }: PodLockFile) => `${start}-${VOLUME}-${hash}`;

/** Each version has its own, so that a pod that starts late still finds the one that its lock was made from. */
export function declareLockFile(
  { name, base, opts }: { name: string; base: string; opts: pulumi.CustomResourceOptions },
  namespace: pulumi.Input<string>,
  file: PodLockFile | undefined,
): pulumi.Resource[] {
  if (!file) return [];
  const secret = { metadata: { name: secretName(base, file), namespace }, data: { [file.hash]: file.packed } };
  // Another machine's zlib may pack the same files into other bytes.
  return [new (kubernetes().core.v1.Secret)(secretName(name, file), secret, { ...opts, ignoreChanges: ["data"] })];
}

export function lockFileVolume(base: string, file: PodLockFile | undefined) {
  return {
    volumes: file ? [{ name: VOLUME, secret: { secretName: secretName(base, file) } }] : [],
    volumeMounts: file ? [{ name: VOLUME, mountPath: FOLDER, readOnly: true }] : [],
  };
}
