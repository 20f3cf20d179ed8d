import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import type { Framework } from "../../catalog/framework-pins";
import { Problems } from "../../catalog/problems";
import { meaningOf } from "../../inputs/packages";
import { withFit } from "../../inputs/resolve-runtime";
import { pinRuntime } from "../../inputs/runtime";
import { readUrl } from "../../inputs/urls";
import type { ResolveRequest } from "../../lifecycle/runtime/resolve";
import { pinsIn } from "../../remote/check";
import type { RuntimeSpec } from "../../remote/steps";
import type { SliceAccess } from "../hosts/access";
import { secretsAmong, sensitiveInUrls, valuesOf, variablesOf } from "../hosts/secrets";
import { step } from "../hosts/step";
import { urnOf, valueOf } from "../common/outputs";
import { Defaults } from "../common/defaults";
import { entryAddress } from "../common/entry-claim";
import { keepSpelling } from "../common/spelling";
import { tell } from "../common/tell";
import { loosened } from "./lock-file";
import { describeChanges, Pins } from "./pins";
import type { RuntimeArgs, RuntimePlan } from "./plan";

/** A runtime resolved to exact versions. It outlives the hosts that resolved it. */
export interface Lock {
  readonly framework: Framework;
  /** A requirements file, or an image with its digest. Empty when nothing ran. */
  readonly text: pulumi.Output<string>;
  /** What the probe must find. */
  readonly versions: pulumi.Output<Record<string, string>>;
  /** What the agent needs to install it. */
  readonly runtime: pulumi.Output<RuntimeSpec>;
  readonly triggers: pulumi.Inputs;
  readonly sensitive: readonly unknown[];
  readonly resource: pulumi.Resource;
}

const TIMEOUT_SECONDS = { resolve: 600, pull: 1800 };

/** What of a runtime a policy may see and state may keep in the clear. */
export function publicPartOf(runtime: RuntimeArgs | false | undefined): object | false {
  const { env, indexUrl, extraIndexUrls, findLinks, packages, ...rest } = runtime || {};
  const shown = (packages ?? []).map((requirement) => requirement.replace(/\w+:\/\/\S+/, withoutPassword));
  return runtime === false ? false : { ...rest, packages: shown };
}

/** A new password is no reason to resolve again, and state is no place for it. */
function withoutPassword(url: string): string {
  return readUrl(url).bare;
}

/** A lock before its hosts exist. */
export interface PreparedLock {
  /** Settles once this machine has resolved the runtime, or has left that to worker 0. */
  readonly resolving: Promise<unknown>;
  /** Declares `<name>-lock`. */
  on(access: SliceAccess): Lock;
}

/**
 * Declares what keeps a runtime's default version, its spelling and its pins as last deployed. With `hosts`, which
 * describes a slice that is still to be made, this machine resolves it first.
 */
