// The one place that picks a slice's backend.
import type { Google } from "../client";
import type { SliceBackend, SlicePlace } from "./backend";
import * as compute from "./compute";
import { groupPath } from "./compute-read";
import * as tpu from "./tpu-api";

/** `mayBeQueued` has the queue asked even while there are no machines, which takes a further call and permission. */
export function openSlice(google: Google, place: SlicePlace, mayBeQueued = false): SliceBackend {
  return place.api === "compute"
    ? new compute.ComputeEngine(google, place)
    : new tpu.TpuApi(google, place, mayBeQueued);
}

/** Google's full name for the slice at a place. It is also the id of its entry in the state. */
export function slicePath(place: SlicePlace): string {
  return place.api === "compute" ? groupPath(place) : tpu.nodePath(place);
}

/** For a host that is to delete its own slice: where to send DELETE, and the role that it needs for that. */
export function howToDelete(google: Google, place: SlicePlace, queuedAs?: string) {
  if (place.api === "compute")
    return { deleteUrl: google.urlOf("compute", `v1/${groupPath(place)}`), role: "roles/compute.instanceAdmin.v1" };
  const path = queuedAs ? `${tpu.requestPath({ ...place, name: queuedAs })}?force=true` : tpu.nodePath(place);
  return { deleteUrl: google.urlOf("tpu", `v2/${path}`), role: "roles/tpu.admin" };
}

/** What a user types to start a stopped slice, or to take its claim's label off it. */
export function commandTo(action: "start" | "disown", place: SlicePlace): string {
  return (place.api === "compute" ? compute : tpu).gcloudCommand(action, place);
}
