//! From a loaded module to tests: explore, cover, shrink, confirm, and strengthen against mutants.

mod explain;
mod explore;
mod facts;
mod kill;
mod patching;
mod shrink;
mod skipped;
#[cfg(test)]
mod tests;
mod titles;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

pub use explain::{UncoveredBranch, uncovered};
use serde::Serialize;
pub use skipped::{Obstacles, Skipped, skipped};

use super::api::{Function, Role};
use super::case::Case;
use super::input::Inventor;
use super::options::GenerateOptions;
use super::plan::{Needs, Test};
use super::probe::{Probe, Purpose, Run};
use super::report::{Origin, Report};
use super::runtime::LoadedModule;
use super::source::Source;
use super::timing::Stopwatch;
use crate::error::Result;
use crate::generate::tuning;
use crate::index::Context;
use crate::syntax::SymbolId;
use crate::syntax::instrument::PointKind;

pub struct Engine<'a> {
    source: &'a Source,
    module: &'a dyn LoadedModule,
    probe: &'a mut dyn Probe,
    inventor: Inventor<'a>,
    options: &'a GenerateOptions,
    /// The work that one case costs, on average, in units of the simplest one.
    case_work: f32,
    deadline: Instant,
    obstacles: Obstacles,
    out_of_time: bool,
    /// How many cases the probe has run, and how many of those ended or hung its process, which is slow.
    runs: usize,
    deaths: usize,
}

/// A case that has run.
struct Found {
    case: Case,
    report: Report,
    cost: u32,
    /// By position among the explorer's targets.
    target: usize,
    /// Whether it ends in a well-typed call of that public target.
    is_a_plain_call: bool,
}

/// A case on its way to being a test.
struct Draft {
    case: Case,
    report: Report,
    /// What it is there for, and must keep through shrinking.
    points: Vec<u32>,
    mutant: Option<u32>,
    consumer: Option<String>,
    facts: Vec<facts::Fact>,
    needs: Needs,
    kills: Vec<u32>,
}

pub struct Measured {
    pub test: Test,
    pub points: Vec<u32>,
    /// Those of the file that it runs.
    pub functions: Vec<SymbolId>,
    pub kills: Vec<u32>,
}

pub struct Outcome {
    pub tests: Vec<Measured>,
    pub obstacles: Obstacles,
    /// Whether the file has anything that a test could call.
    pub has_targets: bool,
    pub suspects: Vec<Suspect>,
    /// Empty unless an explanation is asked for.
    pub approaches: Vec<explain::Approach>,
    pub runs: usize,
    pub out_of_time: bool,
}

/// A crash on input that the function's own types allow.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Suspect {
    pub id: String,
    pub call: String,
    pub error: String,
}

impl<'a> Engine<'a> {
    pub fn new(
        source: &'a Source,
        module: &'a dyn LoadedModule,
        probe: &'a mut dyn Probe,
        options: &'a GenerateOptions,
    ) -> Self {
        let inventor = Inventor::new(module.api(), source, module.vocabulary(), options.seed);
        let deadline = Instant::now() + options.budget;
        Self {
            source,
            module,
            probe,
            inventor,
            options,
            case_work: 1.0,
            deadline,
            obstacles: Obstacles::new(),
            out_of_time: false,
            runs: 0,
            deaths: 0,
        }
    }

