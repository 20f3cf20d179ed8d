// What Pulumi's bridge and Terraform's core do to a resource's values before its provider sees them.
import { ExtData } from "@msgpack/msgpack";
import type { Block } from "./plugin";

const [SINGLE, LIST] = [1, 2];

export const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const camelCase = (name: string) => name.replace(/_(.)/g, (_all, letter) => letter.toUpperCase());

/** Pulumi names a list of blocks in the plural. */
export function fieldFor(key: string, config: object): string {
  const name = [key, key.replace(/s$/, ""), key.replace(/ies$/, "y")].map(snakeCase).find((name) => name in config);
  if (!name) throw new Error(`Google's provider has no argument "${key}".`);
  return name;
}

/** Pulumi's inputs as a configuration, which has every field of the schema. */
export function configOf(schema: Block, inputs: any): any {
  const config: any = {};
  for (const { name } of schema.attributes) config[name] = null;
  for (const { name, nesting } of schema.blocks) config[name] = nesting === SINGLE ? null : [];
  for (const [key, value] of Object.entries(inputs)) {
    const name = fieldFor(key, config);
    if (value === undefined) continue;
    const nested = schema.blocks.find((block) => block.name === name);
    const blocks = nested && [value].flat().map((entry) => configOf(nested.block, entry));
    config[name] = nested?.nesting === SINGLE ? blocks?.[0] : (blocks ?? value);
  }
  return config;
}

/** A state as Terraform keeps it, with an empty list for each block that the provider left out. */
export function normalized(schema: Block, state: any): any {
  for (const { name, block } of state ? schema.blocks.filter(({ nesting }) => nesting !== SINGLE) : []) {
    state[name] = (state[name] ?? []).map((entry: any) => normalized(block, entry));
  }
  return state;
}

/** The configuration, with what the cloud has computed wherever it says nothing. */
export function proposal(schema: Block, prior: any, config: any): any {
  const proposed = { ...config };
  for (const { name, computed } of schema.attributes) if (computed) proposed[name] ??= prior?.[name] ?? null;
  for (const { name, block } of schema.blocks.filter(({ nesting }) => nesting === LIST)) {
    proposed[name] = config[name].map((entry: any, at: number) => proposal(block, prior?.[name]?.[at], entry));
  }
  return proposed;
}

/** The paths at which a plan differs from the state, as Pulumi spells them but with no positions in lists. */
export function changedPaths(prior: any, planned: any, path = ""): string[] {
  // Terraform writes a value that is not known until the change is applied as an extension of MessagePack.
  if (planned instanceof ExtData) return [path];
  if ([prior, planned].every((value) => typeof value !== "object" || value === null)) {
    return prior === planned || (!prior && !planned) ? [] : [path];
  }
  const isList = Array.isArray(prior ?? planned);
  if (isList && (prior?.length ?? 0) !== (planned?.length ?? 0)) return [path];
  return Object.keys({ ...prior, ...planned }).flatMap((key) =>
    changedPaths(prior?.[key], planned?.[key], isList ? path : `${path}${path && "."}${camelCase(key)}`),
  );
}
