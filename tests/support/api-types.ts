import { judge } from "./discovery/calls";

/** What Google's discovery documents have against these requests. */
export async function againstGoogleTypes(
  calls: readonly { method: string; path: string; query?: URLSearchParams; body: unknown }[],
): Promise<string[]> {
  const found = calls.map(({ method, path, query = "", body }) =>
    judge({ side: "request", method, url: `${path}?${query}`, body }),
  );
  return calls.length === 0 ? ["There was no call to check."] : (await Promise.all(found)).flat();
}
