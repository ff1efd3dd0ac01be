//! Makes each draft as small and plain as it can be while it still does its job.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Draft, Engine, facts, is_sound};
use crate::error::Result;
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::input::ValueSlot;
use crate::generate::probe::{Purpose, Run};
use crate::generate::report::Report;
use crate::generate::tuning;
use crate::generate::value::{Value, Wrapper};

/// A simpler case, and a key that is the same if the same change is made to a later form of the draft.
type Edit = (u64, Case);

type Part = fn(&mut Case) -> &mut Vec<(String, Value)>;

impl Engine<'_> {
    pub(super) fn shrink(&mut self, drafts: &mut [Draft]) -> Result<()> {
        let mut failed: Vec<FxHashSet<u64>> = vec![FxHashSet::default(); drafts.len()];
        let mut active: Vec<usize> = (0..drafts.len()).collect();
        for _ in 0..(tuning::SHRINK_ROUNDS as f32 / self.case_work.sqrt()) as usize {
            let mut tries: Vec<(usize, Edit)> = Vec::new();
            for &at in &active {
                tries.extend(self.best_edits(&drafts[at], &failed[at]).into_iter().map(|edit| (at, edit)));
            }
            if tries.is_empty() || self.is_late() {
                break;
            }
            active = tries.iter().map(|(at, _)| *at).collect();
            active.dedup();
            let runs = tries.iter().map(|(_, (_, case))| Run::of(case));
            let mutated = tries
                .iter()
                .filter_map(|(at, (_, case))| Some(Run { mutant: Some(drafts[*at].mutant?), ..Run::of(case) }));
            let purpose =
                if drafts.iter().any(|draft| draft.mutant.is_some()) { Purpose::Observe } else { Purpose::Explore };
            let mut reports = self.run_on_probe(&runs.chain(mutated).collect::<Vec<_>>(), purpose)?;
            let (mut mutated, mut improved) = (reports.split_off(tries.len()).into_iter(), None);
            for ((at, (key, case)), report) in tries.into_iter().zip(reports) {
                let changed = drafts[at].mutant.and_then(|_| mutated.next());
                if !self.still_serves(&drafts[at], &case, &report, changed.as_ref()) {
                    failed[at].insert(key);
                } else if improved.replace(at) != Some(at) {
                    (drafts[at].case, drafts[at].report) = (case, report);
                }
            }
        }
        Ok(())
    }

    fn still_serves(&self, draft: &Draft, case: &Case, report: &Report, mutated: Option<&Report>) -> bool {
        let ending = |report: &Report| report.error.as_ref().map(|error| (error.class.clone(), error.origin));
        is_sound(case, report)
            && ending(report) == ending(&draft.report)
            && draft.points.iter().all(|point| report.points.binary_search(point).is_ok())
            && mutated.is_none_or(|mutated| facts::tells_apart(self.source, case, report, mutated))
    }

    /// Those that save the most first.
    fn best_edits(&mut self, draft: &Draft, failed: &FxHashSet<u64>) -> Vec<Edit> {
        let cost = self.inventor.cost(&draft.case);
        let keeps_call = |case: &Case| {
            draft.consumer.is_none() || case.last_step().arguments.len() == draft.case.last_step().arguments.len()
        };
        let edits = self.edits(&draft.case).into_iter().filter(|(key, case)| !failed.contains(key) && keeps_call(case));
        let mut costed: Vec<(u32, Edit)> =
            edits.take(48).map(|edit| (self.inventor.cost(&edit.1), edit)).filter(|costed| costed.0 < cost).collect();
        costed.sort_by_key(|(cost, _)| *cost);
        costed.into_iter().take(tuning::SHRINK_TRIES_PER_ROUND).map(|(_, edit)| edit).collect()
    }

    fn edits(&mut self, case: &Case) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (at, step) in case.steps.iter().enumerate() {
            edits.extend(
                case.without_step(at)
                    .filter(|_| at + 1 < case.steps.len())
                    .map(|smaller| (FxBuildHasher.hash_one(step), smaller)),
            );
            for (argument, removed) in step.arguments.iter().enumerate() {
                let Some(shorter) = self.inventor.without_argument(step, argument) else { continue };
                let mut edited = case.clone();
                edited.steps[at] = shorter;
                edits.push((FxBuildHasher.hash_one((&step.name, removed)), edited));
            }
        }
        let lists: [Part; 3] =
            [|smaller| &mut smaller.patches, |smaller| &mut smaller.files, |smaller| &mut smaller.variables];
        for list in lists {
            for at in 0..list(&mut case.clone()).len() {
                let mut edited = case.clone();
                edits.push((FxBuildHasher.hash_one(list(&mut edited).remove(at).0), edited));
            }
        }
        for (at, (slot, value)) in self.inventor.slots(case).iter().zip(case.values()).enumerate() {
            let simpler = self.simpler(slot, value).into_iter();
            edits.extend(simpler.map(|(key, new)| (FxBuildHasher.hash_one((slot.id, key)), case.with_value(at, new))));
            // A text that is used in several places can only change in all of them.
            let is_shared = |text: &&str| {
                !text.is_empty()
                    && (case.files.iter().any(|file| file.0.contains(*text))
                        || case.values().iter().filter(|other| **other == value).count() > 1)
            };
            if let Some(old) = value.as_text().filter(is_shared) {
                let plain =
                    self.inventor.plain_values(slot, value).into_iter().filter(|new| !case.values().contains(&new));
                edits.extend(
                    plain.filter_map(|new| {
                        Some((FxBuildHasher.hash_one((old, &new)), renamed(case, old, new.as_text()?)))
                    }),
                );
            }
        }
        edits
    }

    fn simpler(&mut self, slot: &ValueSlot, value: &Value) -> Vec<(u64, Value)> {
        fn shorter<T: Clone + std::hash::Hash>(items: &[T], make: impl Fn(Vec<T>) -> Value) -> Vec<(u64, Value)> {
            (0..items.len())
                .map(|at| (FxBuildHasher.hash_one(&items[at]), make([&items[..at], &items[at + 1..]].concat())))
                .collect()
        }
        let mut found = match value {
            Value::List(items) => shorter(items, Value::List),
            Value::Tuple(items) => shorter(items, Value::Tuple),
            Value::Set(items) => shorter(items, Value::Set),
            Value::Mock(replies) if replies.len() > 1 => shorter(replies, Value::Mock),
            Value::Map(entries) => shorter(entries, Value::Map),
            Value::Fake(id, attributes) => shorter(attributes, |kept| Value::Fake(*id, kept)),
            Value::Call(call) => {
                let without = |at| {
                    Some((
                        FxBuildHasher.hash_one(&call.arguments[at]),
                        Value::Call(Box::new(self.inventor.without_argument(call, at)?)),
                    ))
                };
                (0..call.arguments.len()).filter_map(without).collect()
            }
            _ => Vec::new(),
        };
        let mut others = self.inventor.plain_values(slot, value);
        match value {
            Value::Text(text) if text.len() > 6 && !others.contains(value) => {
                let cuts = [1, 2].map(|third| text.floor_char_boundary(text.len() * third / 3));
                others.extend(
                    [&text[..cuts[1]], &text[cuts[0]..], &[&text[..cuts[0]], &text[cuts[1]..]].concat()]
                        .map(Value::text),
                );
            }
            Value::Wrap(Wrapper::Error, _) => others.push(self.inventor.plain_error()),
            Value::Mock(replies)
                if matches!(&slot.declared, Type::Callable(result) if **result == Type::Any)
                    && replies[0].has_identity() =>
            {
                others.push(Value::Mock(vec![self.module.vocabulary().nothing.clone()]));
            }
            _ => {}
        }
        found.extend(
            others
                .into_iter()
                .filter(|other| other != value)
                .map(|simpler| (FxBuildHasher.hash_one(&simpler), simpler)),
        );
        found
    }
}

fn renamed(case: &Case, old: &str, new: &str) -> Case {
    let mut renamed = case.clone();
    let rename = |text: &mut String| {
        if crate::paths::is_within(text, old) {
            text.replace_range(..old.len(), new);
        }
    };
    renamed.files.iter_mut().for_each(|(path, _)| rename(path));
    renamed.edit(&mut |value| {
        if let Value::Text(text) = value {
            rename(text);
        }
    });
    if renamed.files.iter().all(|(path, _)| crate::paths::resolve("", path).as_ref() == Some(path) && !path.is_empty())
    {
        renamed
    } else {
        case.clone()
    }
}
