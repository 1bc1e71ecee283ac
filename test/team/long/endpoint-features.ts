import type { Client } from "@modelcontextprotocol/client";
import { beforeAll, describe, expect, it } from "vitest";
import { type Era, type Loose, NS, TASKS } from "../../fixtures/server/rpc.js";
import { newTag, PROJECT, SERVERS, say, send } from "../../protocol/stage.js";
import { HttpWire } from "../../protocol/wire.js";
import { atEnd } from "../../support/cli.js";
import { connectHttp, ERAS, refusalOf } from "../../support/clients.js";

export const HANDLES = {
  note: { mint: { tool: "open_note", field: "note" }, argument: "note" },
  file: { mint: { tool: "open_file", field: "file" }, argument: "file", alias: true },
};

/** Every feature at `/mcp`, for `allServers()` with `HANDLES`. Each era's client is the user `user<era>`. */
export function describeFeatures(origin: string, tokenOf: (user: string) => Promise<string>): void {
  describe.each(ERAS)("a %i client", (era: Era) => {
    let client: Client;
    let token: string;
    const wire = (capabilities?: Loose) => new HttpWire(`${origin}/mcp`, token, era, capabilities).greet();
    const capabilities = { elicitation: { form: {} }, sampling: {} };
    beforeAll(async () => {
      token = await tokenOf(`user${era}`);
      client = await connectHttp(`${origin}/mcp`, token, {
        era,
        capabilities,
        onForm: () => ({ action: "accept", content: { name: "Ada" } }),
        setUp: (client) =>
          client.setRequestHandler("sampling/createMessage", () => ({
            role: "assistant",
            model: "m",
            content: { type: "text", text: "Sampled." },
          })),
      });
    });

    it("is given each server's instructions, tools and prompts", async () => {
      const tools = (await client.listTools()).tools.map(({ name }) => name);
      const prompts = (await send(client, "prompts/list")).prompts.map(({ name }: Loose) => name);
      for (const { server } of SERVERS) {
        expect(client.getInstructions()).toContain(`# ${server}\n\nA server for tests.`);
        expect(tools).toContain(`${server}__echo`);
        // It is on the server's second page.
        expect(prompts).toContain(`${server}__test_prompt_with_image`);
      }
    });

    it("pages through all servers' resources, which have the same URIs", async () => {
      const first = await send(client, "resources/list");
      const second = await send(client, "resources/list", { cursor: first.nextCursor });
      const uris = [...first.resources, ...second.resources].map(({ uri }) => uri);
      expect([first.resources.length, new Set(uris).size, second.nextCursor]).toEqual([8, 16, undefined]);
      expect(uris).toContain("ui://stdio2026/ui://fixture/app");
      for (const uri of uris) expect((await client.readResource({ uri })).contents).toMatchObject([{ uri }]);
      await expect(send(client, "resources/list", { cursor: "after/2" })).rejects.toThrow(/cursor/);
    });

    it("hears of changes, and only of the resource that it has subscribed to", async () => {
      const [watched, other] = ["http2025", "stdio2026"].map((one) => `mcp://${one}/test://watched-resource`);
      const listener = await wire(capabilities);
      if (era === 2025) {
        listener.listen();
        await listener.request("resources/subscribe", { uri: watched });
      } else {
        const notifications = { toolsListChanged: true, resourceSubscriptions: [watched] };
        atEnd(listener.start("subscriptions/listen", { notifications }, "mine").cancel);
        const _meta = { [`${NS}subscriptionId`]: "mine" };
        await expect
          .poll(() => listener.heard.map(({ params }) => params))
          .toEqual([{ notifications, _meta }]);
      }
      // The server gets its own URI, although the argument has the one that the client knows.
      await say(client, "stdio2026__touch", { uri: other });
      await say(client, "http2025__touch", { uri: watched });
      await expect
        .poll(() => listener.paramsOf("notifications/resources/updated"))
        .toMatchObject([{ uri: watched }]);
      for (const [index, { server }] of SERVERS.entries()) {
        await say(client, `${server}__test_trigger_tool_change`);
        await expect
          .poll(() => listener.paramsOf("notifications/tools/list_changed"))
          .toHaveLength(index + 1);
      }
    });

    it("sets the level of every server's log", async () => {
      const logger = await wire(capabilities);
      if (era === 2025) await logger.request("logging/setLevel", { level: "error" });
      await logger.call("http2025__log", {}, era === 2026 && { _meta: { [`${NS}logLevel`]: "error" } });
      if (era === 2026) expect(logger.paramsOf("notifications/message")).toMatchObject([{ level: "error" }]);
      else {
        expect(await logger.say("stdio2025__journal")).toMatch(/logging\/setLevel[^}]*"error"/);
        expect((await logger.call("http2026__echo")).result.structuredContent._meta[`${NS}logLevel`]).toBe(
          "error",
        );
      }
    });

    describe.each(SERVERS)("with $server", ({ server, serverEra }) => {
      /** A second block tells that it held another user's handles. */
      const journal = async () =>
        JSON.parse((await send(client, "tools/call", { name: `${server}__journal` })).content[0].text);

      it("answers forms, and is asked to sample", async () => {
        expect(await say(client, `${server}__ask_twice`)).toBe("then Ada");
        expect(await say(client, `${server}__sample`)).toBe(era === serverEra ? "Sampled." : "not offered");
      });

      it("hears progress at once, and cancels", async () => {
        const tag = newTag();
        const cancel = new AbortController();
        const options = { signal: cancel.signal, onprogress: () => cancel.abort() };
        await expect(
          client.callTool({ name: `${server}__hold`, arguments: { tag } }, options),
        ).rejects.toThrow();
        await expect.poll(() => journal()).toContainEqual({ cancelled: tag });
      });

      it("gets and completes a prompt whose name is shortened, and completes a template", async () => {
        const { prompts } = await send(client, "prompts/list");
        const { name } = prompts.find(({ name }: Loose) =>
          name.startsWith(`${server}__test_prompt_with_emb`),
        );
        const resourceUri = `mcp://${server}/test://static-text`;
        const { messages } = await client.getPrompt({ name, arguments: { resourceUri } });
        expect(messages).toMatchObject([{ content: { resource: { uri: resourceUri } } }]);
        const uri = `mcp://${server}/test://template/{id}/data`;
        expect((await client.listResourceTemplates()).resourceTemplates).toContainEqual({
          uriTemplate: uri,
          name: "data",
        });
        for (const ref of [
          { type: "ref/prompt", name },
          { type: "ref/resource", uri },
        ] as const)
          await client.complete({ ref, argument: { name: "id", value: "x" } });
        const refs = (await journal()).flatMap(({ params }: Loose) => params?.ref ?? []);
        expect(refs.slice(-2)).toMatchObject([
          { name: "test_prompt_with_embedded_resource" },
          { uri: "test://template/{id}/data" },
        ]);
      });

      it("shares handles with the server's own path, and with no other user", async () => {
        const all = await wire(capabilities);
        const own = await new HttpWire(`${origin}/${server}/mcp`, token, era, capabilities).greet();
        const { file } = (await all.call(`${server}__open_file`, { body: "mine" })).result.structuredContent;
        const { note } = (await own.call("open_note", { body: "too" })).result.structuredContent;
        expect(await own.say("read_file", { file })).toBe("mine");
        expect(await all.say(`${server}__read_file`, { file })).toBe("mine");
        expect(await all.say(`${server}__read_note`, { note })).toBe("too");
        const otherEra = era === 2025 ? 2026 : 2025;
        const other = await connectHttp(`${origin}/mcp`, await tokenOf(`user${otherEra}`), {
          era: otherEra,
          capabilities,
        });
        expect(refusalOf(await other.callTool({ name: `${server}__read_file`, arguments: { file } }))).toBe(
          "handle_unknown",
        );
      });

      it.runIf(era === serverEra)("runs a task", async () => {
        const tasks = era === 2026 ? { extensions: { [TASKS]: {} } } : {};
        const runner = await wire({ ...capabilities, ...tasks });
        const tag = newTag();
        const { result } = await runner.call(`${server}__held_task`, { tag }, era === 2025 && { task: {} });
        const { taskId } = result.task ?? result;
        expect((await runner.request("tasks/get", { taskId })).result).toMatchObject({
          taskId,
          status: "working",
        });
        await runner.call(`${server}__release`, { tag });
        const content = [{ text: `released ${tag}` }];
        if (era === 2026) {
          await expect
            .poll(() => runner.request("tasks/get", { taskId }))
            .toMatchObject({ result: { result: { content } } });
          return;
        }
        const _meta = { [`${NS}related-task`]: { taskId } };
        expect((await runner.request("tasks/result", { taskId })).result).toMatchObject({ content, _meta });
        expect((await runner.request("tasks/list")).result.tasks).toContainEqual(
          expect.objectContaining({ taskId }),
        );
      });
    });

    it("gives its roots", async () => {
      const rooted = await connectHttp(`${origin}/mcp`, token, {
        era,
        capabilities: { roots: {} },
        setUp: (client) => client.setRequestHandler("roots/list", () => ({ roots: [{ uri: PROJECT.uri }] })),
      });
      for (const server of ["http2025", "http2026"])
        expect(await say(rooted, `${server}__roots`)).toBe(PROJECT.uri);
    });

    it.runIf(era === 2025)("resumes a call's stream, and ends its session for all servers", async () => {
      const resumer = await wire(capabilities);
      for (const { server } of SERVERS) {
        const tag = newTag();
        const call = resumer.message("tools/call", {
          name: `${server}__hold`,
          arguments: { tag },
          _meta: { progressToken: 1 },
        });
        const { "mcp-name": _name, ...headers } = resumer.headersFor(call);
        const dropped = await fetch(resumer.url, { method: "POST", headers, body: JSON.stringify(call) });
        let seen = "";
        for await (const chunk of dropped.body ?? []) {
          seen += Buffer.from(chunk);
          if (seen.endsWith("\n\n")) break;
        }
        await resumer.call(`${server}__release`, { tag });
        const { reply } = resumer.post("", { "last-event-id": /^id: (.+)$/m.exec(seen)?.[1] }, "GET");
        expect(await reply).toMatchObject({
          id: call.id,
          result: { content: [{ text: `released ${tag}` }] },
        });
      }
      expect((await resumer.post("", {}, "DELETE").reply).status).toBe(200);
      for (const { server } of SERVERS) expect((await resumer.call(`${server}__echo`)).status).toBe(404);
      expect((await resumer.request("tools/list")).status).toBe(404);
    });
  });
}
