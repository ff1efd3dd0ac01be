//! The routers of Django REST framework, which make several routes of each viewset.

use super::Framework;
use crate::graph::infer::Value;
use crate::graph::link_view::Sym;
use crate::graph::web::declared::{Handler, Target, template};
use crate::graph::web::scan::{At, Call, Found, Scan, View, written};
use crate::graph::web::texts::joined;
use crate::syntax::{Expr, Name};

/// Each standard action: whether it is for one object, its HTTP method, its name, and the mixin that has it.
const ACTIONS: [(bool, &str, &str, &str); 6] = [
    (false, "GET", "list", "ListModelMixin"),
    (false, "POST", "create", "CreateModelMixin"),
    (true, "GET", "retrieve", "RetrieveModelMixin"),
    (true, "PUT", "update", "UpdateModelMixin"),
    (true, "PATCH", "partial_update", "UpdateModelMixin"),
    (true, "DELETE", "destroy", "DestroyModelMixin"),
];

pub struct DjangoRest;

impl Framework for DjangoRest {
    fn router_classes(&self) -> (&[&str], &[&str]) {
        (&["rest_framework"], &["SimpleRouter", "DefaultRouter"])
    }

    fn methods(&self) -> &[&str] {
        &["register"]
    }

    fn router_called(&self, scan: &mut Scan, router: &Found, method: &str, call: Call) {
        let viewset =
            scan.argument(call.at, 1, "viewset").filter(|_| method == "register").map(|viewset| scan.view(viewset));
        let (Some(View::Class(class, _)), Some(prefix), Some(constructor)) =
            (viewset, scan.argument(call.at, 0, "prefix"), router.constructor)
        else {
            return;
        };
        let slash = if scan.is_given_as(scan.keyword(constructor, "trailing_slash"), false) { "" } else { "/" };
        let mut endings = vec![format!("{slash}$")];
        if offers_formats(scan, constructor) {
            endings.push(r"\.(?P<format>[a-z0-9]+)/?$".into());
        }
        let basename = scan.word(scan.argument(call.at, 2, "basename")).unwrap_or_else(|| model_name(scan, class));
        let (prefix, lookup) = (scan.paths(prefix).remove(0), lookup(scan, class));
        for is_detail in [false, true] {
            let mut routes = extra_actions(scan, class, is_detail, call);
            routes.insert(0, (String::new(), standard_actions(scan, class, is_detail, call)));
            for (path, mut handler) in routes.into_iter().filter(|(_, handler)| !handler.methods.is_empty()) {
                handler.name = basename.clone() + "-" + &handler.name;
                let path = format!("{}{path}", if is_detail { &lookup } else { "" });
                for ending in &endings {
                    let rest = format!("{path}{ending}");
                    let rest = if prefix == template("") { rest.trim_start_matches('/') } else { &rest };
                    scan.add(&router.id, joined(&prefix, &template(rest)), Target::Handler(handler.clone()));
                }
            }
        }
    }
}

/// `ViewSet.as_view({"get": "list"})`.
pub fn viewset_actions(scan: &mut Scan, class: Sym, mapping: At, handler: &mut Handler) {
    let facts = scan.facts(mapping.file);
    let Expr::Map(entries) = facts.expr(mapping.expr) else { return };
    for (method, action) in entries.iter().filter_map(|&(method, action)| facts.text(method).zip(facts.text(action))) {
        let method = Name::from(method.to_uppercase());
        handler.actions.extend(scan.method(class, action).map(|action| (method.clone(), action)));
        handler.methods.push(method);
    }
}

