//! The name under which Python imports a file.

use crate::error::{Error, Result};
use crate::generate::source::Source;
use crate::index::Context;
use crate::paths;
use crate::project::Project;

/// The folder from which the file is imported, and its dotted name from there.
pub fn module_name(project: &Project, source: &Source, context: &Context) -> Result<(String, String)> {
    let is_package = |folder: &&str| !folder.is_empty() && project.root().join(folder).join("__init__.py").is_file();
    let is_name =
        |part: &str| !part.starts_with(char::is_numeric) && part.chars().all(|c| c.is_alphanumeric() || c == '_');
    let folders: Vec<&str> = paths::ancestors(&source.path).collect();
    let name_from = |root: &str| dotted(&source.path, root);
    let plain = || folders.iter().filter(|folder| !is_package(folder) && name_from(folder).split('.').all(is_name));
    // Without `__init__.py` a folder may still be a package. The file's own imports tell.
    let is_implied = |root: &&&str| {
        let top = name_from(root).split('.').next().unwrap_or_default().to_owned();
        let is_ours = context.dependencies.imports.iter().any(|path| paths::is_within(path, &paths::join(root, &top)));
        source.facts.imports.iter().any(|import| {
            (is_ours && import.module.split('.').next() == Some(&top))
                || (import.module.starts_with('.') && name_from(root).contains('.'))
        })
    };
    let above_packages = folders.iter().rposition(is_package).map(|at| folders[at + 1]);
    let root = plain()
        .find(is_implied)
        .copied()
        .filter(|candidate| above_packages.is_none_or(|above| candidate.len() < above.len()))
        .or(above_packages)
        .unwrap_or(folders[0]);
    match name_from(root) {
        name if name.split('.').all(is_name) => Ok((root.into(), name)),
        name => Err(Error::Input(format!(
            "Python cannot import {} as `{name}`; rename it to letters, digits and underscores",
            source.path
        ))),
    }
}

pub fn dotted(path: &str, root: &str) -> String {
    path[root.len()..].trim_start_matches('/').trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
}
