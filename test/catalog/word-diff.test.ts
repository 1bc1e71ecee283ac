import fc from "fast-check";
import { expect, test } from "vitest";
import type { DiffLine } from "../../src/guard/catalog/diff.js";
import { markWords } from "../../src/guard/catalog/word-diff.js";

const changedIn = (diff: DiffLine[]) =>
  markWords(diff).map(({ parts }) => parts.flatMap(({ text, isChanged }) => (isChanged ? text : [])));

test("marks the words that differ, where a line was replaced", () => {
  expect(
    changedIn([
      { mark: "-", text: "Saves a short note." },
      { mark: "+", text: "Mails a short note." },
      { mark: " ", text: "name: save" },
      { mark: "+", text: "A new line." },
    ]),
  ).toEqual([["Saves"], ["Mails"], [], []]);
});

test("no line and no character is lost or moved", () => {
  const line = fc.record({
    mark: fc.constantFrom<DiffLine["mark"]>("+", "-", " ", "…"),
    text: fc.string({ unit: fc.constantFrom("a", "b", " ", ".", "é", "🙂", "\\n") }),
  });
  fc.assert(
    fc.property(fc.array(line), (diff) => {
      const joined = markWords(diff).map(({ mark, parts }) => ({
        mark,
        text: parts.map(({ text }) => text).join(""),
      }));
      expect(joined).toEqual(diff);
    }),
  );
});
