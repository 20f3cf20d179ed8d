// `whenDone` must not take a slice whose deploy has failed before its last job. Pulumi tells nobody that a deploy has
// succeeded, so the program counts what it has for the slice, and tells worker 0 once all of that is there.
import * as pulumi from "@pulumi/pulumi";
import { pulumiCommand } from "../../catalog/commands";
import { Failure } from "../../catalog/faults/failure";
import { isTargeted } from "../../lifecycle/common/engine";
import type { Login } from "../../remote/request";
import { runAgent } from "../../remote/run-agent";
import { Declared } from "../common/declared";
import { stackToType } from "../common/names";
import { valueOf } from "../common/outputs";
import { hasEngine, keepAliveFor } from "../common/sdk";
import { tell } from "../common/tell";
import { incarnationOf, loginOf, type SliceAccess } from "./access";

class Progress {
  private open = 0;
  private isWhole = true;
  /** What worker 0 believes. The session that holds `autoRelease` off has told it that a deploy has begun. */
  private isComplete = false;
  private telling = Promise.resolve();

  constructor(
    private readonly access: SliceAccess,
    private readonly owner: pulumi.Resource,
  ) {}

  /** A component may be declared after all others are there, as in the plugin or in an `apply`. */
  async follow(isThere: Promise<boolean>): Promise<void> {
    this.open++;
    void this.tell();
    const arrived = await isThere.catch(() => false);
    this.isWhole &&= arrived;
    this.open--;
    await this.tell();
  }

  private tell(): Promise<void> {
    return (this.telling = this.telling.then(async () => {
      const isComplete = this.open === 0 && this.isWhole;
      if (isComplete === this.isComplete) return;
      this.isComplete = isComplete;
      const login = (await valueOf(loginOf(this.access))) as Login;
      const request = {
        step: "deployed",
        title: "Arming autoRelease",
        args: { isComplete },
        timeoutSeconds: 60,
      } as const;
      await runAgent({ ...login, hosts: login.hosts.slice(0, 1) }, request).catch((error) => this.warn(error));
    }));
  }

  /** A deploy of a part of the stack may have left this slice out because it is dead. */
  private async warn(error: unknown): Promise<void> {
    if (isTargeted()) return;
    const subject = "Worker 0 has not heard that this deploy is complete, so autoRelease.whenDone waits:";
    const fix = `Run \`${pulumiCommand(stackToType(), "up")}\` again.`;
    await tell.warn(Failure.from(error).with({ subject, fix }).message, this.owner);
  }
}

const bySlice = new Declared<Progress>();

/** From here on, what is declared on these hosts counts towards their deploy. */
export function followDeploy(access: SliceAccess, owner: pulumi.Resource): void {
  if (hasEngine() && !pulumi.runtime.isDryRun()) bySlice.at(access.nodes?.[0]).push(new Progress(access, owner));
}

/** Counts a resource that puts something on the hosts. Under `--target` it may be left out, or be that of earlier hosts. */
export function countInDeploy(access: SliceAccess, { id }: pulumi.CustomResource, incarnation: pulumi.Output<unknown>) {
  for (const progress of bySlice.at(access.nodes?.[0])) {
    const known = Promise.all([valueOf(id), valueOf(incarnation), valueOf(incarnationOf(access))]);
    keepAliveFor(progress.follow(known.then(([made, was, is]) => Boolean(made) && was === is)));
  }
}
