import type { Capacity } from "../../catalog/capacity";
import { Google } from "../../google/client";
import { checkQuota } from "../../google/quota/check";
import { checkChoices } from "../../google/quota/room";
import { QuotaSource } from "../../google/quota/source";
import { rule } from "../rule";
import { flag } from "../schema";
import { CannotTell, ifKnown } from "../subject";
import { counted, Tally, type Counted } from "../tally";

export const liveQuota = rule({
  name: "live-quota",
  description: "The project must have quota for the stack's TPUs.",
  level: "disabled",
  config: { allowUnknown: flag.optional() },
  start: ({ allowUnknown }) => {
    const clients = new Map<string, Google>();
    const tallies = new Map<string, Tally>();
    return async (subject) => {
      const own = subject
        .tpus()
        .filter(({ isLent }) => !isLent)
        .map((tpus) => ({
          ...counted(tpus),
          externalIps: !tpus.ceiling && ifKnown(tpus.externalIps),
          names: ifKnown(() => tpus.names?.()),
        }));
      if (own.length === 0 || !subject.google) return [];
      const settings = subject.google();
      const key = JSON.stringify(settings);
      const google = clients.get(key) ?? new Google(settings);
      const { project } = google.settings;
      if (!project) throw new CannotTell("no project is set; set gcp:project");
      const tally = tallies.get(project) ?? new Tally();
      clients.set(key, google);
      tallies.set(project, tally);

      tally.add(subject, own);
      const stack = tally.certain();
      const checkWith = (capacity: Capacity) => {
        if (own[0]?.isCandidate) return checkChoices(new QuotaSource(google, project), own, { needs: stack });
        const paid = (entry: Counted) => (entry.ceiling ? { ...entry, capacity } : entry);
        const raises = own.map((need) => ({ need: paid(need), chips: true, addresses: true }));
        return checkQuota(new QuotaSource(google, project), raises, { needs: stack.map(paid) });
      };
      const { verdict, reason = "" } = await checkWith("on-demand");
      // Under auto-provisioning pods choose their capacity, so quota of either class will do.
      if (verdict === "enough" || (await checkWith("spot")).verdict === "enough") return [];
      if (verdict === "short") return [reason];
      return allowUnknown ? [] : [`Quota is unknown. ${reason}`];
    };
  },
});
