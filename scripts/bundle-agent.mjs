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

function pack(entry, leftOut) {
  const sources = Object.fromEntries(modules.filter(([name]) => !leftOut.test(name)));
  const contents = JSON.stringify({ entry, sources, command: AGENT_COMMAND, catalog: AGENT_CATALOG });
  // A JSON string is also a Python one.
  return asLine(`contents = ${JSON.stringify(contents)}${START}`);
}

const hosts = pack("agent.main", /^agent\.pods\./);
const digest = createHash("sha256").update(`${hosts}\n`).digest("hex");
// A full disk must not keep a step from saying so, or a command from freeing it.
const places = [`~/.pulumi-tpu/agents/${digest.slice(0, 16)}`, `/dev/shm/pulumi-tpu-agent-${digest.slice(0, 16)}`];
const loader = asLine(`${readFileSync("agent/loader.py", "utf8")}\nload(${JSON.stringify(places)}, "${digest}")`);
// A pod gets its bundle in one variable, which has little room. Of the steps it needs only the one that resolves.
const pods = pack("agent.pods.main", /^agent\.(jobs\.|autorelease\.|steps\.(?!lock$|types$))/);
writeFileSync("dist/agent.json", JSON.stringify({ hosts, pods, loader, places }));
