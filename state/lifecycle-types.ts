// The type tokens of the resources whose providers are in lifecycle/. Both forms are in users' state for ever.
const PREFIXES = { dynamic: "pulumi-nodejs:dynamic/tpu:", plugin: "tpu:lifecycle:" };

let form: keyof typeof PREFIXES = "dynamic";

/** Says that this process is the `tpu` plugin, which declares those resources and also serves them. */
export function runAsPlugin(): void {
  form = "plugin";
}

export function isPlugin(): boolean {
  return form === "plugin";
}

/** The type that this process gives a resource of some kind. */
export function lifecycleType(kind: string): string {
  return PREFIXES[form] + kind;
}

/** Every type that a resource of some kind may have in a stack. */
export function lifecycleTypes(kind: string): string[] {
  return Object.values(PREFIXES).map((prefix) => prefix + kind);
}

/** Undefined for any other type. */
export function lifecycleKind(type: string): string | undefined {
  const prefix = Object.values(PREFIXES).find((start) => type.startsWith(start));
  return prefix && type.slice(prefix.length);
}
