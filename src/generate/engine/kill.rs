//! Adds the checks, and then the tests, that tell the code from its mutants.

use std::rc::Rc;

use super::explore::Archive;
use super::{Draft, Engine, Found, facts, is_sound};
use crate::error::Result;
use crate::generate::case::Case;
use crate::generate::input::ILL_TYPED;
use crate::generate::probe::{Purpose, Run};
use crate::generate::wire::Report;

/// How many tests are tried against one mutant.
const TESTS_PER_MUTANT: usize = 8;
const MAX_DEATHS: usize = 4;
const HUNTS: usize = 5;
/// Pairs of runs in one hunt, for the simplest cases.
const HUNT_SIZE: f32 = 600.0;

impl Engine<'_> {
    pub(super) fn strengthen(&mut self, drafts: &mut Vec<Draft>, archive: &Archive) -> Result<()> {
        let mut alive = vec![true; self.source.woven.mutants.len()];
        self.try_mutants(drafts, &mut alive)?;
        let mut tried = vec![0; alive.len()];
        let mut hunted = alive.clone();
        let mut found = Vec::new();
        let most_deaths = self.probes.deaths + MAX_DEATHS;
        for _ in 0..HUNTS {
            if !self.is_late() && self.probes.deaths < most_deaths {
                found.extend(self.hunt(archive, &mut hunted, &mut tried)?);
            }
        }
        let mut found = self.settle(found)?;
        found.sort_by_cached_key(|draft| self.inventor.cost(&draft.case));
        self.try_mutants(&mut found, &mut alive)?;
        drafts.extend(found.into_iter().filter(|draft| !draft.kills.is_empty()));
        Ok(())
    }

    /// Runs each living mutant against the drafts that reach it, until one kills it.
    fn try_mutants(&mut self, drafts: &mut [Draft], alive: &mut [bool]) -> Result<()> {
        let mut rivals: Vec<Vec<usize>> = vec![Vec::new(); alive.len()];
        for (at, draft) in drafts.iter().enumerate() {
            draft.report.reached.iter().for_each(|&mutant| rivals[mutant as usize].push(at));
        }
        for (mutant, rivals) in rivals.iter_mut().enumerate() {
            // Tests that were written for this very place come first.
            let line = self.source.woven.mutants[mutant].line;
            let distance = |at: &usize| {
                drafts[*at].points.iter().map(|&it| self.source.woven.points[it as usize].line.abs_diff(line)).min()
            };
            rivals.sort_by_cached_key(|at| distance(at).unwrap_or(u32::MAX));
            rivals.truncate(TESTS_PER_MUTANT);
            let own = drafts.iter().position(|draft| draft.mutant == Some(mutant as u32));
            rivals.extend(own.filter(|own| !rivals.contains(own)));
        }
        for turns in [0..1, 1..2, 2..4, 4..TESTS_PER_MUTANT + 1] {
            let of_mutant =
                |mutant: usize| rivals[mutant].iter().take(turns.end).skip(turns.start).map(move |&at| (mutant, at));
            let pairs: Vec<(usize, usize)> =
                (0..alive.len()).filter(|&mutant| alive[mutant]).flat_map(of_mutant).collect();
            if turns.start > 0 && self.is_late() {
                break;
            }
            let runs: Vec<Run> = pairs
                .iter()
                .map(|&(mutant, at)| Run { mutant: Some(mutant as u32), ..Run::of(&drafts[at].case) })
                .collect();
            let reports = self.probes.run(&runs, Purpose::Observe)?;
            for ((mutant, at), report) in pairs.into_iter().zip(reports) {
                if alive[mutant] && self.kills(&mut drafts[at], &report) {
                    alive[mutant] = false;
                    drafts[at].kills.push(mutant as u32);
                }
            }
        }
        Ok(())
    }

    /// Whether the draft fails on this run of a mutant, with one more check if need be.
    fn kills(&self, draft: &mut Draft, mutated: &Report) -> bool {
        let Some(broken) = facts::broken(self.source, &draft.case, &draft.facts, &draft.report, mutated) else {
            return true;
        };
        let Some(best) = broken.into_iter().min_by_key(|&at| (!draft.facts[at].is_chosen, draft.facts[at].rank)) else {
            return false;
        };
        draft.facts[best].is_chosen = true;
        true
    }

    /// Looks for cases on which a surviving mutant behaves differently: among those that reached it, then nearby.
    fn hunt(&mut self, archive: &Archive, hunted: &mut [bool], tried: &mut [usize]) -> Result<Vec<Draft>> {
        let mut survivors: Vec<usize> =
            (0..hunted.len()).filter(|&it| hunted[it] && !archive.witnesses[it].is_empty()).collect();
        let size = (HUNT_SIZE / self.case_work) as usize;
        survivors.sort_by_key(|&mutant| tried[mutant]);
        survivors.truncate(size);
        let each = (size / survivors.len().max(1)).min(12);
        let mut tries: Vec<(usize, Case)> = Vec::new();
        for &mutant in &survivors {
            for _ in 0..each {
                tried[mutant] += 1;
                let case = self.suspect_case(&archive.witnesses[mutant], mutant, tried[mutant]);
                tries.extend((self.inventor.cost(&case) < ILL_TYPED).then_some((mutant, case)));
            }
        }
        let originals = self.run_all(tries.iter().map(|(_, case)| case), Purpose::Observe)?;
        let is_fit = |((mutant, case), report): &((usize, Case), Report)| {
            is_sound(case, report) && report.reached.contains(&(*mutant as u32))
        };
        let mut tries: Vec<_> = tries.into_iter().zip(originals).filter(is_fit).collect();
        tries.sort_by_cached_key(|((_, case), _)| self.inventor.cost(case));
        let runs: Vec<Run> =
            tries.iter().map(|((mutant, case), _)| Run { mutant: Some(*mutant as u32), ..Run::of(case) }).collect();
        let mutated = self.probes.run(&runs, Purpose::Observe)?;
        let mut drafts = Vec::new();
        for (((mutant, case), original), mutated) in tries.into_iter().zip(mutated) {
            if hunted[mutant] && facts::tells_apart(self.source, &case, &original, &mutated) {
                hunted[mutant] = false;
                drafts.push(Draft { mutant: Some(mutant as u32), ..Draft::new(case, original, Vec::new()) });
            }
        }
        Ok(drafts)
    }

    fn suspect_case(&mut self, witnesses: &[Rc<Found>], mutant: usize, turn: usize) -> Case {
        let (source, inventor) = (self.source, &mut self.inventor);
        let witness = &witnesses[inventor.rng.usize(..witnesses.len())];
        let line = source.woven.mutants[mutant].line;
        inventor.near = vec![source.symbol_at(line)];
        let on_line: Vec<_> = witness
            .report
            .hints
            .iter()
            .filter(|hint| source.woven.sites.get(hint.0 as usize).is_some_and(|site| site.line == line))
            .collect();
        let changed = match turn % 4 {
            0 => Some(inventor.mutated(&witness.case, &witness.report)),
            2 => {
                inventor.pick(&on_line).and_then(|hint| inventor.steered(&witness.case, hint, 1).pop()).or_else(|| {
                    let longer = inventor.continuations(&witness.case);
                    inventor.pick(&longer)
                })
            }
            _ => None,
        };
        let is_used_up = turn > 2 * witnesses.len();
        changed.unwrap_or_else(|| {
            if is_used_up { inventor.mutated(&witness.case, &witness.report) } else { witness.case.clone() }
        })
    }
}
