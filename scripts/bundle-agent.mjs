// Packs the agent and its part of the catalogue into dist/agent.json, as remote/bundle.ts describes it.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { AGENT_CATALOG } from "../dist/catalog/agent.js";
import { AGENT_COMMAND } from "../dist/remote/bundle.js";

const START = `
import json, types
agent = sys.modules["agent.bundle"] = types.ModuleType("agent.bundle")
contents = json.loads(contents)
exec(contents["sources"]["agent.bundle"], agent.__dict__)
agent.start(b, contents)`;

const modules = readdirSync("agent", { recursive: true })
  .filter((path) => path.endsWith(".py") && !path.endsWith("__init__.py"))
  .map((path) => [`agent.${path.slice(0, -3).replace(/[\\/]/g, ".")}`, readFileSync(`agent/${path}`, "utf8")])
  .sort();
const asLine = (python) => deflateSync(python, { level: 9 }).toString("base64");

const allBut = (leftOut) => Object.fromEntries(modules.filter(([name]) => !leftOut.test(name)));

/** For where there is little room. A docstring may be all that a class has, so an empty one stays. */
function withoutComments(sources) {
  const bare = (source) => source.replace(/^( *)"""(?!\n)[^]*?"""\n/gm, '$1""\n').replace(/^ *# .*\n/gm, "");
  return Object.fromEntries(Object.entries(sources).map(([name, source]) => [name, bare(source)]));
}

/** A module, all that it imports, and the one that loads them. */
function closureOf(entry) {
  const [all, found] = [Object.fromEntries(modules), new Set([entry, "agent.bundle"])];
  // A set's loop also visits what is added meanwhile.
  for (const name of found)
    for (const [, from, names] of all[name].matchAll(/^from (agent[\w.]*) import (.*)/gm))
      for (const one of [from, ...names.split(", ").map((last) => `${from}.${last}`)]) if (one in all) found.add(one);
  return Object.fromEntries([...found].map((name) => [name, all[name]]));
}

function pack(entry, sources, catalog = AGENT_CATALOG) {
  const contents = JSON.stringify({ entry, sources, command: AGENT_COMMAND, catalog });
  // A JSON string is also a Python one.
  return asLine(`contents = ${JSON.stringify(contents)}${START}`);
}

const hosts = pack("agent.main", allBut(/^agent\.(pods\.|watcher\.|autorelease\.first_boot)/));
// A pod gets its bundle in one variable, which has little room. Of the steps it needs only the one that resolves.
const pods = pack(
  "agent.pods.main",
  withoutComments(allBut(/^agent\.(jobs\.|watcher\.|autorelease\.|steps\.(?!lock$|types$))/)),
);
// This one stands in the metadata of every host, which each look at a slice reads.
const firstBoot = pack("agent.autorelease.first_boot", withoutComments(closureOf("agent.autorelease.first_boot")), {});
const watcher = pack("agent.watcher.runner", withoutComments(closureOf("agent.watcher.runner")), {});
const digest = createHash("sha256").update(`${hosts}\n`).digest("hex");
// A full disk must not keep a step from saying so, or a command from freeing it.
const places = [`~/.pulumi-tpu/agents/${digest.slice(0, 16)}`, `/dev/shm/pulumi-tpu-agent-${digest.slice(0, 16)}`];
const loader = asLine(`${readFileSync("agent/loader.py", "utf8")}\nload(${JSON.stringify(places)}, "${digest}")`);
writeFileSync("dist/agent.json", JSON.stringify({ hosts, pods, firstBoot, watcher, loader, places }));
