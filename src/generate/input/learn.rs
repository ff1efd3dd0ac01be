//! What one run teaches about the next, and what a case costs its reader.

use std::sync::Arc;

use super::invent::DEPTH;
use super::{Inventor, Kind, PatchUse, ValueSlot, remember};
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::report::{self, Origin, Report};
use crate::generate::tuning;
use crate::generate::value::{Form, Value, Wrapper};

impl Inventor<'_> {
    /// Whether the run showed a new use of some value.
    pub fn learn(&mut self, case: &Case, report: &Report, is_sound: bool) -> bool {
        let mut is_news = false;
        for used in report.uses.iter().filter_map(|path| report::spy(path)) {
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
            for (slot, value) in self.slots(case).into_iter().zip(case.values()) {
                let Some(kind) = Kind::of(value) else { continue };
                let record = &mut self.usage_to_count_in(slot.id).record[kind as usize];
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
        for (step, given) in
            case.steps.iter().zip(&report.steps).filter(|(_, reported)| {
                reported.class.is_some() || reported.call.is_some() || !reported.methods.is_empty()
            })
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
                self.usage_to_extend(ValueSlot::of_param(&class.member(name), name, Type::Any).id).default =
                    Kind::of(value);
            }
        }
    }

    fn note_makers(&mut self, case: &Case, report: &Report) {
        let (Some(step), Some(class)) =
            (case.steps.first(), report.steps.first().and_then(|first_step| first_step.class.as_ref()))
        else {
            return;
        };
        let is_plain = step.arguments.iter().all(|argument| argument.value.is_portable())
            && (step.form == Form::New || case.patches.is_empty());
        let cost = self.cost(&Case { steps: vec![step.clone()], ..Case::default() });
        if is_plain && cost < tuning::ILL_TYPED / 2 && step.form != Form::Let {
            let makers = self.makers.entry(class.clone()).or_default();
            if makers.len() >= 16 {
                makers.swap_remove(self.rng.usize(4..16));
            }
            remember(makers, step.clone(), 16);
        }
    }

    /// Keeps the arguments of a case that reached something new, for parameters of the same names.
    pub fn remember_arguments(&mut self, case: &Case) {
        for argument in case
            .last_step()
            .arguments
            .iter()
            .filter(|argument| argument.value.is_portable() && !argument.value.is_nothing())
        {
            remember(self.by_name.entry(argument.name.clone()).or_default(), argument.value.clone(), 24);
        }
    }

    /// The case with its spies replaced by what they have learnt, and with the attributes that its fakes lacked.
    pub fn with_spies_replaced(&mut self, case: &Case, report: &Report) -> Case {
        let lacks = |id: u32| {
            let direct = report.uses.iter().filter(move |path| path.len() == 2 && path[0] == id);
            direct.filter_map(|path| path[1].as_str()?.strip_prefix('.'))
        };
        let mut replaced = case.clone();
        for (at, (slot, value)) in self.slots(case).into_iter().zip(case.values()).enumerate().rev() {
            let new = match value {
                Value::Spy(..) => {
                    self.usage_to_count_in(slot.id).spied += 2;
                    self.invent(&slot, DEPTH - 1)
                }
                Value::Fake(id, _) if lacks(*id).next().is_some() => {
                    let Value::Fake(_, mut attributes) = replaced.values()[at].clone() else { continue };
                    for name in lacks(*id) {
                        if attributes.iter().all(|(known, _)| known != name)
                            && (report.error.is_some() || self.chance(tuning::ADD_ATTRIBUTE_THAT_WAS_NOT_MISSED))
                        {
                            attributes.push((
                                name.into(),
                                self.attribute(&ValueSlot { id: *id, ..slot.clone() }, name, DEPTH - 2),
                            ));
                        }
                    }
                    Value::Fake(*id, attributes)
                }
                _ => continue,
            };
            replaced = replaced.with_value(at, new);
        }
        replaced
    }

    /// The case with spies as the replies of the mocks that it called, once for each statement at which runs end.
    pub fn with_spied_replies(&mut self, case: &Case, report: &Report) -> Option<Case> {
        let mut called = report.counts.iter().filter(|count| count.1 > 0).map(|entry| entry.0).collect::<Vec<_>>();
        let (slots, values) = (!called.is_empty() && !case.has_spy()).then(|| (self.slots(case), case.values()))?;
        called.sort_unstable();
        let spied = called.into_iter().rev().find_map(|at| {
            let result = self.child(slots.get(at)?, "()");
            let is_open = result.declared == Type::Any && matches!(values[at], Value::Mock(_));
            (is_open && self.spied_replies.insert((result.id, report.last))).then_some((at, result.id))
        });
        spied.map(|(at, id)| case.with_value(at, Value::Mock(vec![Value::Spy(id, Vec::new())])))
    }

    /// The values of the same kind that a person would most likely write.
    pub fn plain_values(&mut self, slot: &ValueSlot, value: &Value) -> Vec<Value> {
        let usage = self.usage(slot.id);
        let mut plain: Vec<Value> =
            usage.examples.iter().filter(|example| Kind::of(example) == Kind::of(value)).take(2).cloned().collect();
        match value {
            Value::Text(own) | Value::Bytes(own) => {
                let usual = super::names::texts(&slot.name)
                    .unwrap_or(&["alpha", "beta"])
                    .iter()
                    .take(3)
                    .map(|word| (*word).to_owned());
                // What the code looks for may be all that matters in the text.
                let sought = self
                    .all_constants
                    .iter()
                    .filter_map(Value::as_text)
                    .filter(|known| known.len() > 1 && own.contains(known));
                let around =
                    sought.take(3).flat_map(|part| [part.to_owned(), format!("app{part}"), format!("{part}app")]);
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
        if self.value_cost(slot, value) >= tuning::ODD_VALUE_COST {
            let others = [
                Value::text("alpha"),
                Value::Int(2),
                Value::Bool(true),
                Value::Bool(false),
                Value::List(Vec::new()),
                Value::Map(Vec::new()),
                Value::Null,
            ];
            plain.extend(usage.examples.iter().take(2).cloned().chain(others));
        }
        plain
    }

    /// How much there is to read, and to frown at.
    pub fn cost(&mut self, case: &Case) -> u32 {
        let mut cost = tuning::FILE_OR_VARIABLE_COST * (case.files.len() + case.variables.len()) as u32;
        for (at, step) in case.steps.iter().enumerate() {
            let is_stray = step.form == Form::Function && at + 1 < case.steps.len() && !case.uses_result(at);
            let is_poked = matches!(step.form, Form::Set(_)) && self.function(step).is_none();
            cost += tuning::STEP_COST
                + tuning::STRAY_STEP_COST * u32::from(is_poked || is_stray)
                + tuning::PRIVATE_STEP_COST * u32::from(step.name.is_private());
        }
        for (target, _) in &case.patches {
            cost += if self.patch(target).is_some_and(|known| known.patch_use == PatchUse::Needed) {
                tuning::NEEDED_PATCH_COST
            } else {
                tuning::OPTIONAL_PATCH_COST
            };
        }
        for (slot, value) in self.slots(case).into_iter().zip(case.values()) {
            let is_folder = matches!(value, Value::Null | Value::Wrap(Wrapper::Path, _))
                && slot.data_only
                && case.files.iter().any(|file| std::ptr::eq(&file.1, value));
            cost += if is_folder { 0 } else { self.value_cost(&slot, value) };
        }
        cost
    }

    /// An instance of a class that has nothing to do with the declared ones.
    fn is_stranger(&self, slot: &ValueSlot, value: &Value) -> bool {
        let Value::Call(call) = value else { return false };
        let Some(class) = self.class(&call.name) else { return false };
        let may_be = |declared: &Type| match declared {
            Type::Class(base) => class.is_a(base) || self.class(base).is_none_or(|base| base.constructor.is_none()),
            other => *other == Type::Any,
        };
        !slot.declared.options().iter().any(may_be)
    }

    fn value_cost(&mut self, slot: &ValueSlot, value: &Value) -> u32 {
        let usage = self.usage(slot.id);
        if usage.examples.contains(value) {
            return 1;
        }
        let odds = if slot.declared == Type::Any { Some(self.odds(slot)) } else { None };
        let is_odd = odds.zip(Kind::of(value)).is_some_and(|(odds, kind)| {
            odds[kind as usize] * tuning::ODD_KIND_RATIO < odds.iter().copied().fold(0.0, f32::max)
        });
        let own = match value {
            Value::Text(text) | Value::Bytes(text)
                if super::names::texts(&slot.name).is_some_and(|usual| usual.contains(&text.as_str())) =>
            {
                tuning::FITTING_TEXT_COST
            }
            _ if value.as_text() == Some("")
                || (matches!(value, Value::List(_) | Value::Map(_)) && value.children().is_empty()) =>
            {
                tuning::EMPTY_VALUE_COST
            }
            Value::Text(text) | Value::Bytes(text) => {
                let is_known = super::text::PLAIN.contains(&text.as_str())
                    || self.all_constants.iter().any(|constant| constant.as_text() == Some(text));
                let signs = text.chars().filter(|c| !c.is_ascii_alphanumeric() && *c != ' ').count();
                if is_known { tuning::VALUE_COST } else { tuning::INVENTED_TEXT_COST + (text.len() / 5 + signs) as u32 }
            }
            Value::Int(number) => 2 + number.unsigned_abs().max(1).ilog10() / 2 + u32::from(*number <= 0),
            Value::Float(number) => 3 + number.0.to_string().len() as u32 / 4 + 4 * u32::from(!number.0.is_finite()),
            Value::Fake(..) if matches!(slot.declared, Type::Class(_)) => tuning::FAKE_FOR_A_CLASS_COST,
            Value::Wrap(Wrapper::Raise | Wrapper::Error, _) => tuning::ERROR_COST,
            Value::Call(call) => {
                4 + tuning::PRIVATE_CLASS_COST * u32::from(call.name.is_private())
                    + tuning::FACTORY_CALL_COST * u32::from(call.form != Form::New)
            }
            _ => tuning::VALUE_COST,
        };
        own + if is_odd && !value.is_nothing() { tuning::ODD_VALUE_COST } else { 0 }
            + if slot.declared.admits(value) && !self.is_stranger(slot, value) { 0 } else { tuning::ILL_TYPED }
    }
}
