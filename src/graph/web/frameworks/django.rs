//! Django: a module's `urlpatterns`, with all that it includes.

use rustc_hash::FxHashSet;

use super::Framework;
use super::django_rest::viewset_actions;
use crate::graph::infer::Value;
use crate::graph::layout::FileId;
use crate::graph::link::SymbolRef;
use crate::graph::link_view::Sym;
use crate::graph::web::declared::{ANY, Handler, Mount, Mounted, Piece, Target, Template, template};
use crate::graph::web::scan::{At, Call, Scan, View, written};
use crate::graph::web::texts::joined;
use crate::syntax::{Expr, ExprId, FileFacts, MODULE, Name, VarId};

const PATTERNS: &str = "urlpatterns";
/// The methods that the generic views of Django and of REST framework answer, by a word of their names.
const GENERIC_VIEWS: [(&str, &str, &str); 12] = [
    ("rest_framework", "List", "GET"),
    ("rest_framework", "Retrieve", "GET"),
    ("rest_framework", "Create", "POST"),
    ("rest_framework", "Update", "PUT PATCH"),
    ("rest_framework", "Destroy", "DELETE"),
    ("django", "ListView", "GET"),
    ("django", "DetailView", "GET"),
    ("django", "TemplateView", "GET"),
    ("django", "FormView", "GET POST PUT"),
    ("django", "CreateView", "GET POST PUT"),
    ("django", "UpdateView", "GET POST PUT"),
    ("django", "DeleteView", "GET POST DELETE"),
];

pub struct Django;

/// One list of patterns, under the prefix and namespace that lead to it.
struct Walk<'w> {
    router: &'w SymbolRef,
    /// The variable `urlpatterns`, and what it held before the statement that is being gone through.
    var: (FileId, VarId),
    earlier: &'w [ExprId],
    prefix: Template,
    namespace: Name,
    /// The calls of `path` that lead here. None can be inside itself.
    around: Vec<At>,
    /// After `urlpatterns += more`, the variable leads to its first part twice.
    seen: FxHashSet<At>,
}

impl Framework for Django {
    fn scan_file(&self, scan: &mut Scan, index: usize) {
        let (file, facts) = (scan.home(), scan.facts(scan.home()));
        let Some(var) = facts.member(MODULE, PATTERNS) else { return };
        scan.inference.trace_origins();
        let id = scan.holder(file, var);
        let mut router = scan.new_router(id.clone(), index);
        let app_name = facts.member(MODULE, "app_name").and_then(|var| facts.var(var).values.first());
        router.namespace =
            scan.word(app_name.map(|&expr| At { file, expr })).map(|name| name + ":").unwrap_or_default();
        scan.web.routers.push(router);
        // Expressions are numbered in the order of the source.
        let mut values = facts.var(var).values.clone();
        values.sort_unstable();
        let mut walk = Walk {
            router: &id,
            var: (file, var),
            earlier: &[],
            prefix: Template::new(),
            namespace: Name::default(),
            around: Vec::new(),
            seen: FxHashSet::default(),
        };
        walk.assignments(scan, &values);
    }

    fn picks_by_path_alone(&self) -> bool {
        true
    }
}

impl<'w> Walk<'w> {
    /// After `urlpatterns = [path(prefix, include(urlpatterns))]`, the earlier patterns count only under that prefix.
    fn assignments(&mut self, scan: &mut Scan, values: &'w [ExprId]) {
        let (file, var) = self.var;
        let wrapping = values.iter().rposition(|&value| passes_on(scan.facts(file), value, var, false)).unwrap_or(0);
        for (position, &expr) in values.iter().enumerate().skip(wrapping) {
            self.earlier = if position == wrapping { &values[..wrapping] } else { &[] };
            self.patterns(scan, At { file, expr });
        }
    }

