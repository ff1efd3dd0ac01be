//! FastAPI: `@router.get(path)`, `add_api_route`, `include_router` and `mount`.

use super::{Framework, VERBS, imports_from};
use crate::graph::web::declared::{Mount, Router, Target, Template};
use crate::graph::web::scan::{At, Call, Found, Scan};
use crate::syntax::{FileFacts, Name};

pub struct FastApi;

impl Framework for FastApi {
    fn router_classes(&self) -> (&[&str], &[&str]) {
        (&["fastapi"], &["FastAPI", "APIRouter"])
    }

    fn methods(&self) -> &[&str] {
        &[
            "api_route",
            "add_api_route",
            "route",
            "add_route",
            "websocket",
            "add_api_websocket_route",
            "trace",
            "include_router",
            "mount",
        ]
    }

    fn takes_parameter(&self, facts: &FileFacts, name: &str, is_python: bool) -> bool {
        let includes_routers = || facts.strings.iter().any(|string| string == "include_router");
        is_python && matches!(name, "app" | "router") && (imports_from(facts, "fastapi") || includes_routers())
    }

    fn router_made(&self, scan: &mut Scan, router: &mut Router, constructor: At) {
        router.prefix =
            scan.keyword(constructor, "prefix").map(|prefix| scan.paths(prefix).remove(0)).unwrap_or_default();
    }

    fn router_called(&self, scan: &mut Scan, router: &Found, method: &str, call: Call) {
        let at = call.at;
        match method {
            "include_router" => mount(scan, router, scan.keyword(at, "prefix"), scan.argument(at, 0, "router")),
            "mount" => mount(scan, router, scan.argument(at, 0, "path"), scan.argument(at, 1, "app")),
            _ if VERBS.contains(&method) || self.methods().contains(&method) => {
                _ = add_route(scan, router, method, call)
            }
            _ => {}
        }
    }
}

fn add_route(scan: &mut Scan, router: &Found, method: &str, call: Call) -> Option<()> {
    let view = match scan.argument(call.at, 1, "endpoint").filter(|_| method.starts_with("add_")) {
        Some(endpoint) => scan.view(endpoint),
        None => scan.decorated(call)?,
    };
    let listed = scan.given(scan.keyword(call.at, "methods"));
    let methods: Vec<Name> = match scan.words(&listed) {
        _ if method.contains("websocket") => vec!["websocket".into()],
        _ if !method.ends_with("route") => vec![method.into()],
        listed if listed.is_empty() => vec!["get".into()],
        listed => listed,
    };
    let mut handler = scan.handler(view, methods, call);
    handler.name = scan.word(scan.keyword(call.at, "name")).unwrap_or_else(|| handler.symbol.name().into());
    for path in scan.paths(scan.argument(call.at, 0, "path")?) {
        scan.add(&router.id, path, Target::Handler(handler.clone()));
    }
    Some(())
}

fn mount(scan: &mut Scan, router: &Found, prefix: Option<At>, mounted: Option<At>) {
    let (prefixes, mounted) = (prefix.map_or(vec![Template::new()], |prefix| scan.paths(prefix)), scan.given(mounted));
    for inner in scan.routers_in(&mounted) {
        scan.mount_under(&router.id, &prefixes, Mount::of(inner.id));
    }
}
