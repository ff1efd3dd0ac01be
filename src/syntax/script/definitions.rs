//! The many ways in which JavaScript and TypeScript give a name to a function, class or object.

use super::expressions::string_value;
use super::factories::wraps_function;
use super::{Binding, Lowering};
use crate::syntax::builder::{Results, ScopeKind};
use crate::syntax::facts::*;
use crate::syntax::text::first_sentence;
use crate::syntax::tree::Node;

/// What a function's surroundings say about it.
#[derive(Clone, Copy, Default)]
pub(super) struct Setting {
    /// `None` for an anonymous function, whose code belongs to the symbol around it.
    pub symbol: Option<SymbolId>,
    pub this: Option<ExprId>,
    /// The callee and position, if it is an argument.
    pub passed_to: Option<(ExprId, u32)>,
}

impl Lowering {
    pub(super) fn declaration(&mut self, node: Node) {
        let name = node.field_text("name");
        let var = self.out.declare(name);
        let value = self.named_value(self.out.symbol(), name, node, node);
        self.out.assign(var, value);
    }

    /// Lowers `value`, which `holder` names: if it holds code, it becomes the symbol `name` under `parent`.
    pub(super) fn named_value(&mut self, parent: SymbolId, name: &str, holder: Node, value: Node) -> ExprId {
        let value = without_wrappers(value);
        let is_member = matches!(
            self.out.facts.symbol(parent).kind,
            SymbolKind::Class | SymbolKind::Interface | SymbolKind::Object
        ) || parent != self.out.symbol() && parent != MODULE;
        let function_kind = if is_member { SymbolKind::Method } else { SymbolKind::Function };
        let kind = match value.kind() {
            _ if name.is_empty() || name.contains(['.', '[', '\n']) => return self.anonymous(value),
            _ if is_function(value) => function_kind,
            "class" | "class_declaration" | "abstract_class_declaration" => SymbolKind::Class,
            "interface_declaration" => SymbolKind::Interface,
            "internal_module" => SymbolKind::Object,
            "object" if value.children().any(holds_function) => SymbolKind::Object,
            "call_expression" => return self.made_value(parent, name, holder, value, function_kind),
            "array" if parent == MODULE => return self.listed_handlers(name, holder, value),
            "member_expression" if parent == MODULE => return self.renamed_import(name, holder, value),
            _ => return self.lower(value),
        };
        let id = self.define(parent, name, kind, holder);
        let subject = self.out.subject.take();
        let definition = self.out.add(Expr::Def(id));
        match kind {
            SymbolKind::Class | SymbolKind::Interface => self.class_body(id, value),
            SymbolKind::Object if value.kind() == "object" => {
                self.out.subject = Some(id);
                self.object(value, Some(id));
            }
            SymbolKind::Object => self.namespace(id, value),
            _ => {
                let this = self.out.add(Expr::This(if is_member { parent } else { id }));
                self.function(value, Setting { symbol: Some(id), this: Some(this), passed_to: None });
            }
        }
        self.out.subject = subject;
        definition
    }

    pub(super) fn define(&mut self, parent: SymbolId, name: &str, kind: SymbolKind, holder: Node) -> SymbolId {
        let id = self.out.define(parent, name, kind, holder.line(), holder);
        if self.out.facts.symbol(id).doc.is_empty() {
            self.out.symbol_mut(id).doc = doc_comment(holder);
        }
        id
    }

