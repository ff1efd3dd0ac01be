//! The copy of the project in which a probe runs: the source is instrumented, and no file has its secrets.

use rayon::prelude::*;
use serde_json::json;

use super::graph::ModuleGraph;
use crate::error::Result;
use crate::experiment::unchecked_script;
use crate::experiment::workspace::Workspace;
use crate::generate::source::Source;
use crate::language::Language;
use crate::paths;
use crate::project::read_text;

/// A set-up file may load the source before the probe is there.
const IDLE_COUNTERS: &str =
    r#"for (const hook of "sbnlrm") globalThis["_aqe_" + hook] = globalThis["_aqe_" + hook] || ((_, value) => value);"#;

/// Gives the project paths of the stubs that stand for missing modules.
pub fn lay(
    workspace: &Workspace,
    twin: &str,
    source: &Source,
    graph: &ModuleGraph,
    lane: usize,
) -> Result<Vec<String>> {
    let rewrite = |path: &String| {
        let is_script = Language::of(path).is_some_and(|language| !language.is_python()) && !path.contains(".d.");
        let is_changed = is_script || source.secrets.is_in_file(path);
        let Some(Ok(text)) = is_changed.then(|| read_text(&workspace.root.join(path))) else { return Ok(()) };
        let text = match is_script {
            true if *path == source.path => with_notice(path, &unchecked_script(&source.woven.text, IDLE_COUNTERS)),
            true => with_notice(path, &unchecked_script(&text, "")),
            false => text,
        };
        workspace.write(&format!("{twin}/{path}"), &source.secrets.masked_for(lane, &text)).map(drop)
    };
    let mut files = workspace.copy(twin)?;
    files.extend((!files.contains(&source.path)).then(|| source.path.clone()));
    files.par_iter().try_for_each(rewrite)?;
    let mut stubs = Vec::new();
    for (importer, specifier) in &graph.missing {
        let Some(path) = paths::resolve(paths::parent(importer), specifier) else { continue };
        let (path, told) =
            (if Language::of(&path).is_some() { path } else { path + ".js" }, json!([importer, specifier]));
        let code = format!(
            "_aqe_absent(...{told});\nthrow new Error({});\n",
            json!(format!("Cannot find module '{specifier}'"))
        );
        stubs.extend(workspace.write(&format!("{twin}/{path}"), &code).is_ok().then_some(path));
    }
    Ok(stubs)
}

/// No framework can be asked which modules it has loaded, so each tells `modules.cjs` itself.
fn with_notice(path: &str, code: &str) -> String {
    let path = json!(path);
    format!("{code}\n;typeof _aqe_ran === \"function\" && _aqe_ran({path}, typeof module === \"object\" && module);\n")
}
