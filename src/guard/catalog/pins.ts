import { inert } from "../../core/inert.js";
import type { Log } from "../../core/log.js";
import { formatSize, MB } from "../../core/size.js";
import type { AuditTrail } from "../../store/audit.js";
import { update } from "../../store/commit.js";
import type { Vault } from "../../store/vault.js";
import { type Definition, labelOf, type PinType, saysNothing, seenIn, spellingOf } from "./definition.js";
import type { PinSet } from "./lock.js";
import {
  CHANGE_TTL_MS,
  digestOf,
  digestsOf,
  type FirstSightTotal,
  type Head,
  type Keys,
  type Pin,
  pinKeysOf,
  pinWrites,
  type Sighted,
  totalKeyOf,
} from "./records.js";
import { noteServed } from "./served.js";

export interface PinPolicy {
  /** This server's part of the lock file. Without one, what is seen first is pinned. */
  lock?: PinSet;
  /** Whether a definition varies by design, and so has no pin. */
  varies(type: PinType, name: string): boolean;
  /** The working folder of a server that is started in each of the user's projects. */
  folder?: string;
  /** The person at the client may accept a change, so a changed tool stays listed as it was pinned. */
  acceptedInClient?: boolean;
}

/** `pinned` is what the definition should have been. A new one has none. */
export type Verdict = { withheld: false } | { withheld: true; pinned?: Definition; pastCap?: true };

export const PASSED: Verdict = { withheld: false };

const BATCH = 200;
/** Pins never expire, so a server that keeps inventing names could otherwise fill the store. */
export const FIRST_SIGHT_CAP: FirstSightTotal = { names: 5000, bytes: 128 * MB };
/** Nothing waits for review then, so `handleguard pins` would not help. */
export const CAP_ADVICE =
  `This server has had ${FIRST_SIGHT_CAP.names} definitions or ${formatSize(FIRST_SIGHT_CAP.bytes)} pinned on first sight, ` +
  "so new ones are withheld. In the configuration, list the names that change by design under `varies`, " +
  "or name a lock file that `handleguard pins lock` has written.";

interface Entry {
  /** As it was given to `check`. */
  given: Definition;
  seen: Definition;
  keys: Keys;
  digests: string[];
  /** What the lock file has under this name, if there is a lock file. */
  locked?: Definition[];
}

/** Compares one server's definitions with their pins, which all processes on a store share. */
export class Pins {
  constructor(
    private readonly state: { vault: Vault; audit: AuditTrail; log: Log },
    private readonly server: string,
    private readonly policy: PinPolicy,
  ) {}

