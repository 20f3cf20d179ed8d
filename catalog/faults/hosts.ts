import { IN_GENERAL } from "../commands";
import type { Faults } from "./fault";

// Sources: reports in the issue trackers of jax-ml/jax, pytorch/xla, tensorflow/tensorflow and skypilot-org/skypilot;
// the messages of pip, uv and apt. Causes come before the symptoms that they bring about, such as a fall back to CPU.
export const HOST_FAULTS: Faults = {
  // A live holder also has the lock file, so it comes first.
  "tpu-busy": {
    patterns: [
      "(TPU is|libtpu\\.so( is)?) already in use(?! by another process)",
      "TPU initialization failed.{0,80}resource busy",
      "/dev/(vfio|accel).{0,60}resource busy",
      "(?<!denied; )(?<!permitted; )(?<!directory; )Couldn't open iommu group",
    ],
    cause: "One process owns a host's chips, and another has them. It was left alone, as it may be a training run.",
    fix: "Wait for it or stop it, and try again.",
  },
  "stale-lock": {
    patterns: ["already in use by another process", "libtpu multi-process lockfile", "libtpu_lockfile.{0,40}denied"],
    cause:
      "Another user's run left /tmp/libtpu_lockfile behind, and this user may not open it. Or that run is not over.",
    fix: "If no process holds the chips, run `sudo rm /tmp/libtpu_lockfile`. A deploy does so itself where it has sudo.",
  },
  "device-open": {
    patterns: [
      "Couldn't open device",
      "/dev/(vfio|accel).{0,60}(Operation not permitted|Permission denied)",
      "Couldn't mmap: (Cannot allocate memory|Resource temporarily unavailable)",
    ],
    cause: "The chips cannot be opened: a process that this user cannot see holds them, or the user lacks the right.",
    fix: "Look for a holder with `sudo lsof /dev/accel* /dev/vfio/*`, then at the nodes' modes, `id` and `ulimit -l`.",
  },
  disk: {
    patterns: [
      "No space left on device",
      "Disk quota exceeded",
      "\\bENOSPC\\b",
      "No usable temporary directory",
      "You don't have enough free space in",
      "Not enough disk space",
    ],
    cause: "The disk is full. On a long-lived host, syslog and kern.log can reach 30 GB each.",
    fix: "Free some space, first in /var/log and ~/.cache, and give logrotate a size limit.",
  },
  "no-sudo": {
    patterns: ["sudo: a (password|terminal) is required", "is not in the sudoers file"],
    cause: "The login user may not use sudo, which services, mounts, containers and system packages need.",
    fix: "Under OS Login, grant roles/compute.osAdminLogin. Otherwise log in as a user who has sudo with no password.",
  },
  apt: {
    patterns: [
      "Could not get lock /var/(lib|cache)/(dpkg|apt)",
      "Unable to acquire the dpkg frontend lock",
      "Unable to lock (directory|the administration directory)",
      "dpkg (frontend|database|status database)( lock)? (is|was) locked by another process",
    ],
    cause: "Ubuntu's automatic upgrades hold the package lock, as they often do soon after boot.",
    fix: "Try again when they have ended, which `pgrep -a unattended-upgr` shows. Never delete the lock.",
  },
  "no-egress": {
    patterns: [
      "ConnectTimeoutError",
      "NewConnectionError",
      "NameResolutionError",
      "ProxyError",
      "client error \\(Connect\\)",
      "tcp connect error",
      "Could not connect to \\S{1,200}:(80|443)\\b",
      "Temporary failure resolving",
      "Cannot initiate the connection to \\S{1,100}:(80|443)\\b",
      "Failed to connect to \\S{1,100} port 443\\b",
      "Could not resolve host: (?!metadata)",
      "unable to resolve host address",
      "Failed to establish a new connection: \\[Errno (101|110|-3)\\]",
      "connect \\(101: Network is unreachable",
    ],
    unless: ["host='(metadata|169\\.254\\.169\\.254)"],
    cause: "The host cannot reach the package index. With no external address it needs NAT.",
    fix:
      "Put the slice on a TpuNetwork, add Cloud NAT to its subnet, or set runtime.indexUrl to an index that it can reach. " +
      "A Python that the image lacks comes from GitHub, or from UV_PYTHON_INSTALL_MIRROR in runtime.env.",
  },
  "python-env": {
    patterns: [
      "No solution found when resolving",
      "No matching distribution found",
      "Could not find a version that satisfies",
      "ResolutionImpossible",
      "requires a different Python",
      "No interpreter found",
      "ensurepip is not available",
      "No module named '?(jax|jaxlib|torch|torch_xla|tensorflow|numpy|libtpu|_XLAC)('|\\s|$)",
      "libpython3\\S{1,200}: cannot open shared object",
      "env: \\S{0,200}python\\S{0,200}: No such file",
      "jax requires jaxlib to be installed",
      "is not a supported wheel on this platform",
      "error: externally-managed-environment",
      "version .GLIBC(XX)?_[\\d.]{1,10}' not found",
      "lib(mkl|openblas)\\S{0,40}: cannot open shared object",
      "versions have conflicting dependencies",
      "has no wheels with a matching",
      "doesn't have a source distribution or wheel for the current platform",
    ],
    cause: "This Python lacks the packages, or no set of packages fits both it and the requirements.",
    fix: "Correct runtime.packages, runtime.python or, for an old JAX, runtime.asOf. In a DeviceCheck, correct python.",
  },
  "version-skew": {
    patterns: [
      "Mismatched PJRT plugin",
      "Unexpected PJRT_\\w{1,200} size",
      "plugin is likely built with a later version",
      "(_XLAC|libtpu|jaxlib).{0,200}undefined symbol",
      "Failed to parse using StableHLO",
      "not available in this library",
      "jaxlib (is )?version \\S{1,200} (is newer than|but this version)",
      "compiled using NumPy 1\\.x cannot be run",
      // XLA's PJRT loader and flag parser, StableHLO's reader, and Python on a jaxlib that is not jax's own.
      "failed to deserialize portable artifact using StableHLO",
      "bytecode version \\d{1,3} is newer than the current",
      "(?<!': )module 'jaxlib[\\w.]{0,60}' has no attribute",
      "Error: Unable to initialize backend \\S{1,20} module 'jaxlib",
      "cannot import name '\\w{1,80}' from 'jaxlib",
      "No module named 'jaxlib\\.",
      "is not compatible with the installed jaxlib version",
      "failed to agree on the protocol version",
      "numpy\\.dtype size changed, may indicate",
      "Unknown flags? in (XLA_FLAGS|LIBTPU_INIT_ARGS)",
      "Unknown command line flag '(xla|megascale)_",
      "module '(libtpu|torch_xla\\._XLAC|_XLAC)' has no attribute",
      "Plugin PJRT API version \\S{1,10} is older than the minimum",
      "partially initialized module 'jax' has no attribute 'version'",
      "lib(torch|c10)\\w{0,20}\\.so: cannot open shared object",
      "JAX requires ml_dtypes version",
      "module 'ml_dtypes' has no attribute",
      "_ARRAY_API not found",
    ],
    cause: "The framework and libtpu come from different releases, or hosts differ. A later pip install can do that.",
    fix: "Remove any TPU_LIBRARY_PATH of your own, install the pinned versions again, and change them only through the runtime.",
  },
  // XLA's PJRT loader and torch_xla's tpu.py. JAX tries a bare libtpu.so on any machine, so only a path or a raise counts.
  "libtpu-install": {
    patterns: [
      "Failed to open \\S{0,300}/\\S{0,40}libtpu\\S{0,40}\\.so",
      "/libtpu\\.so: (cannot open shared object|invalid ELF header|file too short|cannot read file data)",
      "Error: Unable to initialize backend 'tpu'.{0,40}Failed to open libtpu",
      "(OS|Environment|Runtime)Error: libtpu not found",
      "JAX TPU support not installed",
      "GetPjrtApi not found in",
    ],
    cause: "libtpu is missing or damaged, or TPU_LIBRARY_PATH names a file that is not there.",
    fix: "Unset any TPU_LIBRARY_PATH of your own, and install the framework's `tpu` extra again, with only one of libtpu and libtpu-nightly.",
  },
  "bad-release": {
    patterns: ["no server name supplied in dns URI"],
    cause: "The libtpu of JAX 0.3.5 works on one host, and hangs on several.",
    fix: 'Set runtime.version to "0.3.4" or "0.3.6".',
  },
  container: {
    patterns: ["Failed to connect to \\S{0,200}:8353"],
    cause: "libtpu talks to a service on the host, which a container with a network of its own cannot reach.",
    fix: "Start the container with `--net=host --privileged`.",
  },
  "tf-build": {
    patterns: [
      "No OpKernel was registered to support Op '\\w{0,30}TPU",
      "Registered devices: \\[CPU\\]",
      "No TPU platform found",
      "Op type not registered '\\w{0,200}TPU",
    ],
    cause: "This TensorFlow is not the TPU build, or has another release's libtpu beside it.",
    fix: "Install tensorflow-tpu, with the libtpu that it pins, in an environment of its own.",
  },
  "wrong-image": {
    patterns: [
      "Failed to get global TPU topology",
      "No TPU Platform available",
      "No (jellyfish|dragonfish|pufferfish|viperfish|ba16c7433) device found",
    ],
    cause: "The host's image has no driver for this generation, or lost it in an upgrade.",
    fix: "Leave vmImage out or name the generation's own. That makes a new slice; pip cannot cure it.",
  },
  "soft-slice": {
    patterns: [
      "Mesh build was incomplete",
      "Failed to find any \\w{1,200} corner",
      "Invalid (TPU_\\w{1,200}_BOUNDS|host bounds)",
    ],
    cause: "The bounds variables are incomplete or left over, or name hosts that are not physical neighbours.",
    fix: "Unset them to use the whole slice, or let SoftSlices write them: worker numbers do not follow position.",
  },
  // libtpu, as public code quotes it.
  "worker-addresses": {
    patterns: [
      "slice_builder_worker_addresses specified",
      "Expected \\d{1,5} worker addresses, got",
      "unexpected worker hostname(?! 'WARNING)",
      "Invalid (value for )?(TPU_WORKER_(ID|HOSTNAMES)|TPU_PROCESS_ADDRESSES|CLOUD_TPU_TASK_ID)",
    ],
    cause:
      "The list of workers does not fit the slice. A variable is left over from another slice or a notebook's image, or is wrong.",
    fix:
      "Look at `env | grep TPU_`. Unset TPU_PROCESS_ADDRESSES, TPU_WORKER_HOSTNAMES and CLOUD_TPU_TASK_ID, or give " +
      "one address for each worker. On GKE, run one pod on every host of the slice.",
  },
  "cpu-fallback": {
    patterns: [
      "(?<!CUDA-enabled jaxlib is not installed\\. )falling back to CPU",
      "Defaulting to PJRT_DEVICE=CPU",
      "\\[CpuDevice\\(id=0\\)\\]",
      // JAX's xla_bridge.py, when the program insists on a TPU.
      "no platforms that are instances of tpu are present",
      "Backend 'tpu' is not in the list of known backends",
      "Unknown backend:? '?tpu\\b",
    ],
    cause: "The framework could not load libtpu or found no chip, and carried on with the CPU.",
    fix:
      "Install its `tpu` extra, never a CUDA build, and unset JAX_PLATFORMS. JAX before 0.3 also needs TPU_LIBRARY_PATH " +
      "to name its environment's libtpu/libtpu.so. A runtime does all that. If the host has no chips, replace the slice.",
    symptom: true,
  },
  "cluster-detection": {
    patterns: [
      "coordinator_address should be defined",
      "Number of processes must be defined",
      "Failed to recognize coordinator address",
      "unsupported worker-network-endpoints format",
      "The process id of the current process must be defined",
    ],
    cause:
      "With no arguments, jax.distributed.initialize() learns the slice from the metadata server, or from " +
      "TPU_WORKER_HOSTNAMES and TPU_WORKER_ID. It could not.",
    fix:
      "Unset any TPU_SKIP_MDS_QUERY of your own, add metadata.google.internal to no_proxy if you use a proxy, and " +
      "install jax[tpu], which brings the requests package.",
  },
  "inter-host-network": {
    patterns: [
      "DEADLINE_EXCEEDED[\\s\\S]{0,600}RegisterTask",
      "RegisterTask[\\s\\S]{0,600}DEADLINE_EXCEEDED",
      "failed to register with the leader.{0,300}DEADLINE_EXCEEDED",
    ],
    cause: "A host did not reach the coordinator on worker 0. JAX 0.8.1 moved its port from 8476 to 8482.",
    fix: "Allow all TCP among the slice's hosts, not a list of ports, or set JAX_COORDINATOR_PORT to an open one.",
    secondhand: true,
  },
  // XLA's coordination service, Gloo, and Google's notes on Pathways.
  "peer-died": {
    patterns: [
      "leader task was preempted/died/restarted",
      "stopped sending heartbeats",
      "Leader incarnation ID mismatch",
      "unexpectedly tried to connect with a different incarnation",
      "Shutdown barrier (in coordination service )?has failed",
      "another task died(?![\\s\\S]{0,600}(DEADLINE_EXCEEDED|Barrier timed out))",
      "Gloo.{0,200}(closed|reset) by peer",
      "lost connection to peer",
      "SLICE_FAILURE_SW_INJECT_ERROR",
      "Connection to IFRT proxy server was terminated",
      "Task \\S{1,80} heartbeat timeout",
      "coordinator detected missing heartbeats",
      "Failed to meet rendezvous.{0,160}(Socket closed|Connection reset)",
    ],
    cause:
      "Another host's process has ended, and this one only followed. That process crashed, or its machine was taken back.",
    fix:
      "Read the log of the host that stopped first, which is worker 0 if the leader is named. If it ends with no " +
      "error, see whether `pulumi-tpu status` says preempted, and whether `sudo dmesg` shows a lack of memory.",
    secondhand: true,
  },
  "partial-launch": {
    patterns: [
      "TPU backend initialization is taking more than",
      "run your code on all TPU hosts",
      "Barrier timed out",
      "Stopping coordination service as cluster registration failed",
      "Getting local topologies failed",
      "Failed to establish SliceBuilder grpc channel",
      "distributed service detected fatal errors",
      "GetKeyValue\\(\\) timed out",
      "Connect\\(\\) failed after \\d{1,9} attempts",
      "waiting for all nodes to call Connect",
    ],
    cause:
      "Start-up waits for every host of the slice, and one did not come. The hosts that complain are the healthy ones.",
    fix: "Start the program on all hosts at once. If you did, look at the silent host; `pulumi-tpu doctor` names it.",
    secondhand: true,
  },
  multislice: {
    patterns: ["MegaScale.{0,100}\\b(timed out|timeout (after|waiting|while)|DEADLINE_EXCEEDED|failed)\\b"],
    cause: "The slices are not joined, or MEGASCALE_ variables name slices that are gone.",
    fix: "Set multislice on the TpuVm, which rewrites the variables when a slice changes, and remove any of your own.",
  },
  "missing-chip": {
    patterns: [],
    cause: "A chip has dropped off the host, which is a fault in Google's hardware.",
    fix: `Run \`pulumi up\` again once Google has repaired it, or replace the slice with \`${IN_GENERAL.replace}\`.`,
  },
  "shape-math": {
    patterns: [
      "Number of devices \\d{1,9} must (equal|be >=) the product",
      "requires \\d{1,9} logical devices, but only \\d{1,9}",
      // torch_xla's Mesh and spawn, JAX's pmap, and MaxText.
      "Number of device IDs \\(\\d{1,6}\\) must match",
      "Cannot replicate if number of devices",
      "Unsupported nprocs \\(",
      "len\\(shards\\) = \\d{1,6} must equal len\\(devices\\)",
      "must be equal to the number of local devices",
      "Number of devices per slice \\d{1,6} does not match the product",
      "Cannot replicate across \\d{1,9} replicas because only",
      "devices\\(\\)\\)\\.reshape[\\s\\S]{0,600}cannot reshape array of size",
      "compiling computation that requires \\d{1,9} (logical devices|replicas)",
      "Number of devices \\d{1,9} (is not|must be) divisible",
      "to be equal to the number of (local|participating) devices",
      "did not match the number of (local )?devices",
      "(must|should) be divisible by (the )?(number of devices|device count)",
      "num_shards is not set correctly",
      "assert .{0,40}device_count\\(\\) ==[\\s\\S]{0,200}AssertionError",
    ],
    cause: "The devices are not those of the stated shape. The number in a type's name counts cores: a v4-32 has 16.",
    fix: "Compare acceleratorType, or what the program expects, with `pulumi-tpu shape TYPE`.",
  },
  "slow-chip": {
    patterns: [],
    cause: "One chip is much slower than the others, and every step of a job waits for it.",
    fix: `Measure again with \`${IN_GENERAL.doctor} --speed\`. If it is still slow, replace the slice with \`${IN_GENERAL.replace}\`, and report it to Google.`,
  },
  "wrong-chip": {
    patterns: [],
    cause: "One chip computes other results than the rest, which would silently spoil a job's numbers.",
    fix: `Do not train on this slice. Replace it with \`${IN_GENERAL.replace}\`, and report the chip to Google.`,
  },
  "wrong-sum": {
    patterns: [],
    cause: "A chip or a link between chips gives wrong results.",
    fix: `Do not train on this slice. Replace it with \`${IN_GENERAL.replace}\`, and report it to Google.`,
  },
  ssh: {
    patterns: [
      "Permission denied \\(publickey",
      "ssh: .{0,80}(unable to authenticate|connect to host)",
      "All configured authentication methods failed",
      "Host key verification failed",
      "ECONNREFUSED \\S{1,60}:22\\b",
      "dial tcp \\S{1,60}:22\\b",
      "Too many authentication failures",
      "REMOTE HOST IDENTIFICATION HAS CHANGED",
      "Could not SSH into the instance",
      "4003: u?'?failed to connect to backend",
      "No supported authentication methods available",
      "paramiko\\S{0,30}AuthenticationException",
      "timeout - last error: SSH authentication failed",
      "Unable to connect to port 22 on",
    ],
    cause:
      "The host does not take this key, is not up yet, or is not the host that was pinned. Under OS Login, keys in metadata do nothing.",
    fix: "Check the user and the keys. If the project requires OS Login, set osLogin.",
  },
  // OpenSSH, Paramiko, Go's ssh and ssh2.
  "ssh-dropped": {
    patterns: [
      "(kex|ssh)_exchange_identification",
      "Connection timed out during banner exchange",
      "banner exchange: Connection",
      "Connection (closed|reset) by \\S{1,60} port (22|65535)\\b",
      "Connection to \\S{1,100} closed by remote host",
      "client_loop: send disconnect",
      "packet_write_wait: Connection to",
      "Timeout, server \\S{1,100} not responding",
      "(beginning|exited|past) MaxStartups",
      "Error reading SSH protocol banner",
      "ssh: handshake failed: (EOF|read tcp)",
      "Connection lost before handshake",
    ],
    cause:
      "The host dropped the connection. During the handshake, sshd is still starting or has over ten at once. " +
      "Later, the host has gone, or the link was idle too long.",
    fix:
      "If the message names an exchange or a banner, try again with fewer connections at once. Otherwise see " +
      "`pulumi-tpu status`, and run long work as a SliceService.",
  },
  "host-down": {
    patterns: [],
    cause: "The host has died, is restarting, or is cut off from worker 0 by a firewall.",
    fix: "Run `pulumi up` again: it waits for a slice under repair, and replaces one that was preempted.",
  },
  timeout: {
    patterns: [],
    cause: "The host is slow, or is waiting for something that will not come.",
    fix: "Run `pulumi up` again, with a higher timeoutSeconds if the work really takes this long.",
  },
  // TensorFlow and CUDA wheels print these on healthy TPUs too, so they come late.
  "cuda-mismatch": {
    patterns: [
      "Could not (dlopen|load dynamic) library 'libcu",
      "libcu\\w{1,30}\\.so\\S{0,20}: cannot open shared object",
      "Cannot dlopen some GPU libraries",
      "However this machine only has",
      "device(_type)?[:=] ?[\"']?XLA_GPU",
      "CUDA-enabled jaxlib is not installed",
      "Unable to load cu(DNN|BLAS|SPARSE|FFT|SOLVER)",
      "Torch not compiled with CUDA",
      "driver on your system is too old",
      "CUDA driver version is insufficient",
      // The version checks of XLA, JAX's CUDA plugin, PyTorch and NVIDIA's driver.
      "Loaded runtime CuDNN library: \\S{1,20} but source was compiled with",
      "Found (CUDA|cu\\w{2,8}) version \\d{1,8}, but JAX was built against",
      "Outdated (CUDA|cu\\w{2,8}) installation found",
      "CUDA backend failed to initialize: Unable to use CUDA",
      "DNN library initialization failed",
      "cuDNN version incompatibility",
      "Could not load library libcu",
      "libcu\\w{1,30}\\.so.{0,200}undefined symbol",
      "no kernel image is available for execution",
      "PTX was compiled with an unsupported toolchain",
      "ptxas (too old|does not support|.{0,80}Unsupported \\.version)",
      "CUDA_ERROR_(SYSTEM_DRIVER_MISMATCH|UNSUPPORTED_PTX_VERSION|COMPAT_NOT_SUPPORTED)",
      "Driver/library version mismatch",
      "CUDNN_STATUS_(SUBLIBRARY_)?VERSION_MISMATCH",
      "detected CUDA version .{0,20} mismatches",
      "compiled with different CUDA (major )?versions",
      "is not compatible with the current PyTorch installation",
      "Unable to load CUDA\\. Is it installed",
      "libnvJitLink.{0,200}(not defined|undefined|cannot open)",
      "undefined symbol: __nvJitLink",
    ],
    unless: ["device_type[:=] ?[\"']GPU", "TpuDevice", "device:TPU:", "Found TPU system", "PJRT_DEVICE=TPU", "XLA:TPU"],
    cause:
      "The framework was built for a CUDA or cuDNN that is not installed. nvidia-smi looks fine, and work fails or runs on the CPU.",
    fix: "Install the CUDA version in the library's name, or a wheel built for the one you have. On a TPU, remove the CUDA wheel.",
  },
  "no-gpu": {
    patterns: [
      "Found no NVIDIA driver",
      "couldn't communicate with the NVIDIA driver",
      "No visible GPU devices",
      "No CUDA GPUs are available",
      "no platforms that are instances of (gpu|cuda) are present",
      "could not select device driver .{0,40}gpu",
      "Driver Not Loaded",
    ],
    cause: "The machine has no GPU, or NVIDIA's driver is not loaded.",
    fix: "Check the machine type, and install the driver until `nvidia-smi` lists the GPUs.",
  },
  "log-dir": {
    patterns: [
      "Could not open the log file '\\S{0,200}tpu_logs",
      "tpu_logs.{0,120}Permission denied",
      "Could not open any log file",
    ],
    cause: "Another user made /tmp/tpu_logs. It is only noise: the chips work.",
    fix: "Run `sudo chmod 1777 /tmp/tpu_logs`, or set TPU_LOG_DIR to a folder of your own.",
    harmless: true,
  },
  hugepages: {
    patterns: ["Transparent hugepages are not enabled"],
    cause:
      "Without transparent hugepages, a v5e or later takes about twice as long to start and to stop. It still works.",
    fix: "Run `echo always | sudo tee /sys/kernel/mm/transparent_hugepage/enabled`. A runtime's install does so where it has sudo.",
    harmless: true,
  },
};
