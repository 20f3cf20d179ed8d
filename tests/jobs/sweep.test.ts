// Six trials that take turns on one spot slice, left alone under `watch`.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vm } from "../support/google";
import { makeBucket } from "../support/jobs";
import { Project, succeeded, until } from "../support/project";
import { endWatches, startWatch } from "../support/watch";

/** A trial fails if another runs on its host. The first waits to be let go, the second fails, and the fourth is preempted. */
const TRIAL = `
  note() { [ "$PULUMI_TPU_WORKER" = 1 ] || echo "$1 $N" >> ~/runs/events; }
  exec 9> ~/chips; flock -n 9
  note start; echo "trial $N on $PULUMI_TPU_WORKER"
  case $N in
    1) until [ -e ~/runs/go ]; do sleep 0.1; done;;
    2) exit 3;;
    4) until [ -e ~/runs/back ]; do sleep 0.1; done;;
  esac
  mkdir -p ~/runs/results/$N; echo "loss $N" > ~/runs/results/$N/loss.txt; note end`;

const PROGRAM = `
  const { access } = ${vm("sweep", 'acceleratorType: "v5p-16", zone: "us-east5-a", capacity: "spot", autoRelease: { whenDone: true }')};
  const runs = new tpu.SliceMount("runs", { access, bucket: "runs", path: "~/runs" });
  for (const N of ["1", "2", "3", "4", "5", "6"])
    new tpu.SliceService("trial-" + N, {
      access: runs.access, takeTurns: true, env: { N }, logDirectory: "~/runs/logs", readiness: { seconds: 1 },
      command: ${JSON.stringify(TRIAL)},
    });`;

let project: Project;
let bucket: string;
const events = () => (existsSync(join(bucket, "events")) ? readFileSync(join(bucket, "events"), "utf8") : "");
const states = async () =>
  JSON.parse((await project.cli("status", "--json")).stdout)
    .slices[0].services.sort((a: any, b: any) => a.name.localeCompare(b.name))
    .map(({ state }: any) => state)
    .join(" ");

beforeAll(async () => {
  project = await Project.open(PROGRAM);
  bucket = await makeBucket(project, "runs");
});
afterAll(async () => {
  await endWatches();
  await project.close();
});

test("the deploy starts the first, and the others are queued", async () => {
  expect((await project.engine.up("--skip-preview")).text).toContain('The job "trial-6" is queued');
  await until(async () => (await states()) === "running queued queued queued queued queued");
});

test("through a failure and a preemption each other trial runs to its end once, in order, and the bill ends", async () => {
  const { ended } = startWatch(project);
  writeFileSync(join(bucket, "go"), "");
  await until(() => events().includes("start 4"));
  await project.faults("preempt");
  writeFileSync(join(bucket, "back"), "");
  expect(await ended).toMatchObject({ code: 1, text: expect.stringContaining('\\"trial-2\\" has failed for good') });
  expect(events().trim().split("\n").join(", ")).toBe(
    "start 1, end 1, start 2, start 3, end 3, start 4, start 4, end 4, start 5, end 5, start 6, end 6",
  );
  await until(() => project.nodes.length === 0);
  await until(async () => (await states()) === "done failed done done done done");
});

test("the results and the logs are fetched with nothing rented", async () => {
  const rented = project.cloud.bill.length;
  expect(succeeded(await project.cli("cp", ":runs/results", "out")).stdout).toContain("5 files");
  succeeded(await project.cli("cp", ":~/runs/results/6/loss.txt", "."));
  const read = (path: string) => readFileSync(join(project.dir, path), "utf8");
  expect([read("out/3/loss.txt"), read("loss.txt")]).toEqual(["loss 3\n", "loss 6\n"]);
  const { stdout } = succeeded(await project.cli("logs", "trial-2"));
  expect(stdout).toMatch(/trial 2 on \d[^]*exited with status 3/);
  expect(succeeded(await project.cli("logs", "trial-6", "--workers", "1")).stdout).toContain("[1] trial 6 on 1");

  const lost = await project.cli("cp", ":notes.txt", ".");
  expect([lost.code, lost.text]).toEqual([1, expect.stringContaining("was on its hosts alone")]);
  expect(lost.text).not.toContain("pulumi up");
  expect([project.nodes, project.cloud.bill.length]).toEqual([[], rented]);
});
