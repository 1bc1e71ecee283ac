import { describe, expect, test, vi } from "vitest";
import { auditPage } from "../../src/app/operator/audit-query.js";
import { principalOf } from "../../src/auth/inbound/claims.js";
import { objectOf } from "../../src/core/json.js";
import { INTERNAL_ERROR, RpcError } from "../../src/core/message.js";
import type { Call, Server } from "../../src/guard/call.js";
import { guardOver, structured, text } from "../support/guard.js";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const BASKET = "0f8fad5b-d9cb-469f-a165-70867728950e";

async function shop() {
  const slow = { started: () => {}, finish: () => {} };
  const guarded = await guardOver({
    shop: {
      config: { handles: { basket: { mint: { tool: "create", field: "id" }, argument: "id" } } },
      tools: {
        get_ok: () => text("Fine."),
        get_failed: () => ({ ...text("No."), isError: true }),
        get_rpc_error: () => ({ error: { code: -32000, message: "No." } }),
        get_crash: () => Promise.reject(new RpcError(INTERNAL_ERROR, "The server has exited.")),
        create: () => structured({ id: BASKET }),
        get_slow: (_args, _request, { signal }) =>
          new Promise((resolve, reject) => {
            slow.finish = () => resolve(text("At last."));
            signal.addEventListener("abort", () => reject(signal.reason));
            slow.started();
          }),
      },
    },
  });
  return {
    ...guarded,
    slow,
    slowHasStarted: () => new Promise<void>((started) => Object.assign(slow, { started })),
    calls: async () => (await guarded.events()).filter(({ event }) => event === "call.allowed"),
    send: (call: Partial<Call>) =>
      guarded.guard.handle({
        principal: { issuer: "test", subject: "alice", scopes: [], groups: [] },
        request: { method: "tools/call", params: { name: "get_ok" } },
        client: { era: 2026, capabilities: {}, notify() {} },
        server: guarded.servers.get("shop") as Server,
        signal: new AbortController().signal,
        ...call,
      }),
  };
}

describe("a call's event", () => {
  test.each([
    ["get_ok", "ok"],
    ["get_failed", "error"],
    ["get_rpc_error", "error"],
    ["get_crash", "error"],
  ])("of %s has the outcome %s", async (name, outcome) => {
    const { request, calls, audit } = await shop();
    const heard: unknown[] = [];
    audit.listen((event) => event.event === "call.allowed" && heard.push(event.outcome));
    await request("alice", "tools/call", { name });
    expect(await calls()).toMatchObject([{ tool: name, outcome, durationMs: expect.any(Number) }]);
    expect(heard).toEqual([outcome]);
  });

  test("is stored while the call runs, and is the same one afterwards", async () => {
    const { call, calls, slow, slowHasStarted } = await shop();
    const [started, running] = [slowHasStarted(), call("alice", "get_slow")];
    await started;
    await call("bob", "get_ok");
    expect((await calls()).map(({ user, outcome }) => [user, outcome])).toEqual([
      ["alice", undefined],
      ["bob", "ok"],
    ]);
    const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 1500);
    slow.finish();
    await running.finally(() => clock.mockRestore());
    const [first, ...others] = await calls();
    expect([first?.outcome, others.length]).toEqual(["ok", 1]);
    expect(first?.durationMs).toBeGreaterThanOrEqual(1500);
  });

  test("says cancelled when the client gives up", async () => {
    const { call, calls, slowHasStarted } = await shop();
    const client = new AbortController();
    const [started, running] = [slowHasStarted(), call("alice", "get_slow", {}, { signal: client.signal })];
    await started;
    client.abort();
    await expect(running).rejects.toThrow();
    expect(await calls()).toMatchObject([{ outcome: "cancelled" }]);
  });

  test("is there once when the result is withheld and the store was away, with the refusal under its id", async () => {
    const { call, events, world, audit } = await shop();
    await call("alice", "get_ok");
    world.storeFails = () => world.seen.at(-1)?.params?.name === "create";
    expect(objectOf((await call("alice", "create"))._meta)).toMatchObject({
      "handleguard/error": { ran: true },
    });
    await audit.flush();
    world.storeFails = () => false;
    const [allowed, refused, ...others] = (await events()).filter(({ tool }) => tool === "create");
    expect([allowed, others]).toMatchObject([{ event: "call.allowed", outcome: "ok", withheld: true }, []]);
    expect(refused).toMatchObject({ code: "store_unavailable", requestId: allowed?.requestId });
  });

  test("keeps its outcome when the write from before it ended is slow", async () => {
    let land: (() => void) | undefined;
    const { audit, events } = await guardOver({}, {}, {}, (store) => ({
      ...store,
      async transact(step) {
        if (!land && step.write?.[0]?.key.startsWith("audit/"))
          await new Promise<void>((resolve) => {
            land = resolve;
          });
        return store.transact(step);
      },
    }));
    const end = audit.begin({ event: "call.allowed" });
    const first = audit.flush();
    end("ok");
    const second = audit.flush();
    await new Promise(setImmediate);
    land?.();
    await Promise.all([first, second]);
    expect(await events()).toMatchObject([{ outcome: "ok" }]);
  });
});

