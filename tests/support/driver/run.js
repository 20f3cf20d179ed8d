// One preview, update, refresh or destroy of the project in the current folder.
const { Callbacks } = require("./callbacks");
const { loadAfresh } = require("./modules");
const { Monitor } = require("./monitor");
const { runProgram } = require("./program");
const { Providers } = require("./providers");
const { State } = require("./state");
const { Steps } = require("./steps");

function matcherOf(patterns) {
  const escaped = patterns.map((pattern) => pattern.replace(/[^\w*]/g, "\\$&").replaceAll("**", ".*"));
  return (urn) => escaped.some((pattern) => new RegExp(`^${pattern}$`).test(urn));
}

/** Gives the operation on each resource that does not stay the same, and whether the run has succeeded. */
exports.run = async (request, say) => {
  const { action, project, stack, stateFile, isPreview, refresh, replace } = request;
  const state = new State(stateFile, stack, isPreview);
  const find = (reference) => [...state.news, ...state.olds].find(({ urn }) => reference.startsWith(`${urn}::`));
  const providers = new Providers(loadAfresh("pulumi-tpu/lifecycle"), isPreview, find, say);
  const callbacks = new Callbacks(isPreview);
  const steps = new Steps(state, providers, callbacks, matcherOf(replace));

  if (action === "refresh" || refresh) await steps.refresh();
  if (action === "up") {
    steps.taken.clear();
    await runProgram(request, new Monitor(`urn:pulumi:${stack}::${project}`, steps, callbacks), say);
  }
  if (action !== "refresh" && steps.errors.length === 0) await steps.deleteTheRest();
  callbacks.close();

  for (const message of new Set(steps.errors.map(({ message }) => message))) say(`error: ${message}`);
  const changes = [...steps.taken].filter(([urn, step]) => step !== "same" && !/providers:[\w-]+::default/.test(urn));
  return { changes, hasSucceeded: steps.errors.length === 0 };
};
