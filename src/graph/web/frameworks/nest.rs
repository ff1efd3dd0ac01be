//! NestJS: controllers, the modules that hold them, and the application's prefix and versions.

use super::{Framework, VERBS, join_by_slash};
use crate::graph::infer::{Value, Values};
use crate::graph::link::SymbolRef;
use crate::graph::link_view::Sym;
use crate::graph::web::declared::{ANY, Handler, Mount, Router, Site, Target, Template};
use crate::graph::web::scan::{At, Call, Scan, View, written};
use crate::graph::web::texts::joined;
use crate::syntax::{Expr, MODULE, Name};

/// Stands for `VERSION_NEUTRAL`.
const NO_VERSION: &str = "";

pub struct Nest;

impl Framework for Nest {
    fn scan_file(&self, scan: &mut Scan, index: usize) {
        let (file, facts) = (scan.home(), scan.facts(scan.home()));
        if !facts.imports.iter().any(|import| import.module.starts_with("@nestjs/")) {
            return;
        }
        scan.inference.trace_origins();
        for (symbol, id) in facts.symbols.iter().zip(0..) {
            for &expr in &symbol.decorators {
                decorator(scan, Sym { file, id }, At { file, expr }, index);
            }
        }
        for site in &facts.calls {
            let at = At { file, expr: site.expr };
            match facts.last_name(site.expr).unwrap_or_default() {
                "setGlobalPrefix" => global_prefix(scan, at),
                "enableVersioning" => versioning(scan, at),
                "registerAs" => settings(scan, at),
                "register" if scan.library_name(at).is_some_and(|name| name.ends_with("RouterModule.register")) => {
                    let (id, routes) = (
                        scan.inference.reader.symbol_ref(Sym { file, id: MODULE }),
                        scan.given(scan.argument(at, 0, "")),
                    );
                    scan.web.routers.push(scan.new_router(id.clone(), index));
                    module_paths(scan, &id, &Template::new(), &routes, 0);
                }
                _ => {}
            }
        }
    }

    fn join(&self, prefix: &str, path: &str) -> String {
        join_by_slash(prefix, path)
    }

    fn served_as(&self, route: String, handler: &Handler, site: Option<(&Site, &str)>) -> Vec<String> {
        let Some((site, prefix)) = site else { return vec![route] };
        let is_excluded = site.excluded.iter().any(|excluded| match excluded.split_once(['*', '(', '{']) {
            Some((start, _)) => route.starts_with(&join_by_slash("", start)),
            None => join_by_slash("", excluded) == route,
        });
        let versions = if handler.versions.is_empty() { &site.default_versions } else { &handler.versions };
        let spelled = |version: &Name| {
            Some(format!("{}{version}", site.version_prefix.as_ref().filter(|_| version != NO_VERSION)?))
        };
        let mut starts: Vec<String> = versions.iter().map(|version| spelled(version).unwrap_or_default()).collect();
        starts.dedup();
        starts.resize(starts.len().max(1), String::new());
        let prefix = if is_excluded { "" } else { prefix };
        starts.iter().map(|version| join_by_slash(&join_by_slash(prefix, version), &route)).collect()
    }
}

fn decorator(scan: &mut Scan, decorated: Sym, at: At, index: usize) {
    let Some(name) = scan.library_name(at).and_then(|name| Some(name.strip_prefix("@nestjs/common.")?.to_lowercase()))
    else {
        return;
    };
    let (id, first) = (scan.inference.reader.symbol_ref(decorated), scan.given(scan.argument(at, 0, "")));
    match name.as_str() {
        "controller" => controller(scan, decorated, &first, index),
        "module" => {
            scan.web.routers.push(scan.new_router(id.clone(), index));
            let controllers = scan.property(&first, "controllers");
            for controller in classes_in(scan, &controllers) {
                scan.add(&id, Template::new(), Target::Mount(Mount::of(controller)));
            }
        }
        "all" => route(scan, decorated, ANY, at, index),
        "sse" => route(scan, decorated, "get", at, index),
        verb if VERBS.contains(&verb) => route(scan, decorated, verb, at, index),
        _ => {}
    }
}

/// A controller mounts the methods of its class and of the classes that it extends, under each of its paths.
fn controller<'a>(scan: &mut Scan<'a, '_>, class: Sym, options: &Values<'a>, index: usize) {
    let id = scan.inference.reader.symbol_ref(class);
    let has_options = options.iter().any(|value| matches!(value, Value::Record(..)));
    let (path, version) = (scan.property(options, "path"), scan.property(options, "version"));
    let versions = versions(scan, &version);
    scan.web.routers.push(Router { versions, ..scan.new_router(id.clone(), index) });
    for prefix in paths_or_none(scan, if has_options { &path } else { options }) {
        for &owner in &scan.inference.lineage(class).classes {
            let methods = methods_of(scan, owner);
            scan.add(&id, prefix.clone(), Target::Mount(Mount::of(methods)));
        }
    }
}

