import { checkPlaced } from "./clashes";
import { hasMoved, ownerWithToken, plainPath, stored, type Placed } from "./placed";
import { adopt, remove } from "./removal";
import { changed, isBeingAsked, isKnown, type Provider } from "../common/provider";

/** Whether the hosts are what the engine is about to delete. A bastion's replacement makes only the login unknown. */
export function goesWithHosts(olds: Placed, news: Placed): boolean {
  return !isKnown(olds.incarnation === undefined ? news.login : news.incarnation);
}

function mustBeReplaced(olds: Placed, news: Placed): boolean {
  if (isBeingAsked(news)) return olds.kind !== "files" && goesWithHosts(olds, news);
  if (hasMoved(olds, news)) return true;
  if (olds.kind === "service") return olds.name !== news.name;
  // A mount's step finds its earlier self by the token, whatever its name and path.
  return (
    olds.kind === "files" &&
    (changed(olds, news, ["name", "workers"]).length > 0 || plainPath(olds.path) !== plainPath(news.path))
  );
}

export const cleanupProvider: Provider<Placed> = {
  check: async (olds, news) => checkPlaced(olds, news),
  async diff(_id, olds, news) {
    if (mustBeReplaced(olds, news)) return { changes: true, replaces: ["login"] };
    const keys = ["name", "login", "nodes", "incarnation", "owner", "token"] as const;
    return { changes: !isKnown(news.nodes) || changed(olds, stored(news), keys).length > 0 };
  },
  create: async (inputs) => ({ id: inputs.name, outs: stored(inputs) }),
  async update(_id, olds, news) {
    if (olds.isUnmarked) await adopt(news.login, { kind: news.kind, name: olds.name, owner: ownerWithToken(news) });
    return { outs: stored(news) };
  },
  delete: async (_id, props) => void (await remove(props)),
};
