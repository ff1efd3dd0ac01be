//! Names that come from other files: imports and re-exports.

use super::{Inference, Question, Value, Values};
use crate::graph::imports::Target;
use crate::graph::layout::FileId;
use crate::graph::link_view::Sym;
use crate::language::is_component;
use crate::paths;
use crate::syntax::{Expr, ExprId, MODULE, PARENT_PACKAGE, WHOLE_EXPORT};

impl<'a> Inference<'a> {
    pub(super) fn imported_module(&mut self, file: FileId, index: u32) -> Value<'a> {
        let (import, resolved) = self.reader.import(file, index);
        let found = match &resolved.module {
            Target::File(path) => self.reader.layout.id(path).map(Value::Module),
            Target::Folder(path) => Some(Value::Folder(path)),
            Target::External if import.module.starts_with('.') => None,
            Target::External => Some(Value::external(import.module.trim_start_matches("node:"))),
        };
        found.unwrap_or(Value::Unknown)
    }

    pub(super) fn imported_name(&mut self, file: FileId, index: u32) -> Values<'a> {
        let name = self.reader.import(file, index).0.name.as_deref().unwrap_or_default();
        let module = self.imported_module(file, index);
        self.attr(&module, name)
    }

    pub(super) fn module_attr(&mut self, module: &Value<'a>, name: &'a str) -> Values<'a> {
        let (file, folder) = match *module {
            Value::Module(file) => (Some(file), self.reader.layout.path(file).strip_suffix("/__init__.py")),
            Value::Folder(folder) => (None, Some(folder)),
            _ => return Values::default(),
        };
        if name == PARENT_PACKAGE {
            let stem = folder.or(file.map(|file| self.reader.layout.path(file))).unwrap_or_default();
            return self.python_module(paths::parent(stem));
        }
        let exported = file.map(|file| self.export(file, name)).unwrap_or_default();
        match (file, folder) {
            (_, Some(folder)) if exported.clone().known().is_empty() => self.python_module(&paths::join(folder, name)),
            (Some(file), _) if name == "default" && is_component(self.reader.layout.path(file)) => {
                module.clone().into()
            }
            // The default import of a CommonJS module is the module.
            (Some(_), _) if exported.is_empty() && name == "default" => module.clone().into(),
            _ => exported,
        }
    }

    fn python_module(&mut self, stem: &str) -> Values<'a> {
        let file =
            self.reader.file(&paths::join(stem, "__init__.py")).or_else(|| self.reader.file(&format!("{stem}.py")));
        let found = file.map(Value::Module).or_else(|| self.reader.folder(stem).map(Value::Folder));
        found.into_iter().collect()
    }

    /// What a module offers under `name`, itself or by way of others.
    pub fn export(&mut self, file: FileId, name: &'a str) -> Values<'a> {
        self.answer(Question::Export(file, name), |this| {
            if let Some(var) = this.reader.member(Sym { file, id: MODULE }, name) {
                return this.var(file, var);
            }
            let starred = this.starred(file, name);
            if this.is_python || !starred.is_empty() || matches!(name, WHOLE_EXPORT | "default") {
                return starred;
            }
            this.export(file, WHOLE_EXPORT).iter().map(|whole| this.attr(whole, name).known()).collect()
        })
    }

    /// The modules whose star import in `file` would bring `name`, the last one first.
    fn star_sources(&mut self, file: FileId, name: &str) -> Vec<FileId> {
        let mut sources = Vec::new();
        for &star in self.reader.module(file).star_imports.iter().rev() {
            for value in self.eval(file, star).iter() {
                let Value::Module(source) = *value else { continue };
                let is_public = match &self.reader.module(source).public_names {
                    Some(names) => names.iter().any(|public| public == name),
                    None if self.is_python => !name.starts_with('_'),
                    None => name != "default",
                };
                sources.extend(is_public.then_some(source));
            }
        }
        sources
    }

    fn starred(&mut self, file: FileId, name: &'a str) -> Values<'a> {
        let sources = self.star_sources(file, name).into_iter();
        sources
            .map(|source| self.module_attr(&Value::Module(source), name))
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    pub(super) fn free_name(&mut self, file: FileId, name: &'a str) -> Values<'a> {
        let found = match name {
            _ if self.is_python => self.starred(file, name),
            "exports" => Value::Module(file).into(),
            "this" | "module" => Value::Unknown.into(),
            _ => Values::default(),
        };
        if found.is_empty() { Value::external(name).into() } else { found }
    }

    /// Each module that an expression takes a name from, following re-exports to the end.
    pub fn trace_use(&mut self, file: FileId, expr: ExprId, used: &mut Vec<(FileId, &'a str)>) {
        let facts = self.reader.facts(file);
        let (modules, name): (Values, &str) = match *facts.expr(expr) {
            Expr::Imported(index) => (
                self.imported_module(file, index).into(),
                facts.imports[index as usize].name.as_deref().unwrap_or_default(),
            ),
            Expr::Attr(base, name) if matches!(facts.expr(base), Expr::Var(_) | Expr::Module(_) | Expr::Attr(..)) => {
                (self.eval(file, base), facts.str(name))
            }
            Expr::Free(name) if self.is_python && !facts.star_imports.is_empty() => {
                (self.star_sources(file, facts.str(name)).into_iter().map(Value::Module).collect(), facts.str(name))
            }
            _ => return,
        };
        for module in modules.iter() {
            if let Value::Module(module) = *module {
                self.trace_export(module, name, used);
            }
        }
    }

    fn trace_export(&mut self, file: FileId, name: &'a str, used: &mut Vec<(FileId, &'a str)>) {
        if used.contains(&(file, name)) || self.export(file, name).is_empty() {
            return;
        }
        used.push((file, name));
        match self.reader.member(Sym { file, id: MODULE }, name) {
            Some(var) => self.reader.var(file, var).values.iter().for_each(|&value| self.trace_use(file, value, used)),
            None => self.star_sources(file, name).into_iter().for_each(|source| self.trace_export(source, name, used)),
        }
    }
}
