//! Everything that a test could assert about a run, and which of it a reader would expect.

use rustc_hash::FxHashSet;

use crate::generate::case::Case;
use crate::generate::plan::{Access, Check, Root, Subject};
use crate::generate::report::{Recorded, Report};
use crate::generate::secrets::Secrets;
use crate::generate::source::Source;
use crate::generate::value::{FOLDER, Form, Object, Value, is_private};
use crate::syntax::instrument::PointKind;

const MAX_EXPECTED: usize = 5;
const MAX_LISTED_CALLS: usize = 4;
const MAX_MESSAGE: usize = 200;

pub struct Fact {
    pub check: Check,
    pub rank: Rank,
    pub is_chosen: bool,
    /// It says less than this check, and counts only if that one does not hold in both probes.
    instead_of: Option<Check>,
}

/// The later ones are asserted only to kill a mutant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Expected,
    Useful,
    /// About state that the step did not change, or long.
    Incidental,
    Private,
}

/// The facts on which two runs agree, with the expected ones chosen.
pub fn agreed(source: &Source, case: &Case, first: &Report, second: &Report) -> Vec<Fact> {
    let also: FxHashSet<Check> = of(source, case, second).into_iter().map(|fact| fact.check).collect();
    let mut facts = of(source, case, first);
    facts.retain(|fact| {
        also.contains(&fact.check) && fact.instead_of.as_ref().is_none_or(|replaced| !also.contains(replaced))
    });
    if facts.iter().any(|fact| matches!(fact.check, Check::Raises(_, Some(_)))) {
        facts.retain(|fact| !matches!(fact.check, Check::Raises(_, None)));
    }
    facts
        .iter_mut()
        .filter(|fact| fact.rank == Rank::Expected)
        .take(MAX_EXPECTED)
        .for_each(|fact| fact.is_chosen = true);
    if !facts.iter().any(|fact| fact.is_chosen) {
        // Where the result is left unsaid, a call that did not happen is no test of anything.
        let is_telling = |fact: &Fact| first.result == second.result || !matches!(fact.check, Check::CallCount(_, 0));
        facts
            .iter_mut()
            .filter(|fact| fact.rank == Rank::Useful && is_telling(fact))
            .take(2)
            .for_each(|fact| fact.is_chosen = true);
    }
    facts
}

pub fn chosen(facts: Vec<Fact>) -> Vec<Check> {
    let mut checks: Vec<Check> = facts.into_iter().filter(|fact| fact.is_chosen).map(|fact| fact.check).collect();
    let listed: Vec<usize> =
        checks.iter().filter_map(|check| if let Check::Calls(mock, _) = check { Some(*mock) } else { None }).collect();
    checks.retain(|check| !matches!(check, Check::CallCount(mock, _) if listed.contains(mock)));
    checks
}

/// `None` if any test of the case would fail on the mutant. Else the facts that no longer hold.
pub fn broken(source: &Source, case: &Case, facts: &[Fact], original: &Report, mutated: &Report) -> Option<Vec<usize>> {
    if mutated.died || mutated.endless || mutated.steps.len() != original.steps.len() {
        return None;
    }
    let holding: FxHashSet<Check> = of(source, case, mutated).into_iter().map(|fact| loosened(fact.check)).collect();
    // A real test matches a message by search, and a class through its bases.
    let still_raises = |check: &Check| match (check, &mutated.error) {
        (Check::Raises(class, message), Some(error)) => {
            let is_wide = matches!(class.path.as_str(), "Exception" | "Error");
            (error.class == *class || is_wide)
                && message
                    .as_ref()
                    .is_none_or(|expected| error.message.as_text().is_none_or(|text| text.contains(expected)))
        }
        _ => false,
    };
    Some(
        (0..facts.len())
            .filter(|&at| !holding.contains(&loosened(facts[at].check.clone())) && !still_raises(&facts[at].check))
            .collect(),
    )
}

pub fn tells_apart(source: &Source, case: &Case, original: &Report, mutated: &Report) -> bool {
    broken(source, case, &of(source, case, original), original, mutated).is_none_or(|broken| !broken.is_empty())
}

