//! Which files a script's imports lead to on disk, with the libraries installed.

use std::path::Path;

use oxc_resolver::{ResolveOptions, Resolver, TsconfigDiscovery};

use crate::language::Language;
use crate::project::{Project, read_source};
use crate::syntax::{self, Import};

pub struct ScriptImports<'p> {
    project: &'p Project,
    resolver: Resolver,
}

impl<'p> ScriptImports<'p> {
    pub fn new(project: &'p Project) -> Self {
        let options = ResolveOptions {
            tsconfig: Some(TsconfigDiscovery::Auto),
            condition_names: ["node", "import", "default"].map(String::from).into(),
            main_fields: vec!["main".into()],
            builtin_modules: true,
            ..crate::graph::script_resolution()
        };
        Self { project, resolver: Resolver::new(options) }
    }

    pub fn resolve(&self, importer: &str, specifier: &str) -> Option<String> {
        let found = self.resolver.resolve_file(self.project.root().join(importer), specifier).ok()?.into_path_buf();
        let inside = found
            .strip_prefix(self.project.root())
            .ok()
            .and_then(Path::to_str)
            .filter(|inside| !inside.contains("node_modules/") && Language::of(inside).is_some());
        inside.or(found.to_str()).map(String::from)
    }

    /// A built package of the workspace has its types beside its code.
    fn resolve_types(&self, importer: &str, specifier: &str) -> Option<String> {
        let path = self.resolve(importer, specifier)?;
        let declarations =
            path.rsplit_once('.').map(|(stem, ending)| format!("{stem}.d.{}", ending.replace("js", "ts")));
        declarations.filter(|declaration| self.project.root().join(declaration).is_file()).or(Some(path))
    }

    pub fn read(&self, path: &str) -> Option<(String, Language)> {
        let language = Language::of(path).filter(|_| !path.starts_with('/'))?;
        Some((read_source(&self.project.root().join(path), language, u64::MAX).ok()?, language))
    }

    /// The texts of the TypeScript files that a file imports, and of those that these import.
    pub fn typed_neighbours(&self, path: &str) -> Vec<(String, Language)> {
        let (mut seen, mut found, mut at) = (vec![(path.to_owned(), 0)], Vec::new(), 0);
        while let Some((path, depth)) = seen.get(at).cloned().filter(|_| at < 60) {
            at += 1;
            let Some((text, language)) =
                self.read(&path).filter(|(_, language)| matches!(language, Language::TypeScript | Language::Tsx))
            else {
                continue;
            };
            for other in imports_in(&text, language)
                .iter()
                .filter(|_| depth < 2)
                .filter_map(|import| self.resolve_types(&path, &import.module))
            {
                seen.extend(seen.iter().all(|(known, _)| *known != other).then_some((other, depth + 1)));
            }
            found.extend((depth > 0).then_some((text, language)));
        }
        found
    }
}

pub fn imports_in(text: &str, language: Language) -> Vec<Import> {
    syntax::with_deep_stacks(|| syntax::extract(text, language)).unwrap_or_default().imports.to_vec()
}
