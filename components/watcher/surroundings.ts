// Where the stack keeps its state and its key, which its watcher must reach too.
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { projectAt, readYaml, type PulumiProject } from "../../snapshot/project";
import { backendUrlNow } from "../../state/stack";
import { projectFolder } from "../common/local-paths";
import { stackToType } from "../common/names";
import { hasEngine } from "../common/sdk";

export interface Surroundings {
  readonly stack: string;
  readonly backend: string;
  readonly project: Pick<PulumiProject, "runtime" | "virtualenv" | "toolchain">;
  /** As the stack's file has it. Unset for Pulumi Cloud's own. */
  readonly secretsProvider?: string;
  readonly passphrase?: string;
  /** Those keys of the stack's configuration with which the `gcp` provider would not sign in as the watcher. */
  readonly signInKeys: readonly string[];
}

export function readSurroundings(hasToken: boolean): Surroundings {
  const signInKeys = ["gcp:credentials", "gcp:accessToken"].filter((key) => pulumi.runtime.getConfig(key));
  const always = { stack: stackToType(), signInKeys };
  // Under mocks there is no stack, so it is taken to be one that suits the arguments.
  if (!hasEngine())
    return { ...always, backend: hasToken ? "https://api.pulumi.com" : "gs://state", project: { runtime: "nodejs" } };
  const project = projectAt(projectFolder());
  const backend = backendUrlNow(project.root);
  const file = ["yaml", "yml", "json"].map((end) => join(project.stackFiles, `Pulumi.${pulumi.getStack()}.${end}`));
  const { secretsprovider, encryptionsalt } = file.filter(existsSync).map(readYaml)[0] ?? {};
  const named = secretsprovider === "default" ? undefined : secretsprovider;
  const secretsProvider = named ?? (encryptionsalt || !backend.startsWith("http") ? "passphrase" : undefined);
  const { PULUMI_CONFIG_PASSPHRASE: typed, PULUMI_CONFIG_PASSPHRASE_FILE: path } = process.env;
  const inFile = () => path && readFileSync(resolve(project.root, path), "utf8").trim();
  return { ...always, backend, project, secretsProvider, passphrase: typed ?? inFile() };
}
