// tests/upgrade opens what the releases really saved. These are the rules that hold for every kind.
import { provider } from "../support/direct";

test("what a provider saves has the format's number, and a later one is refused", async () => {
  const { inputs } = await provider("Notice").check({}, { marks: {} });
  const { outs } = await provider("Notice").create(inputs);
  expect([inputs.format, outs.format]).toEqual([3, 3]);
  await expect(provider("Notice").diff("id", { ...outs, format: 4 }, inputs)).rejects.toThrow("a later release");
});

test("old state is saved again only if a migration has changed it", async () => {
  const changes = async (values: object) => {
    const { inputs } = await provider("Defaults").check(
      { values },
      { named: {}, values: { nodeName: "b", tag: "new" } },
    );
    return [inputs.values.tag, (await provider("Defaults").diff("id", { values }, inputs)).changes];
  };
  expect(await changes({ nodeName: "a" })).toEqual(["by name", true]);
  expect(await changes({ nodeName: "a", tag: "old" })).toEqual(["old", false]);
});
