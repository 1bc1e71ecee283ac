import { dirname, relative } from "node:path";
import { ConfigError, parseConfig } from "../config/load.js";
import { messageOf } from "../events/log.js";
import { fetchCatalog, readCatalog } from "../scan/targets/catalog.js";
import { endpointOf, type ServerEntry } from "../scan/targets/clients.js";
import { connect, type Endpoint, explainFailure } from "../scan/targets/connect.js";
import type { JsonObject } from "../wire/json.js";
import { type ClientConfig, unguardedIn } from "./clients.js";
import { literal, type NewServer, serversIn, withServers } from "./config-text.js";
import { editEntry } from "./edit-entry.js";
import { type Rewrite, readIfThere } from "./files.js";
import { type Proposal, propose, proposeUnseen } from "./propose.js";
import {
  isGuarded,
  type Launcher,
  obstacleIn,
  summaryOf,
  withoutWrap,
  withWrap,
  wordsOf,
  wrapOptionsOf,
} from "./wrapping.js";

/** All that `init` would do. Making one writes nothing. */
export interface Plan {
  /** Entries for the configuration. */
  servers: NewServer[];
  /** Entries of clients' configs, each as one line before and after. */
  edits: { file: string; entry: string; before: string; after: string }[];
  skipped: { file: string; entry: string; reason: string }[];
  notes: string[];
  /** The configuration comes first, so that no client is left naming a file that is not there. */
  rewrites: Rewrite[];
}

export interface PlanOptions {
  /** The configuration, as an absolute path. */
  file: string;
  timeout?: number;
}

const emptyPlan = (): Plan => ({ servers: [], edits: [], skipped: [], notes: [], rewrites: [] });
const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

export async function planServer(
  endpoint: Endpoint,
  options: PlanOptions & { name?: string },
): Promise<Plan> {
  const plan = emptyPlan();
  const { existing, addTo } = openConfig(options.file);
  const words = "url" in endpoint ? [endpoint.url] : [endpoint.command, ...(endpoint.args ?? [])];
  const listed = Object.keys(existing).find((name) => {
    const { url, command } = existing[name] ?? {};
    return (options.name ?? name) === name && String(url ?? command) === String(words);
  });
  if (listed) return { ...plan, notes: [`${options.file} has this server already, as ${listed}.`] };
  if (options.name && Object.hasOwn(existing, options.name))
    throw new ConfigError(`${options.file} has another server named ${options.name}. Choose another --name.`);

  const connection = await connect(endpoint, options.timeout);
  const ownName = connection.client.getServerVersion()?.name ?? "";
  const { tools } = await readCatalog(connection).finally(connection.close);
  const proposal = propose(tools, false);
  const name = options.name ?? freeName(proposal.preset ?? ownName, existing);

  const settings: NewServer["settings"] = {};
  if ("url" in endpoint) {
    settings.url = literal(endpoint.url);
    const headers = Object.entries(endpoint.headers ?? {}).map(([key, value]) => {
      if (!/auth|key|token|cookie|secret|password/i.test(key)) return [key, literal(value)];
      const variable = `${name}_${key}`.toUpperCase().replace(/\W/g, "_").replace(/^\d/, "_$&");
      plan.notes.push(`The ${key} header is not written to the file. Set ${variable} to its value.`);
      return [key, `\${${variable}}`];
    });
    if (headers.length > 0) settings.headers = Object.fromEntries(headers);
  } else {
    settings.command = words.map(literal);
    settings.cwd = literal(relative(dirname(options.file), ".")) || ".";
    proposal.notes.unshift(
      "Under `serve` it gets only basics such as PATH. Name other variables under `env`.",
    );
  }
  plan.servers.push({ name, settings, ...proposal });
  return addTo(plan);
}

export interface ClientOptions extends PlanOptions {
  /** If given, the entries are wrapped. */
  launcher?: Launcher;
  /** Asked before an entry that may have come with a repository is started. */
  consent(entry: ServerEntry): Promise<boolean>;
  progress(text: string): void;
}

