// Reads Google's discovery documents. Their format is at https://developers.google.com/discovery/v1/reference/apis.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { discoveryDocuments } from "../../../dist/sandbox/tools/discovery";

export interface Schema {
  readonly $ref?: string;
  readonly type?: string;
  readonly format?: string;
  readonly enum?: readonly string[];
  readonly items?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema;
}

export interface Parameter extends Schema {
  readonly location: "path" | "query";
  readonly required?: boolean;
  readonly repeated?: boolean;
}

export interface Method {
  readonly id: string;
  readonly httpMethod: string;
  readonly path: string;
  readonly flatPath?: string;
  readonly parameters?: Readonly<Record<string, Parameter>>;
  readonly request?: Schema;
  readonly response?: Schema;
}

interface Resource {
  readonly methods?: Readonly<Record<string, Method>>;
  readonly resources?: Readonly<Record<string, Resource>>;
}

/** One version of one API. */
export interface Document {
  readonly schemas: Readonly<Record<string, Schema>>;
  /** The query parameters that every method takes. */
  readonly parameters: Readonly<Record<string, Parameter>>;
  /** `path` is what follows the version. */
  methodAt(verb: string, path: string): Method | undefined;
}

const documents = new Map<string, Promise<Document | undefined>>();

/** A document is read only when it is first asked for, as Compute Engine's has five megabytes. */
export function documentOf(api: string, version: string): Promise<Document | undefined> {
  const name = `${api}.${version}`;
  if (!documents.has(name)) documents.set(name, read(name, version));
  return documents.get(name)!;
}

async function read(name: string, version: string): Promise<Document | undefined> {
  const file = join(await discoveryDocuments(), `${name}.json`);
  if (!existsSync(file)) return undefined;
  const { schemas, parameters, resources } = JSON.parse(readFileSync(file, "utf8"));
  const routes = methodsIn({ resources })
    .map((method) => ({ method, template: (method.flatPath ?? method.path).replace(`${version}/`, "") }))
    .map(({ method, template }) => ({ method, pattern: patternOf(template), fixed: template.replace(/\{.*?\}/g, "") }))
    // Where two methods fit, the one that spells out more of the path is meant.
    .sort((a, b) => b.fixed.length - a.fixed.length);
  const methodAt = (verb: string, path: string) =>
    routes.find(({ method, pattern }) => method.httpMethod === verb && pattern.test(path))?.method;
  return { schemas, parameters, methodAt };
}

function methodsIn({ methods = {}, resources = {} }: Resource): Method[] {
  return [...Object.values(methods), ...Object.values(resources).flatMap(methodsIn)];
}

/** A colon in the last segment starts the name of a custom method, so no parameter there holds one. */
function patternOf(template: string): RegExp {
  return new RegExp(`^${template.replace(/\{[^}]*\}$/, "[^/:]+").replace(/\{.*?\}/g, "[^/]+")}$`);
}