    fn patterns(&mut self, scan: &mut Scan, at: At) {
        let facts = scan.facts(at.file);
        if at.file == self.var.0 && *facts.expr(at.expr) == Expr::Var(self.var.1) {
            return self.assignments(scan, self.earlier);
        } else if !self.seen.insert(at) {
            return;
        }
        match *facts.expr(at.expr) {
            Expr::List(_) | Expr::Tuple(_) | Expr::Either(_) | Expr::Sum(..) | Expr::SeqOf(_) | Expr::Element(_) => {
                facts.expr(at.expr).for_each_operand(|part| self.patterns(scan, at.to(part)));
            }
            Expr::Attr(router, name) if facts.str(name) == "urls" && !scan.routers_at(at.to(router)).is_empty() => {
                for router in scan.routers_at(at.to(router)) {
                    self.mount(scan, Mounted::Router(router.id), None);
                }
            }
            Expr::Call(..) if scan.library_name(at).is_some() => self.library_call(scan, at),
            _ => {
                let values = scan.eval(at);
                // Another module's `urlpatterns` is a router of its own. As a plain list it has no namespace.
                for value in values.iter() {
                    if let Value::Held(file, var) = *value
                        && let holder = scan.holder(file, var)
                        && holder.qualname == PATTERNS
                        && file != self.var.0
                    {
                        let mount = Mount { namespace: Some(self.namespace.clone()), ..Mount::of(holder) };
                        return scan.add(self.router, self.prefix.clone(), Target::Mount(mount));
                    }
                }
                written(&values).for_each(|list| self.patterns(scan, list));
            }
        }
    }

    fn library_call(&mut self, scan: &mut Scan, at: At) {
        match scan.library_name(at).unwrap_or_default().rsplit('.').next().unwrap_or_default() {
            "path" | "re_path" | "url" => {
                let Some((route, view)) = scan.argument(at, 0, "route").zip(scan.argument(at, 1, "view")) else {
                    return;
                };
                for mut path in scan.paths(route) {
                    if let Some(Piece::Text(start)) = path.first_mut() {
                        *start = start.trim_start_matches('^').into();
                    }
                    self.below(&path).pattern(scan, at, view);
                }
            }
            "i18n_patterns" => {
                let has_prefix = !scan.is_given_as(scan.keyword(at, "prefix_default_language"), false);
                let language = joined(&[Piece::Setting("LANGUAGE_CODE".into())], &template("/"));
                let mut inner = self.below(if has_prefix { &language } else { &[] });
                scan.positional(at).into_iter().for_each(|pattern| inner.patterns(scan, pattern));
            }
            "format_suffix_patterns" | "list" => {
                _ = scan.argument(at, 0, PATTERNS).inspect(|&list| self.patterns(scan, list))
            }
            _ => {}
        }
    }

    fn below(&self, path: &[Piece]) -> Self {
        let (prefix, namespace) = (joined(&self.prefix, path), self.namespace.clone());
        Self { prefix, namespace, around: self.around.clone(), seen: FxHashSet::default(), ..*self }
    }

    fn pattern(&mut self, scan: &mut Scan, pattern: At, view: At) {
        let (facts, values) = (scan.facts(view.file), scan.eval(view));
        if self.around.contains(&pattern) || !scan.web.take_step() {
            return;
        }
        self.around.push(pattern);
        let is_include = |call: &At| scan.facts(call.file).last_name(call.expr) == Some("include");
        if let Some(include) = written(&values).find(is_include) {
            let namespace = scan.word(scan.argument(include, 1, "namespace"));
            return scan
                .argument(include, 0, "arg")
                .into_iter()
                .for_each(|included| self.include(scan, included, namespace.clone()));
        } else if facts.last_name(view.expr) == Some("urls") {
            // As `admin.site.urls` is: a table that only the running program has.
            return self.patterns(scan, view);
        }
        let home = scan.facts(scan.home());
        let site = home.calls.iter().find(|site| pattern.file == scan.home() && site.expr == pattern.expr);
        let call = Call {
            at: pattern,
            within: Sym { file: pattern.file, id: MODULE },
            line: site.map_or(0, |site| site.line),
        };
        let view = scan.view(view);
        let mut handler = handler(scan, view, call);
        handler.name =
            scan.word(scan.argument(pattern, 3, "name")).map(|name| self.namespace.clone() + &name).unwrap_or_default();
        scan.add(self.router, self.prefix.clone(), Target::Handler(handler));
    }