    pub fn run(mut self, context: &Context, stopwatch: &mut Stopwatch) -> Result<Outcome> {
        let targets = self.targets();
        self.plan_patches(&context.dependencies);
        let examples = self.inventor.study(context, &targets);
        let archive = self.explore(&targets, examples)?;
        stopwatch.lap("explore");
        self.note_obstacles(&targets, &archive);
        let mut drafts = self.cover(&archive);
        drafts = self.settle(drafts)?;
        // A case that fails to confirm leaves its points to the next best.
        let spare = self.spare_drafts(&archive, &drafts);
        drafts.extend(self.settle(spare)?);
        stopwatch.lap("shrink and confirm");
        self.strengthen(&mut drafts, &archive)?;
        stopwatch.lap("kill mutants");
        let tests = self.finish(drafts);
        let (obstacles, suspects) = (std::mem::take(&mut self.obstacles), self.suspects(&archive));
        let has_targets = !targets.is_empty() || self.inventor.api.functions.iter().any(|function| function.needs_dom);
        let approaches = if self.options.explain { self.approaches(&archive) } else { Vec::new() };
        Ok(Outcome {
            tests,
            obstacles,
            has_targets,
            suspects,
            approaches,
            runs: self.runs,
            out_of_time: self.out_of_time,
        })
    }

    fn targets(&self) -> Vec<Arc<Function>> {
        let api = self.inventor.api;
        let classes = api.classes.iter().filter(|class| class.is_here);
        let members = classes.flat_map(|class| {
            let can_build = class.constructor.is_some() || !class.values.is_empty();
            class.constructor.iter().chain(&class.methods).filter(move |method| {
                (can_build || method.role == Role::Function)
                    && !class.unimplemented.iter().any(|name| name == method.name.last())
            })
        });
        let mut targets: Vec<_> = api
            .functions
            .iter()
            .chain(members)
            .filter(|function| function.is_here && !function.needs_dom)
            .cloned()
            .collect();
        let id = |target: &Function| {
            self.source.id_of(&self.source.facts.symbol(self.source.symbol_at(target.line)).qualname)
        };
        let wanted: Vec<&String> = self
            .options
            .only
            .iter()
            .filter(|symbol_id| symbol_id.starts_with(&format!("{}::", self.source.path)))
            .collect();
        // What cannot be called directly is reached through the rest.
        if !wanted.is_empty()
            && wanted
                .iter()
                .all(|wanted_id| targets.iter().any(|target| id(target) == **wanted_id && !target.name.is_private()))
        {
            targets.retain(|target| wanted.contains(&&id(target)));
        }
        targets.sort_by_key(|target| target.line);
        targets
    }

    fn is_late(&mut self) -> bool {
        self.out_of_time |=
            Instant::now() > self.deadline || self.options.cancel.load(std::sync::atomic::Ordering::Relaxed);
        self.out_of_time
    }

    fn run_on_probe(&mut self, runs: &[Run], purpose: Purpose) -> Result<Vec<Report>> {
        let reports = self.probe.run(runs, purpose)?;
        self.runs += runs.len();
        self.deaths += reports.iter().filter(|report| report.died).count();
        Ok(reports)
    }

