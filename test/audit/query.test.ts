import { afterEach, describe, expect, test, vi } from "vitest";
import {
  type Cursor,
  formatCursor,
  parseFilter,
  type TypedFilter,
} from "../../src/app/operator/audit-filter.js";
import { type AuditQuery, auditPage } from "../../src/app/operator/audit-query.js";
import { openState } from "../../src/app/state.js";
import { DAY, HOUR } from "../../src/core/duration.js";
import { silentLog } from "../../src/core/log.js";
import { type AuditEvent, AuditTrail } from "../../src/store/audit.js";
import { envFor, runCli, scratch } from "../support/cli.js";
import { guardOver } from "../support/guard.js";

const NOON = Date.parse("2026-06-15T12:00:00Z");
afterEach(() => void vi.restoreAllMocks());

async function trail() {
  const fetched = { blocks: 0 };
  const state = await guardOver({}, {}, {}, (store) => ({
    ...store,
    async scan(prefix, page) {
      const entries = await store.scan(prefix, page);
      fetched.blocks += entries.length;
      return entries;
    },
  }));
  /** As the first release stored them. */
  const store = (events: AuditEvent[], id = "0badcafe") => {
    const key = `audit/${String((events.at(-1)?.at ?? 0) + 50).padStart(15, "0")}/${id}`;
    return state.vault.transact({ write: [{ key, value: state.vault.seal(key, events) }] });
  };
  async function all(query: AuditQuery, limit: number, between?: () => void) {
    const found: AuditEvent[] = [];
    let cursor: Cursor | undefined;
    do {
      const { events, next } = await auditPage(state, { ...query, cursor }, limit);
      found.push(...events);
      cursor = next && parseFilter({ cursor: formatCursor(next) }).cursor;
      between?.();
    } while (cursor);
    return found;
  }
  return { ...state, fetched, store, all };
}

describe("paging", () => {
  test("gives each event once and in order, over gaps, bursts and new events", async () => {
    const { store, all, audit } = await trail();
    const expected: string[] = [];
    let at = NOON;
    for (let block = 0; block < 240; block++) {
      // Forty blocks in one millisecond are more than the store is asked for at once.
      at += block < 40 ? 0 : ([1, 70, 900, 3 * HOUR][block % 4] as number);
      const reasons = Array.from({ length: 1 + (block % 3) }, (_, index) => `${block}.${index}`);
      await store(
        reasons.map((reason) => ({ at, event: "key.set", reason })),
        block.toString(16).padStart(8, "0"),
      );
      expected.push(...reasons);
    }
    const reasonsOf = (events: AuditEvent[]) => events.map(({ reason }) => reason);
    expect(reasonsOf(await all({ oldestFirst: true }, 50))).toEqual(expected);
    expect(reasonsOf(await all({}, 23, () => audit.record({ event: "key.set", reason: "new" })))).toEqual(
      expected.reverse(),
    );
  });

  test("keeps the order of a batch that is cut into blocks, beside another replica's", async () => {
    const { audit, vault, all } = await trail();
    const other = new AuditTrail(vault, silentLog);
    const ends = Array.from({ length: 500 }, (_, n) =>
      audit.begin({ event: "call.allowed", user: "a", reason: String(n) }),
    );
    other.record({ event: "key.set", user: "b" });
    await Promise.all([audit.flush(), other.flush()]);
    for (const end of ends) end("ok");
    const found = await all({ outcome: "ok" }, 70);
    expect(found.map(({ reason }) => Number(reason))).toEqual(ends.map((_, n) => 499 - n));
    expect(await all({}, 70)).toHaveLength(501);
  });

  test("a page reads a small part of a long trail, wherever it lies", async () => {
    const state = await trail();
    for (let block = 0; block < 6000; block++)
      await state.store([{ at: NOON + block * 20_000, event: "key.set" }]);
    for (const query of [{}, { until: NOON + HOUR }]) {
      state.fetched.blocks = 0;
      expect((await auditPage(state, query, 20)).events).toHaveLength(20);
      expect(state.fetched.blocks).toBeLessThan(400);
    }
  });

  test("a search that finds little stops, says where, and can go on", async () => {
    const state = await trail();
    await state.store([{ at: NOON, event: "key.removed" }]);
    for (let block = 1; block <= 11; block++)
      await state.store(Array(5000).fill({ at: NOON + block, event: "key.set" }));
    const first = await auditPage(state, { event: "key.removed" }, 20);
    expect(first).toMatchObject({ events: [], stoppedAt: NOON + 1 });
    expect(await auditPage(state, { event: "key.removed", cursor: first.next }, 20)).toEqual({
      events: [{ at: NOON, event: "key.removed" }],
    });
  });
});

