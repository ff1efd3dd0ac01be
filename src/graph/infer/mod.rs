//! What an expression can be at run time, regardless of the order of statements.

mod builtins;
mod calls;
mod classes;
mod duck;
mod fixtures;
mod modules;
mod origins;
mod value;

use std::rc::Rc;

pub use builtins::is_common_method;
pub use origins::Assumed;
use rustc_hash::FxHashMap;
pub use value::{Reach, Value, Values};

use super::layout::FileId;
use super::link_view::{Reader, Sym};
use crate::syntax::{Expr, ExprId, PARENT_PACKAGE, SymbolKind, UNKNOWN, VarId};

/// Longer chains of inference give up.
const MAX_DEPTH: u32 = 80;

pub struct Inference<'a> {
    pub reader: Reader<'a>,
    pub is_python: bool,
    depth: u32,
    /// Only for the home file: how other files share expressions must not sway the result.
    home_exprs: Vec<Option<Values<'a>>>,
    memo: FxHashMap<Question<'a>, Values<'a>>,
    lineages: FxHashMap<Sym, Rc<classes::Lineage<'a>>>,
    descendants: FxHashMap<Sym, Rc<[Sym]>>,
    duck: duck::Evidence<'a>,
    origins: origins::Origins<'a>,
    /// The class of tests whose fixtures are being evaluated.
    class_under_test: Option<Sym>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question<'a> {
    Var(FileId, VarId),
    Returns(Sym),
    Export(FileId, &'a str),
    Member(Sym, Reach, &'a str),
    /// An object can be spread into itself: `options = {...options}`.
    Spread(FileId, ExprId, &'a str),
}

impl<'a> Inference<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        Self {
            is_python: reader.layout.path(reader.home).ends_with(".py"),
            depth: 0,
            home_exprs: vec![None; reader.facts(reader.home).exprs.len()],
            memo: FxHashMap::default(),
            lineages: FxHashMap::default(),
            descendants: FxHashMap::default(),
            duck: duck::Evidence::default(),
            origins: origins::Origins::default(),
            class_under_test: None,
            reader,
        }
    }

    pub fn eval(&mut self, file: FileId, expr: ExprId) -> Values<'a> {
        if expr == UNKNOWN || self.depth >= MAX_DEPTH {
            return Value::Unknown.into();
        }
        let at_home = file == self.reader.home;
        if let Some(known) = at_home.then(|| self.home_exprs[expr as usize].clone()).flatten() {
            return known;
        }
        self.depth += 1;
        let values = if self.origins.are_traced { self.with_origin(file, expr) } else { self.compute(file, expr) };
        self.depth -= 1;
        // An answer found inside a cycle may be partial, and one found from the top is not.
        if at_home && (self.depth == 0 || !values.is_empty()) {
            self.home_exprs[expr as usize] = Some(values.clone());
        }
        values
    }

    fn eval_all(&mut self, file: FileId, exprs: &[ExprId]) -> Values<'a> {
        exprs.iter().map(|&expr| self.eval(file, expr)).collect()
    }

    /// Applies `step` to each value of an expression.
    fn each(
        &mut self,
        file: FileId,
        expr: ExprId,
        mut step: impl FnMut(&mut Self, &Value<'a>) -> Values<'a>,
    ) -> Values<'a> {
        self.eval(file, expr).iter().filter(|value| !value.is_origin()).map(|value| step(self, value)).collect()
    }

    fn compute(&mut self, file: FileId, expr: ExprId) -> Values<'a> {
        let facts = self.reader.facts(file);
        let sym = |id| Sym { file, id };
        match facts.expr(expr) {
            Expr::Unknown | Expr::Spread => Value::Unknown.into(),
            Expr::Null => Values::default(),
            Expr::Builtin | Expr::Bool(_) | Expr::Number(_) | Expr::Str(_) | Expr::Bytes(_) | Expr::Joined(_) => {
                Value::Builtin.into()
            }
            Expr::List(items) => Value::Seq(self.eval_all(file, &items[..items.len().min(Values::MAX)])).into(),
            Expr::Tuple(items) => Value::Tuple(items.iter().map(|&item| self.eval(file, item)).collect()).into(),
            Expr::Map(_) => Value::Record(file, expr).into(),
            Expr::SeqOf(element) => Value::Seq(self.eval(file, *element)).into(),
            Expr::MapOf(key, value) => Value::Map(self.eval(file, *key), self.eval(file, *value)).into(),
            Expr::Signature { .. } => Value::Signature(file, expr).into(),
            Expr::Var(var) => self.var(file, *var),
            Expr::Free(name) => self.free_name(file, facts.str(*name)),
            Expr::Def(id) => self.definition(sym(*id)).into(),
            Expr::Module(index) => self.imported_module(file, *index).into(),
            Expr::Imported(index) => self.imported_name(file, *index),
            Expr::This(class) => Value::Instance(sym(*class), Reach::Receiver).into(),
            Expr::Super(class) => Value::Super(sym(*class)).into(),
            Expr::Fixture(name, scope) => self.fixture(sym(*scope), facts.str(*name)),
            Expr::CallbackParam { callee, argument, position } => {
                self.callback_param(file, *callee, *argument, *position)
            }
            Expr::Attr(base, name) => self.each(file, *base, |this, value| this.attr(value, facts.str(*name))),
            Expr::Index(base, key) => self.each(file, *base, |this, value| this.index(value, file, *key)),
            Expr::Call(callee, arguments) => self.call(file, *callee, arguments),
            Expr::New(class, _) => self.each(file, *class, |this, value| this.construct(value)),
            Expr::Instance(class) => self.each(file, *class, |this, value| this.instance_of(value)),
            Expr::Either(options) => self.eval_all(file, options),
            Expr::Element(iterable) => self.each(file, *iterable, |this, value| this.element(value)),
            Expr::Entered(manager) => self.each(file, *manager, |this, value| this.entered(value)),
            Expr::Operation(left) => self.eval(file, *left),
            Expr::Sum(left, right) => {
                let left = self.eval(file, *left);
                // Inside `items += more`, nothing is known of `items` yet.
                if left.is_empty() || left.iter().any(|value| matches!(value, Value::Seq(_))) {
                    let more = self.eval(file, *right);
                    return left
                        .iter()
                        .chain(more.iter().filter(|value| matches!(value, Value::Seq(_))))
                        .cloned()
                        .collect();
                }
                left
            }
            Expr::Wrapper(wrapped) => self.each(file, *wrapped, |this, value| match *value {
                Value::Function(sym, _) | Value::Class(sym, _) | Value::Wrapper(sym) => Value::Wrapper(sym).into(),
                Value::Instance(sym, _) if this.reader.symbol(sym).kind == SymbolKind::Value => {
                    Value::Wrapper(sym).into()
                }
                _ => Values::default(),
            }),
        }
    }

    /// Answers once. While the answer is being found, asking again gets nothing, which ends cycles.
    fn answer(&mut self, question: Question<'a>, find: impl FnOnce(&mut Self) -> Values<'a>) -> Values<'a> {
        if let Some(known) = self.memo.get(&question) {
            return known.clone();
        }
        self.memo.insert(question, Values::default());
        let values = find(self);
        self.memo.insert(question, values.clone());
        values
    }

    fn var(&mut self, file: FileId, id: VarId) -> Values<'a> {
        self.answer(Question::Var(file, id), |this| {
            let var = this.reader.var(file, id);
            if this.origins.are_traced {
                return this.held_by(file, id);
            }
            let (declared, facts) = (this.eval(file, var.declared).known(), this.reader.facts(file));
            // A type says less than the object or function that is written out beside it.
            let is_written_out = matches!(var.values[..], [only] if matches!(facts.expr(only), Expr::Def(_)));
            if declared.is_empty() || is_written_out {
                return if var.values.is_empty() { Value::Unknown.into() } else { this.eval_all(file, &var.values) };
            }
            // Python rebinds parameters freely, while a TypeScript type is binding.
            if this.is_python || var.values.iter().any(|&value| facts.defined_by(value).is_some()) {
                [declared, this.eval_all(file, &var.values).known()].into_iter().collect()
            } else {
                declared
            }
        })
    }

    fn definition(&mut self, sym: Sym) -> Value<'a> {
        match self.reader.symbol(sym).kind {
            SymbolKind::Function | SymbolKind::Method => Value::Function(sym, None),
            SymbolKind::Object | SymbolKind::Value => Value::Instance(sym, Reach::Exact),
            _ => Value::Class(sym, Reach::Exact),
        }
    }

    pub fn attr(&mut self, value: &Value<'a>, name: &'a str) -> Values<'a> {
        match *value {
            Value::Module(_) | Value::Folder(_) => self.module_attr(value, name).or_unknown(),
            Value::Instance(class, reach) if name == "__class__" => Value::Class(class, reach).into(),
            Value::Class(class, _) | Value::Function(class, _) if name == "prototype" => {
                Value::Instance(class, Reach::Exact).into()
            }
            Value::Instance(class, reach) | Value::Class(class, reach) => self.member(class, reach, name).or_unknown(),
            Value::Super(class) => self.inherited(class, name).or_unknown(),
            Value::Function(function, _) => self.function_attr(function, name).or_unknown(),
            Value::Record(file, expr) if !self.is_python => self.record_entry(file, expr, Some(name)).or_unknown(),
            Value::External(ref path) if name == PARENT_PACKAGE => {
                Value::external(path.rsplit_once('.').map_or(path, |(package, _)| package)).into()
            }
            Value::External(_) if name == "default" => value.clone().into(),
            Value::External(ref path) => Value::external(&format!("{path}.{name}")).into(),
            Value::Unknown | Value::Signature(..) => Value::Unknown.into(),
            Value::Wrapper(made) => {
                self.reader.member(made, name).map(|var| self.var(made.file, var)).unwrap_or_default()
            }
            Value::Written(..) | Value::Held(..) => Values::default(),
            _ => Value::Builtin.into(),
        }
    }

    /// The value under one key of a dictionary or object literal, or under all of them.
    fn record_entry(&mut self, file: FileId, record: ExprId, key: Option<&'a str>) -> Values<'a> {
        let facts = self.reader.facts(file);
        let Expr::Map(entries) = facts.expr(record) else { return Values::default() };
        let matching = entries.iter().filter_map(|&(written, value)| match (facts.expr(written), key) {
            (Expr::Spread, Some(key)) => Some(self.answer(Question::Spread(file, value, key), |this| {
                this.each(file, value, |this, spread| this.attr(spread, key)).known()
            })),
            (Expr::Str(written), Some(key)) if facts.str(*written) != key => None,
            _ => Some(self.eval(file, value)),
        });
        matching.take(Values::MAX).collect()
    }

    fn index(&mut self, value: &Value<'a>, file: FileId, key: ExprId) -> Values<'a> {
        let facts = self.reader.facts(file);
        let constant = match *facts.expr(key) {
            Expr::Str(text) | Expr::Number(text) => Some(facts.str(text)),
            _ => None,
        };
        let found = match value {
            Value::Tuple(items) => match constant.and_then(|position| position.parse::<usize>().ok()) {
                Some(position) => items.get(position).cloned().unwrap_or_default(),
                None => items.iter().cloned().collect(),
            },
            Value::Seq(items) | Value::Map(_, items) => items.clone(),
            Value::Record(file, record) => self.record_entry(*file, *record, constant),
            Value::Class(..) => value.clone().into(),
            Value::Instance(..) if self.is_python => self.call_method(value, "__getitem__"),
            Value::Instance(..) | Value::Module(_) => constant.map(|name| self.attr(value, name)).unwrap_or_default(),
            _ => Values::default(),
        };
        found.or_unknown()
    }

    fn element(&mut self, value: &Value<'a>) -> Values<'a> {
        let found = match value {
            Value::Seq(items) => items.clone(),
            Value::Tuple(items) => items.iter().cloned().collect(),
            Value::Map(keys, _) if self.is_python => keys.clone(),
            Value::Map(keys, values) => Value::Tuple([keys.clone(), values.clone()].into()).into(),
            Value::Instance(..) => {
                let iterators = self.call_method(value, "__iter__");
                let step = |iterator: &Value<'a>| match iterator {
                    Value::Seq(items) => items.clone(),
                    _ => self.call_method(iterator, "__next__"),
                };
                iterators.iter().map(step).collect()
            }
            _ => Values::default(),
        };
        found.or_unknown()
    }

    fn entered(&mut self, manager: &Value<'a>) -> Values<'a> {
        match manager {
            // A generator under `@contextmanager`.
            Value::Seq(yielded) => yielded.clone().or_unknown(),
            Value::Instance(..) => {
                let entered: Values = ["__enter__", "__aenter__"]
                    .map(|name| self.call_method(manager, name).known())
                    .into_iter()
                    .collect();
                if entered.is_empty() { manager.clone().into() } else { entered }
            }
            _ => manager.clone().into(),
        }
    }

    /// What a type describes.
    fn instance_of(&mut self, value: &Value<'a>) -> Values<'a> {
        match value {
            Value::Class(class, _) => Value::Instance(*class, Reach::Open).into(),
            // Calling an installed class may give an instance, or it may be a protocol that anything fulfils.
            Value::External(path) if builtins::is_abstract_type(path) => Value::Unknown.into(),
            Value::External(path) => Value::result_of(path).into(),
            // `except (A, B)` and `isinstance(x, (A, B))`.
            Value::Tuple(classes)
                if classes
                    .iter()
                    .flat_map(Values::iter)
                    .all(|value| matches!(value, Value::Class(..) | Value::External(_))) =>
            {
                classes.iter().flat_map(Values::iter).map(|class| self.instance_of(class)).collect()
            }
            // A value that shares its name with a type.
            Value::Function(..) | Value::Wrapper(_) => Values::default(),
            alias => alias.clone().into(),
        }
    }
}
