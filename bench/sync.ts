import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached } from "../dist/sandbox/tools/cache";
import { condaInstall } from "../dist/sandbox/tools/conda";
import { CLI, succeeded, type Project } from "../tests/support/project";
import { bare } from "./command";
import { byTurns, inProject, sshLoop, type Row } from "./measure";

const FILES = 200;
const WORD = "first line";

/** From the start of a command until every host has printed the program's first line. */
async function untilFirstLine(project: Project, hosts: number, ...command: string[]): Promise<number> {
  const edit = `${WORD} ${Math.random()}`;
  project.file("src/main.py", `print("${edit}")`);
  const [started, { child, ended }] = [performance.now(), project.start(...command)];
  let [printed, last] = ["", NaN];
  child.stdout!.on("data", (data) => {
    if ((printed += data).split(edit).length > hosts) last ||= performance.now();
  });
  succeeded(await ended);
  return (last - started) / 1000;
}

async function compare(type: string, goal: string, most: number, rsync: string): Promise<Row> {
  return inProject(bare(type), async (project) => {
    for (let at = 0; at < FILES; at++) project.file(`src/package/module_${at}.py`, `# ${at}\n`.repeat(1000));
    await project.engine.up("--skip-preview");
    await sshLoop(project, "true");
    const hosts: string[] = project.nodes[0].networkEndpoints.map(
      ({ accessConfig }: { accessConfig: { externalIp: string } }) => accessConfig.externalIp,
    );
    const ssh = `ssh -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR -i own-key -p ${project.fleet.port}`;
    const each = `${rsync} -a --delete --rsync-path=${rsync} -e '${ssh}' src/ tpu@$host:src && ${ssh} tpu@$host 'cd src && python3 main.py'`;
    writeFileSync(join(project.dir, "loop.sh"), `for host in "$@"; do (${each}) & done; wait`);
    const measures = [
      () => untilFirstLine(project, hosts.length, process.execPath, CLI, "run", "--sync", "src", "python3", "main.py"),
      () => untilFirstLine(project, hosts.length, "bash", "loop.sh", ...hosts),
    ];
    // The first copy is no edit.
    for (const measure of measures) await measure();
    const [ours, baseline] = await byTurns(...measures);
    const work = `From an edit to the first line by \`run --sync\`, ${hosts.length} hosts`;
    return { work, unit: "s", ours, baseline, goal, met: (a, b) => a <= most * b };
  });
}

export async function sync(): Promise<Row[]> {
  const rsync = join(await cached("rsync", "fetching rsync", (dir) => condaInstall(dir, ["rsync"])), "env/bin/rsync");
  return [await compare("v5p-32", "within 1.5x", 1.5, rsync), await compare("v5p-512", "faster", 1, rsync)];
}
