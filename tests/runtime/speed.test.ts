// The sandbox's chips keep simulated time, so nothing here rests on how fast this machine is.
import { Project, succeeded } from "../support/project";

let project: Project;
beforeAll(async () => {
  project = await Project.open();
  project.program(`
    const train = new tpu.TpuVm("train", { acceleratorType: "v5e-16", zone: "us-west4-a", verify: { speed: true } });
    exports.devices = train.devices;`);
});
afterAll(() => project.close());

test("a slow chip and a wrong one fail the deploy, each with its host", async () => {
  await project.faults("slow-chip:2=1", "wrong-chip:1=3");
  const text = await project.upFails();
  expect(text).toMatch(/worker 1 \([\d.]+\): wrong-chip: chip 3 at \d,\d,0 got a matrix product wrong in 9 of 9 runs/);
  expect(text).toMatch(
    /worker 2 \([\d.]+\): slow-chip: chip 1 at \d,\d,0 multiplies at [\d.]+ TFLOP\/s .*, at best in 9 runs/,
  );
  expect(text).not.toMatch(/worker [03] \(/);
});

test("a healthy slice passes, with its figures beside the published peak", async () => {
  await project.faults();
  await project.up();
  const { proven, speed } = project.outputs().devices;
  expect(proven).toBe(true);
  expect(speed.peak).toEqual({ teraflops: 197, memoryGbPerSecond: 820 });
  // Eight products of 256 x 256 matrices in the 25 ms that a simulated chip takes for anything.
  const figures = { teraflops: 0.0107, memoryGbPerSecond: 0.168 };
  expect(speed.chips).toEqual(
    [0, 1, 2, 3].flatMap((worker) => [0, 1, 2, 3].map((chip) => ({ worker, chip, ...figures }))),
  );
  expect(speed.allReduceGbPerSecond).toBeGreaterThan(0);
});

test("doctor sees a slow chip only with --speed", async () => {
  await project.faults("slow-chip:3");
  succeeded(await project.cli("doctor"));
  const { code, text } = await project.cli("doctor", "--speed");
  expect(code).toBe(1);
  expect(text).toMatch(/worker 3 \([\d.]+\): slow-chip: chip 0 /);
});
