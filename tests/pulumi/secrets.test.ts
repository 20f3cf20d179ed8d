// Secrets go in through every argument that can hold one, jobs print them, and none may be seen anywhere.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { foreignNode, nodeIds, nodeNamed, vm } from "../support/google";
import { IDLE, processesOf, SOON, serviceLog } from "../support/jobs";
import { privateIndex } from "../support/private-index";
import { Project, succeeded, until } from "../support/project";

const CANARY = /canary-?\w*|PRIVATE KEY/gi;

let project: Project;
let index: Awaited<ReturnType<typeof privateIndex>>;
const seen = { output: "", processes: new Set<string>() };
let watch: NodeJS.Timeout;

const program = (more = "", packages = '"in-house"') => `
  const secret = (place) => pulumi.secret("can" + "ary-" + place);
  const root = ${JSON.stringify(index.root)};
  const { access } = ${vm(
    "a",
    `startupScript: pulumi.interpolate\`echo \${secret("startup")}\`,
    metadata: { note: secret("metadata") },
    runtime: {
      packages: [${packages}],
      env: pulumi.secret({ RUNTIME: "can" + "ary-whole", PYTHONUNBUFFERED: "1", WORD: "host" }),
      extraIndexUrls: [root + "/simple", pulumi.interpolate\`\${root}/\${secret("path")}/simple\`],
      findLinks: [root + "/links"],
    }`,
  )};
  const env = { JOB: secret("job"), PYTHON_TOKEN: Promise.resolve(secret("python")) };
  const script = pulumi.interpolate\`echo $RUNTIME $JOB $PYTHON_TOKEN \${secret("script")}\`;
  exports.results = new tpu.SliceCommand("print", { access, env, script }).results;
  new tpu.SliceService("job", { access, env, command: pulumi.interpolate\`\${script}; exec sleep 86399\`, ${SOON} });
  new tpu.SliceService("contained", { access, env, image: "team/job:1", command: ${IDLE}, ${SOON} });
  // Another provider's resource may have a field of the name that Pulumi gives a decrypted secret.
  exports.unrelated = { plaintext: "not JSON" };
  ${more}`;

beforeAll(async () => {
  [project, index] = await Promise.all([Project.open(), privateIndex("canary/url@password", "me@corp.example")]);
  watch = setInterval(() => processesOf(project).forEach(({ command }) => seen.processes.add(command)), 250);
});
afterAll(() => (clearInterval(watch), index.close(), project.close()));

test("a deploy works with them, and its events, diff and results show none", async () => {
  project.program(program());
  seen.output +=
    (await project.engine.preview("--diff")).text + (await project.engine.up("--skip-preview", "--json")).text;
  expect(serviceLog(project, "job")).toContain("[secret] [secret] [secret] [secret]");
  expect(project.outputs().results).toMatchObject([{ output: "[secret] [secret] [secret] [secret]" }]);
  expect(seen.output.match(CANARY)).toBeNull();
});

test("the command line reads a stack that has a field named plaintext", async () => {
  expect(succeeded(await project.cli("run", "--", "echo", "here")).stdout).toContain("here");
});

test("failures show none, and a secret that is a plain word or number spoils no message", async () => {
  const failing = 'new tpu.SliceCommand("fail", { access, env, script: pulumi.interpolate`${script}; exit 1` });';
  const text = await project.program(program(failing)).engine.upFails("--skip-preview");
  expect(text).toMatch(
    /failed on 1 of 1 host\.\s+worker 0 \([\d.]+\): script: it exited with status 1\s+\| \[secret\]/,
  );
  index.close();
  expect(
    (text + (await project.program(program("", '"in-house", "absent"')).engine.upFails("--skip-preview"))).match(
      CANARY,
    ),
  ).toBeNull();
});

test("none is in the state, a unit file, an owner's mark or a process list", () => {
  const files = ["etc/systemd/system", "var/lib/pulumi-tpu/owners"].flatMap((folder) =>
    readdirSync(join(project.hostRoot(), folder), { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8")),
  );
  const processes = [...seen.processes].join("\n");
  expect([files.join().includes("ExecStart"), /uv .*pip/.test(processes), processes.includes("docker")]).toEqual([
    true,
    true,
    true,
  ]);
  expect([project.stateText(), ...files, processes].join("\n").match(CANARY)).toBeNull();
});

test("nor is a node's metadata, when the node is imported or is taken in after its create was cut short", async () => {
  const own = await Project.open();
  try {
    const secret = 'startupScript: pulumi.secret("echo can" + "ary")';
    await foreignNode(own, "theirs", { metadata: { "startup-script": "echo canary", theirs: "kept" } });
    await own.faults("slow-boot=8");
    const deploy = own.program(vm("cut", secret)).begin("up", "--yes", "--skip-preview");
    await until(() => nodeNamed(own, "cut-sandbox"));
    await deploy.kill();
    const made = nodeIds(own);
    await own.program(`${vm("cut", secret)}; ${vm("old", `import: "theirs", ${secret}`)}`).engine.up("--skip-preview");
    expect([nodeIds(own), nodeNamed(own, "theirs").metadata.theirs]).toEqual([made, "kept"]);
    expect(own.stateText().match(CANARY)).toBeNull();
  } finally {
    await own.close();
  }
});
