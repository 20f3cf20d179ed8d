// Deploys a program under mocks, by the engine's rules for replacement. A real engine would take minutes over so many.
import { isDeepStrictEqual } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { providerFor } from "../../dist/lifecycle";
import { thisRun } from "../../dist/lifecycle/common/run-record";
import { within } from "../../dist/sandbox/providers/gcp/diff";
import type { Provider, Saved } from "./providers";

// There is no engine to ask for its state.
jest.mock("../../dist/lifecycle/common/engine", () => ({
  ...jest.requireActual("../../dist/lifecycle/common/engine"),
  savedResources: async () => undefined,
}));
// The SDK knows a promise by its class, and jest gives tests another class than Node's own modules have.
jest.mock("node:timers/promises", () => {
  const timers = jest.requireActual("node:timers/promises");
  return { ...timers, setImmediate: async () => void (await timers.setImmediate()) };
});

export type Step = "create" | "update" | "replace" | "delete";
export type Program = (opts: pulumi.ComponentResourceOptions) => unknown;

export interface Outcome {
  /** By the resource's name. One that stays the same is left out. */
  readonly steps: Record<string, Step>;
  /** The inputs that differed, to explain a step that nobody expected. */
  readonly changes: Record<string, string[]>;
  readonly warnings: string[];
  /** After one, the steps are only planned. */
  readonly refusals: string[];
}

const WITNESSED = /^gcp:(compute|container|monitoring|projects|secretmanager|serviceaccount|storage)\//;
/** Google names these, and a member takes the project of what it is a member of. */
const UNNAMED = /^gcp:(monitoring|projects|secretmanager|serviceaccount)\/|IAMMember$/;
const PLACELESS = /(IAMMember|SecretVersion|SecretIamMember)$/;
/** Our own resources whose `check` settles inputs of those, or gives the preview's warnings and refusals. */
const CHECKED = /^pulumi-nodejs:dynamic\/tpu:(Defaults|ClusterClaim|PoolClaim|StorageCheck)$/;

/** Google's provider names this list in the singular. */
const inPlural = (path: string) => path.replace(/^networkInterface\./, "networkInterfaces.");

/** A provider gets a secret as its bare value. */
const revealed = (inputs: object) =>
  Object.fromEntries(Object.entries(inputs).map(([key, value]) => [key, pulumi.runtime.unwrapRpcSecret(value)]));

/** Runs a program to its end, and gives its warnings. */
async function run(project: string, mocks: pulumi.runtime.Mocks, program: () => unknown): Promise<string[]> {
  thisRun.paths.clear();
  await pulumi.runtime.setMocks(mocks, project, "dev");
  pulumi.runtime.setAllConfig({ "gcp:project": project });
  const [warn] = ["warn", "info"].map((level) =>
    jest.spyOn(jest.requireActual<any>("@pulumi/pulumi/log"), level).mockResolvedValue(undefined),
  );
  // The SDK takes a stack trace for each resource and promise, and jest's mapping of them would take most of the time.
  const { stackTraceLimit, prepareStackTrace } = Error;
  Object.assign(Error, { stackTraceLimit: 0, prepareStackTrace: undefined });
  try {
    program();
    await pulumi.runtime.waitForRPCs();
    return warn.mock.calls.map(([message]) => String(message));
  } finally {
    Object.assign(Error, { stackTraceLimit, prepareStackTrace });
    jest.restoreAllMocks();
  }
}

export class Stack {
  /** In the order of their creation. */
  readonly saved = new Map<string, Saved>();
  private readonly checked = new Map<string, any>();
  private readonly made = new Map<string, number>();

  constructor(
    readonly provider: Provider,
    readonly project: string,
  ) {}

