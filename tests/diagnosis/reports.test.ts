import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AGENT_CATALOG } from "../../dist/catalog/agent";
import { explain, FAULTS } from "../../dist/catalog/faults";
import { kindsOnHosts, kindToExpect } from "../unit/twins";

interface Report {
  readonly source: string;
  readonly kind: string | null;
  readonly log: string;
}

/**
 * The least share of faulty logs whose first finding is their label, the same in a deploy for the kinds that the agent
 * has, and the most healthy logs with a finding.
 */
const FLOORS: Record<string, { right: number; inDeploys: number; falseAlarms: number }> = {
  "tuning.json": { right: 84 / 86, inDeploys: 53 / 54, falseAlarms: 0 },
  "held-out.json": { right: 35 / 43, inDeploys: 25 / 28, falseAlarms: 0 },
};

const FOLDER = join(__dirname, "reports");

describe.each(Object.keys(FLOORS))("the reports in %s", (file) => {
  const reports: Report[] = JSON.parse(readFileSync(join(FOLDER, file), "utf8"));

  test("the first finding is the label as often as recorded", () => {
    const faulty = reports.filter(({ kind }) => kind !== null);
    const right = faulty.filter(({ kind, log }) => explain(log)[0]?.kind === kind);
    expect(right.length / faulty.length).toBeGreaterThanOrEqual(FLOORS[file].right);
  });

  test("a deploy names the same fault as `explain`, and is right as often as recorded", () => {
    const named = kindsOnHosts(reports.map(({ log }) => log));
    expect(named).toEqual(reports.map(({ log }) => kindToExpect(log)));
    const known = reports.filter(({ kind }) => kind && kind in AGENT_CATALOG.faults && !FAULTS[kind].harmless);
    const right = known.filter((report) => named[reports.indexOf(report)] === report.kind);
    expect(right.length / known.length).toBeGreaterThanOrEqual(FLOORS[file].inDeploys);
  });

  test("healthy logs raise no more alarms than recorded", () => {
    const healthy = reports.filter(({ kind }) => kind === null);
    const alarms = healthy.filter(({ log }) => explain(log).some(({ kind }) => !FAULTS[kind].harmless));
    expect(alarms.length).toBeLessThanOrEqual(FLOORS[file].falseAlarms);
  });
});
