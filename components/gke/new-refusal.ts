// Refusing what earlier releases accepted, without locking users out of a stack that has it.
import type * as pulumi from "@pulumi/pulumi";
import { checkInput } from "../../inputs/user-error";
import { savedResources } from "../../lifecycle/common/engine";
import { nameOf, typeOf } from "../../state/stack";
import { stackName } from "../common/names";
import { urnOf } from "../common/outputs";
import { hasEngine } from "../common/sdk";
import { tell } from "../common/tell";

/** Stops the program with `problem`. It only warns if one of the component's saved objects has all of `marks` in it. */
export async function refuseUnlessDeployed(owner: pulumi.Resource, problem: string, marks: readonly string[]) {
  const urn = await urnOf(owner.urn);
  const saved = (hasEngine() && (await savedResources(stackName()))) || [];
  const texts = saved.filter(({ parent }) => parent === urn).map(({ inputs }) => JSON.stringify(inputs?.spec ?? {}));
  if (texts.some((text) => marks.every((mark) => text.includes(mark)))) return tell.warn(problem, owner);
  checkInput(`${typeOf(urn).split(":").at(-1)} "${nameOf(urn)}"`, (problems) => problems.add(problem));
}
