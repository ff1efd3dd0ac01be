//! The project's modules that the source can load, as far as their text shows.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::experiment::{ScriptImports, imports_in};
use crate::project::Project;
use crate::syntax::ImportKind;

#[derive(Default)]
pub struct ModuleGraph {
    /// For each module, the project path behind each of its specifiers.
    pub imports: BTreeMap<String, BTreeMap<String, String>>,
    /// Each importer and specifier of an `import()` whose file is missing or ignored.
    pub missing: Vec<(String, String)>,
    /// Whether any of them names a function that changes files.
    pub writes_files: bool,
}

impl ModuleGraph {
    pub fn of(project: &Project, source: &str, hidden: &[PathBuf]) -> Self {
        static WRITING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\b(writeFile|appendFile|createWriteStream|unlink|rm|rename|truncate|(write|output)(File|Json|JSON))(Sync)?\b").expect("valid")
        });
        let resolver = ScriptImports::new(project);
        let is_visible = |found: &String| !hidden.iter().any(|ignored| project.root().join(found).starts_with(ignored));
        let (mut graph, mut waiting) = (Self::default(), vec![source.to_owned()]);
        while let Some(path) = waiting.pop() {
            let Some((text, language)) = resolver.read(&path).filter(|_| !graph.imports.contains_key(&path)) else {
                continue;
            };
            graph.writes_files |= WRITING.is_match(&text);
            let mut own = BTreeMap::new();
            for import in imports_in(&text, language).into_iter().filter(|import| import.kind != ImportKind::TypeOnly) {
                let specifier = import.module.to_string();
                match resolver.resolve(&path, &specifier).filter(is_visible) {
                    Some(library) if library.starts_with('/') => {}
                    Some(found) => _ = own.insert(specifier, found),
                    None if import.kind == ImportKind::Dynamic && specifier.starts_with('.') => {
                        graph.missing.push((path.clone(), specifier));
                    }
                    None => {}
                }
            }
            waiting.extend(own.values().cloned());
            graph.imports.insert(path, own);
        }
        graph
    }
}
