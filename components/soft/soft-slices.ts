import * as pulumi from "@pulumi/pulumi";
import type { Problems } from "../../catalog/problems";
import type { Shape, Slice } from "../../catalog/shapes";
import { groupWorkers, placeAt, placesIn, planCut, softSliceVariables, type Cut } from "../../catalog/soft-slices";
import { checkInput } from "../../inputs/user-error";
import { checkArgs, expectationOf } from "../../remote/check";
import { unproven, type DeviceReport } from "../../remote/report";
import type { Host } from "../../remote/request";
import { planComponent, TpuComponent } from "../common/component";
import { incarnationOf, readAccess, type SliceAccess } from "../hosts/access";
import { behind, warnAbout } from "../hosts/check";
import { step } from "../hosts/step";
import { readVerify, verifyArgs, type VerifyOptions } from "../hosts/verify";
import { safeName } from "../common/names";
import { Barrier } from "../common/barrier";
import { activationOf } from "../runtime/tpu-runtime";

export interface SoftSlicesArgs {
  readonly access: SliceAccess;
  /** What each group is to be, such as `"v4-16"`: one host or more. Give a shape to choose among a type's topologies. */
  readonly into: string | Shape;
  /**
   * The proof of the groups. Measuring where the hosts sit needs free chips whatever this says.
   * @default the check is on
   */
  readonly verify?: VerifyOptions;
  /**
   * Values whose change proves the groups again, such as a TpuVm's `lock`. A new incarnation always does.
   * @default none
   */
  readonly triggers?: readonly pulumi.Input<unknown>[];
}

/** One group of physical neighbours. */
export interface SoftSlice {
  /** Its hosts' numbers in the whole slice. */
  readonly workers: pulumi.Output<number[]>;
  /** Their internal addresses, in the same order. */
  readonly hosts: pulumi.Output<string[]>;
  /** Their variables, in the same order. */
  readonly env: pulumi.Output<Record<string, string>[]>;
  /** The shell command that enters the group on any of its hosts. */
  readonly activate: string;
  /** The group as a slice of its own. What uses it waits until it is proven. */
  readonly access: SliceAccess;
  readonly devices: pulumi.Output<DeviceReport>;
}

/**
 * Cuts a slice into groups of neighbouring hosts that each behave as a smaller slice, and proves every group. A shell
 * that has not entered a group still has the whole slice. It costs nothing more than the slice.
 */
export class SoftSlices extends TpuComponent {
  /** What each group came to. */
  readonly shape: Slice;
  /** In the order of their lowest workers. */
  readonly groups: readonly SoftSlice[];

  constructor(name: string, args: SoftSlicesArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("SoftSlices", name, args, planSoftSlices);
    args = planned.args;
    const { cut, verify } = planned.plan;
    super(planned, { into: args.into, verify: args.verify }, opts);
    const { access } = args;
    const { part } = cut;
    const { enabled, timeoutSeconds } = verify;
    const { name: runtime, framework } = access.runtime ?? {};
    const file = safeName(name);
    this.shape = part;

    const { workers, after } = measure(name, this, access, cut, timeoutSeconds);
    const members = pulumi.all([workers, pulumi.output(access.hosts)]).apply(([groups, hosts]) => {
      return groups.map((group) => place(part, group, hosts as Host[]));
    });
    const everyHost = members.apply((groups) => groups.flat().sort((a, b) => a.worker - b.worker));
    const proofArgs = checkArgs({ expect: expectationOf(part), framework, runtime, ...verifyArgs(verify) });
    const proof = step(`${name}-check`, this, {
      access: { ...access, incarnation: incarnationOf(access), hosts: everyHost.apply(hostsOf) },
      step: "soft",
      title: "The check of the soft slices",
      args: { ...proofArgs, name: file, groups: workers },
      triggers: { into: part.topology, runtime, verify: verifyArgs(verify), triggers: args.triggers },
      timeoutSeconds,
      after,
    });
    const reports = warnAbout(proof, enabled, this);
    const barrier = new Barrier(`${name}-proven`, [proof.resource], this);

    const enter = [...(runtime ? [activationOf(runtime)] : []), `. ~/.pulumi-tpu/soft/${file}.env`];
    this.groups = Array.from({ length: cut.groups }, (_, index) => {
      const own = members.apply((groups) => groups[index] ?? []);
      const incarnation = pulumi.interpolate`${incarnationOf(access)}/${part.topology}/${index}`;
      const why = access.slices === 0 ? "The slice is parked." : "The check has not run.";
      return {
        workers: barrier.hold(own.apply((all) => all.map(({ worker }) => worker))),
        hosts: barrier.hold(own.apply((all) => all.map(({ host }) => host.address))),
        env: barrier.hold(own.apply((all) => all.map(({ host }) => host.env))),
        activate: enter.join(" && "),
        access: behind(barrier, {
          ...access,
          shape: part,
          hosts: own.apply(hostsOf),
          incarnation,
          group: `${file}/${index}`,
        }),
        devices: reports.apply((all) => all?.[index] ?? unproven(why)),
      };
    });
    this.registerOutputs({
      groups: this.groups.map(({ workers, hosts, env, activate }) => ({ workers, hosts, env, activate })),
    });
  }
}

function planSoftSlices(problems: Problems, args: SoftSlicesArgs) {
  const { access } = args;
  const whole = readAccess(problems, access);
  if (access?.hosts && !access.shape)
    problems.add('access has no shape; add one, such as { acceleratorType: "v4-32" }.');
  if ((access?.slices ?? 1) > 1) problems.add(`access joins ${access.slices} slices; give one, with multislice off.`);
  const cut = whole && problems.attempt(() => planCut(whole, args.into));
  const verify = readVerify(problems, args.verify, { framework: args.access?.runtime?.framework });
  return cut && { cut, verify };
}

/** The workers of each group. Declares `<name>-measure`, unless the groups are the same wherever the hosts sit. */
function measure(name: string, parent: pulumi.Resource, access: SliceAccess, cut: Cut, timeoutSeconds: number) {
  const inOrder = groupWorkers(cut, placesIn(cut.whole));
  if (cut.part.hosts === 1 || cut.groups === 1) return { workers: pulumi.output(inOrder), after: [] };
  const { name: runtime, framework } = access.runtime ?? {};
  const { resource, report } = step(`${name}-measure`, parent, {
    access,
    step: "check",
    title: "Measuring where the hosts sit",
    args: checkArgs({ expect: expectationOf(cut.whole), framework, runtime }),
    triggers: {},
    timeoutSeconds,
  });
  const workers = report.apply((found) => {
    const places = found?.hosts.map(({ position = "?" }) => placeAt(position, cut.whole));
    return checkInput(`SoftSlices "${name}"`, () => (places ? groupWorkers(cut, places) : inOrder));
  });
  return { workers, after: [resource] };
}

interface Member {
  readonly worker: number;
  readonly host: Host & { readonly env: Record<string, string> };
}

/** A parked slice has no hosts, and so its groups have no members. */
function place(part: Slice, workers: readonly number[], hosts: readonly Host[]): Member[] {
  const present = workers.flatMap((worker) => (hosts[worker] ? [{ worker, host: hosts[worker] }] : []));
  const addresses = present.map(({ host }) => host.address);
  return present.map(({ worker, host }, index) => ({
    worker,
    host: { ...host, env: { ...host.env, ...softSliceVariables(part, addresses, index) } },
  }));
}

function hostsOf(members: readonly Member[]): Host[] {
  return members.map(({ host }) => host);
}
