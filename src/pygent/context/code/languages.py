"""The languages that are indexed, each with its grammar and what to capture.

The `tags.scm` files of the grammars leave out imports, constants and most of TypeScript's types, so these queries are
pygent's own. A pattern captures a definition under its kind with its `name`, or an `import`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """A language. `grammar` is the module and function that give tree-sitter's tables."""

    name: str
    grammar: str
    query: str


_PYTHON = """
(class_definition name: (_) @name) @class
(function_definition name: (_) @name) @function
(module (expression_statement (assignment left: (identifier) @name) @variable))
(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement module_name: (_) @import
  [name: (dotted_name) @member name: (aliased_import name: (_) @member) (wildcard_import)])
"""
_SCRIPT = """
(class_declaration name: (_) @name) @class
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @method
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)]) @function
(program (lexical_declaration (variable_declarator name: (identifier) @name) @variable))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @variable))
(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(call_expression function: [(identifier) (import)] @_callee arguments: (arguments . (string (string_fragment) @import))
  (#any-of? @_callee "require" "import"))
"""
_JAVASCRIPT = f"""{_SCRIPT}
(field_definition property: (_) @name value: [(arrow_function) (function_expression)]) @method
"""
_TYPESCRIPT = f"""{_SCRIPT}
(public_field_definition name: (_) @name value: [(arrow_function) (function_expression)]) @method
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(internal_module name: (_) @name) @module
(function_signature name: (_) @name) @function
(method_signature name: (_) @name) @method
(abstract_method_signature name: (_) @name) @method
"""
_GO = """
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @method
(method_elem name: (_) @name) @method
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(source_file (const_declaration (const_spec name: (identifier) @name) @variable))
(source_file (var_declaration (var_spec name: (identifier) @name) @variable))
(var_spec_list (var_spec name: (identifier) @name) @variable)
(import_spec path: (_) @import)
"""
_RUST = """
(struct_item name: (_) @name) @class
(union_item name: (_) @name) @class
(enum_item name: (_) @name) @enum
(type_item name: (_) @name) @type
(trait_item name: (_) @name) @interface
(impl_item type: [(type_identifier) @name (generic_type type: (_) @name)]) @impl
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(const_item name: (_) @name) @variable
(static_item name: (_) @name) @variable
(macro_definition name: (_) @name) @macro
(mod_item name: (_) @name body: (_)) @module
(mod_item name: (_) @import !body)
(use_declaration argument: [(scoped_identifier) (use_wildcard)] @import)
(use_declaration argument: (use_as_clause path: (_) @import))
(use_declaration argument: (scoped_use_list path: (_) @import list: (use_list (_) @member)))
"""
_JAVA = """
(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(annotation_type_declaration name: (_) @name) @interface
(enum_declaration name: (_) @name) @enum
(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @method
(field_declaration declarator: (variable_declarator name: (_) @name)) @variable
(import_declaration (scoped_identifier) @import)
"""
_C = """
(function_declarator declarator: (identifier) @name) @function
(struct_specifier name: (_) @name body: (_)) @class
(union_specifier name: (_) @name body: (_)) @class
(enum_specifier name: (_) @name body: (_)) @enum
(type_definition declarator: [(type_identifier) @name (pointer_declarator declarator: (type_identifier) @name)]) @type
(preproc_def name: (_) @name) @macro
(preproc_function_def name: (_) @name) @macro
(preproc_include path: (_) @import)
"""

_ENDINGS = {
    "py pyi": Language("Python", "tree_sitter_python.language", _PYTHON),
    "js jsx mjs cjs": Language("JavaScript", "tree_sitter_javascript.language", _JAVASCRIPT),
    "ts mts cts": Language("TypeScript", "tree_sitter_typescript.language_typescript", _TYPESCRIPT),
    "tsx": Language("TypeScript", "tree_sitter_typescript.language_tsx", _TYPESCRIPT),
    "go": Language("Go", "tree_sitter_go.language", _GO),
    "rs": Language("Rust", "tree_sitter_rust.language", _RUST),
    "java": Language("Java", "tree_sitter_java.language", _JAVA),
    "c h": Language("C", "tree_sitter_c.language", _C),
}
_BY_ENDING = {ending: language for endings, language in _ENDINGS.items() for ending in endings.split()}
NAMES = ", ".join(dict.fromkeys(language.name for language in _ENDINGS.values()))


def language_of(name: str) -> Language | None:
    """Return the language of a file, from its extension."""
    _, dot, ending = name.rpartition(".")
    return _BY_ENDING.get(ending) if dot else None
