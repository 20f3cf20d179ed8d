import { execFileSync, spawnSync } from "node:child_process";
import { explain, FAULTS, LogReader, PIECE } from "../../catalog/faults";
import { readGoogleMessage } from "../../catalog/faults/google";
import { runsOf, Sieve } from "../../catalog/faults/sieve";
import { CLI, REPO } from "../support/project";
import { kindsOnHosts, kindToExpect } from "./twins";

const kindsIn = (log: string) => explain(log).map(({ kind }) => kind);

// Each kind in more than one wording, where it has them.
const LOGS: [kind: string, log: string][] = [
  [
    "cpu-fallback",
    "WARNING:absl:No GPU/TPU found, falling back to CPU. (Set TF_CPP_MIN_LOG_LEVEL=0 and rerun for more info.)",
  ],
  [
    "cpu-fallback",
    "A Google TPU may be present on this machine, but either a TPU-enabled jaxlib or libtpu is not installed. Falling back to cpu.",
  ],
  ["tpu-init", "TPU initialization failed: TPU_RET_CHECK failure (tpu_topology.cc:91) index_on_host() == i (0 vs. 1)"],
  [
    "worker-addresses",
    "TPU initialization failed: Invalid --2a886c8_slice_builder_worker_addresses specified. Expected 4 worker addresses, got 1",
  ],
  [
    "libtpu-install",
    "Failed to open /home/u/.local/lib/python3.10/site-packages/libtpu/libtpu.so: libtpu.so: cannot open shared object file",
  ],
  ["init-order", "jax.distributed.initialize() must be called before any JAX calls"],
  ["init-order", "RuntimeError: Cannot replicate if number of devices (1) is different from 8"],
  ["core-halted", "Core halted unexpectedly: INTERNAL: Accelerator device halted prematurely"],
  [
    "different-programs",
    "Core halted unexpectedly: scheckne: An unexpected leader shows up in the launch group with a different launch id",
  ],
  ["metadata", "Failed to get TPU metadata (tpu-env) from instance metadata"],
  [
    "metadata",
    "ConnectionError: HTTPConnectionPool(host='metadata.google.internal', port=80): (Caused by NewConnectionError())",
  ],
  ["machine-type", 'Invalid machine type "e2-standard-4" in zone "us-central2-b"'],
  ["machine-type", "Machine type with name 'e2-medium' does not exist in zone 'us-central2-b'"],
  [
    "gke-reservation",
    "Warning FailedScaleUp Node scale up in zones us-east5-a associated with this pod failed: Invalid Reservation: .",
  ],
  ["not-admitted", "the accelerator v4-128 was not found in zone us-central2-b"],
  ["wrong-zone", "the accelerator v4-128 was not found in zone us-west4-a"],
  ["google-internal", "Error code 13, message: an internal error has occurred"],
  ["permission", "Request had insufficient authentication scopes"],
  ["api-off", "Cloud TPU API has not been used in project 123 before or it is disabled."],
  ["credentials", "invalid_grant: reauth related error (invalid_rapt)"],
  ["credentials", "DefaultCredentialsError: Your default credentials were not found."],
  ["free-trial", "cannot create a TPU Node on a project linked to a free-trial billing account"],
  ["org-policy", "Constraint constraints/compute.vmExternalIpAccess violated for project 123."],
  ["version-skew", "module 'jaxlib.pocketfft' has no attribute 'pocketfft'"],
  ["removed-api", "AttributeError: module 'jax.random' has no attribute 'KeyArray'"],
  ["peer-died", "Either the leader task was preempted/died/restarted unexpectedly"],
  ["reservation", "Insufficient reserved capacity"],
  ["reservation", "Reservation not found"],
  ["pallas-skew", "Failed to deserialize the Mosaic module: Unsupported version: expected <= 7 but got 8"],
  ["pallas-kernel", "XlaRuntimeError: INTERNAL: Mosaic failed to compile TPU kernel: Unsupported matmul RHS type"],
  ["kernel-memory", "RESOURCE_EXHAUSTED: Ran out of memory in memory space vmem while allocating on stack"],
  ["hbm-memory", "Error allocating device buffer: Attempting to allocate 8.00M. That was not possible."],
  ["host-memory", "step 12\nKilled"],
  ["cpu-fallback", "No GPU/TPU found, falling back to CPU.\nMemoryError: std::bad_alloc"],
  ["mesh", "Failed to find assignment for logical_axis_index 1 of size 8 with remaining assignable mesh [4, 4, 0]."],
  ["kueue", "couldn't assign flavors to pod set main: insufficient quota for google.com/tpu in flavor v6e"],
  ["kueue", "Preempted to accommodate a workload (UID: 1) due to prioritization in the ClusterQueue"],
  ["gke-flex-start", "Message: Provisioning Request wasn't provisioned.\nReason: NotProvisioned"],
  [
    "cuda-mismatch",
    "Found cuDNN version 8600, but JAX was built against version 8906\nNo GPU/TPU found, falling back to CPU.",
  ],
  ["ssh-dropped", "kex_exchange_identification: read: Connection reset by peer"],
  ["tpu-error", "XlaRuntimeError: INTERNAL: something new"],
  [
    "tpu-busy",
    "Internal error when accessing libtpu multi-process lockfile.\nThe TPU is already in use by process with pid 7.",
  ],
  ["stockout", "\u2502 Error: There is no more\n\u2502   capacity in the zone"],
  [
    "disk",
    "Unable to initialize backend 'rocm': module 'jaxlib.xla_extension' has no attribute 'X' No space left on device",
  ],
  ["cluster-detection", "ValueError: coordinator_address should be defined."],
  ["no-sudo", "sudo: a password is required"],
  ["hugepages", "UserWarning: Transparent hugepages are not enabled. TPU runtime startup and shutdown time should be"],
  ["cpu-fallback", "WARNING:root:Defaulting to PJRT_DEVICE=CPU"],
  ["cpu-fallback", "Could not load dynamic library 'libcudart.so.11.0'\nNo GPU/TPU found, falling back to CPU."],
  ["version-skew", "Mismatched PJRT plugin PJRT API version (0.47) and framework PJRT API version 0.54)."],
  ["version-skew", "Unexpected PJRT_Plugin_Attributes_Args size: expected 32, got 24."],
  ["version-skew", "ImportError: /opt/venv/_XLAC.cpython-310-x86_64-linux-gnu.so: undefined symbol: _ZN2at4_ops"],
  ["version-skew", "RuntimeError: jaxlib is version 0.4.13, but this version of jax requires version >= 0.4.27."],
  ["bad-release", "E0408 dns_resolver.cc:67] no server name supplied in dns URI"],
  ["python-env", "ERROR: Could not find a version that satisfies the requirement jax==0.7.0"],
  ["python-env", "The virtual environment was not created successfully because ensurepip is not\navailable."],
  [
    "tf-build",
    "No OpKernel was registered to support Op 'ConfigureDistributedTPU' used by {{node x}}\nRegistered devices: [CPU]",
  ],
  [
    "cuda-mismatch",
    "Could not dlopen library 'libcudart.so.10.0'; dlerror: libcudart.so.10.0: cannot open shared object file",
  ],
  ["cuda-mismatch", 'name: "/device:XLA_GPU:0"\ndevice_type: "XLA_GPU"'],
  [
    "cuda-mismatch",
    "An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed. Falling back to cpu.",
  ],
  ["no-gpu", "RuntimeError: Found no NVIDIA driver on your system."],
  [
    "tpu-busy",
    "ABORTED: The TPU is already in use by process with pid 4242. Not attempting to load libtpu.so in this process.",
  ],
  [
    "tpu-busy",
    "open(/dev/vfio/0): Device or resource busy: Device or resource busy; Couldn't open iommu group /dev/vfio/0",
  ],
  ["tpu-busy", "libtpu.so is already in use by process with pid 12.\nNo GPU/TPU found, falling back to CPU."],
  [
    "stale-lock",
    "libtpu.so already in use by another process probably owned by another user.\nNo GPU/TPU found, falling back to CPU.",
  ],
  ["log-dir", "Could not open the log file '/tmp/tpu_logs/tpu_driver.INFO': Permission denied"],
  ["device-open", "Couldn't open device: /dev/accel0 (Operation not permitted)"],
  ["wrong-image", "RuntimeError: Unable to initialize backend 'tpu': INTERNAL: Failed to get global TPU topology."],
  ["wrong-image", "UNAVAILABLE: No TPU Platform available."],
  ["container", "TPU initialization failed: Failed to connect to [::]:8353"],
  ["apt", "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 3011 (unattended-upgr)"],
  ["disk", "OSError: [Errno 28] No space left on device"],
  [
    "partial-launch",
    "TPU backend initialization is taking more than 60.0 seconds. Did you run your code on all TPU hosts?",
  ],
  ["inter-host-network", "DEADLINE_EXCEEDED: Deadline Exceeded\n\nRPC: /tensorflow.CoordinationService/RegisterTask"],
  ["soft-slice", "SLICE_FAILURE_INIT_ERROR: Mesh build was incomplete"],
  ["shape-math", "ValueError: Number of devices 16 must be >= the product of mesh_shape (8, 4)"],
  ["ssh", "tpu@203.0.113.7: Permission Denied (publickey)."],
  ["ssh", "Error: connect ECONNREFUSED 203.0.113.7:22"],
  ["no-egress", "Could not connect to archive.ubuntu.com:80 (192.0.2.1), connection timed out"],
  [
    "no-egress",
    "Retrying after connection broken by 'NewConnectionError(...)'\nERROR: No matching distribution found for jax",
  ],
  [
    "quota",
    "Quota limit 'TPUV5sLitepodServingPerProjectPerZoneForTPUAPI' has been exceeded. Limit: 4 in zone us-west4-a.",
  ],
  ["rate-limit", "Maximum number of CreateNode requests per minute"],
  ["ip-quota", "You have reached IN_USE_ADDRESSES limit. The request is SUSPENDING"],
  ["stockout", 'Error code 8, message: There is no more capacity in the zone "us-east5-b"'],
  ["queued-resource", "state: WAITING_FOR_RESOURCES"],
  ["preemption", "update is not supported while in state PREEMPTED"],
  ["orphan", "Resource 'projects/p/locations/z/nodes/train' already exists"],
  ["provider-diff", "~ network_config { # forces replacement"],
  ["gke-pool", "TPU topology can't be specified with single-host TPU slice pool"],
  ["gke-pending", "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."],
  ["gke-webhook", "KeyError: 'TPU_WORKER_HOSTNAMES'"],
  ["command-lifecycle", "- command:remote:Command setup **deleting failed** error: after 10 failed attempts"],
  ["command-secrets", "Unrecognized field 'privateKeyFile' on 'remote.Connection'"],
  [
    "command-env",
    "Unable to set 'PULUMI_COMMAND_STDOUT'. This only works if your SSH server is configured to accept these variables via AcceptEnv.",
  ],
];

