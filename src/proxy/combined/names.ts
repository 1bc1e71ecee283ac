// How `/mcp` spells a server's names. Each follows from the original alone, so all replicas agree on it.
import { createHash } from "node:crypto";
import { type Json, objectOf, stringOf } from "../../core/json.js";
import { memoize } from "../../core/memoize.js";
import { isResponse, type Message } from "../../core/message.js";
import { isPageUri } from "../../guard/catalog/page.js";

/** Model APIs take 64 characters, and clients put their own name for the gateway in front. */
const MAX_NAME_LENGTH = 64 - "mcp__handleguard__".length;
const MAX_PREFIX_LENGTH = 24;
const SEPARATOR = "__";
const HASH_LENGTH = 8;
/** A name that ends like this by itself is shortened too, so it cannot be taken for another's short form. */
const HASHED = /[_-][\da-f]{8}$/;
const QUALIFIED_URI = /^(?:mcp|ui):\/\/([\w-]+)\//;

/** A server's part of a name. It neither holds the separator nor ends in half of it. */
export const prefixOf = memoize((server) => {
  const isPlain = /^[a-z\d-]+(?:_[a-z\d-]+)*$/i.test(server) && !looksShortened(server);
  if (isPlain && server.length <= MAX_PREFIX_LENGTH) return server;
  return withHash(server, server.replace(/[^a-z\d]+/gi, "-"), "-", MAX_PREFIX_LENGTH);
});

/** `server__tool`, for a tool or a prompt. */
export function qualifiedName(prefix: string, name: string): string {
  const room = MAX_NAME_LENGTH - prefix.length - SEPARATOR.length;
  const isPlain = name.length <= room && /^[\w-]+$/.test(name) && !looksShortened(name);
  return qualifiedId(prefix, isPlain ? name : withHash(name, name.replace(/[^\w-]/g, "_"), "_", room));
}

export function looksShortened(name: string): boolean {
  return HASHED.test(name);
}

/** For the ids of tasks, questions and events, which may have any length. */
export function qualifiedId(prefix: string, id: string): string {
  return prefix + SEPARATOR + id;
}

/** A page keeps its scheme, by which clients know it. */
export function qualifiedUri(prefix: string, uri: string): string {
  return `${isPageUri(uri) ? "ui" : "mcp"}://${prefix}/${uri}`;
}

export function splitName(qualified: Json | undefined): { prefix: string; own: string } | undefined {
  const text = stringOf(qualified);
  const at = text.indexOf(SEPARATOR);
  return at > 0 ? { prefix: text.slice(0, at), own: text.slice(at + SEPARATOR.length) } : undefined;
}

export function splitUri(qualified: Json | undefined): { prefix: string; own: string } | undefined {
  const text = stringOf(qualified);
  const [start, prefix] = QUALIFIED_URI.exec(text) ?? [];
  if (!start || !prefix) return undefined;
  const own = text.slice(start.length);
  // Only what the guard checks as a page may be shown as one.
  return isPageUri(own) === isPageUri(text) ? { prefix, own } : undefined;
}

/** What a message that is for one server names, and that server's prefix if it has one. Undefined for all others. */
export function targetOf(message: Message): { what: string; prefix?: string } | undefined {
  const named = (what: string, name: Json | undefined) => ({ what, prefix: splitName(name)?.prefix });
  const located = (uri: Json | undefined) => ({ what: "resource", prefix: splitUri(uri)?.prefix });
  if (isResponse(message)) return named("request", message.id);
  const { method, params } = message;
  if (method === "tools/call") return named("tool", params?.name);
  if (method === "prompts/get") return named("prompt", params?.name);
  if (/^resources\/(?:read|subscribe|unsubscribe)$/.test(method)) return located(params?.uri);
  if (/^(?:notifications\/)?tasks\/(?!list$)/.test(method)) return named("task", params?.taskId);
  if (method !== "completion/complete") return undefined;
  const { type, name, uri } = objectOf(params?.ref);
  return type === "ref/resource" ? located(uri) : named("prompt", name);
}

function withHash(original: string, readable: string, joint: string, length: number): string {
  const hash = createHash("sha256").update(JSON.stringify(original)).digest("hex");
  return readable.slice(0, length - HASH_LENGTH - joint.length) + joint + hash.slice(0, HASH_LENGTH);
}
