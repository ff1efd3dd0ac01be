//! Python's import statements and their literal run-time forms.

use super::expressions::string_value;
use super::{Lowering, keyword_string};
use crate::syntax::facts::*;
use crate::syntax::tree::Node;

impl Lowering {
    pub(super) fn import(&mut self, node: Node) {
        for (module, alias) in node.fields("name").map(name_and_alias) {
            let index = self.out.import(&module, None, self.import_kind());
            let top = module.split('.').next().unwrap_or_default();
            // `import a.b` binds `a`, which is as many steps up from `a.b` as it has dots.
            let mut value = self.out.add(Expr::Module(index));
            for _ in module.matches('.').filter(|_| alias.is_none()) {
                value = self.out.attr(value, PARENT_PACKAGE);
            }
            let var = self.out.declare(alias.unwrap_or(top));
            self.out.assign(var, value);
        }
    }

    pub(super) fn import_from(&mut self, node: Node) {
        let module = without_spaces(node.field_text("module_name"));
        if node.child_of_kind("wildcard_import").is_some() {
            let index = self.out.import(&module, None, self.import_kind());
            let star = self.out.add(Expr::Module(index));
            self.out.facts.star_imports.push(star);
        }
        for (name, alias) in node.fields("name").map(name_and_alias) {
            let index = self.out.import(&module, Some(&name), self.import_kind());
            let value = self.out.add(Expr::Imported(index));
            let var = self.out.declare(alias.unwrap_or(&name));
            self.out.assign(var, value);
        }
    }

    /// The module that a call of `import_module` with a literal name gives.
    pub(super) fn dynamic_import(&mut self, call: Node) -> Option<ExprId> {
        let mut arguments = call.field("arguments")?.children();
        let mut module = string_value(arguments.next()?).filter(|module| !module.is_empty())?;
        if module.starts_with('.') {
            let package = arguments.next()?;
            match string_value(package).or_else(|| keyword_string(call, "package")) {
                Some(package) if !module.starts_with("..") => module.insert_str(0, &package),
                None if package.text().ends_with("__package__") || package.text().ends_with("__name__") => {}
                _ => return None,
            }
        }
        let index = self.out.import(&module, None, ImportKind::Dynamic);
        Some(self.out.add(Expr::Module(index)))
    }

    fn import_kind(&self) -> ImportKind {
        if self.type_checking { ImportKind::TypeOnly } else { ImportKind::Static }
    }
}

fn name_and_alias(node: Node<'_>) -> (String, Option<&str>) {
    (without_spaces(node.field("name").unwrap_or(node).text()), node.field("alias").map(Node::text))
}

fn without_spaces(dotted: &str) -> String {
    dotted.chars().filter(|&letter| !letter.is_whitespace() && letter != '\\').collect()
}
