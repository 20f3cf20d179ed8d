// Buckets and data disks. What they hold is kept in the sandbox's folder, where it outlives any host.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { unplugMounts } from "../hosts/system";
import type { Cloud, Service } from "./cloud";
import { fullName } from "./compute-names";
import { ApiError, withoutNulls, type ApiRequest, type Json } from "./http";
import { PROJECT_NUMBER } from "./iam";
import { objectsIn, serveObjects } from "./objects";
import { stateBucketOf, stateFolderOf } from "./state-bucket";

export const bucketFolder = (cloud: Cloud, name: string) => join(cloud.dir, "buckets", name);

/** The sparse file that stands for a disk's blocks. Real mkfs and blkid work on it. */
export function diskImage(cloud: Cloud, name: string): string {
  const path = join(cloud.dir, "disks", name.replaceAll("/", "_"), "blocks");
  mkdirSync(dirname(path), { recursive: true });
  if (!existsSync(path)) writeFileSync(path, "");
  truncateSync(path, Number(cloud.table("disks")[name].sizeGb) * 2 ** 30);
  return path;
}

/** An instance of Compute Engine, as the functions here take a node. */
export function withDataDisks({ selfLink, machineType, disks }: Json): Json {
  const dataDisks = disks.slice(1).map(({ source, mode }: Json) => ({ sourceDisk: source, mode }));
  const acceleratorType = machineType.replace(/.*\//, "").replace(/^ct/, "v");
  return { name: selfLink.replace(/.*?(?=projects\/)/, ""), acceleratorType, dataDisks };
}

const disksOf = (node: Json): string[] => {
  const [, project = "", , zone = ""] = node.name.split("/");
  return (node.dataDisks ?? []).map(({ sourceDisk }: Json) => fullName(sourceDisk, project, `zones/${zone}/disks`));
};

/** The types of disk that a TPU takes. Source: Google's tpu/docs/storage-options. */
const takes = (acceleratorType: string) =>
  /^(v6e|tpu7x)/.test(acceleratorType) ? /^hyperdisk-/ : /^v5/.test(acceleratorType) ? /^(pd-|hyperdisk-ml)/ : /^pd-/;

/** Why Google would not give a node these disks, if it would not. */
export function diskRefusal(cloud: Cloud, node: Json, hosts: number): string | undefined {
  const instances = Object.values(cloud.table("instances")).filter(({ disks }) => disks);
  const others = [...Object.values(cloud.table("nodes")), ...instances.map(withDataDisks)].filter(
    (other) => other.name !== node.name,
  );
  for (const [at, name] of disksOf(node).entries()) {
    const [disk, shared] = [cloud.table("disks")[name], node.dataDisks[at].mode === "READ_ONLY"];
    const modes = others
      .flatMap((other) => other.dataDisks?.[disksOf(other).indexOf(name)] ?? [])
      .map(({ mode }) => mode);
    if (!disk) return `${name} was not found`;
    if (name.split("/")[3] !== node.name.split("/")[3]) return `${name} is in another zone`;
    if (hosts > 1 && !shared) return "a disk attached to a TPU pod must be read-only";
    const type = disk.type.split("/").at(-1);
    if (!takes(node.acceleratorType).test(type)) return `${type} cannot be used with ${node.acceleratorType}`;
    if (type === "pd-balanced" && hosts > 10) return `${name} cannot be attached read-only to more than 10 instances`;
    if (modes.some((mode) => !shared || mode !== "READ_ONLY")) return `${name} is already being used`;
  }
  return undefined;
}

/** Gives a host a device for each disk. As on Compute Engine, a new one takes the lowest free number. */
export function fitDisks(cloud: Cloud, node: Json, root: string): void {
  const folder = join(root, "dev/disk/by-id");
  const wanted = disksOf(node).map((name) => diskImage(cloud, name));
  mkdirSync(folder, { recursive: true });
  const present = new Map(readdirSync(folder).map((name) => [readlinkSync(join(folder, name)), join(folder, name)]));
  const detached = [...present].filter(([image]) => !wanted.includes(image));
  for (const [, link] of detached) rmSync(link);
  if (detached.length > 0) unplugMounts(root);
  for (const image of wanted.filter((other) => !present.has(other))) {
    let number = 1;
    while (existsSync(join(folder, `google-persistent-disk-${number}`))) number++;
    symlinkSync(image, join(folder, `google-persistent-disk-${number}`));
  }
}

/** Keeps the file behind a disk in step with it, after it has been made, grown or deleted. */
export function followDisk(cloud: Cloud, name: string): void {
  if (cloud.table("disks")[name]) diskImage(cloud, name);
  else rmSync(join(cloud.dir, "disks", name.replaceAll("/", "_")), { recursive: true, force: true });
}

/** Cloud Storage's buckets. */
export const storage: Service = (cloud) => {
  cloud.env.GOOGLE_STORAGE_CUSTOM_ENDPOINT = `${cloud.api.url}/storage/v1/`;
  const buckets = cloud.table("buckets");
  const named = (name = ""): Json => {
    if (!buckets[name]) throw new ApiError(404, "The specified bucket does not exist.");
    return buckets[name];
  };
  const find = ({ params }: ApiRequest) => named(params.name);
  const folderOf = (name: string) =>
    name === stateBucketOf(cloud) ? stateFolderOf(cloud) : { path: bucketFolder(cloud, named(name).name) };
  serveObjects(cloud.api, folderOf);
  cloud.api.on("GET /storage/v1/b/{name}", find);
  cloud.api.on("PATCH /storage/v1/b/{name}", (request) => Object.assign(find(request), request.body));
  cloud.api.on("POST /storage/v1/b", ({ body }) => {
    if (!/^[a-z0-9][a-z0-9._-]{1,61}[a-z0-9]$/.test(body.name)) throw new ApiError(400, "Invalid bucket name.");
    if (buckets[body.name]) throw new ApiError(409, "The requested bucket name is not available.");
    mkdirSync(bucketFolder(cloud, body.name), { recursive: true });
    const selfLink = `https://www.googleapis.com/storage/v1/b/${body.name}`;
    const own = { id: body.name, selfLink, projectNumber: PROJECT_NUMBER };
    return (buckets[body.name] = {
      storageClass: "STANDARD",
      ...withoutNulls(body),
      ...own,
      location: body.location.toUpperCase(),
    });
  });
  cloud.api.on("DELETE /storage/v1/b/{name}", (request) => {
    const { name } = find(request);
    if (objectsIn(folderOf(name)).length > 0) throw new ApiError(409, "The bucket you tried to delete is not empty.");
    rmSync(bucketFolder(cloud, name), { recursive: true });
    delete buckets[name];
  });
};
