// What the deploying machine finds out about a runtime before a slice bills.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { resolveHere } from "../../dist/lifecycle/runtime/resolve";
import { libtpuPython } from "../../dist/sandbox/tools/libtpu";
import { requestsOf, vm } from "../support/google";
import { privateIndex } from "../support/private-index";
import { Project, succeeded } from "../support/project";

let project: Project;
let index: Awaited<ReturnType<typeof privateIndex>>;
beforeAll(async () => void ([project, index] = await Promise.all([Project.open(), privateIndex("")])));
afterAll(() => (index.close(), project.close()));

const use = (runtime: object, args = "") =>
  project.program(`exports.lock = ${vm("train", `runtime: ${JSON.stringify(runtime)}, ${args}`)}.lock;`);

test.each(["", "queue: true", 'fallbacks: [{ capacity: "spot" }]'])(
  "a package that does not exist leaves a bill of zero, with {%s}",
  async (args) => {
    const text = await use({ packages: ["in-house==7"], extraIndexUrls: [index.url] }, args).upFails("--skip-preview");
    expect(text).toMatch(/The runtime cannot be resolved for Python 3\.11 on Linux\. Because .*in-house==7/);
    expect([project.cloud.bill, requestsOf(project), project.nodes]).toEqual([[], [], []]);
  },
);

test("the preview says so too", async () => {
  expect(await project.previewFails()).toContain("The runtime cannot be resolved");
});

test("hosts install the lock that was made here, with a uv.lock's own index, and nothing is resolved twice", async () => {
  project.file(
    "app/pyproject.toml",
    `[project]\nname = "app"\nversion = "1"\nrequires-python = "==3.11.*"\ndependencies = ["in-house", "six"]
    [tool.uv]\nsources.in-house.index = "ours"\nindex = [{ name = "ours", url = "${index.url}", explicit = true }]`,
  );
  succeeded(await project.start("uv", "lock", "--project", "app", "--python", await libtpuPython()).ended);
  const { text } = await use({ lockFile: "app", packages: ["jax>=0.10,<0.10.2"] }).up();
  expect(text).not.toMatch(/resolving jax|Worker 0 will resolve/);
  expect(project.outputs().lock).toMatch(/^in-house==1\.0[^]*^jax==0\.10\.1$/m);
  succeeded(await project.cli("run", "--", "python", "-c", "import in_house"));

  index.requests.length = 0;
  await project.preview("--expect-no-changes");
  expect(index.requests).toEqual([]);
});

test("the version that a range gave stays while the range allows it", async () => {
  await use({ lockFile: "app", packages: ["jax>=0.10,<0.11"] }).up();
  expect(project.outputs().lock).toContain("jax==0.10.1\n");
  await use({ lockFile: "app", packages: ["jax>0.10.1,<0.11"] }).up();
  expect(project.outputs().lock).toContain("jax==0.10.2\n");
});

describe("what this machine cannot lock", () => {
  const resolve = (runtime: object, more = {}) =>
    resolveHere({ runtime: { python: "3.11", ...runtime }, platform: "x86_64-manylinux_2_35", secrets: [], ...more });
  beforeEach(() => void jest.replaceProperty(process, "env", { ...process.env, PATH: project.sandbox.env.PATH }));
  afterEach(() => jest.restoreAllMocks());

  test("a failure in which uv prints one line of a secret", async () => {
    const secrets = ["first-line-of-it\nsecond-line-of-it"];
    const { problem } = await resolve({ requirements: ["second-line-of-it"], indexUrl: index.url }, { secrets });
    expect(problem).toContain("[secret]");
    expect(problem).not.toContain("second-line-of-it");
  });

  test("a package whose newest version must be built, whose code never runs here", async () => {
    const mark = join(project.dir, "built");
    project.file("in_house-2.0/setup.py", `open(${JSON.stringify(mark)}, "w")`);
    execFileSync("tar", ["czf", "source.tar.gz", "in_house-2.0"], { cwd: project.dir });
    const server = createServer(({ url }, response) => {
      const links = `<a href="${index.root}/in_house-1.0-py3-none-any.whl">1</a><a href="/in_house-2.0.tar.gz">2</a>`;
      if (url?.endsWith(".gz")) response.end(readFileSync(join(project.dir, "source.tar.gz")));
      else response.writeHead(200, { "content-type": "text/html" }).end(links);
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    const root = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const results = await Promise.all(
      ["in-house", "in-house==2.0", `in-house @ ${root}/in_house-2.0.tar.gz`, "in-house<2"].map((requirement) =>
        resolve({ requirements: [requirement], indexUrl: `${root}/simple` }),
      ),
    );
    server.close();
    const left = { leftToHosts: expect.stringContaining("must be built from source") };
    expect(results).toEqual([left, left, left, { lock: "in-house==1.0\n" }]);
    expect(existsSync(mark)).toBe(false);
  });

  test("an index that does not answer this machine, or refuses it", async () => {
    const closed = await privateIndex("hunter2");
    const urls = ["http://127.0.0.1:9/simple", closed.url.replace(/\w+:hunter2@/, "")];
    const results = await Promise.all(urls.map((indexUrl) => resolve({ requirements: ["in-house"], indexUrl })));
    closed.close();
    expect(results).toEqual(urls.map(() => ({ leftToHosts: "this machine cannot read its index" })));
  });

  test("hosts that may have another index, and a machine with no uv", async () => {
    const runtime = { requirements: ["in-house"] };
    expect((await resolve(runtime, { hasOwnIndex: true })).leftToHosts).toContain("another index");
    process.env.PATH = project.dir;
    expect((await resolve(runtime)).leftToHosts).toContain("no uv");
  });

  test("is said in one line, and done there", async () => {
    const { text } = await use({ packages: ["six"], env: { UV_COMPILE_BYTECODE: "0" } }).up();
    expect(text).toContain("Worker 0 will resolve the runtime once the slice bills, as runtime.env sets UV_COMPILE");
    expect(project.outputs().lock).toMatch(/^six==/m);
  });
});
