//! The imports of a test file, collected as its code is spelled.

use std::collections::BTreeMap;

use super::file::STYLE;
use super::literal::string;
use super::{Endings, Setup};
use crate::generate::code::{Code, Namer, code};
use crate::generate::value::Name;
use crate::paths;
use crate::words::camel_case;

/// Stands for a module's default export, or for all of a CommonJS module.
pub const WHOLE: &str = "";
const RESERVED: &str = "arguments await break case catch class const continue debugger default delete do else enum eval export extends \
    false finally for function if implements import in instanceof interface let new null package private protected public return \
    static super switch this throw true try typeof undefined var void while with yield \
    afterEach assert beforeEach clock console describe expect exports fetch folder it jest module process require result sinon subject vi \
    exitCode keep loads moved ownPaths project realEnvironment realFolder redirect umask undo";

#[derive(Clone)]
pub struct Imports<'s> {
    setup: &'s Setup,
    test_path: &'s str,
    /// By specifier, each imported name and what it is called here.
    pub taken: BTreeMap<String, BTreeMap<String, String>>,
    pub namer: Namer,
}

impl<'s> Imports<'s> {
    pub fn new(setup: &'s Setup, test_path: &'s str) -> Self {
        let mut namer = Namer::default();
        namer.reserve(RESERVED.split_whitespace());
        Self { setup, test_path, taken: BTreeMap::new(), namer }
    }

    /// How the test file names a project path.
    pub fn specifier(&self, path: &str) -> String {
        let shared = paths::ancestors(self.test_path).enumerate().find(|(_, folder)| paths::is_within(path, folder));
        let (steps, shared) = shared.unwrap_or_default();
        let relative =
            if steps == 0 { "./".into() } else { "../".repeat(steps) } + path[shared.len()..].trim_start_matches('/');
        match relative.rsplit_once('.') {
            _ if self.setup.endings == Endings::Own => relative,
            Some((stem, "ts" | "tsx")) if self.setup.endings == Endings::Omitted => stem.into(),
            Some((stem, ending @ ("ts" | "tsx" | "mts" | "cts"))) => {
                format!("{stem}.{}", ending.trim_end_matches('x').replace('t', "j"))
            }
            _ => relative,
        }
    }

    /// How the test file names what the source calls `specifier`.
    pub fn like_the_source(&self, specifier: &str) -> String {
        self.setup.imports.get(specifier).map_or(specifier.into(), |path| self.specifier(path))
    }

    pub fn spell(&mut self, name: &Name) -> String {
        let (top, rest) = name.split();
        if name.module == "globalThis" {
            return name.path.clone();
        }
        let is_main = name.module == self.setup.source && top == self.setup.main;
        self.local(&self.specifier(&name.module), if is_main { WHOLE } else { top }, top) + rest
    }

    pub fn of(&mut self, specifier: &str, name: &str) -> String {
        self.local(specifier, name, name)
    }

    pub fn whole(&mut self, specifier: &str) -> String {
        let name = paths::file_name(specifier.trim_start_matches("node:"));
        self.local(specifier, WHOLE, &camel_case(name.split('.').next().unwrap_or(name)))
    }

    /// For a framework's own names, which nothing else takes.
    pub fn tool(&mut self, specifier: &str, name: &str, local: &str) -> String {
        self.taken.entry(specifier.into()).or_default().insert(name.into(), local.into());
        local.into()
    }

    fn local(&mut self, specifier: &str, name: &str, wish: &str) -> String {
        let names = self.taken.entry(specifier.into()).or_default();
        names.entry(name.into()).or_insert_with(|| self.namer.pick(&[wish.into(), format!("{wish}Export")], "")).clone()
    }

    /// What stands left of `=` to take the names from a loaded module. `default_key` says where the whole is.
    pub fn patterns(names: &BTreeMap<String, String>, default_key: Option<&str>, link: &str) -> Vec<Code> {
        let entry = |name: &str, local: &String| {
            if name == local { local.into() } else { Code::from(format!("{name}{link}{local}")) }
        };
        let keyed = names
            .iter()
            .filter_map(|(name, local)| Some(entry(if name == WHOLE { default_key? } else { name }, local)));
        let (keyed, whole): (Vec<Code>, _) = (keyed.collect(), names.get(WHOLE).filter(|_| default_key.is_none()));
        whole.map(Code::from).into_iter().chain((!keyed.is_empty()).then_some(Code::List("{ ", keyed, " }"))).collect()
    }

    pub fn statements(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let mut lines = Vec::new();
        for (specifier, names) in self.taken.iter().filter(|(specifier, _)| is_wanted(specifier)) {
            let specifier =
                if self.setup.is_jest_before([27, 1]) { specifier.trim_start_matches("node:") } else { specifier };
            if self.setup.has_imports {
                let patterns = Self::patterns(names, None, " as ")
                    .into_iter()
                    .flat_map(|pattern| [", ".into(), pattern])
                    .skip(1)
                    .collect();
                lines.push(
                    code!["import ", Code::Row(patterns), format!(" from {};", string(specifier))].lay_out(0, &STYLE),
                );
            } else {
                let patterns = Self::patterns(names, None, ": ").into_iter();
                lines.extend(patterns.map(|pattern| {
                    code!["const ", pattern, format!(" = require({});", string(specifier))].lay_out(0, &STYLE)
                }));
            }
        }
        lines
    }
}
