//! `routes`: the URLs that the project serves, and the code that answers each.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Index, Snapshot};
use crate::error::{Error, Result};
use crate::graph;
use crate::language::is_test_code;
use crate::paths;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Routes {
    pub results: Vec<Route>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize, JsonSchema)]
pub struct Route {
    /// Whole, in the framework's own spelling. `…` stands for a part that only the running program knows.
    pub route: String,
    /// `ANY` where the handler takes them all.
    pub methods: Vec<String>,
    /// The handler. For a library's, or one without a name, the code that adds the route.
    pub id: String,
    pub path: String,
    pub line: u32,
}

impl Index {
    /// The routes that are added or answered in `scope`. Those of tests count only if it names test code.
    pub fn routes(&self, scope: &str) -> Result<Routes> {
        self.query(|snapshot| {
            snapshot.check_scope(scope)?;
            if let Some(&file) = snapshot.route_table()?.cut_short.first() {
                let path = snapshot.path(file);
                return Err(Error::Input(format!(
                    "{path} makes more than 200,000 routes; name it under index.exclude in aqe.toml"
                )));
            }
            let wants_tests = is_test_code(scope) || is_test_code(&paths::join(scope, "_"));
            let is_wanted = |route: &&graph::Route| {
                let files = [snapshot.path(route.declared_in), &route.handler.symbol.path];
                files.iter().any(|path| paths::is_within(path, scope))
                    && (wants_tests || !is_test_code(snapshot.path(route.application)))
            };
            let routes = snapshot.route_table()?.routes.iter().filter(is_wanted);
            let mut results = routes.map(|route| snapshot.described(route)).collect::<Result<Vec<_>>>()?;
            results.sort();
            results.dedup();
            Ok(Routes { results })
        })
    }
}

impl Snapshot<'_> {
    pub(super) fn described(&self, route: &graph::Route) -> Result<Route> {
        let handler = &route.handler;
        let defined = self.place(&handler.symbol)?.map(|place| self.entry(place)).transpose()?;
        Ok(Route {
            route: route.route.clone(),
            methods: handler.methods.iter().map(|method| method.to_string()).collect(),
            id: handler.symbol.id(),
            path: handler.symbol.path.clone(),
            line: handler.line.filter(|&line| line > 0).or(defined.map(|entry| entry.line)).unwrap_or(1),
        })
    }
}
