import type { VmApi } from "../../catalog/compute";
import type { MachineOptions } from "../../catalog/machine-options";
import { quote, tidy, type Problems } from "../../catalog/problems";
import { fieldsOf } from "../../inputs/declaration";
import type { TpuVmArgs } from "./args";
import { isIpRange } from "./ip-ranges";

const SCOPE_PREFIX = "https://www.googleapis.com/auth/";

export const MACHINE_OPTIONS = Object.keys(fieldsOf("MachineOptions")) as (keyof MachineOptions)[];

/** Undefined if none is given, so that a slice without them is declared as it always was. */
export function planMachine(problems: Problems, args: TpuVmArgs, api?: VmApi): MachineOptions | undefined {
  const cidrBlock = args.cidrBlock?.trim();
  const scopes = args.scopes?.map((typed) => {
    const name = tidy(typed).replace(SCOPE_PREFIX, "");
    if (!/^[a-z][\w.-]*$/.test(name))
      problems.add(`scopes has ${quote(typed)}; give a scope such as "cloud-platform".`);
    return SCOPE_PREFIX + name;
  });
  if (scopes?.length === 0)
    problems.add("scopes is empty, which Google takes for all of them; list those that the hosts need.");
  if (args.autoRelease && scopes && !scopes.includes(`${SCOPE_PREFIX}cloud-platform`))
    problems.add('scopes lacks "cloud-platform", without which autoRelease cannot delete the slice; add it.');

  if (cidrBlock !== undefined && !isIpRange(cidrBlock))
    problems.add(`cidrBlock ${quote(args.cidrBlock)} is not an IPv4 range; write it like "10.2.0.0/29".`);
  else if (cidrBlock && api === "compute")
    problems.add("cidrBlock works only on the Cloud TPU API; remove it, and give a subnetwork with that range.");
  else if (cidrBlock && (args.slices ?? 1) > 1)
    problems.add(`cidrBlock holds one node, and slices is ${args.slices}; remove it, or make a TpuVm for each.`);

  const read = { ...args, scopes, cidrBlock };
  const given = MACHINE_OPTIONS.filter((key) => read[key]).map((key) => [key, read[key]]);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}
