//! Generation for several files.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use super::options::GenerateOptions;
use super::pipeline::{Generated, context, generate_from};
use super::placement;
use crate::error::{Error, Result};
use crate::index::Index;
use crate::language::{Language, is_test_code};
use crate::progress::Progress;
use crate::project::{Project, read_text, write_whole};

/// The files that the project paths name. Of a folder, those that are neither tests nor settings.
/// With `gaps`, those of that many riskiest untested functions, and the functions' ids.
pub fn sources(index: &Index, scopes: &[String], gaps: Option<usize>) -> Result<(Vec<String>, Vec<String>)> {
    let Some(count) = gaps else { return Ok((files_in(index, scopes)?, Vec::new())) };
    let mut gaps = crate::assess::gaps(index, "", usize::MAX)?.results;
    gaps.retain(|gap| scopes.is_empty() || scopes.iter().any(|scope| crate::paths::is_within(&gap.path, scope)));
    gaps.retain(|gap| Language::of(&gap.path).is_some());
    let (paths, ids): (std::collections::BTreeSet<_>, Vec<_>) =
        gaps.into_iter().take(count).map(|gap| (gap.path, gap.id)).unzip();
    if ids.is_empty() {
        Err(Error::Input("there is no untested function there".into()))
    } else {
        Ok((Vec::from_iter(paths), ids))
    }
}

fn files_in(index: &Index, scopes: &[String]) -> Result<Vec<String>> {
    let (project, mut found) = (index.project(), Vec::new());
    let is_tooling = |path: &str| {
        let name = crate::paths::file_name(path);
        matches!(name, "setup.py" | "manage.py" | "__main__.py")
            || name.ends_with(".d.ts")
            || name.contains(".config.")
            || path.contains("/migrations/")
    };
    for scope in scopes {
        let within: Vec<String> = match project.root().join(scope).is_dir() {
            true => project
                .list()?
                .sources
                .into_iter()
                .map(|source| source.0)
                .filter(|candidate| {
                    crate::paths::is_within(candidate, scope)
                        && !is_test_code(candidate)
                        && !is_tooling(candidate)
                        && Language::of(candidate).is_some()
                })
                .collect(),
            false if Language::of(scope).is_none() => {
                return Err(Error::Input(format!(
                    "{scope} is not Python, JavaScript or TypeScript; name a source file"
                )));
            }
            false => vec![scope.clone()],
        };
        if within.is_empty() {
            return Err(Error::Input(format!("there is no Python, JavaScript or TypeScript to test in {scope}/")));
        }
        within.into_iter().for_each(|path| found.extend((!found.contains(&path)).then_some(path)));
    }
    if found.is_empty() { Err(Error::Input("name a file or folder".into())) } else { Ok(found) }
}

/// Works on several files at once, and hands over the results in the order of `sources`.
pub fn generate_all(
    index: &Index,
    sources: &[String],
    options: &GenerateOptions,
    progress: &dyn Progress,
    deliver: &mut dyn FnMut(&str, Result<Generated>),
) {
    // All contexts come first, so that none depends on which test files have been written by then.
    let contexts: Vec<_> = sources.iter().map(|path| context(index, path, options)).collect();
    let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
    progress.start("Generating", if sources.len() > 1 { sources.len() as u64 } else { 0 });
    std::thread::scope(|scope| {
        for sender in vec![sender; (crate::cores() / 2).max(2).min(sources.len())] {
            let (next, contexts) = (&next, &contexts);
            scope.spawn(move || {
                for at in
                    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&at| at < sources.len())
                {
                    let generated = contexts[at]
                        .as_ref()
                        .map_err(Error::clone)
                        .and_then(|context| generate_from(index, &sources[at], context, options, None));
                    progress.advance(1);
                    _ = sender.send((at, generated));
                }
            });
        }
        let (mut waiting, mut due) = (std::collections::BTreeMap::new(), 0);
        for (at, generated) in results {
            waiting.insert(at, generated);
            progress.pause(&mut || {
                while let Some(generated) = waiting.remove(&due) {
                    deliver(&sources[due], generated);
                    due += 1;
                }
            });
        }
    });
    progress.finish();
}

/// Writes the file to its place in the project, unless a person's work is there.
pub fn write(project: &Project, file: &Generated) -> Result<()> {
    let path = project.root().join(&file.path);
    if read_text(&path).is_ok_and(|text| !placement::is_ours(&text, &file.source)) {
        return Err(Error::Input(format!(
            "{} has appeared meanwhile; generate the tests for {} again",
            file.path, file.source
        )));
    }
    write_whole(&path, &placement::signed(&file.code, file.framework))
}
