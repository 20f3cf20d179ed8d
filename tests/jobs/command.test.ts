import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Project, until } from "../support/project";

const ODD = `it's "$(touch ~/ran)" \`touch ~/ran\` $HOME\\`;
const program = (command: string) => `
  const train = new tpu.TpuVm("train", {
    acceleratorType: "v5e-4", zone: "us-west4-a", slices: 3, multislice: true, runtime: false, quota: { enabled: false },
  });
  exports.results = new tpu.SliceCommand("job", { access: train.access, ${command} }).results;`;

let project: Project;
beforeAll(async () => void (project = await Project.open()));
afterAll(() => project.close());

const commandLines = () =>
  readdirSync("/proc")
    .filter(Number)
    .map((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, "utf8");
      } catch {
        return "";
      }
    });

test("a failing host is named with its last output, and ends the wait for the others", async () => {
  project.program(
    program(`
    env: { TOKEN: pulumi.secret("open-sesame") },
    script: 'echo "token $TOKEN"; [ $PULUMI_TPU_WORKER != 1 ] || exit 3; sleep 599'`),
  );
  const text = await project.upFails();
  expect(text).toMatch(
    /"job" failed on 1 of 3 hosts\.\s+worker 1 \(.*\): script: it exited with status 3\s+\| token \[secret\]/,
  );
  expect(text).toContain("workers 0, 2: only waiting");
  expect(text).not.toContain("open-sesame");
});

test("chosen hosts get their place and the user's text as it was typed, and no secret shows anywhere", async () => {
  const script = [
    'echo "$PULUMI_TPU_WORKER $MEGASCALE_SLICE_ID $PULUMI_TPU_HOSTS"',
    'printf "%s\\n" "$ODD" "$TOKEN"',
    'ls ~; cat /proc/[0-9]*/cmdline 2>/dev/null | grep -ac "hunter[2]" || true',
    "sleep 598 &",
    "exit $PULUMI_TPU_WORKER",
  ].join("\r\n");
  const env = `{ ODD: ${JSON.stringify(ODD)}, TOKEN: pulumi.secret("open-sesame") }`;
  await project
    .program(program(`workers: "0,2", allowFailure: true, env: ${env}, script: ${JSON.stringify(script)}`))
    .engine.up("--skip-preview");
  const nodes = project.nodes.sort((a, b) => a.name.localeCompare(b.name));
  const hosts = nodes.map((node) => node.networkEndpoints[0].ipAddress);
  expect(project.outputs().results).toEqual(
    [0, 2].map((worker) => ({ worker, exitCode: worker, output: `${worker} ${worker} ${hosts}\n${ODD}\n[secret]\n0` })),
  );
  expect(project.stateText()).not.toContain("open-sesame");
  await until(() => !commandLines().some((line) => /^sleep\W59[89]/.test(line)), 30);
});

test("`run` streams both outputs by host, keeps arguments as text, and names the hosts that failed", async () => {
  const script =
    'echo "$MEGASCALE_SLICE_ID/$MEGASCALE_NUM_SLICES $1"; printf oops >&2; exit $((PULUMI_TPU_WORKER / 2 * 7))';
  const { code, stdout, text } = await project.cli("run", "--workers", "1-2", "--", "sh", "-c", script, "sh", ODD);
  expect(stdout.trimEnd().split("\n").sort()).toEqual([`[1] 1/3 ${ODD}`, `[2] 2/3 ${ODD}`]);
  expect(text).toContain("[1] oops\n");
  expect(text).toContain("worker 2 exited with status 7");
  expect(code).toBe(1);
});

test("`run` shows output before the command ends, and Ctrl-C ends it on every host", async () => {
  const cli = join(project.dir, "node_modules/pulumi-tpu/dist/cli/main.js");
  const { child, ended } = project.start(process.execPath, cli, "run", "sh", "-c", "echo up; exec sleep 597");
  let seen = "";
  child.stdout?.on("data", (text) => (seen += text));
  const sleepers = () => commandLines().filter((line) => /^sleep\W597/.test(line)).length;
  await until(() => seen.split("up\n").length === 4 && sleepers() === 3);
  child.kill("SIGINT");
  await ended;
  await until(() => sleepers() === 0, 30);
});

test("`ssh-config` makes ssh work with pinned keys, and keeps what the file had", async () => {
  const file = join(project.dir, "my ssh 100%/config");
  project.file("my ssh 100%/config", "Host other\n  User me\n");
  const { folder, hosts } = JSON.parse((await project.cli("ssh-config", "--file", file, "--json")).stdout);
  expect(hosts).toEqual(["train-0", "train-1", "train-2"]);
  expect(readFileSync(file, "utf8")).toBe(`Include "${folder}/config"\nHost other\n  User me\n`);
  expect(statSync(join(folder, "train.key")).mode & 0o777).toBe(0o600);

  const ssh = () => project.start("ssh", "-F", file, "-oBatchMode=yes", "train-2", "echo $PULUMI_TPU_ROOT").ended;
  const last = project.nodes.find((node) => node.name.endsWith("-2"));
  expect(await ssh()).toMatchObject({ code: 0, text: `${project.hostRoot(0, last)}\n` });
  const known = readFileSync(join(folder, "known_hosts"), "utf8");
  writeFileSync(join(folder, "known_hosts"), known.replace(/^train-2 .*/m, "").replace("train-1 ", "train-2 "));
  expect((await ssh()).text).toContain("Host key verification failed");
});
