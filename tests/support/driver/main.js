// The driver's process. It takes one run after another, so that the Pulumi SDK is loaded once and not five times a run.
const { setTimeout: sleep } = require("node:timers/promises");
const { format } = require("node:util");
const { run } = require("./run");

const say = (line) => process.send({ line });
console.log = console.error = console.warn = (...words) => say(format(...words));

process.on("disconnect", () => process.exit());
process.on("message", async ({ cwd, env, ...request }) => {
  process.chdir(cwd);
  for (const name of Object.keys(process.env)) delete process.env[name];
  // This is one of the two ways in which the package learns of the engine's flags.
  Object.assign(process.env, env, { PULUMI_OPTION_REPLACE: request.replace.join() });
  const result = await run(request, say);
  // Sockets that are closing need a moment.
  await sleep(5);
  // The engine ends its providers with the run, and with them a session on a host or a wait that is still going.
  const isBusy = process.getActiveResourcesInfo().some((kind) => /^(TCP|Timeout|Process)/.test(kind));
  process.send({ result, isBusy }, () => isBusy && process.exit());
});
