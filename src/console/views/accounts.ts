import { matchesAny } from "../../auth/inbound/access.js";
import type { Accounts } from "../../auth/outbound/accounts/accounts.js";
import { beginConnecting, disconnect } from "../../auth/outbound/accounts/connect.js";
import { accountsAt, connectorOf, logFailure } from "../accounts.js";
import { empty, form, time } from "../components.js";
import type { Notice, PageContext, View } from "../context.js";
import { type Content, html, named } from "../html.js";
import { noticeOf } from "../layout.js";

export const accounts: View = {
  path: "accounts",
  title: "My accounts",
  about:
    "Your own accounts at hosted servers. Their tokens are stored encrypted, and used only for your calls.",
  icon: html`<circle cx="12" cy="8" r="4"/><path d="M4.5 20.5a7.5 7.5 0 0 1 15 0"/>`,
  isFor: ({ config, host }) =>
    host === "serve" &&
    Object.values(config.servers).some(({ credentials }) => credentials?.type === "oauth"),

  async show(context) {
    const problem = linkProblem(context);
    if (problem) return noticeOf(problem);
    const only = accountsAt(context, context.query.get("server") ?? "");
    const all = Object.keys(context.config.servers).flatMap((name) => accountsAt(context, name) ?? []);
    const cards = await Promise.all((only ? [only] : all).map((server) => card(context, server)));
    return cards.some(Boolean)
      ? cards
      : empty("No account to connect", "No server that you may use needs one.");
  },

  async submit(context, fields) {
    const server = accountsAt(context, fields.get("server") ?? "");
    if (!server) return { tone: "bad", text: "That server takes no account of yours." };
    if (fields.has("disconnect"))
      return disconnected(server, await disconnect(server, context.viewer.principal));
    if (linkProblem(context) || !mayConnect(context, server))
      return { tone: "bad", text: "Nothing was connected." };
    return beginConnecting(server, connectorOf(context.viewer)).catch((error) => {
      logFailure(context, server, error);
      const text = `The sign-in at ${server.name} could not be started. Try again, or ask the operator: the log says why.`;
      return { tone: "bad", text };
    });
  },
};

function linkProblem(context: PageContext): Notice | undefined {
  const { query, viewer } = context;
  const link = query.get("link");
  if (link === null) return undefined;
  const verdict = accountsAt(context, query.get("server") ?? "")?.judgeLink(viewer.principal, link);
  if (verdict === "valid") return undefined;
  const text =
    verdict === "expired"
      ? 'This link has expired. Ask your agent for a new one, or choose "My accounts" in the menu.'
      : `This link was not made for ${viewer.name}, who is signed in here, or it was not copied whole. ` +
        "If your own agent gave it to you, sign out, open it again, and sign in as the user that your agent runs as.";
  return { tone: "bad", text };
}

/** A link proves that the gateway let the user in, though a sign-in by code may know none of their groups. */
function mayConnect({ config, viewer, query }: PageContext, { name }: Accounts): boolean {
  const allow = config.servers[name]?.allow;
  return !allow || matchesAny(allow, viewer.principal) || (query.has("link") && query.get("server") === name);
}

function disconnected({ name }: Accounts, outcome: { revoked: boolean } | undefined): Notice {
  if (!outcome) return { tone: "good", text: `No account at ${name} is connected.` };
  const text = outcome.revoked
    ? `Disconnected from ${name}, and revoked at its issuer.`
    : `Disconnected from ${name}. Its issuer did not revoke the access, so remove handleguard in your settings there too.`;
  return { tone: "good", text };
}

async function card(context: PageContext, server: Accounts): Promise<Content> {
  const { viewer } = context;
  const account = await server.stored(viewer.principal).read();
  const canConnect = mayConnect(context, server);
  if (!account && !canConnect) return undefined;
  const isConnected = server.isUsable(account?.id);
  const isNeeded = !isConnected || account?.stepUp !== undefined;
  const scope = account?.tokens.scope ?? account?.scope;
  const buttons = html`<div class="row">
    ${canConnect && html`<button class="${isNeeded && "primary"}">${isConnected ? "Connect again" : "Connect"}</button>`}
    ${account && html`<button class="danger" name="disconnect" value="yes">Disconnect</button>`}
  </div>`;
  return html`<section class="card padded stack">
    <div class="row">
      <h2>${server.name}</h2>
      ${
        account && isConnected
          ? html`<span class="tag good">Connected ${time(account.connectedAt)}</span>`
          : html`<span class="tag warn">Not connected</span>`
      }
    </div>
    <p>Every agent that runs as <strong>${named(viewer.name)}</strong> ${isConnected ? "acts" : "will act"} with
      this account at ${new URL(server.server.url).host}.${!isConnected && " If that is not you, do not connect."}</p>
    ${isConnected && scope && html`<p class="hint">Access: ${named(scope)}</p>`}
    ${isConnected && account?.stepUp && html`<p>It needs more access: ${named(account.stepUp)}. Connect again to grant that.</p>`}
    ${account && !isConnected && html`<p class="hint">Your earlier sign-in is not used, since the server's address or client has changed.</p>`}
    ${form(context, { server: server.name }, buttons)}
  </section>`;
}
