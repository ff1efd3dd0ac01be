//! Express: `router.get(path, ...handlers)`, `router.route(path).get(...)` and `app.use(prefix, router)`.

use super::{Framework, VERBS, join_by_slash};
use crate::graph::web::declared::{ANY, Mount, Piece, Target, Template};
use crate::graph::web::scan::{At, Call, Found, Scan, View, chain};
use crate::syntax::FileFacts;

pub struct Express;

impl Framework for Express {
    fn router_classes(&self) -> (&[&str], &[&str]) {
        (&["express", "express-promise-router"], &["", "Router", "Express", "Application", "IRouter"])
    }

    fn methods(&self) -> &[&str] {
        &["use", "all"]
    }

    fn takes_parameter(&self, _: &FileFacts, name: &str, is_python: bool) -> bool {
        !is_python && matches!(name, "app" | "router")
    }

    fn router_called(&self, scan: &mut Scan, router: &Found, method: &str, call: Call) {
        let arguments = scan.positional(call.at);
        if method == "use" {
            return mount(scan, router, &arguments);
        }
        let facts = scan.facts(call.at.file);
        let is_route = |&link: &_| facts.method_call(link).is_some_and(|(_, method)| method == "route");
        let (path, handlers) = match chain(facts, call.at.expr).find(is_route) {
            Some(route) => (scan.argument(call.at.to(route), 0, ""), &arguments[..]),
            None => (arguments.first().copied(), arguments.get(1..).unwrap_or_default()),
        };
        // With no handler, `app.get("env")` reads a setting.
        let Some((path, &last)) = path.zip(handlers.last()).filter(|_| method == "all" || VERBS.contains(&method))
        else {
            return;
        };
        let (paths, listed) = (scan.eval(path), scan.eval(last));
        let view = match (scan.view(last), scan.items_of(&listed).pop()) {
            (View::Other, Some(last_item)) => scan.view(last_item),
            (view, _) => view,
        };
        let handler = scan.handler(view, vec![if method == "all" { ANY } else { method }.into()], call);
        for path in scan.listed_paths(&paths).into_iter().filter(|path| router.constructor.is_some() || is_path(path)) {
            scan.add(&router.id, path, Target::Handler(handler.clone()));
        }
    }

    fn join(&self, prefix: &str, path: &str) -> String {
        join_by_slash(prefix, path)
    }
}

fn mount(scan: &mut Scan, router: &Found, arguments: &[At]) {
    let mounted: Vec<Vec<Found>> = arguments.iter().map(|&argument| routers_among(scan, argument)).collect();
    let mut prefixes = vec![Template::new()];
    if arguments.len() > 1 && mounted[0].is_empty() {
        let first = scan.eval(arguments[0]);
        let paths = scan.listed_paths(&first);
        // What is neither known as a text nor spelled like one is middleware.
        if paths.iter().any(|path| *path != [Piece::Unknown]) {
            prefixes = paths;
        }
    }
    for inner in mounted.into_iter().flatten() {
        scan.mount_under(&router.id, &prefixes, Mount::of(inner.id));
    }
}

/// An argument may be a list of routers.
fn routers_among(scan: &mut Scan, argument: At) -> Vec<Found> {
    let values = scan.eval(argument);
    scan.items_of(&values).into_iter().chain([argument]).flat_map(|item| scan.routers_at(item)).collect()
}

fn is_path(path: &Template) -> bool {
    path.iter().any(|piece| matches!(piece, Piece::Text(text) if text.starts_with(['/', '*'])))
}
