import type { Generation } from "./generations";

/** When the table was last compared with Google's billing catalogue. */
export const PRICES_DATE = "2026-10-12";

type Row = readonly [onDemand: number, spot?: number];

// US dollars per chip and hour, by region. Only v2 and v3 price pods apart from single hosts.
// Source: skypilot-org/skypilot-catalog at commit 006059e, and for TPU7x cloud.google.com/tpu/pricing. Only the US on-demand
// prices of v5e, v5p and v6e matched on the date above. Spot prices move monthly, so they are rough.
export const LIST_PRICES: Readonly<Partial<Record<Generation | `${Generation} pod`, Readonly<Record<string, Row>>>>> = {
  v2: {
    "asia-east1": [1.305, 0.3915],
    "europe-west4": [1.2375, 0.3156],
    "us-central1": [1.125, 0.3375],
  },
  "v2 pod": {
    "europe-west4": [1.5, 0.3825],
    "us-central1": [1.5, 0.3825],
  },
  v3: {
    "europe-west4": [2.2, 0.561],
    "us-central1": [2, 0.51],
    "us-east1": [2],
  },
  "v3 pod": {
    "europe-west4": [2, 0.66],
    "us-east1": [2, 0.6],
  },
  v4: {
    "us-central2": [3.22, 0.9215],
  },
  v5e: {
    "asia-east1": [1.3895, 0.5558],
    "asia-northeast1": [1.541, 0.4244],
    "asia-southeast1": [1.56, 0.78],
    "europe-north1": [1.3213, 0.6607],
    "europe-west1": [1.3213, 0.5285],
    "europe-west3": [1.416, 0.39],
    "europe-west4": [1.56, 0.445],
    "northamerica-northeast1": [1.3213, 0.3639],
    "southamerica-west1": [1.716, 0.4726],
    "us-central1": [1.2, 0.2449],
    "us-east1": [1.2, 0.2449],
    "us-east4": [1.2, 0.6],
    "us-east5": [1.2, 0.6],
    "us-south1": [1.416, 0.5664],
    "us-west1": [1.2, 0.2449],
    "us-west4": [1.2, 0.48],
  },
  v5p: {
    "europe-west1": [4.4595, 1.7838],
    "europe-west4": [4.2525, 1.3485],
    "us-central1": [4.2, 0.8357],
    "us-east1": [4.2, 0.8357],
    "us-east5": [4.2, 1.68],
    "us-south1": [4.779, 1.3161],
  },
  v6e: {
    "asia-northeast1": [3.24, 0.9435],
    "asia-south1": [3.24, 2.27],
    "asia-southeast1": [2.97, 0.3629],
    "europe-west4": [2.97, 1.0375],
    "southamerica-west1": [2.7],
    "us-central1": [2.7, 0.5442],
    "us-east1": [2.7, 0.5442],
    "us-east4": [2.7, 0.5777],
    "us-east5": [2.7, 1.215],
    "us-south1": [2.7, 1.35],
    "us-west1": [2.7, 0.5442],
  },
  tpu7x: {
    "europe-west2": [13.2],
    "us-central1": [12],
  },
};

/** Flex-start and calendar mode cost the same in every region that has them. Source: cloud.google.com/tpu/pricing. */
export const SCHEDULED_PRICES: Readonly<Partial<Record<Generation, { flexStart: number; calendar: number }>>> = {
  v5e: { flexStart: 0.6, calendar: 0.84 },
  v5p: { flexStart: 2.1, calendar: 2.94 },
  v6e: { flexStart: 1.35, calendar: 1.89 },
  tpu7x: { flexStart: 6, calendar: 8.4 },
};
