import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { parse } from "yaml";
import { decodeText } from "../catalog/text";
import { textsIn } from "../components/hosts/secrets";

type Texts = Readonly<Record<string, string>>;

interface Sensitive {
  readonly runtime?:
    | false
    | {
        readonly env?: Texts;
        readonly indexUrl?: string;
        readonly extraIndexUrls?: readonly string[];
        readonly findLinks?: readonly string[];
      };
  readonly env?: Texts;
  readonly metadata?: Texts;
  readonly startupScript?: string;
  readonly command?: string | readonly string[];
  readonly script?: string;
  readonly podTemplate?: unknown;
  readonly head?: { readonly podTemplate?: unknown };
}

/** Google's lists of old wheels, which need no secret. */
const PUBLIC_LINKS = "https://storage.googleapis.com/";

/** The texts in some secret values that the stack's file does not show in clear. */
export function encryptedAmong(values: readonly unknown[]): Set<string> {
  const file = join(pulumi.getRootDirectory(), `Pulumi.${pulumi.getStack()}.yaml`);
  const shown = existsSync(file) ? textsIn(parse(decodeText(readFileSync(file)))) : [];
  return new Set(textsIn(values).filter((text) => !shown.includes(text)));
}

/**
 * The arguments of an entry that may hold a secret, marked as such. The engine hands a program an object decrypted,
 * and does not say which of its values were encrypted. Logs mask each secret word of a command, so there only those
 * among `encrypted` are marked.
 */
export function concealed(entry: Sensitive, encrypted: ReadonlySet<string>): object {
  const { runtime, env: own, metadata, startupScript, command, script, podTemplate, head } = entry;
  const hide = (text: string) => pulumi.secret(text);
  const hideWord = (text: string) => (encrypted.has(text) ? hide(text) : text);
  const hidePatch = (patch: unknown) =>
    textsIn([patch]).some((text) => encrypted.has(text)) ? pulumi.secret(patch) : patch;
  const hideAll = (texts: Texts) => Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, hide(text)]));
  const { env, indexUrl, extraIndexUrls, findLinks } = runtime || {};
  const hidden = {
    ...(env && { env: hideAll(env) }),
    ...(indexUrl && { indexUrl: hide(indexUrl) }),
    ...(extraIndexUrls && { extraIndexUrls: extraIndexUrls.map(hide) }),
    ...(findLinks && { findLinks: findLinks.map((link) => (link.startsWith(PUBLIC_LINKS) ? link : hide(link))) }),
  };
  return {
    ...(runtime && { runtime: { ...runtime, ...hidden } }),
    ...(own && { env: hideAll(own) }),
    ...(metadata && { metadata: hideAll(metadata) }),
    ...(startupScript && { startupScript: hide(startupScript) }),
    ...(command && { command: typeof command === "string" ? hideWord(command) : command.map(hideWord) }),
    ...(script && { script: hideWord(script) }),
    ...(podTemplate !== undefined && { podTemplate: hidePatch(podTemplate) }),
    ...(head && { head: { ...head, podTemplate: hidePatch(head.podTemplate) } }),
  };
}
