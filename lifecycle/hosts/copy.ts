import { Failure } from "../../catalog/faults/failure";
import { copyTree } from "../../remote/copy";
import type { Login } from "../../remote/request";
import type { Delivery } from "../../remote/steps";
import { readTree } from "../../remote/tree";
import { plainPath } from "./placed";
import { adopt } from "./removal";
import { changed, type Provider } from "../common/provider";

export interface CopyProps extends Delivery {
  readonly login: Login;
  readonly incarnation: string;
  /** A path on the deployer. Another checkout with the same files is no change. */
  readonly source: string;
  readonly exclude: readonly string[];
  /** The tree's hash. It is absent in what format version 1 saved. */
  readonly contents?: string;
  /** Absent in what was saved while files with credentials were still copied unasked. */
  readonly withholds?: boolean;
  /** The hash that users see. It stays as an earlier release had it for as long as the files do. */
  readonly hash: string;
  /** As the program sends them: the hashes that earlier releases may have given these files. */
  readonly earlierHashes?: readonly string[];
}

type CopyOutputs = Partial<CopyProps> & { readonly token?: string; readonly filesSent?: number };

/** Tokens of the copies that version 1 made. The check of a replacement is not shown the old inputs again. */
const inherited = new Set<string>();

function outputsOf({ incarnation, hash, destination, workers, owner }: CopyProps): CopyOutputs {
  return { incarnation, hash, destination, token: owner.token, ...(workers && { workers }) };
}

export const copyProvider: Provider<CopyProps, CopyOutputs> = {
  async check(olds: Partial<CopyProps>, { earlierHashes = [], ...news }) {
    const isFirstFormat = olds.hash !== undefined && !olds.contents;
    const before = olds.contents ?? olds.hash ?? "";
    const same = before === news.contents || (!olds.withholds && earlierHashes.includes(before));
    if (isFirstFormat) inherited.add(news.owner.token);
    const owner = inherited.has(news.owner.token) ? { ...news.owner, inherited: true } : news.owner;
    return { inputs: { ...news, owner, withholds: true, hash: (same && olds.hash) || news.hash } };
  },
  async diff(_id, olds, news) {
    const now: CopyOutputs = { ...news, token: olds.token && news.owner.token };
    const replaces = changed(olds, now, ["incarnation", "hash", "workers", "token"]);
    if (plainPath(olds.destination) !== plainPath(news.destination)) replaces.push("destination");
    return { changes: replaces.length > 0 || !olds.token, replaces };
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
  async update(id, olds, news) {
    const args = { kind: "files", name: id, owner: news.owner, destination: news.destination } as const;
    await adopt(news.login, args);
    return { outs: { ...olds, ...outputsOf(news) } };
  },
};
