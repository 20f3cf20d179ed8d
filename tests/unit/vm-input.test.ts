import * as pulumi from "@pulumi/pulumi";
import { readAccess } from "../../dist/components/hosts/access";
import { safeName } from "../../dist/components/common/names";
import { planVm } from "../../dist/components/vm/plan";
import { planned } from "../support/plan";
import { resolveRuntime } from "../../dist/inputs/resolve-runtime";
import { marksOf, patchFor } from "../../dist/lifecycle/slices/node-settings";

function plan(args: object, kept = false) {
  const given = { acceleratorType: "v5e-16", zone: "us-west4-a", ...args };
  return planned("TpuVmArgs", given, (problems, read) => planVm(problems, read, kept));
}

test("JAX is pinned with its libtpu, on a Python that is new enough", () => {
  expect(resolveRuntime({ version: "0.10.2", packages: ["flax"] })).toMatchObject({
    python: "3.11",
    requirements: ["jax[tpu]==0.10.2", "libtpu==0.0.42.1", "flax"],
  });
  expect(resolveRuntime({ version: "0.6.2" }).python).toBe("3.10");
});

test.each([
  [{ acceleratorType: "v6e-8", vmImage: "tpu-ubuntu2204-base" }, 'has no driver for v6e; use "v2-alpha-tpuv6e"'],
  [{ acceleratorType: "tpu7x-8", api: "tpu" }, 'set api to "compute"'],
  [{ acceleratorType: "v5e-4", api: "compute" }, 'which has v5p, v6e, tpu7x; set api to "tpu"'],
  [{ acceleratorType: "v6e-4", api: "compute", slices: 2, multislice: true }, "multislice does not exist on Compute"],
  [{ acceleratorType: "v6e-4", api: "compute", capacity: "reserved" }, "set reservation"],
  [{ acceleratorType: "v6e-4", api: "compute", vmImage: "v2-alpha-tpuv6e" }, "not an image of Compute Engine"],
  [{ acceleratorType: "ct6e-standard-8t", topology: "4x4" }, 'does not form a 4x4; use "ct6e-standard-4t"'],
  [{ acceleratorType: "ct6e-standard-4t", topology: "2x4" }, 'only with api "compute" or on GKE'],
  [{ bootDiskSizeGb: 100 }, "only on Compute Engine"],
  [{ iap: true, bastion: { host: "a", user: "b", hostKey: "c" } }, "two ways to the same hosts"],
  [{ acceleratorType: "v5e-8", chipsPerHost: 4 }, "only on GKE"],
  [{ acceleratorType: "v5p", topology: "16x16x24" }, "1536 hosts; at most 1024"],
  [{ slices: 300 }, "from 0 to 256"],
  [{ zone: "us-west4" }, 'give one such as "us-west4-a"'],
  [{ zones: "us-west4-a" }, "did you mean zone?"],
  [{ capacity: "cheap" }, 'capacity "cheap" is not known'],
  [{ capacity: "spot", reservation: "ours" }, 'set capacity to "reserved"'],
  [{ capacity: "reserved", reservationMode: "calendar" }, 'reservationMode "calendar" needs reservation'],
  [{ capacity: "reserved", reservation: "ours", reservationMode: "weekly" }, '"weekly"'],
  [{ capacity: "flex-start", maxRunSeconds: 1e7 }, "from 1 to 604800"],
  [{ capacity: "flex-start", queue: false }, "queue false does not work"],
  [{ queue: { wait: 5 } }, "queue.wait is not an argument"],
  [{ runtime: { version: "0.4.14" } }, 'has no library in it; use "0.4.16"'],
  [{ runtime: { framework: "torch_xla" }, verify: { speed: true } }, "verify.speed needs JAX 0.4.1 or later"],
  [{ verify: { speed: true, enabled: false } }, "verify.speed is part of the check"],
  [{ scopes: ["a b"] }, 'scopes has "a b"'],
  [{ scopes: ["logging.write"], autoRelease: { whenDone: true } }, 'scopes lacks "cloud-platform"'],
  [{ cidrBlock: "10.2.0.0" }, "is not an IPv4 range"],
  [{ cidrBlock: "10.2.0.0/29", slices: 2 }, "cidrBlock holds one node"],
  [{ runtime: { version: "0.10.2", python: "3.10" } }, 'runtime.python "3.10" cannot run'],
  [{ runtime: { version: 0.1 } }, "put it in quotes"],
  [{ runtime: { packages: ["jax[cuda12]"] } }, "built for GPUs"],
  [{ runtime: { packages: ["flax\n--index-url x"] } }, "is not one requirement"],
  [{ runtime: { env: { "A;B": "x" } } }, 'has the name "A;B"'],
  [{ verify: false }, "{ enabled: false }"],
  [{ labels: { Team: "ML" } }, "lower-case"],
  [{ sshUser: "me; id" }, 'sshUser "me; id"'],
  [{ sshSourceRanges: "10.0.0.0/8" }, "is not a list"],
  [{ sshSourceRanges: ["10.0.0/8"] }, "not an IPv4 range"],
  [{ subnetwork: "tpus" }, "give both"],
  [{ osLogin: true }, "give the email address"],
  [{ bastion: { host: "b", user: "me" } }, "bastion has no hostKey"],
  [{ metadata: "a=b" }, "metadata is not an object; write it like { name: value }"],
  [{ reservation: pulumi.output("ours") }, "reservation is an Output, but must be known when the program starts"],
  [{ runtime: { packages: ["flax optax"] } }, "is not one requirement"],
  [{ runtime: { packages: ["pip install flax"] } }, "is not one requirement"],
  [{ runtime: { packages: ["flax==0.10, optax"] } }, "is not one requirement"],
  [{ network: "" }, 'network "" is empty'],
  [{ metadata: { "pulumi-tpu-limits": "none" } }, "which this package sets itself"],
  [{ startupScript: "#".repeat(1e7) }, "startupScript has 10000000 bytes, past the limit of 262144"],
  [{ runtime: { env: { A: "a\0b" } } }, "runtime.env.A has a NUL character"],
  [{ runtime: { env: { A: "a".repeat(200_000) } } }, "runtime.env.A has 200000 bytes"],
  [{ import: "projects/p/locations/us-east5-a/nodes/n" }, "make them agree"],
  [{ zone: ["us-west4-a", "us-west4-b"] }, "put other zones in fallbacks"],
  [{ fallbacks: ["us-west4-b"] }, 'fallbacks[0] "us-west4-b" is not an object; write { zone:'],
  [{ fallbacks: [{ zone: "us-west4-b" }, { zone: "us-east5" }] }, 'fallbacks[1]: zone "us-east5" is not a zone'],
  [{ fallbacks: [{ acceleratorType: "v6e-16" }] }, "fallbacks[0].acceleratorType is not an argument"],
  [{ fallbacks: [{ api: "compute" }] }, "is not offered by Compute Engine"],
  [{ fallbacks: [{ reservation: "ours" }] }, 'fallbacks[0]: reservation "ours" does not go with capacity'],
  [{ fallbacks: [{ capacity: "flex-start" }], queue: false }, "fallbacks[0]: queue false does not work"],
  [{ fallbacks: Array(65).fill({}) }, "at most 64"],
  [{ fallbacks: [{ zone: "us-east5-a" }], network: "n", subnetwork: "s" }, "subnetwork is in one region"],
  [{ fallbacks: [{ zone: "us-west4-b" }], slices: 2, multislice: true }, "multislice needs all slices in one zone"],
  [{ fallbacks: [{ zone: "us-west4-b" }], import: "n" }, "does not go with fallbacks"],
  [
    {
      fallbacks: [{ zone: "us-west4-b" }],
      capacity: "reserved",
      reservation: "projects/p/zones/us-west4-a/reservations/r",
    },
    "its reservation is in us-west4-a",
  ],
  [{ autoRelease: true }, "write { whenDone: true }"],
  [{ autoRelease: { idleSeconds: "30m" } }, 'autoRelease.idleSeconds "30m" is not allowed'],
  [{ autoRelease: { afterSeconds: 0 } }, "1 or more"],
])("mistake %# is refused with a fix", (args, words) => {
  expect(() => plan(args)).toThrow(words);
});

