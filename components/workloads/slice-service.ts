import * as pulumi from "@pulumi/pulumi";
import { IN_GENERAL, ownCommand } from "../../catalog/commands";
import { Problems } from "../../catalog/problems";
import { resolveSlice, type Shape } from "../../catalog/shapes";
import { readImage } from "../../inputs/container-image";
import { withDefaults } from "../../inputs/declaration";
import { isPending } from "../../inputs/pending";
import { asksToReplace, isTargeted } from "../../lifecycle/common/engine";
import { MARGIN_SECONDS } from "../../remote/auto-release";
import { expectationOf } from "../../remote/check";
import { PUBLISHING } from "../../remote/health";
import { isPlugin } from "../../state/lifecycle-types";
import type { ServiceReport } from "../../remote/steps";
import { planComponent, TpuComponent } from "../common/component";
import { Declared, opening } from "../common/declared";
import type { SliceAccess } from "../hosts/access";
import { behind } from "../hosts/check";
import { step } from "../hosts/step";
import { safeName, stackToType } from "../common/names";
import { Barrier } from "../common/barrier";
import { checkHostPath, hostCount, jobOf, planJob, sensitiveIn, sliceOf, type JobArgs } from "./job";
import { Cleanup, Ownership, triggerFrom } from "./owner";
import { commandOf, planProgram, warnOfSecretWords, type ProgramArgs } from "./program";
import { announcePlan, announceService, noticeRestart } from "./service-news";
import { declareEnding } from "./service-version";
import { lineUp, type Rival } from "./turns";

export interface SliceServiceArgs extends JobArgs, ProgramArgs {
  /**
   * A container to run in, with the flags that TPUs need. It sees the home folder and every `SliceMount`.
   * @default the access's runtime
   * @needsValue
   */
  readonly image?: pulumi.Input<string>;
  /**
   * Set for a helper such as TensorBoard, which neither `autoRelease` nor `watch` waits for. Changing this restarts nothing.
   * @default false
   */
  readonly background?: boolean;
  /**
   * Set to run it after the slice's earlier services that have this too, one at a time. One that fails holds up neither the
   * rest nor the deploy.
   * @default false
   */
  readonly takeTurns?: boolean;
  /**
   * A folder on a `SliceMount`, such as its `path`, in which a copy of the log outlives the slice.
   * @default none: the log is lost with the hosts
   */
  readonly logDirectory?: pulumi.Input<string>;
  /**
   * How long the deploy waits for the service to be ready.
   * @default 600
   * @minimum 1
   */
  readonly timeoutSeconds?: number;
}

/** For connecting and for pulling an image. */
const SETUP_SECONDS = 1800;

/** For the whole stack, as two accesses may lead to the same hosts. */
const services = new Declared<string>();

/**
 * Keeps a training job or a server running under systemd, past the deploy and past a reboot. A job that exits with 0
 * on every host, unasked, is done, also on a new slice. After a crash on any host it starts again on all of them, ever more slowly.
 * Removing it from the program stops it. A change to `readiness`, `progress`, `maxRestarts`, `restartExitCodes` or
 * `timeLimitSeconds` restarts nothing.
 */
export class SliceService extends TpuComponent {
  /** Its name for `systemctl`. */
  readonly unit: string;
  /** Its output on each host. Four older files of 50 MiB are kept beside it. */
  readonly log: string;
  /** The same access, for what must wait until the service is ready. */
  readonly access: SliceAccess;

