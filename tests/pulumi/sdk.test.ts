// The parts of the SDK that components/common/sdk.ts uses, though the SDK does not promise them.
import { underMocks } from "../support/mocks";

test("the SDK still has what we use of its internals", async () => {
  const { kept } = await underMocks(`
    const sdk = require(require("node:path").join(require.resolve("pulumi-tpu"), "../components/common/sdk"));
    pulumi.runtime.setAllConfig({ "tpu:plain": "1", "tpu:hidden": "2" }, ["tpu:hidden"]);
    keep("secrets", ["tpu:plain", "tpu:hidden"].map(sdk.holdsSecret));
    keep("engine", sdk.hasEngine());
    pulumi.runtime.runInPulumiStack(async () => void keep("stack", pulumi.Resource.isInstance(sdk.currentStack())));

    const [one, other] = ["one", "other"].map((name) => new pulumi.ComponentResource("test:index:" + name, name));
    keep("urn", new pulumi.CustomResource("test:index:child", "child", {}, { parent: sdk.withUrn(one, other.urn) }).urn);

    const parent = new pulumi.ComponentResource("test:index:kept", "kept", {}, { protect: true });
    keep("protected", [{ parent }, { parent, protect: false }, { parent: one }].map(sdk.isProtected));

    const unset = new pulumi.Output([], Promise.resolve(undefined), Promise.resolve(false), Promise.resolve(false));
    keep("unset", sdk.settingOf(unset).apply((value) => value ?? "known to be unset"));

    const log = require("@pulumi/pulumi/log"), lines = [];
    log.debug = async (line) => void lines.push(line);
    sdk.keepAnswersOutOfDebugLog();
    keep("log", new pulumi.CustomResource("test:index:key", "key", {}).urn.apply(() => lines.filter((line) => /RPC finished/.test(line))));`);
  expect(kept).toMatchObject({ secrets: [false, true], engine: false, stack: true, unset: "known to be unset" });
  expect(kept.protected).toEqual([true, false, false]);
  expect(kept.urn).toContain("test:index:other$test:index:child");
  expect(kept.log).not.toEqual([]);
  expect(kept.log.join()).not.toContain("resp:");
});

test("a plugin's hooks and transforms, which run outside its call, get that call's settings", async () => {
  const { kept } = await underMocks(`
    const sdk = require(require("node:path").join(require.resolve("pulumi-tpu"), "../components/common/sdk"));
    const state = require("@pulumi/pulumi/runtime/state");
    const seen = async () => [pulumi.getStack(), await pulumi.runtime.serializeProperty("", pulumi.secret("key"), new Set())];
    state.getGlobalStore().supportsSecrets = false;
    const outside = seen().then(async (before) => {
      await state.withLocalStorage(async () => {
        state.getStore().supportsSecrets = true;
        state.getStore().settings.options.stack = "of-the-call";
        sdk.shareSettingsWithCallbacks();
      });
      return JSON.stringify({ before, after: await seen() });
    });
    keep("outside", outside);`);
  const { before, after } = JSON.parse(kept.outside);
  expect(before).toEqual([expect.not.stringMatching("of-the-call"), "key"]);
  expect(after).toEqual(["of-the-call", expect.objectContaining({ value: "key" })]);
});
