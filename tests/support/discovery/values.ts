// Holds a JSON value to a schema. The formats are those of https://developers.google.com/discovery/v1/type-format.
import type { Document, Schema } from "./documents";

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/;
const FORMATS: Readonly<Record<string, RegExp>> = {
  int32: /^-?\d{1,10}$/,
  uint32: /^\d{1,10}$/,
  int64: /^-?\d{1,19}$/,
  uint64: /^\d{1,20}$/,
  byte: /^[\w+/-]*={0,2}$/,
  date: /^\d{4}-\d\d-\d\d$/,
  "date-time": TIME,
  "google-datetime": TIME,
  "google-duration": /^-?\d+(\.\d{1,9})?s$/,
};

const typeOf = (value: unknown) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);

/**
 * Each mismatch starts with the path of its field, which has no positions in lists.
 *
 * Google takes more than it gives, as the JSON mapping of Protocol Buffers says: in a request, null stands for a field
 * that is left out, and a 64-bit integer may be a number.
 */
export function mismatchesIn(
  { schemas }: Document,
  side: "request" | "answer",
  whole: unknown,
  root: Schema,
  at: string = side,
): string[] {
  function visit(value: any, given: Schema, field: string): string[] {
    const schema = given.$ref ? schemas[given.$ref] : given;
    const wrong = (wanted: string) => [`${field} is ${JSON.stringify(value).slice(0, 80)}, not ${wanted}`];
    if (schema.type === "any" || (side === "request" && value === null)) return [];
    const isLongNumber = side === "request" && typeof value === "number" && /int64/.test(schema.format ?? "");
    const type = schema.type === "integer" ? "number" : schema.type;
    if (typeOf(value) !== type && !isLongNumber) return wrong(`of the type ${schema.type}`);
    if (schema.enum && !schema.enum.includes(value)) return wrong(`one of ${schema.enum.slice(0, 20).join(", ")}`);
    if (FORMATS[schema.format ?? ""]?.test(String(value)) === false) return wrong(`in the format ${schema.format}`);
    if (type === "array") return value.flatMap((entry: unknown) => visit(entry, schema.items!, field));
    if (type !== "object") return [];
    return Object.entries(value).flatMap(([key, inner]) => {
      const known = schema.properties?.[key] ?? schema.additionalProperties;
      return known ? visit(inner, known, `${field}.${key}`) : [`${field}.${key} is unknown`];
    });
  }
  return visit(whole, root, at);
}
