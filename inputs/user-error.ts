import { inspect } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { InputError, Problems } from "../catalog/problems";

let spell = (message: string) => message;

/** For a language that spells the arguments in another way than their declarations do. */
export function spellArgumentsWith(respell: (message: string) => string): void {
  spell = respell;
}

/** A message about input, with the arguments as the user's language has them. */
export function asSpelled(message: string): string {
  return spell(message);
}

/** Stops a program with a message and no stack trace. */
export class UserError extends pulumi.RunError {
  constructor(message: string) {
    const text = spell(message);
    super(text);
    // The SDK would put `error serializing property "…"` before it, once for each input that the error reaches.
    Object.defineProperty(this, "message", { get: () => text, set: () => undefined });
  }

  /** The SDK hangs its promise on an error and inspects the two, which can take it most of a minute. */
  [inspect.custom](): string {
    return this.message;
  }
}

/** Runs a check, and stops the program if it finds problems. `subject` is what the message starts with. */
export function checkInput<T>(subject: string, check: (problems: Problems) => T): T {
  const problems = new Problems();
  try {
    return problems.settle(check(problems));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Once the program has returned, Pulumi prints the stack of any error that has one.
    throw Object.assign(new UserError(`${subject}: ${error.message}`), { stack: undefined });
  }
}
