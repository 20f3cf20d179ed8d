import { openBench, type Bench } from "./bench";
import { OTHER_PROJECT, STORIES } from "./edits";
import type { Stack } from "./stack";

let bench: Bench;
beforeAll(async () => {
  bench = await openBench();
  // There are no hosts here, so the groups are kept waiting for them.
  await bench.cloud.setFaults([{ kind: "stock-out", value: "us-east5-b" }]);
});
afterAll(() => bench?.close());

/** What holds data or running work. The preview warns of its replacement, or refuses it. */
const [WARNED, REFUSED] = [/:(Cluster|NodePool)$/, /:Disk$/];

/** Every resource of a stack's projects as the API has it, less what is random and what Google leaves out for being empty. */
function inTheCloud({ project }: Stack): unknown {
  const kinds = [
    "networks",
    "subnetworks",
    "routers",
    "firewalls",
    "disks",
    "resourcePolicies",
    "instanceTemplates",
    "instanceGroupManagers",
    "clusters",
    "nodePools",
  ];
  const entries = kinds.flatMap((kind) => Object.entries(bench.cloud.table(kind)));
  const own = Object.fromEntries(entries.filter(([name]) => name.startsWith(`projects/${project}`)));
  const text = JSON.stringify(own).replaceAll(project, "P");
  return JSON.parse(text.replace(/(?<=[-"])[0-9a-f]{6,}(?=")/g, "X"), (key, value) => {
    if (!value || ["id", "creationTimestamp", "fingerprint", "endpoint", "masterAuth"].includes(key))
      return Number.isNaN(Number(key)) ? undefined : value;
    if (Array.isArray(value))
      return value.length > 0 ? (typeof value[0] === "string" ? value.sort() : value) : undefined;
    return typeof value !== "object" ? String(value) : Object.keys(value).length > 0 || !key ? value : undefined;
  });
}

describe.each(Object.entries(STORIES))("%s", (_title, { start, program, edits }) => {
  let args = start;
  let stacks: ReturnType<Bench["stacks"]>;
  beforeAll(() => (stacks = bench.stacks()));

  function up(stack: Stack, wanted: object) {
    const own = JSON.parse(JSON.stringify(wanted).replaceAll(OTHER_PROJECT, `${stack.project}-other`));
    return stack.up((opts) => program(own, opts));
  }

  test("is created, and a second plan is empty", async () => {
    for (const stack of Object.values(stacks)) {
      const { steps, refusals } = await up(stack, args);
      expect({ refusals, steps: new Set(Object.values(steps)) }).toEqual({ refusals: [], steps: new Set(["create"]) });
      expect(await stack.drift(Object.keys(steps))).toEqual({});
    }
    expect(inTheCloud(stacks.google)).toMatchObject(inTheCloud(stacks.standIn) as object);
  });

  const titled = edits.map(
    ([change, steps, needs]) =>
      [JSON.stringify(change, (_key, value) => value ?? null), { ...change, ...needs }, steps] as const,
  );
  test.each(titled)("%s", async (_title, change, expected) => {
    const wanted = { ...args, ...change };
    const replaces = (type: RegExp) =>
      Object.keys(expected).some(
        (name) => expected[name] === "replace" && type.test(stacks.google.saved.get(name)?.type ?? ""),
      );
    const [warned, refused] = [replaces(WARNED), replaces(REFUSED)];
    if (!refused) args = wanted;
    const outcomes = { google: await up(stacks.google, wanted), standIn: await up(stacks.standIn, wanted) };

    for (const provider of ["google", "standIn"] as const) {
      const { steps, changes, warnings, refusals } = outcomes[provider];
      expect({ provider, steps, changes }).toEqual({ provider, steps: expected, changes });
      expect(warnings.filter((warning) => /replace|delete/.test(warning))).toEqual(
        warned ? [expect.stringMatching(/will be (replaced|deleted and made again)/)] : [],
      );
      expect(refusals).toEqual(refused ? [expect.stringContaining("lose its data")] : []);
      expect({ provider, drift: await stacks[provider].drift(Object.keys(steps)) }).toEqual({ provider, drift: {} });
    }
    expect(inTheCloud(stacks.google)).toMatchObject(inTheCloud(stacks.standIn) as object);
  });

  test("is destroyed, and nothing is left", async () => {
    for (const stack of Object.values(stacks)) {
      await stack.destroy();
      expect(inTheCloud(stack)).toEqual({});
    }
  });
});
