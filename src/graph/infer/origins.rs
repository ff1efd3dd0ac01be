//! Where values are written, and which variables they go through. Routes need this, and calls do not.

use super::{Inference, Value, Values};
use crate::graph::layout::FileId;
use crate::syntax::{Expr, ExprId, VarId};

#[derive(Default)]
pub struct Origins<'a> {
    pub are_traced: bool,
    assumed: Vec<(Assumed, Values<'a>)>,
}

/// What has one value for a while: a parameter during one call, or the element in one turn of a loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Assumed {
    Var(FileId, VarId),
    Expr(FileId, ExprId),
}

impl<'a> Inference<'a> {
    /// From now on, answers also hold [`Value::Written`] and [`Value::Held`].
    pub fn trace_origins(&mut self) {
        if !std::mem::replace(&mut self.origins.are_traced, true) {
            self.forget_answers();
        }
    }

    /// The assumptions hold until `retract` is called with the result.
    pub fn assume(&mut self, assumptions: Vec<(Assumed, Values<'a>)>) -> usize {
        let earlier = self.origins.assumed.len();
        self.origins.assumed.extend(assumptions);
        self.forget_answers();
        earlier
    }

    pub fn retract(&mut self, earlier: usize) {
        self.origins.assumed.truncate(earlier);
        self.forget_answers();
    }

    pub(super) fn with_origin(&mut self, file: FileId, expr: ExprId) -> Values<'a> {
        if let Some(assumed) = self.assumption(Assumed::Expr(file, expr)) {
            return assumed;
        }
        let values = self.compute(file, expr);
        match self.reader.facts(file).expr(expr) {
            Expr::Str(_)
            | Expr::Number(_)
            | Expr::Bool(_)
            | Expr::Joined(_)
            | Expr::List(_)
            | Expr::Tuple(_)
            | Expr::SeqOf(_)
            | Expr::Index(..)
            | Expr::Call(..)
            | Expr::New(..) => [Value::Written(file, expr).into(), values].into_iter().collect(),
            // The left side alone is no value of the sum.
            Expr::Sum(..) => [Value::Written(file, expr)]
                .iter()
                .chain(values.iter().filter(|value| !value.is_origin()))
                .cloned()
                .collect(),
            _ => values,
        }
    }

    pub(super) fn held_by(&mut self, file: FileId, id: VarId) -> Values<'a> {
        self.assumption(Assumed::Var(file, id)).unwrap_or_else(|| {
            let var = self.reader.facts(file).var(id);
            let declared = self.eval(file, var.declared).known();
            let declared: Values = declared.iter().filter(|value| !value.is_origin()).cloned().collect();
            [self.eval_all(file, &var.values), declared, Value::Held(file, id).into()].into_iter().collect()
        })
    }

    fn assumption(&self, subject: Assumed) -> Option<Values<'a>> {
        self.origins.assumed.iter().rev().find(|(known, _)| *known == subject).map(|(_, values)| values.clone())
    }

    fn forget_answers(&mut self) {
        self.memo.clear();
        self.home_exprs.fill(None);
    }
}
