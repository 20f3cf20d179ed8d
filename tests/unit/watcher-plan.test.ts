import { Problems } from "../../catalog/problems";
import { planWatcher } from "../../components/watcher/plan";
import { requireWatchable } from "../../components/watcher/watched";

const KEY = "projects/p/locations/global/keyRings/r/cryptoKeys/k";

function plan(args: object, around: object = {}) {
  const problems = new Problems();
  const usual = { stack: "dev", backend: "gs://state/team?x=1", project: { runtime: "nodejs" }, signInKeys: [] };
  return problems.settle(planWatcher(problems, args, { ...usual, secretsProvider: `gcpkms://${KEY}`, ...around }));
}

test("a bucket with a key in KMS needs no stored secret, and Pulumi Cloud is reached at its API", () => {
  expect(plan({}, { passphrase: "another stack's" })).toMatchObject({
    stateBucket: "state",
    kmsKey: KEY,
    passphrase: undefined,
  });
  expect(plan({}, { secretsProvider: "passphrase", passphrase: "" })).toMatchObject({
    kmsKey: undefined,
    passphrase: "",
  });
  for (const backend of ["https://app.pulumi.com/me", "https://api.pulumi.com"])
    expect(plan({ pulumiAccessToken: "t" }, { backend, secretsProvider: undefined }).backend).toBe(
      "https://api.pulumi.com",
    );
});

test("it takes input as people type it", () => {
  const args = {
    zone: " US-East5-B",
    deadline: "2027-01-15T08:00Z",
    notify: { emails: ["ML@example.com ", "ml@example.com"] },
  };
  expect(plan(args)).toMatchObject({
    zone: "us-east5-b",
    deadline: { at: "2027-01-15T08:00:00.000Z" },
    emails: ["ml@example.com"],
  });
});

test.each<[object, object, RegExp]>([
  [
    {},
    { backend: "file://~" },
    /this machine's disk.*export --stack dev --file.*login gs:.*init dev.*import --stack dev/s,
  ],
  [{}, { backend: "s3://user:canary@bucket" }, /is in "s3:\/\/", where/],
  [{}, { backend: "https://app.pulumi.com/me" }, /give it in pulumiAccessToken/],
  [{ pulumiAccessToken: "t" }, {}, /pulumiAccessToken is for Pulumi Cloud/],
  [{}, { secretsProvider: "passphrase" }, /Set PULUMI_CONFIG_PASSPHRASE/],
  [{}, { secretsProvider: "awskms://key" }, /key in "awskms".*change-secrets-provider/],
  [{}, { signInKeys: ["gcp:credentials"] }, /pulumi config rm gcp:credentials/],
  [{}, { project: { runtime: "go" } }, /runtime is "go"/],
  [{}, { project: { runtime: "python", toolchain: "poetry" } }, /set toolchain to pip/],
  [{ deadline: "friday" }, {}, /deadline "friday" is not a time/],
  [{ include: ["nowhere"] }, {}, /include "nowhere" is not there/],
  [{ zone: "us-central2-b" }, {}, /has no E2 machines/],
  [{ machineType: "e2-micro" }, {}, /too little memory/],
  [{ machineType: "c4a-standard-2" }, {}, /Arm/],
  [{ notify: { emails: ["a@example.com, b@example.com"] } }, {}, /not one address/],
  [{ notify: { channels: ["123"] } }, {}, /"123", which is not a channel's name/],
  [
    { notify: { webhook: "hooks.example.com/canary" } },
    {},
    /^notify.webhook is not an address; give one that starts with https:\/\/.$/,
  ],
])("%j in %j is refused", (args, around, message) => expect(() => plan(args, around)).toThrow(message));

test.each<[object, object, string]>([
  [{ route: "ranges" }, {}, "would shut the watcher out"],
  [{ route: "internal" }, {}, "give the watcher the same network"],
  [{ hasPrice: false }, { budgetUsd: 5 }, "add it to tpu:prices"],
])("a slice with %j that a watcher with %j could not keep is refused", (vm, watcher, words) => {
  const check = (vm: object, watcher: object) => () =>
    requireWatchable({ name: "train", hasPrice: true, ...vm } as any, {
      hasNetwork: false,
      externalIp: true,
      ...watcher,
    });
  expect(check(vm, watcher)).toThrow(words);
  expect(check(vm, { hasNetwork: true, externalIp: false })).not.toThrow();
});
