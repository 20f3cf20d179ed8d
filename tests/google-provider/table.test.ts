import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fieldsOf, type InterfaceName } from "../../dist/inputs/declaration";
import { STORIES } from "./edits";

const COMPONENTS = [...new Set(Object.values(STORIES).map(({ component }) => component))];

const editsOf = (component: string) =>
  Object.values(STORIES).flatMap((story) => (story.component === component ? story.edits : []));

/** The fields behind these arguments are missing from the build of Google's provider that conda-forge has. */
const UNKNOWN_TO_PROVIDER = ["preemptionNotice"];

test.each(COMPONENTS)("every argument of %s that Google's provider knows has an edit", (component) => {
  const edited = editsOf(component).flatMap(([change]) => Object.keys(change));
  const declared = Object.keys(fieldsOf(`${component}Args` as InterfaceName));
  expect([...new Set(edited)].sort()).toEqual(declared.filter((name) => !UNKNOWN_TO_PROVIDER.includes(name)).sort());
});

/** What the docs call a resource of the stories, and what they must say of the preview. */
const NOUNS: [name: RegExp, noun: string, preview?: string][] = [
  [/^net$/, "network"],
  [/-subnet$/, "subnet"],
  [/-router$/, "router"],
  [/-nat$/, "NAT"],
  [/-(hosts|ssh|internal)$/, "firewall rules"],
  [/^watch$/, "VM"],
  [/^watch-closed$/, "firewall rules"],
  [/^watch-\w+-access$/, "roles"],
  [/^watch-secrets?$/, "secret"],
  [/^watch-bucket$/, "bucket"],
  [/^watch-(alert|mail-\w+)$/, "alert"],
  [/-disk$/, "disk", "refuses"],
  [/^ml$/, "cluster", "warns"],
  [/-system$/, "system pool", "warns"],
  [/^pool-\d$/, "pools", "warns"],
  [/^(pool|ml-\dx\dx\d)$/, "workload policy"],
];

test.each(COMPONENTS)("docs/edits.md says what each edit of %s replaces, and what the preview does", (component) => {
  const found = editsOf(component).flatMap(([change, steps]) =>
    Object.keys(steps)
      .filter((name) => steps[name] === "replace")
      .flatMap((name) => NOUNS.find(([pattern]) => pattern.test(name))?.slice(1) ?? [name])
      .flatMap((word) => Object.keys(change).map((argument) => `${argument}: ${word}`)),
  );
  const documented = readFileSync(join(__dirname, "../../docs/edits.md"), "utf8")
    .split("\n")
    .map((line) => line.replaceAll("`", "").split(/\s*\|\s*/))
    .filter(([, first]) => first === component)
    .flatMap(([, , names, nouns, preview]) =>
      names
        .split(", ")
        .flatMap((name) => [...nouns.split(", "), ...(preview ? [preview] : [])].map((word) => `${name}: ${word}`)),
    );
  expect(documented.sort()).toEqual([...new Set(found)].sort());
});
