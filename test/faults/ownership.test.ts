import { beforeEach, expect, test } from "vitest";
import type { Era } from "../fixtures/server/rpc.js";
import { allServers, newTag } from "../protocol/stage.js";
import { HttpWire } from "../protocol/wire.js";
import { ERAS } from "../support/clients.js";
import { type Replica, startBalanced } from "./replicas.js";

const file = { mint: { tool: "open_file", field: "file" }, argument: "file" };
const { http, servers } = await allServers({ handles: { file } });
const tidy = { url: http[2025].url, handles: { file: { ...file, ttl: "200ms", cleanup: "read_file" } } };
const { replicas } = await startBalanced(3, { servers: { ...servers, tidy }, drain: "60s" });
const [a, b, c] = replicas as [Replica, Replica, Replica];

beforeEach(async () => {
  const stopped = replicas.filter(({ child }) => child.exitCode !== null || child.signalCode !== null);
  await Promise.all(stopped.map((replica) => replica.start()));
});

/** A new user, whose first request makes `a` the owner. Gives their client at each replica. */
async function user(server: string, era: Era) {
  const token = await b.token(newTag());
  const at = (replica: Replica) =>
    new HttpWire(replica.url(server), token, era, { elicitation: { form: {} } });
  const first = await at(a).greet();
  await first.call("whoami");
  const join = (replica: Replica) => Object.assign(at(replica), { session: first.session });
  return { atA: first, atB: join(b), atC: join(c) };
}

const open = async (wire: HttpWire) =>
  (await wire.call("open_file", { body: "kept" })).result.structuredContent;
const journalOf = (era: Era, mark: object) =>
  http[era].server.journal.filter((entry) => JSON.stringify(entry) === JSON.stringify(mark));

test("a user has one process, and when its replica is killed its handles are lost and the next call starts afresh", async () => {
  const users = await Promise.all(ERAS.map((era) => user("stdio2025", era)));
  const before = [];
  for (const { atA, atB, atC } of users) {
    const [handle, { pid }] = [await open(atB), await atA.json("whoami")];
    expect(await atC.say("read_file", handle)).toBe("kept");
    expect((await atC.json("whoami")).pid).toBe(pid);
    before.push({ atB, atC, handle, pid });
  }
  expect(before[0]?.pid).not.toBe(before[1]?.pid);

  await a.stop("SIGKILL");
  for (const { atB, atC, handle, pid } of before) {
    const uses = await Promise.all([atB.say("read_file", handle), atC.say("read_file", handle)]);
    expect(uses).toEqual(["handle_lost", "handle_lost"]);
    expect(await atC.say("read_file", await open(atB))).toBe("kept");
    expect((await atB.json("whoami")).pid).not.toBe(pid);
  }
});

test("a call whose owner is killed is answered, and not sent again; a 2025 server's session moves on", async () => {
  const { atB, atC } = await user("http2025", 2026);
  const [handle, tag] = [await open(atB), newTag()];
  const held = atB.call("hold", { tag }, { _meta: { progressToken: 1 } });
  await expect.poll(() => atB.paramsOf("notifications/progress")).toHaveLength(1);
  await a.stop("SIGKILL");
  expect((await held).error.message).toContain("may or may not have run");
  expect(await atC.say("read_file", handle)).toBe("kept");
  expect(journalOf(2025, { holding: tag })).toHaveLength(1);
});

test("a draining replica finishes its calls, gets their answers and cancellations, and hands over new ones", async () => {
  const { atA, atB, atC } = await user("http2026", 2025);
  const [tag, dropped] = [newTag(), newTag()];
  const asking = atB.call("ask");
  const held = atA.call("hold", { tag });
  atB.start("tools/call", { name: "hold", arguments: { tag: dropped } }, "to-cancel");
  await expect.poll(() => [tag, dropped].flatMap((holding) => journalOf(2026, { holding }))).toHaveLength(2);
  await expect.poll(() => atB.paramsOf("elicitation/create")).toHaveLength(1);

  const stopped = a.stop("SIGTERM");
  await expect
    .poll(() =>
      fetch(`${a.origin}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    )
    .toBe(false);
  expect(await atB.say("echo")).toBe("echo");
  const { id } = atB.heard.find(({ method }) => method === "elicitation/create");
  await atC.tell({ jsonrpc: "2.0", id, result: { action: "accept", content: { name: "Ada" } } });
  expect((await asking).result.content[0].text).toBe("accept Ada");
  await atB.tell({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: "to-cancel" } });
  await expect.poll(() => journalOf(2026, { cancelled: dropped })).toHaveLength(1);

  expect(a.child.exitCode).toBeNull();
  await atC.call("release", { tag });
  expect((await held).result.content[0].text).toBe(`released ${tag}`);
  await stopped;
  expect(a.child.exitCode).toBe(0);
});

test("a call that outlasts the drain is not called safe to repeat", async () => {
  const { replicas: brief } = await startBalanced(2, { servers, drain: "100ms" });
  const [owner, other] = brief as [Replica, Replica];
  const [token, tag] = [await owner.token("alice"), newTag()];
  await new HttpWire(owner.url("http2025"), token, 2026).call("whoami");
  const held = new HttpWire(other.url("http2025"), token, 2026).call("hold", { tag });
  await expect.poll(() => journalOf(2025, { holding: tag })).toHaveLength(1);
  await owner.stop("SIGTERM");
  expect((await held).error.message).toContain("may or may not have run");
  expect(owner.child.exitCode).toBe(0);
});

test("handles that live in a 2025 session are cleaned up in that session, whichever replica sees them expire", async () => {
  const { atB } = await user("tidy", 2026);
  const files: string[] = [];
  while (files.length < 12) files.push((await open(atB)).file);
  const cleaned = () => http[2025].server.journal.map(({ params }) => params?.arguments?.file);
  await expect.poll(cleaned).toEqual(expect.arrayContaining(files));
});

test("a 2026 call to a 2026 server needs no other replica", async () => {
  const { atB } = await user("http2026", 2026);
  a.child.kill("SIGSTOP");
  const answer = await Promise.race([
    atB.say("echo"),
    new Promise((late) => setTimeout(late, 20_000).unref()),
  ]);
  a.child.kill("SIGCONT");
  expect(answer).toBe("echo");
});
