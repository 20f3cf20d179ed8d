// Installing JobSet and Kueue, and making sure of those that are there.
import type * as pulumi from "@pulumi/pulumi";
import { chartOf, KUEUE_MEMORY, KUEUE_SETTINGS, type ControllerName } from "../../catalog/batch";
import type { ControllerInputs } from "../../lifecycle/gke/controller";
import type { ControllerClaimInputs } from "../../lifecycle/gke/controller-claim";
import { disposable } from "../common/component";
import { kubernetes } from "../common/libraries";
import { urnOf } from "../common/outputs";
import { Barrier } from "../common/barrier";
import { LifecycleResource } from "../common/resource";
import { tell } from "../common/tell";
import type { ClusterAccess } from "./access";
import { whereIs } from "./cluster-path";

const INSTALL_SECONDS = 900;

const VALUES: Readonly<Record<ControllerName, object>> = {
  jobSet: {},
  kueue: {
    controllerManager: { manager: { resources: { limits: { memory: KUEUE_MEMORY } } } },
    managerConfig: { controllerManagerConfigYaml: JSON.stringify(KUEUE_SETTINGS) },
  },
};

class Controller extends LifecycleResource<ControllerInputs> {
  declare readonly note: pulumi.Output<string | undefined>;
}

/**
 * Gives the access again. What takes it then waits for the controllers, and is removed before them. `clusterId` is that
 * of a cluster which this stack makes, and `guard` declares what is to stand behind the controllers.
 */
export function installControllers(
  owner: pulumi.Resource,
  name: string,
  access: ClusterAccess,
  installs: readonly ControllerName[],
  clusterId: pulumi.Output<string> | undefined,
  guard: (controllers: pulumi.Resource[]) => pulumi.Resource[],
): ClusterAccess {
  const opts = { ...disposable(owner), deletedWith: access.inside?.deletedWith };
  const ready = installs.map((controller) => {
    const chart = chartOf(controller);
    const [own, props] = [`${name}-${chart.name}`, { ...whereIs(owner, access), controller }];
    const claim = new LifecycleResource<ControllerClaimInputs>(
      "ControllerClaim",
      own,
      { ...props, clusterId },
      [],
      opts,
    );
    const release = new (kubernetes().helm.v3.Release)(
      own,
      { ...chart, createNamespace: true, values: VALUES[controller], timeout: INSTALL_SECONDS },
      // Helm upgrades no definition of JobSet's, and a new Kueue judges the jobs that run anew.
      { ...opts, ...access.inside, dependsOn: claim, ignoreChanges: ["version", "values"] },
    );
    release.version.apply((version) => {
      if (!version || version === chart.version) return;
      const news = `The cluster keeps ${chart.name} ${version}. A new install, once it has no jobs, gets ${chart.version}.`;
      void tell.info(news, owner);
    });
    return new Controller("Controller", own, { ...props, claim: urnOf(claim.urn), installs }, [], {
      ...opts,
      dependsOn: release,
    });
  });
  const after = [...ready, ...guard(ready)];
  if (installs.length === 0) return access;
  const installed = Object.fromEntries(installs.map((controller, index) => [controller, ready[index]]));
  return { ...access, installed, name: new Barrier(`${name}-controllers`, after, owner).hold(access.name) };
}

/** What must exist before an object of the controller's. It fails, and says what to turn on, if there is none. */
export function requireController(
  owner: pulumi.Resource,
  name: string,
  access: ClusterAccess,
  controller: ControllerName,
): pulumi.Resource[] {
  const installed = access.installed?.[controller];
  if (installed) return [installed];
  const props = { ...whereIs(owner, access), controller };
  const found = new Controller("Controller", `${name}-${chartOf(controller).name}`, props, ["note"], {
    ...disposable(owner),
    dependsOn: access.inside?.provider,
  });
  found.note.apply((note) => note && void tell.warn(note, owner));
  return [found];
}
