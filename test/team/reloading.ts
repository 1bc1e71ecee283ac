import { writeFileSync } from "node:fs";
import type { Client } from "@modelcontextprotocol/client";
import { expect } from "vitest";
import type { Era, Loose } from "../fixtures/server/rpc.js";
import { newTag, say } from "../protocol/stage.js";
import type { RunningGateway } from "../support/cli.js";
import { type ClientOptions, connectHttp, textOf } from "../support/clients.js";

export function logOf({ output }: Pick<RunningGateway, "output">): Loose[] {
  const lines = output.stderr.split("\n").slice(0, -1);
  return lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
}

export const reloadsOf = (gateway: Pick<RunningGateway, "output">) =>
  logOf(gateway).filter(({ msg }) => /^The configuration was/.test(msg));

/** Saves a configuration, sends SIGHUP, and gives the line of the log that says what came of it. */
export async function reloadWith(gateway: RunningGateway, config: object | string): Promise<Loose> {
  const before = reloadsOf(gateway).length;
  const text =
    typeof config === "string" ? config : JSON.stringify({ listen: "127.0.0.1:0", ...config }, null, 2);
  writeFileSync(gateway.file, text);
  gateway.child.kill("SIGHUP");
  await expect.poll(() => reloadsOf(gateway).length, { interval: 5 }).toBe(before + 1);
  return reloadsOf(gateway)[before];
}

/** A client with its stream for changes open, and the methods of the notifications that it has heard. */
export async function listening(url: string, token: string, era: Era, options: Partial<ClientOptions> = {}) {
  const heard: string[] = [];
  const client = await connectHttp(url, token, { era, ...options });
  client.fallbackNotificationHandler = async ({ method }) => void heard.push(method);
  const subscription = era === 2026 ? await client.listen({ toolsListChanged: true }) : undefined;
  const changes = () => heard.filter((method) => method === "notifications/tools/list_changed").length;
  return { client, changes, subscription };
}

/** Starts a call of the fixture's that runs until it is released, and waits until the server has it. */
export async function running(client: Client) {
  const tag = newTag();
  let result!: Promise<string>;
  await new Promise((onprogress) => {
    result = client.callTool({ name: "hold", arguments: { tag } }, { onprogress }).then(textOf, String);
  });
  return { tag, result, release: (through = client) => say(through, "release", { tag }) };
}

/** Answers a form when the test says so. */
export function lateAnswer() {
  let answer!: (content: Loose) => void;
  let onAsked!: () => void;
  const asked = new Promise<void>((resolve) => {
    onAsked = resolve;
  });
  const answered = new Promise<Loose>((resolve) => {
    answer = resolve;
  });
  const onForm: ClientOptions["onForm"] = async () => {
    onAsked();
    return { action: "accept", content: await answered };
  };
  return { asked, answer, onForm };
}
