import { describe, expect, it } from "vitest";
import { type Era, type Loose, NS, TASKS } from "../fixtures/server/rpc.js";
import { startGateway } from "../support/cli.js";
import { ERAS } from "../support/clients.js";
import { allServers, fixtureCommand, newTag, SERVERS } from "./stage.js";
import { HttpWire, StdioWire, type Wire, wireAs } from "./wire.js";

// Shared, so that only the guard keeps one user from another.
const { http, servers } = await allServers({ shared: true });
const gateway = await startGateway({
  servers: { ...servers, own2025: { url: http[2025].url }, ownProcess: { command: fixtureCommand(2025) } },
});
const CAPABILITIES = {
  2025: { tasks: {}, elicitation: {} },
  2026: { extensions: { [TASKS]: {} }, elicitation: {} },
};

async function as(user: string, server: string, era: Era) {
  const wire = await wireAs(gateway, user, server, era, CAPABILITIES[era]);
  if (era === 2025) wire.listen();
  return wire;
}

async function startTask(wire: Wire, name: string, args: Loose = {}): Promise<string> {
  const { result } = await wire.call(name, args, wire.era === 2025 ? { task: {} } : {});
  return (result.task ?? result).taskId;
}

async function followsATask(wire: Wire) {
  const tag = newTag();
  const taskId = await startTask(wire, "held_task", { tag });
  expect((await wire.request("tasks/get", { taskId })).result.status).toBe("working");
  const watch =
    wire.era === 2026
      ? wire.start("subscriptions/listen", { notifications: { taskIds: [taskId] } }, "watch")
      : undefined;
  if (watch)
    await expect.poll(() => wire.paramsOf("notifications/subscriptions/acknowledged")).toHaveLength(1);
  await wire.say("release", { tag });

  const news = () => wire.paramsOf(watch ? "notifications/tasks" : "notifications/tasks/status");
  await expect.poll(news).toMatchObject([{ taskId, status: "completed" }]);
  if (watch) expect(news()[0]._meta[`${NS}subscriptionId`]).toBe("watch");
  const { result } = await wire.request(watch ? "tasks/get" : "tasks/result", { taskId });
  expect((result.result ?? result).content[0].text).toBe(`released ${tag}`);
  watch?.cancel();
  return taskId;
}

describe.each([...SERVERS, { server: "own2025", serverEra: 2025 as const }])(
  "tasks of $server",
  ({ server, serverEra: era }) => {
    it("run to their end for their owner, and nobody else hears of them", async () => {
      const [ada, bob] = [await as("ada", server, era), await as("bob", server, era)];
      const adas = await followsATask(ada);
      // Bob's own news comes later on the same stream.
      await followsATask(bob);
      expect(bob.texts.join()).not.toContain(adas);
    });

    it("take their owner's input", async () => {
      const ada = await as("ada", server, era);
      const answer = { action: "accept", content: { name: "Ada" } };
      ada.onRequest = () => answer;
      const taskId = await startTask(ada, "asking_task");
      if (era === 2026) await ada.request("tasks/update", { taskId, inputResponses: { who: answer } });
      const { result } = await ada.request(era === 2026 ? "tasks/get" : "tasks/result", { taskId });
      expect((result.result ?? result).content[0].text).toBe("accept Ada");
    });

    it("are unknown to another user, whose requests never reach the server", async () => {
      const [ada, bob] = [await as("ada", server, era), await as("bob", server, era)];
      const taskId = await startTask(ada, "held_task", { tag: newTag() });
      const attempts = (taskId: string): [string, Loose][] => [
        ["tasks/get", { taskId }],
        ["tasks/cancel", { taskId }],
        [era === 2025 ? "tasks/result" : "tasks/update", { taskId }],
        era === 2025
          ? ["ping", { _meta: { [`${NS}related-task`]: { taskId } } }]
          : ["subscriptions/listen", { notifications: { taskIds: [taskId] } }],
      ];
      const errorsFor = async (id: string) =>
        (await Promise.all(attempts(id).map((attempt) => bob.request(...attempt)))).map(({ error }) => error);
      const errors = await errorsFor(taskId);
      expect(errors).toEqual(await errorsFor(crypto.randomUUID()));
      expect(errors.map(({ code }) => code)).toEqual([-32602, -32602, -32602, -32602]);
      expect(await ada.say("journal")).not.toContain(taskId);

      if (era === 2025) {
        expect(JSON.stringify((await ada.request("tasks/list")).result)).toContain(taskId);
        const listed: Loose[] = (await bob.request("tasks/list")).result.tasks;
        expect(listed.filter(({ status }) => status === "working")).toEqual([]);
      }
      await ada.request("tasks/cancel", { taskId });
      expect((await ada.request("tasks/get", { taskId })).result.status).toBe("cancelled");
    });
  },
);

