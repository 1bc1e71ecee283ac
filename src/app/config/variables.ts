import { readFileSync } from "node:fs";
import { type Document, visit } from "yaml";
import { messageOf } from "../../core/log.js";

/** Private-use characters that stand for the braces of `${NAME}`, which YAML would take for a mapping inside `{ }` or `[ ]`. */
const [OPEN, CLOSE] = ["\uE000", "\uE001"];
const SHIELDED = new RegExp(`(\\$?)\\$${OPEN}(\\w+)${CLOSE}`, "g");

/** Apply before parsing. It changes no offset. */
export function shieldVariables(text: string): string {
  return text.replace(/\$\{([A-Za-z_]\w*)\}/g, (_whole, name) => `$${OPEN}${name}${CLOSE}`);
}

/** Expands `${NAME}` after parsing, so that a variable can never add keys. Gives those that have no value. */
export function expandVariables(document: Document, env: Record<string, string | undefined>) {
  const missing: { offset: number; problem: string }[] = [];
  visit(document, {
    Scalar(_key, node) {
      // `1.10` or `007` must reach a command or a header as it was written.
      if (typeof node.value === "number" && node.source && String(node.value) !== node.source)
        node.value = node.source;
      if (typeof node.value !== "string") return;
      node.value = node.value.replace(SHIELDED, (_whole, escaped: string, name: string) => {
        if (escaped) return `\${${name}}`;
        try {
          return valueOfVariable(name, env);
        } catch (error) {
          missing.push({ offset: node.range?.[0] ?? 0, problem: messageOf(error) });
          return "";
        }
      });
    },
  });
  return missing;
}

/** A process's variables cannot change. A file that `NAME_FILE` names can, and a reload reads it again. */
function valueOfVariable(name: string, env: Record<string, string | undefined>): string {
  const { [name]: value, [`${name}_FILE`]: file } = env;
  if (value !== undefined) return value;
  if (file === undefined)
    throw new Error(
      `The environment variable ${name} is not set. Set it, or write $\${${name}} for the text itself.`,
    );
  const fail = (problem: string) => new Error(`${file}, which ${name}_FILE names, ${problem}`);
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(file)).replace(/[\r\n]+$/, "");
  } catch (error) {
    throw fail(`cannot be read: ${messageOf(error)}`);
  }
  if (/[\0\uFFFD]/.test(text)) throw fail("is not UTF-8 text. Save it as UTF-8.");
  // It may have been read while it was being written.
  if (text === "") throw fail("is empty.");
  return text;
}

/** For reading a configuration without its secrets. The stand-in is valid as a header and as a URL. */
export function orPlaceholders(env: Record<string, string | undefined>): Record<string, string> {
  return new Proxy({}, { get: (_all, name) => env[String(name)] ?? "https://example.com" });
}
