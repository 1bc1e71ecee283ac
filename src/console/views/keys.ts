import type { UserKeySettings } from "../../app/config/user-key.js";
import { matchesAny } from "../../auth/inbound/access.js";
import { UserKeys, withoutScheme } from "../../auth/outbound/user-keys.js";
import { empty, form, time } from "../components.js";
import type { PageContext, View } from "../context.js";
import { type Html, html } from "../html.js";

/** What fits in a header and in a variable. */
const KEY = /^[ -~]{1,4096}$/;

export const keys: View = {
  path: "keys",
  title: "My keys",
  about:
    "Your own API keys. Each is stored encrypted, is used only for your calls, and is never shown again.",
  icon: html`<circle cx="8" cy="15.5" r="4.5"/><path d="M11.3 12.2 20 3.5M16.5 7l3 3"/>`,

  async show(context) {
    const cards = await Promise.all(
      [...serversFor(context)].map(([name, settings]) => card(context, name, settings)),
    );
    return cards.length > 0
      ? cards
      : empty(
          "No server needs a key of yours",
          html`A server asks for one with <code>userKey</code> in the configuration.`,
        );
  },

  async submit(context, fields) {
    const {
      state,
      viewer: { principal, owner },
    } = context;
    const server = fields.get("server") ?? "";
    const settings = serversFor(context).get(server);
    if (!settings) return { tone: "bad", text: "That server takes no key of yours." };
    const saved = new UserKeys(state.vault, server);
    const about = { user: principal.subject, owner, server };
    if (fields.has("remove")) {
      await saved.remove(principal);
      state.audit.record({ event: "key.removed", ...about });
      return { tone: "good", text: `Removed your key for ${server}.` };
    }
    const key = keyIn(fields.get("key") ?? "", settings);
    if (!KEY.test(key))
      return {
        tone: "bad",
        text: "Nothing was saved. A key is one line of up to 4096 plain ASCII characters: copy it again.",
      };
    await saved.save(principal, key);
    state.audit.record({ event: "key.set", ...about });
    return { tone: "good", text: `Saved. Your next call to ${server} uses it.` };
  },
};

/** People paste what the server's manual shows: a header line, perhaps in curl's quotes, or a variable's assignment. */
function keyIn(pasted: string, { header, scheme, env }: UserKeySettings): string {
  const line = unquoted(pasted.replace(/^\s*(?:-H|--header|export)\s+/, ""));
  const [, name, value = ""] = (header ? /^([^\s:]+)\s*:(.*)$/s : /^(\w+)=(.*)$/s).exec(line) ?? [];
  const isNamed = name?.toLowerCase() === (header ?? env)?.toLowerCase();
  return withoutScheme(isNamed ? unquoted(value) : line, scheme);
}

function unquoted(text: string): string {
  return text
    .trim()
    .replace(/^(["'`])(.*)\1$/s, "$2")
    .trim();
}

function serversFor({ config, viewer, host }: PageContext): Map<string, UserKeySettings> {
  const servers = Object.entries(config.servers).flatMap(([name, { userKey, allow }]) => {
    // `wrap` has one user, and pays no heed to `allow`.
    const mayUse = host === "console" || !allow || matchesAny(allow, viewer.principal);
    return userKey && mayUse ? [[name, userKey] as const] : [];
  });
  return new Map(servers);
}

async function card(context: PageContext, server: string, { env, help }: UserKeySettings): Promise<Html> {
  const savedAt = await new UserKeys(context.state.vault, server).savedAt(context.viewer.principal);
  const fields = html`<div class="row">
    <input class="grow" type="password" name="key" required autocomplete="off" aria-label="Key for ${server}"
      placeholder="${savedAt ? "Paste a new key" : "Paste your key"}">
    <button class="${!savedAt && "primary"}">${savedAt ? "Replace" : "Save"}</button>
    ${savedAt && html`<button class="danger" name="remove" value="yes" formnovalidate>Remove</button>`}
  </div>`;
  return html`<section class="card padded stack">
    <div class="row">
      <h2>${server}</h2>
      ${savedAt ? html`<span class="tag good">Saved ${time(savedAt)}</span>` : html`<span class="tag warn">Needed</span>`}
    </div>
    ${help && html`<p>${help}</p>`}
    ${form(context, { server }, fields)}
    ${env && savedAt && html`<p class="hint">A change restarts your process of this server, which loses the state that it holds.</p>`}
  </section>`;
}