  /** A verdict for each. It costs one read of the store, unless something is new or has changed. */
  async check(definitions: Definition[]): Promise<Verdict[]> {
    const {
      state: { vault },
      server,
      policy,
    } = this;
    const entries = definitions
      .filter(({ type, name }) => !policy.varies(type, name))
      .map((given) => {
        const seen = seenIn(policy.folder, given);
        const locked = policy.lock?.versionsOf(seen);
        return { given, seen, keys: pinKeysOf(vault, server, seen), digests: digestsOf(vault, seen), locked };
      });
    const verdicts = new Map<Definition, Verdict>();
    let isFull = false;
    for (let from = 0; from < entries.length; from += BATCH) {
      const { unmatched, pastCap } = await this.#compare(entries.slice(from, from + BATCH));
      for (const { given } of pastCap)
        if (!saysNothing(given)) verdicts.set(given, { withheld: true, pastCap: true });
      isFull ||= pastCap.length > 0;
      // That there are no instructions is pinned, but losing them leaves nothing to withhold.
      const strays = unmatched.filter(({ seen }) => !saysNothing(seen));
      // Of two changes under one name, only the last can wait for a person.
      const latest = [...new Map(strays.map((entry) => [entry.keys.head, entry])).values()];
      const pins = new Map(
        await Promise.all(latest.map(async (entry) => [entry.keys.head, await this.#record(entry)] as const)),
      );
      for (const { given, keys } of strays)
        verdicts.set(given, { withheld: true, pinned: pins.get(keys.head) });
    }
    if (isFull) this.state.log.error({ server }, CAP_ADVICE);
    return definitions.map((seen) => verdicts.get(seen) ?? PASSED);
  }

  /** Pins what has no pin, and gives those that do not match theirs. Of two processes, the first one pins. */
  #compare(entries: Entry[]): Promise<{ unmatched: Entry[]; pastCap: Entry[] }> {
    const {
      state: { vault },
      server,
    } = this;
    const totalKey = totalKeyOf(vault, server);
    const keys = [totalKey, ...new Set(entries.flatMap(({ keys }) => [keys.head, keys.change]))];
    return update(vault, keys, (tx) => {
      const total: FirstSightTotal = JSON.parse(tx.get(totalKey) ?? '{"names":0,"bytes":0}');
      const pastCap: Entry[] = [];
      const unmatched = entries.filter((entry) => {
        const { seen, keys, digests, locked } = entry;
        const head: Head | null = JSON.parse(tx.get(keys.head) ?? "null");
        if (head && (!locked || head.over === digestOf(vault, ...locked))) {
          const [known, anywhere] = digests.map((digest) => head.digests.includes(digest));
          // It was pinned without its folder, as the first release did.
          if (known && anywhere === false)
            tx.set(keys.head, JSON.stringify({ ...head, digests: [...head.digests, digests[1]] }));
          if (known || anywhere) noteServed(tx, vault, entry, head);
          return !known && !anywhere;
        }
        if (locked && !locked.some((version) => digestOf(vault, version) === digests[0])) return true;
        if (locked) noteServed(tx, vault, entry, null);
        if (head) return false;
        if (!locked && (total.names >= FIRST_SIGHT_CAP.names || total.bytes >= FIRST_SIGHT_CAP.bytes)) {
          pastCap.push(entry);
          return false;
        }
        // What a lock file pins is stored too, since the file has no HTML to compare a changed page with.
        for (const { key, value } of pinWrites(vault, keys, { server, versions: [seen], pinnedAt: tx.now })) {
          tx.set(key, value);
          if (!locked) total.bytes += value?.length ?? 0;
        }
        if (!locked) tx.set(totalKey, JSON.stringify({ ...total, names: ++total.names }));
        return false;
      });
      return { unmatched, pastCap };
    });
  }

  /** Leaves the change for a person, and gives the pinned definition. */
  async #record({ seen, keys, locked }: Entry): Promise<Definition | undefined> {
    const {
      state: { vault, audit, log },
      server,
    } = this;
    const over = locked && digestOf(vault, ...locked);
    const { pinned, isNews } = await update(vault, [keys.pin, keys.change], (tx) => {
      const [rawPin, rawChange] = [tx.get(keys.pin), tx.get(keys.change)];
      const pin = rawPin ? vault.unseal<Pin>(keys.pin, rawPin) : undefined;
      const stored = pin?.versions ?? [];
      const pinned =
        !locked || pin?.over === over
          ? stored
          : locked.map((version) => stored.find(sameAs(version)) ?? version);
      const waiting = rawChange ? vault.unseal<Sighted>(keys.change, rawChange) : undefined;
      const isKnown = waiting !== undefined && waiting.over === over && sameAs(seen)(waiting.seen);
      // A person may have accepted it since the comparison.
      const isNews = !isKnown && !pinned.some(sameAs(seen));
      const sighted: Sighted = { server, seen, seenAt: tx.now, pinned, over };
      if (isNews || (isKnown && waiting.revertedAt !== undefined))
        tx.set(keys.change, vault.seal(keys.change, sighted), CHANGE_TTL_MS);
      return { pinned, isNews };
    });
    if (isNews) {
      const what = inert(labelOf(seen), 200);
      audit.record({ event: "pin.changed", server, reason: what });
      log.warn(
        { server, what },
        "A definition does not match its pin, and is withheld. Run `handleguard pins`.",
      );
    }
    return pinned.at(-1);
  }
}

function sameAs(one: Definition): (other: Definition) => boolean {
  return (other) => spellingOf(one) === spellingOf(other);
}