it.each(ERAS)("a %i task runs through wrap", async (era) => {
  await followsATask(await new StdioWire(["--", ...fixtureCommand(era)], era, CAPABILITIES[era]).greet());
});

describe.each(SERVERS)("a requestState of $server", ({ server }) => {
  const accept = ({ inputRequests, requestState }: Loose) => ({
    requestState,
    inputResponses: {
      [Object.keys(inputRequests)[0] as string]: { action: "accept", content: { name: "Ada" } },
    },
  });

  it("is sealed, and works only for its user and its call", async () => {
    const [ada, bob] = [await as("ada", server, 2026), await as("bob", server, 2026)];
    const retry = accept((await ada.call("ask_twice")).result);
    expect(ada.texts.join()).not.toContain("fixture-state");
    const misuses = [
      await bob.call("ask_twice", {}, retry),
      await ada.call("ask", {}, retry),
      await ada.call("ask_twice", { other: 1 }, retry),
      await ada.call("ask_twice", {}, { ...retry, requestState: `${retry.requestState}A` }),
    ];
    expect(misuses.map(({ error }) => error?.code)).toEqual([-32602, -32602, -32602, -32602]);
    const second = await ada.call("ask_twice", {}, retry);
    expect((await ada.call("ask_twice", {}, accept(second.result))).result.content[0].text).toBe("then Ada");
  });

  it.runIf(server.endsWith("2025"))(
    "resumes the waiting call, whatever the retry declares, and only once",
    async () => {
      const ada = await as("ada", server, 2026);
      const args = { tag: newTag() };
      const retry = accept((await ada.call("ask", args)).result);
      ada.capabilities = {};
      expect((await ada.call("ask", args, retry)).result.content[0].text).toBe("accept Ada");
      expect((await ada.call("ask", args, retry)).error.code).toBe(-32602);
      expect((await ada.say("journal")).split(`"${args.tag}"`)).toHaveLength(2);
    },
  );
});

describe("a question of a 2025 process, which names no call,", () => {
  const startLater = async (wire: Wire) => {
    const tag = newTag();
    const reply = wire.call("ask_later", { tag });
    await expect.poll(() => wire.json("journal")).toContainEqual({ holding: tag });
    return { tag, reply };
  };

  it("is put to nobody while several users' calls are open", async () => {
    const [ada, bob] = [await as("ada", "stdio2025", 2025), await as("bob", "stdio2025", 2025)];
    const other = bob.start("tools/call", { name: "hold", arguments: { tag: "bob's" } });
    await expect.poll(() => bob.json("journal")).toContainEqual({ holding: "bob's" });
    const { tag, reply } = await startLater(ada);
    await bob.say("release", { tag });
    expect((await reply).error.message).toContain("No client can answer");
    expect([...ada.paramsOf("elicitation/create"), ...bob.paramsOf("elicitation/create")]).toEqual([]);
    other.cancel();
  });

  it("passes over a later call that its client has left unanswered", async () => {
    const [ada, formless] = [
      await as("ada", "ownProcess", 2026),
      await wireAs(gateway, "ada", "ownProcess", 2026),
    ];
    const { tag, reply } = await startLater(ada);
    expect((await ada.call("ask")).result.resultType).toBe("input_required");
    await formless.say("release", { tag });
    expect(JSON.stringify((await reply).result.inputRequests)).toContain(`Name${tag}?`);
  });
});

