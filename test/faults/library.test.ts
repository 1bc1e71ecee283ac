// The library's example as three processes behind nginx. `fetch_rows` is its write: each run moves a cursor on.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { startServer } from "../library/processes.js";
import { HttpWire } from "../protocol/wire.js";
import { atEnd, end, scratch } from "../support/cli.js";
import { freePort } from "../support/databases.js";
import { startIssuer } from "../support/issuer.js";
import { program } from "../support/programs.js";
import { check, type History, type Operation, RULES, tick } from "./history.js";
import { NGINX, startNginx } from "./nginx.js";
import { outcomeOf } from "./users.js";

const PGREP = program("pgrep", "the fault suite, on the library's example");
const USERS = ["alice", "bob", "carol"];
/** Time for a call to begin. If it has not, the round tries less, and still has to hold. */
const HEAD_START_MS = 300;

describe.skipIf(!NGINX || !PGREP)("the library's example", { timeout: 300_000 }, () => {
  const history: History = { operations: [], runs: new Map(), stops: [], owned: ["example"] };
  let nodes: Awaited<ReturnType<typeof startServer>>[];
  let nginx: Awaited<ReturnType<typeof startNginx>>;
  const readers: { user: string; wire: HttpWire; cursorId: string }[] = [];
  type Reader = (typeof readers)[number];

  beforeAll(async () => {
    const issuer = await startIssuer();
    atEnd(issuer.close);
    const [home, port] = [scratch(), await freePort()];
    const env = {
      PUBLIC_URL: `http://127.0.0.1:${port}`,
      ISSUER: issuer.url,
      TMPDIR: scratch(),
      QUERY_SECONDS: "120",
    };
    nodes = await Promise.all([1, 2, 3].map(() => startServer("examples/data-analysis/main.ts", home, env)));
    nginx = await startNginx(
      port,
      nodes.map(({ origin }) => Number(new URL(origin).port)),
    );

    const url = `${env.PUBLIC_URL}/mcp`;
    // Two calls each, so that round robin puts one cursor on every node.
    for (const user of USERS) {
      const wire = new HttpWire(url, await issuer.sign({ sub: user, aud: url }), 2026);
      const { datasetId } = (await wire.call("open_dataset", { path: "orders.csv" })).result
        .structuredContent;
      const began = tick();
      const { result } = await wire.call("open_cursor", { datasetId, query: "FROM range(1000) AS t(n)" });
      const { cursorId } = result.structuredContent;
      record({ kind: "mint", user, handle: cursorId, began, outcome: "ok" });
      readers.push({ user, wire, cursorId });
    }
  }, 300_000);

  function record(facts: Omit<Operation, "id" | "server" | "ended">): void {
    history.operations.push({ ...facts, id: `call-${facts.began}`, server: "example", ended: tick() });
  }

  async function page({ user, wire, cursorId }: Reader): Promise<string> {
    const began = tick();
    const reply = await wire.call("fetch_rows", { cursorId, limit: 1 });
    const outcome = outcomeOf(reply);
    record({
      kind: "page",
      user,
      handle: cursorId,
      began,
      outcome,
      row: reply.result?.structuredContent?.rows[0].n,
    });
    return outcome;
  }

  /** Stalls the query engines, has every client send a page and leave, runs `meanwhile`, and has them retry. */
  async function dropAndRetry(meanwhile: () => Promise<void>): Promise<string[]> {
    const parents = nodes.map(({ child }) => child.pid).join();
    const engines = execFileSync(PGREP as string, ["-P", parents], { encoding: "utf8" })
      .trim()
      .split("\n");
    const signal = (name: string) => {
      for (const pid of engines) process.kill(Number(pid), name);
    };
    let retries: Promise<string>[];
    signal("SIGSTOP");
    try {
      const left = () => nginx.requests().filter((line) => line.startsWith("499")).length;
      const before = left();
      const calls = readers.map(({ wire, cursorId }) =>
        wire.start("tools/call", { name: "fetch_rows", arguments: { cursorId, limit: 1 } }),
      );
      await sleep(HEAD_START_MS);
      for (const { cancel } of calls) cancel();
      await expect.poll(left).toBe(before + calls.length);
      await meanwhile();
      retries = readers.map(page);
      await sleep(HEAD_START_MS);
    } finally {
      signal("SIGCONT");
    }
    return Promise.all(retries);
  }

  test("a page that is dropped and retried on another node runs once, and only for its owner", async () => {
    for (let round = 0; round < 5; round++) {
      const [owner, other] = [readers[round % 3], readers[(round + 1) % 3]] as [Reader, Reader];
      // This call also moves round robin on, so that no retry goes where its first call went.
      const steal = async () =>
        expect(await page({ ...other, cursorId: owner.cursorId })).toBe("handle_unknown");
      expect(await dropAndRetry(steal)).toEqual(["ok", "ok", "ok"]);
    }
    expect(check(history)).toEqual([]);
  });

  test("if a node is killed in between, its cursor is lost and the others skip no row", async () => {
    const outcomes = await dropAndRetry(async () => {
      history.stops.push({ began: tick(), ended: Number.POSITIVE_INFINITY });
      await end(nodes[0]?.child ?? expect.unreachable(), "SIGKILL");
    });
    expect(outcomes.sort()).toEqual(["handle_lost", "ok", "ok"]);
    expect(check(history)).toEqual([]);
  });

  test("the checker would see a second run", async () => {
    for (const { wire, cursorId } of readers) await wire.call("fetch_rows", { cursorId, limit: 1 });
    await Promise.all(readers.map(page));
    expect(check(history).map(({ rule }) => rule)).toEqual([RULES.replayed, RULES.replayed]);
  });
});