describe("filters", () => {
  test.each<[TypedFilter, string]>([
    [{ user: "bob" }, "cb"],
    [{ server: "mail" }, "c"],
    [{ tool: "view", user: "alice" }, "a"],
    [{ event: "call" }, "cba"],
    [{ event: "Call.Refused" }, "c"],
    [{ outcome: "error" }, "b"],
    [{ request: "3F9A1C27B0" }, "c"],
    [{ since: "2026-06-15", until: "2026-06-15" }, "cb"],
    [{ until: "2026-06-15 12:00" }, "ba"],
    [{ since: "2026-06-15T14:00:00.001+02:00" }, "dc"],
    [{ since: "2h" }, "d"],
    [{ since: String(NOON), until: "1d" }, "b"],
  ])("%j finds %s", async (typed, expected) => {
    const { store, all } = await trail();
    vi.spyOn(Date, "now").mockReturnValue(NOON + DAY);
    const call = { event: "call.allowed", server: "shop", tool: "view" } as const;
    await store([{ ...call, at: NOON - DAY, user: "alice", reason: "a" }]);
    await store([{ ...call, at: NOON, user: "bob", outcome: "error", reason: "b" }]);
    await store([
      {
        at: NOON + HOUR,
        event: "call.refused",
        user: "bob",
        server: "mail",
        approval: "3f9a1c27b0",
        reason: "c",
      },
    ]);
    await store([{ at: NOON + DAY - HOUR, event: "pin.changed", reason: "d" }]);
    expect((await all(parseFilter(typed), 2)).map(({ reason }) => reason).join("")).toBe(expected);
  });

  test.each<[TypedFilter, RegExp]>([
    [{ event: "call.failed" }, /no event "call.failed".*call.refused/],
    [{ outcome: "failed" }, /ok, error, cancelled/],
    [{ since: "2026-02-30" }, /`since` is not a time/],
    [{ until: "12/31/2026" }, /`until` is not a time/],
    [{ since: "5" }, /not a time/],
    [{ since: "" }, /not a time/],
    [{ since: "1h", until: "2h" }, /nothing can match/],
    [{ cursor: "2" }, /not a cursor/],
  ])("%j is an error", (typed, message) => expect(() => parseFilter(typed)).toThrow(message));
});

test("the command prints all, oldest first, or pages, newest first", async () => {
  const home = scratch();
  const { audit, close } = await openState({}, silentLog, envFor(home));
  for (const user of ["a", "b", "c"]) audit.record({ event: "key.set", user });
  await close();
  const run = async (...args: string[]) => {
    const { stdout, ...rest } = await runCli(["audit", ...args], { home });
    return {
      ...rest,
      users: stdout
        .split("\n")
        .flatMap((line) => (line ? JSON.parse(line).user : []))
        .join(""),
    };
  };
  const [whole, first, bad] = await Promise.all([
    run("--since", "1h"),
    run("--limit", "2"),
    run("--event", "nope"),
  ]);
  expect([whole.users, first.users]).toEqual(["abc", "cb"]);
  expect(bad).toMatchObject({ status: 2, users: "", stderr: expect.stringContaining('no event "nope"') });
  expect(await run("--cursor", /--cursor (\S+)/.exec(first.stderr)?.[1] ?? "")).toMatchObject({
    users: "a",
    stderr: "",
  });
});
