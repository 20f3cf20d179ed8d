import type { Firewall, FirewallArgs } from "@pulumi/gcp/compute/firewall";
import * as pulumi from "@pulumi/pulumi";
import { IAP_RANGE } from "../../catalog/iap";
import { disposable } from "../common/component";
import { firewalls } from "../common/libraries";
import { safeName } from "../common/names";

/** Google's usual priority is 1000, and the default network opens SSH to the world at 65534. */
const PRIORITY = { allow: 900, deny: 950 };
const SSH = [{ protocol: "tcp", ports: ["22"] }];

/** Declares one ingress rule. In a shared VPC it belongs to the network's project. */
export function declareRule(
  name: string,
  parent: pulumi.Resource,
  network: pulumi.Output<string>,
  rule: Omit<FirewallArgs, "network">,
  opts = disposable(parent),
): Firewall {
  const project = network.apply((path) => path.split("/")[1] ?? "");
  const args = { project, network, priority: PRIORITY.allow, ...rule };
  // The provider would move the rule in place, away from hosts that are still on the old network.
  return new (firewalls().Firewall)(safeName(name, 55), args, { ...opts, replaceOnChanges: ["network"] });
}

export function sshFrom(ranges: readonly pulumi.Input<string>[]): Pick<FirewallArgs, "allows" | "sourceRanges"> {
  return { allows: SSH, sourceRanges: pulumi.all([...ranges]).apply((known) => known.map((range) => range.trim())) };
}

/** The rules for the hosts that bear `tag`. */
export function declareFirewall(
  name: string,
  parent: pulumi.Resource,
  network: pulumi.Output<string>,
  tag: pulumi.Output<string>,
  { sshSourceRanges, iap }: { readonly sshSourceRanges?: readonly pulumi.Input<string>[]; readonly iap: boolean },
): Firewall[] {
  const rules: Record<string, Omit<FirewallArgs, "network">> = {
    // The ports that JAX and libtpu use between hosts change from release to release.
    hosts: { sourceTags: [tag], allows: [{ protocol: "tcp" }] },
    ...(iap && { iap: sshFrom([IAP_RANGE]) }),
    ...(sshSourceRanges && {
      ssh: sshFrom(sshSourceRanges),
      "no-other-ssh": { priority: PRIORITY.deny, sourceRanges: ["0.0.0.0/0"], denies: SSH },
    }),
  };
  return Object.entries(rules).map(([key, rule]) =>
    declareRule(`${name}-${key}`, parent, network, { targetTags: [tag], ...rule }),
  );
}
