// The requests that `/mcp` puts to every server, and how their answers become one.
import { arrayOf, isObject, type JsonObject, objectOf, stringOf } from "../../core/json.js";
import { randomId } from "../../core/keys/random.js";
import {
  INVALID_PARAMS,
  type Invocation,
  METHOD_NOT_FOUND,
  type Reply,
  type Request,
  RpcError,
} from "../../core/message.js";
import { readAllPages } from "../../core/pagination.js";
import { LIST_CHANGES, LOG_LEVELS, META, metaOf, VERSION_2026, withMeta } from "../../core/protocol.js";
import { OWN_INFO, TASKS_EXTENSION } from "../bridge/envelope.js";
import type { ClientProfile } from "../peer.js";
import type { FanOut, Hearing, ServerAnswer } from "./fan-out.js";
import { prefixOf } from "./names.js";
import type { Stragglers } from "./stragglers.js";

export interface MergeContext extends Hearing {
  client: ClientProfile;
  fanOut: FanOut;
  stragglers: Stragglers;
  waitMs: number;
}

type Answers = (ServerAnswer & { server: string })[];

const LISTS = new Map([
  ["tools/list", "tools"],
  ["prompts/list", "prompts"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
  ["tasks/list", "tasks"],
]);
/** Offered whatever the servers say, since one that is down now may come with any of it. */
const CAPABILITIES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};
const TASKS_2025 = { list: {}, cancel: {}, requests: { tools: { call: {} } } };
const UI_EXTENSION = "io.modelcontextprotocol/ui";
const UNAVAILABLE_KEY = "handleguard/unavailable";

export async function mergedReply(request: Request, context: MergeContext): Promise<Reply> {
  const { method, params } = request;
  const is2025 = context.client.era === 2025;
  const list = LISTS.get(method);
  if (list && (is2025 || list !== "tasks")) return mergedList(request, list, context);
  if (method === (is2025 ? "initialize" : "server/discover"))
    return { result: greetingOf(await askAll(request, context), context.client) };
  if (is2025 && method === "logging/setLevel") {
    if (!LOG_LEVELS.includes(stringOf(params?.level)))
      throw new RpcError(INVALID_PARAMS, "Unknown log level.");
    await askAll(request, context);
    return { result: {} };
  }
  if (is2025 && method === "ping") return { result: {} };
  throw new RpcError(METHOD_NOT_FOUND, "Method not found. A server's own methods are at /<name>/mcp.");
}

/** A page has the next page of each server that has one. Its cursor holds theirs. */
async function mergedList(request: Request, list: string, context: MergeContext): Promise<Reply> {
  const cursors = request.params?.cursor ? cursorsIn(stringOf(request.params.cursor), context) : undefined;
  const nextPage = async ([server, cursor]: [string, string]) => ({
    ...(await askOne(server, request, context, { cursor })),
    server,
  });
  const answers: Answers = await (cursors
    ? Promise.all([...cursors].map(nextPage))
    : askAll(request, context, list));
  // A client takes a list that ends early for the whole.
  const { error } = (cursors && answers.find(({ error }) => error)) ?? {};
  if (error) return { error };

  const next = answers.flatMap(({ server, result: { nextCursor } = {} }) =>
    typeof nextCursor === "string" && nextCursor !== cursors?.get(server) ? [[server, nextCursor]] : [],
  );
  const page = {
    [list]: answers.flatMap(({ result }) => arrayOf(result?.[list])),
    nextCursor: next.length > 0 ? Buffer.from(JSON.stringify(next)).toString("base64url") : undefined,
  };
  return { result: completed(page, answers, context.client) };
}

function cursorsIn(cursor: string, { fanOut }: MergeContext): Map<string, string> {
  try {
    const cursors = new Map<string, string>(JSON.parse(Buffer.from(cursor, "base64url").toString()));
    const { servers } = fanOut;
    if ([...cursors].every(([server, own]) => servers.includes(server) && typeof own === "string"))
      return cursors;
  } catch {}
  throw new RpcError(INVALID_PARAMS, "This cursor is not valid. List again from the start.");
}

