//! The last check of a file: the real framework runs it in a plain twin of the project and in the hostile one.

use super::engine::{Measured, Obstacles};
use super::plan::{Needs, Plan, Rendered, TestFile, TestGenerator};
use super::runtime::{Runtime, TestOutcome, Verdict};
use crate::error::{Error, Result};
use crate::experiment::hostile::{HostileTwin, NoStart};
use crate::experiment::machine::Machine;
use crate::experiment::workspace::Surroundings;
use crate::index::Context;

const ROUNDS: u32 = 8;

pub struct Verification<'a, 'w> {
    pub runtime: &'a dyn Runtime,
    pub generator: &'a dyn TestGenerator,
    pub twin: &'a mut HostileTwin<'w>,
    /// Without its tests.
    pub plan: &'a Plan,
    pub context: Context,
}

/// A rendered file, and the tests in it that failed, each with the reason for its user.
struct Trial {
    file: TestFile,
    failed: Vec<(Rendered, String)>,
}

impl Verification<'_, '_> {
    /// Drops the tests that fail, until the whole file passes in both twins.
    pub fn run(mut self, mut tests: Vec<Measured>, obstacles: &mut Obstacles) -> Result<(TestFile, Vec<Measured>)> {
        let needs = tests.iter().fold(Needs::default(), |all, test| all.and(&test.test.needs));
        self.twin.learn(&needs.looks());
        let mut spare_pins = self.runtime.pins();
        spare_pins.retain(|pin| !needs.pins.contains(pin));
        let mut added_pins = Vec::new();
        for round in 0..ROUNDS {
            if tests.is_empty() {
                return Ok((TestFile::default(), tests));
            }
            let mut trial = self.try_out(&tests, &added_pins, round)?;
            // The code may get at a value by a way that no name shows. Setting them all mends that.
            if !trial.failed.is_empty() && !spare_pins.is_empty() {
                let pins = std::mem::take(&mut spare_pins);
                match self.try_out(&tests, &pins, ROUNDS + round) {
                    Ok(mended) if mended.failed.len() < trial.failed.len() => (trial, added_pins) = (mended, pins),
                    _ => {}
                }
            }
            tracing::debug!(round, failed = ?trial.failed, "the framework has run the file");
            let reason_for = |rendered: Rendered| {
                trial.failed.iter().find(|failure| failure.0 == rendered).map(|failure| &failure.1)
            };
            self.context
                .dependencies
                .consumers
                .retain(|consumer| reason_for(Rendered::Consumer(consumer.path.clone())).is_none());
            let mut positions = 0..;
            tests.retain(|test| {
                let rendered = Rendered::Test(positions.next().unwrap_or_default());
                let is_rendered = trial.file.tests.contains(&rendered);
                let reason =
                    reason_for(rendered).cloned().or((!is_rendered).then(|| "the generator left it out".into()));
                obstacles.extend(
                    reason.iter().flat_map(|reason| test.functions.iter().map(|&function| (function, reason.clone()))),
                );
                reason.is_none()
            });
            if trial.failed.is_empty() {
                return Ok((trial.file, tests));
            }
        }
        Err(Error::Failed(format!("the tests for {} do not pass reliably", self.plan.source)))
    }

    fn try_out(&mut self, tests: &[Measured], pins: &[String], round: u32) -> Result<Trial> {
        let mut plan = Plan { tests: tests.iter().map(|test| test.test.clone()).collect(), ..self.plan.clone() };
        plan.tests.iter_mut().for_each(|test| test.needs.pins.extend(pins.iter().cloned()));
        let file = self.generator.render(&plan, &self.context.dependencies, &self.context.similar_code);
        let (runtime, twin, variant) = (self.runtime, &mut *self.twin, 2 * round + 1);
        let (plain, hostile) = std::thread::scope(|scope| {
            let plain = scope
                .spawn(|| runtime.verify(&file, &Surroundings::plain(&format!("checkout-{variant}"), variant, None)));
            let hostile = twin.run(variant + 1, Machine::HOSTILE, |around, _| {
                Ok(match runtime.verify(&file, around)? {
                    Verdict::NotRun(cause) => Err(NoStart { cause, suspects: Vec::new() }),
                    ended => Ok(ended),
                })
            });
            (plain.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), hostile)
        });
        let (plain, hostile) = (self.passes(plain?)?, self.passes(hostile?.unwrap_or_else(Verdict::NotRun))?);
        let failure = |(at, rendered): (usize, &Rendered)| {
            use TestOutcome::*;
            let reason = match [&plain, &hostile].map(|outcomes| outcomes.get(at).copied().unwrap_or(Failed)) {
                [Passed, Passed] => return None,
                [Harmful, _] | [_, Harmful] => "its tests would reach your own files or services".into(),
                [Leaking, _] | [_, Leaking] => "its tests would change the process for later tests".into(),
                [Passed, Failed] => "its results depend on your own files, variables, date or machine".into(),
                [Failed, _] => format!("{} did not pass its tests", self.generator.framework()),
            };
            Some((rendered.clone(), reason))
        };
        let failed = file.tests.iter().enumerate().filter_map(failure).collect();
        Ok(Trial { file, failed })
    }

    fn passes(&self, verdict: Verdict) -> Result<Vec<TestOutcome>> {
        let (framework, source) = (self.generator.framework(), &self.plan.source);
        match verdict {
            Verdict::Ran(passes) => Ok(passes),
            Verdict::NotRun(cause) => {
                Err(Error::Failed(format!("{framework} cannot run the tests for {source}: {cause}")))
            }
            Verdict::Unsafe(what) => Err(Error::Failed(format!(
                "importing {source} can reach your own data ({what}), and so would its tests; move that code into a function"
            ))),
        }
    }
}