  constructor(name: string, args: SliceServiceArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("SliceService", name, args, planService);
    super(planned, {}, opts);
    args = planned.args;
    const { access, command, restartOn, stopSeconds, timeoutSeconds: seconds } = withDefaults("SliceServiceArgs", args);
    const { workers, image, readiness, progress, restartExitCodes, expect } = planned.plan;
    const [background, takesTurns] = [args.background || undefined, args.takeTurns || undefined];
    // A job that started again for ever would hold up the rest.
    const { maxRestarts = takesTurns && 0, timeLimitSeconds, logDirectory } = args;
    const own = safeName(name);
    void warnOfSecretWords(this, command);
    const job = { ...jobOf(args, undefined), ...commandOf(command), image, logDirectory };
    const limits = { maxRestarts, restartExitCodes, timeLimitSeconds, progress };
    const service = { job, workers, stopSeconds, restartOn, readiness, ...limits, background };
    const again = asksToReplace(`${name}-service`);
    const ending = declareEnding(name, this, access, { ...service, takesTurns }, again);
    const rival: Rival = { name, group: access.group, workers, takesTurns };
    const { turn, before } = background ? {} : lineUp(this, access, rival);

    const ownership = new Ownership("SliceService", name, this, access);
    // The cleanup depends on all that the job needs, so that a job that moves is stopped only once its new place is ready.
    const inputs = {
      ...ownership.inputs,
      workers,
      after: pulumi.all([pulumi.output(job), ending.urn]).apply(() => true),
    };
    const cleanup = access.slices === 0 ? undefined : new Cleanup(`${name}-cleanup`, inputs, this);
    const names = services.at();
    names.push(own);
    const staying = cleanup?.token.apply(() => (isPlugin() || isTargeted() ? undefined : names));
    let report: ServiceReport | undefined;
    const { resource, report: saved } = step(`${name}-service`, this, {
      access,
      step: "service",
      title: `The service "${name}"`,
      args: {
        ...service,
        name: own,
        seconds,
        owner: cleanup && ownership.ownerFrom(cleanup),
        ...{
          turn,
          expect,
          left: pulumi.all([ending.done, ending.aside]).apply(([done, aside]) => (done ? "done" : aside)),
        },
        ...{ run: ending.run, log: ending.log, again, staying, listed: opening().isOpen },
        ranSeconds: ending.ranSeconds,
        mounts: access.mounts ?? [],
        publish: access.nodes && PUBLISHING,
      },
      // The device check restarts it in a new release. The step then only waits for it to be ready.
      triggers: {
        ...service,
        release: access.runtime?.release,
        token: triggerFrom(cleanup),
        // The plugin hears of services in an order that can change from one run to the next.
        turn: isPlugin() ? takesTurns : turn,
      },
      timeoutSeconds: seconds + stopSeconds + SETUP_SECONDS,
      sensitive: [...sensitiveIn(args), ...[command ?? []].flat()],
      commands: { [IN_GENERAL.logs]: [ownCommand(stackToType(), "logs", name)] },
      after: [cleanup ?? [], before ?? []].flat(),
      onReport: async (given) => void (report = given),
    });
    rival.step = resource;
    noticeRestart(name, this, access, service, resource);
    announcePlan(name, this, access, { ending, again, background, saved });
    const place = { token: cleanup?.token, run: ending.run, workers, group: access.group };
    announceService(name, this, access, place, { resource, reportOfThisRun: () => report, takesTurns });
    this.unit = `pulumi-tpu-${own}.service`;
    this.log = `~/.pulumi-tpu/services/${own}/log`;
    this.access = behind(new Barrier(`${name}-started`, [resource], this), access);
    const keptLog = logDirectory && pulumi.output(logDirectory).apply((folder) => folder && `${folder}/${own}`);
    this.registerOutputs({ unit: this.unit, log: this.log, keptLog, slice: sliceOf(access) });
  }
}

function planService(problems: Problems, args: SliceServiceArgs) {
  const { image } = args;
  checkHostPath(problems, "logDirectory", args.logDirectory);
  const workers = planJob(problems, args);
  const { timeoutSeconds, stopSeconds } = withDefaults("SliceServiceArgs", args);
  const { limitSeconds = Infinity } = args.access;
  if (stopSeconds + MARGIN_SECONDS >= limitSeconds) {
    problems.add(
      `stopSeconds ${stopSeconds} would end the slice at once: its jobs are stopped that long, and a minute, before ` +
        `Google's limit of ${limitSeconds} s. Lower it, or raise autoRelease.afterSeconds.`,
    );
  }
  if (args.takeTurns && args.background) problems.add("takeTurns and background do not go together; remove one.");
  if (args.takeTurns && workers && workers.length !== hostCount(args.access))
    problems.add("takeTurns is for jobs on all of a slice's hosts; remove workers, or cut the slice with SoftSlices.");
  const slice = args.access.shape && new Problems().attempt(() => resolveSlice(args.access.shape as Shape));
  const program = planProgram(problems, args, {
    noticeSeconds: args.access.noticeSeconds,
    stopSeconds: args.stopSeconds,
    hasEntrypoint: Boolean(image) || problems.hasRefused("image"),
    hosts: hostCount(args.access),
    running: workers,
    timeout: { argument: "timeoutSeconds", seconds: timeoutSeconds },
  });
  return {
    ...program,
    workers,
    expect: slice && expectationOf(slice, args.access.slices),
    image: image === undefined || isPending(image) ? image : readImage(problems, "image", image),
  };
}
