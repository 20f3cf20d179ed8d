// Cloud Storage's objects, as files in their bucket's folder. Source: the reference of its JSON API.
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { ApiError, page, type ApiRequest, type ApiServer } from "./http";

const OBJECTS_PER_PAGE = 1000;
const OBJECTS = "/storage/v1/b/{name}/o";

export interface BucketFolder {
  readonly path: string;
  /** Set for a folder that Pulumi also uses as such. Its empty folders and its `.attrs` files are then no objects. */
  readonly isBackend?: boolean;
}

/** gcsfuse keeps a folder that is empty as an object whose name ends in a slash. */
export function objectsIn(bucket: BucketFolder, prefix = ""): string[] {
  const names = fs
    .readdirSync(join(bucket.path, prefix), { withFileTypes: true })
    .flatMap((entry) => (entry.isDirectory() ? objectsIn(bucket, `${prefix}${entry.name}/`) : prefix + entry.name));
  if (bucket.isBackend) return names.filter((name) => !name.endsWith(".attrs"));
  return prefix && names.length === 0 ? [prefix] : names;
}

/** The name and the contents in a body of two parts, of which the first is JSON. */
function partsOf({ headers, body }: ApiRequest): [string, Buffer] {
  const [, boundary] = /boundary="?([^";]+)/.exec(headers["content-type"] ?? "") ?? [];
  const parts = (body as Buffer).toString("latin1").split(new RegExp(`(?:^|\r\n)--${boundary}(?:--)?\r\n`));
  const [, about = "", contents = ""] = parts.map((part) => part.slice(part.indexOf("\r\n\r\n") + 4));
  return [JSON.parse(Buffer.from(about, "latin1").toString()).name, Buffer.from(contents, "latin1")];
}

/** `bucketOf` throws for a bucket that is not there. */
export function serveObjects(api: ApiServer, bucketOf: (name: string) => BucketFolder): void {
  const bucketIn = ({ params }: ApiRequest) => bucketOf(params.name ?? "");
  const fileOf = (request: ApiRequest, name: string) => {
    if (name.split("/").includes("..")) throw new ApiError(400, "The sandbox takes no object with .. in its name.");
    return join(bucketIn(request).path, name);
  };
  const describe = (request: ApiRequest, name = request.params.object ?? "") => {
    const status = fs.lstatSync(fileOf(request, name), { throwIfNoEntry: false });
    if (!status || status.isDirectory() !== name.endsWith("/"))
      throw new ApiError(404, `No such object: ${request.params.name}/${name}`);
    const [size, generation] = [status.isFile() ? status.size : 0, status.ino].map(String);
    return { bucket: request.params.name, name, size, generation, updated: status.mtime.toISOString() };
  };
  /** No reader ever sees half of an object. */
  const store = (request: ApiRequest, name: string, contents: Buffer) => {
    const [file, partial] = [fileOf(request, name), `${bucketIn(request).path}.${randomBytes(4).toString("hex")}`];
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.writeFileSync(partial, contents);
    fs.renameSync(partial, file);
    return describe(request, name);
  };
  const read = (request: ApiRequest) => {
    const [start, end] =
      /^bytes=(\d+)-(\d+)$/
        .exec(request.headers.range ?? "")
        ?.slice(1)
        .map(Number) ?? [];
    const file = fileOf(request, describe(request).name);
    return buffer(fs.createReadStream(file, { fd: fs.openSync(file, "r"), start, end }));
  };

  api.on(`GET ${OBJECTS}`, (request) => {
    const [prefix, delimiter] = [request.query.get("prefix") ?? "", request.query.get("delimiter")];
    const names = objectsIn(bucketIn(request)).filter((name) => name.startsWith(prefix));
    const folderOf = (name: string) => (delimiter ? name.slice(0, name.indexOf(delimiter, prefix.length) + 1) : "");
    const items = names.sort().flatMap((name) => (folderOf(name) ? [] : describe(request, name)));
    const prefixes = [...new Set(names.map(folderOf))].filter(Boolean);
    return { ...page("items", items, request, OBJECTS_PER_PAGE), ...(prefixes[0] && { prefixes }) };
  });
  api.on(`GET ${OBJECTS}/{object}`, (request) => {
    const [object, { query }] = [describe(request), request];
    if ((query.get("generation") ?? object.generation) !== object.generation)
      throw new ApiError(404, "No such object.");
    return query.get("alt") === "media" ? read(request) : object;
  });
  api.on(`DELETE ${OBJECTS}/{object}`, (request) => {
    const { name } = describe(request);
    if (name.endsWith("/") && !objectsIn(bucketIn(request)).includes(name)) throw new ApiError(404, "No such object.");
    fs.rmSync(fileOf(request, name), { recursive: true });
  });
  api.on(`POST /upload${OBJECTS}`, (request) => {
    const kind = request.query.get("uploadType");
    if (kind === "multipart") return store(request, ...partsOf(request));
    if (kind !== "media") throw new ApiError(400, `The sandbox does not simulate uploads of the type ${kind}.`);
    return store(request, request.query.get("name") ?? "", request.body);
  });
  api.on(`POST ${OBJECTS}/{object}/rewriteTo/b/{target}/o/{copy}`, async (request) => {
    const { target = "", copy = "" } = request.params;
    return { done: true, resource: store({ ...request, params: { name: target } }, copy, await read(request)) };
  });
  // Google's client for Go reads through the XML API.
  if (api.isOpen) api.on("GET /{name}/{object*}", read);
}
