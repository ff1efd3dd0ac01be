//! All routes of a project, and which of them each request reaches.

use std::cell::OnceCell;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assembly::Assembly;
use super::declared::{ANY, HOLE, Handler, Piece, Request, Web};
use super::frameworks::FRAMEWORKS;
use super::matching::{Fit, Patterns};
use crate::graph::link::{Confidence, SymbolRef};
use crate::language::is_test_code;
use crate::paths;
use crate::syntax::{Name, SymbolId};

pub struct Route {
    pub route: String,
    /// Without what the application puts before all routes. An application that a test makes lacks that.
    pub(super) bare: Option<String>,
    /// The function or class of `application` that makes the outermost router.
    pub maker: Option<Name>,
    /// Its name is whole, with the namespaces.
    pub handler: Handler,
    /// The file of the outermost router.
    pub application: usize,
    /// The file that adds it.
    pub declared_in: usize,
    pub(super) framework: usize,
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
    /// The files of which some routes are missing, since they have too many.
    pub cut_short: Vec<usize>,
    /// The path of each file, and what it declares.
    pub(super) files: Vec<(String, Web)>,
    settings: FxHashMap<Name, Vec<(usize, String)>>,
    requests: OnceLock<Vec<RequestEdge>>,
}

impl RouteTable {
    pub fn new(files: Vec<(String, Web)>) -> Self {
        let mut settings: FxHashMap<Name, Vec<_>> = FxHashMap::default();
        for (file, (_, web)) in files.iter().enumerate() {
            web.settings
                .iter()
                .for_each(|(name, text)| settings.entry(name.clone()).or_default().push((file, text.clone())));
        }
        let table = Self { routes: Vec::new(), cut_short: Vec::new(), files, settings, requests: OnceLock::new() };
        let (routes, cut_short) = Assembly::routes_of(&table);
        Self { routes, cut_short, ..table }
    }

    /// The requests that reach one of the `wanted` routes.
    pub fn requests_to(&self, wanted: impl Fn(&Route) -> bool) -> impl Iterator<Item = &RequestEdge> {
        let wanted: Vec<bool> = self.routes.iter().map(wanted).collect();
        let requests = if wanted.contains(&true) { self.requests() } else { &[] };
        requests.iter().filter(move |request| wanted[request.route])
    }

    /// Each request with each route that it reaches.
    fn requests(&self) -> &[RequestEdge] {
        self.requests.get_or_init(|| {
            let patterns = Patterns::of(self.routes.iter().map(|route| route.route.as_str()));
            let bare = OnceCell::new();
            let bare = || {
                bare.get_or_init(|| {
                    Patterns::of(self.routes.iter().map(|route| route.bare.as_deref().unwrap_or(&route.route)))
                })
            };
            let has_bare = self.routes.iter().any(|route| route.bare.is_some());
            let mut named: FxHashMap<&str, Vec<(usize, Fit)>> = FxHashMap::default();
            for (at, name) in self.routes.iter().map(|route| route.handler.name.as_str()).enumerate() {
                // Flask takes a name with a leading dot for one of the current blueprint.
                let spellings = [name].into_iter().chain(name.rfind('.').map(|dot| &name[dot..]));
                spellings.for_each(|name| named.entry(name).or_default().push((at, Fit::Likely)));
            }
            let all = self
                .files
                .iter()
                .enumerate()
                .flat_map(|(file, (_, web))| web.requests.iter().map(move |request| (file, request)));
            let edges = all.flat_map(|(file, request)| {
                let fits = match &request.address[0] {
                    Piece::Route(name) => named.get(name.as_str()).cloned().unwrap_or_default(),
                    _ => {
                        let url = self.spelled(&request.address, file);
                        let fits = patterns.fits(&url);
                        if fits.is_empty() && has_bare { bare().fits(&url) } else { fits }
                    }
                };
                self.edges(file, request, self.best(file, request, fits))
            });
            edges.collect()
        })
    }

    pub fn makes_requests(&self, file: usize, symbol: SymbolId) -> bool {
        self.files[file].1.requests.iter().any(|request| request.from == symbol)
    }

    fn edges(&self, file: usize, request: &Request, reached: Vec<(usize, Fit)>) -> Vec<RequestEdge> {
        let handler = |route: usize| &self.routes[route].handler.symbol;
        let is_one = reached.iter().all(|&(route, fit)| fit > Fit::Far && handler(route) == handler(reached[0].0));
        let edge = |(route, _)| RequestEdge {
            file,
            from: request.from,
            line: request.line,
            route,
            method: request.method.clone(),
            confidence: if is_one { Confidence::Exact } else { Confidence::Inferred },
            follows_redirects: request.follows_redirects,
        };
        reached.into_iter().map(edge).collect()
    }

    /// The best fits, in the nearest application that has any.
    fn best(&self, file: usize, request: &Request, mut fits: Vec<(usize, Fit)>) -> Vec<(usize, Fit)> {
        fits.retain(|&(at, _)| self.serves(self.routes[at].application, file));
        let allows = |&(at, _): &(usize, Fit)| self.routes[at].allows(request.method.as_deref());
        let takes_any = |&(at, _): &(usize, Fit)| FRAMEWORKS[self.routes[at].framework].picks_by_path_alone();
        if fits.iter().any(allows) {
            fits.retain(allows)
        } else {
            fits.retain(takes_any)
        }
        let rank = |&(at, fit): &(usize, Fit)| (fit > Fit::Far, self.closeness(file, self.routes[at].application));
        let best = fits.iter().map(rank).max();
        fits.retain(|fit| Some(rank(fit)) == best);
        // An application tries no route after one that is certain.
        let mut settled = FxHashSet::default();
        fits.retain(|&(at, fit)| {
            let application = self.routes[at].application;
            !settled.contains(&application) && (fit < Fit::Certain || settled.insert(application))
        });
        fits
    }

    /// An application that a test sets up serves only the tests beside it.
    fn serves(&self, application: usize, file: usize) -> bool {
        let [application, path] = [application, file].map(|file| self.files[file].0.as_str());
        let is_near =
            paths::is_within(path, paths::parent(application)) || paths::is_within(application, paths::parent(path));
        !is_test_code(application) || (is_near && is_test_code(path))
    }

    /// How many steps of their paths two files share.
    pub(super) fn closeness(&self, file: usize, other: usize) -> usize {
        let [own, theirs] = [file, other].map(|file| self.files[file].0.split('/'));
        own.zip(theirs).take_while(|(own, theirs)| own == theirs).count()
    }

    /// A setting has the value that the nearest file gives it.
    pub(super) fn spelled(&self, template: &[Piece], file: usize) -> String {
        let setting =
            |name: &Name| self.settings.get(name)?.iter().rev().max_by_key(|(other, _)| self.closeness(file, *other));
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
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
