import { quote, type Problems } from "../catalog/problems";

const NAME = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const KUBERNETES_LABEL = new RegExp(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${NAME}=(${NAME})?$`);

/** Holds labels or taints to Kubernetes' rules. `taken` matches the keys that GKE, a controller or this package sets. */
export function checkKubernetesLabels(problems: Problems, argument: string, taken: RegExp, labels: object = {}): void {
  for (const [key, value] of Object.entries(labels)) {
    if (taken.test(key)) problems.add(`${argument} has "${key}", which is not yours to set; remove it.`);
    if (KUBERNETES_LABEL.test(`${key}=${typeof value === "object" ? "" : value}`)) continue;
    problems.add(
      `${argument} has ${quote(key)}: ${quote(value)}; Kubernetes takes up to 63 letters, digits, ".", "_" and "-" in ` +
        "each, with a letter or a digit at both ends.",
    );
  }
}

/** Holds labels to Google's rules. A value that is not known yet passes. */
export function checkResourceLabels(problems: Problems, labels: object = {}): void {
  for (const [key, value] of Object.entries(labels)) {
    const text = typeof value === "object" ? "" : String(value);
    if (key.startsWith("pulumi-tpu-")) problems.add(`labels has "${key}", which this package sets itself; remove it.`);
    if (/^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}=[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u.test(`${key}=${text}`)) continue;
    problems.add(
      `labels has ${quote(key)}: ${quote(value)}; Google takes up to 63 lower-case letters, digits, "_" and "-" in each.`,
    );
  }
}
