// A stack's state, in the engine's own file and format, so that the engine and the command line can go on from it.
const { execFileSync } = require("node:child_process");
const { existsSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { isRpcSecret, specialSecretSig, specialSigKey } = require("@pulumi/pulumi/runtime/rpc");
const { secret } = require("./values");

const pulumi = (stack, ...args) => execFileSync("pulumi", [...args, "--stack", stack], { maxBuffer: 2 ** 28 });

function parse(text) {
  return JSON.parse(text, (_key, value) => (isRpcSecret(value) ? secret(parse(value.plaintext)) : value));
}

/** Secrets are stored in clear, as `pulumi stack import` takes them. The engine encrypts them at its next run. */
function stringify(value) {
  return JSON.stringify(value, (_key, inner) =>
    isRpcSecret(inner) ? { [specialSigKey]: specialSecretSig, plaintext: stringify(inner.value) } : inner,
  );
}

/** Every URN that an entry needs to have before it. */
function needsOf({ parent, provider, deletedWith, dependencies = [], replaceWith = [] }) {
  return [parent, provider?.replace(/::[^:]*$/, ""), deletedWith, ...dependencies, ...replaceWith].filter(Boolean);
}

/** An entry whose references have been changed by `rename`, which drops one by giving nothing. */
function renamed(entry, rename) {
  const all = (urns = []) => urns.map(rename).filter(Boolean);
  const byProperty = Object.entries(entry.propertyDependencies ?? {}).map(([key, urns]) => [key, all(urns)]);
  return {
    ...entry,
    urn: rename(entry.urn),
    parent: rename(entry.parent),
    deletedWith: rename(entry.deletedWith),
    dependencies: all(entry.dependencies),
    replaceWith: all(entry.replaceWith),
    propertyDependencies: Object.fromEntries(byProperty),
  };
}

class State {
  /** What this run has registered, in the order in which it was done. */
  news = [];
  /** The new URN of each entry that was found by an alias. */
  aliased = new Map();

  constructor(file, stack, isPreview) {
    Object.assign(this, { file, isPreview });
    // The sandbox makes a stack when it is first named.
    if (!existsSync(file)) pulumi(stack, "stack", "export");
    const text = readFileSync(file, "utf8");
    const isEncrypted = text.includes('"ciphertext"');
    this.stored = isEncrypted ? JSON.parse(text) : parse(text);
    const { latest } = this.stored.checkpoint;
    /** What earlier runs left, and this one has not yet dealt with. */
    this.olds =
      (isEncrypted ? parse(pulumi(stack, "stack", "export", "--show-secrets")).deployment : latest)?.resources ?? [];
  }

  old(urn) {
    return this.olds.find((entry) => entry.urn === urn && !entry.delete);
  }

  /** Puts one entry in the place of another. Either may be missing. */
  swap(old, entry) {
    this.olds = this.olds.filter((other) => other !== old);
    if (entry) this.news.push(entry);
    this.save();
  }

  /** Drops an entry that a refresh has found gone, and all references to it. Its children go to its parent. */
  forget(gone) {
    const rest = this.olds.filter((entry) => entry !== gone);
    for (const entry of rest) if (entry.parent === gone.urn) entry.parent = gone.parent;
    for (const entry of rest)
      Object.assign(
        entry,
        renamed(entry, (urn) => (urn === gone.urn ? undefined : urn)),
      );
    this.olds = rest;
  }

  save() {
    if (this.isPreview) return;
    const olds = this.olds.map((entry) => renamed(entry, (urn) => this.aliased.get(urn) ?? urn));
    const { checkpoint } = this.stored;
    const manifest = { magic: "", version: "", ...checkpoint.latest?.manifest, time: new Date().toISOString() };
    checkpoint.latest = { ...checkpoint.latest, manifest, resources: [...this.news, ...olds] };
    writeFileSync(`${this.file}.new`, stringify(this.stored));
    renameSync(`${this.file}.new`, this.file);
  }
}

module.exports = { needsOf, State };
