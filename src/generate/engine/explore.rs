//! Runs cases in rounds, and spends each round on what no case has reached yet.

use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Engine, Found, is_sound};
use crate::error::Result;
use crate::generate::api::{Function, Type};
use crate::generate::case::Case;
use crate::generate::input::{Example, Hint, ILL_TYPED, Kind};
use crate::generate::probe::{Purpose, Run};
use crate::generate::value::Value;
use crate::generate::wire::{Origin, Report};
use crate::syntax::SymbolId;

const ROUND: usize = 160;
const QUEUED_PER_ROUND: usize = 100;
/// The search ends by work done, not by time, so that it is repeatable. The unit is the simplest case.
const WORK: f32 = 15_000.0;
const CALLS_PER_UNIT: f32 = 1200.0;
/// A case that ends its process or runs into the clock costs as much as this many.
const DEATH: f32 = 250.0;
/// After this much work in vain, a target leaves more and more of it to the others.
const PATIENCE: f32 = 800.0;
const POOL: usize = 6;
const WITNESSES: usize = 32;
const MAX_REPAIRS: u8 = 8;

/// A goal is a point, or after those, a target that returns.
#[derive(Default)]
pub struct Archive {
    /// By goal, the cheapest sound case.
    pub best: Vec<Option<Rc<Found>>>,
    /// By point, cases to go on from, sound or not.
    pub pools: Vec<Vec<Rc<Found>>>,
    /// By mutant, sound cases that run its code in different ways.
    pub witnesses: Vec<Vec<Rc<Found>>>,
    /// Cases that repeat a call in another file, with that file.
    pub consumed: Vec<(Rc<Found>, String)>,
    /// By statement, crashes on plausible input.
    pub crashes: BTreeMap<i64, Rc<Found>>,
    /// By target, what last kept a case from being sound.
    pub obstacles: Vec<Option<String>>,
}

struct Explorer<'e, 'a> {
    engine: &'e mut Engine<'a>,
    archive: Archive,
    targets: Vec<Target>,
    /// By point.
    symbols: Vec<SymbolId>,
    tries: Vec<u32>,
    /// By symbol, how many of its points are still open.
    open: Vec<u32>,
    queue: VecDeque<Job>,
    features: FxHashSet<u64>,
    ran: FxHashSet<u64>,
    round: u32,
    last_gain: u32,
    work: f32,
}

struct Target {
    function: Arc<Function>,
    near: Vec<SymbolId>,
    tries: u32,
    work: f32,
    deaths: u32,
    /// The work spent on it since it last reached something new.
    wasted: f32,
}

struct Job {
    case: Case,
    target: usize,
    repairs: u8,
    traced: bool,
    consumer: Option<String>,
}

impl Archive {
    pub fn goals<'f>(&self, found: &'f Found) -> impl Iterator<Item = u32> + use<'f> {
        let returns = found.report.error.is_none().then_some((self.pools.len() + found.target) as u32);
        found.report.points.iter().copied().chain(returns.filter(|_| found.is_a_plain_call))
    }
}

impl Engine<'_> {
    pub(super) fn explore(&mut self, targets: &[Arc<Function>], examples: Vec<Example>) -> Result<Archive> {
        let (source, points) = (self.source, self.source.woven.points.len());
        let target = |function: &Arc<Function>| Target {
            function: function.clone(),
            near: vec![source.symbol_at(function.line)],
            tries: 0,
            work: 1.0,
            deaths: 0,
            wasted: 0.0,
        };
        let archive = Archive {
            best: vec![None; points + targets.len()],
            pools: vec![Vec::new(); points],
            witnesses: vec![Vec::new(); source.woven.mutants.len()],
            obstacles: vec![None; targets.len()],
            ..Archive::default()
        };
        let mut explorer = Explorer {
            engine: self,
            archive,
            targets: targets.iter().map(target).collect(),
            symbols: (0..points as u32).map(|point| source.symbol_of(point)).collect(),
            tries: vec![0; points],
            open: vec![0; source.facts.symbols.len()],
            queue: examples
                .into_iter()
                .map(|it| Job { consumer: it.consumer, ..Job::new(it.case, it.target, 0) })
                .collect(),
            features: FxHashSet::default(),
            ran: FxHashSet::default(),
            round: 0,
            last_gain: 0,
            work: 0.0,
        };
        (0..points)
            .filter(|&point| source.woven.points[point].in_function)
            .for_each(|point| explorer.open[explorer.symbols[point] as usize] += 1);
        explorer.run()?;
        let Explorer { archive, work, ran, .. } = explorer;
        self.case_work = (work / ran.len().max(1) as f32).max(1.0);
        Ok(archive)
    }
}

