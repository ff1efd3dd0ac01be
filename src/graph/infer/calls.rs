//! What calls give back, and what callbacks are given.

use super::{Inference, Question, Reach, Value, Values};
use crate::graph::layout::FileId;
use crate::graph::link_view::Sym;
use crate::syntax::{Argument, Expr, ExprId, WHOLE_EXPORT};

impl<'a> Inference<'a> {
    pub(super) fn call(&mut self, file: FileId, callee: ExprId, arguments: &[Argument]) -> Values<'a> {
        let facts = self.reader.facts(file);
        let call_value = |this: &mut Self, callee: &Value<'a>| match callee {
            Value::External(path) => this.builtin_function(path, file, arguments),
            _ => this.result(callee),
        };
        let Expr::Attr(base, name) = *facts.expr(callee) else { return self.each(file, callee, call_value) };
        self.each(file, base, |this, receiver| {
            this.builtin_method(receiver, facts.str(name), file, arguments).unwrap_or_else(|| {
                this.attr(receiver, facts.str(name)).iter().map(|method| call_value(this, method)).collect()
            })
        })
    }

    /// What calling a value gives, whatever the arguments.
    pub(super) fn result(&mut self, callee: &Value<'a>) -> Values<'a> {
        match *callee {
            Value::Function(function, None) => self.returns(function),
            Value::Function(function, Some((class, reach))) => {
                let returned = self.returns(function);
                let personal = |value: &Value<'a>| match value {
                    Value::Instance(owner, Reach::Receiver) if self.lineage(class).classes.contains(owner) => {
                        Value::Instance(class, reach)
                    }
                    _ => value.clone(),
                };
                returned.iter().map(personal).collect()
            }
            Value::Class(..) => self.construct(callee),
            Value::Instance(..) | Value::Module(_) if self.depth < super::MAX_DEPTH => {
                self.depth += 1;
                let result = self.callable_part(callee).iter().map(|inner| self.result(inner)).collect::<Values>();
                self.depth -= 1;
                result.or_unknown()
            }
            Value::Signature(file, expr) => match *self.reader.facts(file).expr(expr) {
                Expr::Signature { returns, .. } => self.eval(file, returns),
                _ => Value::Unknown.into(),
            },
            Value::External(ref path) => Value::result_of(path).into(),
            Value::Builtin => Value::Builtin.into(),
            Value::Wrapper(wrapped) => self.returns(wrapped).known(),
            Value::Written(..) | Value::Held(..) => Values::default(),
            _ => Value::Unknown.into(),
        }
    }

    /// What runs when an instance or a CommonJS module is called.
    pub fn callable_part(&mut self, callee: &Value<'a>) -> Values<'a> {
        let found = match *callee {
            Value::Instance(class, reach) => self.member(class, reach, "__call__"),
            _ => self.whole_export(callee),
        };
        found
            .iter()
            .filter(|inner| matches!(inner, Value::Function(..) | Value::Class(..) | Value::Wrapper(_)))
            .cloned()
            .collect()
    }

    /// What was assigned to `module.exports`, if the value is a module.
    pub fn whole_export(&mut self, value: &Value<'a>) -> Values<'a> {
        match *value {
            Value::Module(file) if !self.is_python => self.export(file, WHOLE_EXPORT),
            _ => Values::default(),
        }
    }

    pub(super) fn construct(&mut self, class: &Value<'a>) -> Values<'a> {
        match *class {
            Value::Class(class, reach) => Value::Instance(class, reach).into(),
            Value::Function(function, _) => Value::Instance(function, Reach::Exact).into(),
            Value::Wrapper(_) => Values::default(),
            Value::Module(_) => self.callable_part(class).iter().map(|inner| self.construct(inner)).collect(),
            _ => self.result(class),
        }
    }

    pub(super) fn call_method(&mut self, receiver: &Value<'a>, name: &'a str) -> Values<'a> {
        self.attr(receiver, name).iter().map(|method| self.result(method)).collect()
    }

    pub(super) fn returns(&mut self, function: Sym) -> Values<'a> {
        self.answer(Question::Returns(function), |this| {
            let symbol = this.reader.symbol(function);
            let declared = this.eval_all(function.file, &symbol.declared_returns).known();
            if declared.is_empty() || this.origins.are_traced {
                this.eval_all(function.file, &symbol.returns)
            } else {
                declared
            }
        })
    }

    pub(super) fn callback_param(&mut self, file: FileId, callee: ExprId, argument: u32, position: u32) -> Values<'a> {
        let facts = self.reader.facts(file);
        let mut found = Vec::new();
        if let Expr::Attr(base, method) = *facts.expr(callee) {
            found.push(
                self.each(file, base, |this, receiver| this.builtin_callback(receiver, facts.str(method), position)),
            );
        }
        for callback in self.each(file, callee, |this, callee| this.param_of(callee, argument)).iter() {
            found.push(self.param_of(callback, position));
        }
        found.into_iter().collect::<Values>().known().or_unknown()
    }

    fn param_of(&mut self, callee: &Value<'a>, position: u32) -> Values<'a> {
        match *callee {
            Value::Function(function, _) => match self.reader.symbol(function).params.get(position as usize) {
                Some(param) => self.var(function.file, param.var),
                None => Values::default(),
            },
            Value::Class(class, _) => {
                let constructors = self.member(class, Reach::Exact, "constructor");
                let functions = constructors.iter().filter(|constructor| matches!(constructor, Value::Function(..)));
                functions.map(|constructor| self.param_of(constructor, position)).collect()
            }
            Value::Signature(file, expr) => match self.reader.facts(file).expr(expr) {
                Expr::Signature { params, .. } => {
                    params.get(position as usize).map(|&param| self.eval(file, param)).unwrap_or_default()
                }
                _ => Values::default(),
            },
            _ => Values::default(),
        }
    }
}
