import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { decodeJwt } from "jose";
import { describe, expect, it } from "vitest";
import { atEnd, runCli, scratch, spawnCli } from "../support/cli.js";
import { connectWrap, ERAS, textOf } from "../support/clients.js";
import { CONFIDENTIAL_CLIENT, NATIVE_CLIENT_ID, startIssuer } from "../support/issuer.js";
import { browserProgram } from "./browser-program.js";
import { startHostedServer } from "./hosted-server.js";

const READ = { name: "read", arguments: {} };

async function setUp() {
  const issuer = await startIssuer();
  const server = await startHostedServer({ issuer: issuer.url });
  atEnd(issuer.close);
  atEnd(server.close);
  const grants = () => issuer.requests.filter((request) => request.startsWith("grant"));
  return { issuer, server, grants, home: scratch(), env: { BROWSER: browserProgram() } };
}

describe.skipIf(process.platform === "win32")("wrap --url", () => {
  it("signs in once and refreshes once for two processes, and remembers it", async () => {
    const { server, grants, home, env } = await setUp();
    const start = (era: (typeof ERAS)[number]) => connectWrap(["--url", server.url], { era, home, env });
    const clients = await Promise.all(ERAS.map(start));
    const callAll = () => Promise.all(clients.map(async (client) => textOf(await client.callTool(READ))));
    expect(await callAll()).toEqual(["read done", "read done"]);
    expect(grants()).toEqual(["grant:authorization_code"]);

    for (let round = 0; round < 3; round++) {
      server.rejectTokens();
      expect(await callAll()).toEqual(["read done", "read done"]);
    }
    expect(textOf(await (await start(2025)).callTool(READ))).toBe("read done");
    expect(grants()).toEqual(["grant:authorization_code", ...Array(3).fill("grant:refresh_token")]);

    const signature = String(server.lastCall().authorization).split(".")[2];
    const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    expect(files).not.toEqual([]);
    for (const { parentPath, name } of files)
      expect(readFileSync(join(parentPath, name), "latin1")).not.toContain(signature);
  });

  it("steps up as a named client, with a header of the user's", async () => {
    const { server, home, env } = await setUp();
    const args = ["--url", server.url, "--client-id", NATIVE_CLIENT_ID, "--header", "X-Team: blue"];
    const client = await connectWrap(args, { era: 2025, home, env });
    expect(textOf(await client.callTool({ name: "write", arguments: {} }))).toBe("write done");
    expect(server.calls).toEqual(["write"]);
    const { authorization = "", "x-team": team } = server.lastCall();
    expect(decodeJwt(authorization.slice(7))).toMatchObject({
      client_id: NATIVE_CLIENT_ID,
      scope: "read write",
    });
    expect(team).toBe("blue");
  });

  it("signs in and refreshes as a client that has a secret", async () => {
    const { server, grants, home, env } = await setUp();
    const { clientId, clientSecret: SECRET } = CONFIDENTIAL_CLIENT;
    const args = ["--url", server.url, "--client-id", clientId, "--client-secret-env", "SECRET"];
    const client = await connectWrap(args, { era: 2025, home, env: { ...env, SECRET } });
    await client.callTool(READ);
    server.rejectTokens();
    expect(textOf(await client.callTool(READ))).toBe("read done");
    expect(grants()).toEqual(["grant:authorization_code", "grant:refresh_token"]);
  });

  it("is put in front of a server that wants a sign-in, if its issuer lets clients register", async () => {
    const { issuer, server } = await setUp();
    const file = join(scratch(), "mcp.json");
    writeFileSync(file, JSON.stringify({ mcpServers: { hosted: { url: server.url } } }));
    expect((await runCli(["init", file, "--wrap", "--yes", "--trust-config"])).status).toBe(0);
    expect(readFileSync(file, "utf8")).toContain("--url-env");
    expect(issuer.requests).not.toContain("/reg");
  });

  it("logs the address where no browser opens, writes nothing to stdout, and ends with its client", async () => {
    const { issuer, server, home } = await setUp();
    const { child, output } = spawnCli(["wrap", "--url", server.url], {
      home,
      env: { BROWSER: join(home, "none") },
    });
    const params = {
      protocolVersion: "2025-11-25",
      capabilities: {},
      clientInfo: { name: "test", version: "1" },
    };
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`);
    await expect.poll(() => output.stderr).toContain(`${issuer.url}/auth?`);
    expect(output.stdout).toBe("");
    child.stdin.end();
    expect(await once(child, "exit")).toEqual([0, null]);
  });
});
