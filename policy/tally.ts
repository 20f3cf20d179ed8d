import type { Need } from "../catalog/quota";
import { toRegion } from "../catalog/zones";
import { ifKnown, type Subject, type Tpus } from "./subject";

/** Slices as a running total keeps them. */
export interface Counted extends Need {
  readonly cluster?: string;
  readonly ceiling?: boolean;
  readonly isCandidate?: boolean;
}

/** Throws where a preview does not know how many chips of what, or where. */
export function counted(tpus: Tpus): Counted {
  const [first = "", ...others] = tpus.locations();
  return {
    platform: tpus.platform,
    slice: tpus.slice(),
    slices: tpus.slices(),
    capacity: tpus.countsAs ?? tpus.capacity(),
    location: others.length > 0 ? toRegion(first) : first,
    cluster: ifKnown(() => tpus.cluster?.()),
    ceiling: tpus.ceiling,
    isCandidate: tpus.isCandidate,
  };
}

export function chipsOf({ slice, slices }: Need): number {
  return slice.chips * slices;
}

/**
 * The TPUs of a stack so far. A policy on the whole stack would run only after an update had made everything, so the
 * rules on totals add up as resources go by.
 */
export class Tally {
  private readonly bySubject = new Map<string, readonly Counted[]>();

  add(subject: Subject, entries: readonly Counted[]): void {
    this.bySubject.set(subject.id, entries);
  }

  /** The sum of some measure. Of a slice's candidates, the one with the most counts. */
  total(measure: (entry: Counted) => number): number {
    const most = [...this.bySubject.values()].map((entries) =>
      Math.max(0, ...entries.filter(({ isCandidate }) => isCandidate).map(measure)),
    );
    return [...this.certain().map(measure), ...most].reduce((sum, amount) => sum + amount, 0);
  }

  /** All but candidates. A cluster's limits take in its pools, so only what they leave is added. */
  certain(): Counted[] {
    const all = [...this.bySubject.values()].flat().filter(({ isCandidate }) => !isCandidate);
    return all.map((entry) => {
      if (!entry.ceiling || !entry.cluster) return entry;
      const pooled = all
        .filter((pool) => !pool.ceiling && pool.cluster === entry.cluster)
        .filter((pool) => pool.slice.generation === entry.slice.generation)
        .reduce((sum, pool) => sum + chipsOf(pool), 0);
      return { ...entry, slice: { ...entry.slice, chips: Math.max(0, entry.slice.chips - pooled) } };
    });
  }
}