impl Job {
    fn new(case: Case, target: usize, repairs: u8) -> Self {
        Self { case, target, repairs, traced: false, consumer: None }
    }
}

impl Explorer<'_, '_> {
    fn run(&mut self) -> Result<()> {
        // A larger file gets more work, but less than in proportion.
        let speed = self.engine.runtime.vocabulary().speed;
        let most = WORK * speed * (self.symbols.len() as f32 / 400.0).sqrt().clamp(0.8, 3.0);
        while !self.targets.is_empty() && self.work < most && !self.engine.is_late() {
            let open = self.open_points();
            let patience =
                if open.iter().any(|&point| self.engine.counts(point as u32)) { (30.0 * speed) as u32 } else { 3 };
            if self.round > self.last_gain + patience {
                break;
            }
            // Only the differences count, so that some target always gets its turn.
            let least = self.targets.iter().filter(|it| self.has_open_points(it)).map(|it| it.wasted).reduce(f32::min);
            self.targets.iter_mut().for_each(|it| it.wasted = (it.wasted - least.unwrap_or(f32::MAX)).max(0.0));
            let jobs = self.next_jobs(&open);
            let runs: Vec<Run> = jobs.iter().map(|job| Run { traced: job.traced, ..Run::of(&job.case) }).collect();
            let reports = self.engine.probes.run(&runs, Purpose::Explore)?;
            jobs.into_iter().zip(reports).for_each(|(job, report)| self.take(job, report));
            self.round += 1;
        }
        Ok(())
    }

    fn has_open_points(&self, target: &Target) -> bool {
        !target.function.name.is_private() && target.near.iter().any(|&symbol| self.open[symbol as usize] > 0)
    }

    /// The points that no case reaches that a maintainer would accept.
    fn open_points(&self) -> Vec<usize> {
        let is_open = |&point: &usize| {
            self.archive.best[point].as_ref().is_none_or(|best| best.cost >= ILL_TYPED && self.tries[point] < 60)
        };
        (0..self.symbols.len())
            .filter(|&point| self.engine.source.woven.points[point].in_function)
            .filter(is_open)
            .collect()
    }

    fn next_jobs(&mut self, open: &[usize]) -> Vec<Job> {
        // The first rounds are short: they find out what is slow or fatal.
        let size = if self.round < 2 { (2 * self.targets.len()).clamp(8, ROUND) } else { ROUND };
        let mut jobs: Vec<Job> = Vec::new();
        for _ in 0..size * 3 {
            let queued = if jobs.len() * ROUND < QUEUED_PER_ROUND * size { self.queue.pop_front() } else { None };
            let is_fresh = self.round < 3 || self.engine.inventor.chance(22);
            let job = queued.or_else(|| if is_fresh { None } else { self.onward(open) }).or_else(|| self.fresh());
            let mut is_affordable = |job: &Job| {
                let Target { deaths, wasted, .. } = self.targets[job.target];
                let reluctance = 4f32.powi(deaths as i32 - 1).max((wasted / PATIENCE).powi(2));
                (job.traced && wasted < PATIENCE) || self.engine.inventor.rng.f32() * reluctance < 1.0
            };
            jobs.extend(
                job.filter(|job| is_affordable(job)).filter(|job| self.ran.insert(FxBuildHasher.hash_one(&job.case))),
            );
            if jobs.len() == size {
                break;
            }
        }
        jobs
    }

    fn focus(&mut self, target: usize) {
        self.engine.inventor.near.clone_from(&self.targets[target].near);
    }

    fn fresh(&mut self) -> Option<Job> {
        let weight = |(at, target): (usize, &Target)| {
            let open: u32 = target.near.iter().map(|&symbol| self.open[symbol as usize]).sum();
            let is_untested = self.archive.best[self.symbols.len() + at].is_none();
            let privacy = match target.function.name.is_private() {
                true if self.round < 6 || open == 0 => 0.001,
                true => 0.6,
                false => 1.0,
            };
            privacy * (1.0 + (open as f32).sqrt() + if is_untested { 3.0 } else { 0.0 })
                / (1.0 + target.tries as f32).sqrt()
                / target.work.sqrt()
        };
        let weights: Vec<f32> = self.targets.iter().enumerate().map(weight).collect();
        let at = self.engine.inventor.weighted(&weights);
        self.focus(at);
        let target = &mut self.targets[at];
        target.tries += 1;
        let traced = target.tries <= 2 || (target.tries.is_power_of_two() && target.deaths < 2);
        Some(Job { traced, ..Job::new(self.engine.inventor.case_for(&target.function)?, at, 0) })
    }

