//! What a test of a symbol would mock, and what each mock must give back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OutsideCall;
use super::brief::{SHORT, shortened};
use crate::error::Result;
use crate::graph::Effect;
use crate::index::Snapshot;
use crate::paths;
use crate::search::Place;
use crate::syntax::{Excerpt, Expr, ExprId, FileFacts};

const MAX_MOCKS: usize = 6;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Mock {
    /// An id in the project, or a library's dotted name.
    pub target: String,
    /// For Python what to give `patch`, for a script the module to mock, and else the member that holds the object.
    pub patch: Option<String>,
    pub effects: Vec<Effect>,
    /// As the symbol calls it.
    pub call: String,
    /// Of a target in the project: its declared result, or else its `return` statements.
    pub returns: Vec<String>,
    /// The attributes that the symbol reads from the result.
    pub reads: Vec<String>,
}

/// The calls that reach the outside world, and those of collaborators that the symbol's object holds.
pub fn mocks(snapshot: &Snapshot, place: Place, outside_calls: &[OutsideCall]) -> Result<Vec<Mock>> {
    let (file, symbols) = (place.0 as usize, snapshot.with_inner(place)?);
    let (facts, links) = (snapshot.facts(file)?, snapshot.links(file)?);
    let outside = links.outside.iter().map(|call| (call.from, call.line, call.call, None, call.name.to_string()));
    let inside = links.edges.iter().filter(|edge| links.target(edge).path != snapshot.path(file));
    let inside =
        inside.map(|edge| (edge.from, edge.line, edge.call, Some(links.target(edge)), links.target(edge).id()));
    let (mut found, mut seen) = (Vec::<Mock>::new(), Vec::new());
    for (_, line, call, own, target) in outside.chain(inside).filter(|call| symbols.contains(&(place.0, call.0))) {
        let written = facts.call(call).and_then(|(callee, _)| facts.dotted(callee)).unwrap_or_default();
        let holder = written
            .rsplit_once('.')
            .map(|(holder, _)| holder)
            .filter(|holder| holder.starts_with("this.") || holder.starts_with("self."));
        let known = outside_calls.iter().find(|known| known.target == target);
        let is_new = !seen.contains(&call) && found.iter().all(|mock| mock.target != target);
        if found.len() == MAX_MOCKS || !is_new || (known.is_none() && holder.is_none()) {
            continue;
        }
        seen.push(call);
        let global = known.and_then(|known| known.written.as_deref());
        let defined = own.map(|own| snapshot.place(own)).transpose()?.flatten();
        found.push(Mock {
            patch: global
                .and_then(|written| patch_target(snapshot, file, &facts, written))
                .or(holder.map(String::from)),
            effects: known.map(|known| known.effects.clone()).unwrap_or_default(),
            call: shortened(&snapshot.excerpt(place.0, line, Excerpt::Call(&written)), SHORT / 2),
            returns: defined.map(|defined| results(snapshot, defined)).transpose()?.unwrap_or_default(),
            reads: attributes_read(&facts, call),
            target,
        });
    }
    Ok(found)
}

fn patch_target(snapshot: &Snapshot, file: usize, facts: &FileFacts, written: &str) -> Option<String> {
    let path = snapshot.path(file);
    let Some(stem) = path.strip_suffix(".py") else {
        return facts.imported_as(written.split('.').next()?).map(|(module, _)| module.into());
    };
    let is_package = |folder: &&str| snapshot.catalog().position(&paths::join(folder, "__init__.py")).is_some();
    let root = paths::parent(paths::ancestors(path).filter(is_package).last().unwrap_or(path));
    let module = stem[root.len()..].trim_start_matches('/').trim_end_matches("/__init__").replace('/', ".");
    Some(format!("{module}.{written}"))
}

fn results(snapshot: &Snapshot, place: Place) -> Result<Vec<String>> {
    let (entry, text) = (snapshot.entry(place)?, snapshot.text(place.0 as usize));
    let head = snapshot.excerpt(place.0, entry.line, Excerpt::Head);
    if let Some((_, declared)) = head.rsplit_once(") ->").or_else(|| head.rsplit_once("):")) {
        let declared = declared.trim_end_matches("=>").trim().trim_end_matches([':', ';']);
        if !declared.is_empty() {
            return Ok(vec![shortened(declared, SHORT / 2)]);
        }
    }
    let body = text.lines().take(entry.end_line as usize).skip(entry.line as usize).map(str::trim);
    Ok(body.filter(|line| line.starts_with("return ")).take(3).map(|line| shortened(line, SHORT / 2)).collect())
}

fn attributes_read(facts: &FileFacts, call: ExprId) -> Vec<String> {
    let is_call = |expr: ExprId| expr == call || *facts.expr(expr) == Expr::Entered(call);
    let is_result = |expr: ExprId| match *facts.expr(expr) {
        Expr::Var(var) => facts.var(var).values.iter().any(|&value| is_call(value)),
        _ => is_call(expr),
    };
    let read = |expr: &Expr| {
        if let Expr::Attr(base, name) = *expr { is_result(base).then(|| facts.str(name).to_owned()) } else { None }
    };
    let names: std::collections::BTreeSet<String> = facts.exprs.iter().filter_map(read).collect();
    names.into_iter().take(8).collect()
}
