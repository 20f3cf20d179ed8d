// Reads the test runners' reports, and prints what each file has cost.
import { existsSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";

/** A skipped test counts as failed. */
export function readPytest(xml) {
  const [total, ...others] = ["tests", "failures", "errors", "skipped"].map((name) =>
    Number(xml.match(` ${name}="(\\d+)"`)[1]),
  );
  const failed = others.reduce((sum, count) => sum + count);
  const seconds = Number(xml.match(/ time="([\d.]+)"/)[1]);
  return [{ name: "tests/agent", passed: total - failed, failed, seconds, engine: 0, below: 0 }];
}

/**
 * A skipped test counts as failed, unless `-t` has left it out: jest reports both alike, so `pattern` tells them apart.
 * `runs` is the folder in which each file's runs are recorded, and `root` the checkout.
 */
export function readJest(json, { root, runs, pattern = "" }) {
  return JSON.parse(json).testResults.map(({ name: path, status, message, startTime, endTime, assertionResults }) => {
    const name = relative(root, path);
    const chosen = assertionResults.filter(({ fullName }) => new RegExp(pattern, "i").test(fullName));
    const passed = chosen.filter(({ status }) => status === "passed").length;
    const record = join(runs, encodeURIComponent(name));
    const lines = existsSync(record) ? readFileSync(record, "utf8").split("\n") : [];
    const [engine, below] = ["engine", "below"].map((kind) => lines.filter((line) => line === kind).length);
    // A file can fail after all of its tests have passed, as when a call did not match Google's documents.
    const failed = chosen.length - passed || Number(status === "failed");
    return { name, passed, failed, message, seconds: (endTime - startTime) / 1000, engine, below };
  });
}

export function sumOf(files, key) {
  return files.reduce((sum, file) => sum + file[key], 0);
}

/** The start of each failed file's message, for the end of a log that is too long to read. */
export function printFailures(files) {
  for (const { name, message = "" } of files.filter(({ failed }) => failed > 0)) {
    const lines = message.split("\n").filter((line) => line.trim());
    console.log([`\nFailed: ${name}`, ...lines.slice(0, 24).map((line) => line.slice(0, 300))].join("\n"));
  }
}

export function printCosts(files) {
  const columns = ["seconds", "engine", "below"];
  const print = (cells, name) => console.log(`${cells.map((cell) => String(cell).padStart(8)).join("")}  ${name}`);
  const printSums = (some, name) =>
    print(
      columns.map((key) => Math.round(sumOf(some, key))),
      name,
    );
  console.log("\nEach file's seconds, and its runs through the engine and below it:");
  print(columns, "file");
  for (const file of files.toSorted((a, b) => b.seconds - a.seconds)) printSums([file], file.name);
  printSums(files, "in all");
}
