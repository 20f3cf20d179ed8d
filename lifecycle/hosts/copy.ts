import { Failure } from "../../catalog/faults/failure";
import { copyTree } from "../../remote/copy";
import type { Login } from "../../remote/request";
import type { Delivery } from "../../remote/steps";
import { earlierHashes, readTree } from "../../remote/tree";
import { plainPath } from "./placed";
import { adopt } from "./removal";
import { changed, type Provider } from "../common/provider";

export interface CopyProps extends Delivery {
  readonly login: Login;
  readonly incarnation: string;
  /** A path on the deployer. Another checkout with the same files is no change. */
  readonly source: string;
  readonly exclude: readonly string[];
  /** The tree's hash. */
  readonly contents: string;
  /** The hash that users see. It stays as an earlier release had it for as long as the files do. */
  readonly hash: string;
  /** Migrations set these: the files have no owner's mark, and `contents` was made in an earlier release's way. */
  readonly isUnmarked?: boolean;
  readonly hasEarlierHash?: boolean;
}

type CopyOutputs = Partial<CopyProps> & { readonly token?: string; readonly filesSent?: number };

/** Tokens of the unmarked copies. The check of a replacement is not shown the old inputs again. */
const inherited = new Set<string>();

function outputsOf({ incarnation, hash, destination, workers, owner }: CopyProps): CopyOutputs {
  return { incarnation, hash, destination, token: owner.token, ...(workers && { workers }) };
}

export const copyProvider: Provider<CopyProps, CopyOutputs> = {
  async check({ contents = "", ...olds }: Partial<CopyProps>, news) {
    const same =
      contents === news.contents ||
      (olds.hasEarlierHash && earlierHashes(readTree(news.source, news.exclude)).includes(contents));
    if (olds.isUnmarked) inherited.add(news.owner.token);
    const owner = inherited.has(news.owner.token) ? { ...news.owner, inherited: true } : news.owner;
    return { inputs: { ...news, owner, hash: (same && olds.hash) || news.hash } };
  },
  async diff(_id, olds, news) {
    const now: CopyOutputs = { ...news, token: olds.token && news.owner.token };
    const replaces = changed(olds, now, ["incarnation", "hash", "workers", "token"]);
    if (plainPath(olds.destination) !== plainPath(news.destination)) replaces.push("destination");
    return { changes: replaces.length > 0, replaces };
  },
  async create(inputs) {
    const { login, source, exclude, contents, name, destination, workers, owner } = inputs;
    const tree = readTree(source, exclude);
    if (tree.hash !== contents)
      throw new Failure({
        kind: "files",
        evidence: `${source} has changed since the deploy began.`,
        fix: "Run `pulumi up` again.",
      });
    const filesSent = await copyTree(login, source, tree, { name, destination, workers, owner });
    return { id: name, outs: { ...outputsOf(inputs), filesSent } };
  },
  async update(id, { filesSent }, news) {
    const args = { kind: "files", name: id, owner: news.owner, destination: news.destination } as const;
    await adopt(news.login, args);
    return { outs: { ...outputsOf(news), filesSent } };
  },
};