    /// Goes on from a case that came close to an open point.
    fn onward(&mut self, open: &[usize]) -> Option<Job> {
        let points = &self.engine.source.woven.points;
        let inventor = &mut self.engine.inventor;
        let draws = (0..3).filter_map(|_| inventor.pick(open));
        let is_frontier = |point: usize| {
            (point.saturating_sub(2)..(point + 2).min(points.len())).any(|it| !self.archive.pools[it].is_empty())
        };
        let goal = draws.min_by_key(|&point| (!is_frontier(point), self.tries[point]));
        let goal = goal.filter(|_| inventor.chance(88)).or_else(|| inventor.rng.choice(0..points.len()))?;
        self.tries[goal] += 1;
        // The other side of a branch is its neighbour on the same line.
        let beside =
            [goal, goal + 1].into_iter().filter(|&it| points.get(it).is_some_and(|it| it.line == points[goal].line));
        let before = (goal.saturating_sub(40)..goal).rev().filter(|&it| self.symbols[it] == self.symbols[goal]);
        let reached: Vec<usize> =
            beside.chain(before).filter(|&it| !self.archive.pools[it].is_empty()).take(4).collect();
        let from = reached.get(inventor.rng.usize(..4).min(inventor.rng.usize(..4))).or(reached.first())?;
        let parent = self.archive.best[*from]
            .clone()
            .filter(|_| inventor.chance(30))
            .or_else(|| inventor.pick(&self.archive.pools[*from]))?;
        self.focus(parent.target);
        let (source, inventor) = (self.engine.source, &mut self.engine.inventor);
        if inventor.chance(50) {
            inventor.near = vec![self.symbols[goal]];
        }
        let line_of = |hint: &&Hint| source.woven.sites.get(hint.0 as usize).map_or(0, |site| site.line);
        let close: Vec<&Hint> =
            parent.report.hints.iter().filter(|it| line_of(it).abs_diff(points[goal].line) <= 2).collect();
        let hint =
            inventor.pick(&close).filter(|_| inventor.chance(70)).or_else(|| inventor.rng.choice(&parent.report.hints));
        let steered =
            hint.filter(|_| inventor.chance(35)).and_then(|hint| inventor.steered(&parent.case, hint, 1).pop());
        let case = steered.unwrap_or_else(|| inventor.mutated(&parent.case, &parent.report));
        Some(Job::new(case, parent.target, 0))
    }

    fn take(&mut self, job: Job, report: Report) {
        let target = &mut self.targets[job.target];
        if job.traced && !report.died && !report.endless {
            // Rounded, so that a stray finaliser changes nothing.
            let work = 1.0 + report.calls_made.next_power_of_two() as f32 * 0.75 / CALLS_PER_UNIT;
            target.work = (target.work + work.min(200.0)) / 2.0;
        }
        let extra = (2 * job.case.files.len() + job.case.patches.len() + report.looked.len()) as f32 / 4.0
            + report.points.len() as f32 / 100.0;
        target.deaths += u32::from(report.died);
        let work = if report.died {
            DEATH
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
            + 60 * u32::from(passes_on)
            + report.counts.iter().map(|it| it.1 as u32).sum::<u32>();
        let function = &self.targets[job.target].function;
        let is_own = job.case.last_step().name == function.name
            && self
                .engine
                .source
                .facts
                .symbol(self.targets[job.target].near[0])
                .qualname
                .ends_with(&function.name.path);
        let is_a_plain_call = is_own && !function.name.is_private() && cost < ILL_TYPED;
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
            self.last_gain = self.round;
            self.targets[found.target].wasted = 0.0;
            self.engine.inventor.admire(&found.case);
        }
        let is_first =
            |consumed: &[(Rc<Found>, String)]| consumed.iter().all(|(known, _)| known.target != found.target);
        if let Some(consumer) = consumer
            .filter(|_| found.report.error.is_none() && found.is_a_plain_call && is_first(&self.archive.consumed))
        {
            self.archive.consumed.push((found.clone(), consumer));
        }
        let is_new_path = self.features.insert(FxBuildHasher.hash_one(&found.report.points));
        for &mutant in found.report.reached.iter().filter(|_| found.cost < ILL_TYPED) {
            let (known, rng) = (&mut self.archive.witnesses[mutant as usize], &mut self.engine.inventor.rng);
            if known.len() < WITNESSES && (known.len() < WITNESSES / 2 || is_new_path || is_novel) {
                known.push(found.clone());
            } else if is_novel || is_new_path || rng.u32(..16) == 0 {
                let at = rng.usize(..known.len());
                known[at] = found.clone();
            }
        }
        is_gain
    }

