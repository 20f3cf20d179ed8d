// Pulumi calls nobody in a preview about a resource that has left the program. So each TpuVm's notice remembers the disks
// that the stack's mounts have made, and refuses a program that has lost one.
import type * as pulumi from "@pulumi/pulumi";
import type { OwnDisks } from "../../lifecycle/hosts/data";
import { Declared, opening } from "../common/declared";
import { valueOf } from "../common/outputs";

interface DeclaredDisk {
  readonly name: pulumi.Output<string | undefined>;
  readonly isRetained: Promise<boolean>;
  readonly isEarly: boolean;
}

const disks = new Declared<DeclaredDisk>();

export function declareOwnDisk(name: DeclaredDisk["name"], isRetained: Promise<boolean>): void {
  disks.at().push({ name, isRetained, isEarly: opening().isOpen });
}

/** Undefined in the plugin, which never knows that it has heard of them all. */
export async function ownDisks(): Promise<OwnDisks | undefined> {
  const [all, { isOpen, closed }] = [disks.at(), opening()];
  if (!isOpen) return undefined;
  await closed;
  const known = await Promise.all(
    all.map(async ({ name, isRetained, isEarly }) => ({
      name: (await valueOf(name)) ?? "",
      isGuarded: isEarly && !(await isRetained),
    })),
  );
  return {
    declared: known.map(({ name }) => name),
    guarded: known.filter(({ isGuarded }) => isGuarded).map(({ name }) => name),
  };
}
