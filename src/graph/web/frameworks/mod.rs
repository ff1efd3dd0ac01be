//! How each web framework declares its routes.

mod django;
mod django_rest;
mod express;
mod fastapi;
mod flask;
mod nest;

use super::declared::{Handler, Router, Site};
use super::scan::{At, Call, Found, Scan};
use crate::syntax::FileFacts;

pub const FRAMEWORKS: [&dyn Framework; 6] =
    [&django::Django, &django_rest::DjangoRest, &flask::Flask, &fastapi::FastApi, &express::Express, &nest::Nest];
pub const VERBS: [&str; 7] = ["get", "post", "put", "patch", "delete", "head", "options"];

pub trait Framework: Sync {
    /// The packages that offer its routers, and the names of their classes. An empty name is the package itself.
    fn router_classes(&self) -> (&[&str], &[&str]) {
        (&[], &[])
    }

    /// The methods of a router that add routes, beside those that are named after an HTTP method.
    fn methods(&self) -> &[&str] {
        &[]
    }

    /// Whether a parameter of this name, which has no type, is one of its routers.
    fn takes_parameter(&self, _: &FileFacts, _name: &str, _is_python: bool) -> bool {
        false
    }

    /// Fills in what the constructor says of a router.
    fn router_made(&self, _: &mut Scan, _: &mut Router, _constructor: At) {}

    fn router_called(&self, _: &mut Scan, _: &Found, _method: &str, _: Call) {}

    /// For routes that are not added by calls on a router. `index` is its own in [`FRAMEWORKS`].
    fn scan_file(&self, _: &mut Scan, _index: usize) {}

    fn join(&self, prefix: &str, path: &str) -> String {
        format!("{prefix}{path}")
    }

    /// The URLs under which a handler is served, given the application's own rules with their prefix spelled out.
    fn served_as(&self, route: String, _: &Handler, _site: Option<(&Site, &str)>) -> Vec<String> {
        vec![route]
    }

    /// Whether a request with a method that is not allowed still gets as far as the handler's decorators.
    fn picks_by_path_alone(&self) -> bool {
        false
    }

    fn is_router_class(&self, path: &str) -> bool {
        let (packages, classes) = self.router_classes();
        let (package, class) = path
            .split_once('.')
            .map_or((path, ""), |(package, rest)| (package, rest.rsplit('.').next().unwrap_or(rest)));
        packages.contains(&package) && classes.contains(&class) && !path.contains('(')
    }

    /// Goes by the last name of a call alone.
    fn may_make_router(&self, name: &str) -> bool {
        let (packages, classes) = self.router_classes();
        classes.contains(&name) || packages.contains(&name)
    }
}

fn imports_from(facts: &FileFacts, package: &str) -> bool {
    facts.imports.iter().any(|import| import.module.split('.').next() == Some(package))
}

/// Puts one slash between the two, and none at the end.
fn join_by_slash(prefix: &str, path: &str) -> String {
    let parts = [prefix, path].map(|part| part.trim_matches('/'));
    format!("/{}", parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
}