    fn run_all<'c>(&mut self, cases: impl IntoIterator<Item = &'c Case>, purpose: Purpose) -> Result<Vec<Report>> {
        self.run_on_probe(&cases.into_iter().map(Run::of).collect::<Vec<_>>(), purpose)
    }

    /// Whether a coverage tool counts the point.
    fn counts(&self, point: u32) -> bool {
        self.source.woven.points.get(point as usize).is_none_or(|point| point.kind != PointKind::Detail)
    }

    /// Few, cheap cases that reach all that any case has reached.
    fn cover(&mut self, archive: &explore::Archive) -> Vec<Draft> {
        let mut open: Vec<bool> =
            archive.best.iter().zip(0..).map(|(best, goal)| best.is_some() && self.counts(goal)).collect();
        let mut drafts = Vec::new();
        let mut take = |found: &Found, consumer: Option<String>, open: &mut Vec<bool>| {
            let gained: Vec<u32> =
                archive.goals(found).filter(|&goal| std::mem::take(&mut open[goal as usize])).collect();
            let points = gained.into_iter().filter(|&goal| (goal as usize) < self.source.woven.points.len()).collect();
            drafts.push(Draft { consumer, ..Draft::new(found.case.clone(), found.report.clone(), points) });
        };
        archive.consumed.iter().for_each(|(found, consumer)| take(found, Some(consumer.clone()), &mut open));
        let mut candidates: Vec<&Rc<Found>> = archive.best.iter().flatten().collect();
        candidates.dedup_by(|a, b| Rc::ptr_eq(a, b));
        loop {
            let gain = |found: &Found| archive.goals(found).filter(|&goal| open[goal as usize]).count();
            candidates.retain(|found| gain(found) > 0);
            // The root keeps one long case from displacing several that each show one thing.
            let worth = |found: &Found| (gain(found) as f64).sqrt() / f64::from(found.cost + tuning::TEST_COST);
            let Some(best) = candidates.iter().rev().max_by(|a, b| worth(a).total_cmp(&worth(b))) else {
                return drafts;
            };
            take(best, None, &mut open);
        }
    }

    fn spare_drafts(&self, archive: &explore::Archive, drafts: &[Draft]) -> Vec<Draft> {
        let mut reached: rustc_hash::FxHashSet<u32> =
            drafts.iter().flat_map(|draft| &draft.report.points).copied().collect();
        let mut spare = Vec::new();
        for (pool, point) in archive.pools.iter().zip(0..).filter(|(_, point)| self.counts(*point)) {
            let is_other =
                |found: &&Rc<Found>| archive.best[point as usize].as_ref().is_some_and(|best| best.case != found.case);
            let other = pool
                .iter()
                .filter(|candidate| is_sound(&candidate.case, &candidate.report))
                .filter(is_other)
                .min_by_key(|candidate| candidate.cost);
            if let Some(found) = other.filter(|_| !reached.contains(&point)) {
                let points = found
                    .report
                    .points
                    .iter()
                    .copied()
                    .filter(|&point| reached.insert(point) && self.counts(point))
                    .collect();
                spare.push(Draft::new(found.case.clone(), found.report.clone(), points));
            }
        }
        spare
    }

    /// Shrinks the drafts, and keeps those that show the same on both machines.
    fn settle(&mut self, mut drafts: Vec<Draft>) -> Result<Vec<Draft>> {
        self.shrink(&mut drafts)?;
        drafts.iter_mut().for_each(|draft| self.complete(draft));
        let reports = self.run_all(drafts.iter().flat_map(|draft| [&draft.case; 2]), Purpose::Confirm)?;
        let mut confirmed = Vec::new();
        for (mut draft, pair) in drafts.into_iter().zip(reports.chunks(2)) {
            let ending = |report: &Report| report.error.as_ref().map(|error| error.class.clone());
            let is_steady = pair.iter().all(|run| is_sound(&draft.case, run)) && ending(&pair[0]) == ending(&pair[1]);
            draft.facts = facts::agreed(self.source, &draft.case, &pair[0], &pair[1]);
            if is_steady && draft.facts.iter().any(|fact| fact.is_chosen) {
                draft.report = pair[0].clone();
                draft.report.points.retain(|point| pair[1].points.contains(point));
                draft.needs = Needs::of(&pair[0]).and(&Needs::of(&pair[1]));
                confirmed.push(draft);
                continue;
            }
            let unsound = pair
                .iter()
                .filter(|run| !is_sound(&draft.case, run))
                .find_map(|run| skipped::obstacle(&draft.case, run));
            let reason = unsound.unwrap_or_else(|| {
                "nothing that it gives or does can be written down and is the same on every machine and day".into()
            });
            tracing::debug!(case = self.module.spell(&draft.case), reason, "a case is not confirmed");
            for function in self.functions_run(&draft) {
                self.obstacles.insert(function, reason.clone());
            }
        }
        Ok(confirmed)
    }

    fn functions_run(&self, draft: &Draft) -> Vec<SymbolId> {
        // A function that only has a docstring has no point.
        let called =
            draft.case.steps.iter().filter_map(|step| self.inventor.function(step)).filter(|function| function.is_here);
        let called = called.map(|function| self.source.symbol_at(function.line));
        skipped::functions_at(self.source, &draft.report.points).chain(called).collect()
    }

    fn finish(&self, mut drafts: Vec<Draft>) -> Vec<Measured> {
        // Later drafts may have made an earlier one redundant.
        let mut at = 0;
        while at < drafts.len() {
            let (draft, others) = (&drafts[at], || {
                drafts.iter().enumerate().filter(|numbered| numbered.0 != at).map(|numbered| numbered.1)
            });
            let is_shared = |point: &u32| {
                !self.counts(*point) || others().any(|other| other.report.points.binary_search(point).is_ok())
            };
            let is_spare = draft.consumer.is_none()
                && draft.kills.iter().all(|mutant| others().any(|other| other.kills.contains(mutant)))
                && others().any(|other| {
                    other.case.last_step().name == draft.case.last_step().name
                        && other.report.error.is_none() | draft.report.error.is_some()
                })
                && draft.report.points.iter().all(is_shared);
            if is_spare { drop(drafts.remove(at)) } else { at += 1 }
        }
        let line_of = |draft: &Draft| {
            let known = draft
                .case
                .steps
                .iter()
                .rev()
                .filter_map(|step| self.inventor.function(step))
                .find(|function| function.is_here);
            known.map_or(0, |function| function.line)
        };
        drafts.sort_by_key(|draft| {
            (
                line_of(draft),
                draft.case.last_step().name.clone(),
                draft.report.error.is_some(),
                draft.case.values().len(),
            )
        });
        let titles = titles::of(self.source, &self.module.vocabulary().words, &drafts);
        let measured = |(draft, title): (Draft, _)| {
            let functions = self.functions_run(&draft);
            let Draft { case, report, consumer, facts, kills, needs, .. } = draft;
            let modes =
                report.steps.into_iter().map(|step| step.modes).chain(report.error.map(|error| error.modes)).collect();
            let checks = facts::chosen(facts);
            Measured {
                test: Test { title, case, modes, checks, specs: report.specs, needs, consumer },
                points: report.points,
                functions,
                kills,
            }
        };
        drafts.into_iter().zip(titles).map(measured).collect()
    }

    fn note_obstacles(&mut self, targets: &[Arc<Function>], archive: &explore::Archive) {
        let fallback = match self.out_of_time {
            true => "the time budget ran out before an input was found for it",
            false => "no input was found for it",
        };
        for (target, obstacle) in targets.iter().zip(&archive.obstacles) {
            self.obstacles.insert(self.source.symbol_at(target.line), obstacle.clone().unwrap_or(fallback.into()));
        }
    }

    fn suspects(&self, archive: &explore::Archive) -> Vec<Suspect> {
        let suspect = |found: &Rc<Found>| {
            let error = found.report.error.as_ref()?;
            let symbol = self.source.facts.symbol(self.source.symbol_of(u32::try_from(found.report.last).ok()?));
            let error = format!("{}: {}", error.class.last(), error.message.as_text().unwrap_or_default());
            Some(Suspect { id: self.source.id_of(&symbol.qualname), call: self.module.spell(&found.case), error })
        };
        archive.crashes.values().filter_map(suspect).take(10).collect()
    }
}

impl Draft {
    fn new(case: Case, report: Report, points: Vec<u32>) -> Self {
        Self {
            case,
            report,
            points,
            mutant: None,
            consumer: None,
            facts: Vec::new(),
            needs: Needs::default(),
            kills: Vec::new(),
        }
    }
}

/// Whether a test could be made of this run.
fn is_sound(case: &Case, report: &Report) -> bool {
    let is_meant =
        |origin| matches!(origin, Origin::Deliberate | Origin::Mock) && report.steps.len() + 1 == case.steps.len();
    !report.died
        && !report.endless
        && report.attempts.is_empty()
        && report.error.as_ref().is_none_or(|error| is_meant(error.origin))
        && !case.has_spy()
}
