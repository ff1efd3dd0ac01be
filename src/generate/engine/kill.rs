//! Adds the checks, and then the tests, that tell the code from its mutants.

use std::rc::Rc;

use super::explore::Archive;
use super::{Draft, Engine, Found, facts, is_sound};
use crate::error::Result;
use crate::experiment::mutants::{Mutants, Schedule, TestReach};
use crate::generate::case::Case;
use crate::generate::probe::{Purpose, Run};
use crate::generate::report::Report;
use crate::generate::tuning;

impl Engine<'_> {
    pub(super) fn strengthen(&mut self, drafts: &mut Vec<Draft>, archive: &Archive) -> Result<()> {
        let mut alive = Mutants::all(self.source);
        self.try_mutants(drafts, &mut alive)?;
        let mut tried = vec![0; self.source.woven.mutants.len()];
        let mut hunted = alive.clone();
        let mut found = Vec::new();
        let most_deaths = self.deaths + tuning::DEATHS_THAT_END_HUNTS;
        for _ in 0..tuning::HUNTS {
            if !self.is_late() && self.deaths < most_deaths {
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
    fn try_mutants(&mut self, drafts: &mut [Draft], mutants: &mut Mutants) -> Result<()> {
        let reach = |draft: &Draft| TestReach {
            mutants: draft.report.reached.clone(),
            lines: draft.points.iter().map(|&point| self.source.woven.points[point as usize].line).collect(),
            own_mutant: draft.mutant,
        };
        let mut schedule = Schedule::new(self.source, &drafts.iter().map(reach).collect::<Vec<_>>());
        while let Some(pairs) = schedule.next_turn(mutants) {
            let run_of = |&(mutant, at): &(u32, usize)| Run { mutant: Some(mutant), ..Run::of(&drafts[at].case) };
            let reports = self.run_on_probe(&pairs.iter().map(run_of).collect::<Vec<_>>(), Purpose::Observe)?;
            for ((mutant, at), report) in pairs.into_iter().zip(reports) {
                if mutants.is_alive(mutant) && self.kills(&mut drafts[at], &report) {
                    mutants.kill(mutant);
                    drafts[at].kills.push(mutant);
                }
            }
            if self.is_late() {
                break;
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
    fn hunt(&mut self, archive: &Archive, hunted: &mut Mutants, tried: &mut [usize]) -> Result<Vec<Draft>> {
        let mut survivors: Vec<usize> = hunted
            .alive()
            .map(|mutant| mutant as usize)
            .filter(|&mutant| !archive.witnesses[mutant].is_empty())
            .collect();
        let size = (tuning::HUNT_SIZE / self.case_work) as usize;
        survivors.sort_by_key(|&mutant| tried[mutant]);
        survivors.truncate(size);
        let each = (size / survivors.len().max(1)).min(12);
        let mut tries: Vec<(usize, Case)> = Vec::new();
        for &mutant in &survivors {
            for _ in 0..each {
                tried[mutant] += 1;
                let case = self.suspect_case(&archive.witnesses[mutant], mutant, tried[mutant]);
                tries.extend((self.inventor.cost(&case) < tuning::ILL_TYPED).then_some((mutant, case)));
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
        let mutated = self.run_on_probe(&runs, Purpose::Observe)?;
        let mut drafts = Vec::new();
        for (((mutant, case), original), mutated) in tries.into_iter().zip(mutated) {
            if hunted.is_alive(mutant as u32) && facts::tells_apart(self.source, &case, &original, &mutated) {
                hunted.kill(mutant as u32);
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
