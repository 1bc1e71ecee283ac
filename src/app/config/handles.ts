import * as z from "zod";
import { messageOf } from "../../core/log.js";
import { foldKey } from "../../core/message.js";
import { defineKind, type HandleKind } from "../../handles/kind.js";
import { DEFAULT_MAX_AGE_MS, DEFAULT_TTL_MS } from "../../handles/lifetime.js";
import { compilePattern, prefixPattern, uriPattern } from "../../handles/pattern.js";
import { compiledFrom } from "./as-written.js";
import { duration, flag, name, oneOrMany } from "./fields.js";

/** Taken as one name, `a, b` would match nothing, and nothing would be checked. */
const oneName = name.refine(
  (text) => !/[,;]/.test(text),
  "must be one name. Write several as a list: [a, b]",
);

/** A pattern here would match no tool, and nothing would be checked. */
const toolName = oneName.refine((text) => !/[*?]/.test(text), "must be a tool's whole name, without * or ?");

/** `order.items[].id`. The brackets are for the reader: arrays are entered wherever they are. */
const keyPath = oneName
  .transform((path) => path.replace(/^\$\.|\[\*?\]/g, "").split("."))
  .refine(
    (steps) => steps.every((step) => /^[^[\]]+$/.test(step)),
    "must be a name, or a path such as order.items[].id",
  );

const pattern = z.string().transform((source, context) => {
  try {
    const compiled = compilePattern(source);
    if (source !== "") return compiledFrom(source, compiled);
    throw new Error("it is empty");
  } catch (error) {
    context.addIssue({
      code: "custom",
      message: `must be a regular expression in RE2 syntax, but ${messageOf(error)}`,
    });
    return z.NEVER;
  }
});

const place = {
  tool: toolName.describe("The tool's name."),
  field: keyPath
    .optional()
    .describe("Where its result holds the handle, in structuredContent or in JSON in the text."),
  match: pattern.optional().describe("An RE2 pattern that finds the handle in the text, as its first group."),
};
const orToolName = (value: unknown) => (typeof value === "string" ? { tool: value } : value);
const count = (...parts: unknown[]) => parts.filter((part) => part !== undefined).length;

const mint = z
  .preprocess(
    orToolName,
    z.strictObject({
      ...place,
      argument: keyPath.optional().describe("The argument in which the caller chooses the name."),
    }),
  )
  .refine(
    ({ field, match, argument }) => count(field, match, argument) <= 1,
    "must have only one of field, match and argument",
  );

const list = z
  .preprocess(orToolName, z.strictObject(place))
  .refine(({ field, match }) => count(field, match) <= 1, "must have only one of field and match");

