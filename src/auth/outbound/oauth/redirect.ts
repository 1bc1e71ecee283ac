import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { MINUTE } from "../../../core/duration.js";
import { randomId } from "../../../core/keys/random.js";
import { withoutOwnVariables } from "../../../store/home.js";
import type { Vault } from "../../../store/vault.js";

const PATIENCE_MS = 5 * MINUTE;
/** A client that was registered by hand needs a redirect URI that is known beforehand. */
const REGISTERED_PORT = 8788;
export const REDIRECT_PATH = "/callback";

export interface RedirectOptions {
  vault: Vault;
  /** The address of `handleguard console`, while it runs. */
  findConsole?(): Promise<string | undefined>;
}

const OPENERS: Partial<Record<NodeJS.Platform, [string, ...string[]]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

/**
 * Waits on loopback for the browser to come back from the issuer. If the local console has the registered port, it
 * sends the browser on. If another program has it, the redirect URI names another port.
 */
export async function listenForRedirect(isRegistered: boolean, { vault, findConsole }: RedirectOptions) {
  const state = randomId();
  const server = createServer((request, response) => {
    const [path, query] = (request.url ?? "").split(/\?(.*)/);
    const answer = new URLSearchParams(query);
    response.setHeader("content-type", "text/plain; charset=utf-8").setHeader("connection", "close");
    // Any page can make a browser ask for this address. Only the issuer has seen the state.
    if (path !== REDIRECT_PATH || answer.get("state") !== state) {
      response.writeHead(400).end("This is not the sign-in that handleguard is waiting for.");
      return;
    }
    const outcome = answer.has("code") ? "handleguard has the issuer's answer" : "The sign-in was refused";
    response.once("close", () => server.emit("answer", answer)).end(`${outcome}. You can close this tab.`);
  });
  const listen = (on: number) => once(server.listen(on, "127.0.0.1"), "listening");
  const consoleUrl = isRegistered ? await findConsole?.() : undefined;
  const urlAt = (port: number) => `http://127.0.0.1:${port}${REDIRECT_PATH}`;
  await listen(isRegistered ? REGISTERED_PORT : 0).catch(() => listen(0));
  const own = urlAt((server.address() as AddressInfo).port);
  const registered = urlAt(REGISTERED_PORT);
  const viaConsole =
    own !== registered && consoleUrl && new URL(REDIRECT_PATH, consoleUrl).href === registered;
  if (viaConsole) {
    const key = waitingKey(vault, state);
    await vault.transact({ write: [{ key, value: vault.seal(key, own), ttlMs: PATIENCE_MS }] });
  }

  return {
    state,
    url: viaConsole ? registered : own,
    /** Call it before the browser opens. */
    async answer(): Promise<URLSearchParams> {
      const [answer] = await once(server, "answer", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(
        () => {
          throw new Error("Nobody finished signing in within five minutes.");
        },
      );
      return answer;
    },
    close: () => server.close().closeAllConnections(),
  };
}

/** For the local console: where the process listens that waits for this answer, if one does. */
export async function waitingAt(vault: Vault, answer: URLSearchParams): Promise<string | undefined> {
  const key = waitingKey(vault, answer.get("state") ?? "");
  const [sealed] = (await vault.transact({ read: [key] })).values;
  return sealed ? vault.unseal<string>(key, sealed) : undefined;
}

function waitingKey(vault: Vault, state: string): string {
  return `oauth/redirect/${vault.hashOnce("oauth redirect", state)}`;
}

/** Opens `url` with the program that `BROWSER` names, or else the platform's. No shell sees the URL. */
export function openBrowser(url: URL): void {
  const env = withoutOwnVariables(process.env);
  const [command, ...args] = env.BROWSER ? [env.BROWSER] : (OPENERS[process.platform] ?? ["xdg-open"]);
  spawn(command, [...args, url.href], { env, stdio: "ignore", detached: true })
    // The address is in the log too, for a machine without a browser.
    .on("error", () => {})
    .unref();
}