/// `2 == 2.0`, and a float is compared approximately.
fn loosened(check: Check) -> Check {
    fn loosen(value: &mut Value) {
        if let Some(number) = value.as_number().filter(|size| size.abs() < 1e15) {
            *value = Value::text(
                format!("\0{:.5e}", number + 0.0)
                    + &if number.fract() == 0.0 { number.to_string() } else { String::new() },
            );
        }
        value.children_mut().into_iter().for_each(loosen);
    }
    match check {
        Check::Equals(subject, mut value) => {
            loosen(&mut value);
            Check::Equals(subject, value)
        }
        other => other,
    }
}

fn of(source: &Source, case: &Case, report: &Report) -> Vec<Fact> {
    let mut facts = Facts::new(&source.secrets);
    let last = case.steps.len() - 1;
    if let Some(error) = &report.error {
        let message = error
            .message
            .as_text()
            .and_then(|text| text.split(FOLDER).max_by_key(|part| part.len()))
            .filter(|longest| longest.len() > 2 || (error.class.path == "SystemExit" && !longest.is_empty()));
        let message = message.map(|text| text[..text.floor_char_boundary(MAX_MESSAGE)].to_owned());
        facts.add(Check::Raises(error.class.clone(), message), Rank::Expected);
        facts.add(Check::Raises(error.class.clone(), None), Rank::Expected);
    } else if !matches!(case.last_step().form, Form::Set(_) | Form::Let) {
        let is_returned =
            source.woven.points.get(report.last as usize).is_some_and(|point| point.kind == PointKind::Return);
        let rank = if report.result == Value::Undefined || (report.result.is_nothing() && !is_returned) {
            Rank::Useful
        } else {
            Rank::Expected
        };
        facts.describe(Subject::of(Root::Result(last)), &report.result, rank, 0);
    }
    facts.note_state(report);
    // A library's warning comes and goes with its version, and often only the first time.
    let is_own = || ["warn(", "deprecat"].iter().any(|word| source.text.contains(word));
    for class in report.warnings.iter().filter(|_| is_own()) {
        facts.add(Check::Warns(class.clone()), Rank::Expected);
    }
    facts.note_effects(report);
    facts.note_calls(case, report);
    facts.list
}

struct Facts<'s> {
    secrets: &'s Secrets,
    list: Vec<Fact>,
    known: FxHashSet<Check>,
    /// What the facts that are being added stand in for.
    instead_of: Option<Check>,
}

impl<'s> Facts<'s> {
    fn new(secrets: &'s Secrets) -> Self {
        Self { secrets, list: Vec::new(), known: FxHashSet::default(), instead_of: None }
    }

    /// Adds the check, and behind it what can still be said if it does not hold everywhere.
    fn add_or_else(&mut self, check: Check, rank: Rank, weaker: impl FnOnce(&mut Self)) {
        self.add(check.clone(), rank);
        let outer = self.instead_of.replace(check);
        weaker(self);
        self.instead_of = outer;
    }