    /// Lowers the decorators of the symbol that `value` defines, if it defines one.
    pub(super) fn decorate<'t>(&mut self, value: ExprId, decorators: impl IntoIterator<Item = Node<'t>>) {
        let symbol = self.out.facts.defined_by(value);
        let subject = std::mem::replace(&mut self.out.subject, symbol);
        let lowered: Vec<ExprId> = decorators.into_iter().map(|decorator| self.lower(decorator)).collect();
        self.out.subject = subject;
        symbol.inspect(|&id| self.out.symbol_mut(id).decorators.extend(lowered));
    }

    /// A value that holds code but has no name.
    pub(super) fn anonymous(&mut self, node: Node) -> ExprId {
        if is_function(node) {
            return self.function(node, Setting::default());
        }
        if node.field("body").is_none() {
            return self.lower(node);
        }
        self.children(node);
        UNKNOWN
    }

    pub(super) fn function(&mut self, node: Node, setting: Setting) -> ExprId {
        let subject = self.out.subject.take();
        self.out.enter(ScopeKind::Function, setting.symbol.or(subject).unwrap_or(self.out.symbol()));
        self.out.results.push(Results::default());
        self.type_parameters(node);
        if node.kind() != "arrow_function" {
            let this = self.out.declare("this");
            self.out.assign(this, setting.this.unwrap_or(UNKNOWN));
        }
        if let (Some(id), "function_expression", Some(name)) = (setting.symbol, node.kind(), node.field("name")) {
            let (var, itself) = (self.out.declare(name.text()), self.out.add(Expr::Def(id)));
            self.out.assign(var, itself);
        }
        let written = node.field("parameters").into_iter().flat_map(Node::children).chain(node.field("parameter"));
        let written = written.filter(|param| param.field_text("pattern") != "this");
        let params: Vec<Param> = written.zip(0..).map(|(param, at)| self.parameter(param, at, setting)).collect();
        let declared = node.field("return_type").map(|annotation| self.annotation(Some(annotation)));
        match node.field("body") {
            Some(body) if body.kind() == "statement_block" => self.children(body),
            Some(body) => {
                let value = self.lower(body);
                self.out.results.last_mut().into_iter().for_each(|results| results.returned.push(value));
            }
            None => {}
        }
        let returned = self.out.end_function(setting.symbol);
        self.out.subject = subject;
        let Some(id) = setting.symbol else {
            return self.out.add(Expr::Signature { params: Box::default(), returns: declared.unwrap_or(returned) });
        };
        let symbol = self.out.symbol_mut(id);
        symbol.params = params;
        symbol.declared_returns.extend(declared);
        symbol.traits.property |= node.has_token("get");
        symbol.traits.placeholder = node.field("body").is_none();
        UNKNOWN
    }

    fn parameter(&mut self, node: Node, position: u32, setting: Setting) -> Param {
        node.fields("decorator").for_each(|decorator| _ = self.lower(decorator));
        let pattern = node.field("pattern").unwrap_or(node);
        let declared = self.annotation(node.field("type"));
        let passed = match setting.passed_to {
            Some((callee, argument)) => self.out.add(Expr::CallbackParam { callee, argument, position }),
            None => UNKNOWN,
        };
        let plain = pattern.field("left").or(pattern.first_child().filter(|_| pattern.kind() == "rest_pattern"));
        let name = Some(plain.unwrap_or(pattern)).filter(|name| name.kind() == "identifier").map(Node::text);
        let var = self.out.declare(name.unwrap_or(&format!("#{position}")));
        self.out.annotate(var, declared);
        self.bind(pattern, if declared == UNKNOWN { passed } else { declared }, Binding::Block);
        if let Some(default) = node.field("value").map(|default| self.lower(default)) {
            self.out.assign(var, default);
        }
        let is_field = node.child_of_kind("accessibility_modifier").is_some() || node.has_token("readonly");
        if let Some((class, name)) = self.class.zip(name).filter(|_| is_field) {
            let (member, value) = (self.out.member(class, name), self.out.add(Expr::Var(var)));
            self.out.assign(member, value);
        }
        Param { name: self.out.facts.var(var).name, var }
    }

    fn class_body(&mut self, id: SymbolId, node: Node) {
        let definition = self.out.add(Expr::Def(id));
        self.decorate(definition, node.fields("decorator"));
        self.out.enter(ScopeKind::Function, id);
        self.type_parameters(node);
        for heritage in node.children().filter(|child| matches!(child.kind(), "class_heritage" | "extends_type_clause"))
        {
            self.heritage(id, heritage);
        }
        let outer = self.class.replace(id);
        let (var, this) = (self.out.declare("this"), self.out.add(Expr::This(id)));
        self.out.assign(var, this);
        // TypeScript's grammar puts a method's decorators before it, and JavaScript's inside it.
        let mut decorators = Vec::new();
        for member in node.field("body").into_iter().flat_map(Node::children) {
            let Some(key) = member.field("name").or_else(|| member.field("property")) else {
                if member.kind() == "decorator" {
                    decorators.push(member)
                } else {
                    _ = self.lower(member)
                }
                continue;
            };
            decorators.extend(member.fields("decorator"));
            self.optional(Some(key).filter(|key| key.kind() == "computed_property_name"));
            let name = property_name(key);
            let (var, declared) = (self.out.member(id, &name), self.annotation(member.field("type")));
            self.out.annotate(var, declared);
            let written = if is_function(member) { Some(member) } else { member.field("value") };
            let value = written.map(|value| self.named_value(id, &name, member, value));
            value.inspect(|&value| self.out.assign(var, value));
            self.decorate(value.unwrap_or(UNKNOWN), decorators.drain(..));
        }
        self.class = outer;
        self.out.leave();
    }

    fn heritage(&mut self, class: SymbolId, node: Node) {
        match node.kind() {
            "class_heritage" | "extends_clause" | "implements_clause" | "extends_type_clause" => {
                node.children().for_each(|base| self.heritage(class, base));
            }
            "type_arguments" => self.children(node),
            _ => {
                let base = self.type_name(node);
                self.out.symbol_mut(class).bases.push(base);
            }
        }
    }

    fn namespace(&mut self, id: SymbolId, node: Node) {
        self.out.enter(ScopeKind::Function, id);
        node.field("body").inspect(|&body| self.children(body));
        self.out.leave();
    }

    /// An object literal. Under an `owner`, its properties are that symbol's members.
    pub(super) fn object(&mut self, node: Node, owner: Option<SymbolId>) -> ExprId {
        let mut entries = Vec::new();
        for property in node.children() {
            let key = property.field("key").or_else(|| property.field("name")).unwrap_or(property);
            let name = property_name(key);
            let value = match (property.kind(), owner) {
                ("spread_element", _) => {
                    let spread = self.optional(property.first_child());
                    match owner {
                        Some(MODULE) => self.out.facts.star_imports.push(spread),
                        Some(owner) => self.out.symbol_mut(owner).bases.push(spread),
                        None => entries.push((self.out.add(Expr::Spread), spread)),
                    }
                    continue;
                }
                ("method_definition", _) => {
                    let parent = owner.or(self.out.subject).unwrap_or(self.out.symbol());
                    let method = self.named_value(parent, &name, property, property);
                    // Whoever gets an object without a name may call its methods.
                    self.out.note(method, if owner.is_none() { Role::Mention } else { Role::Silent }, || 0)
                }
                (_, Some(MODULE)) => self.exported_value(&name, property, property.field("value").unwrap_or(property)),
                (_, Some(owner)) => {
                    self.named_value(owner, &name, property, property.field("value").unwrap_or(property))
                }
                (_, None) => self.lower(property.field("value").unwrap_or(property)),
            };
            if let Some(owner) = owner {
                let member = self.out.member(owner, &name);
                self.out.assign(member, value);
            }
            let computed = key.kind() == "computed_property_name";
            entries.push((if computed { self.lower(key) } else { self.out.constant(Some(&name), Expr::Str) }, value));
        }
        self.out.add(Expr::Map(entries.into()))
    }

    /// `Owner.name = function` and `Owner.prototype.name = function`, which make methods.
    pub(super) fn attach(&mut self, assignment: Node, target: Node, right: Node) -> Option<ExprId> {
        let name = target.field("property").filter(|_| target.kind() == "member_expression")?.text();
        let object = target.field("object")?;
        let on_prototype = object.field_text("property") == "prototype";
        let holder = if on_prototype { object.field("object")? } else { object };
        let whole_prototype = name == "prototype" && right.kind() == "object";
        let mut last = right;
        while last.kind() == "assignment_expression" {
            last = last.field("right")?;
        }
        if holder.kind() != "identifier" || !(whole_prototype || is_function(last)) {
            return None;
        }
        let var = self.out.visible(holder.text())?;
        let scope = self.out.facts.var(var).owner;
        let owner = self.out.symbol_named(scope, holder.text(), SymbolKind::Object, assignment);
        let definition = self.out.add(Expr::Def(owner));
        self.out.assign(var, definition);
        if whole_prototype {
            return Some(self.object(right, Some(owner)));
        }
        let value = self.named_value(owner, name, assignment, right);
        let member = self.out.member(owner, name);
        self.out.assign(member, value);
        Some(value)
    }
}

