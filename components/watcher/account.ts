// A watcher's account, and its roles.
import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import { WATCHER_ROLES, WRITES_BUCKETS } from "../../catalog/watcher";
import { Google } from "../../google/client";
import { rolesOf } from "../../google/projects";
import { snapshotRun } from "../../state/origin";
import { disposable } from "../common/component";
import { settingsOf } from "../common/google";
import { accounts, bucketMembers, keyMembers, organizations, projectMembers } from "../common/libraries";
import { hasEngine } from "../common/sdk";
import { tell } from "../common/tell";
import type { WatcherPlan } from "./plan";
import type { WatchedVm } from "./watched";

/** What a watcher's resources have in common. */
export interface WatcherPlace {
  /** The component's name, as Google takes one, and the name of its resources in Google Cloud. */
  readonly base: string;
  readonly name: pulumi.Output<string>;
  readonly parent: pulumi.Resource;
  readonly project: pulumi.Output<string>;
  readonly labels: Readonly<Record<string, pulumi.Input<string>>>;
}

export class WatcherAccount {
  readonly email: pulumi.Output<string>;
  readonly member: pulumi.Output<string>;
  /** Those that it needs in order to start. */
  readonly grants: pulumi.Resource[] = [];
  private readonly granted = new Set<string>();

  /** An account that is `given` gets no role, but in the watcher's own bucket and secret. */
  constructor(
    private readonly place: WatcherPlace,
    { stateBucket, kmsKey }: WatcherPlan,
    private readonly given?: pulumi.Input<string>,
  ) {
    const { base, name, parent, project } = place;
    const declare = () => {
      const args = { project, accountId: name, displayName: `TpuWatcher of ${pulumi.getStack()}`.slice(0, 100) };
      return new (accounts().Account)(`${base}-account`, args, disposable(parent)).email;
    };
    this.email = given === undefined ? declare() : pulumi.output(given).apply((email) => email.trim());
    const member = (this.member = pulumi.interpolate`serviceAccount:${this.email}`);
    if (given !== undefined) return;
    const [opts, { log, bucket, key }] = [disposable(parent), WATCHER_ROLES];
    this.grants.push(new (projectMembers().IAMMember)(`${base}-log`, { project, member, role: log }, opts));
    if (stateBucket) {
      const args = { bucket: stateBucket, member, role: bucket };
      this.grants.push(new (bucketMembers().BucketIAMMember)(`${base}-state`, args, opts));
    }
    if (kmsKey) {
      const args = { cryptoKeyId: kmsKey, member, role: key };
      this.grants.push(new (keyMembers().CryptoKeyIAMMember)(`${base}-key`, args, opts));
    }
  }

  /** Grants what it takes to make a VM's slices again. Those of several VMs overlap, and deleting one would revoke it for all. */
  allow({ project: given, apis, route, serviceAccount }: WatchedVm): void {
    const [{ base, parent }, { member }] = [this.place, this];
    const once = (name: string, declare: (name: string) => unknown) => {
      if (this.given === undefined && !this.granted.has(name)) declare(`${base}-${name}`);
      this.granted.add(name);
    };
    const { slices, iap, hostsAccount } = WATCHER_ROLES;
    const roles = [...slices, ...apis.flatMap((api) => WATCHER_ROLES[api]), ...(route === "iap" ? iap : [])];
    given.apply((project = "") => {
      for (const role of roles)
        once(`${role.replace("roles/", "")}-${digest(project, 4)}`, (name) => {
          return new (projectMembers().IAMMember)(name, { project, member, role }, disposable(parent));
        });
    });
    hostsAccountOf(given, serviceAccount, parent).apply((email) => {
      this.warnIfWriter(email);
      once(`acts-as-${digest(email, 4)}`, (name) => {
        const args = { serviceAccountId: `projects/-/serviceAccounts/${email}`, member, role: hostsAccount };
        return new (accounts().IAMMember)(name, args, disposable(parent));
      });
    });
  }

  private warnIfWriter(email: string): void {
    const { project, parent } = this.place;
    if (!hasEngine() || snapshotRun() || this.granted.has(`acts-as-${digest(email, 4)}`)) return;
    pulumi.all([project, settingsOf(parent)]).apply(async ([known, settings]) => {
      const roles = await rolesOf(new Google(settings), known, `serviceAccount:${email}`).catch(() => undefined);
      const role = roles?.find((one) => WRITES_BUCKETS.test(one));
      if (!role && (roles || !email.endsWith(DEFAULT_ACCOUNT))) return;
      const warning =
        `The hosts run as ${email}, which ${role ? `has ${role}` : "is usually an Editor"} in the watcher's project, and so ` +
        "can write to its bucket. A job that can also write the state could then run code with the stack's secrets. " +
        "Give the TpuVm a serviceAccount with fewer roles.";
      await tell.warn(warning, parent);
    });
  }
}

const DEFAULT_ACCOUNT = "-compute@developer.gserviceaccount.com";

function hostsAccountOf(project: WatchedVm["project"], given: WatchedVm["serviceAccount"], parent: pulumi.Resource) {
  return pulumi.all([project, given]).apply(async ([projectId, email]) => {
    if (email && email !== "default") return email.trim();
    return `${(await organizations().getProject({ projectId }, { parent })).number}${DEFAULT_ACCOUNT}`;
  });
}
