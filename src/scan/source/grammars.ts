import python from "@ast-grep/lang-python";
import { Lang, registerDynamicLanguage } from "@ast-grep/napi";

/** `variable` declares, `field` is of a class, and `entry` is a key in a literal or a keyword argument. */
export type Form = "variable" | "plain" | "field" | "entry";

/** What a kind of node is to the rules. */
export type Role =
  "function" | "class" | "decorator" | "mention" | "call" | "subscript" | "condition" | "return" | Form;

const SCRIPT = {
  function:
    "function_declaration function_expression arrow_function method_definition generator_function_declaration",
  class: "class_declaration class",
  decorator: "decorator",
  mention: "identifier shorthand_property_identifier shorthand_property_identifier_pattern",
  call: "call_expression new_expression",
  subscript: "subscript_expression",
  condition: "if_statement ternary_expression",
  return: "return_statement",
  variable: "variable_declarator for_in_statement",
  plain: "assignment_expression augmented_assignment_expression",
  entry: "pair",
};

const PYTHON = {
  function: "function_definition lambda",
  class: "class_definition",
  decorator: "decorator",
  mention: "identifier",
  call: "call",
  subscript: "subscript",
  condition: "if_statement elif_clause assert_statement conditional_expression",
  return: "return_statement",
  variable: "assignment for_statement named_expression",
  plain: "augmented_assignment",
  entry: "pair keyword_argument",
};

/** Most entries of literals are of no use to any rule, and each node that is read costs a native call. */
const TELLING_PAIR = {
  kind: "pair",
  regex:
    "(?i)^[^:]*(id|handle|token|key|name|authorization|__html)\\W*:|^[^:]*:\\s*(async|function|lambda|new Map|\\(|\\w+\\s*=>)",
};

function grammar(language: string, kinds: Partial<Record<Role, string>>) {
  const roles = new Map(
    Object.entries(kinds).flatMap(([role, list]) => list.split(" ").map((kind) => [kind, role as Role])),
  );
  const any = [...roles.keys(), "ERROR"].map((kind) => (kind === "pair" ? TELLING_PAIR : { kind }));
  return { language, roles, rule: { any } };
}

registerDynamicLanguage({ python });

export function grammarFor(path: string) {
  if (/\.py$/i.test(path)) return grammar("python", PYTHON);
  const typed = { ...SCRIPT, field: "public_field_definition" };
  if (/\.[cm]?ts$/i.test(path)) return grammar(Lang.TypeScript, typed);
  if (/\.tsx$/i.test(path)) return grammar(Lang.Tsx, typed);
  // TypeScript's grammar fails on some valid JavaScript.
  return grammar(Lang.JavaScript, { ...SCRIPT, field: "field_definition" });
}
