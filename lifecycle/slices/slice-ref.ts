import { openSlice, slicePath } from "../../google/slices";
import type { SliceBackend, SlicePlace } from "../../google/slices/backend";
import { connect, type GoogleProps } from "../common/provider";

/** A slice, and how to ask Google about it. State keeps these. */
export interface SliceRef extends Omit<SlicePlace, "project"> {
  readonly google: GoogleProps;
  readonly queued: boolean;
}

/** The kinds of resource with which Google's provider makes a slice. */
export type NodeKind = "direct" | "compute";

export function kindOf({ api }: Pick<SliceRef, "api">): NodeKind {
  return api === "compute" ? api : "direct";
}

export function placeOf({ api, google, zone, name }: SliceRef): SlicePlace {
  return { ...(api && { api }), project: google.project ?? "", zone, name };
}

export function pathOfSlice(ref: SliceRef): string {
  return slicePath(placeOf(ref));
}

export function backendOf(ref: SliceRef): SliceBackend {
  return openSlice(connect(ref.google), placeOf(ref), ref.queued);
}
