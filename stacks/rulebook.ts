import { readFileSync } from "node:fs";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { InputError, Problems } from "../catalog/problems";
import { decodeText } from "../catalog/text";
import type { QuotaOptions } from "../components/quota/options";
import { Judge } from "../policy/judge";
import { RULES } from "../policy/rules";
import { liveQuota } from "../policy/rules/live-quota";
import { fields, isSameKey, oneOf, parse } from "../policy/schema";
import type { Subject } from "../policy/subject";

const level = oneOf(["mandatory", "advisory", "remediate", "disabled"]);

/** As the engine reads it: for each rule a level, or its configuration with `enforcementLevel` in it. */
const entry = z.preprocess(
  (typed) => (typeof typed === "string" ? { enforcementLevel: typed } : typed),
  z.looseObject({}, { error: "is neither a level nor a rule's configuration." }),
);
const schema = fields(
  Object.fromEntries(["all", ...RULES.map(({ name }) => name)].map((name) => [name, z.unknown().optional()])),
);

export interface Violation {
  readonly mandatory: boolean;
  readonly message: string;
}

/** The policy pack's rules under a pack configuration, for a program to apply to itself. */
export class Rulebook {
  private readonly rules: readonly { name: string; mandatory: boolean; judge: Judge }[];

  /** Throws an `InputError` that lists every problem. */
  constructor(typed: unknown) {
    const problems = new Problems();
    // Each rule is read by itself, so that one mistake hides no other.
    problems.attempt(() => parse(schema, typed));
    const given = (name: string) => {
      const [, value] = Object.entries(typed ?? {}).find(([key]) => isSameKey(key, name)) ?? [];
      const { enforcementLevel, ...config } = problems.attempt(() => parse(entry, value ?? {}, name)) ?? {};
      const path = `${name}.enforcementLevel`;
      return { level: problems.attempt(() => parse(level.optional(), enforcementLevel, path)), config };
    };
    const forAll = given("all").level;
    const rules = RULES.flatMap((rule) => {
      const { level = forAll ?? rule.level, config } = given(rule.name);
      for (const key of Object.keys(config).filter((key) => config[key] === null)) {
        problems.add(`${rule.name}.${key} has no value, which would lift the limit; give one, or remove the key.`);
      }
      const judge = problems.attempt(() => new Judge(rule, config));
      return judge && level !== "disabled" ? [{ name: rule.name, mandatory: level !== "advisory", judge }] : [];
    });
    this.rules = problems.settle(rules);
  }

  static read(path: string): Rulebook {
    try {
      return new Rulebook(parseYaml(decodeText(readFileSync(path))));
    } catch (error) {
      const problems =
        error instanceof InputError ? error.problems : [`it cannot be read: ${(error as Error).message}`];
      throw new InputError(problems.map((problem) => `${path}: ${problem}`));
    }
  }

  async findings(subjects: readonly Subject[]): Promise<Violation[]> {
    const found: Violation[] = [];
    for (const { name, mandatory, judge } of this.rules.filter(({ name }) => name !== liveQuota.name)) {
      for (const subject of subjects) {
        const violations = await judge.violations(subject);
        found.push(...violations.map((violation) => ({ mandatory, message: `[${name}] ${subject.id}: ${violation}` })));
      }
    }
    return found;
  }

  /** `live-quota` is kept by the components' own check, which also knows what the last deploy needed. */
  quotaFor(subject: Subject): QuotaOptions {
    const rule = this.rules.find(({ name }) => name === liveQuota.name);
    if (!rule?.mandatory || rule.judge.excepts(subject)) return {};
    return rule.judge.config.allowUnknown ? { enabled: true } : { enabled: true, strict: true };
  }
}
