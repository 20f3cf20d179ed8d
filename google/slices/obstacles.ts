// Why a group has not got its machines.
import { Failure } from "../../catalog/faults/failure";
import { GOOGLE_FAULTS, readGoogleMessage } from "../../catalog/faults/google";
import { PROJECT_FAULTS } from "../../catalog/faults/project";
import { textsIn, type ComputeErrors } from "../operations";

/** The kinds of obstacle that no wait will cure, the most telling first. */
export const INCURABLE = ["permission", "org-policy", "reservation", "quota", "ip-quota"];
/** The kind of what every group says at first, which is a stock-out only if it lasts. */
export const WAITING = "waiting";

const FAULTS = { ...GOOGLE_FAULTS, ...PROJECT_FAULTS };

/** Google lists a stock-out first, also beside the error that is the real cause. */
export function obstacleIn(errors?: ComputeErrors): Failure | undefined {
  const all = textsIn(errors).map((text) => readGoogleMessage(text, undefined, FAULTS));
  const [lasting] = INCURABLE.flatMap((kind) => all.filter((one) => one.kind === kind));
  const telling = lasting ?? all.find(({ evidence }) => !evidence.includes("Waiting for resources"));
  if (telling) return new Failure(telling);
  return all[0] && new Failure({ ...all[0], kind: WAITING });
}