test.each(LOGS)("%s is likeliest in: %s", (kind, log) => {
  const pasted = [
    log,
    JSON.stringify({ log }),
    `\x1b[31m${log.replaceAll("\n", "\r\n")}\x1b[0m`,
    log.replaceAll("'", "’"),
  ];
  expect(pasted.map((form) => kindsIn(form)[0])).toEqual(pasted.map(() => kind));
});

test.each([
  "",
  "INFO:absl:Unable to initialize backend 'tpu_driver': Not found: Unable to find driver in registry given worker:",
  "[TpuDevice(id=0, process_index=0, coords=(0,0,0), core_on_chip=0)]",
  "INFO: Unable to initialize backend 'tpu': INTERNAL: Failed to open libtpu.so: libtpu.so: cannot open shared object file",
  "INFO: Unable to initialize backend 'rocm': module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'",
  "Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file",
  "The PJRT plugin has PJRT API version 0.40. The framework PJRT API version is 0.40.",
  "Normal Suspended job-controller Job suspended",
  "OOMKilled: false, preempted: false",
  "cp: cannot create regular file '/etc/x': Permission denied",
  "step 100: loss 2.31; the checkpoint was saved, and training suspended for evaluation",
  'name: "/device:XLA_GPU:0"\ndevice_type: "XLA_GPU"\nname: "/device:GPU:0"\ndevice_type: "GPU"',
])("nothing is guessed from: %s", (log) => expect(explain(log)).toEqual([]));

