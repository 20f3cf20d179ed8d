// Which of a slice's services have its chips, and in what order.
import type * as pulumi from "@pulumi/pulumi";
import { Declared } from "../common/declared";
import { tell } from "../common/tell";
import type { SliceAccess } from "../hosts/access";

export interface Rival {
  readonly name: string;
  readonly group?: string;
  readonly workers?: readonly number[];
  readonly takesTurns?: boolean;
  /** What puts it on the hosts. */
  step?: pulumi.Resource;
}

const rivals = new Declared<Rival>();

/**
 * Gives a service's place among those of its slice that take turns, and the step of the one before. The hosts start whichever
 * is the first that they have, so those steps must run in order.
 */
export function lineUp(owner: pulumi.Resource, access: SliceAccess, own: Rival) {
  const earlier = rivals.at(access.nodes?.[0] ?? access.hosts);
  const sharesHosts = ({ group, workers }: Rival) =>
    group === own.group && (!workers || !own.workers || workers.some((worker) => own.workers?.includes(worker)));
  const clash = earlier.find((other) => sharesHosts(other) && !(other.takesTurns && own.takesTurns));
  if (clash && access.runtime) {
    void tell.warn(
      `The jobs "${clash.name}" and "${own.name}" run on the same hosts at once, and only one can have the chips. ` +
        "Give both takeTurns: true, or give background: true to one that needs no chips.",
      owner,
    );
  }
  const line = earlier.filter(({ takesTurns }) => takesTurns);
  earlier.push(own);
  return own.takesTurns ? { turn: line.length, before: line.at(-1)?.step } : {};
}
