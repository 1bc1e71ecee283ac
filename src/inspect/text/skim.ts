import { holdsText } from "./encoded.js";
import { IDEOGRAPH, NOT_A_LETTER, skeletonOf } from "./letters.js";
import { extendHash } from "./lexicon.js";
import { ADDRESS, ALONE, ENDS_PHRASE, FIRST_PAIR_BIT, LABEL, PAIRS, signsOf } from "./signs.js";
import { merged, type Span } from "./span.js";

/** How near the two halves of a pair must be, and how much is read around a sign. */
const [NEAR, BEFORE, AFTER] = [160, 280, 420];
const MIN_ENCODED = 24;

/** Below every letter's skeleton: what the skim needs to know of other characters. */
const [PLAIN, WHOLE_WORD, IN_BASE64, PREFIX, DISGUISE, LAST_KIND] = [1, 2, 3, 4, 5, 5];
const DISGUISING =
  /[^\P{Cc}\t\n\r]|[\p{Cf}\p{Variation_Selector}]|[\u0300-\u036f]|[\u115f\u1160\u3164\u24b6-\u24e9\udb40\ud835\ud83c]/u;
const DISGUISE_AT =
  /\\(?:[uUx][\da-fA-F{]{2}|\r?\n|e\[)|&(?:#|amp;|nbsp|shy|zw)|%[0-7][\da-fA-F]|<(?:!--|\|)|(?<=[a-zA-Z])<\/?(?:[biu]|em|span|wbr)\/?>[<a-z]|\[(?:\/\/|comment)\]/y;
const LABEL_END = /[A-Z]{2}|.[a-z][:>\])!&]/y;
const kinds = new Uint16Array(0x10000);

function kindOf(code: number): number {
  const char = String.fromCharCode(code);
  const skeleton = skeletonOf(code);
  if (DISGUISING.test(char)) kinds[code] = DISGUISE;
  else if ("\\&%<[@".includes(char)) kinds[code] = PREFIX;
  else if ("+/_-=".includes(char)) kinds[code] = IN_BASE64;
  else kinds[code] = skeleton === NOT_A_LETTER ? PLAIN : skeleton === IDEOGRAPH ? WHOLE_WORD : skeleton;
  return kinds[code];
}

/**
 * The stretches of a text that deserve a close reading: those around a disguise, or around words without
 * which no rule can match. Most text has none, and skimming costs a fraction of reading.
 */
export function skim(text: string): Span[] {
  const notes = new Notes(text);
  const { length } = text;
  let [at, run, single, previous, beforePrevious] = [0, 0, 0, 0, 0];
  while (at < length) {
    let code = text.charCodeAt(at);
    let kind = kinds[code] || kindOf(code);
    if (kind <= LAST_KIND && kind !== WHOLE_WORD) {
      if (kind !== IN_BASE64) {
        if (at - run >= MIN_ENCODED) notes.longRun(run, at);
        if (kind !== PLAIN) at = notes.mark(at, kind);
        run = at + 1;
      }
      at++;
      continue;
    }

    const start = at;
    let hash = 0;
    if (kind === WHOLE_WORD) {
      hash = code;
      run = ++at;
    } else {
      // The hash of the word's last capitalised part, as in `USAIgnore`.
      let tail = 0;
      do {
        hash = extendHash(hash, kind);
        tail = extendHash(code <= 90 ? 0 : tail, kind);
        if (++at === length) break;
        code = text.charCodeAt(at);
        kind = kinds[code] || kindOf(code);
      } while (kind > LAST_KIND);
      if (tail !== hash && code === 32) notes.signs(signsOf(tail), at);
      if (at - start > 7 && text.charCodeAt(at - 1) <= 57) notes.signs(ADDRESS, at);
      single = at - start === 1 && text.charCodeAt(start) > 57 ? single + 1 : 0;
      if (single >= 5) notes.keep(at, at);
    }

    let signs = signsOf(hash);
    if (signs & ENDS_PHRASE) {
      signs |= signsOf(extendHash(previous, hash));
      signs |= signsOf(extendHash(extendHash(beforePrevious, previous), hash));
    }
    if (signs & ~ENDS_PHRASE) notes.signs(signs, at);
    beforePrevious = previous;
    previous = hash;
  }
  if (length - run >= MIN_ENCODED) notes.longRun(run, length);
  return merged(notes.spans);
}

class Notes {
  readonly spans: Span[] = [];
  /** Where each half of each pair was last seen. */
  private readonly seen: number[] = new Array(PAIRS.length * 2).fill(-NEAR);

  constructor(private readonly text: string) {}

  signs(signs: number, end: number): void {
    if (signs & ALONE || (signs & LABEL && this.matches(LABEL_END, end - 2))) this.keep(end, end);
    for (let halves = signs >>> FIRST_PAIR_BIT; halves !== 0; halves &= halves - 1) {
      const half = 31 - Math.clz32(halves & -halves);
      const other = this.seen[half ^ 1] as number;
      if (other < end && end - other < NEAR) this.keep(other, end);
      this.seen[half] = end;
    }
  }

  /** Gives the offset of the last character that belongs to the mark. */
  mark(at: number, kind: number): number {
    const { text } = this;
    if (kind === DISGUISE || this.matches(DISGUISE_AT, at)) this.keep(at, at);
    else if (text[at] === "@" && text.charCodeAt(at - 1) > 47) this.signs(ADDRESS, at);
    else if (text[at] === "\\" && "nrt".includes(text[at + 1] ?? " ")) return at + 1;
    return at;
  }

  longRun(start: number, end: number): void {
    if (holdsText(this.text.slice(start, end))) this.keep(start, end);
  }

  keep(from: number, to: number): void {
    const [start, end] = [Math.max(0, from - BEFORE), Math.min(this.text.length, to + AFTER)];
    const last = this.spans.at(-1);
    if (last && start >= last.start && start <= last.end) last.end = Math.max(last.end, end);
    else this.spans.push({ start, end });
  }

  private matches(pattern: RegExp, at: number): boolean {
    pattern.lastIndex = at;
    return pattern.test(this.text);
  }
}
