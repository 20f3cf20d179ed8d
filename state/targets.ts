import { multisliceVariables } from "../catalog/multislice";
import { InputError, list } from "../catalog/problems";
import type { Login } from "../remote/request";
import { slicesIn, type StackSlice } from "./slice-record";
import type { StateResource } from "./stack";

/** A stack's slices as jobs see them: those of a multislice are one, with all their hosts and its variables. */
export function joinedSlicesIn(resources: readonly StateResource[]): StackSlice[] {
  const owners = resources.filter(
    ({ type, inputs }) => type === "tpu:index:TpuVm" && String(inputs?.multislice) === "true",
  );
  const isJoined = ({ parent }: StateResource) => owners.some(({ urn }) => urn === parent);
  const joined = owners.flatMap(({ urn }) => {
    const children = resources.filter(({ parent }) => parent === urn);
    const members = slicesIn(children.sort((a, b) => Number(a.outputs?.index ?? 0) - Number(b.outputs?.index ?? 0)));
    const [first] = members;
    if (!first || members.length === 1) return members;
    const hosts = members.flatMap(({ login }, index) => {
      const env = multisliceVariables(first.login.hosts[0]?.address ?? "", members.length, index);
      return login.hosts.map((host) => ({ ...host, env }));
    });
    return [{ ...first, login: { ...first.login, hosts } }];
  });
  return [...slicesIn(resources.filter((resource) => !isJoined(resource))), ...joined];
}

/** One group of a `SoftSlices`, as a slice of its own. `cut` is that component's name, if the slice has several. */
export function softGroupIn(
  resources: readonly StateResource[],
  { login }: StackSlice,
  index: number,
  cut?: string,
): Login {
  const addresses = login.hosts.map(({ address }) => address);
  const cuts = resources
    .filter(({ type }) => type === "tpu:index:SoftSlices")
    .map(({ urn, outputs }) => ({ name: urn.split("::").at(-1), groups: (outputs?.groups ?? []) as SoftGroup[] }))
    .filter(({ groups }) => groups[0]?.hosts?.length && groups[0].hosts.every((host) => addresses.includes(host)));
  const [found, another] = cuts.filter(({ name }) => cut === undefined || name === cut);
  if (cuts.length === 0) throw new InputError(["--group needs a SoftSlices, and none is deployed on this slice."]);
  if (!found || another) throw new InputError([`Choose ${list(cuts.map(({ name }) => name))} with --soft-slices.`]);
  const group = found.groups[index];
  if (!group) throw new InputError([`--group ${index} is past the last group; use 0 to ${found.groups.length - 1}.`]);
  const hosts = group.hosts.map((address, at) => ({
    ...login.hosts[addresses.indexOf(address)],
    address,
    env: group.env[at],
  }));
  return { ...login, hosts };
}

interface SoftGroup {
  readonly hosts: readonly string[];
  readonly env: readonly Record<string, string>[];
}
