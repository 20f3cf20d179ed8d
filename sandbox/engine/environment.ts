import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { installPlugins, writeLauncher } from "./plugins";

/** Variables that lead to real state, credentials or clusters. */
const REAL = /^(PULUMI_|GOOGLE_|GCLOUD_|CLOUDSDK_|GCE_|KUBE|AWS_|AZURE_|ARM_|SSH_AUTH_SOCK$|(https?|all|no)_proxy$)/i;
const KEPT = /^PULUMI_(STACK|PARALLEL|DEBUG_\w+)$/;
/** The discard port. Whatever is sent here goes nowhere. */
export const NOWHERE = "127.0.0.1:9";

/** Sets up a Pulumi home in `dir`, and gives the environment in which the engine knows no other, and no other backend. */
export function engineEnvironment(dir: string, project: string, cli: string, backend: string): Record<string, string> {
  const [bin, home] = [join(dir, "bin"), join(dir, "pulumi")];
  for (const folder of [bin, home]) mkdirSync(folder, { recursive: true });
  installPlugins(home, project);
  writeLauncher(join(bin, "pulumi"), [process.execPath, require.resolve("./pulumi"), dir, cli, backend]);
  writeLauncher(join(dir, "language-host"), [process.execPath, require.resolve("./language-host")]);
  writeFileSync(join(dir, "no-credentials.json"), "{}");
  const inherited = Object.entries(process.env).filter(([name]) => !REAL.test(name) || KEPT.test(name));
  return {
    ...(Object.fromEntries(inherited) as Record<string, string>),
    PATH: [bin, process.env.PATH].join(delimiter),
    PULUMI_TPU_SANDBOX: dir,
    PULUMI_BACKEND_URL: backend,
    PULUMI_HOME: home,
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_IGNORE_AMBIENT_PLUGINS: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    KUBECONFIG: join(dir, "kubeconfig"),
    CLOUDSDK_CONFIG: join(dir, "gcloud"),
    GOOGLE_APPLICATION_CREDENTIALS: join(dir, "no-credentials.json"),
    GCE_METADATA_HOST: NOWHERE,
    // A key or an address written into the program itself still cannot reach Google.
    HTTPS_PROXY: `http://${NOWHERE}`,
    NO_PROXY: "127.0.0.1,localhost",
  };
}
