import { loadConfig } from "../../app/config/load.js";
import { type Config, serverPolicyOf, serverSchema } from "../../app/config/schema.js";
import { orPlaceholders } from "../../app/config/variables.js";
import { type ClassedTool, classTools, isOpen, resultsOf, whyClassed } from "../../app/operator/tools.js";
import { PinChanges } from "../../guard/catalog/changes.js";
import { empty, table } from "../components.js";
import type { PageContext, View } from "../context.js";
import { type Content, html, named } from "../html.js";
import { searchForm, searchOf } from "../search.js";

const MAX_SHOWN = 300;

export const tools: View = {
  path: "tools",
  title: "Tools",
  about:
    "How the gate classes each tool that has been pinned, and why. A call's arguments can change its effect.",
  icon: html`<path d="M3.5 9h17v10.5h-17zM9 9V5.5h6V9M3.5 14h17M9 12.5v3M15 12.5v3"/>`,
  isFor: ({ viewer }) => viewer.isOperator,

  async show(context) {
    const { state, host } = context;
    const config = withAllServers(context);
    const { text, matches } = await searchOf(context);
    const pinned = [...(await new PinChanges(state.vault, state.audit).pinned())];
    const sections: Content[] = [];
    for (const [server, pins] of pinned.sort(([a], [b]) => a.localeCompare(b))) {
      const settings = Object.hasOwn(config.servers, server) ? config.servers[server] : undefined;
      // The store may also hold the pins of servers that this gateway does not serve.
      if (!settings && host === "serve") continue;
      const definitions = pins.all().flatMap(({ type, value }) => (type === "tool" ? [value] : []));
      const policy = serverPolicyOf(server, settings ?? serverSchema.parse({}));
      const classed = await classTools(policy, definitions, config.gate === "strict");
      const found = classed.filter((tool) => matches(server, tool.name, shownEffect(tool), whyClassed(tool)));
      if (found.length > 0) sections.push(section(server, found, !!settings));
    }
    const nothing = text
      ? empty("No such tool", "No server, name, effect or reason has those words.")
      : empty("No tools yet", "A server's tools appear here once a client has listed them.");
    return [searchForm(context, "Server, tool, effect or reason"), sections.length > 0 ? sections : nothing];
  },
};

/** By itself, the console loads few of the servers, so that it starts without their secrets. */
function withAllServers({ config, host }: PageContext): Config {
  if (host === "serve" || !config.file) return config;
  return loadConfig(config.file, { env: orPlaceholders(process.env) }).config;
}

const shownEffect = (tool: ClassedTool) => (isOpen(tool) ? "varies" : tool.effect);

function section(server: string, classed: ClassedTool[], isConfigured: boolean): Content {
  const rows = classed
    .sort((a, b) => a.name.localeCompare(b.name))
    .slice(0, MAX_SHOWN)
    .map((tool) => [
      html`<code class="tool">${tool.name}</code>`,
      html`<span class="effect ${shownEffect(tool)}">${shownEffect(tool)}</span>`,
      resultsOf(tool) || "–",
      whyClassed(tool),
    ]);
  return html`<section class="classes">
    <h2>${named(server)}</h2>
    ${!isConfigured && html`<p class="hint">Shown without rules. If it has any, start the console with their <code>--config</code>.</p>`}
    ${table(["Tool", "Effect", "Results", "Why"], rows)}
    ${classed.length > MAX_SHOWN && html`<p class="hint">${classed.length - MAX_SHOWN} more tools follow. Search for them.</p>`}
  </section>`;
}
