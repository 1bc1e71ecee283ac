import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createRequire } from "node:module";
import type { AddressInfo, Server } from "node:net";
import { join } from "node:path";
import type { Duplex, EventEmitter } from "node:stream";
import { expect, test } from "vitest";
import { atEnd, ROOT, realServer } from "../support/cli.js";
import { refusalOf, textOf } from "../support/clients.js";
import { stage, type User } from "./stage.js";

/** An SSH host on loopback that runs nothing: a command only says that it is running, until it is signalled. */
async function mockHost(): Promise<number> {
  const ssh2 = createRequire(join(ROOT, "test/servers/node_modules/ssh-mcp/package.json"))("ssh2");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const hostKeys = [privateKey.export({ type: "sec1", format: "pem" })];
  const host: Server = new ssh2.Server({ hostKeys }, (client: EventEmitter) => {
    client.on("error", () => {});
    client.on("authentication", (attempt) => attempt.accept());
    client.on("session", (acceptSession) => {
      const session: EventEmitter = acceptSession();
      session.on("exec", (accept, _reject, { command }) => {
        const channel: Duplex = accept();
        channel.write(`running ${command}\n`);
        session.on("signal", () => channel.end());
      });
    });
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  atEnd(() => void host.close());
  return (host.address() as AddressInfo).port;
}

test("a session, whose name the caller chooses, is its opener's alone", async () => {
  const host = ["--host=127.0.0.1", `--port=${await mockHost()}`, "--user=deploy", "--group=dev"];
  const command = realServer("ssh-mcp/build/index.js", ...host);
  const real = await stage(command, { preset: "ssh", env: { SSH_MCP_PASSWORD: "mock" } });
  const [alice, bob] = [await real.user("alice"), await real.user("bob", 2026)];
  const open = (user: User, name: string) =>
    user.call("open-session", { name, type: "background", command: "tail -f app.log" });
  const name = "payroll";
  const uri = `ssh://sessions/default/${name}`;

  expect(textOf(await open(alice, name))).toContain("opened");
  const read = () => alice.call("read-session-output", { name });
  await expect.poll(async () => textOf(await read())).toContain("running tail");
  expect(JSON.stringify(await alice.request("resources/read", { uri }))).toContain("background");

  await real.expectStopped(() => bob.call("read-session-output", { name }));
  await real.expectStopped(() => bob.call("run-command", { command: "pwd", session: name }));
  await real.expectStopped(() => bob.call("close-session", { name }));
  await real.expectStopped(() => bob.request("resources/read", { uri }));
  await real.expectStopped(() => open(bob, name));

  await open(bob, "builds");
  const listings = async (user: User) => [
    textOf(await user.call("list-sessions")),
    JSON.stringify(await user.request("resources/read", { uri: "ssh://connections/default" })),
    JSON.stringify(await user.request("resources/read", { uri: "SSH://connections/x/../default" })),
  ];
  for (const [user, own, other] of [
    [alice, name, "builds"],
    [bob, "builds", name],
  ] as const) {
    for (const listing of await listings(user)) {
      expect(listing).toContain(own);
      expect(listing).not.toContain(other);
    }
  }

  expect(textOf(await alice.call("close-session", { name }))).toContain("closed");
  expect(refusalOf(await read())).toBe("handle_closed");

  await real.expectRecognised();
});