export function prepareLock(
  name: string,
  parent: pulumi.Resource,
  plan: RuntimePlan,
  hosts?: pulumi.Output<Pick<ResolveRequest, "platform" | "hasOwnIndex">>,
): PreparedLock {
  if (plan.image !== undefined)
    return { resolving: Promise.resolve(), on: (access) => lockImage(name, parent, access, plan) };
  const { typed, slice, open, resolved: today } = plan;
  const { framework } = today;
  const named = typed.version === undefined ? undefined : today.version;
  const choice = { named, fallback: today.version, among: open?.map(({ version = "" }) => version) };
  const version = new Defaults(`${name}-version`, { [framework]: choice }, parent).get(framework);
  const { indexUrl, extraIndexUrls = [], findLinks = [], upgrade } = typed;
  const spelling = { libtpu: typed.libtpu, python: typed.python, asOf: typed.asOf, packages: typed.packages };
  const spelled = keepSpelling(`${name}-spelling`, parent, spelling, {
    packages: meaningOf(typed.packages ?? []),
    ...Object.fromEntries(SPELLED.map((key) => [key, typed[key] === undefined ? undefined : (today[key] ?? "")])),
  });
  const fitOf = (version: string) => open?.find((fit) => fit.version === version);
  const fitted = pulumi
    .all([version, spelled])
    .apply(([version, kept]) => withFit({ ...kept, version }, fitOf(version)));
  const resolved = fitted.apply((fit) => {
    const problems = new Problems();
    return problems.settle(pinRuntime(problems, { ...typed, ...fit }, slice));
  });
  const runtime = pulumi
    .all([resolved, variablesOf("runtime.env", plan.env), indexUrl, [...extraIndexUrls]])
    .apply(([known, own, indexUrl, extraIndexUrls]) => {
      const { python, asOf } = known;
      const requirements = known.requirements.flatMap((requirement) => loosened(requirement, plan.unpinned));
      const escaped = (url: string) => readUrl(url).escaped;
      const sources = {
        indexUrl: indexUrl && escaped(indexUrl),
        extraIndexUrls: extraIndexUrls.map(escaped),
        findLinks: known.findLinks.map(escaped),
        ...(plan.ownIndexes?.length && { ownIndexes: plan.ownIndexes }),
      };
      return { python, requirements, asOf, upgrade, env: { ...known.env, ...own }, ...sources, team: plan.team };
    });
  const indexes = pulumi
    .all([indexUrl ?? "", ...extraIndexUrls, ...findLinks])
    .apply((urls) => urls.map(withoutPassword));
  const lockFile = plan.team && digest(plan.team, 12);
  const { libtpu, python, packages, asOf } = fitted;
  const triggers = { framework, version, libtpu, python, packages, indexes, asOf, lockFile, upgrade };
  const sensitive = [...valuesOf(plan.env), ...sensitiveInUrls([indexUrl, ...extraIndexUrls, ...findLinks])];

  const address = entryAddress(`${name}-lock`, "command:remote:Command", parent);
  const secrets = secretsAmong(sensitive);
  const toResolve =
    hosts &&
    pulumi
      .all([hosts, runtime, secrets, triggers])
      .apply(([system, runtime, secrets, triggers]) => ({ ...system, runtime, secrets, triggers }));
  const pins = new Pins(
    `${name}-pins`,
    { address, mark: pulumi.output(triggers).apply((known) => digest(known)), toResolve },
    parent,
  );

  function on(access: SliceAccess): Lock {
    const { resource, report } = step(`${name}-lock`, parent, {
      access,
      step: "lock",
      title: "Resolving the runtime",
      args: pulumi.all([runtime, pins.previous, pins.resolved]).apply(([known, previous, resolved]) => {
        return resolved ? { ...known, resolved } : { ...known, previous };
      }),
      triggers,
      anyIncarnation: true,
      timeoutSeconds: TIMEOUT_SECONDS.resolve,
      sensitive,
      async onReport({ lock }) {
        const before = await valueOf(pins.previous);
        const changes = before && describeChanges(before.lock, lock);
        if (changes) await tell.info(changes, parent);
      },
    });
    const text = report.apply((locked) => locked?.lock ?? "");
    return {
      framework,
      text,
      versions: text.apply((known) => pinsIn(known, framework)),
      runtime: pulumi.all([runtime, report]).apply(([known, locked]) => ({ ...known, python: locked?.python })),
      triggers: { ...triggers, env: plan.env },
      sensitive,
      resource,
    };
  }
  return { resolving: urnOf(pins.urn), on };
}

/** Beside `packages`, the arguments that are among the lock's triggers as they were typed. */
const SPELLED = ["libtpu", "python", "asOf"] as const;

/** Declares `<name>-lock`, which finds the image's digest. An image is held only to the versions that the user named. */
function lockImage(
  name: string,
  parent: pulumi.Resource,
  access: SliceAccess,
  { typed, resolved, image, env: given }: RuntimePlan,
): Lock {
  const { framework, version, libtpu } = resolved;
  const versions: Record<string, string> = {
    ...(typed.version && { [framework]: version }),
    ...(typed.libtpu && libtpu && { libtpu }),
  };
  const { TPU_LIBRARY_PATH: _installed, ...defaults } = resolved.env;
  const env = variablesOf("runtime.env", given).apply((own) => ({ ...defaults, ...own }));
  const { resource, report } = step(`${name}-lock`, parent, {
    access,
    step: "lock",
    title: "Pulling the image",
    args: { image },
    triggers: { image },
    anyIncarnation: true,
    timeoutSeconds: TIMEOUT_SECONDS.pull,
  });
  return {
    framework,
    text: report.apply((locked) => locked?.lock ?? ""),
    versions: pulumi.output(versions),
    runtime: pulumi.output({ image, env }),
    triggers: { image, framework, versions, env: given },
    sensitive: valuesOf(given),
    resource,
  };
}