fn route(scan: &mut Scan, method: Sym, verb: &str, at: At, index: usize) {
    let class = Sym { id: scan.inference.reader.symbol(method).parent, ..method };
    let router = methods_of(scan, class);
    if scan.web.routers.iter().all(|known| known.id != router) {
        scan.web.routers.push(Router { stands_alone: false, ..scan.new_router(router.clone(), index) });
    }
    let mut handler = scan.handler(View::Function(method), vec![verb.into()], Call { at, within: class, line: 0 });
    let version = scan.decorator(method, &["Version"]).and_then(|(_, version)| scan.argument(version, 0, ""));
    let (version, path) = (scan.given(version), scan.given(scan.argument(at, 0, "")));
    handler.versions = versions(scan, &version);
    for path in paths_or_none(scan, &path) {
        scan.add(&router, path, Target::Handler(handler.clone()));
    }
}

fn methods_of(scan: &mut Scan, class: Sym) -> SymbolRef {
    let class = scan.inference.reader.symbol_ref(class);
    SymbolRef { qualname: class.qualname + ".prototype", ..class }
}

fn paths_or_none<'a>(scan: &mut Scan<'a, '_>, values: &Values<'a>) -> Vec<Template> {
    if values.is_empty() { vec![Template::new()] } else { scan.listed_paths(values) }
}

fn versions<'a>(scan: &mut Scan<'a, '_>, values: &Values<'a>) -> Vec<Name> {
    let items: Values = scan.items_of(values).into_iter().map(|item| scan.eval(item)).collect();
    let is_neutral = |value: &Value| matches!(value, Value::External(path) if path.ends_with("VERSION_NEUTRAL"));
    let neutral = values.iter().chain(items.iter()).any(is_neutral).then(|| NO_VERSION.into());
    scan.words(values).into_iter().chain(neutral).collect()
}

fn classes_in<'a>(scan: &mut Scan<'a, '_>, values: &Values<'a>) -> Vec<SymbolRef> {
    let items: Vec<Values> = scan.items_of(values).into_iter().map(|item| scan.eval(item)).collect();
    let class = |value: &Value| if let Value::Class(class, _) = *value { Some(class) } else { None };
    let classes = items.iter().chain([values]).flat_map(Values::iter).filter_map(class);
    classes.map(|class| scan.inference.reader.symbol_ref(class)).collect()
}

/// `RouterModule.register([{ path, module, children }])`.
fn module_paths<'a>(scan: &mut Scan<'a, '_>, router: &SymbolRef, prefix: &Template, routes: &Values<'a>, depth: usize) {
    for item in scan.items_of(routes).into_iter().filter(|_| depth < 8) {
        let route = scan.eval(item);
        let [path, module, children] = ["path", "module", "children"].map(|name| scan.property(&route, name));
        let slash = crate::graph::web::declared::template("/");
        let prefix = joined(&joined(prefix, &slash), &paths_or_none(scan, &path).remove(0));
        for module in classes_in(scan, &[module, route].into_iter().collect()) {
            scan.add(router, prefix.clone(), Target::Mount(Mount::of(module)));
        }
        module_paths(scan, router, &prefix, &children, depth + 1);
    }
}

fn global_prefix(scan: &mut Scan, call: At) {
    let (prefix, options) = (scan.given(scan.argument(call, 0, "")), scan.given(scan.argument(call, 1, "")));
    let (prefix, listed) = (scan.paths_of(&prefix).remove(0), scan.property(&options, "exclude"));
    let mut excluded = Vec::new();
    for item in scan.items_of(&listed) {
        let item = scan.eval(item);
        let path = [scan.property(&item, "path"), item].into_iter().collect();
        excluded.extend(scan.words(&path).into_iter().map(String::from));
    }
    let site = scan.web.site.get_or_insert_default();
    (site.prefix, site.excluded) = (prefix, excluded);
}

fn versioning(scan: &mut Scan, call: At) {
    let options = scan.given(scan.argument(call, 0, ""));
    let [kind, prefix, default] = ["type", "prefix", "defaultVersion"].map(|name| scan.property(&options, name));
    if kind.iter().any(|kind| matches!(kind, Value::External(path) if !path.ends_with(".URI"))) {
        return;
    }
    let is_off = written(&prefix).any(|at| scan.is_given_as(Some(at), false));
    let prefix = scan.words(&prefix).pop().unwrap_or(if is_off { "" } else { "v" }.into());
    let default = versions(scan, &default);
    let site = scan.web.site.get_or_insert_default();
    (site.version_prefix, site.default_versions) = (Some(prefix.into()), default);
}

/// `registerAs("app", () => ({ apiPrefix: process.env.API_PREFIX || "api" }))`.
fn settings(scan: &mut Scan, call: At) {
    let (facts, Some(section)) = (scan.facts(call.file), scan.word(scan.argument(call, 0, ""))) else { return };
    let Some(&Expr::Signature { returns, .. }) = scan.argument(call, 1, "").map(|factory| facts.expr(factory.expr))
    else {
        return;
    };
    let Expr::Map(entries) = facts.expr(returns) else { return };
    for &(key, value) in entries {
        if let Some(key) = facts
            .text(key)
            .filter(|key| ["prefix", "path", "version"].iter().any(|word| key.to_lowercase().contains(word)))
        {
            let text = scan.word(Some(call.to(value)));
            scan.web.settings.extend(text.map(|text| (format!("{section}.{key}").into(), text.into())));
        }
    }
}
