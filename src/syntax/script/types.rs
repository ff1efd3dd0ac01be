//! TypeScript's types, lowered to the values that they describe.

use super::Lowering;
use super::definitions::property_name;
use crate::syntax::builder::ScopeKind;
use crate::syntax::facts::*;
use crate::syntax::tree::Node;

impl Lowering {
    pub(super) fn annotation(&mut self, node: Option<Node>) -> ExprId {
        let Some(node) = node else { return UNKNOWN };
        let expr = match node.kind() {
            "type_annotation" | "parenthesized_type" | "readonly_type" | "optional_type" | "constraint" => {
                return self.annotation(node.first_child());
            }
            "predefined_type" if matches!(node.text(), "any" | "unknown" | "object") => Expr::Unknown,
            "predefined_type" | "literal_type" | "template_literal_type" => Expr::Builtin,
            "this_type" => self.class.map_or(Expr::Unknown, Expr::This),
            "type_identifier" | "nested_type_identifier" => Expr::Instance(self.type_name(node)),
            "generic_type" => match self.collection_type(node.field_text("name"), node) {
                Some(collection) => return collection,
                None => Expr::Instance(node.field("name").map_or(UNKNOWN, |name| self.type_name(name))),
            },
            "type_query" => return node.first_child().map_or(UNKNOWN, |value| self.read(value, Role::Mention)),
            "array_type" => Expr::SeqOf(self.annotation(node.first_child())),
            "tuple_type" => Expr::Tuple(self.annotations(node)),
            "union_type" | "intersection_type" => Expr::Either(self.annotations(node)),
            "function_type" | "method_signature" | "constructor_type" => self.signature(node),
            "object_type" => Expr::Map(node.children().filter_map(|member| self.object_type_member(member)).collect()),
            _ => {
                // Other types still name modules, as `import("./x").T` does.
                self.children(node);
                Expr::Unknown
            }
        };
        self.out.add(expr)
    }

    /// The class or interface that a type or a base class names.
    pub(super) fn type_name(&mut self, node: Node) -> ExprId {
        let name = match node.kind() {
            "type_identifier" => self.out.reference(node.text()),
            "generic_type" => {
                self.optional(node.field("type_arguments"));
                return node.field("name").map_or(UNKNOWN, |name| self.type_name(name));
            }
            "nested_type_identifier" => {
                let module = node.field("module").map_or(UNKNOWN, |module| self.read(module, Role::Mention));
                self.out.attr(module, node.field_text("name"))
            }
            _ => return self.read(node, Role::Mention),
        };
        self.out.note(name, Role::Mention, || node.line())
    }

    /// Declares `T` of `<T extends Base>` as a name for its bound.
    pub(super) fn type_parameters(&mut self, node: Node) {
        for parameter in node.field("type_parameters").into_iter().flat_map(Node::children) {
            let var = self.out.declare(parameter.field_text("name"));
            let bound = self.annotation(parameter.field("constraint"));
            self.out.assign(var, bound);
            self.optional(parameter.field("value"));
        }
    }

    /// What a built-in generic type holds, given the node with its type arguments.
    pub(super) fn collection_type(&mut self, name: &str, node: Node) -> Option<ExprId> {
        let types = self.annotations(node.field("type_arguments")?);
        let (first, last) = (*types.first()?, *types.last()?);
        let expr = match name {
            "Promise" | "PromiseLike" | "Partial" | "Readonly" | "Required" | "NonNullable" | "Pick" | "Omit"
            | "Awaited" => {
                return Some(first);
            }
            "Array" | "ReadonlyArray" | "Set" | "ReadonlySet" | "Iterable" | "AsyncIterable" | "IterableIterator"
            | "Generator" | "AsyncGenerator" => Expr::SeqOf(first),
            "Map" | "ReadonlyMap" | "WeakMap" | "Record" => Expr::MapOf(first, last),
            "ReturnType" => Expr::Call(first, Box::default()),
            "InstanceType" => Expr::Instance(first),
            _ => return None,
        };
        Some(self.out.add(expr))
    }

    fn annotations(&mut self, list: Node) -> Box<[ExprId]> {
        list.children().map(|item| self.annotation(Some(item))).collect()
    }

    fn signature(&mut self, node: Node) -> Expr {
        self.out.enter(ScopeKind::Block, self.out.symbol());
        self.type_parameters(node);
        let written = node.field("parameters").into_iter().flat_map(Node::children);
        let written = written.filter(|param| param.field_text("pattern") != "this");
        let params = written.map(|param| self.annotation(param.field("type"))).collect();
        let returns = self.annotation(node.field("return_type").or_else(|| node.field("type")));
        self.out.leave();
        Expr::Signature { params, returns }
    }

    fn object_type_member(&mut self, member: Node) -> Option<(ExprId, ExprId)> {
        let Some(name) = member.field("name").filter(|_| member.kind() != "index_signature") else {
            self.children(member);
            return None;
        };
        let key = self.out.constant(Some(&property_name(name)), Expr::Str);
        Some((key, self.annotation(member.field("type").or(Some(member)))))
    }
}
