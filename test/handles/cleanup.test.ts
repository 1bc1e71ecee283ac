import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { z } from "zod";
import { atEnd, runCli, startGateway } from "../support/cli.js";
import { connectAs, textOf } from "../support/clients.js";

/** A server of numbered transactions, behind a gateway that rolls abandoned ones back. */
async function guardedDatabase(kind: object) {
  const world = { next: 1, rolledBack: [] as number[], onRollback: async (_tx: number) => {} };
  const say = (text: unknown) => ({ content: [{ type: "text" as const, text: String(text) }] });
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "database", version: "1.0.0" });
    const inputSchema = z.object({ tx: z.number() });
    server.registerTool("begin", {}, () => say(`Began ${world.next++}`));
    server.registerTool("commit", { inputSchema }, () => say("Committed"));
    server.registerTool("rollback", { inputSchema }, async ({ tx }) => {
      await world.onRollback(tx);
      return say(world.rolledBack.push(tx));
    });
    return server;
  });
  const http = createServer(toNodeHandler(handler)).listen(0, "127.0.0.1");
  await once(http, "listening");
  atEnd(() => http.close().closeAllConnections());
  const transaction = {
    mint: { tool: "begin", match: "Began (\\d+)" },
    argument: "tx",
    close: "commit",
    cleanup: "rollback",
    ...kind,
  };
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
  const gateway = await startGateway({ servers: { db: { url, handles: { transaction } } } });
  const begin = async (user: string) => {
    const client = await connectAs(gateway, user, "db", { era: 2026 });
    const tx = Number(textOf(await client.callTool({ name: "begin" })).replace("Began ", ""));
    return { tx, commit: () => client.callTool({ name: "commit", arguments: { tx } }) };
  };
  return { world, gateway, begin };
}

test("an abandoned handle is cleaned up by its real value, and a closed one is left alone", async () => {
  const { world, begin } = await guardedDatabase({ ttl: "3s", alias: true });
  expect(textOf(await (await begin("alice")).commit())).toBe("Committed");
  await begin("alice");
  await expect.poll(() => world.rolledBack).toEqual([2]);
});

test("a revoked handle is cleaned up, unless its value has gone to someone else", async () => {
  const { world, gateway, begin } = await guardedDatabase({});
  for (const _tx of [1, 2, 3]) await begin("alice");
  const revoke = (tx: string) => runCli(["handles", "revoke", tx], { home: gateway.home });
  // Cleanups run one after another, so the second waits here while its number is given to Bob.
  world.onRollback = async (tx) => {
    if (tx !== 1) return;
    await revoke("2");
    world.next = 2;
    await begin("bob");
    await revoke("3");
  };
  await revoke("1");
  await expect.poll(() => world.rolledBack, { timeout: 60_000 }).toEqual([1, 3]);
});
