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
import {
  checkHostPath,
  checkScript,
  hostCount,
  jobOf,
  planJob,
  sensitiveIn,
  sliceOf,
  warnOfSecretWords,
  type JobArgs,
} from "./job";
import { Cleanup, Ownership, triggerFrom } from "./owner";
import { planReadiness, type Readiness } from "./readiness";
import { announcePlan, announceService, noticeRestart } from "./service-news";
import { declareEnding } from "./service-version";

export interface SliceServiceArgs extends JobArgs {
  /**
   * The program and its arguments, which no shell reads. Text is run as a bash script.
   * @default none; with `image`, the image's own. A list is then passed to its entrypoint, as `docker run` does
   * @format words
   * @example ["python", "train.py"]
   * @needsValue
   */
  readonly command?: pulumi.Input<string> | readonly pulumi.Input<string>[];
  /**
   * A container to run in, with the flags that TPUs need. It sees the home folder and every `SliceMount`.
   * @default the access's runtime
   * @needsValue
   */
  readonly image?: pulumi.Input<string>;
  /**
   * What the deploy waits for. A crash before then fails it, and a program that has succeeded is ready.
   * @default in a runtime, that it has held the chips for ten seconds or run for a minute; without one, five seconds
   */
  readonly readiness?: Readiness;
  /**
   * How often it is started again after a crash, before it has failed. Changing this restarts nothing.
   * @default no limit
   */
  readonly maxRestarts?: number;
  /**
   * Exit codes that mean "start me again", as after a last save. They count as no crash, unless they come at once, time
   * after time. Changing this restarts nothing.
   * @default [143], with which SIGTERM ends a program
   * @example [143, 75]
   */
  readonly restartExitCodes?: readonly number[];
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
   * Values whose change restarts the service, such as the `hash` of a `SliceFiles`.
   * @default none: new code is picked up at the next start
   */
  readonly restartOn?: readonly pulumi.Input<unknown>[];
  /**
   * How long the program has to save its work between SIGTERM and SIGKILL. An hour at most.
   * @default 30
   * @maximum 3600
   */
  readonly stopSeconds?: number;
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
 * on every host, unasked, is done, also on a new slice. After a crash on any host it starts again on all of them, ever more slowly. Removing it from the program stops it.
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
    const { maxRestarts, logDirectory } = args;
    const { workers, image, readiness, restartExitCodes } = planned.plan;
    const background = args.background || undefined;
    const own = safeName(name);
    void warnOfSecretWords(this, command);
    const words = Array.isArray(command) ? command.map((word) => pulumi.output(word).apply(String)) : undefined;
    const script = words ? undefined : (command as pulumi.Input<string> | undefined);
    const job = { ...jobOf({ ...args, script }, undefined), command: words, image, logDirectory };
    const service = { job, workers, stopSeconds, restartOn, readiness, maxRestarts, restartExitCodes, background };
    const again = asksToReplace(`${name}-service`);
    const ending = declareEnding(name, this, access, service, again);

    const ownership = new Ownership("SliceService", name, this, access);
    // As it depends on all that the job does, a job that moves is stopped only once its new place is ready.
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

/** Exit 0 is success, so it cannot also ask for a restart. */
function readExitCodes(problems: Problems, typed: readonly number[]): number[] {
  const codes = typed.flatMap((code, at) => problems.count(`restartExitCodes[${at}]`, code ?? 1, 1, 255) ?? []);
  return [...new Set(codes)].sort((a, b) => a - b);
}

function planService(problems: Problems, args: SliceServiceArgs) {
  const { command, image, restartOn = [] } = args;
  if (command === undefined || (Array.isArray(command) && command.length === 0)) {
    if (!image && !problems.hasRefused("command", "image"))
      problems.add('command is missing; give one such as ["python", "train.py"], or an image.');
  } else if (!Array.isArray(command)) checkScript(problems, command, "command");
  if (!Array.isArray(restartOn)) problems.add("restartOn is not a list; write it like [code.hash].");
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
  const around = { running: workers, hosts: hostCount(args.access), timeoutSeconds };
  return {
    workers,
    restartExitCodes: args.restartExitCodes && readExitCodes(problems, args.restartExitCodes),
    image: image === undefined || isPending(image) ? image : readImage(problems, "image", image),
    readiness: args.readiness && planReadiness(problems, args.readiness, around),
  };
}
