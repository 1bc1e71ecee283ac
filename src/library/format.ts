import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { randomId } from "../core/keys/random.js";

// A handle is `<prefix>_<body><checksum>`. The body is 128 random bits in hex; for a successor, those and
// 64 new ones; for a sealed handle, its ciphertext.
const CHECKSUM = 6;
const FIRST_BODY = 32;
const SUCCESSOR_BODY = 48;
const CANDIDATE = /([a-z0-9]{1,16})_([0-9a-f]{54}|[0-9a-f]{38}|A[\w-]{60,8192})/g;

/** The checksum needs no key: it catches a miscopy and marks a handle in text, and proves nothing. */
export function stamp(prefix: string, body: string): string {
  const text = `${prefix}_${body}`;
  return text + bytesToHex(sha256(utf8ToBytes(text)).subarray(0, CHECKSUM / 2));
}

/** Undefined if the checksum is wrong. */
export function partsOfHandle(handle: string): { prefix: string; body: string } | undefined {
  const cut = handle.indexOf("_");
  const parts = { prefix: handle.slice(0, cut), body: handle.slice(cut + 1, -CHECKSUM) };
  return stamp(parts.prefix, parts.body) === handle ? parts : undefined;
}

/** Whether `text` is meant as a handle with this prefix, though it may be miscopied. */
export function resembles(prefix: string, text: string): boolean {
  return text.startsWith(`${prefix}_`) && /^[\w-]{24,}$/.test(text.slice(prefix.length + 1));
}

export function newHandle(prefix: string): string {
  return stamp(prefix, randomId(FIRST_BODY / 2));
}

export function successorOf(handle: string): string {
  const [prefix = "", body = ""] = handle.split("_");
  return stamp(prefix, body.slice(0, FIRST_BODY) + randomId((SUCCESSOR_BODY - FIRST_BODY) / 2));
}

/** The first handle of a line of successors, under which the whole line is filed. Otherwise `handle` itself. */
export function originOf(handle: string): string {
  const parts =
    handle.length - handle.indexOf("_") - 1 === SUCCESSOR_BODY + CHECKSUM && partsOfHandle(handle);
  return parts ? stamp(parts.prefix, parts.body.slice(0, FIRST_BODY)) : handle;
}

/** The library's handles in any text, whoever minted them: for redacting a log, or spotting a leak. */
export function findHandles(text: string): string[] {
  const found = new Set<string>();
  for (const [candidate, lead = ""] of text.matchAll(CANDIDATE)) {
    // Letters may run into the prefix, as the `n` of an escaped line break does.
    const readings = Array.from(lead, (_, start) => candidate.slice(start));
    const handle = readings.find(partsOfHandle);
    if (handle) found.add(handle);
  }
  return [...found];
}
