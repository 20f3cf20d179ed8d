import * as pulumi from "@pulumi/pulumi";
import { readPlace } from "../../catalog/zones";
import { withDefaults } from "../../inputs/declaration";
import { pathOf } from "../../lifecycle/slices/identity";
import { planComponent, TpuComponent } from "../common/component";
import { googleOf } from "../common/google";
import { compute } from "../common/libraries";
import { safeName } from "../common/names";
import { declareRule, sshFrom } from "./firewall";
import { checkRanges } from "./ip-ranges";

export interface TpuNetworkArgs {
  /**
   * Such as `us-west4`.
   * @format region
   */
  readonly region: string;
  /** @default the `gcp` provider's */
  readonly project?: pulumi.Input<string>;
  /**
   * The subnet's range.
   * @default "10.64.0.0/16"
   */
  readonly ipRange?: pulumi.Input<string>;
  /**
   * Addresses outside the network that may open SSH to its machines, such as a bastion.
   * @default none
   * @example ["203.0.113.0/24"]
   */
  readonly sshSourceRanges?: readonly pulumi.Input<string>[];
}

/** Google's advice for traffic between TPU hosts (its page tpu/docs/multislice-introduction), and the most that it allows. */
const MTU = 8896;

/**
 * A private network on which TPU hosts work without external addresses: a subnet with Private Google Access, Cloud NAT
 * for the package index, and a rule that lets its machines reach each other. Cloud NAT bills by the hour and by traffic.
 */
export class TpuNetwork extends TpuComponent {
  /** For the arguments of the same names. What uses them waits until NAT is there. */
  readonly network: pulumi.Output<string>;
  readonly subnetwork: pulumi.Output<string>;

  constructor(name: string, args: TpuNetworkArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("TpuNetwork", name, args, (problems, args) => {
      checkRanges(problems, args.sshSourceRanges);
      return readPlace(problems, "region", args.region);
    });
    args = planned.args;
    const [region, { ipRange: ipCidrRange }] = [planned.plan, withDefaults("TpuNetworkArgs", args)];
    super(planned, { region: args.region }, opts);
    const project = googleOf(this, args.project).project as pulumi.Output<string>;
    const path = (resource: { name: pulumi.Output<string> }, collection: string) =>
      pulumi.all([resource.name, project]).apply(([known, owner]) => pathOf(known ?? name, owner, collection));
    const [base, options] = [safeName(name), { parent: this }];

    const network = path(
      new (compute().Network)(base, { project, autoCreateSubnetworks: false, mtu: MTU }, options),
      "global/networks",
    );
    const subnet = new (compute().Subnetwork)(
      `${base}-subnet`,
      { project, region, network, ipCidrRange, privateIpGoogleAccess: true },
      options,
    );
    const router = new (compute().Router)(`${base}-router`, { project, region, network }, options);
    const everyMachine = {
      natIpAllocateOption: "AUTO_ONLY",
      sourceSubnetworkIpRangesToNat: "ALL_SUBNETWORKS_ALL_IP_RANGES",
    };
    // An install opens more connections to one index than the 64 ports that a host gets by default.
    const nat = new (compute().RouterNat)(
      `${base}-nat`,
      { project, region, router: router.name, ...everyMachine, minPortsPerVm: 512 },
      options,
    );
    const rules = [
      declareRule(
        `${base}-internal`,
        this,
        network,
        { sourceRanges: [ipCidrRange], allows: [{ protocol: "all" }] },
        options,
      ),
    ];
    // A rule that lets people in must always be free to go, so it alone takes no `protect` or `retainOnDelete`.
    if (args.sshSourceRanges) rules.push(declareRule(`${base}-ssh`, this, network, sshFrom(args.sshSourceRanges)));

    const usable = (value: pulumi.Output<string>) =>
      pulumi.all([value, ...[nat, ...rules].map(({ urn }) => urn)]).apply(([known]) => known ?? "");
    this.network = usable(network);
    this.subnetwork = usable(path(subnet, `regions/${region}/subnetworks`));
    this.registerOutputs({ network: this.network, subnetwork: this.subnetwork });
  }
}
