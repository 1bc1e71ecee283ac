import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { generateKey } from "../../src/core/keys/keyring.js";
import { freePort } from "../../test/support/databases.js";

const here = (file: string) => join(import.meta.dirname, file);
const TSX = ["--import", import.meta.resolve("tsx")];
const STDIO_SERVER = [process.execPath, ...TSX, here("server.ts")];
const AUDIENCE = "bench";
/** Each contestant is idle during the others' rounds, and V8 would then throw its optimised code away. */
const STAY_COMPILED = "--no-memory-reducer";

/** A process that is measured, and how to call it. */
export interface Contestant {
  name: string;
  url: string;
  era: 2025 | 2026;
  child: ChildProcess;
  /** Goes before each tool's name. */
  prefix?: string;
  /** handleguard's state folder. */
  home?: string;
}

const cleanups: (() => unknown)[] = [];
export function atClear(cleanup: () => unknown): void {
  cleanups.push(cleanup);
}

export async function clearStage(): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "handleguard-bench-"));
  atClear(() => rmSync(folder, { recursive: true }));
  return folder;
}

async function launch(name: string, era: 2025 | 2026, args: (port: number) => string[], env = {}) {
  const port = await freePort();
  const home = scratchFolder();
  const child = spawn(process.execPath, [STAY_COMPILED, "--import", here("meter.mjs"), ...args(port)], {
    env: { PATH: process.env.PATH, HOME: home, ...env },
    stdio: ["pipe", "ignore", "inherit", "ipc"],
  });
  atClear(() => child.kill() && once(child, "exit"));
  const url = `http://127.0.0.1:${port}/mcp`;
  while (!(await fetch(url).then(Boolean, () => false))) {
    if (child.exitCode !== null) throw new Error(`${name} did not start.`);
    await sleep(100);
  }
  return { name, url, era, child };
}

export function startServer(): Promise<Contestant> {
  return launch("the server, directly", 2026, (port) => [...TSX, here("server.ts"), `${port}`]);
}

export function startScript(file: string): Promise<Contestant> {
  return launch(file, 2026, (port) => [here(file), `${port}`]);
}

export function startBareProxy(server: Contestant, client: "node:http" | "undici"): Promise<Contestant> {
  const args = (port: number) => [here("bare-proxy.mjs"), client, `${port}`, new URL(server.url).port];
  return launch(`bare proxy, ${client}`, 2026, args);
}

export function startPeers(): Promise<Contestant[]> {
  const program = (name: string) => here(`peers/node_modules/.bin/${name}`);
  const words = (text: string) => text.split(" ");
  return Promise.all([
    launch("mcp-proxy", 2025, (port) => [
      program("mcp-proxy"),
      ...words(`--host 127.0.0.1 --port ${port} --server stream --no-eventStore --`),
      ...STDIO_SERVER,
    ]),
    launch("supergateway", 2025, (port) => [
      program("supergateway"),
      ...words(`--port ${port} --outputTransport streamableHttp --stateful --logLevel none --stdio`),
      STDIO_SERVER.map((word) => `"${word}"`).join(" "),
    ]),
  ]);
}

/** Signs RS256 tokens, and publishes its key as an issuer does. */
export async function startIssuer() {
  const { privateKey, publicKey } = await generateKeyPair("RS256");
  const keys = [await exportJWK(publicKey)];
  const http = createServer((_request, response) => {
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ issuer: url, jwks_uri: `${url}/keys`, keys }));
  });
  await once(http.listen(0, "127.0.0.1").unref(), "listening");
  const url: string = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  const tokenFor = (sub: string) =>
    new SignJWT({ iss: url, sub, aud: AUDIENCE })
      .setProtectedHeader({ alg: "RS256" })
      .setExpirationTime("2h")
      .sign(privateKey);
  return { url, tokenFor };
}

export interface GuardSetup {
  issuer: string;
  /** Without one, it runs the stdio server. */
  server?: Contestant;
  /** One stdio process for all users. */
  shared?: boolean;
  store?: string;
  nodeFlags?: string[];
  /** The rules for the shop's handles, and more servers. */
  basket?: object;
  servers?: Record<string, object>;
}

/** `serve` with its defaults: the traced gate, the detector, pins and the audit trail. */
export async function startGuard(name: string, setup: GuardSetup): Promise<Contestant> {
  const { issuer, server, shared, store, nodeFlags = [] } = setup;
  const home = scratchFolder();
  const folder = scratchFolder();
  const basket = setup.basket ?? {
    mint: { tool: "create_basket", field: "basket_id" },
    argument: "basket_id",
  };
  const where = server ? { url: server.url } : { command: STDIO_SERVER, shared };
  const shop = { ...where, audience: AUDIENCE, handles: { basket } };
  const others = Object.entries(setup.servers ?? {}).map(([key, entry]) => [
    key,
    { ...entry, audience: AUDIENCE },
  ]);
  // Checked on every call, and never reached.
  const limits = { rate: 1_000_000 };
  const args = (listen: number) => {
    const file = join(folder, "handleguard.yaml");
    writeFileSync(
      file,
      JSON.stringify({
        listen,
        store,
        auth: { issuer },
        limits,
        servers: { ...Object.fromEntries(others), shop },
      }),
    );
    return [...nodeFlags, here("../../dist/cli/main.js"), "serve", "--config", file];
  };
  const env = { HANDLEGUARD_HOME: home, HANDLEGUARD_KEYS: generateKey() };
  const guard = await launch(name, server ? 2026 : 2025, args, env);
  return { ...guard, url: guard.url.replace("/mcp", "/shop/mcp"), home };
}
