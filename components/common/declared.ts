// What a program has declared, for the decisions that need more than one component.
import { isPlugin } from "../../state/lifecycle-types";
import { currentStack } from "./sdk";

/** A list for each stack, and within a stack for each key, such as a slice. */
export class Declared<Entry> {
  private readonly stacks = new WeakMap<object, Map<unknown, Entry[]>>();
  private readonly listeners = new WeakMap<object, (entry: Entry) => void>();

  add(entry: Entry): void {
    this.at().push(entry);
    this.listeners.get(currentStack())?.(entry);
  }

  /** For one listener in a stack, which hears of all that is added, whether before it or after. */
  follow(listener: (entry: Entry) => void): void {
    this.listeners.set(currentStack(), listener);
    this.at().forEach(listener);
  }

  at(key?: unknown): Entry[] {
    const lists = this.stacks.get(currentStack()) ?? new Map<unknown, Entry[]>();
    this.stacks.set(currentStack(), lists.set(key, lists.get(key) ?? []));
    return lists.get(key) as Entry[];
  }
}

const openings = new WeakMap<object, { isOpen: boolean; readonly closed: Promise<void> }>();

/**
 * The stretch from the program's first component until it first waits. What it declares there is in every list in every
 * run, while a component inside an `apply` may come at any time. The plugin hears of each by itself, and has no such stretch.
 */
export function opening(): { readonly isOpen: boolean; readonly closed: Promise<void> } {
  if (!openings.has(currentStack())) {
    const state = { isOpen: !isPlugin(), closed: Promise.resolve() };
    state.closed = state.closed.then(() => void (state.isOpen = false));
    openings.set(currentStack(), state);
  }
  return openings.get(currentStack()) as ReturnType<typeof opening>;
}
