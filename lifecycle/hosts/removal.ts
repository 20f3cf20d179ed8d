// Taking a service, a mount or a tree of files off the hosts, and marking one that has no owner's mark.
import { Failure } from "../../catalog/faults/failure";
import { nameWorkers } from "../../catalog/workers";
import type { SliceStatus } from "../../google/slices/backend";
import { LoginError } from "../../remote/dial";
import type { Login } from "../../remote/request";
import { isCutOff, runAgent } from "../../remote/run-agent";
import type { AdoptArgs, RemoveReport } from "../../remote/steps";
import { warn } from "../../remote/say";
import { isTargeted } from "../common/engine";
import { isOverridden } from "../common/guards";
import { thisRun } from "../common/run-record";
import { isIncarnationOf } from "../slices/live-hosts";
import { backendOf, type SliceRef } from "../slices/slice-ref";
import { ownerWithToken, pathsOf, type Placed } from "./placed";

/** Long enough for a service that takes all the time that it may to stop. */
const TIMEOUT_SECONDS = 3900;

/** A data disk that is about to be detached. */
export interface Detaching {
  readonly disk: string;
  readonly writable: boolean;
  readonly borrowed?: boolean;
}

/** The node that something was put on. Undefined if that has gone, even if another now has its name. */
export async function sameNode(ref: SliceRef, { incarnation }: Placed): Promise<SliceStatus | undefined> {
  const status = await backendOf(ref).observe({ machinesOnly: true });
  return status.id && (incarnation === undefined || isIncarnationOf(status, incarnation)) ? status : undefined;
}

/** The login with today's external addresses. Undefined if its hosts are gone, or it was for a parked slice. */
async function liveLogin(props: Placed): Promise<Login | undefined> {
  const { login, nodes } = props;
  if (nodes.length === 0) return login.hosts.length > 0 ? login : undefined;
  const found = await Promise.all(nodes.map((ref) => sameNode(ref, props)));
  const live = found.flatMap((status) => (status && !status.death ? status.hosts : []));
  const now = new Map(live.map((host) => [host.address, host]));
  const hosts = login.hosts.map((host) => ({ ...host, ...now.get(host.address) }));
  // One slice of a multislice may have gone, and another's first host then leads.
  const left = hosts.filter((host) => now.has(host.address));
  return left.length > 0 ? { ...login, hosts: left } : undefined;
}

/** Whether this run only changes the resource, keeps its hosts or deletes them. That decides which services stop. */
function circumstances(props: Placed, borrowed = props.owner?.borrowed) {
  const paths = pathsOf(props);
  const isKept = (token?: string) => thisRun.placed.some(({ earlierToken }) => earlierToken && earlierToken === token);
  const succeeds = ({ token, kind, name, source }: Placed) =>
    !isKept(token) &&
    kind === props.kind &&
    (name === props.name || (source && source.folder === props.source?.folder));
  const isChanging = isKept(props.token) || thisRun.placed.some(succeeds);
  const hostsStay = isTargeted() || (paths.length > 0 ? paths.every((path) => thisRun.at(path).isInUse) : isChanging);
  return { isChanging, hostsStay, sliceEnds: paths.length > 0 && !hostsStay && !borrowed };
}

export async function remove(props: Placed, detaching?: Detaching): Promise<RemoveReport> {
  const { kind, name } = props;
  const { isChanging, hostsStay, sliceEnds } = circumstances(props, detaching?.borrowed);
  const login = kind === "files" && sliceEnds ? undefined : await liveLogin(props);
  if (!login) return { unreached: [] };

  const services = thisRun.placed.filter((other) => other.kind === "service");
  // A disk that is being changed is detached before the engine has checked the services, so which stay is not known.
  const knowsAll = !isTargeted() && !(detaching && isChanging);
  const args = {
    kind,
    name,
    owner: ownerWithToken(props),
    disk: detaching?.disk,
    sliceEnds,
    staying: knowsAll ? services.flatMap((other) => [other.token ?? "", other.name]) : undefined,
    evenInUse: isOverridden("in-use"),
    moved: isChanging,
  };
  const request = {
    step: "remove",
    title: `Removing the ${kind} "${name}"`,
    args,
    timeoutSeconds: TIMEOUT_SECONDS,
  } as const;
  const removal = await runAgent(login, request).catch((error: Error) => {
    // A slice that is giving itself back can go in the middle of the step.
    if (isCutOff(error)) return { unreached: [...login.hosts.keys()] };
    throw error;
  });
  if (removal.unreached.length === 0 || kind === "files") return removal;

  const still = `The ${kind} "${name}" is still on ${nameWorkers(removal.unreached)}, which could not be reached.`;
  if ((hostsStay || (detaching?.writable && !sliceEnds)) && !isOverridden("unreachable")) {
    const risk = detaching
      ? "Its disk stays attached, as it may be in use."
      : "It stays in the stack, as it may be in use.";
    const fix = "Try again once SSH works. To go on without those hosts, set PULUMI_TPU_OVERRIDE=unreachable.";
    throw new Failure({ kind: "host-down", evidence: `${still} ${risk}`, fix });
  }
  const unit = kind === "service" ? `pulumi-tpu-${name}` : "UNIT.mount";
  warn(`${still} If the slice lives on, run there: sudo systemctl disable --now ${unit}`);
  return removal;
}

/** Hosts that cannot be reached are passed over. What is on them stays unmarked, and is still this resource's. */
export async function adopt(login: Login, args: AdoptArgs): Promise<void> {
  const request = {
    step: "adopt",
    title: `Marking the ${args.kind} "${args.name}"`,
    args,
    timeoutSeconds: 300,
  } as const;
  await runAgent(login, request).catch((error: Error) => {
    if (!(error instanceof LoginError)) throw error;
  });
}