test("a fallback takes the rest from the main arguments, and one that repeats another is none", () => {
  const fallbacks = [{ zone: " US-East5-A" }, { capacity: "Flex", api: "compute" }, {}, { capacity: "preemptible" }];
  const args = { acceleratorType: "v6e-4", zone: "us-east5-b", capacity: "reserved", reservation: "ours", fallbacks };
  const { candidates } = plan({ ...args, maxRunSeconds: 900, bootDiskSizeGb: 50 }) as any;
  expect(
    candidates.map((one: any) => [one.api, one.zone, one.capacity, one.booking.reservation?.name, Boolean(one.queue)]),
  ).toEqual([
    ["tpu", "us-east5-b", "reserved", "ours", true],
    ["tpu", "us-east5-a", "reserved", "ours", true],
    ["compute", "us-east5-b", "flex-start", undefined, true],
    ["tpu", "us-east5-b", "spot", undefined, false],
  ]);
});

test("what is to be kept can neither fall back on spot nor give itself back", () => {
  expect(() => plan({ fallbacks: [{ capacity: "spot" }] }, true)).toThrow("must stay replaceable");
  expect(() => plan({ autoRelease: { whenDone: true } }, true)).toThrow("which protect and retainOnDelete forbid");
  expect(plan({ autoRelease: { whenDone: "false" } }, true)).toMatchObject({ autoRelease: undefined });
});

