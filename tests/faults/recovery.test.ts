// Cuts a create, a replacement and a destroy short at each of their calls to Google, and then recovers as the docs say.
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { lifeOf } from "../../dist/sandbox/cloud/groups/life";
import { ApiError, type ApiRequest } from "../../dist/sandbox/cloud/http";
import { COMPUTE, groupsOf, partsOf } from "../support/compute";
import { foreignNode, requestsOf, vms } from "../support/google";
import { Project, until } from "../support/project";
import { FAULTS_SEED as SEED } from "../support/seed";

/** How many cases, chosen by the seed, go through the engine. All others run below it. */
const WITH_ENGINE = 2;

// A step is the first call that matches, after the one before it has been seen.
const READ = "GET nodes";
const READ_GROUP = "GET instanceGroupManagers";
// The engine makes these side by side with other steps, so they have no place in their order.
const [FIREWALL, TEMPLATE, POLICY] = ["POST firewalls", "POST instanceTemplates", "POST resourcePolicies"];
const UNORDERED = [FIREWALL, TEMPLATE, POLICY];
const MAKE_GROUP = [TEMPLATE, POLICY, "POST instanceGroupManagers", "GET operations"];
const STEPS = {
  direct: {
    create: [READ, FIREWALL, "POST nodes", "GET operations", "POST getGuestAttributes"],
    replace: [READ, "DELETE nodes", "GET operations", "POST nodes", "GET operations", "POST getGuestAttributes"],
    destroy: ["DELETE nodes", "GET operations", READ],
  },
  queued: {
    create: [READ, "POST queuedResources", "GET operations", "GET queuedResources", "POST getGuestAttributes"],
    replace: [
      READ,
      "DELETE queuedResources",
      "GET operations",
      "POST queuedResources",
      "GET operations",
      "POST getGuestAttributes",
    ],
    destroy: [READ, "DELETE queuedResources", "GET operations"],
  },
  compute: {
    create: [READ_GROUP, ...MAKE_GROUP, "POST setMetadata", "GET getGuestAttributes"],
    replace: ["DELETE instanceGroupManagers", "GET operations", ...MAKE_GROUP, "DELETE instanceTemplates"],
    destroy: ["DELETE instanceGroupManagers", "GET operations", "DELETE instanceTemplates", "DELETE resourcePolicies"],
  },
  // The first zone is out of stock.
  search: {
    create: [READ, "POST nodes", "GET operations", "POST nodes", "GET operations", "POST getGuestAttributes"],
    replace: ["DELETE nodes", "GET operations", "POST nodes", "POST nodes", "GET operations"],
    destroy: ["DELETE nodes", "GET operations", READ],
  },
};
const ARGS = {
  direct: {},
  queued: { queue: true },
  search: { zone: "us-west4-b", fallbacks: [{ zone: "us-west4-a" }] },
  compute: { ...COMPUTE, acceleratorType: "v5p-16", zone: "us-east5-a" },
};
const FAULTS = ["killed before", "killed after", "refused", "answer lost", "killed while delayed"] as const;

const all = Object.entries(STEPS).flatMap(([route, phases]) =>
  Object.entries(phases).flatMap(([phase, calls]) =>
    calls.flatMap((call, at) =>
      // Reads change nothing, so before and after are the same to them.
      (/^(POST (?!get)|DELETE)/.test(call) ? FAULTS : (["killed before", "refused"] as const)).map((fault) => ({
        route,
        phase,
        call,
        at,
        fault,
      })),
    ),
  ),
);
const count = all.length;
const [shuffled] = fc.sample(fc.shuffledSubarray(all, { minLength: count }), { seed: SEED, numRuns: 1 });
const recoveries = fc.sample(fc.constantFrom("up", "destroy"), { seed: SEED, numRuns: count, unbiased: true });
const cases = shuffled.map((one, index) => ({ ...one, recovery: recoveries[index], hasEngine: index < WITH_ENGINE }));

