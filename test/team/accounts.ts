// A hosted server that wants each user's own account, its issuer, and gateways in front of it.
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Client } from "@modelcontextprotocol/client";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { decodeJwt } from "jose";
import * as z from "zod";
import { objectOf } from "../../src/core/json.js";
import type { Era } from "../../src/core/protocol.js";
import { browse } from "../auth/browser.js";
import { startHostedServer } from "../auth/hosted-server.js";
import type { Visitor } from "../console/visitor.js";
import { atEnd } from "../support/cli.js";
import { startIssuer, type TestIssuer } from "../support/issuer.js";

export const CONNECT = { name: "handleguard_connect" };
export const WHOAMI = { name: "whoami" };

const userOf = (authorization?: string | null) => String(decodeJwt(String(authorization).slice(7)).sub);

function toolsFor(user: string): McpServer {
  const mcp = new McpServer({ name: "hosted", version: "1.0.0" });
  const answers = { whoami: user, write: "written", [`only_${user}`]: "" };
  for (const [tool, text] of Object.entries(answers))
    mcp.registerTool(tool, {}, () => ({ content: [{ type: "text", text }] }));
  mcp.registerTool("open_doc", {}, () => ({ content: [], structuredContent: { doc: randomUUID() } }));
  mcp.registerTool("close_doc", { inputSchema: z.object({ doc: z.string() }) }, () => ({ content: [] }));
  return mcp;
}

export async function startAccountIssuer({ more, ...options }: Parameters<typeof startIssuer>[0] = {}) {
  const features = { revocation: { enabled: true, allowedPolicy: () => true }, ...more?.features };
  const issuer = await startIssuer({ ...options, more: { ...more, features } });
  atEnd(issuer.close);
  return issuer;
}

/** In the 2025 era, a session stays the account's that began it, whichever token comes with it later. */
export async function startAccountServer(issuer: TestIssuer, era: Era) {
  const sessions = new Map<string, NodeStreamableHTTPServerTransport>();
  const calls: string[] = [];
  const stalled = new Set<string>();
  const streams = new Set<ServerResponse>();
  const handler = createMcpHandler(({ requestInfo }) =>
    toolsFor(userOf(requestInfo?.headers.get("authorization"))),
  );
  const stateless = toNodeHandler(handler);

  async function serve(request: IncomingMessage, response: ServerResponse, body: unknown) {
    const { method, params } = objectOf(body as undefined);
    if (method === "tools/call")
      calls.push(`${userOf(request.headers.authorization)} ${objectOf(params).name}`);
    if (method === "tools/call" && stalled.has(userOf(request.headers.authorization))) return;
    if (request.method === "GET" || method === "subscriptions/listen")
      streams.add(response.once("close", () => streams.delete(response)));
    if (era === 2026) return stateless(request, response, body);
    let transport = sessions.get(String(request.headers["mcp-session-id"]));
    if (!transport) {
      if (method !== "initialize") return void response.writeHead(400).end();
      const id = randomUUID();
      transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: () => id });
      sessions.set(id, transport);
      await toolsFor(userOf(request.headers.authorization)).connect(transport);
    }
    return transport.handleRequest(request, response, body);
  }
  const server = await startHostedServer({ issuer: issuer.url, serve });
  atEnd(server.close);
  return { ...server, calls, stalled, streams, notify: handler.notify };
}

/** The console's page that a link names. */
export const pageOf = (link: string) => link.replace(/^.*\/console\//, "");

export function linkIn(result: unknown): string {
  return String(objectOf(objectOf(objectOf(result as undefined)._meta)["handleguard/error"]).url);
}

/** Presses Connect on a page of the console, and gives the issuer's address. */
export async function pressConnect(visitor: Visitor, page: string): Promise<URL> {
  const server = new URLSearchParams(page.split("?")[1]).get("server") ?? "";
  const { headers } = await visitor.send(page, { token: await visitor.token(), server });
  if (!headers.refresh) throw new Error("The console sent the browser nowhere.");
  return new URL(String(headers.refresh).replace("0; url=", ""));
}

/** Signs in at the issuer, and gives the console's page that it sends the browser back to, without opening it. */
export async function consent(issuer: TestIssuer, account: string, address: URL): Promise<string> {
  issuer.signInAs(account);
  return pageOf(
    (await browse(address, undefined, (url) => url.origin !== address.origin)).headers.get("location") ?? "",
  );
}

export async function connectAccount(issuer: TestIssuer, account: string, visitor: Visitor, link: string) {
  const { status, text } = await visitor.send(
    await consent(issuer, account, await pressConnect(visitor, pageOf(link))),
  );
  if (status !== 303) throw new Error(`The account was not connected: ${text}`);
}

export async function toolsOf(agent: Client): Promise<string[]> {
  return (await agent.listTools(undefined, { cacheMode: "refresh" })).tools.map(({ name }) => name).sort();
}
