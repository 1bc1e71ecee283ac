import fc from "fast-check";
import { type Node, parseTree } from "jsonc-parser";
import type { Loose } from "../fixtures/server/rpc.js";

/** FUZZ_SEED and FUZZ_SCALE try other cases, and more of them. */
export const runs = (count: number) => ({
  seed: Number(process.env.FUZZ_SEED ?? 20260728),
  numRuns: count * Number(process.env.FUZZ_SCALE ?? 1),
});

const escaped = (text: string) =>
  `"${text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}"`;
const word = fc.oneof(
  fc.string({ maxLength: 8 }),
  fc.constantFrom(
    "__proto__",
    "constructor",
    "toJSON",
    "digits",
    "id",
    "0",
    "",
    "é€🙂",
    "\ud800",
    "\0",
    "\u2028",
    "\r\n",
    "\n\ndata: 1",
    '\\"',
    "$&",
    "1.10",
    '{"n": 1.0}',
  ),
);
const stringText = fc
  .tuple(word, fc.boolean())
  .map(([text, plain]) => (plain ? JSON.stringify(text) : escaped(text)));
const numberText = fc.oneof(
  fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][-+]?\d{1,3})?$/),
  fc.constantFrom("9007199254740993", "-0", "1.0", "1e400", "0.1", "27"),
);
const comma = fc.constantFrom(",", " , ", ",\t");

/** JSON as text, so that it can hold what no JavaScript value does: any digits, escapes and repeated keys. */
export const { object: objectText } = fc.letrec<{ value: string; object: string; array: string }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    stringText,
    numberText,
    fc.constantFrom("null", "true", "false"),
    tie("array"),
    tie("object"),
  ),
  array: fc
    .tuple(fc.array(tie("value"), { maxLength: 4 }), comma)
    .map(([items, between]) => `[${items.join(between)}]`),
  object: fc
    .tuple(fc.array(fc.tuple(stringText, tie("value")), { minLength: 1, maxLength: 5 }), comma)
    .map(([members, between]) => `{${members.map((member) => member.join(":")).join(between)}}`),
}));

/** What a JSON text means, by another parser than the gateway's. Numbers keep their digits. */
export function meaningOf(text: string, ...path: string[]): unknown {
  const read = ({ type, value, offset, length, children = [] }: Node): Loose => {
    if (type === "number") return { digits: text.slice(offset, offset + length) };
    if (type === "array") return children.map(read);
    return type === "object" ? new Map(children.map((member) => read({ ...member, type: "array" }))) : value;
  };
  return path.reduce((node, key) => node?.get(key), read(parseTree(text) as Node));
}

const SCRAPS = [
  '"',
  "\\",
  "{",
  "}",
  "[",
  "]",
  ",",
  ":",
  "-",
  "1e",
  "null",
  "\0",
  "\xff",
  "\r",
  '"id":1,',
  '"params":{},',
];

/** A text with a few bytes cut out, put in or repeated. It never gains a line feed. */
export function damaged(original: fc.Arbitrary<string>): fc.Arbitrary<Buffer> {
  const edit = fc.record({
    at: fc.nat(9999),
    cut: fc.nat(3),
    scrap: fc.option(fc.constantFrom(...SCRAPS), { freq: 2 }),
  });
  return fc.tuple(original, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([text, edits]) =>
    edits.reduce((bytes, { at, cut, scrap }) => {
      const place = at % (bytes.length + 1);
      return Buffer.concat([
        bytes.subarray(0, place),
        Buffer.from(scrap ?? "", "latin1"),
        bytes.subarray(place + cut),
      ]);
    }, Buffer.from(text)),
  );
}

/** A value with a few parts replaced, wrapped or added, often under a key that the protocol gives a meaning. */
export function reshaped(original: Loose, filling: Loose[]): fc.Arbitrary<Loose> {
  const keys =
    "x _meta name uri arguments task taskId tasks tools content contents structuredContent resultType requestState inputRequests inputResponses notifications progressToken data status result error cursor".split(
      " ",
    );
  const odd: Loose[] = [
    null,
    0,
    -1.5,
    true,
    "",
    "input_required",
    "task",
    [],
    {},
    [null],
    { toString: 1 },
    [{ toString: 1 }],
  ];
  const edit = fc.record({
    path: fc.array(fc.nat(50), { maxLength: 4 }),
    how: fc.constantFrom("replace", "wrap", "add"),
    key: fc.constantFrom(...keys),
    value: fc.constantFrom(...odd, ...filling),
  });
  const apply = (node: Loose, { path: [step, ...path], how, key, value }: Loose): Loose => {
    const own = typeof node === "object" && node !== null ? Object.keys(node) : [];
    if (step === undefined || own.length === 0)
      return how === "replace"
        ? value
        : how === "wrap"
          ? [node]
          : { ...Object(typeof node === "object" && node), [key]: value };
    const chosen = own[step % own.length] as string;
    return Object.assign(structuredClone(node), { [chosen]: apply(node[chosen], { path, how, key, value }) });
  };
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => edits.reduce(apply, original));
}

/** Bytes as a stream might deliver them. */
export function cutUp(bytes: Buffer, places: number[]): Buffer[] {
  const ends = [...places.map((place) => place % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}