  async up(program: Program): Promise<Outcome> {
    const outcome: Outcome = { steps: {}, changes: {}, warnings: [], refusals: [] };
    const options = new Map<string, pulumi.CustomResourceOptions>();
    const [before, declared, errors] = [new Map(this.saved), new Set<string>(), [] as Error[]];
    const newResource = async ({ type, name, inputs }: pulumi.runtime.MockResourceArgs) => {
      const kind = CHECKED.exec(type)?.[1];
      if (errors.length > 0) return { id: name, state: inputs };
      if (kind) return { id: name, state: await this.check(kind, name, inputs, outcome) };
      if (!WITNESSED.test(type)) return { id: name, state: inputs };
      declared.add(name);
      const saved = await this.deploy(name, type, revealed(inputs), options.get(`${type} ${name}`) ?? {}, outcome);
      const selfLink = saved?.state.selfLink ?? saved?.state.self_link;
      const { email, name: fullName } = saved?.state ?? {};
      const made = UNNAMED.test(type) && { email, name: fullName };
      return { id: saved?.id ?? name, state: { ...(saved?.inputs ?? inputs), selfLink, ...made } };
    };
    const mocks: pulumi.runtime.Mocks = {
      // The SDK would leave a mock's error unhandled.
      newResource: (args) => newResource(args).catch((error) => (errors.push(error), { id: "", state: args.inputs })),
      call: ({ inputs }) => ({ number: "123456789012", ...inputs }),
    };
    const transformations: pulumi.ResourceTransformation[] = [
      ({ type, name, opts }) => void options.set(`${type} ${name}`, opts),
    ];
    outcome.warnings.push(...(await run(this.project, mocks, () => program({ transformations }))));
    if (errors.length > 0) throw errors[0];

    for (const [name, old] of [...before].reverse()) {
      if (!declared.has(name)) outcome.steps[name] = "delete";
      if (outcome.refusals.length > 0) continue;
      if (!declared.has(name)) this.saved.delete(name);
      if (this.saved.get(name)?.id !== old.id && !options.get(`${old.type} ${name}`)?.deleteBeforeReplace) {
        await this.provider.delete(old);
      }
    }
    return outcome;
  }

  /** What a refresh and a second plan would change, of these resources. */
  async drift(names: readonly string[]): Promise<Record<string, string[]>> {
    const entries = [...this.saved].filter(([name]) => names.includes(name));
    const found = entries.map(async ([name, saved]) => {
      const old = await this.provider.read(saved);
      return [name, old ? (await this.provider.diff(old, saved)).changes : ["it is gone"]] as const;
    });
    return Object.fromEntries((await Promise.all(found)).filter(([, changes]) => changes.length > 0));
  }

  async destroy(): Promise<void> {
    for (const old of [...this.saved.values()].reverse()) await this.provider.delete(old);
    this.saved.clear();
  }

  private async check(kind: string, name: string, news: any, { refusals }: Outcome): Promise<any> {
    const { inputs, failures } = await (providerFor(kind as never) as any).check(this.checked.get(name) ?? {}, news);
    refusals.push(...(failures ?? []).map(({ reason }: any) => reason));
    if (inputs && refusals.length === 0) this.checked.set(name, inputs);
    return inputs ?? this.checked.get(name) ?? news;
  }

  private async deploy(name: string, type: string, given: any, opts: pulumi.CustomResourceOptions, outcome: Outcome) {
    const { provider } = this;
    const { ignoreChanges = [], replaceOnChanges = [], deleteBeforeReplace } = opts;
    const known = this.saved.get(name);
    const ignored = Object.fromEntries(known ? ignoreChanges.map((key) => [key, known.inputs[key]]) : []);
    const wanted = (autoName: string) => ({
      type,
      inputs: {
        ...(!UNNAMED.test(type) && { name: autoName }),
        ...(!PLACELESS.test(type) && { project: this.project }),
        ...given,
        ...ignored,
      },
      ignoreChanges,
    });
    // A pool goes with its cluster.
    const isOrphan = [...this.saved].some(
      ([other, { id }]) => outcome.steps[other] === "replace" && known?.id.startsWith(`${id}/`),
    );
    if (known && !isOrphan && isDeepStrictEqual(known.inputs, wanted(known.inputs.name).inputs)) return known;
    const old = known && !isOrphan ? await provider.read(known) : undefined;
    const diff = old && (await provider.diff(old, wanted(old.inputs.name)));
    if (old && diff?.changes.length === 0) return this.saved.set(name, old).get(name);
    const replaces = !diff || diff.replaces || diff.changes.some((path) => within(inPlural(path), replaceOnChanges));
    outcome.steps[name] = !known ? "create" : replaces ? "replace" : "update";
    if (diff) outcome.changes[name] = diff.changes;
    if (outcome.refusals.length > 0) return old;
    if (old && !replaces) return this.saved.set(name, await provider.update(old, wanted(old.inputs.name))).get(name);
    if (old && deleteBeforeReplace) await provider.delete(old);
    this.made.set(name, (this.made.get(name) ?? 0) + 1);
    const created = await provider.create(wanted(`${name}-${this.made.get(name)}`));
    this.saved.delete(name);
    return this.saved.set(name, created).get(name);
  }
}