const kindSchema = z
  .strictObject({
    mint: oneOrMany(mint).describe("The tools that make one."),
    argument: oneOrMany(keyPath).optional().describe("The arguments that take one."),
    prefix: name
      .refine(
        (text) => !/^\^|\*$/.test(text),
        "must be the plain start of a value, such as sess_, and no pattern",
      )
      .optional()
      .describe("Any argument value that starts with this is one."),
    uri: name
      .refine(
        (template) => template.split("{handle}").length === 2,
        "must hold {handle} once, as in notes://open/{handle}",
      )
      .optional()
      .describe("A resource URI that holds one, with {handle} in its place."),
    tools: oneOrMany(toolName).optional().describe("The only tools in which it is checked."),
    except: oneOrMany(toolName).optional().describe("Tools in which that argument is something else."),
    close: oneOrMany(toolName).optional().describe("Tools whose success ends it."),
    list: oneOrMany(list).optional().describe("Tools that list them. Callers see only their own."),
    listUri: oneOrMany(name).optional().describe("Resources whose URI starts with this are listings too."),
    cleanup: toolName.optional().describe("A tool that is safe to call for an abandoned one."),
    public: oneOrMany(z.union([z.string(), z.int()], "must be text or a whole number"))
      .optional()
      .describe("Values that anyone may use without a mint."),
    ttl: duration.optional().describe("It expires after this long without use. Default: 30m."),
    maxAge: duration.optional().describe("It expires this long after the mint. Default: 24h."),
    alias: flag.default(false).describe("The model sees only a stand-in."),
    durable: flag
      .default(false)
      .describe("Its state outlives the server's process, and every replica reaches it."),
  })
  .superRefine((kind, context) => {
    const complain = (message: string, ...path: PropertyKey[]) =>
      context.addIssue({ code: "custom", message, path });
    const isPlaced = ({ field, match, argument }: (typeof kind.mint)[number]) =>
      count(field, match, argument) > 0;
    if (!kind.argument && !kind.prefix && !kind.uri)
      complain("needs `argument`, `prefix` or `uri`, or no use of it is ever checked");
    if (!kind.prefix && !kind.uri && !kind.mint.every(isPlaced)) {
      complain("needs `field` or `match` to say where the result holds the handle", "mint");
    }
    if (kind.alias && kind.mint.some(({ argument }) => argument)) {
      complain("cannot be used for a name that the caller chooses", "alias");
    }
    if (kind.ttl && kind.ttl > (kind.maxAge ?? DEFAULT_MAX_AGE_MS)) {
      complain("is longer than `maxAge` (24h unless set), so it never applies; raise `maxAge`", "ttl");
    }
    if (kind.cleanup && !kind.argument)
      complain("needs `argument`, to know where the handle goes", "cleanup");
    if (kind.tools && kind.except) complain("cannot be used together with `tools`", "except");
    const isChecked = (tool: string) => (kind.tools?.includes(tool) ?? true) && !kind.except?.includes(tool);
    if (kind.close && !kind.close.every(isChecked))
      complain("names a tool in which this kind is not checked", "close");
  });

/** Kinds by name. */
export const handlesSchema = z
  .record(
    z
      .string()
      .regex(
        /^(?!task$)[\w][\w .-]{0,63}$/,
        "must be a short name in letters, digits, - or _, other than task",
      ),
    kindSchema,
  )
  .superRefine((kinds, context) => {
    const takenBy = new Map<string, string>();
    for (const [name, kind] of Object.entries(kinds)) {
      if (kind.tools || kind.except) continue;
      const claims = [
        ...(kind.argument ?? []).map((path) => ["argument", String(path)] as const),
        ...(kind.prefix ? [["prefix", kind.prefix] as const] : []),
      ];
      for (const [key, value] of claims) {
        const claim = foldKey(`${key} ${value}`);
        const other = takenBy.get(claim) ?? name;
        takenBy.set(claim, other);
        if (other === name) continue;
        const message = `is also that of ${other}, and no value is both. Narrow each with \`tools\`, or make them one kind with two mints`;
        context.addIssue({ code: "custom", message, path: [name, key] });
      }
    }
  });

export type HandlesConfig = z.output<typeof handlesSchema>;

export function kindsOf(handles: HandlesConfig): HandleKind[] {
  return Object.entries(handles).map(([name, kind]) => {
    const uri = kind.uri === undefined ? undefined : uriPattern(kind.uri);
    const prefixed = kind.prefix === undefined ? undefined : prefixPattern(kind.prefix);
    return defineKind(name, {
      mints: kind.mint.map((mint) =>
        count(mint.field, mint.match, mint.argument) > 0 ? mint : { ...mint, match: prefixed ?? uri },
      ),
      lists: kind.list ?? [],
      listUris: kind.listUri ?? [],
      arguments: kind.argument ?? [],
      prefix: kind.prefix,
      prefixed,
      uri,
      tools: kind.tools,
      except: kind.except ?? [],
      close: kind.close ?? [],
      cleanup: kind.cleanup,
      public: kind.public?.map(String) ?? [],
      ttlMs: kind.ttl ?? DEFAULT_TTL_MS,
      maxAgeMs: kind.maxAge ?? DEFAULT_MAX_AGE_MS,
      alias: kind.alias,
      durable: kind.durable,
    });
  });
}
