// The manual gives port 8788 both to the local console and to the redirect URI of `wrap --client-id`.
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, type TestContext, test, vi } from "vitest";
import { browserProgram } from "../../auth/browser-program.js";
import { startHostedServer } from "../../auth/hosted-server.js";
import { atEnd, end, runCli, scratch, spawnCli, writeConfig } from "../../support/cli.js";
import { connectWrap, textOf } from "../../support/clients.js";
import { startAccountIssuer } from "../accounts.js";

async function holdPort({ skip }: TestContext) {
  const holder = createServer().listen(8788, "127.0.0.1");
  await once(holder, "listening").catch(() => skip("Another program has port 8788."));
  return holder;
}

async function startConsole(home: string): Promise<string> {
  const { child, output } = spawnCli(["console", "--json"], { home });
  onTestFinished(() => end(child, "SIGTERM"));
  await vi.waitUntil(() => output.stdout, 20_000);
  return JSON.parse(output.stdout).url;
}

test.skipIf(process.platform === "win32")(
  "`wrap` signs in with its registered redirect URI while the console runs",
  async (context) => {
    await once((await holdPort(context)).close(), "close");
    const home = scratch();
    expect(await startConsole(home)).toBe("http://127.0.0.1:8788/console");
    // A web application's redirect URI must match in its port too.
    const client = {
      client_id: "exact",
      client_secret: "its-own",
      redirect_uris: ["http://127.0.0.1:8788/callback"],
    };
    const issuer = await startAccountIssuer({ more: { clients: [client] } });
    const server = await startHostedServer({ issuer: issuer.url });
    atEnd(server.close);
    const credentials = { type: "oauth", clientId: client.client_id, clientSecret: client.client_secret };
    const config = writeConfig({ servers: { notes: { url: server.url, credentials } } });
    const agent = await connectWrap(["--config", config], {
      era: 2025,
      home,
      env: { BROWSER: browserProgram() },
    });
    expect(textOf(await agent.callTool({ name: "read" }))).toBe("read done");

    expect(await runCli(["console"], { home })).toMatchObject({
      stderr: expect.stringContaining("Port 8788 cannot be used"),
    });
  },
);

test("the console takes another port while something else waits on its own", async (context) => {
  const holder = await holdPort(context);
  onTestFinished(() => void holder.close());
  const url = await startConsole(scratch());
  expect(new URL(url).port).not.toBe("8788");
  expect((await fetch(`${url}/sign-in`)).status).toBe(200);
});
