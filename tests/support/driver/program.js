// Runs a program on the real SDK, in this process.
const { AsyncLocalStorage, createHook } = require("node:async_hooks");
const { setTimeout: sleep } = require("node:timers/promises");
const { log, RunError, runtime } = require("@pulumi/pulumi");
const { getStore } = require("@pulumi/pulumi/runtime/state");
const { loadAfresh } = require("./modules");

const inProgram = new AsyncLocalStorage();

/** Runs work that is not the program's, so that the program's end does not wait for what it leaves open. */
exports.apart = (work) => inProgram.run(false, work);

/** It ends where a process of its own would: once it waits for no answer, socket, timer or child. */
exports.runProgram = async ({ project, stack, isPreview }, monitor, say) => {
  const { errors } = monitor.steps;
  const fail = (error) => errors.push(RunError.isInstance(error) ? error : new Error(error.stack));
  process.removeAllListeners("unhandledRejection").on("unhandledRejection", fail);
  // The SDK's own log has one queue for the whole process, which a run that fails would leave stuck.
  log.info = async (message) => void say(message);
  log.warn = async (message) => void say(`warning: ${message}`);
  log.error = async (message) => void errors.push(new Error(message));

  const handles = [];
  const watcher = createHook({
    init(_id, type, _cause, handle) {
      if (/^(TCPWRAP|Timeout|PROCESSWRAP)$/.test(type) && inProgram.getStore()) handles.push(handle);
    },
  }).enable();
  const isWaiting = () => errors.length === 0 && handles.some((handle) => !handle._destroyed && handle.hasRef?.());

  globalThis.globalStore = undefined;
  runtime.setMockOptions(monitor, project, stack, isPreview, "organization");
  inProgram.run(true, () => runtime.runInPulumiStack(async () => loadAfresh("./index.js")).catch(fail));
  // The server for callbacks keeps no process alive while it starts, so that is waited for by itself.
  const server = () => getStore().callbacks?._target;
  // A resource may wait for a socket that a provider has opened in this same process, and so is not among the handles.
  let settled;
  const hasOpenCalls = () => {
    const { rpcDone } = getStore().settings;
    void rpcDone.then(() => (settled = rpcDone));
    return errors.length === 0 && settled !== rpcDone;
  };
  let started;
  do {
    await Promise.all([...monitor.pending, (started = server())]);
    await sleep(2);
  } while (hasOpenCalls() || monitor.pending.size > 0 || isWaiting() || started !== server());
  watcher.disable();
  getStore().callbacks?.shutdown();
};
