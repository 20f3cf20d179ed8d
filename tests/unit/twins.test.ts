import { mask } from "../../dist/catalog/mask";
import { indexVariables } from "../../dist/lifecycle/runtime/resolve";
import { askAgent } from "./twins";

const MASKED: [secrets: string[], text: string, shown: string][] = [
  [[], "nothing to hide", "nothing to hide"],
  [["", " \n"], "an empty secret", "an empty secret"],
  [["1"], "step 1 of 10", "step [secret] of [secret]0"],
  [["hunter2"], "hunter2hunter2, Hunter2", "[secret][secret], Hunter2"],
  [["abc", "abcdef"], "abcdef abc", "[secret] [secret]"],
  [["secret", "["], "[secret] is masked already", "[secret] is masked already"],
  [["a.*b\\(c$&"], "a.*b\\(c$& aXb", "[secret] aXb"],
  [["  padded\t"], "(padded)", "([secret])"],
  [["two\r\nlines.of+text"], "two, then lines.of+text", "[secret], then [secret]"],
  [["page\fbreak", "line\u2028separator"], "break, line", "[secret], [secret]"],
  [["https://example.test/tok3n-in-path/simple"], "GET /tok3n-in-path: simple", "GET /[secret]: simple"],
  [["key=pässwörter-1"], "pässwörter-1", "[secret]"],
  [["🔑 key"], "my 🔑 key", "my [secret]"],
  [[], "https://me:pass@example.test/a@b", "https://[secret]@example.test/a@b"],
  [[], "https://me:p@ss@example.test", "https://[secret]@example.test"],
  [[], "ssh://git@example.test https://${TOKEN}@example.test", "ssh://git@example.test https://${TOKEN}@example.test"],
];

test("the deployer and the hosts mask alike", () => {
  const source = `from agent import output
def answer(case):
    output._secrets.clear()
    output.hide(case[0])
    return output.redact(case[1])`;
  const shown = MASKED.map(([, , shown]) => shown);
  expect(askAgent(source, MASKED)).toEqual(shown);
  expect(MASKED.map(([secrets, text]) => mask(text, secrets))).toEqual(shown);
});

test("the deployer and the hosts give uv the same indexes", () => {
  const runtimes = [
    {},
    { extraIndexUrls: ["https://a.test", "https://b.test"] },
    { extraIndexUrls: ["https://a.test"], ownIndexes: ["https://own.test"] },
    { findLinks: ["https://a.test/x,y", "https://b.test"] },
  ].map((more) => ({ indexUrl: "https://me:pass@index.test", env: {}, extraIndexUrls: [], findLinks: [], ...more }));
  const source = "from agent.runtime.uv import index_variables as answer";
  expect(askAgent(source, runtimes)).toEqual(runtimes.map(indexVariables));
});
