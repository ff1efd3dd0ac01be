//! The engine alone, against a probe that plays the code under test in Rust.

use std::sync::Arc;

use super::{Engine, Measured, Outcome, uncovered};
use crate::error::Result;
use crate::experiment::InstrumentedFile;
use crate::generate::api::{Api, Function, Param, Type};
use crate::generate::case::Case;
use crate::generate::input::{Kind, Patch, PatchUse, Vocabulary, Words};
use crate::generate::options::GenerateOptions;
use crate::generate::plan::Check;
use crate::generate::probe::{Probe, Purpose, Run};
use crate::generate::report::{Attempt, AttemptKind, Report, StepReport};
use crate::generate::runtime::LoadedModule;
use crate::generate::secrets::Secrets;
use crate::generate::source::Source;
use crate::generate::timing::Stopwatch;
use crate::generate::tuning::Percent;
use crate::generate::value::{Name, Value};
use crate::graph::Effect;
use crate::index::{Context, OutsideCall};
use crate::language::Language;
use crate::syntax::instrument::PointKind;

/// The text gives the engine its points, comparison and mutants. Each test says what the code really does.
const TEXT: &str = "def fee(total):\n    if total == LIMIT:\n        return FREE\n    return USUAL\n";

static VOCABULARY: Vocabulary = Vocabulary {
    kinds: &[(Kind::Int, ""), (Kind::Text, ""), (Kind::Null, "")],
    nothing: Value::Null,
    dictionary: Kind::Map,
    whole_numbers: Percent(50),
    errors_with_fields: None,
    nothing_means_default: false,
    copies_hide_uses: false,
    file_mocks: PatchUse::Optional,
    documented_code: |_| String::new(),
    words: Words { raises: "fails", null: "nothing", a_list: "a list", a_map: "a map", unreachable: "it is hidden" },
    builtins: "",
    libraries: "",
    instances: &[],
    tables: &[],
    replies: &[],
    error: "Error",
    speed: 0.2,
};

struct Module(Api);

impl LoadedModule for Module {
    fn api(&self) -> &Api {
        &self.0
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn patch_target(&self, _: &OutsideCall) -> Option<String> {
        None
    }

    fn own_target(&self, _: &str) -> Option<String> {
        None
    }

    fn stand_in(&self, _: &str, _: &str) -> Type {
        Type::Callable(Arc::new(Type::Null))
    }

    fn variables(&self) -> Vec<Patch> {
        Vec::new()
    }

    fn spell(&self, case: &Case) -> String {
        format!("fee({})", self.spell_value(&case.last_step().arguments[0].value))
    }

    fn spell_value(&self, value: &Value) -> String {
        value.as_number().map_or("?".into(), |number| number.to_string())
    }
}

/// What the scripted code knows of one run.
struct Call<'a> {
    total: i64,
    case: &'a Case,
    machine: usize,
}

/// Plays [`TEXT`]. `compared` gives what the condition compares with 73,019, and `finish` may change the report.
struct ScriptedProbe<'a> {
    source: &'a Source,
    compared: fn(i64) -> i64,
    finish: fn(&Call, &mut Report),
}

impl ScriptedProbe<'_> {
    fn report(&self, run: &Run, machine: usize) -> Report {
        let Some(&Value::Int(total)) = run.case.last_step().arguments.first().map(|argument| &argument.value) else {
            return Report { endless: true, ..Report::default() };
        };
        let (woven, compared) = (&self.source.woven, (self.compared)(total));
        let mutated_line = run.mutant.map(|mutant| woven.mutants[mutant as usize].line);
        let is_free = (compared == 73_019) != (mutated_line == Some(2));
        let last_line = if is_free { 3 } else { 4 };
        let points_at = |line, kinds: &[PointKind]| {
            let is_there =
                |at: &u32| woven.points[*at as usize].line == line && kinds.contains(&woven.points[*at as usize].kind);
            (0..woven.points.len() as u32).filter(is_there).collect::<Vec<_>>()
        };
        let branch = points_at(2, &[PointKind::Branch])[usize::from(!is_free)];
        let mut points =
            [points_at(2, &[PointKind::Statement]), vec![branch], points_at(last_line, &[PointKind::Return])].concat();
        points.sort_unstable();
        let is_reached = |mutant: &u32| [2, last_line].contains(&woven.mutants[*mutant as usize].line);
        let mut report = Report {
            steps: vec![StepReport::default(); run.case.steps.len()],
            last: points.last().copied().map_or(-1, i64::from),
            points,
            reached: (0..woven.mutants.len() as u32).filter(is_reached).collect(),
            hints: vec![(0, Value::Int(compared), Value::Int(73_019))],
            result: if mutated_line == Some(last_line) { Value::Null } else { Value::Int(if is_free { 0 } else { 5 }) },
            ..Report::default()
        };
        (self.finish)(&Call { total, case: run.case, machine }, &mut report);
        report
    }
}