export async function planClients(configs: ClientConfig[], options: ClientOptions): Promise<Plan> {
  const plan = emptyPlan();
  const { existing, addTo } = openConfig(options.file);
  const wanted = new Map<ServerEntry, JsonObject>();

  for (const { file, own, entries } of configs) {
    for (const listed of entries) {
      const skip = (reason: string) => plan.skipped.push({ file, entry: listed.name, reason });
      const wrapped = wrapOptionsOf(listed.entry);
      const bare = wrapped?.config === options.file ? withoutWrap(listed.entry) : undefined;
      if (!bare && isGuarded(listed.entry)) {
        plan.notes.push(`${listed.name} in ${file} has a \`wrap\` of its own, and is left as it is.`);
        continue;
      }
      const server = { ...listed, entry: bare ?? listed.entry };
      const obstacle = obstacleIn(server.entry);
      if (obstacle) {
        skip(obstacle);
        continue;
      }

      const client = { file, entry: listed.path };
      const name = wrapped?.name ?? nameIn(existing, client) ?? freeName(listed.name, existing);
      if (!Object.hasOwn(existing, name)) {
        if (!own && !(await options.consent(server))) {
          skip(
            "It may have come with a repository, so it was not started. Pass --trust-config to allow that.",
          );
          continue;
        }
        options.progress(`Reading ${listed.name} from ${file}`);
        existing[name] = { client };
        const settings = { client: { file: literal(file), entry: listed.path.map(literal) } };
        plan.servers.push({ name, settings, ...(await proposeFor(server, options.timeout)) });
      }
      if (options.launcher) wanted.set(listed, withWrap(server.entry, options.launcher, name));
    }
  }

  addEdits(addTo(plan), configs, (listed) => wanted.get(listed));
  for (const { client, file, own, entries } of options.launcher ? configs : []) {
    if (entries.length > 0) plan.notes.push(unguardedIn(client));
    if (!plan.edits.some((edit) => edit.file === file)) continue;
    if (!own)
      plan.notes.push(`${file} gets paths of this machine. If it is in a repository, do not commit that.`);
    if (entries.some((listed) => wanted.has(listed) && listed.entry.headers))
      plan.notes.push(
        "Headers become arguments of wrap, which other users of this machine may see in a list of processes.",
      );
  }
  return { ...plan, notes: [...new Set(plan.notes)] };
}

export function planUndo(configs: ClientConfig[]): Plan {
  const plan = emptyPlan();
  addEdits(plan, configs, ({ entry }) => withoutWrap(entry));
  for (const { file, name, entry } of configs.flatMap(({ entries }) => entries)) {
    if (isGuarded(entry) && !withoutWrap(entry))
      plan.notes.push(`${name} in ${file} has a \`wrap\` that init did not write, and is left as it is.`);
  }
  return plan;
}

async function proposeFor(server: ServerEntry, timeout?: number): Promise<Proposal> {
  try {
    if (server.entry.disabled === true) throw new Error("It is switched off.");
    const endpoint = endpointOf(server);
    const inherited = "url" in endpoint ? {} : { env: { ...process.env, ...endpoint.env } };
    return propose((await fetchCatalog({ ...endpoint, ...inherited }, timeout)).tools, true);
  } catch (error) {
    // What a failing server wrote may hold its secrets, and this goes into a file.
    return proposeUnseen(wordsOf(server.entry), explainFailure(error).replace(/\.?( It wrote: .*)?$/, "."));
  }
}

function addEdits(
  plan: Plan,
  configs: ClientConfig[],
  change: (entry: ServerEntry) => JsonObject | undefined,
): void {
  for (const { file, entries } of configs) {
    const before = readIfThere(file) ?? "";
    const mark = before.startsWith("\uFEFF") ? "\uFEFF" : "";
    let text = before.slice(mark.length);
    for (const listed of entries) {
      const wanted = change(listed);
      try {
        const edited = wanted ? editEntry(text, listed.path, wanted) : text;
        if (!wanted || edited === text) continue;
        text = edited;
        plan.edits.push({
          file,
          entry: listed.name,
          before: summaryOf(listed.entry),
          after: summaryOf(wanted),
        });
      } catch (error) {
        throw new ConfigError(`${file}: ${messageOf(error)}`);
      }
    }
    if (mark + text !== before) plan.rewrites.push({ file, before, after: mark + text });
  }
}

function openConfig(file: string) {
  const before = readIfThere(file);
  const existing = before === undefined ? {} : serversIn(before, file);
  const addTo = (plan: Plan): Plan => {
    if (plan.servers.length === 0) return plan;
    const after = withServers(before, plan.servers, file);
    // A file that does not load would stop every server that is wrapped with it.
    const wants = (name: string) => plan.servers.some((server) => server.name === name);
    parseConfig(after.replace(/^\uFEFF/, ""), file, { wants, env: new Proxy({}, { get: () => "set" }) });
    plan.rewrites.push({ file, before, after });
    return plan;
  };
  return { existing, addTo };
}

/** The entry that is for this server: one that names it, or one of its name that does not say where it is. */
function nameIn(existing: Record<string, JsonObject>, client: { file: string; entry: string[] }) {
  const entries = Object.entries(existing);
  const isLoose = ([name, entry]: [string, JsonObject]) =>
    name === client.entry.at(-1) && !entry.url && !entry.command && !entry.client;
  return (entries.find(([, entry]) => same(entry.client, client)) ?? entries.find(isLoose))?.[0];
}

function freeName(wish: string, existing: object): string {
  const stem =
    wish
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[\W_]+|-+$/g, "")
      .slice(0, 56) || "server";
  let name = stem;
  for (let count = 2; Object.hasOwn(existing, name); count++) name = `${stem}-${count}`;
  return name;
}
