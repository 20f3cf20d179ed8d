const { readdirSync } = require("node:fs");

// Each folder of tests/ that holds tests is a suite: `node scripts/test.mjs unit slices`.
const suites = readdirSync(`${__dirname}/tests`, { recursive: true })
  .filter((path) => path.endsWith(".test.ts"))
  .map((path) => path.split(/[\\/]/)[0]);

// scripts/test.mjs runs the files that start Ray apart from the rest.
const RAY = "(gke/(ray-changes|story-.*)|upgrade/gke|stacks/staging|languages/ray)\\.test\\.ts$";
const LEFT_OUT = { shared: [RAY], ray: [`^(?!.*${RAY})`] }[process.env.TEST_PHASE] ?? [];

module.exports = {
  testTimeout: 900_000,
  testSequencer: "./tests/support/longest-first.js",
  projects: [...new Set(suites)].map((suite) => ({
    displayName: suite,
    roots: [`<rootDir>/tests/${suite}`],
    setupFilesAfterEnv: ["<rootDir>/tests/support/each-file.ts"],
    testMatch: ["**/*.test.ts"],
    testPathIgnorePatterns: LEFT_OUT,
    transform: {
      "\\.ts$": ["@swc/jest", { jsc: { target: "es2022", transform: { useDefineForClassFields: false } } }],
    },
  })),
};