test("causes come before complaints and noise, whatever their order in the log", () => {
  const log = ["log-dir", "partial-launch", "preemption"].map((kind) => LOGS.find(([known]) => known === kind)?.[1]);
  expect(kindsIn(log.join("\n"))).toEqual(["preemption", "partial-launch", "log-dir"]);
});

test("a check's own verdict comes first, and our advice is no evidence", () => {
  const advice = Object.values(FAULTS).map(({ cause, fix }) => `  Cause: ${cause}\n  Fix: ${fix}`);
  const verdict = "worker 2 (10.0.0.3): missing-chip: it has 3 of 4 chips\n  | falling back to CPU";
  expect(kindsIn([verdict, ...advice].join("\n"))).toEqual(["missing-chip", "cpu-fallback"]);
});

test("a version skew says which side is newer", () => {
  const causeOf = (plugin: string) =>
    explain(`Mismatched PJRT plugin PJRT API version (${plugin}) and framework PJRT API version 0.54).`)[0].cause;
  expect(causeOf("0.9")).toContain("the framework is the newer");
  expect(causeOf("0.61")).toContain("libtpu is the newer");
});

test("words with two causes give both", () => {
  expect(explain("Reservation not found")[0].cause).toMatch(/If you asked for a reservation.*If you asked for none/);
  expect(explain("the accelerator v4-128 was not found in zone us-central2-b")[0].fix).toContain("no other zone");
});