    fn include(&mut self, scan: &mut Scan, included: At, namespace: Option<Name>) {
        let values = scan.eval(included);
        // `include((patterns, "app_name"))`.
        let is_pair = written(&values).any(|at| matches!(scan.facts(at.file).expr(at.expr), Expr::Tuple(_)));
        if let [patterns, name] = scan.items_of(&values)[..]
            && let Some(name) = scan.word(Some(name)).filter(|_| is_pair)
        {
            return self.include(scan, patterns, namespace.or(Some(name)));
        }
        let module = values.iter().find_map(|value| if let Value::Module(file) = *value { Some(file) } else { None });
        let names = if scan.items_of(&values).is_empty() { scan.words(&values) } else { Vec::new() };
        if let Some(file) = module {
            let path = scan.inference.reader.layout.path(file).into();
            self.mount(scan, Mounted::Router(SymbolRef { path, qualname: PATTERNS.into() }), namespace);
        } else if names.is_empty() {
            self.namespace += &namespace.map(|name| name + ":").unwrap_or_default();
            self.patterns(scan, included);
        } else {
            for name in names {
                self.mount(scan, Mounted::Module { name: name.into(), variable: PATTERNS.into() }, namespace.clone());
            }
        }
    }

    fn mount(&self, scan: &mut Scan, router: Mounted, namespace: Option<Name>) {
        let namespace = self.namespace.clone() + &namespace.map(|name| name + ":").unwrap_or_default();
        let mount =
            Mount { router, replaces_prefix: false, namespace: Some(namespace).filter(|name| !name.is_empty()) };
        scan.add(self.router, self.prefix.clone(), Target::Mount(mount));
    }
}

/// Whether the variable is among the arguments of some call in `expr`.
fn passes_on(facts: &FileFacts, expr: ExprId, var: VarId, is_in_call: bool) -> bool {
    let (mut found, is_in_call) =
        (is_in_call && *facts.expr(expr) == Expr::Var(var), is_in_call || facts.call(expr).is_some());
    facts.expr(expr).for_each_operand(|operand| found = found || passes_on(facts, operand, var, is_in_call));
    found
}

fn handler(scan: &mut Scan, view: View, call: Call) -> Handler {
    let allowed = if let View::Function(function) = view { allowed_methods(scan, function) } else { Vec::new() };
    let mut handler = scan.handler(view, allowed, call);
    if let View::Class(class, as_view) = view {
        if let Some(mapping) = as_view.and_then(|as_view| scan.argument(as_view, 0, "actions")) {
            viewset_actions(scan, class, mapping, &mut handler);
        } else {
            add_generic_methods(scan, class, &mut handler.methods);
        }
    }
    if handler.methods.is_empty() {
        handler.methods.push(ANY.into());
    }
    handler
}

fn allowed_methods(scan: &mut Scan, view: Sym) -> Vec<Name> {
    match scan.decorator(view, &["require_GET", "require_POST", "require_safe", "require_http_methods", "api_view"]) {
        Some(("require_POST", _)) => vec!["POST".into()],
        Some(("require_safe", _)) => vec!["GET".into(), "HEAD".into()],
        Some((_, decorator)) => {
            let listed = scan.given(scan.argument(decorator, 0, "http_method_names"));
            Some(scan.words(&listed)).filter(|methods| !methods.is_empty()).unwrap_or(vec!["GET".into()])
        }
        None => Vec::new(),
    }
}

fn add_generic_methods(scan: &mut Scan, class: Sym, methods: &mut Vec<Name>) {
    for base in scan.inference.lineage(class).foreign.iter() {
        let Value::External(path) = base else { continue };
        let name = path.rsplit('.').next().unwrap_or_default();
        let rows = GENERIC_VIEWS.iter().filter(|(package, word, _)| path.starts_with(package) && name.contains(word));
        let answered: Vec<&str> = rows.filter(|_| !name.ends_with("Mixin")).flat_map(|row| row.2.split(' ')).collect();
        if answered.is_empty() && name.ends_with("View") && !matches!(name, "View" | "APIView" | "GenericAPIView") {
            return *methods = vec![ANY.into()];
        }
        for method in answered {
            if !methods.iter().any(|known| known == method) {
                methods.push(method.into());
            }
        }
    }
}
