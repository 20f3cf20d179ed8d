// For work that is done both in TypeScript and in the agent's Python: runs the agent's side on a table of cases.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { AGENT_CATALOG } from "../../dist/catalog/agent";
import { explain, FAULTS } from "../../dist/catalog/faults";

/** `source` defines `answer(case)`, and the result has its answer to each case. */
export function askAgent(source: string, cases: readonly unknown[]): unknown[] {
  const script = `import json, sys
from agent import bundle
catalog, cases = json.load(sys.stdin)
bundle.catalog.update(catalog)
${source}
print(json.dumps([answer(case) for case in cases]))`;
  const options = { cwd: join(__dirname, "../.."), input: JSON.stringify([AGENT_CATALOG, cases]) };
  return JSON.parse(execFileSync("python3", ["-Bc", script], options).toString());
}

export function kindsOnHosts(logs: readonly string[]): unknown[] {
  return askAgent('from agent.diagnosis import read_log\ndef answer(log): return read_log(log, "").kind', logs);
}

/** The first finding of `explain` that the agent has a kind for, and that can be why a step failed. */
export function kindToExpect(log: string): string {
  return explain(log).find(({ kind }) => kind in AGENT_CATALOG.faults && !FAULTS[kind].harmless)?.kind ?? "unknown";
}
