import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import type { Entry, Outcome, Step, Store } from "./store.js";

/** The layout of the tables, kept in `user_version`. */
const SCHEMA_VERSION = 1;
// Not WITHOUT ROWID: there, a search reads the whole of each long value that it passes, such as an audit block.
const SCHEMA = `
  CREATE TABLE entries (key TEXT NOT NULL UNIQUE, expires_at INTEGER NOT NULL, value TEXT NOT NULL);
  CREATE INDEX entries_by_expiry ON entries (expires_at);
  PRAGMA user_version = ${SCHEMA_VERSION};
`;
const NEVER = Number.MAX_SAFE_INTEGER;
const LOCK_WAIT_MS = 1500;
const OPEN_WAIT_MS = 15_000;
const REAP_BATCH = 2000;
const FEW = 16;

/** The embedded store. Any number of processes on one machine may open the same file. */
export async function sqliteStore(
  file: string,
  { now: clock = Date.now, reapEveryMs = 60_000 } = {},
): Promise<Store> {
  const db = new Database(file);
  try {
    await whenUnlocked(() => prepareFile(db, file), OPEN_WAIT_MS);
  } catch (error) {
    db.close();
    throw error;
  }

  // One statement reads one snapshot, so a step without writes needs no transaction.
  const select = db
    .prepare(
      `SELECT json_group_array(entries.value ORDER BY wanted.key) FROM json_each(?) AS wanted
       LEFT JOIN entries ON entries.key = wanted.value AND expires_at > ?`,
    )
    .raw();
  const upsert = db.prepare(`INSERT INTO entries (key, value, expires_at) VALUES (?, ?, ?)
     ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at`);
  const remove = db.prepare("DELETE FROM entries WHERE key = ?");
  const range = db.prepare(
    "SELECT key, value FROM entries WHERE key >= ? AND key < ? AND expires_at > ? ORDER BY key LIMIT ?",
  );
  const removeExpired = db.prepare(
    `DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires_at <= ? LIMIT ${REAP_BATCH})`,
  );

  /** A column for each key costs half of what JSON does, and most steps have few keys. */
  const selectFew: Database.Statement[] = [];
  const get = (keys: readonly string[], now: number): (string | null)[] => {
    const count = keys.length;
    if (count === 0) return [];
    if (count > FEW) return JSON.parse((select.get([JSON.stringify(keys), now]) as [string])[0]);
    const column = (_key: string, index: number) =>
      `(SELECT value FROM entries WHERE key = ?${index + 2} AND expires_at > ?1)`;
    selectFew[count] ??= db.prepare(`SELECT ${keys.map(column).join()}`).raw();
    return selectFew[count].get([now, ...keys]) as (string | null)[];
  };

  const apply = ({ read = [], write = [] }: Step): Outcome => {
    const now = clock();
    const guarded = write.filter(({ expect }) => expect !== undefined);
    const values = get([...read, ...guarded.map(({ key }) => key)], now);
    const committed = values.splice(read.length).every((value, index) => value === guarded[index]?.expect);
    for (const { key, value, ttlMs } of committed ? write : []) {
      if (value === null) remove.run([key]);
      else upsert.run([key, value, ttlMs === undefined ? NEVER : Math.ceil(now + ttlMs)]);
    }
    return { now, values, committed };
  };

  // The driver aborts the whole process on some uses of a closed database.
  let open = true;
  const run = <T>(work: () => T) =>
    whenUnlocked(() => {
      if (!open) throw new Error("The store is closed.");
      return work();
    }, LOCK_WAIT_MS);

  const reap = async () => {
    while ((await run(() => removeExpired.run([clock()]).changes)) === REAP_BATCH) await sleep(10);
  };
  // Reads skip expired rows, so a failed round only leaves them for the next.
  const reaper = setInterval(() => reap().catch(() => {}), reapEveryMs).unref();

  return {
    transact: (step) => run(() => (step.write?.length ? exclusively(db, () => apply(step)) : apply(step))),
    scan: (prefix, { limit, after = "" }) => {
      const from = after >= prefix ? `${after}\x01` : prefix;
      return run(() => range.all([from, `${prefix}\x7f`, clock(), limit]) as Entry[]);
    },
    async close() {
      clearInterval(reaper);
      if (open) db.close();
      open = false;
    },
  };
}

function prepareFile(db: Database.Database, file: string): void {
  // With a write-ahead log, NORMAL loses no commit when a process is killed. A power cut can undo the last few.
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  exclusively(db, () => {
    const [version] = db.prepare("PRAGMA user_version").raw().get([]) as [number];
    if (version === 0) db.exec(SCHEMA);
    else if (version !== SCHEMA_VERSION) {
      throw new Error(`${file} has format ${version}, from a newer handleguard. Upgrade to open it.`);
    }
  });
}

function exclusively<T>(db: Database.Database, work: () => T): T {
  db.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    db.exec("COMMIT");
    return result;
  } catch (error) {
    if (db.inTransaction) db.exec("ROLLBACK");
    throw error;
  }
}

/** Waits for another process's lock with timers: SQLite's own `busy_timeout` would stall every other call. */
async function whenUnlocked<T>(work: () => T, waitMs: number): Promise<T> {
  const deadline = performance.now() + waitMs;
  for (let pause = 1; ; pause = Math.min(pause * 2, 20)) {
    try {
      return work();
    } catch (error) {
      const busy = (error as { code?: string }).code?.startsWith("SQLITE_BUSY");
      if (!busy || performance.now() > deadline) throw error;
      await sleep(1 + Math.random() * pause);
    }
  }
}
