//! All routes of a project, and which of them each request reaches.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assembly::Assembly;
use super::declared::{ANY, HOLE, Handler, Piece, Request, Web};
use super::frameworks::FRAMEWORKS;
use super::matching::{Fit, Pattern, path_of};
use crate::graph::link::{Confidence, SymbolRef};
use crate::language::is_test_code;
use crate::paths;
use crate::syntax::{Name, SymbolId};

pub struct Route {
    pub route: String,
    /// Its name is whole, with the namespaces.
    pub handler: Handler,
    /// The file of the outermost router.
    pub application: usize,
    /// The file that adds it.
    pub declared_in: usize,
    pub(super) framework: usize,
    pub(super) pattern: OnceLock<Pattern>,
}

/// Code that asks for a route, or for its URL.
pub struct RequestEdge {
    pub file: usize,
    pub from: SymbolId,
    pub line: u32,
    /// Indexes [`RouteTable::routes`].
    pub route: usize,
    pub method: Option<Name>,
    pub confidence: Confidence,
    pub follows_redirects: bool,
}

pub struct RouteTable {
    /// Those of each application in the order in which it tries them.
    pub routes: Vec<Route>,
    /// The path of each file, and what it declares.
    pub(super) files: Vec<(String, Web)>,
    settings: FxHashMap<Name, Vec<(usize, String)>>,
}

impl RouteTable {
    pub fn new(files: Vec<(String, Web)>) -> Self {
        let mut settings: FxHashMap<Name, Vec<_>> = FxHashMap::default();
        for (file, (_, web)) in files.iter().enumerate() {
            web.settings
                .iter()
                .for_each(|(name, text)| settings.entry(name.clone()).or_default().push((file, text.clone())));
        }
        let table = Self { routes: Vec::new(), files, settings };
        Self { routes: Assembly::routes_of(&table), ..table }
    }

    /// The requests that reach one of the `wanted` routes.
    pub fn requests_to(&self, wanted: impl Fn(&Route) -> bool) -> Vec<RequestEdge> {
        let wanted: Vec<bool> = self.routes.iter().map(wanted).collect();
        let mut edges = Vec::new();
        if !wanted.contains(&true) {
            return edges;
        }
        for (file, (path, web)) in self.files.iter().enumerate().filter(|(_, (_, web))| !web.requests.is_empty()) {
            let candidates = self.routes_known_to(path);
            let sought: Vec<usize> = candidates.iter().copied().filter(|&route| wanted[route]).collect();
            for request in &web.requests {
                if sought.len() < candidates.len() && self.fits(file, request, &sought).is_empty() {
                    continue;
                }
                let reached = self.reached(file, request, &candidates);
                let is_one = reached.iter().all(|&(route, fit)| {
                    fit > Fit::Far && self.routes[route].handler.symbol == self.routes[reached[0].0].handler.symbol
                });
                edges.extend(reached.iter().filter(|(route, _)| wanted[*route]).map(|&(route, _)| RequestEdge {
                    file,
                    from: request.from,
                    line: request.line,
                    route,
                    method: request.method.clone(),
                    confidence: if is_one { Confidence::Exact } else { Confidence::Inferred },
                    follows_redirects: request.follows_redirects,
                }));
            }
        }
        edges
    }

    pub fn makes_requests(&self, file: usize, symbol: SymbolId) -> bool {
        self.files[file].1.requests.iter().any(|request| request.from == symbol)
    }

    /// An application that a test sets up serves the tests beside it.
    fn routes_known_to(&self, path: &str) -> Vec<usize> {
        let mut known = Vec::new();
        let mut start = 0;
        for routes in self.routes.chunk_by(|a, b| a.application == b.application) {
            let application = self.files[routes[0].application].0.as_str();
            let is_near = paths::is_within(path, paths::parent(application))
                || paths::is_within(application, paths::parent(path));
            if !is_test_code(application) || (is_near && is_test_code(path)) {
                known.extend(start..start + routes.len());
            }
            start += routes.len();
        }
        known
    }

    fn fits(&self, file: usize, request: &Request, candidates: &[usize]) -> Vec<(usize, Fit)> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let url = path_of(&self.spelled(&request.address, file));
        let url: Option<Vec<&str>> = url.as_ref().map(|url| url.split('/').collect());
        let fit = |route: &Route| match &request.address[0] {
            // Flask takes a name with a leading dot for one of the current blueprint.
            Piece::Route(name) if name.starts_with('.') => {
                route.handler.name.ends_with(name.as_str()).then_some(Fit::Likely)
            }
            Piece::Route(name) => (route.handler.name == name).then_some(Fit::Likely),
            _ => route.pattern.get_or_init(|| Pattern::of(&route.route)).fit(url.as_ref()?),
        };
        candidates.iter().filter_map(|&at| Some((at, fit(&self.routes[at])?))).collect()
    }

    /// The best fits, in the nearest application that has any.
    fn reached(&self, file: usize, request: &Request, candidates: &[usize]) -> Vec<(usize, Fit)> {
        let mut found = self.fits(file, request, candidates);
        let allows = |&(at, _): &(usize, Fit)| self.routes[at].allows(request.method.as_deref());
        let takes_any = |&(at, _): &(usize, Fit)| FRAMEWORKS[self.routes[at].framework].picks_by_path_alone();
        if found.iter().any(allows) {
            found.retain(allows)
        } else {
            found.retain(takes_any)
        }
        let rank = |&(at, fit): &(usize, Fit)| (fit > Fit::Far, self.closeness(file, self.routes[at].application));
        let best = found.iter().map(rank).max();
        found.retain(|fit| Some(rank(fit)) == best);
        let mut settled = FxHashSet::default();
        found.retain(|&(at, fit)| {
            let application = self.routes[at].application;
            !settled.contains(&application) && (fit < Fit::Certain || settled.insert(application))
        });
        found
    }

    /// How many steps of their paths two files share.
    pub(super) fn closeness(&self, file: usize, other: usize) -> usize {
        let [own, theirs] = [file, other].map(|file| self.files[file].0.split('/'));
        own.zip(theirs).take_while(|(own, theirs)| own == theirs).count()
    }

    /// A setting has the value that the nearest file gives it.
    pub(super) fn spelled(&self, template: &[Piece], file: usize) -> String {
        let setting =
            |name| self.settings.get(name)?.iter().rev().max_by_key(|(other, _)| self.closeness(file, *other));
        let text = |piece| match piece {
            &Piece::Text(ref text) => text.clone(),
            Piece::Setting(name) => setting(name).map_or(HOLE.into(), |(_, text)| text.clone()),
            _ => HOLE.into(),
        };
        template.iter().map(text).collect()
    }
}

impl Route {
    /// The handler, and for a class the method of it that answers.
    pub fn answering(&self, method: Option<&str>) -> impl Iterator<Item = &SymbolRef> {
        let method = method.map(|method| if method == "HEAD" { "GET" } else { method });
        let action = self.handler.actions.iter().find(|(known, _)| Some(known.as_str()) == method);
        [&self.handler.symbol].into_iter().chain(action.map(|(_, action)| action))
    }

    pub fn symbols(&self) -> impl Iterator<Item = &SymbolRef> {
        [&self.handler.symbol].into_iter().chain(self.handler.actions.iter().map(|(_, action)| action))
    }

    fn allows(&self, method: Option<&str>) -> bool {
        let takes = |known: &Name, method| known == ANY || known == method || (known == "GET" && method == "HEAD");
        method.is_none_or(|method| self.handler.methods.iter().any(|known| takes(known, method)))
    }
}
