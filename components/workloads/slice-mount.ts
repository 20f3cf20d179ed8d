import type { Bucket } from "@pulumi/gcp/storage/bucket";
import * as pulumi from "@pulumi/pulumi";
import { replaceCommand } from "../../catalog/commands";
import { GCSFUSE } from "../../catalog/storage";
import { diskPath } from "../../google/disks";
import { readBucket } from "../../inputs/buckets";
import { checkInput } from "../../inputs/user-error";
import type { PlacedInputs } from "../../lifecycle/hosts/placed";
import { asksToReplace } from "../../lifecycle/common/engine";
import { isOverridden } from "../../lifecycle/common/guards";
import type { StorageProps } from "../../lifecycle/hosts/storage-check";
import type { MountArgs } from "../../remote/steps";
import { planComponent, TpuComponent } from "../common/component";
import type { SliceAccess } from "../hosts/access";
import { behind } from "../hosts/check";
import { step, type StepArgs } from "../hosts/step";
import { disks } from "../common/libraries";
import { safeName, stackName, stackToType } from "../common/names";
import { orElse, valueOf } from "../common/outputs";
import { Barrier } from "../common/barrier";
import type { GivenFields } from "../common/given";
import { markOf, Notice } from "../common/notice";
import { Retention } from "../common/retention";
import { resourcesBehind } from "../common/sdk";
import { tell } from "../common/tell";
import { pathToOutput, sliceOf } from "./job";
import { planMount, type SliceMountArgs } from "./mount-plan";
import { declareOwnDisk } from "./own-disks";
import { Cleanup, Ownership, triggerFrom } from "./owner";
import { Attachment, StorageCheck } from "./storage";

type Plan = ReturnType<typeof planMount>;
/** What a disk or a bucket adds to the step. */
type MountSource = Pick<StepArgs, "triggers"> & {
  readonly args: GivenFields<Pick<MountArgs, "bucket" | "gcsfuse" | "disks" | "wasAttached" | "madeDisk">>;
  /** Undefined on a parked slice. */
  readonly holder?: Cleanup | Attachment;
  readonly id?: pulumi.Output<string>;
  /** For a disk that the mount has made: declares what keeps an edit from deleting it. */
  readonly guard?: (after: pulumi.Resource) => void;
};

/** A service that uses the old mount may take an hour to stop. */
const TIMEOUT_SECONDS = 1800 + 3600;

/**
 * Mounts a data disk or a bucket on every host, also after a reboot. A disk that it makes outlives a replaced or parked
 * slice, and bills until the stack is destroyed. An edit that would delete it is refused, and `protect` and `retainOnDelete` apply to it.
 */
export class SliceMount extends TpuComponent {
  /** Where it is on the hosts. What uses it waits until it is mounted. */
  readonly path: pulumi.Output<string>;
  /** The disk's full name, for another mount. Undefined for a bucket. */
  readonly diskId?: pulumi.Output<string>;
  /** The same access, for what must wait until it is mounted. */
  readonly access: SliceAccess;

  constructor(name: string, args: SliceMountArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("SliceMount", name, args, planMount);
    super(planned, {}, opts);
    args = planned.args;
    const { plan } = planned;
    const { access, bucket } = args;
    const path = orElse(args.path, `/mnt/${safeName(name)}`);
    const ownership = new Ownership("SliceMount", name, this, access);
    const inputs = { ...ownership.inputs, path };
    const { holder, ...source } =
      bucket === undefined
        ? declareDisk(name, this, args, plan, inputs)
        : declareBucket(name, this, access, bucket, inputs);
    const owner = holder && ownership.ownerFrom(holder);
    const { resource, report } = step(`${name}-mount`, this, {
      access,
      step: "mount",
      title: `The mount "${name}"`,
      args: {
        name: safeName(name),
        path,
        readOnly: plan.readOnly,
        owner,
        evenInUse: isOverridden("in-use"),
        again: asksToReplace(`${name}-mount`),
        ...source.args,
      },
      triggers: { path, readOnly: plan.readOnly, ...source.triggers, token: triggerFrom(holder) },
      timeoutSeconds: TIMEOUT_SECONDS,
      after: holder && [holder],
    });
    const mounted = new Barrier(`${name}-mounted`, [resource], this);
    if (bucket !== undefined) report.apply((found) => found && !found.tuned && void warnOfOldOptions(name, this));
    // The guard depends on the mount, so that its refusal comes before a job is stopped or the disk is unmounted.
    source.guard?.(mounted);
    const marks: Record<string, pulumi.Input<string>> = holder
      ? { source: markOf([source.args.bucket, source.id, plan.readOnly]) }
      : {};
    const warning = `Jobs that use the mount "${name}" will restart, as it is mounted again.`;
    new Notice(name, marks, () => holder && warning, this, resource);
    this.path = mounted.hold(pathToOutput(path, holder?.inherited));
    this.diskId = source.id;
    this.access = behind(mounted, { ...access, mounts: [...(access.mounts ?? []), safeName(name)] });
    this.registerOutputs({ path: this.path, diskId: this.diskId, bucket: source.args.bucket, slice: sliceOf(access) });
  }
}

