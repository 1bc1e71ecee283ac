import { diffWordsWithSpace } from "diff";
import type { DiffLine } from "./diff.js";

export interface MarkedLine {
  mark: DiffLine["mark"];
  /** Joined, they are the line's text. */
  parts: { text: string; isChanged: boolean }[];
}

/** Of one diff. Past either, its lines are only marked as wholes: a server must not be able to stall the reader. */
const MAX_EDITS = 200;
const MAX_COMPARED = 20_000;

/** Wherever lines were replaced, marks the words that differ. */
export function markWords(diff: DiffLine[]): MarkedLine[] {
  const marked: MarkedLine[] = [];
  let room = MAX_COMPARED;
  for (let at = 0; at < diff.length; ) {
    const take = (mark: DiffLine["mark"]) => {
      const from = at;
      while (diff[at]?.mark === mark) at++;
      return diff.slice(from, at);
    };
    const [removed, added] = [take("-"), take("+")];
    const [before, after] = [removed, added].map((lines) => lines.map(({ text }) => text).join("\n")) as [
      string,
      string,
    ];
    const size = before.length + after.length;
    const isCompared = before !== "" && after !== "" && size <= room;
    const runs = isCompared && diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS });
    if (isCompared) room -= size;
    if (runs) marked.push(...sideOf("-", runs), ...sideOf("+", runs));
    else
      for (const { mark, text } of [...removed, ...added, ...take(" "), ...take("…")])
        marked.push({ mark, parts: [{ text, isChanged: false }] });
  }
  return marked;
}

/** No line of a diff holds a line break, so those that joined them split them again. */
function sideOf(mark: "+" | "-", runs: { value: string; added: boolean; removed: boolean }[]): MarkedLine[] {
  const lines: MarkedLine[] = [{ mark, parts: [] }];
  for (const { value, added, removed } of runs) {
    if (mark === "+" ? removed : added) continue;
    for (const [index, text] of value.split("\n").entries()) {
      if (index > 0) lines.push({ mark, parts: [] });
      if (text) lines.at(-1)?.parts.push({ text, isChanged: added || removed });
    }
  }
  return lines;
}
