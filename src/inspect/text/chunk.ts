import { IDEOGRAPH, NOT_A_LETTER, skeletonOf } from "./letters.js";
import { extendHash } from "./lexicon.js";

export const CHUNK_LENGTH = 4096;
const MIN_ENCODED = 24;

// The low half of a character's entry is its skeleton. The high half holds these flags, by bit.
const LETTER = 16;
const LOWER_CASE = 17;
const IN_BASE64 = 18;
const RARE = 19;
const KNOWN = 20;
const DISGUISING =
  /[^\P{Cc}\t\n\r]|[\p{Cf}\p{Variation_Selector}]|[\u0300-\u036f]|[\u115f\u1160\u3164\u24b6-\u24e9\udb40\ud835\ud83c]/u;
const entries = new Int32Array(0x10000);

function entryOf(code: number): number {
  const char = String.fromCharCode(code);
  const skeleton = skeletonOf(code);
  const isDisguise = DISGUISING.test(char);
  const isLetter = skeleton > IDEOGRAPH && !isDisguise;
  entries[code] =
    (isDisguise ? NOT_A_LETTER : skeleton) |
    (Number(isLetter) << LETTER) |
    (Number(isLetter && !/[A-Z]/.test(char)) << LOWER_CASE) |
    (Number(/[\w+/=-]/.test(char)) << IN_BASE64) |
    (Number(isDisguise || skeleton === IDEOGRAPH || "\\&%<[".includes(char)) << RARE) |
    (1 << KNOWN);
  return entries[code];
}

/** The words of one chunk of text. There is one for the whole program, filled anew by each call. */
export const chunk = {
  words: 0,
  hashes: new Int32Array(CHUNK_LENGTH * 2),
  /** The hash of each word from its last capital on, as in `USAIgnore`. */
  tails: new Int32Array(CHUNK_LENGTH * 2),
  ends: new Int32Array(CHUNK_LENGTH * 2),
  marks: 0,
  /** The offsets of characters that may begin a disguise. */
  marked: new Int32Array(CHUNK_LENGTH),
  runs: 0,
  /** The offsets at which runs that are long enough to be base64 begin. */
  runStarts: new Int32Array(CHUNK_LENGTH),
};

/**
 * The loop that every character of every result goes through. It works with masks where one would expect
 * branches, because a processor cannot guess where words end, and each wrong guess costs more than a word.
 */
export function splitChunk(text: string, from: number, to: number): void {
  const { hashes, tails, ends, marked, runStarts } = chunk;
  let words = 0;
  let marks = 0;
  let runs = 0;
  let hash = 0;
  let tail = 0;
  let inWord = 0;
  let run = 0;
  for (let at = from; at < to; at++) {
    const code = text.charCodeAt(at);
    const entry = entries[code] || entryOf(code);
    const isLetter = (entry >> LETTER) & 1;
    hashes[words] = hash;
    tails[words] = tail;
    ends[words] = at;
    words += inWord & ~isLetter;
    inWord = isLetter;
    hash = extendHash(hash, entry & 0xffff) & -isLetter;
    tail = extendHash(tail & -((entry >> LOWER_CASE) & 1), entry & 0xffff) & -isLetter;
    run = (run + 1) & -((entry >> IN_BASE64) & 1);
    if (run === MIN_ENCODED) runStarts[runs++] = at + 1 - MIN_ENCODED;
    if ((entry & (1 << RARE)) === 0) continue;

    if ((entry & 0xffff) === IDEOGRAPH) {
      hashes[words] = tails[words] = code;
      ends[words++] = at + 1;
    } else if (code === 92 && isSpaceEscape(text.charCodeAt(Math.min(at + 1, to - 1)))) at++;
    else marked[marks++] = at;
  }
  hashes[words] = hash;
  tails[words] = tail;
  ends[words] = to;
  chunk.words = words + inWord;
  chunk.marks = marks;
  chunk.runs = runs;
}

/** The `n`, `r` or `t` after a backslash. */
function isSpaceEscape(code: number): boolean {
  return code === 110 || code === 114 || code === 116;
}
