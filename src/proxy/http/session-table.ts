import { Refusal } from "../../core/refusal.js";

const MAX_PLACES = 10_000;

interface Entry<T> {
  session: T;
  places: number;
}

/** The sessions that are in memory. Room for a new one is made at its own user's cost, or the greediest's. */
export class SessionTable<T> {
  /** Each owner's, least recently used first. */
  readonly #byOwner = new Map<string, { places: number; entries: Map<string, Entry<T>> }>();
  #places = 0;

  constructor(
    public perOwner: number,
    private readonly isBusy: (session: T) => boolean,
    private readonly dispose: (session: T) => void,
    private readonly maxPlaces?: number,
  ) {}

  /** Counts as a use. */
  get(owner: string, key: string): T | undefined {
    const entries = this.#byOwner.get(owner)?.entries;
    const entry = entries?.get(key);
    if (entry && entries?.delete(key)) entries.set(key, entry);
    return entry?.session;
  }

  /** Gives the keys of the owner's idle sessions that had to go. Refuses if the owner has too few of those. */
  add(owner: string, key: string, places: number, create: () => T): string[] {
    const ended: string[] = [];
    for (let own = this.#byOwner.get(owner); own && own.places > 0 && own.places + places > this.perOwner; ) {
      const idle = this.#firstIdle(own.entries);
      if (!idle) {
        const message = `You have ${own.entries.size} sessions in use on this server, which is the limit. End one first.`;
        throw new Refusal("rate_limited", message).because("limits.sessions");
      }
      this.delete(owner, idle);
      ended.push(idle);
    }
    const maxPlaces = this.maxPlaces ?? Math.max(MAX_PLACES, 2 * this.perOwner);
    while (this.#places + places > maxPlaces) this.#dropFromGreediest();
    const own = this.#byOwner.get(owner) ?? { places: 0, entries: new Map() };
    own.entries.set(key, { session: create(), places });
    own.places += places;
    this.#places += places;
    this.#byOwner.set(owner, own);
    return ended;
  }

  delete(owner: string, key: string): void {
    const own = this.#byOwner.get(owner);
    const entry = own?.entries.get(key);
    if (!own || !entry) return;
    own.entries.delete(key);
    own.places -= entry.places;
    this.#places -= entry.places;
    if (own.entries.size === 0) this.#byOwner.delete(owner);
    this.dispose(entry.session);
  }

  deleteWhere(matches: (session: T) => boolean): void {
    for (const [owner, { entries }] of this.#byOwner)
      for (const [key, { session }] of entries) if (matches(session)) this.delete(owner, key);
  }

  #dropFromGreediest(): void {
    const [owner, { entries }] = [...this.#byOwner].reduce((a, b) => (b[1].places > a[1].places ? b : a));
    this.delete(owner, this.#firstIdle(entries) ?? (entries.keys().next().value as string));
  }

  #firstIdle(entries: Map<string, Entry<T>>): string | undefined {
    for (const [key, { session }] of entries) if (!this.isBusy(session)) return key;
    return undefined;
  }
}
