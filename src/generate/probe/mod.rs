//! A probe runs cases inside the user's interpreter and reports what they did.

mod pipes;
mod pool;
mod protocol;

pub use pipes::Pipes;
pub use pool::{Lane, ProbePool};
pub use protocol::{EncodedCase, FailedStage, Greeting, Request};
use serde::Serialize;

use super::case::Case;
use super::report::Report;
use crate::error::Result;

/// All that the engine knows of an interpreter.
pub trait Probe {
    /// One report for each run. Two neighbouring runs happen on different machines.
    fn run(&mut self, runs: &[Run], purpose: Purpose) -> Result<Vec<Report>>;
}

#[derive(Clone, Copy)]
pub struct Run<'c> {
    pub case: &'c Case,
    pub mutant: Option<u32>,
    /// Also looks for what only a slow trace can see.
    pub traced: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// Reports what was reached, compared and used.
    Explore,
    /// Reports results and changes.
    Observe,
    /// Observes each case on a freshly loaded module.
    Confirm,
}

impl<'c> Run<'c> {
    pub fn of(case: &'c Case) -> Self {
        Self { case, mutant: None, traced: false }
    }
}
