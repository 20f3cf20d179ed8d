// The entry point `pulumi-tpu/policy`.
import type { PolicyConfigSchema, ResourceValidationPolicy, StackValidationPolicy } from "@pulumi/policy";
import { z } from "zod";
import { InputError } from "../catalog/problems";
import { Judge, schemaOf } from "./judge";
import { Neighbours, subjectOf } from "./resources";
import type { Rule } from "./rule";
import { RULES } from "./rules";

export type TpuPolicy = ResourceValidationPolicy & StackValidationPolicy;

interface Run {
  readonly config: string;
  readonly judge: Judge;
  readonly neighbours: Neighbours;
}

function toPolicy(rule: Rule): TpuPolicy {
  // The engine starts a pack anew for each preview and each update.
  let run: Run | undefined;
  const { properties } = z.toJSONSchema(schemaOf(rule), { io: "input", target: "draft-7" });
  return {
    name: rule.name,
    description: rule.description,
    enforcementLevel: rule.level,
    configSchema: { properties } as PolicyConfigSchema,

    async validateResource(args, report) {
      const typed = args.getConfig();
      const config = JSON.stringify(typed);
      try {
        if (run?.config !== config) run = { config, judge: new Judge(rule, typed), neighbours: new Neighbours() };
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        // The stack's own resource comes first, so this stops a deploy before anything is made.
        if (args.type === "pulumi:pulumi:Stack") report(`The rule's configuration is wrong. ${error.message}`);
        else if (subjectOf(args, new Neighbours())) report("The rule's configuration is wrong, so nothing passes it.");
        return;
      }
      const subject = subjectOf(args, run.neighbours);
      if (subject) for (const violation of await run.judge.violations(subject)) report(violation);
    },

    // In an update every reference is known when its resource goes by, and only a watcher that is missing is left for this.
    async validateStack({ resources }, report) {
      if (!run) return;
      const byUrn = new Map(resources.map((resource) => [resource.urn, resource]));
      run.neighbours.link((urn, input) => (byUrn.get(urn)?.propertyDependencies[input] ?? []).map(({ urn }) => urn));
      for (const subject of run.judge.deferred.splice(0)) {
        for (const violation of await run.judge.violations(subject)) report(violation, subject.id);
      }
    },
  };
}

/** The rules, for a team's own policy pack: `new PolicyPack("team", { policies: [...tpuPolicies, ...] })`. */
export const tpuPolicies: TpuPolicy[] = RULES.map(toPolicy);
