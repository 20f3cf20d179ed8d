// The copy of a job's log in a bucket, as agent/supervision/kept.py writes it.
import { buffer } from "node:stream/consumers";
import type { Google } from "./client";
import { listObjects, piecesOfObject } from "./storage";

const FILE = /\/worker-(\d+)-(\d{8}T\d{6}Z)\.log$/;

export interface KeptLog {
  readonly workers: readonly number[];
  /** A worker's last lines, from the files that were begun no later than `until`. */
  tail(worker: number, lines: number, until?: string): Promise<string[]>;
}

export async function openKeptLog(google: Google, url: string): Promise<KeptLog> {
  const files = (await listObjects(google, url)).flatMap((object) => {
    const [, worker, begun] = FILE.exec(object.name) ?? [];
    return begun ? { object, worker: Number(worker), begun } : [];
  });
  files.sort((a, b) => b.begun.localeCompare(a.begun));
  return {
    workers: [...new Set(files.map(({ worker }) => worker))].sort((a, b) => a - b),
    async tail(worker, lines, until = "9") {
      let text = "";
      const all = () => (text ? text.replace(/\n$/, "").split("\n") : []);
      for (const { object } of files.filter(
        (file) => file.worker === worker && file.begun <= until.replace(/[-:]/g, ""),
      )) {
        if (lines < text.length && all().length > lines) break;
        text = (await buffer(piecesOfObject(google, object))).toString() + text;
      }
      return lines > 0 ? all().slice(-lines) : [];
    },
  };
}
