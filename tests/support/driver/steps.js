// Decides and takes the steps for each resource. The rules are those of step_generator.go and step.go in Pulumi's
// pkg/resource/deploy, at the version that the sandbox builds. tests/pulumi/driver.test.ts holds them to that engine.
const limit = require("p-limit");
const { needsOf } = require("./state");
const { changedKeys, isUnknown, UNKNOWN } = require("./values");

const protectedError = (verb, { urn }) => new Error(`unable to ${verb} "${urn}", as it is marked for protection`);

/** The inputs with the old value of each property that is ignored. */
function ignoring({ inputs, ignoreChanges }, { inputs: olds = {} }) {
  const keys = ignoreChanges.includes("*") ? Object.keys({ ...inputs, ...olds }) : ignoreChanges;
  const entries = Object.entries({ ...inputs, ...Object.fromEntries(keys.map((key) => [key, olds[key]])) });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function isTriggered({ replacementTrigger: now = null }, { replacementTrigger: was = null }) {
  return isUnknown(now) || (now !== null && was !== null && changedKeys({ it: was }, { it: now }).length > 0);
}

class Steps {
  /** The operation on each URN, in the words of a preview. */
  taken = new Map();
  /** After the first error no step begins. */
  errors = [];
  #deleted = new Set();
  #replaced = new Set();
  /** The engine checks and compares one resource at a time, and then takes its steps beside those of others. */
  #inTurn = limit(1);

  /** `hooks` calls the program's hooks, and `isAskedFor` tells whether `--replace` names a URN. */
  constructor(state, providers, hooks, isAskedFor) {
    Object.assign(this, { state, providers, hooks, isAskedFor, isPreview: state.isPreview });
  }

  /** Gives the resource's new entry, or nothing if the run has failed. */
  async register(entry, options) {
    const steps = await this.#inTurn(() => this.#attempt(() => this.#plan(entry, options)));
    for (const step of steps ?? []) await this.#attempt(step);
    return this.state.news.includes(entry) && this.errors.length === 0 ? entry : undefined;
  }

  async #attempt(work) {
    if (this.errors.length === 0) return work().catch((error) => void this.errors.push(error));
  }

  async #plan(entry, { aliases, deleteBeforeReplace }) {
    const { urn, inputs: given } = entry;
    if (this.taken.has(urn) && !this.#deleted.has(urn)) throw new Error(`Duplicate resource URN '${urn}'`);
    let old = [urn, ...aliases].map((one) => this.state.old(one)).find(Boolean);
    if (old && old.urn !== urn) this.state.aliased.set(old.urn, urn);
    const take = (operation, ...steps) => (this.taken.set(urn, operation), steps);

    const isImport = entry.importID && (!old || (old.importID ?? old.id) !== entry.importID);
    if (isImport) old = await this.#import(entry, old);
    const wasDeleted = this.#deleted.has(urn);
    const isFresh = !old || wasDeleted || this.isAskedFor(urn);
    if (!isFresh) entry.inputs = ignoring(entry, old);
    entry.inputs = await this.providers.check(entry, isFresh ? undefined : old);
    if (!old) return take("create", () => this.#create(entry));
    if (wasDeleted) {
      this.#deleted.delete(urn);
      this.#replaced.add(urn);
      return take("replace", () => this.#create(entry, old));
    }

    const diff = await this.#diff(entry, old);
    if (!diff.replace && !old.pendingReplacement) {
      const isChanged = diff.changed || old.initErrors?.length > 0;
      const step = isChanged ? () => this.#update(entry, old) : async () => this.#keep(entry, old);
      return take(isImport ? "import" : isChanged ? "update" : "same", step);
    }
    if (entry.protect && old.protect) throw protectedError("replace", entry);
    if (entry.importID) throw new Error(`"${urn}" has an import ID, and may not be replaced`);
    this.#replaced.add(urn);
    if (!isFresh) entry.inputs = await this.providers.check({ ...entry, inputs: given });
    const first = (deleteBeforeReplace ?? diff.deleteBeforeReplace) ? await this.#goingFirst(old) : [];
    return take("replace", ...first.map((one) => () => this.#delete(one, true)), () => this.#create(entry, old));
  }

  async #import(entry, stale) {
    const found = await this.providers.read({ ...entry, id: entry.importID, inputs: {} });
    if (!found) throw new Error(`resource '${entry.importID}' does not exist`);
    if (stale) stale.delete = true;
    return { ...found, outputs: this.providers.outputsOf(entry, found.outputs), replacementTrigger: undefined };
  }

  async #diff(entry, old) {
    if (entry.provider !== old.provider) throw new Error("A change of provider needs the engine. Use project.engine.");
    const follows = [entry.deletedWith, ...entry.replaceWith].some((urn) => this.#replaced.has(urn));
    return follows || isTriggered(entry, old) || this.isAskedFor(entry.urn) ? { replace: true } : this.#ask(entry, old);
  }

  async #ask(entry, old) {
    const { changes, replaces, deleteBeforeReplace } = await this.providers.call("diff", entry, old);
    const isListed = (path) => entry.replaceOnChanges?.some((listed) => `${path}.`.startsWith(`${listed}.`));
    const changed = changes.length > 0;
    return { changed, replace: (changed && replaces.length > 0) || changes.some(isListed), deleteBeforeReplace };
  }

  /** What is deleted before a delete-first replacement, in order: each dependent that must go, and then the root. */
  async #goingFirst(root) {
    const [going, behind] = [new Set([root.urn]), new Set([root.urn])];
    const dependents = [];
    for (const old of this.state.olds.slice(this.state.olds.indexOf(root) + 1)) {
      const { urn, inputs, propertyDependencies = {} } = old;
      const isHandled = this.taken.has(this.state.aliased.get(urn) ?? urn) || this.#deleted.has(urn);
      if (isHandled || !needsOf({ ...old, parent: undefined }).some((need) => behind.has(need))) continue;
      behind.add(urn);
      if (!old.custom) continue;
      const lost = Object.keys(inputs ?? {}).filter((key) => propertyDependencies[key]?.some((one) => going.has(one)));
      const asked = { ...old, inputs: { ...inputs, ...Object.fromEntries(lost.map((key) => [key, UNKNOWN])) } };
      if (!going.has(old.deletedWith) && !(lost.length > 0 && (await this.#ask(asked, old)).replace)) continue;
      going.add(urn);
      dependents.push(old);
    }
    const tied = this.state.olds.filter(({ deletedWith, replaceWith = [] }) =>
      [deletedWith, ...replaceWith].includes(root.urn),
    );
    const all = [...new Set([root, ...dependents, ...tied].reverse())].filter((old) => !old.pendingReplacement);
    const held = all.find((old) => old !== root && old.protect && !old.delete);
    if (held) throw protectedError("replace", held);
    for (const { urn } of all) this.#deleted.add(urn);
    return all;
  }

  #keep(entry, old, answered) {
    const outputs = entry.custom && answered ? this.providers.outputsOf(entry, answered) : old.outputs;
    this.state.swap(old, Object.assign(entry, { id: old.id, created: old.created, outputs }));
  }

  async #create(entry, old) {
    const save = ({ id, outputs }) => {
      if (entry.custom) Object.assign(entry, { id, outputs: this.providers.outputsOf(entry, outputs) });
      if (old && !old.pendingReplacement) old.delete = true;
      this.state.swap(old?.delete ? undefined : old, Object.assign(entry, { created: new Date().toISOString() }));
    };
    await this.hooks.run("beforeCreate", entry);
    const made = await this.providers.call("create", entry).catch(async (error) => {
      // A provider says that a failed create has left something behind by giving its id.
      if (error.id) entry.initErrors = [error.message];
      if (error.id) save({ id: error.id, outputs: error.outputs ?? error.properties ?? {} });
      await this.hooks.run("onError", entry, { operation: "create", error });
      throw error;
    });
    save(made);
    await this.hooks.run("afterCreate", entry);
  }

  async #update(entry, old) {
    await this.hooks.run("beforeUpdate", entry, undefined, old);
    const answered = await this.providers.call("update", entry, old).catch(async (error) => {
      await this.hooks.run("onError", entry, { operation: "update", error });
      throw error;
    });
    this.#keep(entry, old, answered);
  }

  async #delete(old, isComingBack = false) {
    const isSkipped = old.pendingReplacement || old.retainOnDelete || this.#deleted.has(old.deletedWith);
    if (!isSkipped && !this.isPreview) await this.providers.call("delete", old, old);
    if (isComingBack && !old.delete) old.pendingReplacement = true;
    this.state.swap(isComingBack && !old.delete ? undefined : old);
  }

  /** Deletes what the program has not registered. Each round takes what stands on the longest chain of the rest. */
  async deleteTheRest() {
    const depths = new Map();
    for (const old of this.state.olds) {
      const below = [...depths].filter(([other]) => needsOf(old).includes(other.urn)).map(([, depth]) => depth);
      depths.set(old, Math.max(0, ...below) + 1);
      this.#deleted.add(old.urn);
      if (old.delete || old.pendingReplacement) continue;
      if (old.protect) this.errors.push(protectedError("delete", old));
      this.taken.set(old.urn, "delete");
    }
    for (let depth = Math.max(0, ...depths.values()); depth > 0; depth--) {
      const round = [...depths.keys()].filter((old) => depths.get(old) === depth);
      await Promise.all(round.map((old) => this.#attempt(() => this.#delete(old))));
    }
  }

  async refresh() {
    const read = async (old) => {
      const found = await this.providers.read(old);
      const asked = found && { ...found, inputs: old.inputs };
      if (!found || (await this.#ask(asked, found)).changed) this.taken.set(old.urn, found ? "update" : "delete");
      if (found) Object.assign(old, found);
      else this.state.forget(old);
    };
    const living = this.state.olds.filter(({ custom, pendingReplacement }) => custom && !pendingReplacement);
    await Promise.all(living.map((old) => this.#attempt(() => read(old))));
    this.state.save();
  }
}

module.exports = { Steps };
