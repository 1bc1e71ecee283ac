import go from "@ast-grep/lang-go";
import python from "@ast-grep/lang-python";
import { Lang, registerDynamicLanguage } from "@ast-grep/napi";

/** `variable` declares, `field` is of a class, and `entry` is a key in a literal or a keyword argument. */
export type Form = "variable" | "plain" | "field" | "entry";

/** What a kind of node is to the rules. */
export type Role =
  | "import"
  | "literal"
  | "function"
  | "class"
  | "decorator"
  | "mention"
  | "call"
  | "subscript"
  | "condition"
  | "return"
  | "branch"
  | Form;

const SCRIPT = {
  import: "import_statement export_specifier",
  function:
    "function_declaration function_expression arrow_function method_definition generator_function_declaration",
  class: "class_declaration class",
  decorator: "decorator",
  mention: "identifier this super shorthand_property_identifier shorthand_property_identifier_pattern",
  call: "call_expression new_expression",
  subscript: "subscript_expression",
  condition: "if_statement ternary_expression",
  return: "return_statement",
  branch: "switch_case",
  variable: "variable_declarator for_in_statement",
  plain: "assignment_expression augmented_assignment_expression",
  entry: "pair",
};

const PYTHON = {
  import: "import_from_statement import_statement",
  function: "function_definition lambda",
  class: "class_definition",
  decorator: "decorator",
  mention: "identifier",
  call: "call",
  subscript: "subscript",
  condition: "if_statement elif_clause assert_statement conditional_expression",
  return: "return_statement yield",
  branch: "case_clause",
  variable: "assignment for_statement for_in_clause named_expression as_pattern",
  plain: "augmented_assignment",
  entry: "pair keyword_argument",
};

const GO = {
  import: "import_spec",
  literal: "composite_literal",
  function: "function_declaration method_declaration func_literal",
  class: "type_spec",
  mention: "identifier",
  call: "call_expression",
  subscript: "index_expression",
  condition: "if_statement",
  return: "return_statement",
  branch: "expression_case",
  variable: "short_var_declaration var_spec const_spec range_clause",
  plain: "assignment_statement inc_statement",
  field: "field_declaration",
  entry: "keyed_element",
};

/** Go's kinds of node under JavaScript's names, which the rules use. */
export const SCRIPT_KINDS = new Map([
  ["interpreted_string_literal", "string"],
  ["raw_string_literal", "string"],
  ["selector_expression", "member_expression"],
  ["index_expression", "subscript_expression"],
  ["func_literal", "function_expression"],
  ["composite_literal", "object"],
]);

/** Most entries of literals are of no use to any rule, and each node that is read costs a native call. */
const TELLING_PAIR = {
  kind: "pair",
  regex: [
    /^[^:]*(id|handle|handlers?|tools|token|key|name|auth|authorization|header|headers|__html)\W*:/,
    // A computed key.
    /^\[/,
    // A value that may be a function or a map or an object with methods.
    /^[^:]*:\s*(async|function|lambda|new |\{\s*\}$|\(|\w+\s*=>|[a-z_][\w.]*(\.bind\(\w+\))?$)/,
  ]
    .map(({ source }) => `(?i:${source})`)
    .join("|"),
};

function grammar(parser: string, kinds: Partial<Record<Role, string>>) {
  const roles = new Map(
    Object.entries(kinds).flatMap(([role, list]) => list.split(" ").map((kind) => [kind, role as Role])),
  );
  const any = [...roles.keys(), "ERROR"].map((kind) => (kind === "pair" ? TELLING_PAIR : { kind }));
  const language = parser === "python" || parser === "go" ? parser : ("script" as const);
  return { parser, language, roles, rule: { any } } as const;
}

registerDynamicLanguage({ python, go });

export function grammarFor(path: string) {
  if (/\.py$/i.test(path)) return grammar("python", PYTHON);
  if (/\.go$/i.test(path)) return grammar("go", GO);
  const typed = {
    ...SCRIPT,
    class: `${SCRIPT.class} abstract_class_declaration`,
    field: "public_field_definition",
  };
  if (/\.[cm]?ts$/i.test(path)) return grammar(Lang.TypeScript, typed);
  if (/\.tsx$/i.test(path)) return grammar(Lang.Tsx, typed);
  // TypeScript's grammar fails on some valid JavaScript.
  return grammar(Lang.JavaScript, { ...SCRIPT, field: "field_definition" });
}