describe("a request", () => {
  test("is found by the guard's id, its JSON-RPC id, a proxy's id and its trace id", async () => {
    const state = await shop();
    const traceparent = `00-${TRACE}-00f067aa0ba902b7-01`;
    await state.send({ knownAs: { id: 41, headers: { "x-request-id": "edge-7", traceparent } } });
    const params = { name: "get_failed", _meta: { traceparent: traceparent.replace("4bf", "aaa") } };
    await state.send({ knownAs: { id: "Call 42" }, request: { method: "tools/call", params } });
    const toolsOf = async (request = "") =>
      (await auditPage(state, { request, event: "call" }, 10)).events.map(({ tool }) => tool);
    for (const id of [(await state.calls())[0]?.requestId, "41", "edge-7", TRACE, traceparent])
      expect(await toolsOf(id)).toEqual(["get_ok"]);
    for (const id of ["Call 42", TRACE.replace("4bf", "aaa")])
      expect(await toolsOf(id)).toEqual(["get_failed"]);
    expect(await toolsOf((await state.calls())[1]?.clientIds?.[0])).toEqual(["get_failed"]);
    expect(await toolsOf("4")).toEqual([]);
  });

  test("puts neither a handle nor a long text in the trail through its ids", async () => {
    const state = await shop();
    await state.call("alice", "create");
    await state.send({
      knownAs: { id: BASKET, headers: { "x-request-id": `${BASKET}\n${"x".repeat(8000)}` } },
    });
    const last = JSON.stringify((await state.calls()).at(-1));
    expect(last).not.toContain(BASKET.slice(0, 8));
    expect(last.length).toBeLessThan(400);
  });
});

describe("a person", () => {
  const from = (claims: object) => principalOf({ sub: "u-1", ...claims }, { issuer: "test" });

  test("has a name and a mail from the claims, unless the issuer doubts the mail", () => {
    expect(from({ name: "Alice Ng", email: "alice@example.com" })).toMatchObject({
      subject: "u-1",
      name: "Alice Ng",
      email: "alice@example.com",
    });
    expect(from({ email: "boss@example.com", email_verified: false }).email).toBeUndefined();
    expect(from({ name: " ", preferred_username: "alice" }).name).toBe("alice");
    expect(from({ name: { given: "x" } }).name).toBeUndefined();
    expect(from({ name: "x".repeat(5000) }).name).toHaveLength(120);
  });

  test("is named in events that had no token at hand, and a name does not pass for a subject", async () => {
    const state = await shop();
    await state.send({ principal: from({}) });
    await state.send({ principal: from({ name: "Alice Ng" }) });
    await state.send({ principal: from({ email: "alice@example.com" }) });
    await state.send({ principal: from({ sub: "u-2", name: "u-1" }) });
    await state.audit.flush();
    const alice = { user: "u-1", name: "Alice Ng", email: "alice@example.com" };
    for (const user of ["u-1", "alice ng", "Alice@example.com"])
      expect((await auditPage(state, { user, event: "call" }, 10)).events).toMatchObject([
        alice,
        alice,
        alice,
      ]);
  });
});
