import type { Draft } from "../finding.js";
import type { SourceRange } from "./syntax.js";

export const placeOf = ({ scope, line }: SourceRange) => `${scope.file.path}:${line}`;

/** A finding's place, with its line of code as evidence. The subject has no line number, so that it survives edits. */
export function at(
  span: SourceRange,
  more: string[] = [],
): Pick<Draft, "file" | "line" | "evidence" | "subject"> {
  const { path, text } = span.scope.file;
  const before =
    text
      .slice(Math.max(0, span.start - 60), span.start)
      .split("\n")
      .at(-1) ?? "";
  const code = (before + (text.slice(span.start, span.start + 140).split("\n")[0] ?? "")).trim();
  const shown = before.length === 60 && /^\S/.test(before) ? `…${code}` : code;
  return { file: path, line: span.line, evidence: [shown, ...more], subject: code };
}
