import type { Command } from "commander";
import { pulumiCommand } from "../../catalog/commands";
import { askBackend, exportState, readHistory } from "../../state/stack";
import { withDeploy, type DeployState } from "../deploys";
import { EXIT, print } from "../output";
import { STACK_OPTION } from "../reach";
import { StackGoogle } from "../stack-google";
import { readChips } from "./chips";
import { readJobs, readQueues, readRayClusters } from "./gke";
import { readPools } from "./pools";
import type { Context, Note, Status } from "./report";
import { describeStatus } from "./screen";
import { readSlices } from "./slices";
import { readWatcher } from "./watcher";

export function statusCommand(program: Command): void {
  program
    .command("status")
    .summary("show each slice and job of a stack, and what it costs")
    .description(
      "Shows each slice's state, cost and last proof, each service's state and crashes, and GKE's pools, queues, jobs and Ray. " +
        "It needs only a viewer's role, and logs in only to hosts that publish nothing. Exits with 1 if something is wrong.",
    )
    .option(...STACK_OPTION)
    .option("--chips", "also show each chip's duty cycle and memory; on VMs this logs in")
    .option("--json", "print JSON")
    .action(async (options: { stack?: string; chips?: boolean; json?: boolean }) => {
      const { stack } = options;
      const saved = await exportState(stack, false);
      const state = await withDeploy(saved, saved.isDeploying ? await readHistory(stack).catch(() => []) : []);
      const notes = notesOnDeploy(state, stack);
      const chips = options.chips ? [] : undefined;
      const context: Context = { ...state, stack, google: new StackGoogle(state.resources, stack), notes, chips };
      const [vms, pools, queues, ray, jobs] = await Promise.all([
        readSlices(context),
        readPools(context),
        readQueues(context),
        readRayClusters(context),
        readJobs(context),
      ]);
      if (chips) await readChips(context, vms.slices);
      const watcher = await readWatcher(context, vms.slices);
      const status: Status = {
        ...vms,
        pools,
        queues,
        ray,
        jobs,
        watcher,
        chips,
        deploying: state.isDeploying,
        killed: Boolean(state.killed),
        notes: notes.map(({ text, wrong }) => ({ text, wrong })),
      };
      const isEmpty = [vms.slices, vms.services, pools, queues, ray, jobs].every((rows) => rows.length === 0);
      const name = stack ?? (isEmpty ? (await askBackend(undefined, "--show-name")).trim() : undefined);
      print(status, options, () => describeStatus(status, name));
      if (notes.some(({ wrong }) => wrong)) process.exitCode = EXIT.finding;
    });
}

function notesOnDeploy({ isDeploying, killed, mayBeKilled }: DeployState, stack: string | undefined): Note[] {
  const [cancel, up, destroy] = ["cancel", "up", "destroy"].map((word) => `\`${pulumiCommand(stack, word)}\``);
  const fix = `Fix: Run ${killed?.holdsLock ? `${cancel}, and then ` : ""}${up} to go on, or ${destroy}.`;
  if (killed) return [{ text: `The last deploy was killed.\n${fix}`, wrong: true }];
  const doubt = mayBeKilled ? `, or was killed on another machine. If it was, run ${cancel}` : "";
  return isDeploying ? [{ text: `A deploy is running${doubt}.`, wrong: false }] : [];
}
