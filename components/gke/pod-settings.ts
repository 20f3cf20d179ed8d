// A runtime's variables and indexes as pods get them, and the digests by which a change to either is noticed.
import { digest } from "../../catalog/digest";
import { SITE_PACKAGES } from "../../catalog/jax";
import { meaningOf } from "../../inputs/packages";
import { readUrl } from "../../inputs/urls";

/** Where a pod's runtime is installed. */
export const TARGET = "/opt/pulumi-tpu/runtime";
/** The user's search paths go in front of the image's own, which only a shell in the container knows. */
export const SEARCH_PATHS = ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH"];

export interface PackageSources {
  readonly indexUrl?: string;
  readonly extraIndexUrls: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

/** What a lock is resolved from. */
interface Packages {
  readonly requirements: readonly string[];
  readonly findLinks: readonly string[];
}

export const bare = (url: string) => readUrl(url).bare;
const escaped = (url: string) => readUrl(url).escaped;

export function forPods(env: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).map(([name, text]) => [
      SEARCH_PATHS.includes(name) ? `PULUMI_TPU_${name}` : name,
      name === "TPU_LIBRARY_PATH" ? text.replace(SITE_PACKAGES, TARGET) : text,
    ]),
  );
}

export function forUv({ indexUrl, extraIndexUrls, env }: PackageSources, findLinks: readonly string[] = []): object {
  const indexes = { indexUrl: indexUrl && escaped(indexUrl), extraIndexUrls: extraIndexUrls.map(escaped) };
  return { ...indexes, findLinks: findLinks.map(escaped), env };
}

/** `spelled` is what format version 1 put on the pods. `meaning` is the same for any order, case and password. */
export function digestsOf(image: string, packages: Packages | undefined, sources: PackageSources) {
  const key = packages && digest(packages);
  const { indexUrl = "", extraIndexUrls, env } = sources;
  const wanted = packages && {
    ...packages,
    requirements: meaningOf(packages.requirements),
    findLinks: packages.findLinks.map(bare).sort(),
  };
  return {
    spelled: { key, identity: digest([image, key, sources], 16) },
    meaning: { image, wanted, env, indexes: [indexUrl, ...extraIndexUrls].map(bare) },
  };
}
