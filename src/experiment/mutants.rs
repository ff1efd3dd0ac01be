//! Which mutants of a file are alive, and which test to try on each next.

use std::ops::Range;

use serde::Serialize;

use super::InstrumentedFile;

/// How many tests are tried against one mutant.
const TESTS_PER_MUTANT: usize = 8;
/// Most mutants die of their first test, so the later tests come in ever larger turns.
const TURNS: [Range<usize>; 4] = [0..1, 1..2, 2..4, 4..TESTS_PER_MUTANT + 1];

#[derive(Debug, Default, Clone, Copy, Serialize, schemars::JsonSchema)]
pub struct Mutation {
    pub mutants: usize,
    pub killed: usize,
}

/// The mutants in play, by their positions in [`InstrumentedFile::woven`].
#[derive(Clone)]
pub struct Mutants {
    /// `None` for one that is left out of a sample, or is out of focus.
    is_alive: Vec<Option<bool>>,
}

/// What is known of a test before it meets the mutants.
pub struct TestReach {
    /// The mutants whose code it runs.
    pub mutants: Vec<u32>,
    /// The lines that it was written for.
    pub lines: Vec<u32>,
    /// The mutant that it was written for.
    pub own_mutant: Option<u32>,
}

/// Pairs each living mutant with the tests that reach it, the likeliest to kill it first.
pub struct Schedule {
    tests_by_mutant: Vec<Vec<usize>>,
    turns_taken: usize,
}

impl Mutants {
    pub fn all(file: &InstrumentedFile) -> Self {
        Self {
            is_alive: file.woven.mutants.iter().map(|mutant| file.is_in_focus(mutant.line).then_some(true)).collect(),
        }
    }

    /// The same ones each time.
    pub fn sample(file: &InstrumentedFile, size: usize) -> Self {
        let (mut mutants, mut order) = (Self::all(file), Vec::from_iter(0..file.woven.mutants.len()));
        fastrand::Rng::with_seed(0).shuffle(&mut order);
        order.retain(|&at| mutants.is_alive[at].is_some());
        order.into_iter().skip(size).for_each(|left_out| mutants.is_alive[left_out] = None);
        mutants
    }

    pub fn is_alive(&self, mutant: u32) -> bool {
        self.is_alive[mutant as usize] == Some(true)
    }

    pub fn alive(&self) -> impl Iterator<Item = u32> {
        (0..self.is_alive.len() as u32).filter(|&mutant| self.is_alive(mutant))
    }

    pub fn kill(&mut self, mutant: u32) {
        self.is_alive[mutant as usize].iter_mut().for_each(|is_alive| *is_alive = false);
    }

    pub fn score(&self) -> Mutation {
        let mutants = self.is_alive.iter().flatten().count();
        Mutation { mutants, killed: mutants - self.alive().count() }
    }
}

impl Schedule {
    pub fn new(file: &InstrumentedFile, tests: &[TestReach]) -> Self {
        let mut tests_by_mutant: Vec<Vec<usize>> = vec![Vec::new(); file.woven.mutants.len()];
        for (at, test) in tests.iter().enumerate() {
            test.mutants.iter().for_each(|&mutant| tests_by_mutant[mutant as usize].push(at));
        }
        for (mutant, reaching) in (0u32..).zip(&mut tests_by_mutant) {
            let line = file.woven.mutants[mutant as usize].line;
            let distance = |at: &usize| tests[*at].lines.iter().map(|other| other.abs_diff(line)).min();
            reaching.sort_by_cached_key(|at| distance(at).unwrap_or(u32::MAX));
            reaching.truncate(TESTS_PER_MUTANT);
            let own = tests.iter().position(|test| test.own_mutant == Some(mutant));
            reaching.extend(own.filter(|own| !reaching.contains(own)));
        }
        Self { tests_by_mutant, turns_taken: 0 }
    }

    /// Each pair is a mutant and the position of a test. `None` once all have been tried.
    pub fn next_turn(&mut self, mutants: &Mutants) -> Option<Vec<(u32, usize)>> {
        let turn = TURNS.get(self.turns_taken)?;
        self.turns_taken += 1;
        let pairs_of = |mutant: u32| {
            self.tests_by_mutant[mutant as usize]
                .iter()
                .take(turn.end)
                .skip(turn.start)
                .map(move |&test| (mutant, test))
        };
        Some(mutants.alive().flat_map(pairs_of).collect())
    }
}

/// The lines that a mutant changes, before and after.
pub fn diff(source: &InstrumentedFile, mutant: u32) -> String {
    let (text, mutant) = (&source.text, &source.woven.mutants[mutant as usize]);
    let start = text[..mutant.range.start].rfind('\n').map_or(0, |at| at + 1);
    let end = text[mutant.range.end..].find('\n').map_or(text.len(), |at| mutant.range.end + at);
    let changed = [&text[start..mutant.range.start], &mutant.replacement, &text[mutant.range.end..end]].concat();
    let marked = |sign: char, lines: &str| {
        lines
            .lines()
            .map(|line| format!("{sign} {}\n", line.split_whitespace().collect::<Vec<_>>().join(" ")))
            .collect::<String>()
    };
    marked('-', &text[start..end]) + &marked('+', &changed)
}
