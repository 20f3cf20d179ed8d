// Google's script runner. A host is a process of this machine, so only the package's own start-up script is run.
import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { write } from "./hardware";

type Attributes = Readonly<Record<string, string>>;

const FOLDER = "run/startup";

export const isOwnScript = (script: string) => script.startsWith("#!/bin/sh\n# Written by pulumi-tpu.");

/** In place of each script of the user's, a host is given one that only writes it to `run/startup/not-run`. */
export function withoutUsersScripts(attributes: Attributes): Attributes {
  const noted = (script: string) =>
    `echo ${Buffer.from(script).toString("base64")} | base64 -d > "$PULUMI_TPU_ROOT/${FOLDER}/not-run"\n`;
  return Object.fromEntries(
    Object.entries(attributes).map(([key, value]) => [
      key,
      key.endsWith("startup-script") && !isOwnScript(value) ? noted(value) : value,
    ]),
  );
}

export function runStartupScript(root: string, attributes: Attributes, env: Record<string, string>): void {
  const { "startup-script": script = "" } = attributes;
  if (!isOwnScript(script)) return;
  write(join(root, FOLDER, "script"), script);
  const log = openSync(join(root, FOLDER, "log"), "a");
  spawn("/bin/sh", [join(root, FOLDER, "script")], {
    env,
    cwd: root,
    detached: true,
    stdio: ["ignore", log, log],
  }).unref();
  closeSync(log);
}
