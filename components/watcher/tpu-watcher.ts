import type * as pulumi from "@pulumi/pulumi";
import { dollars } from "../../catalog/prices";
import { InputError } from "../../catalog/problems";
import { ADDRESS_USD, WATCHER_DISK, WATCHER_MACHINES, WATCHER_ROLES } from "../../catalog/watcher";
import { regionOf } from "../../catalog/zones";
import { checkInput } from "../../inputs/user-error";
import { randomMark } from "../../lifecycle/common/provider";
import type { SnapshotInputs } from "../../lifecycle/watcher/snapshot";
import type { WatchingProps } from "../../lifecycle/watcher/watching";
import type { WatcherOrders } from "../../state/watcher-record";
import { disposable, planComponent, TpuComponent } from "../common/component";
import { Declared } from "../common/declared";
import { Defaults } from "../common/defaults";
import { googleOf } from "../common/google";
import { bucketMembers, buckets } from "../common/libraries";
import { projectFolder } from "../common/local-paths";
import { safeName } from "../common/names";
import { textOf } from "../common/outputs";
import { LifecycleResource } from "../common/resource";
import { hasEngine } from "../common/sdk";
import { tell } from "../common/tell";
import { WatcherAccount, type WatcherPlace } from "./account";
import { declareAlert } from "./alerts";
import type { TpuWatcherArgs } from "./args";
import { declareMachine } from "./machine";
import { pathsToKeep } from "./paths";
import { planWatcher, type WatcherPlan } from "./plan";
import { declareSecret } from "./secret";
import { readSurroundings } from "./surroundings";
import { requireWatchable, watchedVms } from "./watched";

/** Its outputs are absent under mocks. */
class Snapshot extends LifecycleResource<SnapshotInputs> {
  declare readonly mark: pulumi.Output<string | undefined>;
  declare readonly tools: pulumi.Output<WatcherOrders["tools"] | undefined>;
  /** Only a preview has them. */
  declare readonly notes: pulumi.Output<string[] | undefined>;
}

const watchers = new Declared<string>();
const HOURS_IN_MONTH = 730;

/**
 * Runs `pulumi-tpu watch` on a small VM in your project, from a snapshot that each deploy stores. It brings dead slices back,
 * keeps a budget, tells you how the run has ended, and then powers off.
 */
export class TpuWatcher extends TpuComponent {
  /** The name of its VM, and of its bucket. */
  readonly vmName: pulumi.Output<string>;
  /** The email address of its account, for further roles. */
  readonly serviceAccount: pulumi.Output<string>;
  /** An estimate in US dollars while it is on. Undefined where the price is not known. */
  readonly hourlyCostUsd?: number;

