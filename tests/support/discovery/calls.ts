// Holds a request to the sandbox's cloud, or an answer from it, to the discovery document of its API.
import type { LoggedMessage } from "../../../dist/sandbox/cloud/http";
import { documentOf, type Document, type Method } from "./documents";
import { EXCEPTIONS } from "./exceptions";
import { mismatchesIn } from "./values";

const EMPTY = { type: "object" };

/** A sentence for each mismatch that is not among the exceptions. It names the call and the field. */
export async function judge({ side, method: verb = "", url = "", body }: LoggedMessage): Promise<string[]> {
  const { pathname, searchParams } = new URL(url, "http://sandbox");
  const [, api, version, ...rest] = pathname.split("/");
  const document = await documentOf(api, version);
  const method = document?.methodAt(verb, rest.join("/"));
  const subject = method ? `${method.id} (${version})` : `${verb} ${pathname}`;
  const mismatches =
    !document || !method
      ? ["method is unknown"]
      : side === "request"
        ? [...inQuery(document, method, searchParams), ...mismatchesIn(document, side, body, method.request ?? EMPTY)]
        : mismatchesIn(document, side, body, method.response ?? EMPTY);
  return mismatches
    .filter((mismatch) => !EXCEPTIONS.some(({ call, problem }) => call.test(subject) && problem.test(mismatch)))
    .map((mismatch) => `${subject}: ${mismatch}`);
}

function inQuery(document: Document, method: Method, query: URLSearchParams): string[] {
  const parameters = { ...document.parameters, ...method.parameters };
  const missing = Object.entries(parameters)
    .filter(([name, { location, required }]) => location === "query" && required && !query.has(name))
    .map(([name]) => `query.${name} is missing`);
  const given = Object.entries(Object.fromEntries(query)).flatMap(([name, text]) => {
    const [field, parameter] = [`query.${name}`, parameters[name]];
    if (parameter?.location !== "query") return [`${field} is unknown`];
    if (!parameter.repeated && query.getAll(name).length > 1) return [`${field} is repeated`];
    if (name === "updateMask") return inMask(document, method, text);
    // A query has only text, in which a number or a boolean is spelled as in JSON.
    const value = parameter.type !== "string" && /^(true|false|0|-?[1-9]\d*)$/.test(text) ? JSON.parse(text) : text;
    return mismatchesIn(document, "request", value, parameter, field);
  });
  return [...missing, ...given];
}

/** A mask names fields of the request, in camel case or in snake case. */
function inMask({ schemas }: Document, { request }: Method, mask: string): string[] {
  const { properties = {} } = schemas[request?.$ref ?? ""] ?? {};
  return mask
    .split(",")
    .filter((path) => !(path.split(".")[0].replace(/_(.)/g, (_all, letter) => letter.toUpperCase()) in properties))
    .map((path) => `query.updateMask names the unknown field "${path}"`);
}
