import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { readPlan, type Options } from "../../dist/live/plan";
import { ApiError } from "../../dist/sandbox/cloud/http";
import { foreignNode } from "../support/google";
import { Project, start, succeeded } from "../support/project";
import { live, MAIN, WHERE } from "./support";

let project: Project;
beforeAll(async () => (project = await Project.open()));
afterAll(() => project.close());

test("outside the sandbox and without --project it calls nobody, whatever project is configured", async () => {
  let connections = 0;
  const server = createServer((socket) => (connections++, socket.destroy()));
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const gcloud = join(project.dir, "gcloud");
  mkdirSync(join(gcloud, "configurations"), { recursive: true });
  writeFileSync(join(gcloud, "configurations/config_default"), "[core]\nproject = configured-project\n");
  const endpoints = Object.keys(project.sandbox.env).filter((name) => name.endsWith("_CUSTOM_ENDPOINT"));
  const env = {
    ...Object.fromEntries([...endpoints, "HTTPS_PROXY", "HTTP_PROXY"].map((name) => [name, `http://${host}/`])),
    GCE_METADATA_HOST: host,
    GOOGLE_OAUTH_ACCESS_TOKEN: "none",
    GOOGLE_PROJECT: "configured-project",
    CLOUDSDK_CORE_PROJECT: "configured-project",
    CLOUDSDK_CONFIG: gcloud,
    HOME: project.dir,
    PATH: gcloud,
  };
  const before = readdirSync(project.dir);
  try {
    for (const args of [[], ["--zone", "us-west4-a", "--yes"], ["--clean", "live-0a1b2c3d", "--zone", "us-west4-a"]]) {
      const { code, text } = await start([process.execPath, MAIN, ...args], project.dir, env).ended;
      expect(text).toContain("npm run test:live -- --project YOUR_PROJECT --zone us-west4-a");
      expect(code).toBe(2);
    }
  } finally {
    server.close();
  }
  expect([connections, readdirSync(project.dir)]).toEqual([0, before]);
});

test.each([
  [[], /about \$1\.92 an hour[^]*no terminal to ask at; add --yes/],
  [["--yes", "--report", "Pulumi.yaml"], /"Pulumi.yaml" exists already/],
  [["--yes", "--report", "no/such.json"], /"no\/such.json" cannot be written/],
  [["--clean", "train"], /--clean "train" is not a run's name/],
])("with %j it stops before its first call", async (args, message) => {
  const { code, text } = await live(project, [...WHERE, ...args]).ended;
  expect(text).toMatch(message);
  expect([code, project.cloud.api.calls]).toEqual([2, []]);
});

const plan = (options: Options) => readPlan({ project: "sandbox-project", zone: "us-west4-a", ...options });

test.each<[Options, string]>([
  [{}, "v5litepod-4"],
  [{ severalHosts: true }, "v5litepod-16"],
  [{ zone: "us-east1-d" }, "v6e-4"],
  [{ zone: "europe-west1-d", severalHosts: true }, "v5p-16"],
  [{ type: "v5e-1" }, "v5litepod-1"],
])("%j rents a %s", (options, type) => expect(plan(options).slice.acceleratorType).toBe(type));

test.each<[Options, RegExp]>([
  [{ project: "" }, /--project "" is not a project's id/],
  [{ project: "a/../b-project" }, /is not a project's id/],
  [{ zone: undefined }, /--zone is missing/],
  [{ zone: "us-west4" }, /--zone "us-west4" is not a zone/],
  [{ zone: "us-west2-a" }, /not known to offer .* add --type/],
  [{ type: "v5e-4", severalHosts: true }, /has one host/],
  [{ type: "tpu7x-8" }, /not offered by the Cloud TPU API; add --api compute/],
  [{ api: "compute" }, /not known to offer v5p or v6e/],
  [{ api: "gce" }, /--api "gce"/],
  [{ minutes: "soon" }, /--minutes "soon" is not allowed/],
  [{ minutes: "0" }, /--minutes "0" is not allowed/],
])("%j is refused", (options, message) => expect(() => plan(options)).toThrow(message));

describe("what a killed run has left", () => {
  const name = "live-0a1b2c3d";
  const clean = () => live(project, [...WHERE, "--clean", name]).ended;
  const left = () =>
    project.cloud
      .inventory()
      .map((path) => path.split("/").slice(-2).join("/"))
      .sort();
  const OTHERS = ["firewalls/live-99999999-hosts", "nodes/live-99999999"];

  beforeAll(async () => {
    await foreignNode(project, name, { labels: { "live-test": name } }, true);
    await foreignNode(project, "live-99999999", { labels: { "live-test": "live-99999999" } });
    for (const rule of ["live-99999999-hosts", `${name}-hosts-1234567`]) {
      const body = { name: rule, network: "default", sourceTags: [rule], allowed: [{ IPProtocol: "tcp" }] };
      await fetch(`${project.cloud.api.url}/compute/v1/projects/sandbox-project/global/firewalls`, {
        method: "POST",
        headers: { authorization: `Bearer ${project.cloud.token}` },
        body: JSON.stringify(body),
      });
    }
  });

  /** Runs `--clean` while Google denies some calls. */
  async function cleanWithout(isDenied: (method: string, path: string) => boolean) {
    const { around } = project.cloud.api;
    project.cloud.api.around = async (request, answer) => {
      if (isDenied(request.method, request.path)) throw new ApiError(403, "Permission denied.");
      return around(request, answer);
    };
    return clean().finally(() => (project.cloud.api.around = around));
  }

  test("is named, each with its command, if it cannot be deleted", async () => {
    const { code, text } = await cleanWithout((method) => method === "DELETE");
    const where = "--project sandbox-project --zone us-west4-a";
    expect(text).toContain(`gcloud compute tpus queued-resources delete ${name}-request ${where} --force`);
    expect(text).toContain(`gcloud compute tpus tpu-vm delete ${name} ${where}`);
    expect(text).toContain(`gcloud compute firewall-rules delete ${name}-hosts-1234567 --project sandbox-project`);
    expect(text).not.toContain("99999999");
    expect(code).toBe(1);
  });

  test("is not called gone while a list cannot be read", async () => {
    const { code, text } = await cleanWithout((_method, path) => path.endsWith("/firewalls"));
    expect(text).toMatch(/firewall rules could not be listed[^]*gcloud compute firewall-rules list/);
    expect([code, left()]).toEqual([1, [`firewalls/${name}-hosts-1234567`, ...OTHERS]]);
  });

  test("is deleted, and another run's is not", async () => {
    expect(succeeded(await clean()).text).toContain("Nothing is left.");
    expect(left()).toEqual(OTHERS);
  });

  test("does not include a node that has only the run's name", async () => {
    await foreignNode(project, name);
    expect(await clean()).toMatchObject({ code: 1, text: expect.stringContaining("lacks this run's mark") });
    expect(left()).toContain(`nodes/${name}`);
  });
});