test("an error that matches nothing exact gets its stage", () => {
  const causeOf = (log: string) => explain(log)[0].cause;
  expect(causeOf("RuntimeError: Unable to initialize backend 'tpu': UNKNOWN: something new")).toContain(
    "did not start",
  );
  expect(causeOf("XLA:TPU compile permanent error. Something new.")).toContain("while it was compiled");
  expect(causeOf("JaxRuntimeError: ABORTED: something new")).toContain("while it ran");
});

// A search goes on to its next zone after an operation that failed with no known kind.
test.each(["an internal error has occurred", "Unsupported TPU configuration"])(
  "a deploy has no kind for: %s",
  (message) => expect(readGoogleMessage(message, 13).kind).toBe("unknown"),
);

test.each([" ", "\n"])("wherever a piece ends, a message is found and noise stays quiet, between %j", (gap) => {
  const message = "\x1b[31mNo space \x1b[0mleft on device";
  const noise = "CUDA-enabled jaxlib is not installed. Falling back to cpu. The task was preempted/died";
  for (const edge of [PIECE, PIECE - 2 ** 11])
    for (let before = 0; before < 130; before += 3) {
      const log = `${"".padEnd(edge - before, `step${gap}`)}${gap}${message}${gap}${noise}${gap.repeat(PIECE)}`;
      expect(kindsIn(log)).toEqual(["disk", "cuda-mismatch"]);
    }
});

test("a log may come in any parts, and words in a later piece still rule a fault out", () => {
  const reader = new LogReader();
  for (const part of [
    "Cannot dlopen some GPU libraries\nNo spa",
    "ce left on device",
    "\n".repeat(3 * PIECE),
    "TpuDevice",
  ])
    reader.add(part);
  expect(reader.end().map(({ kind }) => kind)).toEqual(["disk"]);
});

