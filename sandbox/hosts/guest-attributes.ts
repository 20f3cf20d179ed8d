// The limit on a host's guest attributes. Source: Google's compute/docs/metadata/manage-guest-attributes. It does not say
// whether reads through the API count, so on Compute Engine they do here.
const QUERIES_A_MINUTE = 10;

export class GuestAttributes {
  /** By host, the times of the last minute's queries. */
  private readonly queries = new Map<string, number[]>();
  private readonly keyless = new Set<string>();

  /** Counts a query. False past the limit, where a write is dropped. */
  count(id: string): boolean {
    const recent = (this.queries.get(id) ?? []).filter((at) => at > Date.now() - 60_000);
    const isWithin = recent.length < QUERIES_A_MINUTE;
    this.queries.set(id, isWithin ? [...recent, Date.now()] : recent);
    return isWithin;
  }

  /** Gives the guest agent's write of a host's keys. It is not tried again. */
  writeKeysLater(id: string): () => void {
    this.keyless.add(id);
    return () => void (this.count(id) && this.keyless.delete(id));
  }

  lacksKeys(id: string): boolean {
    return this.keyless.has(id);
  }
}