  constructor(name: string, args: TpuWatcherArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("TpuWatcher", name, args, (problems, args) => {
      const [other] = watchers.at();
      // A unit test may make many under the same mocks.
      if (other && hasEngine())
        throw new InputError([`The stack has the watcher "${other}", which watches all its slices; keep one.`]);
      return planWatcher(problems, args, readSurroundings(args.pulumiAccessToken !== undefined));
    });
    super(planned, { budgetUsd: planned.args.budgetUsd, zone: planned.plan.zone }, opts);
    args = planned.args;
    const { plan } = planned;
    const [base, { budgetUsd }, subject] = [safeName(name, 40), args, `TpuWatcher "${name}"`];
    watchers.add(name);
    this.hourlyCostUsd = announce(this, plan, budgetUsd);

    const google = googleOf(this, args.project);
    // A bucket's name must be unique in the world. The bucket stays where it is when the VM moves.
    const choices = { name: { fallback: `tpu-watcher-${randomMark()}` }, region: { fallback: regionOf(plan.zone) } };
    const defaults = new Defaults(`${base}-defaults`, choices, this);
    const [project, region] = [google.project.apply((known) => known ?? ""), defaults.get("region")];
    const place = { base, name: defaults.get("name"), parent: this, project, labels: textOf(args.labels) };
    const account = new WatcherAccount(place, plan, args.serviceAccount);
    const limits = { budgetUsd, hasNetwork: args.network !== undefined, externalIp: plan.externalIp };
    watchedVms.follow((vm) => {
      checkInput(subject, () => requireWatchable(vm, limits));
      account.allow(vm);
    });

    const { bucket, grant } = declareBucket(place, region, account);
    const secret = declareSecret(place, args, plan, region, account);
    const paths = checkInput(subject, () => pathsToKeep(plan.include));
    const orders = { google, name: place.name, budgetUsd, deadline: plan.deadline, secrets: secret?.version.id };
    const snapshot = new Snapshot(
      "Snapshot",
      `${base}-snapshot`,
      { ...orders, projectFolder: projectFolder(), paths },
      ["mark", "tools", "notes"],
      { ...disposable(this), dependsOn: bucket },
    );
    snapshot.notes.apply((notes) => notes?.forEach((note) => void tell.warn(note, this)));

    const alert = declareAlert(place, plan.emails, args.notify?.channels);
    const machine = declareMachine(place, args, plan, {
      account,
      pulumiVersion: snapshot.tools.apply((tools) => tools?.pulumi ?? ""),
      hasSecrets: secret !== undefined,
      after: [...account.grants, grant, ...(secret ? [secret.grant] : [])],
    });
    const vm = { zone: plan.zone, name: place.name, instanceId: machine.instanceId, resourceName: base };
    const mark = snapshot.mark.apply((known) => known ?? "");
    const watching = { ...vm, google, mark, budgetUsd, timeoutSeconds: plan.bootTimeoutSeconds };
    new LifecycleResource<WatchingProps>("Watching", `${base}-watching`, watching, [], {
      ...disposable(this),
      dependsOn: alert,
    });

    this.vmName = place.name;
    this.serviceAccount = account.email;
    this.registerOutputs({ hourlyCostUsd: this.hourlyCostUsd });
  }
}

/** It holds only what the next deploy makes again. */
function declareBucket(place: WatcherPlace, location: pulumi.Input<string>, { member }: WatcherAccount) {
  const { base, name, parent, project, labels } = place;
  const closed = { uniformBucketLevelAccess: true, publicAccessPrevention: "enforced" };
  const args = { project, name, location, labels, ...closed, forceDestroy: true };
  const moves = { replaceOnChanges: ["project"], deleteBeforeReplace: true };
  const bucket = new (buckets().Bucket)(`${base}-bucket`, args, { ...disposable(parent), ...moves });
  const role = { bucket: bucket.name, member, role: WATCHER_ROLES.bucket };
  return { bucket, grant: new (bucketMembers().BucketIAMMember)(`${base}-bucket-access`, role, disposable(parent)) };
}

/** Says its price and its limits in the preview, and gives the price. */
function announce(watcher: pulumi.Resource, { machineType, externalIp, deadline }: WatcherPlan, budgetUsd?: number) {
  const { monthlyUsd } = WATCHER_DISK;
  const machine = WATCHER_MACHINES[machineType]?.usd;
  const usd = machine && machine + monthlyUsd / HOURS_IN_MONTH + (externalIp ? ADDRESS_USD : 0);
  const price = usd ? `about ${dollars(usd)} an hour while it is on` : "price unknown";
  const budget = budgetUsd ? ` It gives the slices back when the run has cost ${dollars(budgetUsd)}.` : "";
  // A length of time may count from an earlier deploy.
  const end = deadline && /^\d{4}-/.test(deadline.typed) ? ` It brings nothing back after ${deadline.at}.` : "";
  void tell.info(`One ${machineType}, ${price}, and $${monthlyUsd} a month while it is off.${budget}${end}`, watcher);
  return usd && Math.round(usd * 1000) / 1000;
}
