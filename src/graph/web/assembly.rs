//! Follows routers from the outermost to their handlers, and joins the prefixes on the way.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::{Entry, Handler, MAX_STEPS, Mounted, Router, Site, Target};
use super::frameworks::FRAMEWORKS;
use super::table::{Route, RouteTable};
use crate::graph::link::SymbolRef;
use crate::language::is_test_code;
use crate::syntax::Name;

/// The routers of all files, and what leads to the one that is being gone through.
pub struct Assembly<'t> {
    table: &'t RouteTable,
    routers: FxHashMap<&'t SymbolRef, (usize, &'t Router)>,
    entries: FxHashMap<&'t SymbolRef, Vec<(usize, &'t Entry)>>,
    /// With their files, and their prefixes spelled out.
    sites: Vec<(usize, &'t Site, String)>,
    way: Vec<(usize, &'t Router)>,
    routes: Vec<Route>,
    /// Counted for each application alone, so that one cannot crowd out another.
    steps: usize,
}

impl<'t> Assembly<'t> {
    /// With the files whose routes are too many to go through.
    pub fn routes_of(table: &'t RouteTable) -> (Vec<Route>, Vec<usize>) {
        let (routers, entries, sites, way, routes) = Default::default();
        let mut assembly = Self { table, routers, entries, sites, way, routes, steps: 0 };
        let webs = || table.files.iter().map(|(_, web)| web).enumerate();
        for (file, web) in webs() {
            let site = web.site.as_ref().filter(|_| !is_test_code(&table.files[file].0));
            assembly.sites.extend(site.map(|site| (file, site, table.spelled(&site.prefix, file))));
            assembly.routers.extend(web.routers.iter().map(|router| (&router.id, (file, router))));
            web.entries.iter().for_each(|entry| assembly.entries.entry(&entry.router).or_default().push((file, entry)));
        }
        // A test that mounts a router does not take it from the product.
        let counts =
            |file: usize, router: &SymbolRef| is_test_code(&router.path) || !is_test_code(&table.files[file].0);
        let mut mounted: FxHashSet<&SymbolRef> = FxHashSet::default();
        for (file, web) in webs() {
            let inner =
                web.entries.iter().filter_map(|entry| assembly.mounted(file, entry)).map(|(_, router)| &router.id);
            mounted.extend(inner.chain(&web.absorbed).filter(|router| counts(file, router)));
        }
        let mut cut_short = Vec::new();
        for (file, web) in webs() {
            for router in web.routers.iter().filter(|router| router.stands_alone) {
                if mounted.insert(&router.id) {
                    assembly.add(file, router, &table.spelled(&router.prefix, file), &router.namespace);
                }
                cut_short
                    .extend((std::mem::take(&mut assembly.steps) > MAX_STEPS || web.is_cut_short()).then_some(file));
            }
        }
        (assembly.routes, cut_short)
    }

    fn mounted(&self, file: usize, entry: &Entry) -> Option<(usize, &'t Router)> {
        let Target::Mount(mount) = &entry.target else { return None };
        match &mount.router {
            Mounted::Router(id) => self.routers.get(id).copied(),
            Mounted::Module { name, variable } => {
                let wanted = name.replace('.', "/");
                let is_named = |path: &str| {
                    let stem = path.trim_end_matches(".py").trim_end_matches("/__init__");
                    stem.strip_suffix(&wanted).is_some_and(|root| root.is_empty() || root.ends_with('/'))
                };
                let named = self
                    .routers
                    .values()
                    .filter(|(_, router)| router.id.qualname == *variable && is_named(&router.id.path));
                named
                    .max_by_key(|(other, router)| {
                        (self.table.closeness(file, *other), std::cmp::Reverse((router.id.path.len(), *other)))
                    })
                    .copied()
            }
        }
    }

    fn add(&mut self, file: usize, router: &'t Router, prefix: &str, namespace: &str) {
        if self.steps > MAX_STEPS || self.way.iter().any(|(_, outer)| outer.id == router.id) {
            return;
        }
        self.way.push((file, router));
        let (table, framework) = (self.table, FRAMEWORKS[router.framework]);
        for (declared_in, entry) in self.entries.get(&router.id).cloned().unwrap_or_default() {
            self.steps += 1;
            // What a test adds to the product's application is gone after that test.
            if is_test_code(&table.files[declared_in].0) && !is_test_code(&table.files[self.way[0].0].0) {
                continue;
            }
            let path = framework.join(prefix, &table.spelled(&entry.path, declared_in));
            match (&entry.target, self.mounted(declared_in, entry)) {
                (Target::Handler(handler), _) => self.add_route(path, handler.clone(), namespace, declared_in),
                (Target::Mount(mount), Some((inner_file, inner))) => {
                    let own =
                        if mount.replaces_prefix { String::new() } else { table.spelled(&inner.prefix, inner_file) };
                    let namespace = format!("{namespace}{}", mount.namespace.as_ref().unwrap_or(&inner.namespace));
                    self.add(inner_file, inner, &framework.join(&path, &own), &namespace);
                }
                _ => {}
            }
        }
        self.way.pop();
    }

    fn add_route(&mut self, path: String, mut handler: Handler, namespace: &str, declared_in: usize) {
        let (table, (application, outermost)) = (self.table, self.way[0]);
        if !handler.name.is_empty() {
            handler.name = format!("{namespace}{}", handler.name).into();
        }
        if let Some((_, router)) =
            self.way.iter().rev().find(|(_, router)| handler.versions.is_empty() && !router.versions.is_empty())
        {
            handler.versions = router.versions.clone();
        }
        let site = self.sites.iter().max_by_key(|(file, ..)| table.closeness(declared_in, *file));
        let route = if path.starts_with('/') { path } else { format!("/{path}") };
        let (framework, site) = (outermost.framework, site.map(|(_, site, prefix)| (*site, prefix.as_str())));
        let (bare, maker) =
            (site.is_some().then(|| route.clone()), outermost.id.qualname.rsplit_once('.').map(|(owner, _)| owner));
        for route in FRAMEWORKS[framework].served_as(route, &handler, site) {
            self.routes.push(Route {
                route,
                bare: bare.clone(),
                maker: maker.map(Name::from),
                handler: handler.clone(),
                application,
                declared_in,
                framework,
            });
        }
    }
}