    fn pool(&mut self, found: &Rc<Found>, is_novel: bool) {
        for &point in &found.report.points {
            let (pool, rng) = (&mut self.archive.pools[point as usize], &mut self.engine.inventor.rng);
            let at = rng.usize(..POOL);
            let worth = |it: &Found| (it.report.error.is_none(), std::cmp::Reverse(it.cost / 32));
            match pool.get(at) {
                None => pool.push(found.clone()),
                Some(known) if is_novel || (worth(found) >= worth(known) && rng.u32(..3) == 0) => {
                    pool[at] = found.clone()
                }
                Some(_) => {}
            }
        }
    }

    fn repair(&mut self, job: &Job, report: &Report, is_promising: bool) {
        let is_worthwhile =
            is_promising || job.consumer.is_some() || report.lacks.is_some() || self.engine.inventor.chance(30);
        let repaired = if let Some(attempt) = report.attempts.first() {
            self.engine.shielded(&job.case, attempt)
        } else if report.endless {
            self.engine.inventor.with_last_reply(&job.case, report)
        } else if !is_worthwhile || report.died {
            None
        } else if let Some((step, attribute)) = &report.lacks {
            self.engine.inventor.with_attribute(&job.case, *step, attribute)
        } else if job.case.has_spy() || report.uses.iter().any(|path| path.len() == 2) {
            Some(self.engine.inventor.fleshed_out(&job.case, report))
        } else if report.error.as_ref().is_some_and(|error| error.origin != Origin::Accident)
            && report.steps.len() + 1 < job.case.steps.len()
        {
            Some(Case { steps: job.case.steps[..=report.steps.len()].to_vec(), ..job.case.clone() })
        } else {
            self.engine.inventor.with_other_surroundings(&job.case, report)
        };
        if let Some(case) = repaired.filter(|_| job.repairs < MAX_REPAIRS) {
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
            if cases.len() < 24 && (*is_novel || (is_gain && is_open(hint) && inventor.chance(40))) {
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
        self.queue.truncate(20 * ROUND);
    }

    /// Only a crash on plain values of the declared types says anything about the code.
    fn note_crash(&mut self, found: &Rc<Found>) {
        let Found { case, report, .. } = &**found;
        let is_crash = report.error.as_ref().is_some_and(|error| error.origin == Origin::Accident && error.is_in_file);
        let is_plain = |value: &&Value| {
            !matches!(value, Value::Fake(..) | Value::Mock(_) | Value::Echo)
                && value.as_number().is_none_or(f64::is_finite)
        };
        let is_plausible = report.lacks.is_none()
            && found.cost < 80
            && case.patches.is_empty()
            && report.steps.len() + 1 == case.steps.len()
            && case.values().iter().all(is_plain);
        let is_better = self.archive.crashes.get(&report.last).is_none_or(|known| found.cost < known.cost);
        if is_crash
            && is_plausible
            && is_better
            && self.engine.inventor.spots(case).iter().all(|spot| spot.declared != Type::Any)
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

fn obstacle(case: &Case, report: &Report) -> Option<String> {
    Some(match (report.attempts.first(), &report.error) {
        _ if report.died => "it hangs, ends its process, leaves a thread running or reaches outside the sandbox".into(),
        _ if report.endless => "it does not end".into(),
        (Some(attempt), _) => {
            format!("it reaches the outside world through {}, and no patch prevents that", attempt.name)
        }
        (_, Some(error)) if !case.has_spy() => {
            format!(
                "no input was found that it accepts; the last gave {}: {}",
                error.class.last(),
                error.message.as_text().unwrap_or_default().lines().next().unwrap_or_default()
            )
        }
        _ => return None,
    })
}