pub(super) fn is_function(node: Node) -> bool {
    matches!(
        node.kind(),
        "arrow_function"
            | "function_expression"
            | "generator_function"
            | "function_declaration"
            | "generator_function_declaration"
            | "function_signature"
            | "method_definition"
            | "method_signature"
            | "abstract_method_signature"
    )
}

pub(super) fn holds_function(property: Node) -> bool {
    let value = without_wrappers(property.field("value").unwrap_or(property));
    is_function(value) || wraps_function(value) || (value.kind() == "object" && value.children().any(holds_function))
}

fn without_wrappers(node: Node) -> Node {
    let inner = node
        .first_child()
        .filter(|_| matches!(node.kind(), "parenthesized_expression" | "satisfies_expression" | "as_expression"));
    let holds_code =
        |inner: &Node| is_function(*inner) || (inner.kind() == "object" && inner.children().any(holds_function));
    inner.map(without_wrappers).filter(holds_code).unwrap_or(node)
}

pub(super) fn property_name(key: Node) -> String {
    string_value(key).unwrap_or_else(|| key.text().into())
}

/// The block comment that ends on the line before the definition.
fn doc_comment(node: Node) -> Name {
    let before = node.preceding_text().rsplit_once('\n').map_or("", |(lines, _)| lines);
    let comment = before.trim_end_matches([' ', '\t']).strip_suffix("*/").and_then(|open| open.rsplit_once("/*"));
    comment.map(|(_, doc)| first_sentence(doc)).unwrap_or_default()
}
