//! What the engine hands to a [`TestGenerator`]: cases with their checks, free of any language.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::report::{Mode, Recorded, Report, Reset};
use super::value::{Name, Value};
use crate::experiment::decoys::{Looks, VariableUse};
use crate::index::{KGDependencyContext, KGSimilarCodeContext};
use crate::project::Framework;

/// Turns a plan into the text of a test file.
pub trait TestGenerator {
    /// The framework that runs the file. aqe verifies the file under it, and drops the tests that fail.
    fn framework(&self) -> Framework;

    fn render(&self, plan: &Plan, dependencies: &KGDependencyContext, similar: &KGSimilarCodeContext) -> TestFile;
}

#[derive(Debug, Default, Clone)]
pub struct TestFile {
    pub code: String,
    /// For each test that the framework will collect, in the file's order, what it was made from.
    pub tests: Vec<Rendered>,
    /// For jest, vitest and mocha, the full title of each of those.
    pub titles: Vec<String>,
    pub assertions: usize,
    pub mocks: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rendered {
    /// By position in [`Plan::tests`].
    Test(usize),
    /// The check that a consumer's names still exist, by the consumer's path.
    Consumer(String),
}

#[derive(Debug, Default, Clone)]
pub struct Plan {
    /// The project paths of the file under test and of the test file.
    pub source: String,
    pub test_path: String,
    /// What [`Name::module`] holds for the file under test.
    pub module: String,
    /// The names that can be imported from it.
    pub names: Vec<String>,
    pub tests: Vec<Test>,
}

#[derive(Debug, Clone)]
pub struct Test {
    pub title: Title,
    pub case: Case,
    /// For each step, what to do with its result first.
    pub modes: Vec<Vec<Mode>>,
    pub checks: Vec<Check>,
    /// For each patch, whether it replaces a function whose signature a mock can copy.
    pub specs: Vec<bool>,
    pub needs: Needs,
    /// The file whose call this test repeats.
    pub consumer: Option<String>,
}

/// In words: `add`, `raises value error`, `count is below 1`.
#[derive(Debug, Default, Clone)]
pub struct Title {
    /// The dotted name of what is tested.
    pub subject: String,
    pub outcome: String,
    pub condition: String,
}

/// What a test must be shielded from, or must put back.
#[derive(Debug, Default, Clone)]
pub struct Needs {
    pub folder: bool,
    /// Whether it uses the system's temporary folder.
    pub temporary: bool,
    /// Whether it leaves file calls running that nobody awaits.
    pub pending_files: bool,
    /// Environment variables that it reads.
    pub variables: BTreeSet<String>,
    pub whole_environment: bool,
    pub random: bool,
    pub clock: bool,
    /// The module variables that it changes, as `module:name`.
    pub globals: BTreeMap<String, Reset>,
    /// The functions whose caches it fills, as `module:name`.
    pub caches: BTreeSet<String>,
    /// What it changes of the whole process, such as `decimal` or `signal:SIGINT`.
    pub process_state: BTreeSet<String>,
    /// The values from the time of import that it must set, since they may be the user's own.
    pub pins: BTreeSet<String>,
    /// The paths that it looks for, in its own folder, each with what it takes them for.
    pub looked: BTreeMap<String, String>,
    /// For scripts: the project paths that must be moved into its folder, and the functions that are called on them.
    pub moved_paths: BTreeSet<String>,
    pub moved_calls: BTreeSet<String>,
    /// For scripts: the project's modules that must be loaded after all that is arranged.
    pub reloaded: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Check {
    /// The last step raises this, with this message if there is one to rely on.
    Raises(Name, Option<String>),
    Equals(Subject, Value),
    /// The text has this part. The rest of it is a secret.
    Contains(Subject, String),
    IsInstance(Subject, Name),
    IsCallable(Subject),
    /// All calls of the mock at this position of [`Case::values`]. [`Value::Opaque`] stands for any argument.
    Calls(usize, Vec<Recorded>),
    CallCount(usize, usize),
    /// A stream's name, and all that was written to it.
    Output(String, String),
    Logs(Vec<Value>),
    Warns(Name),
    /// A path, and its text, true for a folder, [`Value::Opaque`] for any file, the mode 0o100 for an executable one, or null for nothing.
    File(String, Value),
    Variable(String, Value),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    pub root: Root,
    pub path: Vec<Access>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Root {
    Result(usize),
    /// By position in [`Case::values`].
    Value(usize),
    Global(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Access {
    Attribute(String),
    Item(Value),
    Length,
    AsText,
    AsList,
    AsSet,
    AsMap,
    /// The items in rising order, where their own order is by chance.
    Sorted,
}

impl Check {
    pub fn subject(&self) -> Option<&Subject> {
        match self {
            Self::Equals(subject, _)
            | Self::Contains(subject, _)
            | Self::IsInstance(subject, _)
            | Self::IsCallable(subject) => Some(subject),
            _ => None,
        }
    }

    pub fn expected(&self) -> Vec<&Value> {
        match self {
            Self::Equals(_, value) | Self::File(_, value) | Self::Variable(_, value) => vec![value],
            Self::Calls(_, calls) => calls
                .iter()
                .flat_map(|(positional, named)| positional.iter().chain(named.iter().map(|entry| &entry.1)))
                .collect(),
            Self::Logs(messages) => messages.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn refers_to_result(&self, step: usize) -> bool {
        self.subject().is_some_and(|checked| checked.root == Root::Result(step))
            || self.expected().iter().any(|wanted| wanted.any(&|wanted| *wanted == Value::Result(step)))
    }

    /// Whether it needs a name for the value at this position.
    pub fn refers_to(&self, position: usize) -> bool {
        matches!(self, Self::Calls(mock, _) | Self::CallCount(mock, _) if *mock == position)
            || self.subject().is_some_and(|checked| checked.root == Root::Value(position))
            || self.expected().iter().any(|value| value.any(&|part| *part == Value::Same(position)))
    }
}

impl Subject {
    pub fn of(root: Root) -> Self {
        Self { root, path: Vec::new() }
    }

    pub(crate) fn then(&self, access: Access) -> Self {
        Self { root: self.root.clone(), path: self.path.iter().cloned().chain([access]).collect() }
    }
}

impl Needs {
    pub(crate) fn of(report: &Report) -> Self {
        let read = report.variables.iter().map(|(name, _)| name);
        let variables = read.clone().chain(report.environment.iter().map(|(name, _)| name));
        Self {
            folder: report.used_folder || read.clone().any(|name| name == "HOME"),
            temporary: report.used_temporary,
            pending_files: report.pending_files,
            variables: variables.filter(|name| *name != "HOME").cloned().collect(),
            whole_environment: report.whole_environment,
            random: report.used_random,
            clock: report.used_clock,
            globals: report.resets.clone(),
            caches: report.caches.clone(),
            process_state: report.process_state.clone(),
            pins: report.pins.clone(),
            looked: report.looked.iter().cloned().collect(),
            moved_paths: report.moved_paths.clone(),
            moved_calls: report.moved_calls.clone(),
            reloaded: report.reloaded.clone(),
        }
    }

    /// A test's folder stands for both the checkout and the home folder.
    pub(crate) fn looks(&self) -> Looks {
        let in_both = |(path, role): (&String, &String)| {
            ["project", "home"].map(|place| (format!("{place}/{path}"), role.clone()))
        };
        Looks {
            paths: self.looked.iter().flat_map(in_both).collect(),
            variables: self.variables.iter().map(|name| (name.clone(), VariableUse::default())).collect(),
        }
    }

    pub(crate) fn and(mut self, other: &Self) -> Self {
        let other = other.clone();
        self.folder |= other.folder;
        self.temporary |= other.temporary;
        self.pending_files |= other.pending_files;
        self.whole_environment |= other.whole_environment;
        self.random |= other.random;
        self.clock |= other.clock;
        self.variables.extend(other.variables);
        for (name, reset) in other.globals {
            // One test may bind a variable anew while another changes its contents.
            let known = self.globals.entry(name).or_insert(Reset::Keep);
            if *known == Reset::Keep {
                *known = reset;
            }
        }
        self.caches.extend(other.caches);
        self.process_state.extend(other.process_state);
        self.pins.extend(other.pins);
        self.looked.extend(other.looked);
        self.moved_paths.extend(other.moved_paths);
        self.moved_calls.extend(other.moved_calls);
        self.reloaded.extend(other.reloaded);
        self
    }
}

impl Plan {
    /// What any of the tests needs.
    pub fn needs(&self) -> Needs {
        self.tests.iter().fold(Needs::default(), |all, test| all.and(&test.needs))
    }

    /// Each file outside the tests that imports names from the module, with those names.
    pub fn consumers<'d>(&self, dependencies: &'d KGDependencyContext) -> Vec<(&'d str, Vec<&'d str>)> {
        let product = dependencies.consumers.iter().filter(|consumer| !crate::language::is_test_code(&consumer.path));
        let named = product.map(|importer| {
            (
                importer.path.as_str(),
                importer.names.iter().filter(|name| self.names.contains(name)).map(String::as_str).collect::<Vec<_>>(),
            )
        });
        // A consumer whose names are all another's adds nothing.
        let mut kept: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut named: Vec<_> = named.collect();
        named.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
        for (path, names) in named {
            if names.iter().any(|name| kept.iter().all(|(_, known)| !known.contains(name))) {
                kept.push((path, names));
            }
        }
        kept.sort();
        kept
    }
}

impl Test {
    pub fn raises(&self) -> Option<(&Name, Option<&str>)> {
        self.checks.iter().find_map(|check| {
            if let Check::Raises(class, message) = check { Some((class, message.as_deref())) } else { None }
        })
    }
}