describe("an Mcp-Session-Id", () => {
  it("is unknown to another user, for every HTTP method", async () => {
    const [ada, bob] = [await as("ada", "own2025", 2025), await as("bob", "own2025", 2025)];
    const answers = async (session: string | undefined) => {
      const headers = { "mcp-session-id": session };
      const tries = [
        bob.post(bob.message("ping", {}, 1), headers),
        bob.post("", headers, "GET"),
        bob.post("", headers, "DELETE"),
      ];
      return (await Promise.all(tries.map(({ reply }) => reply))).map(({ status, error }) => ({
        status,
        error,
      }));
    };
    const refused = await answers(ada.session);
    expect(refused.map(({ status }) => status)).toEqual([404, 404, 404]);
    expect(refused).toEqual(await answers("made-up"));
    expect((await ada.request("ping")).result).toEqual({});
  });

  it("is the gateway's own, works at one server, and ends with DELETE", async () => {
    const ada = await as("ada", "own2025", 2025);
    expect([...http[2025].sessions.keys()]).not.toContain(ada.session);
    const elsewhere = Object.assign(new HttpWire(gateway.url("http2025"), ada.token, 2025), {
      session: ada.session,
    });
    expect((await elsewhere.request("ping")).status).toBe(404);
    expect((await ada.post("", {}, "DELETE").reply).status).toBe(200);
    expect((await ada.request("ping")).status).toBe(404);
  });

  it("of the server is replaced when the server forgets it, and the calls go through", async () => {
    const ada = await as("ada", "own2025", 2025);
    await ada.say("echo");
    http[2025].sessions.clear();
    expect(await Promise.all([1, 2, 3].map(() => ada.say("echo")))).toEqual(["echo", "echo", "echo"]);
  });
});

describe.each(SERVERS.flatMap((server) => ERAS.map((era) => ({ era, ...server }))))(
  "$era users who share $server",
  ({ server, era }) => {
    const hold = (wire: Wire, tag: string, stubborn = false) =>
      wire.start(
        "tools/call",
        { name: "hold", arguments: { tag, stubborn }, _meta: { progressToken: "same" } },
        2,
      );
    const holding = (wire: Wire, tag: string) =>
      expect
        .poll(() => wire.paramsOf("notifications/progress"))
        .toMatchObject([{ progressToken: "same", message: tag }]);

    it("each get their own reply and progress for the same id and token", async () => {
      const [ada, bob] = [await as("ada", server, era), await as("bob", server, era)];
      const [a, b] = [newTag(), newTag()];
      const calls = [hold(ada, a), hold(bob, b)];
      await Promise.all([holding(ada, a), holding(bob, b)]);
      for (const tag of [b, a]) await ada.say("release", { tag });
      const replies = await Promise.all(calls.map(({ reply }) => reply));
      expect(replies.map(({ id, result }) => `${id} ${result.content[0].text}`)).toEqual([
        `2 released ${a}`,
        `2 released ${b}`,
      ]);
    });

    it("are unaffected when one leaves mid-call and the server answers anyway", async () => {
      const [ada, bob] = [await as("ada", server, era), await as("bob", server, era)];
      const [a, b] = [newTag(), newTag()];
      const [leaving, staying] = [hold(ada, a, true), hold(bob, b)];
      await Promise.all([holding(ada, a), holding(bob, b)]);
      await ada.tell({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 2 } });
      leaving.cancel();
      await expect.poll(() => bob.json("journal")).toContainEqual({ cancelled: a });
      expect(await bob.json("journal")).not.toContainEqual({ cancelled: b });
      for (const tag of [a, b]) await bob.say("release", { tag });
      expect((await staying.reply).result.content[0].text).toBe(`released ${b}`);
    });
  },
);
