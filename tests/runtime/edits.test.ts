// One slice with a runtime and a helper, taken through its edits in order.
import { vm } from "../support/google";
import { copiesOf, IDLE, SOON } from "../support/jobs";
import { privateIndex } from "../support/private-index";
import { Project, succeeded } from "../support/project";

let project: Project;
let index: Awaited<ReturnType<typeof privateIndex>>;

function use(runtime: object, args = ""): Project {
  const whole = { extraIndexUrls: [index.url], ...runtime };
  return project.program(`
    const train = ${vm("train", `capacity: "spot", runtime: ${JSON.stringify(whole)}, ${args}`)};
    exports.lock = train.lock;
    new tpu.SliceService("job", { access: train.access, command: ${IDLE}, background: true, ${SOON} });`);
}

const inHouse = () => /in-house==(\S+)/.exec(project.outputs().lock)?.[1];
const run = (...command: string[]) => project.cli("run", "--", ...command);
const FIRST = { packages: ["in-house", "six"], env: { Z: "1", A: "2" } };
const SECOND = { ...FIRST, packages: [...FIRST.packages, "tqdm"] };

beforeAll(async () => {
  [project, index] = await Promise.all([Project.open(), privateIndex("hunter2")]);
  await use(FIRST).up();
  index.versions.push("2.0");
});
afterAll(() => (index.close(), project.close()));

test("the order and case of variables and packages change nothing, also when the install runs again", async () => {
  const before = copiesOf(project);
  const { text } = await use({ packages: ["Six", "in_house"], env: { A: "2", Z: "1" } }).up(
    "--replace",
    project.urn("train-0-install"),
  );
  expect(text).not.toContain("resolving");
  expect(copiesOf(project)).toEqual(before);
});

test("replacing the install repairs a damaged environment, and proves it", async () => {
  succeeded(await run("sh", "-c", 'pip uninstall libtpu && rm "$VIRTUAL_ENV"/lib/*/site-packages/six.py'));
  expect((await project.up("--replace", project.urn("train-0-install"))).text).toContain("proven: 1 x TPU");
  succeeded(await run("python", "-c", "import libtpu, six"));
});

test("the lock outlives a preemption with a typo, and a new package keeps the other pins", async () => {
  await project.faults("preempt");
  const typo = await use({ ...FIRST, packages: [...FIRST.packages, "six==999"] }).upFails();
  expect(typo).toContain("The runtime cannot be resolved for Python 3.11");
  const { text } = await use(SECOND).up();
  expect(inHouse()).toBe("1.0");
  expect(text).toMatch(/The lock has changed: tqdm [\d.]+ \(new\)\./);
});

test("another user gets the runtime and the job, and the old one loses both the job and the key", async () => {
  await use(SECOND, 'sshUser: "other"').up();
  succeeded(await run("python", "-c", "import jax"));
  expect(copiesOf(project)).toHaveLength(1);
  expect(project.nodes[0].metadata["ssh-keys"]).toMatch(/^other:[^\n]*$/);
});

test("upgrade takes the newest packages, and says which", async () => {
  use({ ...SECOND, upgrade: "today" }, 'sshUser: "other"');
  expect((await project.preview()).text).toContain('The job "job" will restart, for a change to its runtime.');
  const { text } = await project.up();
  expect(inHouse()).toBe("2.0");
  expect(text).toContain("in-house 1.0 -> 2.0");
});
