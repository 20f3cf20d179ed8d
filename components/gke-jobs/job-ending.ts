// Keeps a job that has ended from running again, once its JobSet is gone. The provider is in lifecycle/gke.
import type * as pulumi from "@pulumi/pulumi";
import type { Ended } from "../../google/objects";
import type { JobEndingInputs } from "../../lifecycle/gke/job-ending";
import { disposable } from "../common/component";
import type { GivenFields } from "../common/given";
import { urnOf } from "../common/outputs";
import { LifecycleResource } from "../common/resource";
import { tell } from "../common/tell";
import type { PodScope } from "../gke/pod-runtime";
import { landlordOf } from "../gke/tenancy";
import type { JobPlan } from "./job-plan";

export class JobEnding extends LifecycleResource<JobEndingInputs> {
  /** These are absent under mocks. */
  declare readonly ended: pulumi.Output<Ended | "" | undefined>;
  declare private readonly note: pulumi.Output<string | undefined>;

  constructor(
    { owner, name, base }: PodScope,
    { cluster, check: { namespace } }: JobPlan,
    version: GivenFields<Pick<JobEndingInputs, "jobSet" | "run" | "marks">>,
  ) {
    const inputs = {
      ...landlordOf(owner, cluster),
      ...version,
      component: urnOf(owner.urn),
      watcher: { apiVersion: "batch/v1", kind: "Job", namespace, name: `${base}-watch` },
      witness: { apiVersion: "v1", kind: "Secret", namespace, name: `${base}-agent` },
    };
    super("JobEnding", `${name}-ending`, inputs, ["ended", "note"], disposable(owner));
    this.note.apply((note) => note && void tell.warn(note, owner));
  }
}
