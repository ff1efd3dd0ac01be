//! Calls with invented arguments, and the steps that lead up to them.

use std::sync::Arc;

use super::invent::DEPTH;
use super::{Inventor, Kind, ValueSlot};
use crate::generate::api::{Class, Function, Param, Passing, Role, Type};
use crate::generate::case::Case;
use crate::generate::tuning::{self, Percent};
use crate::generate::value::{Argument, Call, Form, Name, Value, is_private};

impl Inventor<'_> {
    /// A fresh case that ends in a call of `target`.
    pub fn case_for(&mut self, target: &Arc<Function>) -> Option<Case> {
        let mut case = Case::default();
        let class = target.name.owner().and_then(|owner| self.class(&owner));
        let last = match target.role {
            Role::Function => self.call(target, Form::Function, DEPTH),
            Role::Constructor => self.constructor_call(self.class(&target.name)?, DEPTH)?,
            _ => {
                let taken =
                    if self.chance(tuning::RECEIVER_FROM_ANOTHER_RESULT) { self.extraction(class?) } else { None };
                if taken.as_ref().is_some_and(|steps| steps.len() == 1) {
                    // This case only finds out what the other object holds.
                    return Some(Case { steps: taken?, ..case });
                }
                case.steps = taken.or_else(|| Some(vec![self.receiver(class?)?]))?;
                let on = case.steps.len() - 1;
                self.fill_in_abstract_methods(&mut case, class?);
                for _ in 0..[0, 0, 0, 1, 1, 2, 3][self.rng.usize(..7)] {
                    let step = self.step_on(&case, on);
                    case.steps.extend(step);
                }
                self.member_call(target, on)
            }
        };
        case.steps.push(last);
        self.add_usual_patches(&mut case);
        Some(case)
    }

    /// What an abstract method returns is an input of the code around it, so a mock takes the place of its stub.
    fn fill_in_abstract_methods(&mut self, case: &mut Case, class: &Class) {
        let is_stubbed = case.steps.len() == 1 && case.steps[0].name == class.concrete_name() && class.stubs.is_empty();
        for name in class.unimplemented.iter().filter(|name| is_stubbed && !name.starts_with("__")) {
            if matches!(self.attribute_type(&class.name, name), Type::Callable(_))
                && self.chance(tuning::MOCK_FOR_ABSTRACT_METHOD)
            {
                let argument = Argument { name: name.clone(), by_keyword: false, value: Value::Null };
                let mut call = Call { name: class.name.member(name), form: Form::Set(0), arguments: vec![argument] };
                call.arguments[0].value = self.mock(&self.argument_slot(&call, &call.arguments[0]), DEPTH - 1);
                case.steps.push(call);
            }
        }
    }

    fn receiver(&mut self, class: &Class) -> Option<Call> {
        let Some(member) = self.pick(&class.values) else { return self.construction(class, DEPTH) };
        let argument =
            Argument { name: member.clone(), by_keyword: false, value: Value::Name(class.name.member(&member)) };
        Some(Call { name: Name::new("", &class.name.path), form: Form::Let, arguments: vec![argument] })
    }

    /// A call that gives an instance: one that is known to work, a factory's, or the constructor's.
    pub(super) fn construction(&mut self, class: &Class, depth: u32) -> Option<Call> {
        let known = self.makers.get(&class.name).and_then(|makers| self.rng.choice(makers)).cloned();
        if known.is_some() && (depth < 2 || self.chance(tuning::KNOWN_CONSTRUCTION)) {
            return known;
        }
        let makes = |function: &&Arc<Function>| {
            function.role == Role::Function && function.returns.options().contains(&Type::Class(class.name.clone()))
        };
        let factories: Vec<_> = class.methods.iter().chain(&self.api.functions).filter(makes).cloned().collect();
        match self.pick(&factories) {
            _ if depth == 0 => None,
            Some(factory) if self.chance(tuning::FACTORY_FOR_CONSTRUCTOR) => {
                Some(self.call(&factory, Form::Function, depth - 1))
            }
            _ => self.constructor_call(class, depth - 1),
        }
    }

    fn constructor_call(&mut self, class: &Class, depth: u32) -> Option<Call> {
        let mut call = self.call(class.constructor.as_ref()?, Form::New, depth);
        if !class.unimplemented.is_empty() {
            call.name = class.concrete_name();
            self.functions.insert((call.name.clone(), false), class.constructor.clone()?);
        }
        Some(call)
    }

    fn member_call(&mut self, member: &Function, on: usize) -> Call {
        let form = match member.role {
            Role::Getter => Form::Get(on),
            Role::Setter => Form::Set(on),
            _ => Form::Method(on),
        };
        self.call(member, form, DEPTH - 1)
    }

    /// Something to do with the result of a step.
    pub(super) fn step_on(&mut self, case: &Case, on: usize) -> Option<Call> {
        let steps = self.members_of(&case.steps[on]);
        let is_closure = |method: &Arc<Function>| method.role == Role::Function;
        let weight = |method: &Arc<Function>| {
            if is_private(method.name.last()) {
                0.1
            } else if method.name.last().starts_with("__") {
                0.4
            } else {
                1.0
            }
        };
        let at = self.weighted(&steps.iter().map(weight).collect::<Vec<_>>());
        steps.get(at).map(|method| {
            if is_closure(method) {
                self.call(method, Form::Invoke(on), DEPTH - 1)
            } else {
                self.member_call(method, on)
            }
        })
    }

    /// One longer case for each thing that can be done with the last result.
    pub fn continuations(&mut self, case: &Case) -> Vec<Case> {
        let last = case.last_step();
        // A generator goes on from where it was.
        let driven = last.form.receiver().filter(|_| matches!(last.name.last(), "send" | "__next__"));
        let on = driven.unwrap_or(case.steps.len() - 1);
        let members = if case.steps.len() < 6 { self.members_of(&case.steps[on]) } else { Vec::new() };
        let follow = |method: Arc<Function>| {
            let step = if method.role == Role::Function {
                self.call(&method, Form::Invoke(on), DEPTH - 1)
            } else {
                self.member_call(&method, on)
            };
            Case { steps: case.steps.iter().cloned().chain([step]).collect(), ..case.clone() }
        };
        members.into_iter().map(follow).collect()
    }

    fn members_of(&self, step: &Call) -> Vec<Arc<Function>> {
        let offer = self.offers.get(&step.name).cloned().unwrap_or_default();
        let is_it = |class: &&Arc<Class>| {
            Some(&class.name) == offer.class.as_ref()
                || (step.form == Form::New && (class.name == step.name || class.concrete_name() == step.name))
        };
        let methods = self.api.classes.iter().find(is_it).into_iter().flat_map(|class| &class.methods);
        methods
            .filter(|method| method.role != Role::Function)
            .chain(&offer.methods)
            .chain(&offer.call)
            .cloned()
            .collect()
    }

    pub fn with_attribute(&mut self, case: &Case, on: usize, attribute: &str) -> Option<Case> {
        super::remember(&mut self.offers.get_mut(&case.steps.get(on)?.name)?.fields, attribute.into(), 32);
        let mut changed = case.clone();
        changed.insert_step(on + 1, self.assignment(case, on, Some(attribute))?);
        Some(changed)
    }

    /// Steps that take an instance out of another object, which has set it up as the project does.
    fn extraction(&mut self, class: &Class) -> Option<Vec<Call>> {
        let holders: Vec<_> = self
            .api
            .classes
            .iter()
            .filter(|holder| holder.is_ours && holder.name != class.name && !holder.is_error())
            .collect();
        let holds = |holder: &Name| {
            self.offers
                .get(holder)
                .map(|offer| offer.parts.iter().find(|(_, part)| *part == class.name).map(|field| field.0.clone()))
        };
        let promising: Vec<_> = holders
            .into_iter()
            .map(|holder| (holder, holds(&holder.name)))
            .filter(|(_, field)| *field != Some(None))
            .collect();
        let known = promising.iter().find(|(_, field)| field.is_some()).cloned().filter(|_| self.rng.bool());
        let (holder, field) = known.or_else(|| self.pick(&promising))?;
        let part = field.flatten().map(|field| Call {
            name: holder.name.member(&field),
            form: Form::Get(0),
            arguments: Vec::new(),
        });
        Some([self.construction(holder, DEPTH - 1)?].into_iter().chain(part).collect())
    }

    /// Assigns to a field of a step's result.
    pub(super) fn assignment(&mut self, case: &Case, on: usize, field: Option<&str>) -> Option<Call> {
        let offer = self.offers.get(&case.steps[on].name)?.clone();
        let field = field
            .map(String::from)
            .or_else(|| self.pick(&offer.fields))
            .filter(|field| offer.fields.contains(field))?;
        let argument = Argument { name: field.clone(), by_keyword: false, value: Value::Null };
        let mut call = Call { name: offer.class?.member(&field), form: Form::Set(on), arguments: vec![argument] };
        call.arguments[0].value = self.invent(&self.argument_slot(&call, &call.arguments[0]), DEPTH - 1);
        Some(call)
    }

    pub(super) fn call(&mut self, function: &Function, form: Form, depth: u32) -> Call {
        let density = if depth < 2 { 0 } else { [0, 25, 50, 80][self.rng.usize(..4)] };
        let density = density * 5 / function.params.len().max(5) as u32;
        let mut given = Vec::new();
        for param in self.rng.choice(&function.overloads).unwrap_or(&function.params) {
            let times = match param.passing {
                Passing::Rest => [0, 1, 1, 2, 3][self.rng.usize(..5)],
                Passing::Keywords => usize::from(self.chance(Percent(density / 2))),
                _ => usize::from(!param.optional || self.chance(Percent(density))),
            };
            (0..times).for_each(|_| given.push(self.argument(function, param, depth)));
        }
        self.arranged(function, form, given)
    }

    pub(super) fn argument(&mut self, function: &Function, param: &Param, depth: u32) -> Argument {
        let mut name = param.name.clone();
        if param.passing == Passing::Keywords {
            let is_word = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            let found = self.constant(|known| known.as_text().is_some_and(is_word));
            name = found.as_ref().and_then(Value::as_text).unwrap_or("color").into();
        }
        let slot = self.param_slot(function, param, &name);
        // Code that checks its arguments has branches for those that its own types forbid.
        let mut value = if let Some(allowed) = self.within_limits(param) {
            allowed
        } else if function.overloads.is_empty() && self.chance(tuning::ILL_TYPED_ARGUMENT) {
            self.invent(&slot.typed(Type::Any), 1)
        } else {
            self.invent(&slot, depth)
        };
        if let (Value::Bool(default), true) = (&param.default, param.optional && value == param.default) {
            value = Value::Bool(!default);
        }
        Argument { name, by_keyword: false, value }
    }

    /// A value that a validated field is known to accept.
    fn within_limits(&mut self, param: &Param) -> Option<Value> {
        let allowed = self.pick(&param.allowed).filter(|_| self.chance(tuning::ALLOWED_BY_A_FIELD))?;
        if let Value::Pattern(pattern) = allowed { self.matching(&pattern).map(Value::Text) } else { Some(allowed) }
    }

    fn param_slot(&mut self, function: &Function, param: &Param, name: &str) -> ValueSlot {
        let slot = ValueSlot::of_param(&function.name, name, param.declared.clone());
        let usage = self.usage(slot.id);
        if usage.default.is_none() && !param.default.is_nothing() {
            self.usage_to_extend(slot.id).default = Kind::of(&param.default);
        }
        if usage.classes.is_empty() && name == "other" {
            self.usage_to_extend(slot.id).classes.extend(function.name.owner());
        }
        slot
    }

    /// Orders the arguments, fills the gaps before positional ones, and passes by keyword what reads better so.
    pub(super) fn arranged(&self, function: &Function, form: Form, given: Vec<Argument>) -> Call {
        let is_given = |param: &Param| given.iter().any(|argument| argument.name == param.name);
        let is_positional =
            |param: &Param| matches!(param.passing, Passing::Positional | Passing::Rest) && is_given(param);
        let positional = function.params.iter().rposition(is_positional).map_or(0, |last| last + 1);
        let is_operator = function.name.last().starts_with("__") && function.name.last() != "__call__"
            || function.role == Role::Setter;
        let required =
            function.params.iter().filter(|param| !param.optional && param.passing == Passing::Either).count();
        let mut arguments = Vec::new();
        for (at, param) in function.params.iter().enumerate() {
            let is_own = |argument: &&Argument| match param.passing {
                Passing::Keywords => function.params.iter().all(|other| other.name != argument.name),
                _ => argument.name == param.name,
            };
            let prefers_keyword = (param.optional || required > 3) && !is_operator;
            let by_keyword =
                matches!(param.passing, Passing::Keyword | Passing::Keywords) || (at >= positional && prefers_keyword);
            let mut own: Vec<Argument> =
                given.iter().filter(is_own).map(|argument| Argument { by_keyword, ..argument.clone() }).collect();
            own.dedup_by(|a, b| param.passing != Passing::Rest && a.name == b.name);
            if own.is_empty() && at < positional && param.passing != Passing::Rest {
                let is_spelled = param.default.is_portable()
                    && !param.default.is_nothing()
                    && !self.vocabulary.nothing_means_default;
                let value = if is_spelled { param.default.clone() } else { self.vocabulary.nothing.clone() };
                own.push(Argument { name: param.name.clone(), by_keyword: false, value });
            }
            arguments.extend(own);
        }
        Call { name: function.name.clone(), form, arguments }
    }

    /// The call without one argument, if it can do without.
    pub fn without_argument(&self, call: &Call, at: usize) -> Option<Call> {
        let function = self.function(call)?;
        let param = function.params_for(call).iter().find(|param| param.name == call.arguments[at].name);
        if param.is_some_and(|declared| !declared.optional && declared.passing != Passing::Rest) {
            return None;
        }
        let mut given = call.arguments.clone();
        given.remove(at);
        Some(Call { name: call.name.clone(), ..self.arranged(function, call.form, given) })
    }
}
