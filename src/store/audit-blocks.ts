// How the audit trail lies in the store: sealed lists of events, under keys that sort by time.
import { DAY, SECOND } from "../core/duration.js";
import { randomId } from "../core/keys/random.js";
import type { Entry } from "./store.js";
import type { Vault } from "./vault.js";

/** An event keeps its block and its place in it for good, so the two make a cursor. */
export interface Block<Event> {
  key: string;
  events: Event[];
  /** Settles when its latest write has. */
  written?: Promise<void>;
}

const PREFIX = "audit/";
const TIME_DIGITS = 15;
const MAX_EVENTS = 200;
/** A block is written again whenever a call in it ends, so one with a running call is kept small. */
const MAX_EVENTS_IF_RUNNING = 8;
const MAX_SPAN_MS = SECOND;
/** A block's time is never before its events', and at most this much after them. */
const MAX_LAG_MS = 5 * SECOND;
const PAGE = 32;

/** Makes one process's blocks, each with a key that sorts after the last. */
export class BlockCutter {
  #writer?: string;
  #count = 0;
  #at = 0;

  cut<Event extends { at: number }>(events: Event[], isRunning: (event: Event) => boolean): Block<Event>[] {
    const lists: Event[][] = [];
    let [list, room]: [Event[], number] = [[], 0];
    for (const event of events) {
      const most = isRunning(event) ? MAX_EVENTS_IF_RUNNING : MAX_EVENTS;
      room = Math.min(room, most);
      if (list.length >= room || event.at - (list[0] as Event).at > MAX_SPAN_MS) {
        [list, room] = [[], most];
        lists.push(list);
      }
      list.push(event);
    }
    return lists.map((events) => {
      this.#at = Math.max(this.#at, ...events.map(({ at }) => at));
      this.#writer ??= randomId(4);
      return {
        key: `${keyAt(this.#at)}/${this.#writer}${(this.#count++).toString(16).padStart(10, "0")}`,
        events,
      };
    });
  }
}

export function isBlockKey(text: string): boolean {
  return /^audit\/\d{15}\/[\da-f]+$/.test(text);
}

interface Span {
  since?: number;
  until?: number;
  /** The key of the block to start with. */
  from?: string;
  oldestFirst?: boolean;
}

/** `onDamaged` is told the time of each block that does not open. */
export async function* readBlocks<Event>(
  vault: Vault,
  { since = 0, until, from, oldestFirst }: Span,
  onDamaged: (at: number) => void,
): AsyncGenerator<Block<Event>> {
  // Another replica's clock may be ahead.
  const [first, last] = [keyAt(since), keyAt(until === undefined ? Date.now() + DAY : until + MAX_LAG_MS)];
  const entries = oldestFirst
    ? vault.scan(PREFIX, from && from > first ? from.slice(0, -1) : first)
    : scanBackwards(vault, PREFIX, first, from && from < last ? from : last);
  for await (const { key, value } of entries) {
    if (oldestFirst && until !== undefined && key > last) return;
    if (oldestFirst && from && key < from) continue;
    const events = vault.tryUnseal<Event[]>(key, value);
    if (events) yield { key, events };
    else onDamaged(Number.parseInt(key.slice(PREFIX.length), 10));
  }
}

/**
 * The entries after `first` and up to `last`, last first. A store only scans forwards, so a prefix with more than a page
 * is split by the next digit of the time. Finding the start thus takes a page for each digit, however long the trail is.
 */
async function* scanBackwards(
  vault: Vault,
  prefix: string,
  first: string,
  last: string,
): AsyncGenerator<Entry> {
  const page = await vault.page(prefix, PAGE, first);
  const isWhole = page.length < PAGE || (page.at(-1) as Entry).key >= last;
  if (isWhole || prefix.length === PREFIX.length + TIME_DIGITS) {
    if (!isWhole) for await (const entry of vault.scan(prefix, page.at(-1)?.key)) page.push(entry);
    return yield* page.filter(({ key }) => key <= last).reverse();
  }
  const digitIn = (key: string) => Number(key[prefix.length]);
  const lowest = digitIn((page[0] as Entry).key);
  for (let digit = last.startsWith(prefix) ? digitIn(last) : 9; digit >= lowest; digit--)
    yield* scanBackwards(vault, prefix + digit, first, last);
}

function keyAt(at: number): string {
  return PREFIX + String(Math.max(0, at)).padStart(TIME_DIGITS, "0");
}
