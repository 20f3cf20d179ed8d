// The program behind Pulumi.yaml. All that it deploys comes from Pulumi.<stack>.yaml.
import { resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { InputError } from "../catalog/problems";
import { TpuCluster } from "../components/gke/cluster";
import { noteRead } from "../components/common/local-paths";
import { valueOf } from "../components/common/outputs";
import { holdsSecret } from "../components/common/sdk";
import { UserError } from "../inputs/user-error";
import { deploy } from "./deploy";
import { decode, isOurs, readEnvironment } from "./environment";
import { Rulebook } from "./rulebook";
import { concealed, encryptedAmong } from "./secrets";
import { CLUSTER, subjectsOf } from "./subjects";

async function main(): Promise<object> {
  const [config, project] = [pulumi.runtime.allConfig(), pulumi.getProject()];
  const environment = readEnvironment(config, project);
  const rules = environment.policy && resolve(pulumi.getRootDirectory(), environment.policy);
  if (rules) noteRead(rules);
  const rulebook = rules ? Rulebook.read(rules) : undefined;
  const secretKeys = Object.keys(config).filter(holdsSecret);
  // The components look for the prices under this spelling alone.
  pulumi.runtime.setAllConfig({ ...config, "tpu:prices": JSON.stringify(environment.prices ?? []) }, secretKeys);

  // An existing cluster is only read, so it may come before the rules, which ask whether its nodes are private.
  const { protect: _nothingToProtect, ...cluster } = environment.cluster ?? { location: "" };
  const existing = cluster.existing ? new TpuCluster(CLUSTER, cluster) : undefined;
  const subjects = subjectsOf(environment, {
    stack: pulumi.getStack(),
    defaultLabels: new pulumi.Config("gcp").getObject("defaultLabels") ?? {},
    privateNodes: existing ? (await valueOf(existing.access.features))?.privateNodes : (cluster.privateNodes ?? false),
  });

  const findings = (await rulebook?.findings(subjects)) ?? [];
  for (const { message } of findings.filter(({ mandatory }) => !mandatory)) void pulumi.log.warn(message);
  const violations = findings.filter(({ mandatory }) => mandatory).map(({ message }) => `  ${message}`);
  if (violations.length > 0) {
    throw new UserError([`The stack breaks the rules in ${environment.policy}:`, ...violations].join("\n"));
  }

  const secrets = secretKeys.filter((key) => isOurs(key, project)).map((key) => decode(config[key] ?? ""));
  const encrypted = encryptedAmong(secrets);
  const byId = new Map(subjects.map((subject) => [subject.id, subject]));
  return deploy(environment, {
    existing,
    conceal: (entry) => (secrets.length > 0 ? concealed(entry, encrypted) : {}),
    quotaFor: (kind, name) => rulebook?.quotaFor(byId.get(`${kind} "${name}"`)!) ?? {},
  });
}

export = () =>
  main().catch((error: unknown) => {
    throw error instanceof InputError ? new UserError(`Stack "${pulumi.getStack()}": ${error.message}`) : error;
  });
