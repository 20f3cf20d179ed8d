import * as pulumi from "@pulumi/pulumi";
import { IN_GENERAL, ownCommand } from "../../catalog/commands";
import type { Problems } from "../../catalog/problems";
import { readImage } from "../../inputs/container-image";
import { withDefaults } from "../../inputs/declaration";
import { isPending } from "../../inputs/pending";
import { asksToReplace, isTargeted } from "../../lifecycle/common/engine";
import { MARGIN_SECONDS } from "../../remote/auto-release";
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
 * Removing it from the program stops it. A change to `readiness`, `maxRestarts`, `restartExitCodes` or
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
    const { maxRestarts, timeLimitSeconds, logDirectory } = args;
    const { workers, image, readiness, restartExitCodes } = planned.plan;
    const background = args.background || undefined;
    const own = safeName(name);
    void warnOfSecretWords(this, command);
    const job = { ...jobOf(args, undefined), ...commandOf(command), image, logDirectory };
    const limits = { maxRestarts, restartExitCodes, timeLimitSeconds };
    const service = { job, workers, stopSeconds, restartOn, readiness, ...limits, background };
    const again = asksToReplace(`${name}-service`);
    const ending = declareEnding(name, this, access, service, again);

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
        ...{ run: ending.run, done: ending.done, log: ending.log, again, staying, listed: opening().isOpen },
        ranSeconds: ending.ranSeconds,
        mounts: access.mounts ?? [],
        publish: access.nodes && PUBLISHING,
      },
      // The device check restarts it in a new release. The step then only waits for it to be ready.
      triggers: { ...service, release: access.runtime?.release, token: triggerFrom(cleanup) },
      timeoutSeconds: seconds + stopSeconds + SETUP_SECONDS,
      sensitive: [...sensitiveIn(args), ...[command ?? []].flat()],
      commands: { [IN_GENERAL.logs]: [ownCommand(stackToType(), "logs", name)] },
      after: cleanup && [cleanup],
      onReport: async (given) => void (report = given),
    });
    noticeRestart(name, this, access, service, resource);
    announcePlan(name, this, access, { ending, again, background, saved });
    const place = { token: cleanup?.token, run: ending.run, workers, group: access.group };
    announceService(name, this, access, place, { resource, reportOfThisRun: () => report });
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
  const program = planProgram(problems, args, {
    hasEntrypoint: Boolean(image) || problems.hasRefused("image"),
    hosts: hostCount(args.access),
    running: workers,
    timeout: { argument: "timeoutSeconds", seconds: timeoutSeconds },
  });
  return {
    ...program,
    workers,
    image: image === undefined || isPending(image) ? image : readImage(problems, "image", image),
  };
}
