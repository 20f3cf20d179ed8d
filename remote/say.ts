// What providers tell the user while they work: what they wait for, and what goes on billing.

type Outlet = (text: string, isWarning: boolean) => void;

/** The engine shows what a dynamic provider prints. */
let outlet: Outlet = (text, isWarning) => (isWarning ? console.error(`warning: ${text}`) : console.log(text));

export const say = (text: string) => outlet(text, false);
export const warn = (text: string) => outlet(text, true);

/** For a process whose output the engine hides. */
export function sayThrough(other: Outlet): void {
  outlet = other;
}
