import type { Faults } from "./fault";

// What goes wrong in users' own programs.
export const PROGRAM_FAULTS: Faults = {
  // JAX's distributed.py and xla_bridge.py; torch_xla's pjrt.py and runtime.cpp.
  "init-order": {
    patterns: [
      "initialize\\(\\) must be called before any JAX",
      "distributed\\.initialize should only be called once",
      "config should be updated before backends are initialized",
      "Distributed (JAX not initialized|system is not available)",
      "Runtime is already initialized[.!]",
      "ComputationClient can only be initialized once",
      "InitializeComputationClient\\(\\) can only be called once",
      "Check failed: !g_computation_client_initialized",
      "Can't change device type after XLA runtime is initialized",
      "Cannot replicate if number of devices \\(1\\)",
      "must be called before .{0,40}(JAX|XLA) (computations|backend)",
    ],
    cause: "The runtime was started too late or twice. Any use of a device starts it, even one inside an import.",
    fix:
      "Call jax.distributed.initialize() once, before any other JAX call. With torch_xla, touch no device outside " +
      "the function that you spawn. In a notebook, restart the kernel.",
  },
  // JAX's cloud_tpu_cluster.py, torch_xla's tpu.py, and libtpu as public code quotes it.
  metadata: {
    patterns: [
      "Failed to get TPU metadata",
      "Failed to parse TPU version from metadata",
      "Getting metadata\\S{1,80} failed for \\d{1,2} tries",
      "Connect(ion|Timeout)(Error)?: HTTPConnectionPool\\(host='(metadata|169\\.254\\.169\\.254)",
      "Error.{0,120}/computeMetadata/v1/instance/attributes/(tpu-env|accelerator-type|agent-worker-number|worker-network)",
      "Failed to fetch URL on try (\\d) out of \\1",
      "could not determine TPU (accelerator type|worker number|worker hostnames)",
    ],
    cause:
      "The slice's shape could not be read from the metadata server. A container or a proxy is in the way, or this is no TPU VM.",
    fix:
      "Run `curl -H Metadata-Flavor:Google metadata.google.internal` on the host. If it answers, start the " +
      "container with --net=host and add that name to no_proxy. If not, use a TPU VM, or JAX_PLATFORMS=cpu.",
    symptom: true,
  },
  // XLA's page on E0200, and JAX's multihost_utils.py and dispatch.py.
  "different-programs": {
    patterns: [
      "unexpected (leader|peer) shows up in the launch group",
      "different launch id than the current group",
      "sync_global_devices name mismatch",
      "passed to device_put is not the same on each process",
      "multihost_utils.{0,200}\\sAssertionError",
      "FINGERPRINT_MISMATCH",
      "DIFFERENT_MODULE",
    ],
    cause:
      "The hosts are not running the same computations in the same order. Their code, flags, versions or shapes differ.",
    fix: "Give every host the same code and XLA_FLAGS. Look for work that only one process does, batches of uneven size, and loops over a set.",
  },
  // Mosaic's serializer, and JAX's pallas/mosaic/lowering.py.
  "pallas-skew": {
    patterns: [
      "Failed to deserialize the Mosaic module",
      "Pallas TPU requires a (recent )?libtpu version",
      "Unsupported version: expected <= \\d{1,3} but got",
      "(Mosaic|Pallas).{0,120}requires (a newer )?libtpu",
      "Failed to parse the Mosaic module",
      "stable_mosaic\\S{1,80} .{0,40}(unknown|unregistered)",
    ],
    cause: "This JAX writes Pallas kernels in a newer form than the installed libtpu reads.",
    fix: "Install the libtpu that this JAX pins, as jax[tpu] and a runtime do. Beside torch_xla, which pins its own libtpu, lower JAX.",
  },
  // JAX's pallas/mosaic and tpu_custom_call.py, and XLA's page on E2001.
  "pallas-kernel": {
    patterns: [
      "Mosaic failed to compile TPU kernel",
      "The Pallas TPU lowering currently (requires|supports)",
      "Unimplemented primitive in Pallas",
      "Mosaic kernels cannot be automatically partitioned",
      "\\bMosaicError\\b",
      "pallas\\S{0,60}(LoweringException|VerificationError)",
      "Exception while lowering eqn",
      "Pallas encountered an internal verification error",
      "nonzero value upon exit from a Mosaic kernel",
      "Cannot (store|swap) scalars to VMEM",
      "Can only (load|store) scalars (from|to) SMEM",
      "only allowed on VMEM and SMEM references",
      "Only interpret mode is supported on CPU",
      "The kernel function in the pallas_call",
      "Cannot use communication in pallas_call",
      "CompileTimeMosaic",
      "Failed to compile a Mosaic module",
      "Internal TPU kernel compiler error",
      "The MLIR operation involved",
      "'tpu\\.\\w{1,40}' op ",
      "Block shape for \\S{1,60} .{0,80}must have the same number of dimensions",
    ],
    cause:
      "A Pallas kernel uses a shape, a type or an operation that Mosaic does not support on this device, or breaks one of its rules.",
    fix:
      "Change what the message names. Blocks end in multiples of 8 and 128, old chips lack narrow types, and a " +
      "sharded call needs shard_map. interpret=True tests the kernel's logic alone.",
  },
  // XLA's page on E0200.
  "core-halted": {
    patterns: [
      "Core halted unexpectedly",
      "Accelerator device halted prematurely",
      "halted unexpectedly at tag:pc",
      "Program or fatal error occurred; computation may be invalid",
      "RuntimeUnexpectedCoreHalt",
      "observed errors are: \\[",
    ],
    cause:
      "A TPU core stopped in the middle of a program. Either the hardware failed, or the program did what a core may not.",
    fix:
      "If the observed errors are Hardware, Network or Power, run again, and replace the slice if it recurs. For " +
      "BoundsCheck, check indices in kernels and the sharding. Otherwise report it to XLA.",
  },
  // JAX's mesh_utils.py, mesh.py, sharding.py, shard_map.py and pjit.py, and torch_xla's xla_sharding.py.
  mesh: {
    patterns: [
      "Failed to find assignment for logical_axis_index",
      "cannot create contiguous submeshes",
      "devices in physical mesh .{1,60} does not match",
      "Constructed mesh contains a .hole",
      "Number of slices \\d{1,6} must (equal|be)",
      "does not support multi-slice topologies",
      "does not have attribute slice_index",
      "Creating meshes for TPU >v3 requires",
      "Mesh requires the ndim of its first argument",
      "must form a contiguous subcube",
      "is not found in mesh",
      "implies that (array axis \\d{1,2} is partitioned|the global size of its dimension)",
      "is not divisible by axis_size",
      "axis sizes that are not evenly divisible",
      "\\bIndivisibleError\\b",
      "is only valid for values of rank at least",
      "Received incompatible devices for",
      "requires a non-empty mesh",
      "(should|must) match the mesh (passed|of sharding)",
      "Partition spec length \\(\\d{1,2}\\) should be equal",
      "tiling factors: .{1,80} should evenly divide",
      "DuplicateSpecError",
      "ShardingTypeError",
      "should be divisible by \\d{1,9}, but it is equal to",
      "\\d does not evenly divide \\d",
    ],
    cause: "The mesh does not fit the slice's physical shape, or a sharding does not fit the mesh or the array.",
    fix:
      "If the message names a dimension, make it a multiple of its mesh axes. If it names a physical mesh, build " +
      "the axes from the sides that `pulumi-tpu shape TYPE` gives. Use one mesh for all arguments.",
  },
  // JAX's deprecations.py and config.py, and Python's own errors.
  "removed-api": {
    patterns: [
      "module '(jax|torch_xla)(\\.(?!_XLAC)[\\w.]{1,80})?' has no attribute (?!'version')",
      "cannot import name '\\w{1,80}' from '(jax|torch_xla)[.']",
      "No module named '(jax|torch_xla)\\.\\w",
      "Error: .{0,120}(was|were|been) removed in JAX",
      "Error: .{0,80}jax\\.\\S{1,80} (was|is|has been) (removed|deprecated)",
      "'Config' object has no attribute 'define_",
      "Unrecognized config option: jax_",
      "\\b(jit|shard_map|pallas_call|clip|CompilerParams\\S{0,9})\\(\\) got an unexpected keyword",
      "module 'jaxlib\\.xla_client' has no attribute",
      "jaxlib\\.xla_extension' has no attribute '(DeviceArray|Buffer|CompiledFunction)",
      "No module named 'jaxlib\\.xla_extension'",
    ],
    cause:
      "The program or a library uses a name that this release of JAX or torch_xla lacks. It was written for an older or a newer one.",
    fix: "The traceback's last file shows which library. Upgrade it, or set runtime.version and runtime.asOf to its own time.",
  },
};
