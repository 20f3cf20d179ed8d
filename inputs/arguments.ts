// Holds what a program gives to its declaration, so that planners see only values of the declared kinds.
import * as pulumi from "@pulumi/pulumi";
import { list, quote, type Problems } from "../catalog/problems";
import { fieldsOf, type Declaration, type InterfaceName } from "./declaration";
import { isPending } from "./pending";
import { checkInput } from "./user-error";

const KINDS = { text: "text", number: "a number", flag: "true or false", false: "false", list: "a list" };
const FIXES = { text: "put it in quotes", list: "put it in brackets", map: "write it like { name: value }" };
const KIND_BY_TYPE: Readonly<Record<string, string>> = { string: "text", number: "number", object: "object" };

/** For checking an Output once its value comes. */
export interface Later {
  /** What the message starts with. */
  readonly subject: string;
  /** Under mocks any output may come to nothing, which is then no problem. */
  readonly mocked?: boolean;
}

/** Where a value stands, and what holds for it from further out. */
interface Place {
  readonly path: string;
  readonly open?: boolean;
  /** Set for the value of an Output, which may be a secret. */
  readonly hidden?: boolean;
}

/**
 * Gives the arguments without those that are unset or refused, and with numbers, flags and choices in their own form.
 * Undefined if one that is required is of no use.
 */
export function readArguments<Args>(problems: Problems, name: InterfaceName, given: Args, later: Later, path = "") {
  const reader = new ArgumentReader(problems, later);
  const args = reader.read({ kind: "object", name, required: true }, given ?? {}, { path });
  return reader.isUsable ? (args as Args) : undefined;
}

class ArgumentReader {
  isUsable = true;

  constructor(
    private readonly problems: Problems,
    private readonly later: Later,
  ) {}

  read(declared: Declaration, value: unknown, place: Place): unknown {
    const { kind, format, required } = declared;
    if (value === undefined || value === null) {
      const isMissing = required && !hasOwnReader(declared) && !place.open;
      return isMissing ? this.refuse(declared, place, "is missing", "add it") : undefined;
    }
    // Triggers go into state as they are, whatever they are.
    if (kind === "any" || (kind === "list" && declared.of.kind === "any") || format === "workers") return value;
    if (isPending(value)) return this.readLater(declared, value, place);
    const isSingle = ["string", "number", "boolean"].includes(typeof value);
    switch (kind) {
      case "either":
        return this.readEither(declared, value, place);
      case "list":
        return Array.isArray(value) ? this.readList(declared, value, place) : this.refuseKind(declared, value, place);
      case "map":
        return isObject(value) ? this.readMap(declared, value, place) : this.refuseKind(declared, value, place);
      case "object":
        return isObject(value) ? this.readObject(declared, value, place) : this.refuseKind(declared, value, place);
      case "false":
        return value === false ? value : this.refuseKind(declared, value, place);
      default:
        return isSingle ? this.readSingle(declared, value, place) : this.refuseKind(declared, value, place);
    }
  }

  private readSingle(declared: Declaration, value: unknown, place: Place): unknown {
    const { problems } = this;
    const { kind, minimum = 0, maximum, maxBytes = Infinity } = declared;
    const bytes = Buffer.byteLength(String(value));
    if (String(value).includes("\0"))
      return this.refuse({ ...declared, fix: "" }, place, "has a NUL character", "remove it");
    if (bytes > maxBytes) {
      const problem = `has ${bytes} bytes, past the limit of ${maxBytes}`;
      return this.refuse({ ...declared, fix: "" }, place, problem, "keep it in a file or a bucket");
    }
    if (hasOwnReader(declared)) return value;
    // The planner gets a required number even if it is bad, so that it can find the other problems.
    if (kind === "number")
      return problems.count(place.path, value, minimum, maximum) ?? (declared.required ? value : undefined);
    if (kind === "flag") return problems.flag(place.path, value, false);
    if (kind === "text" && declared.choices) return problems.choice(place.path, value, declared.choices);
    return typeof value === "string" ? value : this.refuseKind(declared, value, place);
  }

  /** The option of the value's own kind. Other single values go to a flag, which reads "true" too, or else to the first. */
  private readEither({ kind: _kind, of, ...tags }: Declaration & { kind: "either" }, value: unknown, place: Place) {
    const own = Array.isArray(value) ? "list" : value === false ? "false" : KIND_BY_TYPE[typeof value];
    const flag = typeof value === "object" ? undefined : of.find(({ kind }) => kind === "flag");
    return this.read(
      { ...(of.find(({ kind }) => kind === own) ?? flag ?? of[0]), ...tags } as Declaration,
      value,
      place,
    );
  }

