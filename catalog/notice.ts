// How long a program has after SIGTERM when Google takes its spot machine back, whatever it asks for.
// Sources: Google's pages compute/docs/instances/{spot,create-use-spot} and kubernetes-engine/docs/concepts/spot-vms.

/** The one longer notice that Google offers, on Compute Engine and for GKE's spot pools. */
export const LONG_NOTICE_SECONDS = 120;

/** The shutdown of a VM, which follows any notice. The Cloud TPU API documents none, so there it is a hope. */
export const VM_SHUTDOWN_SECONDS = 30;

export const POD_NOTICE_SECONDS = 15;

/** What GKE's own pods take of the longer notice. */
export const SYSTEM_PODS_SECONDS = 30;