function nameOf({ method, path }: ApiRequest): string {
  const kinds = "operations|firewalls|queuedResources|nodes|instanceGroupManagers|instanceTemplates|resourcePolicies";
  return `${method} ${new RegExp(`(getGuestAttributes|setMetadata|${kinds})(/[^/:]+)?$`).exec(path)?.[1]}`;
}

async function play(project: Project, { route, phase, call, at, fault, recovery, hasEngine }: (typeof cases)[number]) {
  const deploys = hasEngine ? project.engine : project;
  const bystander = await foreignNode(project, "a-sandbox-1", { labels: { "pulumi-tpu-claim": "another-stacks" } });
  project.program(vms({ a: { capacity: "spot", ...(ARGS as any)[route], quota: { enabled: false } } }));
  await project.faults("stock-out=us-west4-b");
  if (phase !== "create") await project.up("--skip-preview");
  if (phase === "replace") await project.faults("preempt", "stock-out=us-west4-b");

  const steps = (STEPS as any)[route][phase].slice(0, at + 1) as string[];
  const ahead = UNORDERED.includes(call) ? [call] : steps.filter((step) => !UNORDERED.includes(step));
  const { kill, ended } = deploys.begin(phase === "destroy" ? "destroy" : "up", "--yes", "--skip-preview");
  let struck: Promise<unknown> | undefined;
  project.cloud.api.around = (request, answer) => {
    if (nameOf(request) !== ahead[0] || (ahead.shift() && ahead.length > 0)) return answer();
    const fail = (code: number) => () => Promise.reject(new ApiError(code, "The call was cut short."));
    const strikes = {
      "killed before": () => kill().then(fail(503)),
      "killed after": () => answer().then(kill).then(fail(503)),
      refused: fail(403),
      "answer lost": () => answer().then(fail(503)),
      "killed while delayed": () =>
        kill()
          .then(() => sleep(500))
          .then(answer),
    };
    return (struck = strikes[fault]());
  };
  await ended;
  expect(ahead).toEqual([]);
  await struck?.catch(() => undefined);
  const waiting = requestsOf(project).filter(({ state }) => /CREATING|WAITING|PROVISIONING|ACTIVE/.test(state.state));
  // A node goes with its request, and may still be READY while that is being deleted.
  const living = (route === "queued" && waiting.length === 0 ? [] : project.nodes).filter(
    ({ id, name, state }) => id !== bystander.id && name.includes("us-west4-a") && /CREATING|READY/.test(state),
  );
  const groups = groupsOf(project).filter((group) => !/preempted|deleting/.test(lifeOf(project.cloud, group).phase));

  if (recovery === "up") {
    await deploys.up("--skip-preview");
    await until(() => project.nodes.every(({ state }) => state === "READY"));
    const names = [...project.nodes, ...groupsOf(project)].map(({ name }) => name.split("/").at(-1));
    expect(names.sort()).toEqual(["a-sandbox", "a-sandbox-1"]);
    expect(groupsOf(project)).toEqual(expect.arrayContaining(groups));
    expect(requestsOf(project)).toHaveLength(route === "queued" ? 1 : 0);
    expect(project.nodes).toEqual(expect.arrayContaining(living.map(({ id }) => expect.objectContaining({ id }))));
    if (waiting[0]) expect(requestsOf(project)[0].createTime).toBe(waiting[0].createTime);
  }
  await deploys.destroy();
  expect(project.nodes).toMatchObject([{ id: bystander.id, state: "READY" }]);
  expect([requestsOf(project), partsOf(project)]).toEqual([[], [0, 0, 0]]);
}

test.concurrent.each(cases)(
  `$route $phase, $fault at step $at ($call), then $recovery (FAULTS_SEED=${SEED})`,
  async (one) => {
    const project = await Project.open();
    await play(project, one).finally(() => project.close());
  },
);
