//! Flask: `@app.route(rule)`, `add_url_rule` and blueprints; and the resources of Flask-RESTful and Flask-RESTX.

use super::{Framework, VERBS, imports_from};
use crate::graph::web::declared::{Handler, Mount, Router, Site, Target, Template, template};
use crate::graph::web::scan::{At, Call, Found, Scan, View};
use crate::syntax::{FileFacts, Name};

pub struct Flask;

impl Framework for Flask {
    fn router_classes(&self) -> (&[&str], &[&str]) {
        (
            &["flask", "quart", "apiflask", "flask_smorest", "flask_restful", "flask_restx"],
            &["Flask", "Blueprint", "Quart", "APIFlask", "APIBlueprint", "Api", "Namespace"],
        )
    }

    fn methods(&self) -> &[&str] {
        &["route", "add_url_rule", "register_blueprint", "add_resource", "add_namespace", "init_app"]
    }

    fn takes_parameter(&self, facts: &FileFacts, name: &str, is_python: bool) -> bool {
        let is_telling = |string: &Name| ["register_blueprint", "add_url_rule"].contains(&string.as_str());
        is_python && name == "app" && (imports_from(facts, "flask") || facts.strings.iter().any(is_telling))
    }

    fn router_made(&self, scan: &mut Scan, router: &mut Router, constructor: At) {
        let (class, first) =
            (scan.facts(constructor.file).last_name(constructor.expr), scan.argument(constructor, 0, "name"));
        let prefix = ["url_prefix", "prefix", "path"].iter().find_map(|keyword| scan.keyword(constructor, keyword));
        router.prefix = prefix.map(|prefix| scan.paths(prefix).remove(0)).unwrap_or_default();
        match (class, scan.word(first)) {
            (Some("Api"), _) => mount_in(scan, first, router.id.clone()),
            (Some("Namespace"), Some(name)) if prefix.is_none() => router.prefix = template(&format!("/{name}")),
            // An application's first argument is no namespace, and it has no second that is a module's name.
            (_, Some(name)) if scan.argument(constructor, 1, "import_name").is_some() => router.namespace = name + ".",
            _ => {}
        }
    }

    fn router_called(&self, scan: &mut Scan, router: &Found, method: &str, call: Call) {
        let (at, arguments) = (call.at, scan.positional(call.at));
        let (view, rules) = match method {
            "register_blueprint" | "add_namespace" => return register(scan, router, at),
            "init_app" => return mount_in(scan, scan.argument(at, 0, "app"), router.id.clone()),
            "add_url_rule" => (
                scan.argument(at, 2, "view_func").map(|view| scan.view(view)),
                Vec::from_iter(scan.argument(at, 0, "rule")),
            ),
            "add_resource" => {
                (arguments.first().map(|&class| scan.view(class)), arguments.into_iter().skip(1).collect())
            }
            _ if method == "route" || VERBS.contains(&method) => {
                (scan.decorated(call), Vec::from_iter(scan.argument(at, 0, "rule")))
            }
            _ => return,
        };
        let Some(view) = view else { return };
        let mut listed = scan.given(scan.keyword(at, "methods"));
        if let (View::Class(class, _), true) = (view, listed.is_empty()) {
            listed = scan.class_attribute(class, "methods");
        }
        let methods = if VERBS.contains(&method) { vec![method.into()] } else { scan.words(&listed) };
        let mut handler = scan.handler(view, methods, call);
        if handler.methods.is_empty() {
            handler.methods.push("GET".into());
        }
        let endpoint = scan.argument(at, if method == "add_url_rule" { 1 } else { usize::MAX }, "endpoint");
        handler.name = scan.word(endpoint).unwrap_or_else(|| match view {
            View::Class(_, Some(as_view)) => scan.word(scan.argument(as_view, 0, "name")).unwrap_or_default(),
            View::Class(_, None) if method == "add_resource" => handler.symbol.name().to_lowercase().into(),
            _ => handler.symbol.name().into(),
        });
        for rule in rules.into_iter().flat_map(|rule| scan.paths(rule)).collect::<Vec<_>>() {
            scan.add(&router.id, rule, Target::Handler(handler.clone()));
        }
    }

    fn served_as(&self, route: String, _: &Handler, _: Option<(&Site, &str)>) -> Vec<String> {
        // Werkzeug merges the slashes of a rule.
        vec![route.replace("//", "/")]
    }

    fn join(&self, prefix: &str, path: &str) -> String {
        if path.is_empty() {
            prefix.into()
        } else {
            format!("{}/{}", prefix.trim_end_matches('/'), path.trim_start_matches('/'))
        }
    }
}

fn register(scan: &mut Scan, router: &Found, call: At) {
    let prefix = scan.keyword(call, "url_prefix").or_else(|| scan.argument(call, 1, "path"));
    let prefixes = prefix.map_or(vec![Template::new()], |prefix| scan.paths(prefix));
    let (namespace, registered) =
        (scan.word(scan.keyword(call, "name")), scan.given(scan.argument(call, 0, "blueprint")));
    for inner in scan.routers_in(&registered) {
        let mount = Mount {
            replaces_prefix: prefix.is_some(),
            namespace: namespace.clone().map(|name| name + "."),
            ..Mount::of(inner.id)
        };
        scan.mount_under(&router.id, &prefixes, mount);
    }
}

/// An `Api` is given the application or blueprint that it belongs to.
fn mount_in(scan: &mut Scan, outer: Option<At>, api: crate::graph::SymbolRef) {
    let outer = scan.given(outer);
    for router in scan.routers_in(&outer) {
        scan.add(&router.id, Template::new(), Target::Mount(Mount::of(api.clone())));
    }
}
