import { lastName, type SourceFile } from "./syntax.js";

/** Whether the declaration that ends there is CommonJS's way to import. */
export const isRequire = (text: string, end: number) =>
  /= *require\(["'][^"'()]+["']\)$/.test(text.slice(Math.max(0, end - 120), end));

/** `vault` in `from auth.vault import …` and in `import … from "./auth/vault.js"`. */
export function moduleIn(statement: string): string {
  const [, python, script] = /^from +([\w.]+)|["']([^"']+)["']/.exec(statement) ?? [];
  return lastName(python ?? script?.replace(/(\/index)?(\.[cm]?[jt]sx?)?$/, "") ?? "");
}

/** What a class's text says of how it is related to others. */
export function heritageIn(code: string, language: SourceFile["language"]) {
  if (language === "go") {
    const methods = /^\S+ interface\b/.test(code) && code.match(/(?<=^[\t ]{1,8}|[{;] )\w+(?=\()/gm);
    return { bases: [], requires: methods || [] };
  }
  const listed = language === "python" ? /^class \w+\(([^)]*)/ : /^[^{]*?\b(?:extends|implements)\b([^{]*)/;
  const list = listed.exec(code.slice(0, 300).replace(/<[^{]*?>|\[.*?\]/g, ""))?.[1] ?? "";
  return { bases: list.match(/(?<![\w.=])[A-Z_]\w*/g) ?? [], requires: [] };
}
