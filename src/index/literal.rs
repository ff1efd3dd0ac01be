//! Values as far as the source spells them out.

use serde::{Deserialize, Serialize};

use crate::syntax::{self, Expr, ExprId, FileFacts};

const MAX_DEPTH: usize = 5;
const MAX_ITEMS: usize = 12;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind", content = "value", rename_all = "lowercase")]
pub enum Literal {
    Unknown,
    Null,
    Bool(bool),
    /// As written.
    Number(String),
    Str(String),
    Bytes(String),
    List(Vec<Literal>),
    Tuple(Vec<Literal>),
    Map(Vec<(Literal, Literal)>),
    /// A dotted name, such as a member of an enumeration.
    Name(String),
    /// A call of a dotted name, such as a constructor.
    Call(String, Vec<Argument>),
    Function,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Argument {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub value: Literal,
}

impl Literal {
    pub(crate) fn of(facts: &FileFacts, expr: ExprId) -> Self {
        Self::within(facts, expr, MAX_DEPTH)
    }

    fn within(facts: &FileFacts, expr: ExprId, depth: usize) -> Self {
        let Some(depth) = depth.checked_sub(1) else { return Self::Unknown };
        let inner = |&id: &ExprId| Self::within(facts, id, depth);
        let name = || facts.dotted(expr).map_or(Self::Unknown, Self::Name);
        match facts.expr(expr) {
            Expr::Null => Self::Null,
            Expr::Bool(value) => Self::Bool(*value),
            Expr::Number(text) => Self::Number(facts.str(*text).into()),
            Expr::Str(text) => Self::Str(facts.str(*text).into()),
            Expr::Bytes(text) => Self::Bytes(facts.str(*text).into()),
            Expr::List(items) => Self::List(items.iter().take(MAX_ITEMS).map(inner).collect()),
            Expr::Tuple(items) => Self::Tuple(items.iter().take(MAX_ITEMS).map(inner).collect()),
            Expr::Map(entries) => {
                Self::Map(entries.iter().take(MAX_ITEMS).map(|(key, value)| (inner(key), inner(value))).collect())
            }
            Expr::Signature { .. } => Self::Function,
            Expr::Either(options) => {
                options.iter().map(inner).find(|literal| *literal != Self::Unknown).unwrap_or(Self::Unknown)
            }
            Expr::Call(callee, arguments) | Expr::New(callee, arguments) => facts
                .dotted(*callee)
                .map_or(Self::Unknown, |name| Self::Call(name, Argument::within(facts, arguments, depth))),
            Expr::Var(var) => {
                let values = &facts.var(*var).values;
                let is_named = values
                    .iter()
                    .any(|&value| matches!(facts.expr(value), Expr::Def(_) | Expr::Imported(_) | Expr::Attr(..)));
                let held = values
                    .iter()
                    .map(inner)
                    .find(|literal| !matches!(literal, Self::Unknown | Self::Null | Self::Name(_)));
                held.unwrap_or_else(|| if is_named { name() } else { Self::Unknown })
            }
            Expr::Free(_) | Expr::Attr(..) => name(),
            _ => Self::Unknown,
        }
    }
}

impl Argument {
    /// The arguments of a call expression.
    pub(crate) fn of(facts: &FileFacts, call: ExprId) -> Vec<Self> {
        facts.call(call).map_or(Vec::new(), |(_, arguments)| Self::within(facts, arguments, MAX_DEPTH))
    }

    fn within(facts: &FileFacts, arguments: &[syntax::Argument], depth: usize) -> Vec<Self> {
        // After `*args` no position is known.
        let placed = arguments.iter().take_while(|argument| *facts.expr(argument.value) != Expr::Spread);
        placed
            .map(|passed| Self {
                name: passed.keyword.map(|name| facts.str(name).into()),
                value: Literal::within(facts, passed.value, depth),
            })
            .collect()
    }
}
