import { isObject, type Json, type JsonObject, objectOf, stringOf } from "../../core/json.js";
import { type Invocation, isRequest, isResponse, type Message, type Reply } from "../../core/message.js";
import { type Catalog, metaOf, withMeta } from "../../core/protocol.js";
import { REFUSAL_KEY } from "../../core/refusal.js";
import { withMintTool } from "../../handles/lifetime.js";
import type { Endpoint } from "../endpoint.js";
import type { Peer } from "../peer.js";
import {
  looksShortened,
  prefixOf,
  qualifiedId,
  qualifiedName,
  qualifiedUri,
  splitName,
  splitUri,
} from "./names.js";

/** Where a message has a name, an id or a URI. A list stands for each of its items. */
type Places = { [key: string]: Places | Kind };
type Kind = "name" | "id" | "uri" | "link";
type Spelling = Record<Kind, (text: string) => string>;

const META_PLACES: Places = {
  "io.modelcontextprotocol/related-task": { taskId: "id" },
  ui: { resourceUri: "uri" },
  "ui/resourceUri": "uri",
  "openai/outputTemplate": "uri",
};
const ANYWHERE: Places = { _meta: META_PLACES };
const CONTENT: Places = { uri: "link", resource: { uri: "uri" } };
const TOOL_RESULT: Places = { ...ANYWHERE, content: CONTENT };
const TASK: Places = { ...ANYWHERE, taskId: "id", result: TOOL_RESULT };
const RESOURCE: Places = { ...ANYWHERE, uri: "uri" };
const FILTER: Places = { notifications: { resourceSubscriptions: "uri", taskIds: "id" } };

const IN_PARAMS = new Map<string, Places>([
  ["resources/read", RESOURCE],
  ["resources/subscribe", RESOURCE],
  ["resources/unsubscribe", RESOURCE],
  ["completion/complete", { ref: { uri: "uri" } }],
  ["subscriptions/listen", FILTER],
  ["notifications/subscriptions/acknowledged", FILTER],
  ["notifications/resources/updated", RESOURCE],
  ["notifications/cancelled", { requestId: "id" }],
]);
const IN_RESULTS = new Map<string, Places>([
  ["tools/list", { tools: { ...ANYWHERE, name: "name" } }],
  ["tools/call", { ...TOOL_RESULT, taskId: "id", task: TASK }],
  ["prompts/list", { prompts: { name: "name" } }],
  ["prompts/get", { messages: { content: CONTENT } }],
  ["resources/list", { resources: RESOURCE }],
  ["resources/templates/list", { resourceTemplates: { uriTemplate: "uri" } }],
  ["resources/read", { contents: RESOURCE }],
  ["tasks/list", { tasks: TASK }],
  ["tasks/result", TOOL_RESULT],
]);
const ABOUT_TASK = /^(?:notifications\/)?tasks\b/;

function ownSpelling(prefix: string, server: string): Spelling {
  const from = (split: typeof splitName) => (text: string) => {
    const parts = split(text);
    return parts?.prefix === prefix || parts?.prefix === server ? parts.own : text;
  };
  return { name: from(splitName), id: from(splitName), uri: from(splitUri), link: from(splitUri) };
}

/** For each copy of a list, its names by their short forms. */
const shortForms = new WeakMap<Catalog, Map<string, string>>();

/**
 * Translates between one server's own names and those at `/mcp`. It stands outside the guard, which sees the same
 * call as on the server's own path. A message with nothing to translate stays the very object that it was.
 */
export class Namespace {
  readonly prefix: string;
  readonly #own: Spelling;
  readonly #qualified: Spelling;

  constructor(private readonly endpoint: Endpoint) {
    const prefix = prefixOf(endpoint.policy.name);
    this.prefix = prefix;
    this.#own = ownSpelling(prefix, endpoint.policy.name);
    this.#qualified = {
      name: (name) => qualifiedName(prefix, name),
      id: (id) => qualifiedId(prefix, id),
      uri: (uri) => qualifiedUri(prefix, uri),
      // The specification has clients fetch these from the web by themselves.
      link: (uri) => (/^https?:\/\//i.test(uri) ? uri : qualifiedUri(prefix, uri)),
    };
  }

