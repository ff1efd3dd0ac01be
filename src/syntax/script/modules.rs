//! Imports and exports, in ES modules and in CommonJS.

use rustc_hash::FxHashSet;

use super::Lowering;
use super::definitions::property_name;
use super::expressions::string_value;
use crate::syntax::facts::*;
use crate::syntax::tree::Node;

impl Lowering {
    pub(super) fn import(&mut self, node: Node) {
        let clause = node.child_of_kind("import_require_clause").or_else(|| node.child_of_kind("import_clause"));
        let source = node.field("source").or_else(|| clause?.field("source"));
        let Some(module) = self.static_module(node, source) else { return };
        let whole = clause.is_some_and(|clause| clause.kind() == "import_require_clause");
        for part in clause.into_iter().flat_map(Node::children) {
            match part.kind() {
                "identifier" => {
                    let value = if whole { module } else { self.out.attr(module, "default") };
                    self.bind_import(part.text(), value);
                }
                "namespace_import" => self.bind_import(part.first_child().map_or("", Node::text), module),
                "named_imports" => {
                    for (name, alias) in part.children().filter_map(name_and_alias) {
                        let value = self.out.attr(module, &name);
                        self.bind_import(&alias, value);
                    }
                }
                _ => {}
            }
        }
    }

    pub(super) fn export(&mut self, node: Node) {
        let module = self.static_module(node, node.field("source"));
        if let Some(declaration) = node.field("declaration") {
            self.lower(declaration);
            if node.field("decorator").is_some() {
                let class =
                    self.out.symbol_named(self.out.symbol(), declaration.field_text("name"), SymbolKind::Class, node);
                let class = self.out.add(Expr::Def(class));
                self.decorate(class, node.fields("decorator"));
            }
            for name in declared_names(declaration) {
                let value = self.out.reference(name);
                self.add_export(if node.has_token("default") { "default" } else { name }, value);
            }
        } else if let Some(clause) = node.child_of_kind("export_clause") {
            for (name, alias) in clause.children().filter_map(name_and_alias) {
                let value = match module {
                    Some(module) => self.out.attr(module, &name),
                    None => self.out.reference(&name),
                };
                self.add_export(&alias, value);
            }
        } else if let Some(module) = module {
            match node.child_of_kind("namespace_export").and_then(Node::first_child) {
                Some(name) => self.add_export(&property_name(name), module),
                None => self.out.facts.star_imports.push(module),
            }
        } else if let Some(value) = node.field("value").or_else(|| node.children().last()) {
            let value = self.main_export(node, value);
            self.decorate(value, node.fields("decorator"));
            self.add_export(if node.has_token("=") { WHOLE_EXPORT } else { "default" }, value);
        }
    }

    /// `module.exports = ...` and `exports.name = ...`.
    pub(super) fn commonjs_export(&mut self, assignment: Node, target: Node, right: Node) -> Option<ExprId> {
        let (name, value) = if target.text() == "module.exports" {
            if right.kind() == "object" && right.first_child().is_some() {
                return Some(self.object(right, Some(MODULE)));
            }
            let value = self.main_export(assignment, right);
            // In `var app = module.exports = {}`, methods are attached to `app` later on.
            let holder =
                assignment.preceding_text().rsplit('\n').next().and_then(|line| line.split_whitespace().nth(1));
            let holder = holder.filter(|name| self.out.visible(name).is_some()).map(|name| self.out.reference(name));
            holder.inspect(|&holder| self.add_export(WHOLE_EXPORT, holder));
            (WHOLE_EXPORT, value)
        } else if matches!(target.field_text("object"), "exports" | "module.exports") {
            let name = target.field("property")?.text();
            (name, self.exported_value(name, assignment, right))
        } else {
            return None;
        };
        let export = self.out.member(MODULE, name);
        self.out.assign(export, value);
        Some(value)
    }

    /// The module that `require("x")` or `import("x")` gives.
    pub(super) fn loaded_module(&mut self, function: Node, call: Node) -> Option<ExprId> {
        let kind = match function.text() {
            "require" => ImportKind::Static,
            "import" => ImportKind::Dynamic,
            _ => return None,
        };
        let specifier = string_value(call.field("arguments")?.first_child()?)?;
        let index = self.out.import(&specifier, None, kind);
        Some(self.out.add(Expr::Module(index)))
    }

    fn main_export(&mut self, holder: Node, value: Node) -> ExprId {
        let name = value.field("name").map_or("default", Node::text);
        self.exported_value(name, holder, value)
    }

    /// Exporting a name is no use of it.
    pub(super) fn exported_value(&mut self, name: &str, holder: Node, value: Node) -> ExprId {
        if matches!(value.kind(), "identifier" | "shorthand_property_identifier" | "member_expression") {
            return self.read(value, Role::Silent);
        }
        self.exported.insert(name.into());
        self.named_value(MODULE, name, holder, value)
    }

    fn static_module(&mut self, statement: Node, source: Option<Node>) -> Option<ExprId> {
        let specifier = string_value(source?)?;
        let mut bound = statement
            .descendants()
            .filter(|node| {
                matches!(node.kind(), "import_specifier" | "export_specifier" | "namespace_import")
                    || (node.kind() == "import_clause" && node.child_of_kind("identifier").is_some())
            })
            .peekable();
        let all_types = bound.peek().is_some() && bound.all(|name| name.has_token("type"));
        let type_only = all_types || statement.has_token("type") || statement.text().starts_with("export type ");
        let index =
            self.out.import(&specifier, None, if type_only { ImportKind::TypeOnly } else { ImportKind::Static });
        Some(self.out.add(Expr::Module(index)))
    }

    fn bind_import(&mut self, name: &str, value: ExprId) {
        let var = self.out.declare(name);
        self.out.assign(var, value);
    }

    /// Inside a namespace, exports are the namespace's members.
    fn add_export(&mut self, name: &str, value: ExprId) {
        let export = self.out.member(self.out.symbol(), name);
        self.out.assign(export, value);
    }
}

/// The local names that a file's top-level statements export, before or after it has defined them.
pub(super) fn exported_names(root: Node) -> FxHashSet<Name> {
    let mut names = Vec::new();
    for statement in root.children() {
        let exported = match statement.kind() {
            "export_statement" if statement.field("source").is_none() => statement.children().last(),
            "expression_statement"
                if ["module.exports", "exports."].iter().any(|start| statement.text().starts_with(start)) =>
            {
                statement.first_child().and_then(|assignment| assignment.field("right"))
            }
            _ => None,
        };
        match exported {
            Some(list) if matches!(list.kind(), "export_clause" | "object") => {
                names.extend(
                    list.children().map(|item| item.field("name").or(item.field("value")).unwrap_or(item).text()),
                );
            }
            _ => names.extend(exported.into_iter().flat_map(declared_names)),
        }
    }
    names.into_iter().map(Name::from).collect()
}

fn name_and_alias(specifier: Node) -> Option<(String, String)> {
    let name = specifier.field("name")?;
    Some((property_name(name), property_name(specifier.field("alias").unwrap_or(name))))
}

pub(super) fn declared_names(node: Node<'_>) -> Vec<&str> {
    match node.kind() {
        "identifier" | "type_identifier" | "shorthand_property_identifier_pattern" => vec![node.text()],
        "lexical_declaration" | "variable_declaration" | "ambient_declaration" | "object_pattern" | "array_pattern" => {
            node.children().flat_map(declared_names).collect()
        }
        _ => ["name", "left", "value"].iter().find_map(|field| node.field(field)).map_or(Vec::new(), declared_names),
    }
}
