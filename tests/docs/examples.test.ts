import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Project, REPO, succeeded } from "../support/project";

// tests/languages deploys those in Python and YAML.
const EXAMPLES = readdirSync(join(REPO, "docs/examples")).filter(
  (name) => !["README.md", "python", "yaml"].includes(name),
);
const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "docs/examples/README.md",
  ...readdirSync(join(REPO, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const read = (page: string) => readFileSync(join(REPO, page), "utf8");

let project: Project;

beforeAll(async () => {
  project = await Project.open();
  cpSync(join(REPO, "docs/examples"), join(project.dir, "examples"), { recursive: true });
  // A block that has its imports claims to be whole.
  const blocks = PAGES.flatMap((page) => [...read(page).matchAll(/```ts\n(import [^]*?)```/g)].map(([, code]) => code));
  blocks.forEach((code, index) => project.file(`blocks/${index}.ts`, code));
  const compilerOptions = {
    strict: true,
    target: "es2022",
    module: "nodenext",
    skipLibCheck: true,
    types: ["node"],
    typeRoots: [join(REPO, "node_modules/@types")],
  };
  project.file("tsconfig.json", JSON.stringify({ compilerOptions, include: ["examples", "blocks"] }));
  succeeded(await project.start(process.execPath, join(REPO, "node_modules/typescript/bin/tsc")).ended);
});
afterAll(() => project.close());

test.each(EXAMPLES)("the example %s is a whole project that compiles and previews", async (name) => {
  expect((await project.engine.preview("--cwd", `examples/${name}`)).text).toMatch(/tpu:index:\w+ .* create/);
});

test.each(PAGES)("every link in %s leads somewhere", (page) => {
  const anchors = (file: string) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [
    ...read(page)
      .replace(/```[^]*?```/g, "")
      .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
  ].filter(([, path, anchor]) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(join(REPO, file)) || (anchor && !anchors(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
