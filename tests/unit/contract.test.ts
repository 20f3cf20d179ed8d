// The contract for a program: each row runs on a SliceService and on a TpuJob. Their runners' rows are in
// tests/agent/test_contract.py.
import { underMocks, type Mocked } from "../support/mocks";

const SECRET = "hunter2-token";
const SECRET_MARK = "4dabf18193072939515e22adb298388d";

/** Arguments, and the words of their refusal. */
const REFUSED = [
  ["command: undefined", "command is missing"],
  ["command: []", "command is missing"],
  ['command: ["", "train.py"]', "command is missing"],
  ['command: " "', "is not a script"],
  ['command: "#!/usr/bin/env python"', "but bash runs it"],
  ['command: "#".repeat(100001)', "past the limit of 100000"],
  ['env: { "my-name": "1" }', '"my-name"'],
  ['restartOn: "v2"', "restartOn is not a list"],
  ["restartExitCodes: [0]", "restartExitCodes[0] 0"],
  ["maxRestarts: -1", "maxRestarts -1"],
  ["timeLimitSeconds: 0", "timeLimitSeconds 0"],
  ["stopSeconds: 3601", "stopSeconds 3601"],
  ["progress: { everySeconds: 60 }", "progress.log"],
  ['progress: { log: " " }', "is not part of a line"],
  ['progress: { log: "step", everySeconds: 0 }', "everySeconds 0"],
  ["readiness: {}", "nothing to wait for"],
  ["readiness: { seconds: 9000 }", "cannot pass within"],
  ['readiness: { log: "step", path: "/" }', "add readiness.port"],
  ['readiness: { log: "" }', "is not part of a line"],
  ["readiness: { port: 80, workers: [4] }", "use 0 to 3"],
];

/** Arguments, what the runner is then given, and the secrets that it is to mask. */
const GIVEN: [string, object, string[]?][] = [
  ['command: "echo 1\\r\\necho 2"', { script: "echo 1\necho 2" }],
  ['command: ["sleep", 5]', { command: ["sleep", "5"] }],
  ["restartExitCodes: [143, 75, 75]", { restartExitCodes: [75, 143] }],
  ["restartExitCodes: [143]", { restartExitCodes: undefined }],
  ["timeLimitSeconds: 3600", { timeLimitSeconds: 3600 }],
  ['progress: { log: "step " }', { progress: { log: "step ", everySeconds: 900 } }],
  ["restartExitCodes: []", { restartExitCodes: [] }],
  ['readiness: { port: 80, path: "up", workers: "0-1" }', { readiness: { port: 80, path: "/up", workers: [0, 1] } }],
  [`env: { A: "plain", B: pulumi.secret("${SECRET}") }`, {}, [SECRET]],
  [`command: ["login", pulumi.secret("${SECRET}")]`, { command: ["login", SECRET] }, [SECRET]],
  [`command: pulumi.secret("login ${SECRET}")`, { script: `login ${SECRET}` }, [`login ${SECRET}`]],
];

const SETTING = `
  process.env.GOOGLE_PROJECT = "ours";
  const shape = { acceleratorType: "v5e-16" };
  const hosts = [0, 1, 2, 3].map((n) => ({ address: "10.0.0." + n, hostKey: "ssh-ed25519 AAAA" }));
  const cluster = { name: "ml", location: "us-west4", kubeconfig: "{}" };
  const SliceService = { access: { shape, hosts, user: "me", privateKey: "key" } };
  const TpuJob = { cluster, placement: tpu.resolvePlacement(shape), runtime: { image: "team/train:1" } };`;

let found: Mocked;
/** Under mocks a secret comes in its envelope. */
const opened = (value: any) => JSON.parse(JSON.stringify(value, (_key, one) => (one?.[SECRET_MARK] ? one.value : one)));
const inputsOf = (name: string, kind: string) =>
  opened(found.resources.find((resource) => resource.name === name && resource.type.endsWith(`:${kind}`))?.inputs);

/** What each runner gets. `open` is the part that other people can read, and `secrets` is what it masks. */
const RUNNERS = {
  SliceService(name: string) {
    const { stdin, create } = inputsOf(`${name}-service`, "Command");
    const { args, secrets } = JSON.parse(stdin.trim().split("\n").at(-1));
    return { settings: { ...args, ...args.job }, secrets, open: create };
  },
  TpuJob(name: string) {
    const { spec } = inputsOf(name, "JobSet");
    const { env } = spec.replicatedJobs[0].template.spec.template.spec.containers[0];
    const request = JSON.parse(env.find(({ name }: any) => name === "PULUMI_TPU_REQUEST").value);
    const command = JSON.parse(inputsOf(`${name}-env`, "Secret").stringData.PULUMI_TPU_COMMAND);
    const { secrets } = JSON.parse(inputsOf(`${name}-agent`, "Secret").stringData.PULUMI_TPU_SETTINGS);
    return { settings: { ...request, ...command }, secrets, open: JSON.stringify(spec) };
  },
};

describe.each(["SliceService", "TpuJob"] as const)("a %s", (kind) => {
  beforeAll(async () => {
    const attempts = [...GIVEN, ...REFUSED].map(
      ([args], at) => `
        try { new tpu.${kind}("row-${at}", { ...${kind}, command: "true", ...{ ${args} } }); }
        catch ({ message }) { keep(${JSON.stringify(args)}, message); }`,
    );
    found = await underMocks(SETTING + attempts.join(""));
  });

  test.each(REFUSED)("refuses %s", (args, words) => expect(found.kept[args]).toContain(words));

  test.each(GIVEN.map((row, at) => [row[0], at] as const))("hands %s to its runner", (_args, at) => {
    const [, wanted, masked = []] = GIVEN[at];
    const { settings, secrets = [], open } = RUNNERS[kind](`row-${at}`);
    expect(Object.fromEntries(Object.keys(wanted).map((key) => [key, settings[key]]))).toEqual(wanted);
    expect(secrets).toEqual(masked);
    expect(open).not.toContain(SECRET);
  });
});
