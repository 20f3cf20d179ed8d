// How a program tells `watch` which local paths its components read. The engine passes a debug message on, and does not show it.
import type { NamedPath } from "./take";

const PREFIX = "pulumi-tpu reads ";

export const describeRead = (named: NamedPath) => PREFIX + JSON.stringify(named);

export function readIn(message: string): NamedPath | undefined {
  return message.startsWith(PREFIX) ? (JSON.parse(message.slice(PREFIX.length)) as NamedPath) : undefined;
}
