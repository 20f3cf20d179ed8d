import * as pulumi from "@pulumi/pulumi";
import {
  SETTING_NAMES,
  settingsFrom,
  useStackSettings,
  withEnvironment,
  type GoogleSettings,
} from "../../auth/settings";
import { isPending } from "../../inputs/pending";
import { isPlugin } from "../../state/lifecycle-types";
import { holdsSecret, settingOf } from "./sdk";

/** The settings of a resource's `gcp` provider, as an input for a dynamic resource. */
export interface GoogleInput {
  /** Unset only if no project is configured anywhere. */
  readonly project: pulumi.Output<string | undefined>;
  /** Set for an explicit provider, and in the plugin. Otherwise the settings are read afresh at each call. */
  readonly provider?: pulumi.Output<GoogleSettings>;
}

export type Labels = Readonly<Record<string, pulumi.Input<string>>> | pulumi.Output<Record<string, string>>;

const ofStack = () => settingsFrom((name) => pulumi.runtime.getConfig(`gcp:${name}`));

// Hooks call Google from the program's own process.
useStackSettings(ofStack);

/** Finds how the `gcp` provider in force for `resource` calls Google. */
export function googleOf(resource: pulumi.Resource, project?: pulumi.Input<string>): GoogleInput {
  const explicit = resource.getProvider("gcp::") as
    Partial<Record<keyof GoogleSettings, pulumi.Output<string>>> | undefined;
  const configured = explicit ? settingOf(explicit.project) : new pulumi.Config("gcp").get("project");
  const resolved = pulumi.output(project ?? configured).apply((name) => name || withEnvironment({}).project);
  if (!explicit) return { project: resolved, ...(isPlugin() && fromConfiguration()) };
  const values = pulumi.all(Object.fromEntries(SETTING_NAMES.map((name) => [name, settingOf(explicit[name])])));
  return { project: resolved, provider: values.apply((found) => asInput(settingsFrom((name) => found[name]))) };
}

/** The same settings as values, for a program that has no way to the stack's configuration. */
export function settingsOf(resource: pulumi.Resource): pulumi.Output<GoogleSettings> {
  return googleOf(resource).provider ?? fromConfiguration().provider ?? pulumi.output({});
}

function asInput(settings: GoogleSettings, isSecret = false): pulumi.Output<GoogleSettings> {
  return isSecret || settings.credentials || settings.accessToken ? pulumi.secret(settings) : pulumi.output(settings);
}

/** The engine gives a plugin the stack's configuration only with a component, and so not in a `destroy`. */
function fromConfiguration(): Omit<GoogleInput, "project"> {
  const { project: _project, ...settings } = ofStack();
  const keys = Object.keys(settings).map((name) => `gcp:${name}`);
  return keys.length > 0 ? { provider: asInput(settings, keys.some(holdsSecret)) } : {};
}

/** The labels that the `gcp` provider in force for `resource` puts on all that it makes. */
export function defaultLabelsOf(resource: pulumi.Resource): Labels {
  const explicit = resource.getProvider("gcp::") as { defaultLabels?: pulumi.Output<string> } | undefined;
  // A provider's settings travel as JSON.
  const read = (given: string | object = {}) =>
    Object.fromEntries(
      Object.entries(typeof given === "string" ? JSON.parse(given) : given).map(([key, value]) => [key, String(value)]),
    );
  if (explicit) return explicit.defaultLabels ? settingOf(explicit.defaultLabels).apply(read) : {};
  const configured = pulumi.runtime.getConfig("gcp:defaultLabels");
  return configured && holdsSecret("gcp:defaultLabels") ? pulumi.secret(read(configured)) : read(configured);
}

/** The later wins. Plain maps stay plain, so that one value that a preview does not know hides no other. */
export function withLabels(...all: Labels[]): Labels {
  const merge = (maps: readonly object[]) => Object.assign({}, ...maps) as Record<string, string>;
  return all.some(isPending) ? pulumi.all(all).apply(merge) : merge(all);
}
