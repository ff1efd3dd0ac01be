//! Files what a case has shown, and queues the cases that it suggests.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::{Explorer, Job};
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::engine::skipped::obstacle;
use crate::generate::engine::{Found, is_sound};
use crate::generate::input::{Hint, Kind};
use crate::generate::report::{Origin, Report};
use crate::generate::tuning;
use crate::generate::value::{Value, Wrapper};

impl Explorer<'_, '_> {
    pub(super) fn take(&mut self, job: Job, mut report: Report) {
        // An input that must equal a secret gets the name of its constant.
        let secrets = &self.engine.source.secrets;
        for operand in report.hints.iter_mut().flat_map(|(_, first, second)| [first, second]) {
            let referring = secrets.has_stand_in(operand).then(|| secrets.referring(operand));
            referring.filter(Value::is_spellable).into_iter().for_each(|referring| *operand = referring);
        }
        let target = &mut self.targets[job.target];
        if job.traced && !report.died && !report.endless {
            // Rounded, so that a stray finaliser changes nothing.
            let work = 1.0 + report.calls_made.next_power_of_two() as f32 * 0.75 / tuning::CALLS_PER_UNIT;
            target.work = (target.work + work.min(200.0)) / 2.0;
        }
        let extra = (2 * job.case.files.len() + job.case.patches.len() + report.looked.len()) as f32 / 4.0
            + report.points.len() as f32 / 100.0;
        target.deaths += u32::from(report.died);
        let work = if report.died {
            tuning::DEATH_WORK
        } else if report.endless {
            20.0 + 10.0 * target.work.min(10.0)
        } else {
            target.work + extra
        };
        self.work += work;
        target.wasted += work;
        for &point in &report.points {
            let symbol = self.symbols[point as usize];
            target.near.extend((!target.near.contains(&symbol)).then_some(symbol));
        }
        self.focus(job.target);
        let is_sound = is_sound(&job.case, &report);
        let is_news = self.engine.inventor.learn(&job.case, &report, is_sound);
        let is_further = report.points.iter().any(|&point| self.archive.pools[point as usize].is_empty());
        if let Some(case) = self.engine.inventor.with_spied_replies(&job.case, &report) {
            self.queue.push_front(Job::new(case, job.target, job.repairs));
        }
        if !is_sound {
            self.archive.obstacles[job.target] =
                obstacle(&job.case, &report).or(self.archive.obstacles[job.target].take());
            self.repair(&job, &report, is_news || is_further);
        }
        if report.died || !report.attempts.is_empty() || job.case.has_spy() {
            return;
        }
        let novel: Vec<bool> = report.hints.iter().map(|hint| self.features.insert(feature(hint))).collect();
        let passes_on = report.error.as_ref().is_some_and(|error| error.origin == Origin::Mock);
        let cost = self.engine.inventor.cost(&job.case)
            + tuning::PASSED_ON_ERROR_COST * u32::from(passes_on)
            + report.counts.iter().map(|count| count.1 as u32).sum::<u32>();
        let function = &self.targets[job.target].function;
        let is_own = job.case.last_step().name == function.name
            && self
                .engine
                .source
                .facts
                .symbol(self.targets[job.target].near[0])
                .qualname
                .ends_with(&function.name.path);
        let is_a_plain_call = is_own && !function.name.is_private() && cost < tuning::ILL_TYPED;
        let found = Rc::new(Found { case: job.case, report, cost, target: job.target, is_a_plain_call });
        let is_gain = is_sound && self.keep(&found, job.consumer, novel.contains(&true));
        self.pool(&found, novel.contains(&true));
        if !is_sound {
            self.note_crash(&found);
        }
        if is_gain || is_further || novel.contains(&true) {
            self.follow_up(&found, &novel, is_gain || is_further);
        }
    }

