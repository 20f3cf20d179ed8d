import { resolveSlice } from "../../dist/catalog/shapes";
import { MACHINE_OPTIONS } from "../../dist/components/vm/machine";
import { propertiesOf } from "../../dist/google/slices/compute-bodies";
import { nodeBody } from "../../dist/google/slices/tpu-api-bodies";
import { IDENTITY } from "../support/direct";

const request = (machine: object) => ({ identity: IDENTITY, settings: {}, maxRunSeconds: 600, machine });
const slice = resolveSlice({ acceleratorType: "v6e-1" });
const BODIES = {
  tpu: (machine: object) => nodeBody(request(machine)),
  compute: (machine: object) => propertiesOf(slice, request(machine), "image"),
};
const REFUSED = ["cidrBlock compute"];

test.each(MACHINE_OPTIONS.flatMap((option) => Object.keys(BODIES).map((api) => [option, api])))(
  "%s reaches the body for the API %s, in a field that is ignored also while it is unset",
  (option, api) => {
    const [plain, given] = [{}, { [option]: ["given"] }].map(BODIES[api as "tpu"]);
    expect(JSON.stringify(given) === JSON.stringify(plain)).toBe(REFUSED.includes(`${option} ${api}`));
    expect(Object.keys(given)).toEqual(Object.keys(plain));
  },
);
