// Two components of one program must not put the same service, mount or file on a host.
import { readTree } from "../../remote/tree";
import { checked, isKnown, randomMark, refusal } from "../common/provider";
import { thisRun } from "../common/run-record";
import { pathsOf, plainPath, type Placed } from "./placed";

function shareAHost(one: Placed, other: Placed): boolean {
  const meet = <T>(these?: readonly T[], those?: readonly T[]) =>
    !these || !those || these.some((each) => those.includes(each));
  if (isKnown([one.login, other.login])) {
    const hostsOf = ({ login, workers, nodes }: Placed) =>
      login.hosts
        .filter((_, at) => workers?.includes(at) ?? true)
        .map(({ address, hostKey }) => `${address} ${hostKey ?? nodes[0]?.name}`);
    return meet(hostsOf(one), hostsOf(other));
  }
  if (!isKnown([one.nodes, other.nodes]) || !meet(pathsOf(one), pathsOf(other))) return false;
  return one.group === other.group && meet(one.workers, other.workers);
}

/** The name, path or file that two services, mounts or trees both want, if they cannot both have it. */
function contested(one: Placed, other: Placed): string | undefined {
  const samePath = isKnown(one.path) && plainPath(one.path) === plainPath(other.path);
  if (one.kind !== "files" && one.name === other.name) return "this name";
  if (one.kind === "service" || !samePath) return undefined;
  if (one.kind === "mount" || one.name === other.name) return "this path";
  const [these = {}, those = {}] = [one, other].map(
    ({ source }) => source && readTree(source.folder, source.exclude).entries,
  );
  const file = Object.keys(these).find((path) => path in those);
  return file && `the file "${file}" there`;
}

/** Gives a service, a mount or a tree its token, or refuses it for a clash with another component of the program. */
export function checkPlaced<Props extends Placed>(olds: Partial<Props>, news: Props) {
  const inherited = olds.inherited ?? olds.isUnmarked ?? false;
  const inputs = checked({ ...news, token: olds.token ?? randomMark(), inherited });
  const urn = news.owner?.urn ?? "";
  for (const other of thisRun.placed) {
    const its = other.owner?.urn ?? "";
    const what = its !== urn && other.kind === news.kind && shareAHost(news, other) && contested(news, other);
    if (what) return refusal("", `Another component has ${what} on the same hosts: ${its}. Change one of the two.`);
  }
  // A replacement is checked a second time, with no old inputs.
  const earlierToken = olds.name === undefined ? thisRun.at(urn).placed?.earlierToken : inputs.token;
  thisRun.place(urn, { ...inputs, earlierToken });
  return { inputs };
}