impl Probe for ScriptedProbe<'_> {
    fn run(&mut self, runs: &[Run], _: Purpose) -> Result<Vec<Report>> {
        Ok(runs.iter().enumerate().map(|(at, run)| self.report(run, at % 2)).collect())
    }
}

fn search(seed: u64, compared: fn(i64) -> i64, finish: fn(&Call, &mut Report)) -> (Source, Outcome) {
    let file = InstrumentedFile::of("fees.py", Language::Python, TEXT.into(), &[]).unwrap();
    let source = Source { file, secrets: Secrets::default() };
    let params = vec![Param { name: "total".into(), declared: Type::Int, ..Param::default() }];
    let function = Function { name: Name::new("fees", "fee"), is_here: true, line: 1, params, ..Function::default() };
    let module = Module(Api { functions: vec![Arc::new(function)], ..Api::default() });
    let options = GenerateOptions { seed, explain: true, ..GenerateOptions::default() };
    let mut probe = ScriptedProbe { source: &source, compared, finish };
    let outcome = Engine::new(&source, &module, &mut probe, &options).run(&Context::default(), &mut Stopwatch::start());
    (source, outcome.unwrap())
}

/// Each test's argument and expected result, sorted.
fn pairs(tests: &[Measured]) -> Vec<(f64, f64)> {
    let pair = |Measured { test, .. }: &Measured| {
        let [Check::Equals(_, result), ..] = &test.checks[..] else { panic!("{:?}", test.checks) };
        (test.case.last_step().arguments[0].value.as_number().unwrap(), result.as_number().unwrap())
    };
    let mut pairs: Vec<_> = tests.iter().map(pair).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs
}

#[test]
fn a_comparison_leads_to_a_value_that_the_text_does_not_hold() {
    for seed in 0..10 {
        let (source, outcome) = search(seed, |total| total, |_, _| {});
        let found = pairs(&outcome.tests);
        assert!(matches!(found[..], [(small, 5.0), (73_019.0, 0.0)] if small.abs() < 100.0), "{seed}: {found:?}");
        assert_eq!(outcome.tests.iter().map(|test| test.kills.len()).sum::<usize>(), source.woven.mutants.len());
    }
}

#[test]
fn the_same_seed_runs_the_same_search() {
    let [first, second] = [(); 2].map(|()| search(7, |total| total + 19, |_, _| {}).1);
    assert_eq!((first.runs, pairs(&first.tests)), (second.runs, pairs(&second.tests)));
}

#[test]
fn a_result_that_differs_between_the_machines_is_not_asserted() {
    let (_, outcome) = search(0, |total| total, |call, report| report.result = Value::Int(call.machine as i64 + 10));
    let values = outcome.tests.iter().flat_map(|measured| &measured.test.checks).flat_map(Check::expected);
    assert_eq!(values.count(), 0);
}

#[test]
fn an_attempt_on_the_outside_world_is_patched() {
    let (_, outcome) = search(
        0,
        |total| total,
        |call, report| {
            let (name, patches) = ("socket.connect".into(), vec![Some("fees.fetch".into())]);
            let (effect, kind, path, holders) = (Effect::Network, AttemptKind::Call, String::new(), Vec::new());
            let attempt = Attempt { effect, name, kind, path, point: report.last, patches, holders };
            report.attempts.extend((!call.case.has_patch("fees.fetch")).then_some(attempt));
        },
    );
    assert_eq!(outcome.tests.len(), 2);
    assert!(outcome.tests.iter().all(|measured| measured.test.case.has_patch("fees.fetch")));
}

#[test]
fn an_input_that_ends_the_process_gets_no_test() {
    let (_, outcome) = search(0, |total| total, |call, report| report.died = call.total == 73_019);
    assert!(matches!(pairs(&outcome.tests)[..], [(_, 5.0)]));
}

#[test]
fn an_uncovered_branch_is_explained_by_its_closest_comparison() {
    let (source, outcome) = search(0, |total| total.clamp(0, 9), |_, _| {});
    let covered = outcome.tests.iter().flat_map(|test| test.points.clone()).collect();
    let [branch] = &uncovered(&source, outcome.approaches, &covered, &outcome.obstacles)[..] else { panic!() };
    assert_eq!((&*branch.id, branch.line, &*branch.condition), ("fees.py::fee", 2, "if total == LIMIT:"));
    assert_eq!(branch.reason, "the condition never came out this way; this input compares 9 with 73019");
}
