//! What a factory or a wrapper makes: `create(...)`, `catchAsync(async () => ...)`, `memo(Row)`.

use super::Lowering;
use super::definitions::{holds_function, is_function};
use super::modules::declared_names;
use crate::syntax::facts::*;
use crate::syntax::tree::Node;

/// Inside a function most calls give data, so only these count there.
const WRAPPERS: [&str; 8] =
    ["memo", "forwardRef", "useCallback", "debounce", "throttle", "memoize", "once", "observer"];
/// Calls that take a function and give data.
const CALLBACK_TAKERS: &str = "map flatMap filter find findIndex findLast some every reduce forEach sort toSorted from \
    then catch finally replace replaceAll setTimeout setInterval listen on subscribe refine superRefine transform custom";

impl Lowering {
    /// Lowers a call that `holder` gives a name. What it makes is a symbol if it holds code or is exported.
    pub(super) fn made_value(
        &mut self,
        parent: SymbolId,
        name: &str,
        holder: Node,
        call: Node,
        function_kind: SymbolKind,
    ) -> ExprId {
        let is_local = !self.out.results.is_empty() && parent == self.out.symbol();
        let kind = if is_local {
            (WRAPPERS.contains(&callee_name(call)) && wraps_function(call)).then_some(function_kind)
        } else if is_import(call) {
            None
        } else if wraps_function(call) {
            Some(function_kind)
        } else {
            let holds_code = arguments(call).any(|argument| argument.kind() == "object" && holds_function(argument));
            let wraps_own = arguments(call).next().is_some_and(|first| self.out.is_own_function(first.text()));
            (parent == MODULE && (holds_code || wraps_own || self.exported.contains(name))).then_some(SymbolKind::Value)
        };
        let Some(kind) = kind else { return self.lower(call) };
        let id = self.define(parent, name, kind, holder);
        self.lower_as_made(id, call)
    }

    /// `export const Dialog = Primitive.Root`, which gives a library's component a name of the project's.
    pub(super) fn renamed_import(&mut self, name: &str, holder: Node, member: Node) -> ExprId {
        let (value, imported) = (self.lower(member), self.out.visible(member.field_text("object")));
        let facts = &self.out.facts;
        let is_module = imported
            .is_some_and(|var| facts.var(var).values.iter().any(|&value| matches!(facts.expr(value), Expr::Module(_))));
        if !is_module
            || !self.out.results.is_empty()
            || !self.exported.contains(name)
            || name == member.field_text("property")
        {
            return value;
        }
        let id = self.define(MODULE, name, SymbolKind::Value, holder);
        self.out.made(id, value)
    }

    /// A router is known by its variable, so the one in `Router().get(...)` gets one that has no name in the source.
    pub(super) fn with_variable_for_router(&mut self, value: ExprId) -> ExprId {
        if self.out.facts.call(value).is_none()
            || !matches!(self.out.facts.last_name(value), Some("Router" | "express"))
        {
            return value;
        }
        self.unnamed_routers += 1;
        let var = self.out.declare(&format!("#router{}", self.unnamed_routers));
        self.out.assign(var, value);
        self.out.add(Expr::Var(var))
    }

    /// `export const create = [validate, async () => ...]`: the handlers of one route.
    pub(super) fn listed_handlers(&mut self, name: &str, holder: Node, list: Node) -> ExprId {
        let ends_in_function = list.children().last().is_some_and(|last| is_function(last) || wraps_function(last));
        if !ends_in_function || !self.out.results.is_empty() {
            return self.lower(list);
        }
        let id = self.define(MODULE, name, SymbolKind::Function, holder);
        self.lower_as_made(id, list)
    }

    fn lower_as_made(&mut self, id: SymbolId, value: Node) -> ExprId {
        let subject = self.out.subject.replace(id);
        let value = self.lower(value);
        self.out.subject = subject;
        self.out.made(id, value)
    }

    /// `export const { useUser, useLogin } = configure(...)`.
    pub(super) fn destructured_exports(&mut self, declarator: Node, pattern: Node) {
        let is_top_level = self.out.symbol() == MODULE && self.out.results.is_empty();
        if !is_top_level || declarator.field("value").is_none_or(is_import) {
            return;
        }
        for name in declared_names(pattern) {
            if let Some(var) = self.out.visible(name).filter(|_| self.exported.contains(name)) {
                let id = self.define(MODULE, name, SymbolKind::Value, declarator);
                let made = self.out.made(id, UNKNOWN);
                self.out.assign(var, made);
            }
        }
    }
}

/// Whether a call's result stands for a function that is written among its arguments.
pub(super) fn wraps_function(call: Node) -> bool {
    call.kind() == "call_expression"
        && arguments(call).any(|argument| is_function(argument) || wraps_function(argument))
        && !CALLBACK_TAKERS.split_whitespace().any(|taker| taker == callee_name(call))
}

fn arguments(call: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    call.field("arguments").filter(|list| list.kind() == "arguments").into_iter().flat_map(Node::children)
}

fn callee_name(call: Node<'_>) -> &str {
    call.field("function").map_or("", |callee| callee.field("property").unwrap_or(callee).text())
}

fn is_import(value: Node) -> bool {
    let text = value.text().trim_start_matches("await ");
    text.starts_with("require(") && value.field("function").is_none_or(|callee| callee.kind() == "identifier")
        || text.starts_with("import(")
}