    /// What holds of a value whatever its secrets are, and whatever the order of the set that it was made from.
    fn describe_loosely(&mut self, subject: Subject, value: &Value, rank: Rank, depth: usize) {
        let referring = self.secrets.has_stand_in(value).then(|| self.secrets.referring(value));
        match (referring, value) {
            (Some(referring), _) if referring.is_spellable() => self.add(Check::Equals(subject, referring), rank),
            (Some(_), Value::Text(text)) => {
                let parts = self.secrets.parts(text);
                for part in parts.iter().filter_map(Value::as_text).filter(|part| part.len() > 1) {
                    self.add(Check::Contains(subject.clone(), part.into()), rank);
                }
            }
            (Some(_), _) => self.describe_parts(subject, value, rank, depth),
            (None, Value::List(items) | Value::Tuple(items)) if items.len() > 1 => {
                let texts = items.iter().map(|item| item.as_text().filter(|text| text.is_ascii()));
                if let Some(mut texts) =
                    texts.collect::<Option<Vec<_>>>().filter(|_| matches!(items[0], Value::Text(_)))
                {
                    texts.sort_unstable();
                    let sorted = Value::List(texts.into_iter().map(Value::text).collect());
                    self.add(Check::Equals(subject.then(Access::Sorted), sorted), rank);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, check: Check, rank: Rank) {
        if self.known.insert(check.clone()) {
            self.list.push(Fact { check, rank, is_chosen: false, instead_of: self.instead_of.clone() });
        }
    }

    fn describe(&mut self, subject: Subject, value: &Value, rank: Rank, depth: usize) {
        match value {
            Value::Opaque | Value::Pattern(_) | Value::Spy(..) => {}
            Value::Function => self.add(Check::IsCallable(subject), rank.max(Rank::Useful)),
            Value::Object(object) => self.describe_object(subject, object, rank, depth),
            _ if value.is_spellable() => {
                let is_itself = matches!((&subject.root, value), (Root::Value(a), Value::Same(b)) | (Root::Result(a), Value::Result(b)) if a == b);
                if !is_itself || !subject.path.is_empty() {
                    let rank = if size(value) > 900 { rank.max(Rank::Useful) } else { rank };
                    self.add_or_else(Check::Equals(subject.clone(), value.clone()), rank, |facts| {
                        facts.describe_loosely(subject, value, rank, depth)
                    });
                }
            }
            _ => self.describe_parts(subject, value, rank, depth),
        }
    }

    fn describe_parts(&mut self, subject: Subject, value: &Value, rank: Rank, depth: usize) {
        let lesser = |at: usize, most: usize| if at < most && depth < 2 { rank } else { rank.max(Rank::Useful) };
        match value {
            Value::List(items) | Value::Tuple(items) | Value::Set(items) => {
                self.add(Check::Equals(subject.then(Access::Length), Value::Int(items.len() as i64)), rank);
                for (at, item) in items.iter().enumerate().take(if matches!(value, Value::Set(_)) { 0 } else { 6 }) {
                    self.describe(subject.then(Access::Item(Value::Int(at as i64))), item, lesser(at, 2), depth + 1);
                }
            }
            Value::Map(entries) => {
                for (at, (key, item)) in entries.iter().filter(|(key, _)| key.is_spellable()).enumerate() {
                    self.describe(subject.then(Access::Item(key.clone())), item, lesser(at, 4), depth + 1);
                }
            }
            Value::Call(call) => {
                self.add(Check::IsInstance(subject.clone(), call.name.clone()), rank);
                for argument in call.arguments.iter().filter(|argument| argument.by_keyword) {
                    self.describe(
                        subject.then(Access::Attribute(argument.name.clone())),
                        &argument.value,
                        rank,
                        depth + 1,
                    );
                }
            }
            _ => {}
        }
    }

    fn describe_object(&mut self, subject: Subject, object: &Object, rank: Rank, depth: usize) {
        let is_fake =
            object.class.path == "SimpleNamespace" || matches!(object.class.path.as_str(), "object" | "Object");
        let is_bare = object.attributes.iter().all(|(name, value)| is_private(name) || *value == Value::Opaque)
            && object.items.is_nothing();
        if !is_fake && !object.class.module.starts_with("aqe_") {
            let is_telling = depth == 0 && is_bare && object.text.is_nothing() && !object.class.is_private();
            self.add(
                Check::IsInstance(subject.clone(), object.class.clone()),
                if is_telling { rank } else { rank.max(Rank::Useful) },
            );
        }
        if let Value::Text(_) = object.text {
            self.describe(
                subject.then(Access::AsText),
                &object.text,
                if is_bare { rank } else { rank.max(Rank::Useful) },
                depth,
            );
        }
        let view = match object.items {
            Value::Int(_) => Some(Access::Length),
            Value::List(_) => Some(Access::AsList),
            Value::Set(_) => Some(Access::AsSet),
            Value::Map(_) => Some(Access::AsMap),
            _ => None,
        };
        view.into_iter().for_each(|view| self.describe(subject.then(view), &object.items, rank, depth + 1));
        for (name, value) in &object.attributes {
            let is_dull = value.is_nothing() || depth > 1;
            let rank = if is_private(name) {
                Rank::Private
            } else if is_dull {
                rank.max(Rank::Useful)
            } else {
                rank
            };
            self.describe(subject.then(Access::Attribute(name.clone())), value, rank, depth + 1);
        }
    }

    fn note_state(&mut self, report: &Report) {
        let root = |subject: &str| {
            let (kind, number) = subject.split_once(' ')?;
            Some(Subject::of(if kind == "result" { Root::Result } else { Root::Value }(number.parse().ok()?)))
        };
        for (subject, before, after) in report.changes.iter().filter(|(_, before, after)| before != after) {
            let Some(subject) = root(subject) else { continue };
            let (mut old, mut new) = (Facts::new(self.secrets), Facts::new(self.secrets));
            old.describe(subject.clone(), before, Rank::Expected, 0);
            new.describe(subject, after, Rank::Expected, 0);
            for fact in new.list.into_iter().filter(|fact| !old.known.contains(&fact.check)) {
                self.instead_of = fact.instead_of;
                self.add(fact.check, if fact.rank == Rank::Private { Rank::Private } else { Rank::Expected });
            }
            self.instead_of = None;
        }
        // What an earlier step returns is for that step's own test.
        let has_state = |(subject, state): &&(String, Value)| {
            !subject.starts_with("result")
                || !state.children().is_empty()
                || matches!(state, Value::Object(_) | Value::List(_) | Value::Map(_) | Value::Set(_))
        };
        for (subject, state) in report.states.iter().filter(has_state) {
            root(subject).into_iter().for_each(|subject| self.describe(subject, state, Rank::Incidental, 0));
        }
        for (name, _, value) in &report.globals {
            let rank = if name.split('.').any(is_private) { Rank::Private } else { Rank::Expected };
            self.describe(Subject::of(Root::Global(name.clone())), value, rank, 1);
        }
    }

    fn note_effects(&mut self, report: &Report) {
        for (path, before, after) in &report.files {
            // A new folder goes without saying where a file in it is checked.
            let is_implied =
                *after == Value::Bool(true) && report.files.iter().any(|other| crate::paths::parent(&other.0) == path);
            self.add(
                Check::File(path.clone(), after.clone()),
                if before == after || is_implied { Rank::Incidental } else { Rank::Expected },
            );
        }
        for (name, value) in report.environment.iter().filter(|(_, value)| value.is_spellable()) {
            self.add(Check::Variable(name.clone(), value.clone()), Rank::Expected);
        }
        for (stream, text) in report.output.iter().filter_map(|(stream, text)| Some((stream, text.as_text()?))) {
            self.add(
                Check::Output(stream.clone(), text.into()),
                if text.is_empty() || text.len() > 900 { Rank::Incidental } else { Rank::Expected },
            );
        }
        if report.logs.iter().all(Value::is_spellable) && !report.output.is_empty() {
            self.add(
                Check::Logs(report.logs.clone()),
                if report.logs.is_empty() { Rank::Private } else { Rank::Incidental },
            );
        }
    }

    fn note_calls(&mut self, case: &Case, report: &Report) {
        let is_patch = |mock: usize| {
            case.values().get(mock).is_some_and(|value| case.patches.iter().any(|patch| std::ptr::eq(&patch.1, *value)))
        };
        let has_outcome = self.list.iter().any(|fact| fact.rank == Rank::Expected);
        let mut expected_left = if has_outcome { 1 } else { 3 };
        for (&(mock, count), (_, calls)) in report.counts.iter().zip(&report.calls) {
            if (1..=MAX_LISTED_CALLS).contains(&count) {
                let spelled =
                    |value: Value| if value.is_spellable() && size(&value) < 400 { value } else { Value::Opaque };
                let listed = |change: &dyn Fn(&Value) -> Value| {
                    let spell = |(positional, named): &Recorded| {
                        (
                            positional.iter().map(|passed| spelled(change(passed))).collect(),
                            named.iter().map(|(name, passed)| (name.clone(), spelled(change(passed)))).collect(),
                        )
                    };
                    Check::Calls(mock, calls.iter().map(spell).collect())
                };
                let has_arguments = calls.iter().any(|(positional, named)| positional.len() + named.len() > 0);
                let is_expected =
                    expected_left > 0 && (has_arguments || !has_outcome) && (count < 3 || !is_patch(mock));
                expected_left -= usize::from(is_expected);
                let rank = if is_expected { Rank::Expected } else { Rank::Incidental };
                let exact = listed(&Value::clone);
                let has_secret = exact.expected().into_iter().any(|expected| self.secrets.has_stand_in(expected));
                let referring = has_secret.then(|| listed(&|passed| self.secrets.referring(passed)));
                self.add_or_else(exact, rank, |facts| referring.into_iter().for_each(|check| facts.add(check, rank)));
            }
            self.add(Check::CallCount(mock, count), Rank::Useful);
        }
    }
}

/// Roughly the characters that it takes to write the value.
fn size(value: &Value) -> usize {
    8 + value.as_text().map_or(0, str::len) + value.children().into_iter().map(size).sum::<usize>()
}
