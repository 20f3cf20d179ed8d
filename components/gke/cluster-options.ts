// A cluster's settings that are off by default, and that Google's provider leaves as they are once they are left out.
import { IPv4 } from "ipaddr.js";
import type * as pulumi from "@pulumi/pulumi";
import { STORAGE_DRIVERS } from "../../catalog/gke";
import { quote, tidy, type Problems } from "../../catalog/problems";
import { asIpRange } from "../vm/ip-ranges";
import type { TpuClusterArgs } from "./cluster-args";

const EVERYWHERE = "0.0.0.0/0";

export type ClusterOptions = ReturnType<typeof planOptions>;

/** One that is off is undefined. */
export function planOptions(problems: Problems, args: TpuClusterArgs) {
  const { privateEndpoint, costAllocation, storageDrivers = [] } = args;
  const authorizedNetworks = args.authorizedNetworks && readRanges(problems, args.authorizedNetworks);
  if (privateEndpoint) checkPrivateEndpoint(problems, args, authorizedNetworks);
  const securityGroup = args.securityGroup === undefined ? undefined : tidy(args.securityGroup).replace(/^group:/, "");
  if (securityGroup !== undefined && !/^gke-security-groups@[\w.-]+$/.test(securityGroup)) {
    problems.add(
      `securityGroup ${quote(args.securityGroup)} is not the name that GKE demands; write it like ` +
        '"gke-security-groups@example.com", and put your teams\' groups in that group.',
    );
  }
  return {
    authorizedNetworks,
    privateEndpoint: privateEndpoint || undefined,
    securityGroup,
    costAllocation: costAllocation || undefined,
    filestore: storageDrivers.includes("filestore") || undefined,
    lustre: storageDrivers.includes("lustre") || undefined,
  };
}

/** GKE takes a range only by its first address. */
function readRanges(problems: Problems, typed: readonly string[]): string[] {
  const fix = 'write it like ["203.0.113.0/24"]';
  if (typed.length === 0) problems.add(`authorizedNetworks [] would let no deploy in; ${fix}.`);
  const ranges = typed.flatMap((text) => {
    const range = asIpRange(text);
    if (range) return `${IPv4.networkAddressFromCIDR(range)}/${IPv4.parseCIDR(range)[1]}`;
    return problems.add(`authorizedNetworks has ${quote(text)}, which is not an IPv4 range; ${fix}.`) ?? [];
  });
  return [...new Set(ranges)].sort();
}

function checkPrivateEndpoint(problems: Problems, { privateNodes }: TpuClusterArgs, ranges?: readonly string[]): void {
  if (!privateNodes) problems.add("privateEndpoint needs privateNodes; set that too.");
  const isPublic = (range: string) => range === EVERYWHERE || IPv4.parseCIDR(range)[0].range() === "unicast";
  if (ranges && !ranges.some(isPublic)) return;
  problems.add(
    'privateEndpoint needs authorizedNetworks with only internal ranges; give those that deploys run in, such as ["10.0.0.0/8"].',
  );
}

export function namesOf(options: ClusterOptions): string[] {
  return Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : name));
}

/** The inputs of the cluster. A setting that is among `everSet`, and is now left out, is sent as off. */
export function settingsOf(options: ClusterOptions, everSet: pulumi.Output<string[] | undefined>) {
  const setting = <Name extends keyof ClusterOptions, Input>(
    name: Name,
    write: (value: ClusterOptions[Name]) => Input,
  ) => {
    const whenOff = everSet.apply((names) => (names?.includes(name) ? write(options[name]) : undefined));
    return (options[name] === undefined ? whenOff : write(options[name])) as pulumi.Input<Input>;
  };
  const flag = (enabled = false) => ({ enabled });
  return {
    masterAuthorizedNetworksConfig: setting("authorizedNetworks", (ranges = [EVERYWHERE]) => ({
      cidrBlocks: ranges.map((cidrBlock) => ({ cidrBlock })),
      // Otherwise any VM of any customer of Google's would be let in.
      gcpPublicCidrsAccessEnabled: ranges.includes(EVERYWHERE),
    })),
    enablePrivateEndpoint: setting("privateEndpoint", Boolean),
    authenticatorGroupsConfig: setting("securityGroup", (securityGroup = "") => ({ securityGroup })),
    costManagementConfig: setting("costAllocation", flag),
    addons: {
      [STORAGE_DRIVERS.filestore]: setting("filestore", flag),
      [STORAGE_DRIVERS.lustre]: setting("lustre", flag),
    },
  };
}