  /** An unset entry is left out, unless that would move others whose place counts. */
  private readList({ of, format }: Declaration & { kind: "list" | "map" }, value: unknown[], place: Place): unknown[] {
    return [...value].flatMap((entry, index) => {
      const at = { ...place, path: `${place.path}[${index}]` };
      if (entry !== undefined && entry !== null) return [this.read({ ...of, format, required: true }, entry, at)];
      if (place.open || format === "words")
        this.refuse({ kind: "any", required: true }, place, `has nothing at place ${index}`, "give a value there");
      return [];
    });
  }

  /** Variables, labels and metadata take numbers and flags too, which become text. */
  private readMap({ of, maxBytes }: Declaration & { kind: "list" | "map" }, value: object, place: Place): object {
    const entries = Object.entries(value).map(([key, entry]) => {
      return [key, this.read({ ...of, maxBytes, format: "value" }, entry, { ...place, path: `${place.path}.${key}` })];
    });
    return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined));
  }

  /** Keys keep their order, as digests in users' state were made with it. */
  private readObject(declared: Declaration & { kind: "object" }, value: object, place: Place): object {
    const [fields, open] = [fieldsOf(declared.name), place.open || declared.open];
    const prefix = place.path && `${place.path}.`;
    if (!open) this.problems.knownKeys(prefix, value, Object.keys(fields));
    const keys = Object.keys({ ...value, ...fields }).filter((key) => open || Object.hasOwn(fields, key));
    const entries = keys.map((key) => {
      const [field, given] = [Object.hasOwn(fields, key) && fields[key], (value as Record<string, unknown>)[key]];
      return [key, field ? this.read(field, given, { ...place, open, path: prefix + key }) : given];
    });
    return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined));
  }

  private readLater(declared: Declaration, value: unknown, place: Place): unknown {
    const taken = (declared.kind === "either" ? declared.of : [declared]).find(({ output }) => output);
    if (!taken) {
      const { kind } = declared;
      const inside = (kind === "list" || kind === "map") && declared.of.output ? ", whose entries may be Outputs" : "";
      const problem = "is an Output, but must be known when the program starts";
      return this.refuse({ ...declared, fix: "" }, place, problem, `give a plain value${inside}`);
    }
    const { kind: _kind, of: _of, ...tags } = declared as Declaration & { of?: unknown };
    const late = { ...tags, ...taken, required: declared.required || declared.needsValue } as Declaration;
    const { subject, mocked } = this.later;
    return pulumi.output(value as Promise<object>).apply((known: unknown) =>
      checkInput(subject, (problems) => {
        const reader = new ArgumentReader(problems, this.later);
        if (known !== undefined && known !== null) return reader.read(late, known, { ...place, hidden: true });
        if (!late.required || place.open) return late.default;
        return mocked
          ? ""
          : problems.add(`${place.path} is an Output that came to nothing; give one that has a value.`);
      }),
    );
  }

  private refuseKind(declared: Declaration, value: unknown, place: Place): undefined {
    const { kind } = declared;
    const wanted = KINDS[kind as keyof typeof KINDS] ?? "an object";
    if (pulumi.Resource.isInstance(value))
      return this.refuse(declared, place, "is a resource", "give one of its outputs");
    // An object, a key, a URL's login and what was meant for a map of variables may all be secrets.
    const mayBeShown = !place.hidden && kind !== "map" && typeof value !== "object" && !/[@\n]/.test(String(value));
    const usual = kind === "text" && typeof value === "object" ? "give one string" : FIXES[kind as keyof typeof FIXES];
    const keys =
      kind === "object" ? `give one with ${list(Object.keys(fieldsOf(declared.name)).slice(0, 3), "and")}` : "give one";
    return this.refuse(declared, place, `${mayBeShown ? `${quote(value)} ` : ""}is not ${wanted}`, usual ?? keys);
  }

  private refuse({ required, fix }: Declaration, { path }: Place, problem: string, usualFix: string): undefined {
    if (required) this.isUsable = false;
    return this.problems.refuse(path, `${path || "The second argument"} ${problem}; ${fix || usualFix}.`);
  }
}

/** Such a reader says itself what is wrong or missing. `verbatim` only keeps a text as it was typed. */
function hasOwnReader({ format }: Declaration): boolean {
  return format !== undefined && format !== "verbatim";
}

function isObject(value: unknown): value is object {
  const isSpecial = value instanceof Map || value instanceof Set || value instanceof Date || ArrayBuffer.isView(value);
  return typeof value === "object" && !Array.isArray(value) && !isSpecial && !pulumi.Resource.isInstance(value);
}
