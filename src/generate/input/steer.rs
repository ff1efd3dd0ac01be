//! Changes an input so that a comparison comes out the other way, by finding an operand in the case.

use super::invent::DEPTH;
use super::{Inventor, Kind, ValueSlot, remember};
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::report::JSON_SITE;
use crate::generate::tuning;
use crate::generate::value::{Name, Value, Wrapper};
use crate::syntax::instrument::Relation;

pub type Hint = (i32, Value, Value);

impl Inventor<'_> {
    fn relation(&self, site: i32) -> Option<Relation> {
        self.source.woven.sites.get(usize::try_from(site).ok()?).map(|site| site.relation)
    }

    /// A spy in a comparison tells what its slot is compared with.
    pub(super) fn learn_from_spies(&mut self, (site, first, second): &Hint) -> bool {
        let (id, steps, other, is_first) = match (first, second) {
            (Value::Spy(id, steps), other) => (id, steps, other, true),
            (other, Value::Spy(id, steps)) => (id, steps, other, false),
            _ => return false,
        };
        let id = self.note_use(*id, steps).0;
        let key = other.as_text().unwrap_or("]");
        let (step, values) = match (self.relation(*site), is_first) {
            (None, _) => (Some("!json".into()), Vec::new()),
            (Some(Relation::Instance), true) => {
                return classes_in(other)
                    .into_iter()
                    .fold(false, |any, class| any | remember(&mut self.usage_to_extend(id).classes, class, 8));
            }
            (Some(Relation::Attribute), true) => (Some(format!(".{key}")), Vec::new()),
            (Some(Relation::Matches), false) => (
                Some("!text".into()),
                pattern_of(other).and_then(|pattern| self.matching(pattern)).map(Value::Text).into_iter().collect(),
            ),
            (Some(Relation::Has), true) | (Some(Relation::In), false)
                if key.len() > 1 && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) =>
            {
                (Some(format!("[{key}")), Vec::new())
            }
            (Some(Relation::In), true) | (Some(Relation::Has), false) => (None, members(other)),
            (Some(Relation::Equal | Relation::Order | Relation::Prefix | Relation::Suffix), _) => {
                (None, vec![other.clone()])
            }
            _ => return false,
        };
        let is_news = step.is_some_and(|step| self.note_use(id, &[step]).1);
        values
            .into_iter()
            .filter(Value::is_portable)
            .fold(is_news, |any, example| any | remember(&mut self.usage_to_extend(id).compared, example, 24))
    }

    /// Up to `most` cases in which the hint's comparison may come out otherwise.
    pub fn steered(&mut self, case: &Case, hint: &Hint, most: usize) -> Vec<Case> {
        let (values, slots) = (case.values(), self.slots(case));
        let mut order: Vec<usize> = (0..values.len()).collect();
        self.rng.shuffle(&mut order);
        let mut found = Vec::new();
        for at in order {
            let new = self.replacement(&slots[at], values[at], hint).filter(|new| {
                new != values[at]
                    && !new.any(&|part| {
                        matches!(part, Value::Opaque | Value::Object(_) | Value::Function | Value::Pattern(_))
                    })
            });
            if let Some(new) = new {
                if !new.has_identity() && new.is_portable() {
                    remember(&mut self.usage_to_extend(slots[at].id).compared, new.clone(), 24);
                }
                found.push(case.with_value(at, new));
            }
            if found.len() == most {
                return found;
            }
        }
        found.extend(self.with_subject_set(case, hint));
        found
    }

    fn replacement(&mut self, slot: &ValueSlot, value: &Value, (site, first, second): &Hint) -> Option<Value> {
        let Some(relation) = self.relation(*site) else {
            let is_it = *site == JSON_SITE && value.as_text().is_some() && is_akin(value, second);
            is_it.then(|| self.note_use(slot.id, &["!json".into()]))?;
            return Some(if matches!(value, Value::Bytes(_)) {
                self.json(slot, 3).wrapped(Wrapper::Encoded)
            } else {
                self.json(slot, 3)
            });
        };
        match relation {
            Relation::Equal | Relation::Order => {
                let step = if relation == Relation::Order || first == second { self.rng.i64(-1..=1) } else { 0 };
                self.value_that_gives(slot, value, first, &nudged(second, step))
                    .or_else(|| self.value_that_gives(slot, value, second, &nudged(first, step)))
            }
            Relation::In => self.contained(slot, value, first, second),
            Relation::Has => self.contained(slot, value, second, first),
            Relation::Prefix | Relation::Suffix => {
                let affix = second.items().map_or(Some(second.clone()), |options| self.pick(options))?;
                let (whole, part) = (first.as_text()?, affix.as_text()?);
                let longer =
                    Value::text(if relation == Relation::Prefix { [part, whole] } else { [whole, part] }.concat());
                let joined =
                    |text: &str| if relation == Relation::Prefix { [part, text] } else { [text, part] }.concat();
                self.value_that_gives(slot, value, first, &longer).filter(|_| is_akin(value, first)).or_else(|| {
                    is_akin(value, first).then(|| text_of_same_kind(value, joined(value.as_text().unwrap_or_default())))
                })
            }
            Relation::Matches => {
                let (pattern, seen) =
                    if matches!(second, Value::Pattern(_)) { (second, first) } else { (first, second) };
                let (own, sample) =
                    (value.as_text().filter(|_| is_akin(value, seen))?, self.matching(pattern_of(pattern)?)?);
                let options = [
                    sample.clone(),
                    sample.clone(),
                    format!("{own}{sample}"),
                    format!("{sample}{own}"),
                    own.replacen(seen.as_text()?, &sample, 1),
                ];
                Some(text_of_same_kind(value, self.pick(&options)?))
            }
            Relation::Instance => {
                let class = self.pick(&classes_in(second)).filter(|_| resembles(value, first))?;
                remember(&mut self.usage_to_extend(slot.id).classes, class.clone(), 8);
                Some(if self.chance(tuning::INSTANCE_OF_TESTED_CLASS) {
                    self.instance(slot, &class, DEPTH - 2)
                } else {
                    self.invent(&slot.typed(Type::Any), 2)
                })
            }
            Relation::Attribute => {
                let name = second.as_text().filter(|attribute| {
                    resembles(value, first) && !attribute.starts_with("__") && is_identifier(attribute)
                })?;
                self.note_use(slot.id, &[format!(".{name}")]);
                let known = if let Value::Fake(_, attributes) = value { &attributes[..] } else { &[] };
                let others = known.iter().filter(|(known, _)| known != name).cloned();
                Some(Value::Fake(
                    slot.id,
                    others.chain([(name.into(), self.attribute(slot, name, DEPTH - 2))]).collect(),
                ))
            }
            Relation::TypeName => {
                let kinds = [Kind::named(first.as_text()?)?, Kind::named(second.as_text()?)?];
                let own = Kind::of(value).map(|kind| if kind == Kind::Float { Kind::Int } else { kind })?;
                let is_it = own == kinds[0] || (kinds[0] == Kind::Fake && value.has_identity());
                let other =
                    if kinds[0] == kinds[1] { self.pick(&[Kind::Int, Kind::Text, Kind::Null])? } else { kinds[1] };
                is_it.then(|| self.of_kind(&slot.typed(Type::Any), other, DEPTH - 2))
            }
            Relation::Number => {
                let number = self.integer().as_number()?.to_string();
                second.as_text().and_then(|_| self.value_that_gives(slot, value, second, &Value::Text(number)))
            }
        }
    }

    /// What `value` must become for `seen`, which may stem from it, to become `wanted`.
    fn value_that_gives(&mut self, slot: &ValueSlot, value: &Value, seen: &Value, wanted: &Value) -> Option<Value> {
        if resembles(value, seen) && (value.as_text().is_none() || wanted.as_text().is_none()) {
            let is_path = matches!(value, Value::Wrap(Wrapper::Path, _));
            return Some(wanted.clone()).filter(|candidate| candidate.is_portable() && !is_path);
        }
        let spelled = |value: &Value| {
            if let Value::Int(number) = value { Some(number.to_string()) } else { value.as_text().map(String::from) }
        };
        if let (Some(own), Some(from), Some(to)) = (value.as_text(), spelled(seen), spelled(wanted)) {
            let start = own.to_ascii_lowercase().find(&from.to_ascii_lowercase());
            match start {
                Some(_) if from.is_empty() && !own.is_empty() => {
                    return self
                        .chance(tuning::APPEND_WANTED_TEXT)
                        .then(|| text_of_same_kind(value, format!("{own}{to}")));
                }
                Some(start) => {
                    return Some(text_of_same_kind(value, [&own[..start], &to, &own[start + from.len()..]].concat()));
                }
                // The value is one part of what was seen, such as a path's last name.
                None if own.len() > 2 && from.contains(own) => {
                    let (before, after) = from.split_once(own)?;
                    return Some(text_of_same_kind(value, to.strip_prefix(before)?.strip_suffix(after)?.into()));
                }
                None => {}
            }
        }
        let (from, to) = (seen.as_number()?, wanted.as_number()?);
        let length = (0.0..=64.0).contains(&to).then_some(to as usize);
        match value {
            Value::Text(text) if text.chars().count() as f64 == from && from > 0.0 => {
                Some(Value::Text(text.chars().cycle().take(length?).collect()))
            }
            Value::Text(text) if from >= 1.0 && to > from && to - from < 4.0 => {
                // More parts, if the code counts them.
                let separator = self
                    .pick(&[".", ",", " ", "/", ":", "\n", "-", "="])
                    .filter(|separator| text.split(separator).count() as f64 == from)?;
                Some(Value::Text(format!("{text}{}", format!("{separator}1").repeat((to - from) as usize))))
            }
            Value::List(items) | Value::Tuple(items) if items.len() as f64 == from => {
                let mut items = items.clone();
                items.resize_with(length.filter(|count| *count <= 12)?, || self.invent(&self.item_slot(slot, 0), 2));
                Some(if matches!(value, Value::List(_)) { Value::List(items) } else { Value::Tuple(items) })
            }
            // The operand may be the value shifted or scaled.
            Value::Int(_) | Value::Float(_) if from != to && self.chance(tuning::SHIFT_NUMBER) => {
                let own = value.as_number()?;
                let guess = self
                    .pick(&[own + to - from, own - to + from, own * to / from])
                    .filter(|number| number.is_finite())?;
                Some(if matches!(value, Value::Int(_)) && guess.abs() < 9e18 {
                    Value::Int(guess.round() as i64)
                } else {
                    Value::float((guess * 1e4).round() / 1e4)
                })
            }
            _ => None,
        }
    }

    /// Makes the item one of the collection's, or puts it into the collection.
    fn contained(&mut self, slot: &ValueSlot, value: &Value, item: &Value, collection: &Value) -> Option<Value> {
        let is_collection = resembles(value, collection) && item.is_portable() && !item.has_identity();
        match (value, item) {
            (Value::Map(entries), _) if is_collection && entries.iter().all(|(key, _)| key != item) => {
                item.as_text().map(|key| self.note_use(slot.id, &[format!("[{key}")]));
                let added = (item.clone(), self.invent(&self.entry_slot(slot, item), DEPTH - 2));
                Some(Value::Map(entries.iter().cloned().chain([added]).collect()))
            }
            (Value::Fake(id, attributes), Value::Text(name))
                if is_collection
                    && self.vocabulary.dictionary == Kind::Fake
                    && attributes.iter().all(|attribute| attribute.0 != *name) =>
            {
                let added = (name.clone(), self.attribute(slot, name, DEPTH - 2));
                Some(Value::Fake(*id, attributes.iter().cloned().chain([added]).collect()))
            }
            (Value::List(items), _) if is_collection => {
                Some(Value::List([&items[..], std::slice::from_ref(item)].concat()))
            }
            (Value::Set(items), _) if is_collection => {
                Some(Value::Set([&items[..], std::slice::from_ref(item)].concat()))
            }
            (Value::Text(own) | Value::Bytes(own), Value::Text(part) | Value::Bytes(part))
                if is_akin(value, collection) && own != part =>
            {
                let options = [
                    format!("{own}{part}"),
                    format!("{own}{part}1"),
                    format!("{part}{own}"),
                    format!("{own}{part}{own}"),
                ];
                Some(text_of_same_kind(value, self.pick(&options)?))
            }
            // The code takes it for a dictionary.
            (_, Value::Text(key))
                if is_collection && slot.declared == Type::Any && value.as_text().is_none() && is_identifier(key) =>
            {
                self.note_use(slot.id, &[format!("[{key}")]);
                Some(self.of_kind(slot, Kind::Map, DEPTH - 2))
            }
            _ => {
                let member = self.pick(&members(collection))?;
                self.value_that_gives(slot, value, item, &member)
            }
        }
    }

    /// Where no input is the operand, sets the field or patches the variable that is.
    fn with_subject_set(&mut self, case: &Case, (site, first, second): &Hint) -> Option<Case> {
        let site = self.source.woven.sites.get(usize::try_from(*site).ok()?)?;
        let subject = site.subject.as_deref()?;
        let wanted = match site.relation {
            Relation::Equal | Relation::Order | Relation::Prefix if first != second => {
                nudged(second, if site.relation == Relation::Order { self.rng.i64(-1..=1) } else { 0 })
            }
            Relation::In => self.pick(&members(second))?,
            _ => return None,
        };
        let mut changed = case.clone();
        if let Some(field) = subject.strip_prefix("self.").or(subject.strip_prefix("this.")) {
            let mut step = self.assignment(case, case.last_step().form.receiver()?, Some(field))?;
            step.arguments[0].value = Some(wanted).filter(Value::is_portable)?;
            changed.insert_step(case.steps.len() - 1, step);
        } else {
            let target = self
                .patches
                .iter()
                .find(|patch| patch.target == subject || patch.target.ends_with(&format!(".{subject}")))?
                .target
                .clone();
            changed.patches.retain(|(known, _)| *known != target);
            changed.patches.push((target, Some(wanted).filter(Value::is_portable)?));
        }
        Some(changed)
    }
}

