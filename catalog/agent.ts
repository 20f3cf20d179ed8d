import { ADMISSION_WORDS, CONTROLLERS, JOB_ANNOTATIONS, JOBSET_LABELS, KUEUE_LABELS, MOST_TRIES } from "./batch";
import { doubt } from "./faults";
import { HOST_FAULTS } from "./faults/hosts";
import { JOB_FAULTS } from "./faults/jobs";
import { loosely } from "./faults/matcher";
import { MEMORY_FAULTS } from "./faults/memory";
import { NOISE } from "./faults/noise";
import { POD_FIXES } from "./faults/pods";
import { PROGRAM_FAULTS } from "./faults/programs";
import { GENERATIONS, GOOGLE_PCI_VENDOR, WANT_HUGEPAGES } from "./generations";
import { PROBES } from "./probes";
import { USAGE } from "./usage";
import { UV } from "./uv";

/** What a host's own programs can show. They come as `explain` ranks and reads them, so the agent takes the first match. */
const AGENT_FAULTS = Object.entries({ ...PROGRAM_FAULTS, ...HOST_FAULTS, ...MEMORY_FAULTS, ...JOB_FAULTS })
  .sort(([a], [b]) => doubt(a) - doubt(b))
  .map(([kind, { patterns, unless = [], ...rest }]) => {
    return [kind, { ...rest, patterns: patterns.map(loosely), unless: unless.map(loosely) }] as const;
  });

/** What the agent needs of the catalogue. It travels in the agent's bundle. */
export const AGENT_CATALOG = {
  faults: Object.fromEntries(AGENT_FAULTS),
  podFixes: POD_FIXES,
  noise: NOISE.map(({ source }) => source),
  batch: {
    apis: { jobsets: CONTROLLERS.jobSet.api, workloads: CONTROLLERS.kueue.api },
    labels: { ...JOBSET_LABELS, ...KUEUE_LABELS },
    admission: ADMISSION_WORDS,
    annotations: JOB_ANNOTATIONS,
    mostTries: MOST_TRIES,
  },
  usage: USAGE,
  uv: UV,
  probes: PROBES,
  peaks: Object.fromEntries(
    Object.values(GENERATIONS).flatMap(({ deviceKinds, peak }) => deviceKinds.map((kind) => [kind, peak])),
  ),
  pci: {
    vendor: GOOGLE_PCI_VENDOR,
    devices: Object.values(GENERATIONS).map(({ pciDevice }) => pciDevice),
    wantHugepages: WANT_HUGEPAGES.map((generation) => GENERATIONS[generation].pciDevice),
  },
};