    /// Files a sound case. Whether it reached a new goal.
    fn keep(&mut self, found: &Rc<Found>, consumer: Option<String>, is_novel: bool) -> bool {
        let mut is_gain = false;
        for goal in self.archive.goals(found).map(|goal| goal as usize) {
            let best = &mut self.archive.best[goal];
            if best.is_none() {
                is_gain = true;
                self.symbols
                    .get(goal)
                    .inspect(|&&symbol| self.open[symbol as usize] = self.open[symbol as usize].saturating_sub(1));
            }
            if best.as_ref().is_none_or(|best| found.cost < best.cost) {
                *best = Some(found.clone());
            }
        }
        if is_gain {
            tracing::debug!(
                case = self.engine.module.spell(&found.case),
                cost = found.cost,
                "a case reaches something new"
            );
            self.last_gain = self.round;
            self.targets[found.target].wasted = 0.0;
            self.engine.inventor.remember_arguments(&found.case);
        }
        let is_first =
            |consumed: &[(Rc<Found>, String)]| consumed.iter().all(|(known, _)| known.target != found.target);
        if let Some(consumer) = consumer
            .filter(|_| found.report.error.is_none() && found.is_a_plain_call && is_first(&self.archive.consumed))
        {
            self.archive.consumed.push((found.clone(), consumer));
        }
        let is_new_path = self.features.insert(FxBuildHasher.hash_one(&found.report.points));
        for &mutant in found.report.reached.iter().filter(|_| found.cost < tuning::ILL_TYPED) {
            let (known, rng) = (&mut self.archive.witnesses[mutant as usize], &mut self.engine.inventor.rng);
            if known.len() < tuning::CASES_KEPT_PER_MUTANT
                && (known.len() < tuning::CASES_KEPT_PER_MUTANT / 2 || is_new_path || is_novel)
            {
                known.push(found.clone());
            } else if is_novel || is_new_path || tuning::REPLACE_CASE_OF_MUTANT.strikes(rng) {
                let at = rng.usize(..known.len());
                known[at] = found.clone();
            }
        }
        is_gain
    }

    fn pool(&mut self, found: &Rc<Found>, is_novel: bool) {
        for &point in &found.report.points {
            let (pool, rng) = (&mut self.archive.pools[point as usize], &mut self.engine.inventor.rng);
            let at = rng.usize(..tuning::CASES_KEPT_PER_POINT);
            let worth = |found: &Found| (found.report.error.is_none(), std::cmp::Reverse(found.cost / 32));
            match pool.get(at) {
                None => pool.push(found.clone()),
                Some(known)
                    if is_novel || (worth(found) >= worth(known) && tuning::REPLACE_CASE_OF_POINT.strikes(rng)) =>
                {
                    pool[at] = found.clone()
                }
                Some(_) => {}
            }
        }
    }

    fn repair(&mut self, job: &Job, report: &Report, is_promising: bool) {
        let is_worthwhile = is_promising
            || job.consumer.is_some()
            || report.lacks.is_some()
            || self.engine.inventor.chance(tuning::REPAIR_WITHOUT_NEWS);
        let repaired = if let Some(attempt) = report.attempts.first() {
            self.engine.patched_against(&job.case, attempt)
        } else if report.endless {
            self.engine.inventor.with_last_reply(&job.case, report)
        } else if !is_worthwhile || report.died {
            None
        } else if let Some((step, attribute)) = &report.lacks {
            self.engine.inventor.with_attribute(&job.case, *step, attribute)
        } else if job.case.has_spy() || report.uses.iter().any(|path| path.len() == 2) {
            Some(self.engine.inventor.with_spies_replaced(&job.case, report))
        } else if report.error.as_ref().is_some_and(|error| error.origin != Origin::Accident)
            && report.steps.len() + 1 < job.case.steps.len()
        {
            Some(Case { steps: job.case.steps[..=report.steps.len()].to_vec(), ..job.case.clone() })
        } else {
            self.engine.inventor.with_other_surroundings(&job.case, report)
        };
        if let Some(case) = repaired.filter(|_| job.repairs < tuning::MAX_REPAIRS) {
            let job = Job {
                consumer: job.consumer.clone(),
                traced: job.traced,
                ..Job::new(case, job.target, job.repairs + 1)
            };
            if is_promising { self.queue.push_front(job) } else { self.queue.push_back(job) }
        }
    }

