// The name and mail that each principal was last seen with, for showing beside a subject that says nothing.
import { DAY } from "../core/duration.js";
import type { Names } from "../core/principal.js";
import type { Write } from "./store.js";
import type { Vault } from "./vault.js";

/** Anything that is about one principal: their subject, and their keyed hash. */
export interface AboutPerson extends Names {
  user?: string;
  owner?: string;
}

const PREFIX = "person/";
/** Each has a key of its own, since an access token often says less than a sign-in to the console did. */
const FIELDS = ["name", "email"] as const;
const MAX_REMEMBERED = 20_000;
const OWNERS_PER_READ = 200;

/** Gives the writes that keep the names current: none for what this process has written in the last day. */
export class NameWrites {
  readonly #written = new Map<string, Names & { at: number }>();

  constructor(private readonly vault: Vault) {}

  newIn(records: AboutPerson[], retentionMs: number): { writes: Write[]; committed(): void } {
    const at = Date.now();
    const fresh = new Map<string, AboutPerson>();
    for (const { owner, user, name, email } of records) {
      if (!owner || !(name || email)) continue;
      const known = fresh.get(owner) ?? this.#writtenSince(owner, at - DAY);
      if (known && (name ?? known.name) === known.name && (email ?? known.email) === known.email) continue;
      fresh.set(owner, { user, name: name ?? known?.name, email: email ?? known?.email });
    }
    const writes = [...fresh].flatMap(([owner, person]) =>
      FIELDS.filter((field) => person[field]).map((field) => {
        const key = keyFor(owner, field);
        return {
          key,
          value: this.vault.seal(key, { user: person.user, [field]: person[field] }),
          ttlMs: retentionMs + DAY,
        };
      }),
    );
    const committed = () => {
      if (this.#written.size > MAX_REMEMBERED) this.#written.clear();
      for (const [owner, { name, email }] of fresh) this.#written.set(owner, { name, email, at });
    };
    return { writes, committed };
  }

  #writtenSince(owner: string, since: number): Names | undefined {
    const written = this.#written.get(owner);
    return written && written.at >= since ? written : undefined;
  }
}

/** Looks people up for one command or page, each once. */
export class People {
  readonly #known = new Map<string, AboutPerson>();

  constructor(private readonly vault: Vault) {}

  /** Fills in what each record does not say itself. */
  async named<T extends AboutPerson>(records: T[]): Promise<(T & AboutPerson)[]> {
    const owners = [
      ...new Set(records.flatMap(({ owner }) => (owner && !this.#known.has(owner) ? owner : []))),
    ];
    while (owners.length > 0) await this.#load(owners.splice(0, OWNERS_PER_READ));
    return records.map((record) => {
      const known = this.#known.get(record.owner ?? "");
      if (!known?.user) return record;
      return {
        ...record,
        user: record.user ?? known.user,
        name: record.name ?? known.name,
        email: record.email ?? known.email,
      };
    });
  }

  /**
   * Tells whether a named record is of the person whom `text` means: a subject, or else a whole name or mail in any
   * case. Nobody is found by calling themselves by a subject that is known here.
   */
  async matcher(text: string | undefined): Promise<(record: AboutPerson) => boolean> {
    if (text === undefined) return () => true;
    for await (const { key, value } of this.vault.scan(PREFIX))
      if (this.vault.tryUnseal<AboutPerson>(key, value)?.user === text) return ({ user }) => user === text;
    const lower = text.toLowerCase();
    return (record) => record.user === text || FIELDS.some((field) => record[field]?.toLowerCase() === lower);
  }

  async #load(owners: string[]): Promise<void> {
    const read = owners.flatMap((owner) => FIELDS.map((field) => keyFor(owner, field)));
    const { values } = await this.vault.transact({ read });
    const opened = read.map((key, at) =>
      values[at] ? this.vault.tryUnseal<AboutPerson>(key, values[at]) : undefined,
    );
    for (const owner of owners) this.#known.set(owner, Object.assign({}, ...opened.splice(0, FIELDS.length)));
  }
}

/** What says more than the subject does, such as `Alice Ng, alice@example.com`. */
export function namesBeside({ user, name, email }: AboutPerson): string {
  return [...new Set([name, email])].filter((text) => text && text !== user).join(", ");
}

/** The subject comes first, so that no chosen name can pass for it. */
export function personLabel(person: AboutPerson): string {
  const names = namesBeside(person);
  return names ? `${person.user} (${names})` : (person.user ?? "-");
}

function keyFor(owner: string, field: keyof Names): string {
  return `${PREFIX}${owner}/${field}`;
}