function warnOfOldOptions(name: string, parent: pulumi.Resource): Promise<void> {
  const now = replaceCommand(stackToType(), `${name}-mount`);
  return tell.warn(
    `An earlier release has mounted "${name}", so on most machines a folder in it cannot be renamed, and Orbax cannot ` +
      `finish a checkpoint. The next slice gets today's options.\nTo have them now, which restarts its jobs: ${now}`,
    parent,
  );
}

function checkStorage(name: string, parent: pulumi.Resource, props: GivenFields<StorageProps>): StorageCheck {
  const check = new StorageCheck(`${name}-storage`, props, parent);
  check.warning.apply((warning) => warning && void tell.warn(warning, parent));
  return check;
}

function declareBucket(
  name: string,
  parent: pulumi.Resource,
  access: SliceAccess,
  typed: pulumi.Input<string>,
  inputs: GivenFields<PlacedInputs>,
): MountSource {
  const bucket = pulumi
    .output(typed)
    .apply((known) => checkInput(`SliceMount "${name}"`, (problems) => readBucket(problems, known) ?? ""));
  if (access.site) {
    // The first preview does not know a new bucket's name, but it knows where that will be.
    const [made] = resourcesBehind(typed).filter((one): one is Bucket => "forceDestroy" in one);
    const facts = { source: bucket, stack: stackName(), location: made && valueOf(made.location) };
    checkStorage(name, parent, { ...access.site, ...facts, bucket: bucket.apply((known) => known.split("/")[0]) });
  }
  const holder = access.slices === 0 ? undefined : new Cleanup(`${name}-cleanup`, inputs, parent);
  return { args: { bucket, gcsfuse: GCSFUSE }, triggers: { bucket }, holder };
}

function declareDisk(
  name: string,
  parent: pulumi.Resource,
  { access, disk: typed }: SliceMountArgs,
  plan: Plan,
  inputs: GivenFields<PlacedInputs>,
): MountSource {
  const { own, slice, hosts, readOnly } = plan;
  const { zone, google, borrowed } = access.site as NonNullable<SliceAccess["site"]>;
  const pathOf = (reference: pulumi.Input<string>) =>
    pulumi.all([reference, google.project]).apply(([known, project]) => diskPath(known, project ?? "", zone));
  const existing = own ? undefined : pathOf(typed as pulumi.Input<string>);
  const facts = {
    google,
    zone,
    generation: slice?.generation,
    hosts,
    existing,
    ...(own && { own: { ...own, zone }, diskName: safeName(name) }),
  };
  const check = checkStorage(name, parent, facts);
  const make = () => {
    const args = {
      name: check.diskName.apply(String),
      project: google.project as pulumi.Output<string>,
      zone,
      type: own?.type,
      size: own?.sizeGb,
    };
    const made = new (disks().Disk)(`${name}-disk`, args, { parent, ignoreChanges: ["name"] });
    const path = pathOf(made.name);
    const guard = (after: pulumi.Resource) => {
      const facts = { subject: pulumi.interpolate`The disk "${check.diskName}"`, path, isDisk: true };
      declareOwnDisk(check.diskName, new Retention(`${name}-disk`, parent, made, facts, after).isRetained);
    };
    return { path, guard };
  };
  const { path: disk, guard } = existing ? { path: existing, guard: undefined } : make();
  if (access.slices === 0) return { args: {}, triggers: {}, id: disk, guard };
  const props = {
    ...inputs,
    disk,
    readOnly,
    borrowed,
    sizeGb: own?.sizeGb,
  };
  const attachment = new Attachment(`${name}-attachment`, props, parent, check);
  const triggers = { disk, sizeGb: own?.sizeGb, serial: attachment.serial };
  const args = { disks: attachment.clues, wasAttached: attachment.wasAttached, madeDisk: Boolean(own) };
  return { args, triggers, holder: attachment, id: disk, guard };
}
