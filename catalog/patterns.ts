import type { Ignore } from "ignore";

/** A matcher for lines of a `.gitignore`. */
export function patternsOf(...sources: (string | readonly string[] | Ignore)[]): Ignore {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded late, as most programs never need it
  const ignore = require("ignore") as (options: object) => Ignore;
  return sources.reduce<Ignore>(
    (all, source) => all.add(source),
    ignore({ ignorecase: false, allowRelativePaths: true }),
  );
}
