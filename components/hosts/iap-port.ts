import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { pipeline } from "node:stream";
import * as pulumi from "@pulumi/pulumi";
import { tunnelTo } from "../../remote/dial";
import type { Login } from "../../remote/request";
import { hasEngine } from "../common/sdk";

export const LOOPBACK = "127.0.0.1";
/** Below the ports that systems hand out by themselves, so that one that is free now stays free. */
const PORTS = [20_000, 32_768] as const;

const chosen = new Set<number>();

/**
 * The `command` provider can only dial an address. So while its step runs, and at no other time, a port on loopback
 * leads to worker 0 through IAP.
 */
export class IapPort {
  /** It is needed before the step begins. A preview dials nothing. */
  readonly number = pulumi.runtime.isDryRun() || !hasEngine() ? Promise.resolve(PORTS[0]) : freePort();
  private server?: Server;
  private readonly callers = new Set<Socket>();

  async open(login: Login): Promise<void> {
    const server = (this.server = createServer({ noDelay: true }, (caller) => {
      this.callers.add(caller);
      // The provider reports a connection that has failed.
      pipeline(caller, tunnelTo(login), caller, () => this.callers.delete(caller));
    }));
    await once(server.listen(await this.number, LOOPBACK).unref(), "listening");
  }

  close(): void {
    this.server?.close();
    for (const caller of this.callers) caller.destroy();
  }
}

async function freePort(): Promise<number> {
  const port = randomInt(...PORTS);
  if (chosen.has(port)) return freePort();
  chosen.add(port);
  const server = createServer().listen(port, LOOPBACK);
  try {
    await once(server, "listening");
  } catch (error) {
    if (["EADDRINUSE", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) return freePort();
    throw error;
  }
  await once(server.close(), "close");
  return port;
}
