import { Failure } from "../catalog/faults/failure";
import { readGoogleMessage } from "../catalog/faults/google";
import { say } from "../remote/say";
import { GoogleError, type CallOptions, type Google } from "./client";
import { outlastOutage } from "./outage";
import { poll } from "./poll";

const OPERATION_SECONDS = 1200;

export interface ComputeErrors {
  readonly errors?: readonly { readonly code?: string; readonly message?: string }[];
}

interface Operation {
  readonly selfLink: string;
  readonly status: string;
  readonly httpErrorStatusCode?: number;
  readonly error?: ComputeErrors;
}

/** The `projects/...` part of one of Compute Engine's links. */
export function pathIn(link: string): string {
  return link.slice(link.indexOf("projects/"));
}

export function textsIn({ errors = [] }: ComputeErrors = {}): string[] {
  return errors.map(({ code, message }) => [code, message].filter(Boolean).join(": "));
}

/** Makes a change in Compute Engine, and waits until it is done. What has gone needs none. */
export async function change(google: Google, path: string, call: CallOptions): Promise<void> {
  const started = await inItsTurn(() => google.find<Operation>("compute", `v1/${path}`, call));
  if (started) await finish(google, path, started);
}

/** Makes a resource in a collection, unless one of its name is there, as after a call whose answer was lost. */
export async function insert(google: Google, collection: string, body: object): Promise<void> {
  try {
    const started = await inItsTurn(() =>
      google.call<Operation>("compute", `v1/${collection}`, { method: "POST", body }),
    );
    await finish(google, collection, started);
  } catch (error) {
    if (Failure.from(error).parts.code !== 409) throw error;
  }
}

/** Google begins no operation while the project has too many. Such a call has done nothing, so any may be sent again. */
async function inItsTurn<T>(start: () => Promise<T>): Promise<T> {
  let refusal: GoogleError | undefined;
  const begun = await poll(OPERATION_SECONDS, async () => {
    try {
      return { operation: await start() };
    } catch (error) {
      if (!(error instanceof GoogleError && error.reason === "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED")) throw error;
      if (!refusal)
        say(`The project has too many operations running. Waiting up to ${OPERATION_SECONDS} s for a turn.`);
      return void (refusal = error);
    }
  });
  if (!begun) throw refusal;
  return begun.operation;
}

async function finish(google: Google, path: string, started: Operation): Promise<void> {
  const read = () => google.call<Operation>("compute", `v1/${pathIn(started.selfLink)}`);
  const ended = await poll(OPERATION_SECONDS, async () => {
    const now = started.status === "DONE" ? started : await outlastOutage(read);
    return now.status === "DONE" ? now : undefined;
  });
  if (!ended)
    throw new Failure({ kind: "timeout", evidence: `Google has not changed ${path} in ${OPERATION_SECONDS} s.` });
  if (ended.error) throw new Failure(readGoogleMessage(textsIn(ended.error).join(" "), ended.httpErrorStatusCode ?? 0));
}
