// The examples that each release documented still compile and preview, but for the breaks that the changelog lists.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { underMocks } from "../support/mocks";
import { projectFolder } from "../support/project";
import { RELEASES, REPO } from "../support/releases";

/** By example: the words of its refusal, and those of the changelog's step. */
const BREAKS: Record<string, { refusal: string; step: string }> = {
  "tpus-on-gke": { refusal: "roomForPools: [", step: "must list its pools in `roomForPools`" },
};

const git = (...args: string[]) => execFileSync("git", args, { cwd: REPO });
const examplesOf = (commit: string) =>
  [...String(git("ls-tree", "-r", "--name-only", commit, "docs/examples")).matchAll(/([\w-]+)\/index\.ts$/gm)].map(
    ([, name]) => name,
  );

let dir: string;
let problems: string[];

// One compile serves all releases, as nearly all of its time goes into the providers' types.
beforeAll(() => {
  dir = projectFolder();
  for (const commit of RELEASES) {
    mkdirSync(join(dir, commit));
    execFileSync("tar", ["x"], { cwd: join(dir, commit), input: git("archive", `${commit}:docs/examples`) });
  }
  const files = ts.sys.readDirectory(dir, [".ts"], ["node_modules"]);
  const program = ts.createProgram(files, {
    strict: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2022,
    skipLibCheck: true,
    typeRoots: [join(REPO, "node_modules/@types")],
    types: ["node"],
  });
  problems = files.flatMap((file) => {
    const source = program.getSourceFile(file);
    program.emit(source);
    const found = program.getSemanticDiagnostics(source);
    return found.map(({ messageText }) => `${file}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`);
  });
});
afterAll(() => rmSync(dir, { recursive: true }));

test("every example compiles", () => expect(problems).toEqual([]));

describe.each(RELEASES)("release %s", (commit) => {
  const [broken, whole] = [true, false].map((is) => examplesOf(commit).filter((name) => name in BREAKS === is));
  const preview = (name: string) =>
    underMocks(`
      process.env.GOOGLE_PROJECT = "ours";
      const isPreview = true;
      pulumi.runtime.setMocks(mocks, "test", "dev", isPreview).then(() => require("${join(dir, commit, name)}"));`);

  test.each(whole)("the example %s previews", async (name) => {
    expect((await preview(name)).resources.map(({ type }) => type)).toContainEqual(expect.stringMatching(/^tpu:/));
  });

  test("an example that is refused has its step in the changelog", async () => {
    const changelog = readFileSync(join(REPO, "CHANGELOG.md"), "utf8");
    expect(whole.length).toBeGreaterThan(broken.length);
    for (const name of broken) {
      await expect(preview(name)).rejects.toThrow(BREAKS[name].refusal);
      expect(changelog).toContain(BREAKS[name].step);
    }
  });
});