function askAll(request: Request, context: MergeContext, list?: string): Promise<Answers> {
  const { fanOut, stragglers, waitMs, client } = context;
  // A level must reach a server that is still busy with the last one.
  const topic = `${client.era} ${request.method} ${stringOf(request.params?.level)}`;
  const { feature } = LIST_CHANGES.find(({ feature }) => request.method.startsWith(`${feature}/`)) ?? {};
  // Many clients read only the first page of these.
  const isWhole = list === "tools" || list === "prompts";
  return Promise.all(
    fanOut.servers.map(async (server) => {
      const run = (signal: AbortSignal) =>
        isWhole
          ? askWhole(server, request, list, { ...context, signal })
          : askOne(server, request, { ...context, signal });
      return { ...(await stragglers.ask({ fanOut, server, topic, feature, run }, waitMs)), server };
    }),
  );
}

async function askWhole(server: string, request: Invocation, list: string, context: MergeContext) {
  let failed: ServerAnswer | undefined;
  const readPage = async (paging: JsonObject) => {
    const outcome = await askOne(server, request, context, paging);
    failed = outcome.error && outcome;
    return outcome.result ?? Promise.reject(outcome.error);
  };
  return readAllPages(list, readPage).then(
    (result): ServerAnswer => ({ result }),
    (error: RpcError) => failed ?? error.toReply(),
  );
}

/** A server that does not have the method has nothing to add. */
async function askOne(server: string, request: Invocation, context: MergeContext, paging: JsonObject = {}) {
  const params: JsonObject = { ...request.params, cursor: paging.cursor };
  // Several servers' progress would not add up.
  if (params._meta) params._meta = { ...metaOf(params), progressToken: undefined };
  const outcome = await context.fanOut.send(server, { ...request, id: randomId(8), params }, context);
  return outcome.error?.code === METHOD_NOT_FOUND ? { result: {} } : outcome;
}

function greetingOf(answers: Answers, client: ClientProfile): JsonObject {
  const pages = answers
    .map(({ result }) => objectOf(objectOf(result?.capabilities).extensions)[UI_EXTENSION])
    .find(isObject);
  const instructions = instructionsOf(answers);
  if (client.era === 2026) {
    const capabilities = { ...CAPABILITIES, extensions: { [TASKS_EXTENSION]: {}, [UI_EXTENSION]: pages } };
    return completed({ supportedVersions: [VERSION_2026], capabilities, instructions }, answers, client);
  }
  const capabilities = { ...CAPABILITIES, tasks: TASKS_2025, extensions: pages && { [UI_EXTENSION]: pages } };
  const greeting = { protocolVersion: client.version, capabilities, serverInfo: OWN_INFO, instructions };
  return completed(greeting, answers, client);
}

function instructionsOf(answers: Answers): string {
  const sections = answers.flatMap(({ server, result }) => {
    const text = result ? stringOf(result.instructions) : ABSENT;
    return text ? `# ${prefixOf(server)}\n\n${text}` : [];
  });
  return [NAMING, ...sections].join("\n\n");
}

const NAMING =
  "These tools come from several servers. A server's own texts leave its name out: " +
  "its tool `search` is `SERVER__search` here, and its resource `file:///a` is `mcp://SERVER/file:///a`.";
const ABSENT =
  "This server did not answer at the start. If its tools are missing, it is down, or it needs the user's own " +
  "key or account, which they enter in the handleguard console.";

/** Says which servers are missing, and in 2026 how long the whole may be kept. */
function completed(result: JsonObject, answers: Answers, { era }: ClientProfile): JsonObject {
  const missing = answers.flatMap(({ server, error }) => (error ? [[server, error.message]] : []));
  const noted =
    missing.length > 0 ? withMeta(result, { [UNAVAILABLE_KEY]: Object.fromEntries(missing) }) : result;
  if (era === 2025) return noted;
  const lifetimes = answers
    .filter(({ result }) => !result || Object.keys(result).length > 0)
    .map(({ result }) => (typeof result?.ttlMs === "number" ? result.ttlMs : 0));
  const ttlMs = lifetimes.length > 0 ? Math.min(...lifetimes) : 0;
  // Which servers are in it depends on who asks.
  const cacheable = { ...noted, resultType: "complete", ttlMs, cacheScope: "private" };
  return withMeta(cacheable, { [META.serverInfo]: OWN_INFO });
}
