//! What writing one test is like in every language: its variables, its set-up, and the subjects of its checks.

use std::collections::{BTreeMap, BTreeSet};

use super::case::{Case, Positions};
use super::code::{Code, Namer};
use super::plan::{Access, Check, Root, Subject};
use super::value::{Form, Value, Wrapper};
use crate::paths;

/// The test so far.
pub struct Scope<'t> {
    pub case: &'t Case,
    pub checks: &'t [Check],
    pub positions: Positions<'t>,
    pub lines: Vec<String>,
    /// The expressions that stand for values by position, and for results by step.
    pub values: BTreeMap<usize, String>,
    pub results: BTreeMap<usize, Code>,
    namer: Namer,
}

/// A language supplies the spelling, and gets the rest.
pub trait TestWriter<'t> {
    /// What stands between a name and the number that makes it unique.
    const NUMBER_SEPARATOR: &'static str;

    fn scope(&mut self) -> &mut Scope<'t>;
    /// The words as the name of a variable, if they make one.
    fn variable_name(words: &str) -> Option<String>;
    fn line(&mut self, code: Code);
    /// Binds a new variable to the code, which makes that value.
    fn declare(&mut self, name: &str, value: &Value, code: Code);

    fn make_folder(&mut self, path: &str, has_parent: bool);
    fn make_link(&mut self, path: &str, target: &Value);
    fn write_file(&mut self, path: &str, content: &Value);
    fn set_variable(&mut self, name: &str, value: &Value);

    /// A variable of the module under test.
    fn global(&mut self, name: &str) -> Code;
    /// A chance to loosen the type of a subject's root before it is entered.
    fn entered(&mut self, _: &Subject, root: Code) -> Code {
        root
    }
    fn access(&mut self, code: Code, access: &Access) -> Code;

    /// A name that the test does not have yet.
    fn variable(&mut self, wish: &str) -> String {
        let wish = Self::variable_name(wish).unwrap_or("value".into());
        let others = ["the", "other"].into_iter().filter_map(|word| Self::variable_name(&format!("{word} {wish}")));
        let wishes: Vec<String> = [wish.clone()].into_iter().chain(others).collect();
        self.scope().namer.pick(&wishes, Self::NUMBER_SEPARATOR)
    }

    /// Keeps the value at a position in a variable, by which checks can refer to it.
    fn keep(&mut self, position: usize, wish: &str, code: Code) -> Code {
        let (name, value) = (self.variable(wish), self.scope().positions.0[position]);
        self.declare(&name, value, code);
        self.scope().values.insert(position, name.clone());
        name.into()
    }

    /// Lays out the case's files, and sets its environment variables.
    fn arrange(&mut self) {
        let (case, mut folders) = (self.scope().case, BTreeSet::from([""]));
        for (path, content) in &case.files {
            let folder = if content.is_nothing() { path } else { paths::parent(path) };
            if !folders.contains(folder) {
                self.make_folder(folder, folders.contains(paths::parent(folder)));
                folders.extend(paths::ancestors(folder).chain([folder]));
            }
            match content {
                Value::Wrap(Wrapper::Path, target) => self.make_link(path, target),
                _ if content.is_nothing() => {}
                _ => self.write_file(path, content),
            }
        }
        case.variables.iter().for_each(|(name, value)| self.set_variable(name, value));
    }

    fn subject(&mut self, subject: &Subject) -> Code {
        let root = match &subject.root {
            Root::Result(step) => self.scope().result(*step),
            Root::Value(position) => self.scope().value(*position).into(),
            Root::Global(name) => self.global(name),
        };
        let root = self.entered(subject, root);
        subject.path.iter().fold(root, |code, access| self.access(code, access))
    }

    /// The variable for a step's result. `usual` names one that is neither built, given nor the last.
    fn result_variable(&mut self, at: usize, usual: &str) -> String {
        let case = self.scope().case;
        let step = &case.steps[at];
        match step.form {
            Form::New => self.variable(step.name.last().trim_start_matches("Concrete")),
            Form::Let if !step.arguments[0].name.is_empty() => self.variable(&step.arguments[0].name),
            _ if at + 1 == case.steps.len() => "result".into(),
            _ => self.variable(usual),
        }
    }
}

impl<'t> Scope<'t> {
    /// `namer` knows the names of the file, which the test's own must avoid.
    pub fn new(case: &'t Case, checks: &'t [Check], namer: Namer) -> Self {
        let (lines, values, results) = Default::default();
        Self { case, checks, positions: Positions(case.values()), lines, values, results, namer }
    }

    /// How often a step's result is needed. A later step counts twice, as that always takes a variable.
    pub fn uses_of(&self, step: usize) -> usize {
        self.checks.iter().filter(|check| check.refers_to_result(step)).count()
            + 2 * usize::from(self.case.uses_result(step))
    }

    pub fn is_checked(&self, position: usize) -> bool {
        self.checks.iter().any(|check| check.refers_to(position))
    }

    /// That of one of the case's own values, or of the one that an observed value is the same as.
    pub fn position_of(&self, value: &Value) -> Option<usize> {
        if let Value::Same(position) = value { Some(*position) } else { self.positions.of(value) }
    }

    /// The variable that holds the value already.
    pub fn kept(&self, value: &Value) -> Option<Code> {
        self.values.get(&self.position_of(value)?).map(Code::from)
    }

    pub fn value(&self, position: usize) -> String {
        self.values.get(&position).cloned().unwrap_or_default()
    }

    pub fn result(&self, step: usize) -> Code {
        self.results.get(&step).cloned().unwrap_or("result".into())
    }

    /// Each of its lines on one line, without its indent.
    pub fn flat_lines(&self) -> impl Iterator<Item = String> {
        self.lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
