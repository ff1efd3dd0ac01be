//! Decides what is patched: beforehand from the graph, and afterwards from what a run attempted.

use std::sync::Arc;

use super::{Draft, Engine};
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::input::{Patch, PatchUse};
use crate::generate::options::TestType;
use crate::generate::report::Attempt;
use crate::generate::value::{Value, Wrapper};
use crate::graph::Effect;
use crate::index::KGDependencyContext;
use crate::syntax::SymbolId;

impl Engine<'_> {
    pub(super) fn plan_patches(&mut self, context: &KGDependencyContext) {
        let (facts, is_unit) = (&self.source.facts, self.options.test_type == TestType::Unit);
        for call in &context.outside_calls {
            let (Some(symbol), is_ours) = (facts.find_symbol(&call.symbol), call.target.contains("::")) else {
                continue;
            };
            let Some(&effect) = call.effects.iter().min_by_key(|effect| (**effect == Effect::Files, **effect)) else {
                continue;
            };
            let patch_use = match effect {
                _ if is_ours && !is_unit => continue,
                Effect::Files if is_ours => PatchUse::Optional,
                Effect::Files => self.module.vocabulary().file_mocks,
                Effect::Database if call.target.starts_with("sqlite3") => PatchUse::ToFail,
                Effect::Environment | Effect::Randomness | Effect::Clock | Effect::Sleep | Effect::Stdin if is_ours => {
                    PatchUse::Optional
                }
                Effect::Environment | Effect::Randomness => continue,
                _ => PatchUse::Needed,
            };
            if let Some(target) = self.module.patch_target(call) {
                let is_safeguard = !is_ours && matches!(effect, Effect::Process | Effect::Network);
                let patch = Patch::new(target.clone(), patch_use, self.module.stand_in(&target, &call.target));
                self.inventor.offer_patch(Patch {
                    symbols: vec![symbol],
                    is_safeguard,
                    results: call.results.clone(),
                    ..patch
                });
            }
        }
        for site in facts.calls.iter().filter(|_| is_unit) {
            let Some(callee) = facts.call(site.expr).and_then(|(callee, _)| facts.dotted(callee)) else { continue };
            let helper = self.inventor.api.functions.iter().find(|function| {
                function.is_here && function.name.path == callee && context.effects.contains_key(&callee)
            });
            if let Some((helper, target)) = helper.zip(self.module.own_target(&callee)) {
                let patch = Patch::new(target, PatchUse::Optional, Type::Callable(Arc::new(helper.returns.clone())));
                self.inventor.offer_patch(Patch { symbols: vec![site.within], ..patch });
            }
        }
        self.module.variables().into_iter().for_each(|patch| self.inventor.offer_patch(patch));
    }

    /// The case with a patch that would have kept it from the attempt.
    pub(super) fn patched_against(&mut self, case: &Case, attempt: &Attempt) -> Option<Case> {
        let is_our_doing = |value: &Value| match value {
            Value::Text(text) => text.starts_with("..") || (text.starts_with('/') && attempt.path.starts_with(text)),
            // A number where a path belongs is taken for an open file.
            Value::Int(number) => attempt.path == number.to_string(),
            _ => false,
        };
        let is_altered = |(target, value): &(String, Value)| {
            self.inventor
                .patch(target)
                .is_some_and(|known| matches!(&known.declared, Type::Literal(only) if only != value))
        };
        let is_invented = case.outermost().any(|value| value.any(&is_our_doing)) || case.patches.iter().any(is_altered);
        if attempt.effect == Effect::Files && is_invented {
            return None;
        }
        let mut options: Vec<&String> =
            attempt.patches.iter().flatten().filter(|target| !case.has_patch(target)).collect();
        if self.options.test_type == TestType::Unit {
            options.reverse();
        }
        // A path that was fixed at import is better moved into the test's folder than its use mocked.
        let moved = attempt.holders.iter().find(|(holder, _)| !case.has_patch(holder)).map(|(holder, path)| {
            let inside = path.children().first().map_or(path.clone(), |text| (*text).clone().wrapped(Wrapper::Path));
            Patch::new(holder.clone(), PatchUse::Needed, Type::Literal(inside))
        });
        let patch = moved.or_else(|| {
            let target = *options.first()?;
            Some(Patch::new(target.clone(), PatchUse::Needed, self.module.stand_in(target, &attempt.name)))
        })?;
        let (target, mut shielded) = (patch.target.clone(), case.clone());
        self.inventor.offer_patch(Patch {
            symbols: u32::try_from(attempt.point).map(|point| self.source.symbol_of(point)).into_iter().collect(),
            ..patch
        });
        self.inventor.apply_patch(&mut shielded, &target);
        Some(shielded)
    }

    /// Gives each mock one reply for each call, and adds the patches that keep a changed module harmless.
    pub(super) fn complete(&mut self, draft: &mut Draft) {
        let mut counts = draft.report.counts.clone();
        counts.sort_unstable();
        let values = draft.case.values();
        let is_idle = |(target, mock): &&(String, Value)| {
            self.inventor.patch(target).is_some_and(|known| known.patch_use != PatchUse::Needed)
                && counts
                    .iter()
                    .any(|&(at, count)| count == 0 && values.get(at).is_some_and(|held| std::ptr::eq(*held, mock)))
        };
        // Only a mutant's own test may need a mock that the code as it is never calls.
        let idle = draft.case.patches.iter().filter(is_idle).filter(|_| draft.mutant.is_none());
        let idle: Vec<String> = idle.map(|entry| entry.0.clone()).collect();
        for &(position, count) in counts.iter().rev() {
            let Some(Value::Mock(replies)) = draft.case.values().get(position).copied() else { continue };
            let mut replies = replies[..replies.len().min(count.max(1))].to_vec();
            let length = if replies.iter().all(|reply| *reply == replies[0]) { 1 } else { count };
            replies.resize(length, replies[replies.len() - 1].clone());
            draft.case = draft.case.with_value(position, Value::Mock(replies));
        }
        draft.case.patches.retain(|(target, _)| !idle.contains(target));
        let ran: Vec<SymbolId> = draft.report.points.iter().map(|&point| self.source.symbol_of(point)).collect();
        let own = self.inventor.function(draft.case.last_step()).map(|function| self.source.symbol_at(function.line));
        let is_close = |patch: &&Patch| {
            patch.is_safeguard && patch.symbols.iter().any(|symbol| Some(*symbol) == own && ran.contains(symbol))
        };
        for patch in self
            .inventor
            .patches
            .iter()
            .filter(is_close)
            .filter(|patch| matches!(patch.declared, Type::Callable(_)))
            .take(3)
        {
            if !draft.case.has_patch(&patch.target) {
                draft
                    .case
                    .patches
                    .push((patch.target.clone(), Value::Mock(vec![self.module.vocabulary().nothing.clone()])));
            }
        }
    }
}
