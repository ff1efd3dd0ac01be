//! Values that somebody wrote down: callers, documentation, similar code and the vocabulary's tables.

use std::sync::Arc;

use super::invent::DEPTH;
use super::{Inventor, Kind, ValueSlot, remember};
use crate::generate::api::{Function, Passing, Role, Type};
use crate::generate::case::Case;
use crate::generate::value::{Argument, Call, Form, Name, Value, Wrapper};
use crate::index::{self, Context, Literal};
use crate::language::{Language, is_test_code};
use crate::syntax::{self, Expr};

/// A case that repeats a call which somebody wrote.
pub struct Example {
    pub case: Case,
    /// By position among the targets.
    pub target: usize,
    /// The file that makes the call, if that is product code.
    pub consumer: Option<String>,
}

impl Inventor<'_> {
    /// Learns from all that the contexts and the file's documentation spell out.
    pub fn study(&mut self, context: &Context, targets: &[Arc<Function>]) -> Vec<Example> {
        let (source, dependencies) = (self.source, &context.dependencies);
        for (qualname, constants) in &dependencies.callee_constants {
            let Some(symbol) = source.facts.find_symbol(qualname) else { continue };
            for constant in constants {
                self.value_of_literal(constant, &ValueSlot::root("", "", "", Type::Any))
                    .into_iter()
                    .for_each(|literal| self.add_constant(symbol, literal));
            }
        }
        let is_defined_as = |target: &Function, qualname: &str| {
            let own = source.facts.symbol(source.symbol_at(target.line)).qualname.as_str();
            own == qualname || target.name.path == qualname
        };
        let documented = calls_in(&(self.vocabulary.documented_code)(&source.text), source.language);
        let mut examples = Vec::new();
        for (at, target) in targets.iter().enumerate() {
            self.near = vec![source.symbol_at(target.line)];
            self.study_uses(target);
            let own_name = source.facts.symbol(source.symbol_at(target.line)).name();
            let in_docs = documented.iter().filter(|(name, _)| name == target.name.last() || name == own_name);
            let sites = dependencies.call_sites.iter().filter(|site| is_defined_as(target, &site.symbol));
            let consumer = |site: &index::CallSite| {
                site.caller
                    .split("::")
                    .next()
                    .filter(|file| !is_test_code(file) && *file != source.path)
                    .map(String::from)
            };
            let written = in_docs
                .map(|(_, arguments)| (arguments, None))
                .chain(sites.map(|site| (&site.arguments, consumer(site))));
            for (arguments, consumer) in written.take(32).collect::<Vec<_>>() {
                let (Some(call), Some(mut case)) = (self.bound(target, arguments, true), self.case_for(target)) else {
                    continue;
                };
                if case.last_step().name != call.name {
                    continue;
                }
                case.steps.drain(case.last_step().form.receiver().map_or(0, |on| on + 1)..case.steps.len() - 1);
                case.steps.last_mut().into_iter().for_each(|last| last.arguments = call.arguments.clone());
                examples.push(Example { case, target: at, consumer });
            }
        }
        for snippet in &context.similar_code.snippets {
            let params: Vec<&String> =
                snippet.params.iter().filter(|param| !matches!(param.as_str(), "self" | "cls")).collect();
            for (at, argument) in snippet.call_sites.iter().flat_map(|site| site.arguments.iter().enumerate()) {
                let Some(name) = argument.name.as_ref().or(params.get(at).copied()) else { continue };
                let Some(value) = self.value_of_literal(&argument.value, &ValueSlot::root("", name, name, Type::Any))
                else {
                    continue;
                };
                remember(self.by_name.entry(name.clone()).or_default(), value, 8);
            }
        }
        examples
    }

    /// Learns how a script uses its parameters from its text. Spies miss what happens after `{...options}`.
    fn study_uses(&mut self, target: &Function) {
        let facts = &self.source.facts;
        let params =
            facts.symbol(self.source.symbol_at(target.line)).params.iter().filter(|_| self.vocabulary.copies_hide_uses);
        for param in params {
            let root = ValueSlot::of_param(&target.name, facts.str(param.name), Type::Any).id;
            let mut slots = rustc_hash::FxHashMap::default();
            for (expr, id) in facts.exprs.iter().zip(0u32..) {
                let (base, step) = match *expr {
                    Expr::Var(var) if var == param.var => {
                        slots.insert(id, root);
                        continue;
                    }
                    Expr::Attr(base, name) => (base, format!(".{}", facts.str(name))),
                    Expr::Call(callee, _) => (callee, "()".into()),
                    _ => continue,
                };
                if let Some(&parent) = slots.get(&base) {
                    slots.insert(id, self.note_use(parent, &[step]).0);
                }
            }
        }
    }

    /// The call that the written arguments make, with invented ones where the source does not tell.
    fn bound(&mut self, function: &Function, written: &[index::Argument], is_example: bool) -> Option<Call> {
        let mut positional = function
            .params
            .iter()
            .filter(|param| !matches!(param.passing, Passing::Keyword | Passing::Keywords))
            .peekable();
        let mut given = Vec::new();
        for argument in written {
            let param = match &argument.name {
                Some(name) => {
                    function.params.iter().find(|param| param.name == *name || param.passing == Passing::Keywords)?
                }
                None => positional.next_if(|next| next.passing != Passing::Rest).or(positional.peek().copied())?,
            };
            let name = argument.name.clone().unwrap_or(param.name.clone());
            let slot = ValueSlot::of_param(&function.name, &name, param.declared.clone());
            let known = self.value_of_literal(&argument.value, &slot);
            if let Some(value) = known.clone().filter(|example| is_example && example.is_portable()) {
                remember(self.by_name.entry(name.clone()).or_default(), value.clone(), 8);
                remember(&mut self.usage_to_extend(slot.id).examples, value, 24);
            }
            given.push(Argument {
                name,
                by_keyword: false,
                value: known.unwrap_or_else(|| self.invent_without_spies(&slot)),
            });
        }
        for param in function
            .params
            .iter()
            .filter(|param| !param.optional && !matches!(param.passing, Passing::Rest | Passing::Keywords))
        {
            if given.iter().all(|passed| passed.name != param.name) {
                given.push(self.argument(function, param, 2));
            }
        }
        Some(self.arranged(
            function,
            if function.role == Role::Constructor { Form::New } else { Form::Function },
            given,
        ))
    }

    /// An invented value, without spies if that can be had.
    fn invent_without_spies(&mut self, slot: &ValueSlot) -> Value {
        let tries: Vec<Value> = (0..4).map(|_| self.of_type(slot, &slot.declared, DEPTH - 2)).collect();
        tries.into_iter().find(Value::is_portable).unwrap_or_default()
    }

    pub(super) fn value_of_literal(&mut self, literal: &Literal, slot: &ValueSlot) -> Option<Value> {
        let mut items = |items: &[Literal]| {
            items.iter().enumerate().map(|(at, item)| self.realise_or_invent(item, &self.item_slot(slot, at))).collect()
        };
        Some(match literal {
            Literal::Unknown => return None,
            Literal::Null => Value::Null,
            Literal::Bool(truth) => Value::Bool(*truth),
            Literal::Number(written) => number(written)?,
            Literal::Str(text) => Value::Text(self.source.secrets.masked(text)),
            Literal::Bytes(text) => Value::Bytes(self.source.secrets.masked(text).replace(|c| c > '\u{ff}', "")),
            Literal::List(inner) => Value::List(items(inner)),
            Literal::Tuple(inner) => Value::Tuple(items(inner)),
            Literal::Map(entries) => self.value_of_map_literal(entries, slot),
            Literal::Function => self.mock(slot, 2),
            Literal::Name(dotted) if dotted == "undefined" => Value::Undefined,
            Literal::Name(dotted) => Value::Name(self.resolve(dotted)?),
            Literal::Call(dotted, arguments) => self.realise_call(dotted, arguments, slot)?,
        })
    }

    fn realise_or_invent(&mut self, literal: &Literal, slot: &ValueSlot) -> Value {
        self.value_of_literal(literal, slot).unwrap_or_else(|| self.invent_without_spies(slot))
    }

    fn value_of_map_literal(&mut self, entries: &[(Literal, Literal)], slot: &ValueSlot) -> Value {
        let as_object = self.vocabulary.dictionary == Kind::Fake && !slot.data_only;
        let mut realised = Vec::new();
        for (key, value) in entries {
            let Some(key) = self
                .value_of_literal(key, &ValueSlot::root("key", "", "key", Type::Str))
                .filter(|key| !key.has_identity())
            else {
                continue;
            };
            let step = key.as_text().map_or("[]".into(), |key| format!("{}{key}", if as_object { '.' } else { '[' }));
            self.note_use(slot.id, std::slice::from_ref(&step));
            let inner = self.child(slot, &step);
            let value = self.realise_or_invent(value, &inner);
            remember(&mut self.usage_to_extend(inner.id).examples, value.clone(), 8);
            realised.push((key, value));
        }
        let named = |(key, value): (Value, Value)| Some((key.as_text()?.to_owned(), value));
        if as_object {
            Value::Fake(slot.id, realised.into_iter().filter_map(named).collect())
        } else {
            Value::Map(realised)
        }
    }

    fn realise_call(&mut self, dotted: &str, arguments: &[index::Argument], slot: &ValueSlot) -> Option<Value> {
        let first = arguments.first().map_or(&Literal::Unknown, |first_argument| &first_argument.value);
        match (dotted.rsplit('.').next()?, first) {
            ("Path", Literal::Str(path)) => {
                return Some(Value::text(path.trim_start_matches('/')).wrapped(Wrapper::Path));
            }
            ("StringIO" | "BytesIO", content) => {
                return Some(
                    self.value_of_literal(content, slot)
                        .filter(|realised| realised.as_text().is_some())?
                        .wrapped(Wrapper::Stream),
                );
            }
            ("float", Literal::Str(special)) => return special.parse().ok().map(Value::float),
            ("dumps" | "stringify", data) => {
                return Some(self.value_of_literal(data, &slot.inside(Wrapper::Json))?.wrapped(Wrapper::Json));
            }
            ("SimpleNamespace" | "Mock" | "MagicMock", _)
                if arguments.iter().all(|ifargument| ifargument.name.is_some()) && !arguments.is_empty() =>
            {
                let attribute = |argument: &index::Argument| {
                    let name = argument.name.clone().unwrap_or_default();
                    let step = format!(".{name}");
                    self.note_use(slot.id, std::slice::from_ref(&step));
                    (name, self.realise_or_invent(&argument.value, &self.child(slot, &step)))
                };
                return Some(Value::Fake(slot.id, arguments.iter().map(attribute).collect()));
            }
            _ => {}
        }
        let name = self.resolve(dotted)?;
        let is_ours = self.class(&name).is_none_or(|class| class.is_ours);
        if let Some(function) = self.functions.get(&(name.clone(), false)).cloned().filter(|_| is_ours) {
            let is_free = matches!(function.role, Role::Function | Role::Constructor);
            return self.bound(&function, arguments, false).filter(|_| is_free).map(|call| Value::Call(Box::new(call)));
        }
        let argument = |argument: &index::Argument| {
            let value = self.value_of_literal(&argument.value, &ValueSlot::root("library", dotted, "", Type::Any))?;
            Some(Argument {
                name: argument.name.clone().unwrap_or_default(),
                by_keyword: argument.name.is_some(),
                value,
            })
        };
        let form = if name.last().starts_with(char::is_uppercase) { Form::New } else { Form::Function };
        Some(Value::Call(Box::new(Call {
            arguments: arguments.iter().map(argument).collect::<Option<_>>()?,
            name,
            form,
        })))
    }

    /// What another file most likely means by a dotted name.
    fn resolve(&self, dotted: &str) -> Option<Name> {
        let is_named = |path: &str| dotted == path || dotted.ends_with(&format!(".{path}"));
        let classes = self.api.classes.iter().filter(|class| class.is_ours);
        let members = classes.clone().flat_map(|class| {
            class
                .values
                .iter()
                .map(|value| class.name.member(value))
                .chain(class.methods.iter().map(|method| method.name.clone()))
        });
        let mut ours = members
            .chain(classes.map(|class| class.name.clone()))
            .chain(self.api.functions.iter().map(|function| function.name.clone()));
        let library = || {
            self.vocabulary.libraries.split_whitespace().find_map(|known| match known.split_once(':') {
                Some((module, path)) => is_named(path)
                    .then(|| Name::new(if module.is_empty() { self.vocabulary.builtins } else { module }, path)),
                None => dotted.strip_prefix(known)?.strip_prefix('.').map(|path| Name::new(known, path)),
            })
        };
        ours.find(|name| is_named(&name.path)).or_else(library)
    }

    pub(super) fn library_instance(&mut self, class: &str) -> Option<Value> {
        let (_, examples) =
            self.vocabulary.instances.iter().find(|(names, _)| names.split(' ').any(|listed| listed == class))?;
        let values = self.table_values(examples, &ValueSlot::root("library", class, "", Type::Any));
        self.pick(&values)
    }

    pub(super) fn table_values(&mut self, examples: &'static str, slot: &ValueSlot) -> Vec<Value> {
        let language = self.source.language;
        let parse =
            || calls_in(&format!("examples({examples})"), language).into_iter().find(|(name, _)| name == "examples");
        let literals = self
            .parsed
            .entry(examples)
            .or_insert_with(|| parse().into_iter().flat_map(|(_, all)| all).map(|argument| argument.value).collect());
        literals.clone().iter().filter_map(|literal| self.value_of_literal(literal, slot)).collect()
    }
}

pub fn number(written: &str) -> Option<Value> {
    let plain = written.replace('_', "").to_lowercase();
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .iter()
        .find_map(|(prefix, radix)| i64::from_str_radix(plain.strip_prefix(prefix)?, *radix).ok());
    let big = || plain.bytes().all(|byte| byte.is_ascii_digit()).then(|| Value::Big(plain.clone()));
    radix.or(plain.parse().ok()).map(Value::Int).or_else(big).or(plain.parse().ok().map(Value::float))
}

/// The last name and the arguments of each call.
fn calls_in(code: &str, language: Language) -> Vec<(String, Vec<index::Argument>)> {
    let facts = syntax::with_deep_stacks(|| syntax::extract(code, language)).unwrap_or_default();
    let calls = facts.calls.iter().filter(|site| facts.call(site.expr).is_some());
    calls
        .filter_map(|site| Some((facts.last_name(site.expr)?.to_owned(), index::Argument::of(&facts, site.expr))))
        .collect()
}
