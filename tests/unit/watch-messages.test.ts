import { Messenger, webhook, type Message } from "../../cli/watch/messages";
import { notesOn } from "../../cli/status/watcher";
import { webhookServer } from "../support/watcher";

function open(tags: Record<string, string> = {}, fails = () => false) {
  const [sent, warnings]: [Message[], string[]] = [[], []];
  const stack: any = { name: "dev", tag: async (_: unknown, key: string, value: string) => (tags[key] = value) };
  const channel = async (message: Message) =>
    void (fails() ? await Promise.reject(new Error("down")) : sent.push(message));
  const messenger = new Messenger(stack, [channel], { sayIfNew: (_, { text }) => warnings.push(text) });
  /** One poll's events. It gives what has been sent for them. */
  const poll = async (events: any[], standing = {}) => {
    for (const event of events) messenger.hear({ text: "It has happened.", ...event });
    await messenger.send({ saved: { tags } as any, spentUsd: 12.3, remains: "", isQueued: false, ...standing });
    return sent.splice(0);
  };
  return { poll, warnings, events: async (...events: any[]) => (await poll(events)).map(({ event }) => event) };
}
const job = (state: string, name = "train") => ({ event: "job", name, state });

afterEach(() => jest.useRealTimers());

test("a message says what has happened, what it has cost and what still bills, each once", async () => {
  const remains = '"a" still bills';
  const [{ message }] = await open().poll([job("done"), { event: "done", text: `Every job is done.\n${remains}` }], {
    remains,
  });
  expect(message).toBe('Stack "dev": Every job is done.\nThe run has cost about $12.\n"a" still bills');
});

test("an ending is told once, also across a reboot, and again after the job has run again", async () => {
  const tags = {};
  expect(await open(tags).events(job("failed"), { event: "job-failed" })).toEqual(["job-failed"]);
  const { events } = open(tags);
  expect(await events(job("failed"), { event: "job-failed" })).toEqual([]);
  expect(await events(job("running"))).toEqual([]);
  expect(await events(job("failed"), { event: "job-failed" })).toEqual(["job-failed"]);
});

test("a job that ends beside one that goes on is told, and a recovery is not", async () => {
  const { events } = open();
  expect(await events({ event: "recovering" }, { event: "failed" }, { event: "recovered" }, job("running"))).toEqual(
    [],
  );
  expect(await events(job("failed", "eval"))).toEqual(["job"]);
});

test("half an hour without a recovery is told once, but not for a wait in the queue", async () => {
  jest.useFakeTimers();
  const { poll, events } = open();
  expect(await events({ event: "locked" })).toEqual([]);
  jest.advanceTimersByTime(31 * 60_000);
  expect(await poll([], { isQueued: true })).toEqual([]);
  expect([await events(), await events({ event: "locked" })]).toEqual([["locked"], []]);
});

test("a message that no channel takes is sent at a later poll", async () => {
  let isDown = true;
  const { events, warnings } = open({}, () => isDown);
  expect([await events({ event: "refused" }), warnings]).toEqual([[], ["A message could not be sent: down"]]);
  isDown = false;
  expect(await events()).toEqual(["refused"]);
});

test("a name of the user's stays text in a webhook, and its address is in no error", async () => {
  const { url, posts } = await webhookServer();
  const [message] = await open().poll([{ event: "job-failed", text: 'The job "<!channel> &\u001b[2J" has failed.' }]);
  await webhook(url)(message);
  expect(posts).toMatchObject([
    { mrkdwn: false, text: expect.stringContaining('"&lt;!channel&gt; &amp;" has failed') },
  ]);
  await expect(webhook(`${url}/refused`)(message)).rejects.toThrow(/^The webhook answered with HTTP 404.$/);
});

test.each([
  ["watching", {}, "running", ""],
  ["watching", { refusal: "It is not whole." }, "running", "cannot recover. It is not whole."],
  ["silent", {}, "running", "has given no sign for 1 h"],
  ["failed", { text: "npm has failed." }, "done", "has failed: npm has failed."],
  ["off", {}, "done", ""],
  ["off", {}, "running", "is off, though a job is running"],
])("status on a watcher that is %s with %j, and a job that is %s", (state, sign, jobState, words) => {
  const row: any = { name: "watch", state, lastSignAt: new Date(Date.now() - 3_601_000).toISOString() };
  const notes = notesOn(row, sign as any, [{ services: [{ state: jobState }] }] as any, {
    stack: "dev",
    isDeploying: false,
  });
  expect(notes).toEqual(words ? [{ wrong: true, text: expect.stringContaining(words) }] : []);
});
