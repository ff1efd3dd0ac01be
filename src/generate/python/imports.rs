//! The imports of a test file, collected as its code is spelled.

use std::collections::{BTreeMap, BTreeSet};

use super::file::STYLE;
use super::literal::KEYWORDS;
use crate::generate::code::{Code, Namer};
use crate::generate::value::Name;

/// These read better with their module's name.
const WHOLE: [&str; 23] = [
    "numpy",
    "pandas",
    "csv",
    "gc",
    "locale",
    "signal",
    "socket",
    "sqlite3",
    "warnings",
    "asyncio",
    "copy",
    "django",
    "io",
    "json",
    "logging",
    "math",
    "os",
    "pytest",
    "random",
    "re",
    "subprocess",
    "sys",
    "argparse",
];
const HOOKS: [&str; 8] = [
    "setup",
    "teardown",
    "setup_module",
    "teardown_module",
    "setup_function",
    "teardown_function",
    "setUpModule",
    "tearDownModule",
];
const RESERVED: &str = "all any bool bytes callable dict filter float format \
    id input int isinstance iter len list map max min next object open print range repr set str sum tuple type \
    tmp_path monkeypatch capsys caplog request result isolated decimal flask_app own_modules OWN_MODULES NOT_LOADED";

#[derive(Default, Clone)]
pub struct Imports {
    whole: BTreeSet<String>,
    /// The local name for each module and name in it.
    taken: BTreeMap<(String, String), String>,
    pub helpers: BTreeSet<String>,
    pub namer: Namer,
}

impl Imports {
    pub fn new() -> Self {
        let mut imports = Self::default();
        imports.namer.reserve(KEYWORDS.split_whitespace().chain(RESERVED.split_whitespace()).chain(WHOLE));
        imports
    }

    pub fn spell(&mut self, name: &Name) -> String {
        let (top, rest) = name.split();
        match name.module.as_str() {
            "builtins" => name.path.clone(),
            "" => {
                self.helpers.insert(top.into());
                name.path.clone()
            }
            // Its classes read better without.
            "decimal" if top.ends_with("context") => {
                self.whole.insert("decimal".into());
                format!("decimal.{}", name.path)
            }
            module if WHOLE.contains(&module) => format!("{}.{}", self.module(module), name.path),
            module => {
                let key = (module.to_owned(), top.to_owned());
                // pytest would collect what is imported under a test's name, and call what has a hook's.
                let other = format!("{}_{top}", module.rsplit('.').next().unwrap_or(module));
                let wishes =
                    if top.to_lowercase().starts_with("test") || top.starts_with("pytest") || HOOKS.contains(&top) {
                        vec![format!("the_{top}")]
                    } else {
                        vec![top.into(), other]
                    };
                self.taken.entry(key).or_insert_with(|| self.namer.pick(&wishes, "_")).clone() + rest
            }
        }
    }

    pub fn of(&mut self, module: &str, path: &str) -> String {
        self.spell(&Name::new(module, path))
    }

    pub fn module(&mut self, module: &str) -> String {
        match module.rsplit_once('.') {
            Some((package, name)) => {
                let wishes = [format!("{}_module", name.trim_start_matches('_'))];
                self.taken.entry((package.into(), name.into())).or_insert_with(|| self.namer.pick(&wishes, "_")).clone()
            }
            None if WHOLE.contains(&module) => {
                self.whole.insert(module.into());
                module.into()
            }
            None => self
                .taken
                .entry((module.into(), String::new()))
                .or_insert_with(|| self.namer.pick(&[module.into(), format!("{module}_module")], "_"))
                .clone(),
        }
    }

    /// The statements for the modules that pass the test.
    pub fn lines(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let aliased =
            |name: &str, local: &str| if name == local { name.to_owned() } else { format!("{name} as {local}") };
        let mut lines: Vec<String> =
            self.whole.iter().filter(|module| is_wanted(module)).map(|module| format!("import {module}")).collect();
        let mut names: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for ((module, name), local) in self.taken.iter().filter(|((module, _), _)| is_wanted(module)) {
            if name.is_empty() {
                lines.push(format!("import {}", aliased(module, local)))
            } else {
                names.entry(module).or_default().push(aliased(name, local))
            }
        }
        for (module, mut names) in names {
            names.sort_by_key(|name| {
                (name.chars().any(char::is_lowercase), !name.starts_with(char::is_uppercase), name.to_lowercase())
            });
            let flat = format!("from {module} import {}", names.join(", "));
            let broken = || {
                format!(
                    "from {module} import (\n{})",
                    names.iter().map(|name| Code::from(format!("{name},\n")).lay_out(4, &STYLE)).collect::<String>()
                )
            };
            lines.push(if flat.len() <= STYLE.width { flat } else { broken() });
        }
        lines
    }
}
