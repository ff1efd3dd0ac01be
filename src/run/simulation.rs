//! `--simulate`, for demos.

use super::plan::Stage;
use super::stage::Ending;
use super::{Event, Report, Status, TestResult};
use crate::project::{Project, read_text};

/// Draws results for the files that look like tests, and runs nothing.
pub fn simulate(project: &Project, stage: &Stage, report: &mut Report, tell: &dyn Fn(&Event)) -> Ending {
    for file in &stage.likely {
        let text = read_text(&project.root().join(file)).unwrap_or_default();
        let is_test = |line: &&str| {
            ["def test", "async def test", "it(", "test("].iter().any(|start| line.trim_start().starts_with(start))
        };
        for number in 1..=text.lines().filter(is_test).count().max(1) {
            let (status, error) =
                if fastrand::u32(..10) > 0 { (Status::Passed, "") } else { (Status::Failed, "[SIMULATED] failure") };
            let result = TestResult {
                file: file.clone(),
                name: format!("[SIMULATED] test {number}"),
                status,
                error: error.into(),
                duration: fastrand::u32(1..200).into(),
                ..TestResult::default()
            };
            tell(&Event::TestFinished(&result));
            report.tests.push(result);
        }
        report.coverage.files.insert(
            file.clone(),
            (1..=text.lines().count() as u32).map(|line| (line, u64::from(fastrand::u32(..10) < 8))).collect(),
        );
    }
    Ending::Complete
}