    /// Queues what a case that reached something new suggests.
    fn follow_up(&mut self, found: &Found, novel: &[bool], is_gain: bool) {
        let (source, inventor, report) = (self.engine.source, &mut self.engine.inventor, &found.report);
        let is_open = |hint: &Hint| {
            source
                .woven
                .sites
                .get(hint.0 as usize)
                .is_none_or(|site| self.open[source.symbol_at(site.line) as usize] > 0)
        };
        let mut cases = Vec::new();
        for (hint, is_novel) in report.hints.iter().zip(novel).rev() {
            if cases.len() < 24
                && (*is_novel || (is_gain && is_open(hint) && inventor.chance(tuning::STEER_KNOWN_COMPARISON)))
            {
                cases.extend(inventor.steered(&found.case, hint, 2));
            }
        }
        if is_gain {
            let looks = (report.looked.len() + report.variables.len()).min(3);
            cases.extend(
                (0..2 * looks)
                    .filter_map(|_| inventor.with_other_surroundings(&found.case, report))
                    .collect::<Vec<_>>(),
            );
            let mut longer = if report.error.is_none() { inventor.continuations(&found.case) } else { Vec::new() };
            inventor.rng.shuffle(&mut longer);
            cases.extend(longer.into_iter().take(6));
            cases.extend((0..3).map(|_| inventor.mutated(&found.case, report)).collect::<Vec<_>>());
        }
        let jobs = cases.into_iter().map(|case| Job::new(case, found.target, 0));
        if is_gain {
            jobs.for_each(|job| self.queue.push_front(job))
        } else {
            self.queue.extend(jobs)
        }
        self.queue.truncate(20 * tuning::CASES_PER_ROUND);
    }

    /// Only a crash on plain values of the declared types says anything about the code.
    fn note_crash(&mut self, found: &Rc<Found>) {
        let Found { case, report, .. } = &**found;
        let is_crash = report.error.as_ref().is_some_and(|error| error.origin == Origin::Accident && error.is_in_file);
        let is_plain = |value: &&Value| {
            !matches!(value, Value::Fake(..) | Value::Mock(_) | Value::Echo | Value::Wrap(Wrapper::Stream, _))
                && value.as_number().is_none_or(f64::is_finite)
        };
        let is_plausible = report.lacks.is_none()
            && found.cost < tuning::PLAUSIBLE_CRASH_COST
            && case.patches.is_empty()
            && report.steps.len() + 1 == case.steps.len()
            && case.values().iter().all(is_plain);
        let is_better = self.archive.crashes.get(&report.last).is_none_or(|known| found.cost < known.cost);
        if is_crash
            && is_plausible
            && is_better
            && self.engine.inventor.slots(case).iter().all(|slot| slot.declared != Type::Any)
        {
            self.archive.crashes.insert(report.last, found.clone());
        }
    }
}

/// Tells comparisons apart by the kinds of their operands and how these relate.
fn feature((site, first, second): &Hint) -> u64 {
    let order = first.as_number().zip(second.as_number()).and_then(|(a, b)| a.partial_cmp(&b));
    let holds = |whole: &Value, part: &Value| match whole {
        Value::Map(entries) => entries.iter().any(|(key, _)| key == part),
        Value::Text(text) => part.as_text().is_some_and(|part| text.contains(part)),
        other => other.items().is_some_and(|items| items.contains(part)),
    };
    let pattern = if let Value::Pattern(pattern) = first { pattern.as_str() } else { "" };
    FxBuildHasher.hash_one((
        site,
        Kind::of(first),
        Kind::of(second),
        first == second,
        order,
        holds(first, second),
        holds(second, first),
        pattern,
    ))
}