/// Whether an operand could be this very input.
fn resembles(value: &Value, seen: &Value) -> bool {
    match (value, seen) {
        (Value::Map(own), Value::Map(seen)) => own.iter().all(|(key, _)| seen.iter().any(|(other, _)| other == key)),
        (Value::Fake(_, own), Value::Map(seen)) => {
            own.len() == seen.len()
                && own.iter().all(|(name, _)| seen.iter().any(|(key, _)| key.as_text() == Some(name)))
        }
        (Value::List(own) | Value::Tuple(own) | Value::Set(own), _) => {
            seen.items().is_some_and(|seen| seen.len() == own.len())
        }
        (Value::Call(call), Value::Object(object)) => call.name == object.class || call.name.module.is_empty(),
        (
            Value::Fake(..) | Value::Mock(_) | Value::Echo | Value::Wrap(Wrapper::Stream | Wrapper::Error, _),
            Value::Object(_) | Value::Function,
        ) => true,
        (Value::Wrap(Wrapper::Path, _), Value::Call(_)) => true,
        _ => value == seen || value.as_number().is_some_and(|own| Some(own) == seen.as_number()),
    }
}

/// Whether one text could have been made from the other.
fn is_akin(value: &Value, seen: &Value) -> bool {
    let Some((own, seen)) = value.as_text().zip(seen.as_text()) else { return false };
    let (own, seen) = (own.trim().to_lowercase(), seen.trim().to_lowercase());
    own == seen || (!seen.is_empty() && own.contains(&seen)) || (own.len() > 1 && seen.contains(&own))
}

