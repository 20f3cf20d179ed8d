// Jest orders files by its cached timings, and a fresh clone has none. A long file that starts last leaves cores idle.
const { default: Sequencer } = require("@jest/test-sequencer");

/** The longest files, and then the suites that deploy. */
const ORDER =
  `watcher/ google-provider/edits jobs/training jobs/hangs faults/ cli/watch diagnosis/host-faults slices/compute slices/fallbacks package/ docs/getting upgrade/vms
  gke/story-teams upgrade/gke gke/ray-changes gke/jobs gke/shared gke/random gke/story gke/existing
  languages/ first-run/ docs/ diagnosis/ upgrade/ gke/ jobs/ runtime/ slices/ stacks/ pulumi/ ssh/ cli/`.split(/\s+/);

module.exports = class extends Sequencer {
  sort(tests) {
    const rank = ({ path }) => ORDER.findIndex((start) => path.includes(`/tests/${start}`)) + 1 || ORDER.length + 1;
    return super.sort(tests).sort((a, b) => rank(a) - rank(b));
  }
};
