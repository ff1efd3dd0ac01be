//! What one run teaches about the next, and what a case costs its reader.

use std::sync::Arc;

use super::invent::DEPTH;
use super::{Inventor, Kind, Spot, Standing, remember};
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::value::{Form, Value, Wrapper};
use crate::generate::wire::{self, Origin, Report};

/// A case that costs this much more is worth having only if nothing else reaches a branch.
pub const ILL_TYPED: u32 = 400;

impl Inventor<'_> {
    /// Whether the run showed a new use of some value.
    pub fn learn(&mut self, case: &Case, report: &Report, is_sound: bool) -> bool {
        let mut is_news = false;
        for used in report.uses.iter().filter_map(|path| wire::spy(path)) {
            if let Value::Spy(id, steps) = used {
                is_news |= self.note_use(id, &steps).1;
            }
        }
        report.hints.iter().for_each(|hint| is_news |= self.learn_from_spies(hint));
        let symbol = report.points.first().map_or(0, |&point| self.source.symbol_of(point));
        report.patterns.iter().for_each(|pattern| self.add_constant(symbol, Value::Pattern(pattern.clone())));
        self.note_offers(case, report);
        if report.attempts.is_empty() && !case.has_spy() {
            let is_fine = report.error.as_ref().is_none_or(|error| error.origin == Origin::Mock);
            for (spot, value) in self.spots(case).into_iter().zip(case.values()) {
                let Some(kind) = Kind::of(value) else { continue };
                let record = &mut self.tally(spot.id).record[kind as usize];
                *record = (record.0 + 1, record.1 + u32::from(is_fine && !report.died));
            }
        }
        if is_sound && report.error.is_none() {
            self.note_makers(case, report);
            for (step, text) in
                case.steps.iter().zip(&report.steps).filter_map(|(step, given)| Some((step, given.text.as_text()?)))
            {
                remember(self.produced.entry(step.name.clone()).or_default(), text.into(), 3);
            }
        }
        is_news
    }

    fn note_offers(&mut self, case: &Case, report: &Report) {
        for (step, given) in case
            .steps
            .iter()
            .zip(&report.steps)
            .filter(|(_, it)| it.class.is_some() || it.call.is_some() || !it.methods.is_empty())
        {
            let offer = self.offers.entry(step.name.clone()).or_default();
            offer.class = given.class.clone().or(offer.class.take());
            if offer.call.is_none() || offer.methods.len() < given.methods.len() {
                offer.call = given.call.clone().map(Arc::new);
                offer.methods = given.methods.iter().cloned().map(Arc::new).collect();
                for function in offer.call.iter().chain(&offer.methods) {
                    self.functions.entry((function.name.clone(), false)).or_insert(function.clone());
                }
            }
            let new: Vec<_> =
                given.fields.iter().filter(|(name, _)| remember(&mut offer.fields, name.clone(), 24)).collect();
            offer.parts.extend(new.iter().filter_map(|(name, value)| {
                if let Value::Object(part) = value { Some((name.clone(), part.class.clone())) } else { None }
            }));
            for (name, value) in new.into_iter().filter(|(_, value)| !value.is_nothing()) {
                let Some(class) = &given.class else { continue };
                self.teach(Spot::of_param(&class.member(name), name, Type::Any).id).default = Kind::of(value);
            }
        }
    }

    fn note_makers(&mut self, case: &Case, report: &Report) {
        let (Some(step), Some(class)) = (case.steps.first(), report.steps.first().and_then(|it| it.class.as_ref()))
        else {
            return;
        };
        let is_plain = step.arguments.iter().all(|it| it.value.is_portable())
            && (step.form == Form::New || case.patches.is_empty());
        let cost = self.cost(&Case { steps: vec![step.clone()], ..Case::default() });
        if is_plain && cost < ILL_TYPED / 2 && step.form != Form::Let {
            let makers = self.makers.entry(class.clone()).or_default();
            if makers.len() >= 16 {
                makers.swap_remove(self.rng.usize(4..16));
            }
            remember(makers, step.clone(), 16);
        }
    }

    /// Keeps the arguments of a case that reached something new, for parameters of the same names.
    pub fn admire(&mut self, case: &Case) {
        for argument in case.last_step().arguments.iter().filter(|it| it.value.is_portable() && !it.value.is_nothing())
        {
            remember(self.by_name.entry(argument.name.clone()).or_default(), argument.value.clone(), 24);
        }
    }

    /// The case with its spies replaced by what they have learnt, and with the attributes that its fakes lacked.
    pub fn fleshed_out(&mut self, case: &Case, report: &Report) -> Case {
        let lacks = |id: u32| {
            let direct = report.uses.iter().filter(move |path| path.len() == 2 && path[0] == id);
            direct.filter_map(|path| path[1].as_str()?.strip_prefix('.'))
        };
        let mut fleshed = case.clone();
        for (at, (spot, value)) in self.spots(case).into_iter().zip(case.values()).enumerate().rev() {
            let new = match value {
                Value::Spy(..) => {
                    self.tally(spot.id).spied += 2;
                    self.invent(&spot, DEPTH - 1)
                }
                Value::Fake(id, _) if lacks(*id).next().is_some() => {
                    let Value::Fake(_, mut attributes) = fleshed.values()[at].clone() else { continue };
                    for name in lacks(*id) {
                        if attributes.iter().all(|(known, _)| known != name)
                            && (report.error.is_some() || self.chance(50))
                        {
                            attributes.push((
                                name.into(),
                                self.attribute(&Spot { id: *id, ..spot.clone() }, name, DEPTH - 2),
                            ));
                        }
                    }
                    Value::Fake(*id, attributes)
                }
                _ => continue,
            };
            fleshed = fleshed.with_value(at, new);
        }
        fleshed
    }

    /// The case with spies as the replies of the mocks that it called, once for each statement at which runs end.
    pub fn with_spied_replies(&mut self, case: &Case, report: &Report) -> Option<Case> {
        let mut called = report.counts.iter().filter(|it| it.1 > 0).map(|it| it.0).collect::<Vec<_>>();
        let (spots, values) = (!called.is_empty() && !case.has_spy()).then(|| (self.spots(case), case.values()))?;
        called.sort_unstable();
        let spied = called.into_iter().rev().find_map(|at| {
            let result = self.child(spots.get(at)?, "()");
            let is_open = result.declared == Type::Any && matches!(values[at], Value::Mock(_));
            (is_open && self.spied_replies.insert((result.id, report.last))).then_some((at, result.id))
        });
        spied.map(|(at, id)| case.with_value(at, Value::Mock(vec![Value::Spy(id, Vec::new())])))
    }

    /// The values of the same kind that a person would most likely write.
    pub fn plain_values(&mut self, spot: &Spot, value: &Value) -> Vec<Value> {
        let shape = self.shape(spot.id);
        let mut plain: Vec<Value> =
            shape.examples.iter().filter(|it| Kind::of(it) == Kind::of(value)).take(2).cloned().collect();
        match value {
            Value::Text(own) | Value::Bytes(own) => {
                let usual = super::names::texts(&spot.name)
                    .unwrap_or(&["alpha", "beta"])
                    .iter()
                    .take(3)
                    .map(|it| (*it).to_owned());
                // What the code looks for may be all that matters in the text.
                let sought =
                    self.all_constants.iter().filter_map(Value::as_text).filter(|it| it.len() > 1 && own.contains(it));
                let around = sought.take(3).flat_map(|it| [it.to_owned(), format!("app{it}"), format!("{it}app")]);
                plain.extend(usual.chain(around).map(if matches!(value, Value::Text(_)) {
                    Value::Text
                } else {
                    Value::Bytes
                }));
            }
            Value::Int(_) => plain.extend([2, 1, 10].map(Value::Int)),
            Value::Float(_) => plain.push(Value::float(1.5)),
            _ => {}
        }
        if self.value_cost(spot, value) >= 30 {
            let others = [
                Value::text("alpha"),
                Value::Int(2),
                Value::Bool(true),
                Value::Bool(false),
                Value::List(Vec::new()),
                Value::Map(Vec::new()),
                Value::Null,
            ];
            plain.extend(shape.examples.iter().take(2).cloned().chain(others));
        }
        plain
    }

    /// How much there is to read, and to frown at.
    pub fn cost(&mut self, case: &Case) -> u32 {
        let mut cost = 8 * (case.files.len() + case.variables.len()) as u32;
        for (at, step) in case.steps.iter().enumerate() {
            let is_stray = step.form == Form::Function && at + 1 < case.steps.len() && !case.uses_result(at);
            let is_poked = matches!(step.form, Form::Set(_)) && self.function(step).is_none();
            cost += 12 + 40 * u32::from(is_poked || is_stray) + 120 * u32::from(step.name.is_private());
        }
        for (target, _) in &case.patches {
            cost += if self.patch(target).is_some_and(|it| it.standing == Standing::Needed) { 4 } else { 45 };
        }
        for (spot, value) in self.spots(case).into_iter().zip(case.values()) {
            let is_folder = matches!(value, Value::Null | Value::Wrap(Wrapper::Path, _))
                && spot.data_only
                && case.files.iter().any(|it| std::ptr::eq(&it.1, value));
            cost += if is_folder { 0 } else { self.value_cost(&spot, value) };
        }
        cost
    }

    /// An instance of a class that has nothing to do with the declared ones.
    fn is_stranger(&self, spot: &Spot, value: &Value) -> bool {
        let Value::Call(call) = value else { return false };
        let Some(class) = self.class(&call.name) else { return false };
        let may_be = |it: &Type| match it {
            Type::Class(base) => class.is_a(base) || self.class(base).is_none_or(|base| base.constructor.is_none()),
            other => *other == Type::Any,
        };
        !spot.declared.options().iter().any(may_be)
    }

    fn value_cost(&mut self, spot: &Spot, value: &Value) -> u32 {
        let shape = self.shape(spot.id);
        if shape.examples.contains(value) {
            return 1;
        }
        let odds = if spot.declared == Type::Any { Some(self.odds(spot)) } else { None };
        let is_odd = odds
            .zip(Kind::of(value))
            .is_some_and(|(odds, kind)| odds[kind as usize] * 8.0 < odds.iter().copied().fold(0.0, f32::max));
        let own = match value {
            Value::Text(text) | Value::Bytes(text)
                if super::names::texts(&spot.name).is_some_and(|it| it.contains(&text.as_str())) =>
            {
                2
            }
            _ if value.as_text() == Some("")
                || (matches!(value, Value::List(_) | Value::Map(_)) && value.children().is_empty()) =>
            {
                8
            }
            Value::Text(text) | Value::Bytes(text) => {
                let is_known = super::text::PLAIN.contains(&text.as_str())
                    || self.all_constants.iter().any(|it| it.as_text() == Some(text));
                let signs = text.chars().filter(|c| !c.is_ascii_alphanumeric() && *c != ' ').count();
                if is_known { 3 } else { 6 + (text.len() / 5 + signs) as u32 }
            }
            Value::Int(number) => 2 + number.unsigned_abs().max(1).ilog10() / 2 + u32::from(*number <= 0),
            Value::Float(number) => 3 + number.0.to_string().len() as u32 / 4 + 4 * u32::from(!number.0.is_finite()),
            Value::Fake(..) if matches!(spot.declared, Type::Class(_)) => 14,
            Value::Wrap(Wrapper::Raise | Wrapper::Error, _) => 10,
            Value::Call(call) => 4 + 40 * u32::from(call.name.is_private()) + 20 * u32::from(call.form != Form::New),
            _ => 3,
        };
        own + if is_odd && !value.is_nothing() { 30 } else { 0 }
            + if spot.declared.admits(value) && !self.is_stranger(spot, value) { 0 } else { ILL_TYPED }
    }
}