test.each([
  [{ api: "compute" }, 3600, 3600],
  [{ api: "compute" }, 599, undefined],
  [{ api: "compute", capacity: "spot" }, 3600, undefined],
  [{ api: "compute", capacity: "reserved", reservation: "r", reservationMode: "calendar" }, 3600, undefined],
  [{}, 3600, undefined],
  [{ capacity: "flex-start" }, 3600, 3600],
  [{ capacity: "flex-start", maxRunSeconds: 1800 }, 3600, undefined],
])("with %j and afterSeconds %d, Google's own limit is %s", (args, afterSeconds, limitSeconds) => {
  const given = { acceleratorType: "v6e-4", zone: "us-east5-b", ...args, autoRelease: { afterSeconds } };
  expect(plan(given)).toMatchObject({ booking: { limitSeconds } });
});

test("requirements with spaces in their proper places are taken", () => {
  const packages = [
    "flax >= 0.8, < 1",
    "a[b, c] (==1.0)",
    'six ; python_version < "4"',
    "b @ https://host.test/b c.whl",
  ];
  expect(plan({ runtime: { packages } }).runtime?.resolved.requirements).toEqual(expect.arrayContaining(packages));
});

test("what is null or undefined is left out", () => {
  const unset = {
    nodeName: null,
    labels: null,
    network: null,
    tags: [undefined],
    runtime: { env: { TOKEN: undefined } },
  };
  expect(plan(unset)).toEqual(plan({ runtime: { env: {} } }));
});

test("all problems come at once", () => {
  expect(() =>
    plan({ acceleratorType: "v5e-17", capacity: "x", runtime: { packages: ["jax[cuda12]"], python: "2.7" } }),
  ).toThrow(/^4 problems/);
});

test("a slice that Google can end cannot be protected", () => {
  expect(() => plan({ capacity: "spot" }, true)).toThrow("remove protect");
  expect(plan({ capacity: "reserved" }, true).capacity).toBe("reserved");
});

test("input as people type it works", () => {
  const typed = {
    zone: " US-WEST4-A",
    capacity: "preemptible",
    slices: "2",
    externalIps: "True",
    runtime: { version: "v0.10.2" },
  };
  expect(plan(typed)).toMatchObject({
    zone: "us-west4-a",
    capacity: "spot",
    slices: 2,
    externalIps: true,
    warnings: [],
  });
});

test("an unknown zone and a JAX newer than the catalogue only warn", () => {
  expect(plan({ zone: "mars-north1-a", runtime: { version: "9.0.0" } }).warnings).toEqual([
    expect.stringContaining("mars-north1-a"),
    expect.stringContaining("newer than this package knows"),
  ]);
});

test.each([
  [{ hosts: [{ address: "a", hostKey: "k" }], user: "me", shape: { acceleratorType: "v5e-16" } }, "give all 4"],
  [{ hosts: [{ address: "a" }], user: "me" }, "has no hostKey"],
  [{ hosts: ["10.0.0.1"], user: "me" }, "write { address, hostKey }"],
  [undefined, "give the access of a TpuVm"],
])("the access %j is refused with a fix", (access, words) => {
  expect(() => planned("DeviceCheckArgs", { access }, (problems, args) => readAccess(problems, args.access))).toThrow(
    words,
  );
});

test("any name becomes one that Google takes, and these never change", () => {
  expect(["train-dev", "Train_1-dev", "1", "x".repeat(60)].map((name) => safeName(name))).toMatchInlineSnapshot(`
   [
     "train-dev",
     "train-1-dev-98e5",
     "tpu-6b86",
     "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-42f2",
   ]
  `);
});

test("a patch changes only what is ours", () => {
  const node = {
    metadata: { "ssh-keys": "them:a\nus:old", theirs: "1" },
    labels: { theirs: "1", old: "1" },
    tags: ["theirs"],
  };
  const before = { metadata: { "ssh-keys": "us:old" }, labels: { old: "1" } };
  expect(patchFor(node, { marks: marksOf(before) }, before)).toEqual({});
  expect(patchFor(node, { marks: marksOf(before) }, { metadata: { "ssh-keys": "us:new" } })).toEqual({
    metadata: { "ssh-keys": "them:a\nus:new", theirs: "1" },
    labels: { theirs: "1" },
  });
});
