// Signing in to Google, and the project that calls are counted against.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Google } from "../../dist/google/client";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { clientOf } from "../support/direct";
import { PARENT } from "../support/google";
import { Project } from "../support/project";

let project: Project;
/** What the token service does with each call from now on. After those it gives the sandbox's token. */
let answers: ("drop" | "revoked" | "expired")[];
const tokens = createServer((request, response) => {
  const answer = answers.shift();
  if (answer === "drop") return void request.socket.destroy();
  const body =
    answer === "revoked"
      ? { error: "invalid_grant", error_description: "reauth related error (invalid_rapt)" }
      : { access_token: answer ?? project.cloud.token, expires_in: 3600 };
  response.writeHead(answer === "revoked" ? 400 : 200, { "content-type": "application/json" });
  response.end(JSON.stringify(body));
});

beforeAll(async () => {
  project = await Project.open();
  await new Promise<void>((resolve) => tokens.listen(0, "127.0.0.1", resolve));
});
beforeEach(() => {
  answers = [];
  project.cloud.api.around = (_call, answer) => answer();
});
afterAll(async () => {
  tokens.close();
  await project.close();
});

const listNodes = (google: Google) => google.call("tpu", `v2/${PARENT}/nodes`);
const lastQuotaProject = () => project.cloud.api.calls.at(-1)?.headers["x-goog-user-project"];

/** Workload identity credentials, the one kind whose token service can be on loopback. */
function writeCredentials(name: string, more: object = {}): string {
  const credentials = {
    type: "external_account",
    audience: "tests",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `http://127.0.0.1:${(tokens.address() as AddressInfo).port}/token`,
    credential_source: { file: join(project.file("subject", "me").dir, "subject") },
    ...more,
  };
  return join(project.file(name, JSON.stringify(credentials)).dir, name);
}

const signedInWith = (credentials: string) => clientOf(project, { accessToken: undefined, credentials });

describe("signing in", () => {
  test("is tried anew after it has failed", async () => {
    const google = signedInWith(join(project.dir, "late.json"));
    await expect(listNodes(google)).rejects.toMatchObject({ kind: "credentials" });
    writeCredentials("late.json");
    expect(await listNodes(google)).toEqual({});
  });

  test("outlasts a token service that drops out", async () => {
    answers = Array(4).fill("drop");
    expect(await listNodes(signedInWith(writeCredentials("key.json")))).toEqual({});
  });

  test("is done again when Google no longer takes the token", async () => {
    answers = ["expired"];
    expect(await listNodes(signedInWith(writeCredentials("key.json")))).toEqual({});
  });

  test("says what to do when only the user can mend it", async () => {
    const failure = { kind: "credentials", message: expect.stringContaining("gcloud auth application-default login") };
    answers = ["revoked"];
    await expect(listNodes(signedInWith(writeCredentials("key.json")))).rejects.toMatchObject(failure);
    await expect(listNodes(clientOf(project, { accessToken: "expired" }))).rejects.toMatchObject(failure);
  });
});

describe("a quota project", () => {
  const refusal = (message: string, reason: string) =>
    Promise.reject(new ApiError(403, message, { details: [{ reason }] }));

  test("that is stale stops no call that the provider would make without it", async () => {
    project.cloud.api.around = ({ headers }, answer) =>
      headers["x-goog-user-project"] ? refusal("Project stale has been deleted.", "USER_PROJECT_DENIED") : answer();
    expect(await listNodes(clientOf(project, { billingProject: "stale" }))).toEqual({});
    expect(await listNodes(signedInWith(writeCredentials("key.json", { quota_project_id: "stale" })))).toEqual({});
  });

  test("is always sent under userProjectOverride", async () => {
    await listNodes(clientOf(project, { userProjectOverride: "true", billingProject: "payer" }));
    expect(lastQuotaProject()).toBe("payer");
    await listNodes(clientOf(project, { userProjectOverride: "true" }));
    expect(lastQuotaProject()).toBe("sandbox-project");
  });

  test("is sent to an API that asks for one", async () => {
    project.cloud.api.around = ({ headers }, answer) =>
      headers["x-goog-user-project"] ? answer() : refusal("The API requires a quota project.", "SERVICE_DISABLED");
    await listNodes(clientOf(project, { billingProject: "payer" }));
    expect(lastQuotaProject()).toBe("payer");
    await listNodes(signedInWith(writeCredentials("key.json", { quota_project_id: "mine" })));
    expect(lastQuotaProject()).toBe("mine");
    await expect(listNodes(clientOf(project))).rejects.toMatchObject({ kind: "quota-project" });
  });
});
