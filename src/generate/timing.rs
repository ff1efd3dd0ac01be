//! Where the time of a generation goes.

use std::time::Instant;

use serde::Serialize;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct StageTime {
    pub stage: &'static str,
    pub seconds: f64,
}

pub struct Stopwatch {
    pub stages: Vec<StageTime>,
    since: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { stages: Vec::new(), since: Instant::now() }
    }

    /// Ends a stage, and starts the next.
    pub fn lap(&mut self, stage: &'static str) {
        let seconds = std::mem::replace(&mut self.since, Instant::now()).elapsed().as_millis() as f64 / 1000.0;
        tracing::info!(stage, seconds, "a stage is over");
        self.stages.push(StageTime { stage, seconds });
    }
}