fn text_of_same_kind(like: &Value, text: String) -> Value {
    if matches!(like, Value::Bytes(_)) { Value::Bytes(text.replace(|c| c > '\u{ff}', "")) } else { Value::Text(text) }
}

fn nudged(value: &Value, step: i64) -> Value {
    match value {
        Value::Int(number) => Value::Int(number.saturating_add(step)),
        Value::Float(number) => Value::float(number.0 + step as f64 / 2.0),
        Value::Big(digits) if step > 0 => Value::Big(format!("{digits}0")),
        other => other.clone(),
    }
}

fn members(collection: &Value) -> Vec<Value> {
    match collection {
        Value::Map(entries) => entries.iter().map(|(key, _)| key.clone()).collect(),
        Value::Text(text) if text.len() <= 40 => text.chars().map(Value::text).collect(),
        other => other.items().unwrap_or_default().to_vec(),
    }
}

fn classes_in(value: &Value) -> Vec<Name> {
    let options = value.items().unwrap_or(std::slice::from_ref(value));
    options
        .iter()
        .filter_map(|option| if let Value::Name(class) = option { Some(class.clone()) } else { None })
        .collect()
}

fn pattern_of(value: &Value) -> Option<&str> {
    if let Value::Pattern(pattern) = value { Some(pattern) } else { value.as_text() }
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
