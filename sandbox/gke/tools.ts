import { join } from "node:path";
import { cached } from "../tools/cache";
import { condaInstall } from "../tools/conda";
import { goBuild, goSource } from "../tools/go";
import { run } from "../tools/programs";
import { pullImage, USUAL_IMAGES } from "./images";

export const KUBERNETES_VERSION = "1.34.3";

const KUBERAY_MODULE = "github.com/ray-project/kuberay/ray-operator";

/** The folder that holds etcd, the API server, the scheduler and the controller manager. */
export async function controlPlaneTools(): Promise<string> {
  const dir = await cached(`kubernetes-${KUBERNETES_VERSION}`, "fetching Kubernetes", (dir) =>
    condaInstall(dir, [`kubernetes-server=${KUBERNETES_VERSION}`, "etcd"]),
  );
  return join(dir, "env/bin");
}

/** The real `kubernetes` provider. */
export async function kubernetesProvider(): Promise<string> {
  const dir = await cached("kubernetes-provider-4.25.0", "building the Kubernetes provider, for some minutes", (dir) =>
    goBuild("kubernetes", ".", join(dir, "provider")),
  );
  return join(dir, "provider");
}

/** The KubeRay operator and the folder of its custom resource definitions. */
export async function kubeRay(): Promise<{ operator: string; definitions: string }> {
  const dir = await cached("kuberay-1.5.0", "building the KubeRay operator", async (dir) => {
    await goBuild("operators", KUBERAY_MODULE, join(dir, "operator"));
    const source = await goSource("operators", KUBERAY_MODULE);
    await run("cp", ["-r", "--no-preserve=mode", join(source, "config/crd/bases"), join(dir, "definitions")]);
  });
  return { operator: join(dir, "operator"), definitions: join(dir, "definitions") };
}

/**
 * The controllers that a Helm release can install, by the names of their charts. They need later libraries than KubeRay.
 * A release of an `earlier` version gets the same controller, which spares building two of each.
 */
export const CHARTS = {
  jobset: { version: "0.12.0", earlier: ["0.11.1"], program: "sigs.k8s.io/jobset" },
  kueue: { version: "0.19.2", earlier: ["0.17.8"], program: "sigs.k8s.io/kueue/cmd/kueue" },
};

export type Chart = keyof typeof CHARTS;

/** A folder with the `controller`, and the `chart` as its Go module has it. */
export function chartTools(chart: Chart): Promise<string> {
  const { version, program } = CHARTS[chart];
  return cached(`${chart}-${version}`, `building the controller of ${chart}, for some minutes`, async (dir) => {
    await goBuild("kueue", program, join(dir, "controller"));
    const source = await goSource("kueue", `sigs.k8s.io/${chart}`);
    await run("cp", ["-r", "--no-preserve=mode", join(source, "charts", chart), join(dir, "chart")]);
  });
}

export async function helm(): Promise<string> {
  const dir = await cached("helm-4.2.0", "fetching Helm", (dir) => condaInstall(dir, ["kubernetes-helm=4.2.0"]));
  return join(dir, "env/bin/helm");
}

/** The folder that holds bubblewrap, which confines pods, and the wget that KubeRay's probes call. */
export async function podTools(): Promise<string> {
  const dir = await cached("pod-tools-1", "fetching bubblewrap", (dir) => condaInstall(dir, ["bubblewrap", "wget"]));
  return join(dir, "env/bin");
}

/** Gets all that the simulated GKE can need. A sandbox gets each part only when it is first used. */
export async function prepareGkeTools(): Promise<void> {
  const builds = kubeRay()
    .then(kubernetesProvider)
    .then(() => chartTools("kueue"))
    .then(() => chartTools("jobset"));
  await Promise.all([builds, controlPlaneTools().then(podTools).then(helm), ...USUAL_IMAGES.map(pullImage)]);
}
