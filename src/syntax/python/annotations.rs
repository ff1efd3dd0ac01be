//! Python's type annotations, lowered to the values that they describe.

use super::expressions::string_value;
use super::{Lowering, last_name};
use crate::language::Language;
use crate::syntax::facts::*;
use crate::syntax::tree::{Node, Tree};

impl Lowering {
    pub(super) fn annotation(&mut self, node: Option<Node>) -> ExprId {
        let Some(node) = node else { return UNKNOWN };
        let expr = match node.kind() {
            "type" | "parenthesized_expression" | "expression_statement" => return self.annotation(node.first_child()),
            "none" => Expr::Null,
            "string" => {
                let text = string_value(node).unwrap_or_default();
                let quoted = Tree::parse(text.trim(), Language::Python);
                return quoted.map_or(UNKNOWN, |tree| self.annotation(tree.root().first_child()));
            }
            "binary_operator" | "union_type" => Expr::Either(self.annotations(node.children())),
            "subscript" => return self.generic(node, node.fields("subscript").collect()),
            "generic_type" => {
                let arguments = node.child_of_kind("type_parameter").into_iter().flat_map(Node::children);
                return self.generic(node, arguments.collect());
            }
            "identifier" | "attribute" => match last_name(node) {
                "Any" | "object" | "Callable" | "type" | "Type" | "TypeAlias" | "Final" => Expr::Unknown,
                "Self" if self.enclosing_class().is_some() => Expr::This(self.enclosing_class().unwrap_or_default()),
                _ => Expr::Instance(self.read(node, Role::Mention)),
            },
            // The parameters of a `Callable`.
            "list" => {
                self.annotations(node.children());
                Expr::Unknown
            }
            // As in `Annotated[Session, Depends(open_session)]`.
            "call" => {
                self.lower(node);
                Expr::Unknown
            }
            _ => Expr::Unknown,
        };
        self.out.add(expr)
    }

    /// The right side of an assignment, where `Optional[Cart]` makes a type alias.
    pub(super) fn assigned_value(&mut self, node: Node) -> ExprId {
        let is_alias = node.kind() == "subscript"
            && matches!(
                last_name(node),
                "Optional" | "Union" | "Callable" | "List" | "list" | "Dict" | "dict" | "Annotated"
            );
        if is_alias { self.annotation(Some(node)) } else { self.lower(node) }
    }

    fn annotations<'t>(&mut self, nodes: impl Iterator<Item = Node<'t>>) -> Box<[ExprId]> {
        nodes.map(|node| self.annotation(Some(node))).collect()
    }

    fn generic(&mut self, node: Node, arguments: Vec<Node>) -> ExprId {
        let types = self.annotations(arguments.iter().copied());
        let (first, last) = (types.first().copied().unwrap_or(UNKNOWN), types.last().copied().unwrap_or(UNKNOWN));
        let open_ended = arguments.last().is_some_and(|argument| argument.text() == "...");
        let expr = match last_name(node) {
            "Optional" | "Annotated" | "ClassVar" | "Final" | "Awaitable" | "Required" | "Mapped" => return first,
            "Coroutine" => return last,
            "Union" => Expr::Either(types),
            "Literal" => Expr::Builtin,
            "type" | "Type" => Expr::Attr(first, self.out.intern("__class__")),
            "Callable" => Expr::Signature { params: Box::default(), returns: last },
            "tuple" | "Tuple" if !open_ended => Expr::Tuple(types),
            "dict" | "Dict" | "Mapping" | "MutableMapping" | "defaultdict" | "DefaultDict" | "OrderedDict" => {
                Expr::MapOf(first, last)
            }
            "list"
            | "List"
            | "set"
            | "Set"
            | "frozenset"
            | "FrozenSet"
            | "tuple"
            | "Tuple"
            | "Sequence"
            | "MutableSequence"
            | "Iterable"
            | "Iterator"
            | "Generator"
            | "Collection"
            | "deque"
            | "Deque"
            | "AsyncIterable"
            | "AsyncIterator"
            | "AsyncGenerator"
            | "ContextManager"
            | "AbstractContextManager" => Expr::SeqOf(first),
            _ => Expr::Instance(node.first_child().map_or(UNKNOWN, |class| self.read(class, Role::Mention))),
        };
        self.out.add(expr)
    }
}