  /** A client's request or notification, as the server's own path would get it. */
  async inward<T extends Invocation>(message: T, peer: Peer): Promise<T> {
    const { method } = message;
    // This one names the client's own request.
    if (!message.params || method === "notifications/cancelled") return message;
    let params = respelled(message.params, placesInParams(method), this.#own);
    if (method === "tools/call" || method === "prompts/get") {
      const name = await this.#ownName(method === "tools/call" ? "tools" : "prompts", params.name, peer);
      params = { ...params, name };
      if (params.arguments) params.arguments = this.#withOwnUris(params.arguments);
    }
    const { ref } = params;
    if (method === "completion/complete" && isObject(ref) && ref.type !== "ref/resource")
      params = { ...params, ref: { ...ref, name: await this.#ownName("prompts", ref.name, peer) } };
    return { ...message, params };
  }

  /** A client's answer to a request that `outward` has passed. */
  inwardAnswer<T extends Message>(answer: T): T {
    return respelled(answer as JsonObject, { id: "id", result: ANYWHERE }, this.#own) as T;
  }

  /** A request or notification for the client. A request's id names the server, so that its answer finds it. */
  outward(message: Message): Message {
    if (isResponse(message)) return message;
    const params =
      message.params && respelled(message.params, placesInParams(message.method), this.#qualified);
    return { ...message, params, ...(isRequest(message) && { id: this.#qualified.id(String(message.id)) }) };
  }

  outwardReply(method: string, reply: Reply): Reply {
    if (reply.error) {
      const { message, data } = reply.error;
      const renamed = this.#mintToolOf(data);
      if (!renamed) return reply;
      return { error: { ...reply.error, message: renamed.inText(message), data: renamed.details } };
    }
    const places = IN_RESULTS.get(method) ?? (ABOUT_TASK.test(method) ? TASK : ANYWHERE);
    const result = respelled(reply.result, places, this.#qualified);
    const renamed = result.isError && this.#mintToolOf(metaOf(result)[REFUSAL_KEY]);
    if (!renamed) return result === reply.result ? reply : { result };
    const inText = { ...this.#qualified, name: renamed.inText };
    const refusal = respelled(result, { content: { text: "name" } }, inText);
    return { result: withMeta(refusal, { [REFUSAL_KEY]: renamed.details }) };
  }

  /** A refusal may say which tool gives a new handle. */
  #mintToolOf(details: Json | undefined) {
    const { mintWith } = objectOf(details);
    if (typeof mintWith !== "string") return undefined;
    const shown = this.#qualified.name(mintWith);
    return {
      details: { ...objectOf(details), mintWith: shown },
      inText: (text: string) => withMintTool(text, mintWith, shown),
    };
  }

  /** A short form is looked up in the guard's own copy of the list, so the client need not have listed here. */
  async #ownName(list: "tools" | "prompts", qualified: Json | undefined, peer: Peer): Promise<string> {
    const name = this.#own.name(stringOf(qualified));
    if (!looksShortened(name)) return name;
    const { catalog, query } = this.endpoint.serverFor({ peer });
    // The call itself reports a server that cannot be asked.
    const listed = await (list === "tools" ? catalog : catalog.prompts).get(query).catch(() => undefined);
    if (!listed) return name;
    if (!shortForms.has(listed))
      shortForms.set(listed, new Map([...listed.keys()].map((own) => [this.#qualified.name(own), own])));
    return shortForms.get(listed)?.get(qualifiedId(this.prefix, name)) ?? name;
  }

  /** A model passes on the links that it was given. Only an argument that is one as a whole is changed. */
  #withOwnUris(value: Json): Json {
    if (typeof value === "string") {
      const own = this.#own.uri(value);
      return own !== value && /^[a-z][\w+.-]*:\S*$/i.test(own) ? own : value;
    }
    if (Array.isArray(value)) return mapped(value, (item) => this.#withOwnUris(item));
    let changed = value;
    for (const key of isObject(value) ? Object.keys(value) : []) {
      const child = (value as JsonObject)[key] as Json;
      const own = this.#withOwnUris(child);
      if (own !== child) changed = { ...(changed as JsonObject), [key]: own };
    }
    return changed;
  }
}

function placesInParams(method: string): Places {
  return IN_PARAMS.get(method) ?? (ABOUT_TASK.test(method) ? TASK : ANYWHERE);
}

/** Copies only what changes. */
function respelled(holder: JsonObject, places: Places, spelling: Spelling): JsonObject {
  let changed = holder;
  for (const key in places) {
    const value = holder[key];
    if (value === undefined) continue;
    const place = places[key] as Places | Kind;
    const respell = (item: Json): Json => {
      if (typeof place === "string") return typeof item === "string" ? spelling[place](item) : item;
      return isObject(item) ? respelled(item, place, spelling) : item;
    };
    const next = Array.isArray(value) ? mapped(value, respell) : respell(value);
    if (next !== value) changed = { ...changed, [key]: next };
  }
  return changed;
}

function mapped(items: Json[], change: (item: Json) => Json): Json[] {
  const changed = items.map(change);
  return changed.every((item, at) => item === items[at]) ? items : changed;
}
