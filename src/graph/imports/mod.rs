//! Which file an import names.

mod python;
mod script;

pub use python::is_standard_module;
pub use script::script_resolution;
use serde::{Deserialize, Serialize};

use super::layout::{FileId, Layout};
use crate::language::Language;
use crate::syntax::Import;

/// The settings files that steer resolution.
pub trait Configs: Send + Sync {
    /// Those that the walk found.
    fn listed(&self) -> &[String];
    /// The text of any file in the project, listed or not.
    fn read(&self, path: &str) -> Option<String>;
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    File(String),
    /// A Python namespace package.
    Folder(String),
    /// Outside the project, or missing.
    External,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resolved {
    pub module: Target,
    /// The file of `name` in `from module import name`, if it has one.
    pub submodule: Option<String>,
}

impl Resolved {
    /// The file that the import ties its importer to.
    pub fn file(&self) -> Option<&str> {
        match (&self.submodule, &self.module) {
            (Some(path), _) | (None, Target::File(path)) => Some(path),
            _ => None,
        }
    }
}

pub struct ImportResolver<'a> {
    layout: &'a Layout<'a>,
    python: python::Resolver<'a>,
    script: std::sync::OnceLock<script::Resolver>,
    configs: std::sync::Arc<dyn Configs>,
}

impl<'a> ImportResolver<'a> {
    pub fn new(layout: &'a Layout<'a>, configs: std::sync::Arc<dyn Configs>, python_roots: &[String]) -> Self {
        let python = python::Resolver::new(layout, &*configs, python_roots);
        Self { layout, python, script: std::sync::OnceLock::new(), configs }
    }

    pub fn resolve(&self, file: FileId, imports: &[Import], is_script: bool) -> Vec<Resolved> {
        let path = self.layout.path(file);
        if Language::of(path).is_some_and(Language::is_python) {
            return self.python.resolve(file, imports, is_script);
        }
        let resolve = |import: &Import| {
            let script = self.script.get_or_init(|| script::Resolver::new(self.layout, self.configs.clone()));
            let found = script.resolve(path, &import.module).filter(|found| self.layout.id(found).is_some());
            Resolved { module: found.map_or(Target::External, Target::File), submodule: None }
        };
        imports.iter().map(resolve).collect()
    }
}
