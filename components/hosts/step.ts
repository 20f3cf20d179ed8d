import { Command } from "@pulumi/command/remote";
import * as pulumi from "@pulumi/pulumi";
import type { OwnCommands } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { InputError } from "../../catalog/problems";
import { deathOf, whatIsLeft } from "../../lifecycle/slices/failure-report";
import { AGENT_COMMAND, bundleFor } from "../../remote/bundle";
import { leaderOf } from "../../remote/dial";
import { agentInput, readReport, sshPort, type Bastion, type Login, type StepRequest } from "../../remote/request";
import { deliverAgent } from "../../remote/run-agent";
import type { StepName, Steps } from "../../remote/steps";
import { disposable } from "../common/component";
import type { Given } from "../common/given";
import { hooksFor, whenKnown } from "../common/hooks";
import { incarnationOf, loginOf, unpinned, type SliceAccess } from "./access";
import { IapPort, LOOPBACK } from "./iap-port";
import { countInDeploy } from "./progress";
import { secretsAmong } from "./secrets";
import { commandsFor, nodesOf, reportFailure } from "./step-failure";

export interface StepArgs<Name extends StepName = StepName> {
  readonly access: SliceAccess;
  readonly step: Name;
  /** What a failure calls it, as in "The install failed on...". */
  readonly title: string;
  readonly args: Given<Steps[Name]["args"]>;
  /** The user's arguments as typed. The step runs again when they or the incarnation change, and at no other time. */
  readonly triggers: pulumi.Inputs;
  /** Set for a step whose result outlives the hosts. */
  readonly anyIncarnation?: boolean;
  readonly timeoutSeconds: number;
  /** Values that the agent must never print, if they are secrets. */
  readonly sensitive?: readonly unknown[];
  /** What its advice tells the user to type, beside the commands about its slice. */
  readonly commands?: OwnCommands;
  readonly after?: readonly pulumi.Resource[];
  /** Steps whose `--replace` runs this one again too. */
  readonly replaceWith?: pulumi.Resource[];
  /** Hears the report of a run that has just succeeded. */
  readonly onReport?: (report: Steps[Name]["report"]) => Promise<void>;
}

export interface Step<Report> {
  readonly resource: pulumi.Resource;
  /** Undefined when nothing ran: on a parked slice, and under mocks. */
  readonly report: pulumi.Output<Report | undefined>;
}

/** One remote Command on worker 0, where the agent runs it on every host at once. */
export function step<Name extends StepName>(
  name: string,
  parent: pulumi.Resource,
  args: StepArgs<Name>,
): Step<Steps[Name]["report"]> {
  const { access, onReport } = args;
  const options = {
    ...disposable(parent),
    dependsOn: [...(args.after ?? [])],
    // With the old one gone first, a failed step runs again even if the change is then reverted. A result that outlives
    // the hosts must outlive a failure too.
    deleteBeforeReplace: !args.anyIncarnation,
    // A new address or a new release of this package is no reason to run. A replacement still gets fresh values.
    ignoreChanges: ["connection", "stdin", "create"],
  };
  const constants = { logging: "stderr", addPreviousOutputInEnv: false } as const;
  if (access.slices === 0) {
    const parked = { ...constants, connection: { host: "parked" }, triggers: ["parked"] };
    const resource = new Command(name, parked, { ...options, ignoreChanges: [...options.ignoreChanges, "triggers"] });
    return { resource, report: pulumi.output(undefined) };
  }

  const login = loginOf(access);
  const commands = { ...commandsFor(access), ...args.commands };
  const stdin = pulumi
    .all([login, pulumi.output<unknown>(args.args), secretsAmong(args.sensitive ?? [])])
    .apply(([known, values, secrets]) =>
      agentInput(bundleFor("loader"), known as Login, {
        step: args.step,
        title: args.title,
        timeoutSeconds: args.timeoutSeconds,
        args: values as StepRequest["args"],
        secrets,
        commands,
      }),
    );
  const triggers = [args.anyIncarnation ? args.triggers : { incarnation: incarnationOf(access), ...args.triggers }];
  const iapPort = access.iap && new IapPort();
  const hooks = hooksFor(name, {
    async beforeCreate() {
      await prepareLeader(access, login, args.title);
      await iapPort?.open((await whenKnown(login)) as Login);
    },
    afterCreate:
      (iapPort || onReport) &&
      (async ({ stdout }) => {
        iapPort?.close();
        await onReport?.(readReport(String(stdout)));
      }),
    onError(error) {
      iapPort?.close();
      return reportFailure(error, args.title, access, parent);
    },
  });
  const connection = login.apply(async (known) => ({
    ...connectionOf(known),
    ...(iapPort && { host: LOOPBACK, port: await iapPort.number }),
  }));
  // `Ready` sees to a change of user, but an access that was written by hand has none.
  const replacementTrigger = access.nodes || args.anyIncarnation ? undefined : access.user;
  const inputs = { ...constants, connection, create: AGENT_COMMAND, stdin, triggers };
  const resource = new Command(name, inputs, { ...options, hooks, replacementTrigger, replaceWith: args.replaceWith });
  const madeFor = resource.triggers.apply((saved) => (saved?.[0] as { incarnation?: string } | undefined)?.incarnation);
  if (!args.anyIncarnation) countInDeploy(access, resource, madeFor);
  return {
    resource,
    report: resource.stdout.apply((stdout) => (stdout ? readReport<Steps[Name]["report"]>(stdout) : undefined)),
  };
}

/** Built field by field: on a field that it does not know, the provider prints them all, the key included. */
function connectionOf(login: Login) {
  const fields = ({ host, user, port, privateKey, hostKey }: Bastion) => ({ host, user, port, privateKey, hostKey });
  const proxy = login.bastion && fields({ ...login.bastion, port: login.bastion.port ?? sshPort(login) });
  return { ...fields(leaderOf(login)), proxy };
}

/** The provider hangs on a host that stays silent, and names no host when it gives up. So we log in first. */
async function prepareLeader(access: SliceAccess, login: pulumi.Output<Login>, title: string): Promise<void> {
  const known = (await whenKnown(login)) as Login;
  const worker = known.hosts.findIndex((host) => !host.hostKey);
  if (worker >= 0 && access.pinHostKeys !== false) throw new InputError([unpinned(worker)]);
  await deliverAgent(known, title).catch(async (error: unknown) => {
    const nodes = await nodesOf(access);
    const [death] = (await Promise.all(nodes.map(deathOf))).filter(Boolean);
    const left = await Promise.all(nodes.map(whatIsLeft));
    throw (death ?? Failure.from(error)).with({ remains: left.join("\n") });
  });
}