fn standard_actions(scan: &mut Scan, class: Sym, is_detail: bool, call: Call) -> Handler {
    let mut handler = scan.handler(View::Class(class, None), Vec::new(), call);
    (handler.methods, handler.actions, handler.name) =
        (Vec::new(), Vec::new(), if is_detail { "detail" } else { "list" }.into());
    let bases = library_bases(scan, class);
    for (_, method, action, mixin) in ACTIONS.into_iter().filter(|row| row.0 == is_detail) {
        let own = scan.method(class, action);
        let has_it = |base: &String| {
            base == mixin || base == "ModelViewSet" || (base == "ReadOnlyModelViewSet" && method == "GET")
        };
        if own.is_some() || bases.iter().any(has_it) {
            handler.methods.push(method.into());
            handler.actions.extend(own.map(|own| (method.into(), own)));
        }
    }
    handler
}

/// The methods under `@action`, by name, each with the end of its path.
fn extra_actions(scan: &mut Scan, class: Sym, is_detail: bool, call: Call) -> Vec<(String, Handler)> {
    let mut found: Vec<(String, Handler)> = Vec::new();
    for &owner in &scan.inference.lineage(class).classes {
        for method in scan.inference.reader.inner_symbols(owner) {
            let Some((_, action)) = scan.decorator(method, &["action"]) else { continue };
            let symbol = scan.inference.reader.symbol_ref(method);
            let is_known = found.iter().any(|(_, known)| known.actions[0].1.name() == symbol.name());
            if is_known || scan.is_given_as(scan.argument(action, 1, "detail"), true) != is_detail {
                continue;
            }
            let listed = scan.given(scan.argument(action, 0, "methods"));
            let methods = Some(scan.words(&listed)).filter(|methods| !methods.is_empty()).unwrap_or(vec!["GET".into()]);
            let mut handler = scan.handler(View::Class(class, None), methods, call);
            handler.actions = handler.methods.iter().map(|method| (method.clone(), symbol.clone())).collect();
            handler.name =
                scan.word(scan.keyword(action, "url_name")).unwrap_or(symbol.name().replace('_', "-").into());
            let path = scan.word(scan.keyword(action, "url_path")).unwrap_or(symbol.name().into());
            found.push((format!("/{path}"), handler));
        }
    }
    found.sort_by(|a, b| a.1.actions[0].1.name().cmp(b.1.actions[0].1.name()));
    found
}

fn lookup(scan: &mut Scan, class: Sym) -> String {
    let mut attribute = |name| {
        let values = scan.class_attribute(class, name);
        scan.words(&values).into_iter().next()
    };
    let name = attribute("lookup_url_kwarg").or_else(|| attribute("lookup_field")).unwrap_or("pk".into());
    format!("/(?P<{name}>{})", attribute("lookup_value_regex").unwrap_or("[^/.]+".into()))
}

/// `user`, for `queryset = User.objects.all()`.
fn model_name(scan: &mut Scan, class: Sym) -> Name {
    let queryset = scan.class_attribute(class, "queryset");
    let Some(call) = written(&queryset).next() else { return Name::default() };
    let facts = scan.facts(call.file);
    let inner = |&expr: &_| {
        if let Expr::Attr(inner, _) | Expr::Call(inner, _) = *facts.expr(expr) { Some(inner) } else { None }
    };
    let mut names = std::iter::successors(Some(call.expr), inner).filter_map(|expr| facts.last_name(expr));
    names.find(|name| name.starts_with(char::is_uppercase)).unwrap_or_default().to_lowercase().into()
}

/// A `DefaultRouter` serves each route under a format's ending too.
fn offers_formats(scan: &mut Scan, constructor: At) -> bool {
    let Some((class, _)) = scan.facts(constructor.file).call(constructor.expr) else { return false };
    scan.eval(constructor.to(class)).iter().any(|class| match *class {
        Value::External(ref path) => path.ends_with("DefaultRouter"),
        Value::Class(class, _) => library_bases(scan, class).iter().any(|base| base == "DefaultRouter"),
        _ => false,
    })
}

fn library_bases(scan: &mut Scan, class: Sym) -> Vec<String> {
    let name =
        |base: &Value| if let Value::External(path) = base { path.rsplit('.').next().map(String::from) } else { None };
    scan.inference.lineage(class).foreign.iter().filter_map(name).collect()
}
