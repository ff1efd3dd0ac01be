//! What a test of a symbol would mock, and what each mock must give back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::brief::{SHORT, shortened};
use super::dependencies::global_callee;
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
pub fn mocks(snapshot: &Snapshot, place: Place) -> Result<Vec<Mock>> {
    let (file, symbols) = (place.0 as usize, snapshot.with_inner(place)?);
    let (facts, links, spread) = (snapshot.facts(file)?, snapshot.links(file)?, snapshot.effects(&[file])?);
    let mut found: Vec<Mock> = Vec::new();
    for site in facts.calls.iter().filter(|site| symbols.contains(&(place.0, site.within))) {
        let written = facts.dotted(facts.call(site.expr).map_or(site.expr, |(callee, _)| callee)).unwrap_or_default();
        let holder = written
            .rsplit_once('.')
            .map(|(holder, _)| holder)
            .filter(|holder| holder.starts_with("this.") || holder.starts_with("self."));
        let edge = links.edges.iter().filter(|edge| edge.call == site.expr).min_by_key(|edge| edge.confidence);
        let own = edge
            .map(|edge| snapshot.place(links.target(edge)))
            .transpose()?
            .flatten()
            .filter(|own| !symbols.contains(own));
        let library = links.library.iter().find(|calls| calls.written == written && holder.is_some());
        let (target, effects) = match (links.outside.iter().find(|call| call.call == site.expr), own, library) {
            (Some(call), ..) => (call.name.to_string(), vec![call.effect]),
            (_, Some(own), _) => (snapshot.id(own)?, spread.of(own)),
            (.., Some(calls)) => (calls.name.to_string(), Vec::new()),
            _ => continue,
        };
        if (effects.is_empty() && holder.is_none()) || found.iter().any(|mock| mock.target == target) {
            continue;
        }
        let global =
            global_callee(&facts, site.expr).and_then(|written| patch_target(snapshot, file, &facts, &written));
        found.push(Mock {
            patch: global.or(holder.map(String::from)),
            call: shortened(&snapshot.excerpt(place.0, site.line, Excerpt::Call(&written)), SHORT / 2),
            returns: own.map(|own| results(snapshot, own)).transpose()?.unwrap_or_default(),
            reads: attributes_read(&facts, site.expr),
            effects,
            target,
        });
        if found.len() == MAX_MOCKS {
            break;
        }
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
    let head = snapshot.excerpt(place.0, entry.line, Excerpt::Head(entry.name()));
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
