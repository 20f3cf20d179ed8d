import type { Generation } from "./generations";
import { nearest, quote, tidy, type Problems } from "./problems";

// Sources: Google's page tpu/docs/regions-zones, and skypilot-org/skypilot-catalog at commit 006059e.
const ZONES: Readonly<Record<Generation, readonly string[]>> = {
  v2: ["asia-east1-c", "europe-west4-a", "us-central1-a", "us-central1-b", "us-central1-c", "us-central1-f"],
  v3: ["europe-west4-a", "us-central1-a", "us-central1-b", "us-central1-f", "us-east1-d"],
  v4: ["us-central2-b"],
  v5e: [
    "asia-east1-a",
    "asia-east1-b",
    "asia-east1-c",
    "asia-northeast1-b",
    "asia-southeast1-b",
    "europe-north1-a",
    "europe-north1-c",
    "europe-west1-b",
    "europe-west1-c",
    "europe-west3-c",
    "europe-west4-a",
    "europe-west4-b",
    "northamerica-northeast1-b",
    "southamerica-west1-b",
    "southamerica-west1-c",
    "us-central1-a",
    "us-east1-b",
    "us-east1-c",
    "us-east4-b",
    "us-east5-a",
    "us-east5-b",
    "us-east5-c",
    "us-south1-a",
    "us-south1-b",
    "us-west1-c",
    "us-west4-a",
    "us-west4-b",
  ],
  v5p: [
    "europe-west1-b",
    "europe-west1-d",
    "europe-west4-b",
    "us-central1-a",
    "us-east1-d",
    "us-east5-a",
    "us-east5-b",
    "us-east5-c",
    "us-south1-a",
    "us-south1-b",
    "us-south1-c",
  ],
  v6e: [
    "asia-east1-c",
    "asia-northeast1-b",
    "asia-south1-b",
    "asia-south1-c",
    "asia-southeast1-b",
    "europe-west4-a",
    "southamerica-east1-c",
    "southamerica-west1-a",
    "us-central1-a",
    "us-central1-b",
    "us-central1-c",
    "us-central2-b",
    "us-east1-d",
    "us-east4-a",
    "us-east5-a",
    "us-east5-b",
    "us-east5-c",
    "us-south1-a",
    "us-south1-ai1b",
    "us-south1-c",
    "us-west1-c",
  ],
  tpu7x: ["us-central1-ai1a", "us-central1-c"],
};

// Compute Engine has TPUs only in the zones of Google's own table, while the Cloud TPU API lists more.
const COMPUTE_ZONES: Readonly<Partial<Record<Generation, readonly string[]>>> = {
  v5p: ["europe-west4-b", "us-central1-a", "us-east5-a"],
  v6e: [
    "asia-northeast1-b",
    "europe-west4-a",
    "southamerica-west1-a",
    "us-central1-b",
    "us-east1-d",
    "us-east5-a",
    "us-east5-b",
    "us-south1-ai1b",
  ],
};

/** Zones known to list a generation. The live list is longer and keeps growing. */
export function zonesOf(generation: Generation): readonly string[] {
  return ZONES[generation];
}

/** Warns of a zone that is known to have a generation, but not through Compute Engine. */
export function checkComputeZone(problems: Problems, zone: string, generation: Generation): void {
  const known = COMPUTE_ZONES[generation];
  if (!known || known.includes(zone) || !zonesOf(generation).includes(zone)) return;
  problems.warn(
    `zone "${zone}" is known to offer ${generation} only through the Cloud TPU API. Compute Engine has it in ${known.join(", ")}.`,
  );
}

/** A zone's suffix is not always one letter: `us-south1-ai1b`. */
export function regionOf(zone: string): string {
  return zone.slice(0, zone.lastIndexOf("-"));
}

/** Reads a zone. One that the catalogue lacks gets a warning, never a refusal. */
export function readZone(problems: Problems, typed: unknown, generation?: Generation, prefix = ""): string | undefined {
  const known = generation ? zonesOf(generation) : [];
  const zone = typeof typed === "string" ? tidy(typed) : "";
  if (!/^[a-z0-9]+(-[a-z0-9]+){2,}$/.test(zone)) {
    const example = known.find((other) => regionOf(other) === zone) ?? nearest(zone, known) ?? known[0] ?? "us-west4-a";
    return problems.add(`${prefix}zone ${quote(typed)} is not a zone; give one such as "${example}".`);
  }
  if (generation && !known.includes(zone)) {
    const guess = nearest(zone, known) ?? known[0];
    problems.warn(
      `zone "${zone}" is not known to offer ${generation}, though it may. The nearest that does is "${guess}".`,
    );
  }
  return zone;
}

/** Tells `us-west4-a` from `us-west4`. */
export function isZone(location: string): boolean {
  return location.split("-").length > 2;
}

/** The region that a location is, or is in. */
export function toRegion(location: string): string {
  return isZone(location) ? regionOf(location) : location;
}

/** Whether `inner` is the same location as `outer`, or one of its zones. */
export function covers(outer: string, inner: string): boolean {
  return outer === inner || outer === toRegion(inner);
}

const PLACES = {
  zone: { what: "a zone", example: "us-west4-a" },
  region: { what: "a region", example: "us-west4" },
  location: { what: "a region or a zone", example: "us-west4" },
};

/** Reads the name of a zone, a region or either, without asking what it offers. */
export function readPlace(problems: Problems, kind: keyof typeof PLACES, typed: unknown, argument: string = kind) {
  const place = tidy(String(typed));
  const [, region, suffix] = /^([a-z]+-[a-z]+\d+)(-[a-z0-9]+)?$/.exec(place) ?? [];
  if (region && (kind === "location" || (kind === "zone") === Boolean(suffix))) return place;
  const example = (kind === "region" && region) || PLACES[kind].example;
  return problems.add(`${argument} ${quote(typed)} is not ${PLACES[kind].what}; give one such as "${example}".`);
}
