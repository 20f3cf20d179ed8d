import { rule } from "../rule";
import { amount } from "../schema";

export const runBudget = rule({
  name: "run-budget",
  description: "TPU VMs must have a watcher that gives them back once the run has cost so much.",
  level: "mandatory",
  config: { maxUsd: amount.optional() },
  start: ({ maxUsd }) => {
    if (maxUsd === undefined) return undefined;
    return (subject) => {
      if (!subject.managed && subject.tpus().some((tpus) => !tpus.cluster))
        return ["No watcher keeps a budget for these TPUs; declare them with TpuVm."];
      const watcher = subject.autoRelease?.() && (subject.watcher?.() ?? "none");
      if (!watcher) return [];
      if (watcher === "none") return [`The stack has no watcher; add a TpuWatcher with budgetUsd ${maxUsd} or less.`];
      const { budgetUsd = "not set" } = watcher;
      return Number(budgetUsd) <= maxUsd
        ? []
        : [`The watcher's budgetUsd is ${budgetUsd}; set it to ${maxUsd} or less.`];
    };
  },
});