test("every pattern can be sifted out, has a bound on each repetition, and repeats no group", () => {
  const patterns = Object.values(FAULTS).flatMap(({ patterns, unless = [] }) => [...patterns, ...unless]);
  const isCostly = (pattern: string) =>
    /[*+]|,\}|\)\{/.test(pattern.replace(/\\./g, "x")) || runsOf(pattern).length === 0;
  expect(patterns.filter(isCostly)).toEqual([]);
});

test("a message is found across doubled spaces and indented lines", () => {
  expect(kindsIn("Quota exceeded  for quota metric 'Requests'\n        per minute")[0]).toBe("rate-limit");
});

test("the sieve hides no match", () => {
  const patterns = Object.values(FAULTS).flatMap((fault) => fault.patterns);
  for (const [, log] of LOGS) {
    const sieve = new Sieve(log.toUpperCase());
    expect(patterns.filter((pattern) => new RegExp(pattern, "i").test(log) && !sieve.mayHave(runsOf(pattern)))).toEqual(
      [],
    );
  }
  expect(new Sieve("colour").mayHave(runsOf("colou?r(less|ful)? ?[a-z]{0,3}"))).toBe(true);
  expect(runsOf("first|second")).toEqual([]);
});

test("in one long line, the evidence is the part that matters", () => {
  const [{ evidence }] = explain(`${"x ".repeat(1e6)}No space left on device${" y".repeat(1e6)}`);
  expect([evidence.includes("No space left"), evidence.length <= 300]).toEqual([true, true]);
});

test("Python reads every pattern as JavaScript does", () => {
  const script =
    "import json, re, sys; patterns, logs = json.load(sys.stdin); print(json.dumps([[bool(re.search(p, log, re.I)) for log in logs] for p in patterns]))";
  const [patterns, logs] = [Object.values(FAULTS).flatMap((fault) => fault.patterns), LOGS.map(([, log]) => log)];
  const python = execFileSync("python3", ["-c", script], { input: JSON.stringify([patterns, logs]), encoding: "utf8" });
  expect(JSON.parse(python)).toEqual(patterns.map((pattern) => logs.map((log) => new RegExp(pattern, "i").test(log))));
});

test("a deploy names the same fault, also in colours, across wrapped lines, beside noise and beside another fault", () => {
  const noise =
    "Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file";
  const logs = LOGS.flatMap(([, log], at) => [
    `\x1b[31m${log.replaceAll("\n", "\r\n")}\x1b[0m`,
    log.replaceAll(" ", "\n  "),
    `${noise}\n${log}`,
    `${log}\n${LOGS[(at * 7) % LOGS.length][1]}`,
  ]);
  expect(kindsOnHosts(logs)).toEqual(logs.map(kindToExpect));
});

test("the command reads UTF-16 from stdin, and exits with 1 on a finding, 0 on none and 2 on a bad call", () => {
  const run = (input: Buffer | string, ...args: string[]) =>
    spawnSync(process.execPath, [CLI, "explain", ...args], { input, encoding: "utf8" });
  const found = run(Buffer.from("\ufeffNo space left on device\r\n", "utf16le"), "--json");
  const { cause, fix } = FAULTS.disk;
  expect([found.status, JSON.parse(found.stdout)]).toEqual([
    1,
    [{ kind: "disk", evidence: "No space left on device", cause, fix }],
  ]);
  const long = Buffer.from(`\ufeff${"x".repeat(PIECE - 9)} No space left on device`, "utf16le").swap16();
  expect(run(long).stdout).toContain("disk");
  expect(run("all is well", "--json")).toMatchObject({ status: 0, stdout: "[]\n" });
  expect(run("", "no-such-file").status).toBe(2);
});

test("the troubleshooting guide is the catalogue's; `npm run docs:faults` rewrites it", () => {
  expect(
    spawnSync(process.execPath, ["scripts/troubleshooting.mjs", "--check"], { cwd: REPO, encoding: "utf8" }),
  ).toMatchObject({ status: 0, stderr: "" });
});
