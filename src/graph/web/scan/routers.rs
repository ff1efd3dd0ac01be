//! Which variables hold routers.

use super::{At, Scan, written};
use crate::graph::infer::{Value, Values};
use crate::graph::layout::FileId;
use crate::graph::link::SymbolRef;
use crate::graph::web::declared::Router;
use crate::graph::web::frameworks::{FRAMEWORKS, VERBS};
use crate::syntax::{Expr, ExprId, FileFacts, MODULE, Name, UNKNOWN, VarId};
use crate::words::words;

/// The last words of the names under which routers are handed around.
const ROUTER_WORDS: [&str; 7] = ["app", "application", "router", "routes", "blueprint", "bp", "api"];

#[derive(Clone, PartialEq)]
pub struct Found {
    pub id: SymbolRef,
    pub framework: usize,
    /// `None` for a parameter whose callers are not known.
    pub constructor: Option<At>,
}

impl<'a> Scan<'a, '_> {
    pub fn routers_at(&mut self, at: At) -> Vec<Found> {
        let values = self.eval(at);
        self.routers_in(&values)
    }

    pub fn routers_in(&mut self, values: &Values<'a>) -> Vec<Found> {
        // A CommonJS module stands for what it exports.
        let exported: Values = values.iter().map(|value| self.inference.whole_export(value)).collect();
        let held = |value: &Value| if let Value::Held(file, var) = *value { Some((file, var)) } else { None };
        let mut vars: Vec<_> = values.iter().chain(exported.iter()).filter_map(held).collect();
        // A chain such as `Router().get(...)` gives the router that it starts with.
        for call in written(values).chain(written(&exported)) {
            let facts = self.facts(call.file);
            if let Expr::Var(var) = *facts.expr(start_of_chain(facts, call.expr)) {
                vars.push((call.file, var));
            }
        }
        let made: Vec<Found> = vars.iter().filter_map(|&(file, var)| self.made_router(file, var)).collect();
        if made.is_empty() {
            Vec::from_iter(vars.iter().find_map(|&(file, var)| self.router_parameter(file, var)))
        } else {
            made
        }
    }

    /// The routers on which `call` is made, also at the end of a chain such as `router.route("/").get(...)`.
    pub(super) fn routers_of_call(&mut self, call: At, receiver: ExprId) -> Vec<Found> {
        self.routers_at(call.to(start_of_chain(self.facts(call.file), receiver)))
    }

    /// The name by which every file knows the router in a variable.
    pub fn holder(&mut self, file: FileId, var: VarId) -> SymbolRef {
        let (facts, var) = (self.facts(file), self.inference.reader.var(file, var));
        let (owner, name) = (&facts.symbol(var.owner).qualname, facts.str(var.name));
        let qualname = if var.owner == MODULE { name.into() } else { Name::from(format!("{owner}.{name}")) };
        SymbolRef { path: self.inference.reader.layout.path(file).into(), qualname }
    }

    pub fn new_router(&self, id: SymbolRef, framework: usize) -> Router {
        Router {
            id,
            framework,
            prefix: Vec::new(),
            namespace: Name::default(),
            versions: Vec::new(),
            stands_alone: true,
        }
    }

    pub(super) fn declare_routers(&mut self) {
        let (file, facts) = (self.home(), self.facts(self.home()));
        for var in (0..facts.vars.len() as VarId).filter(|&var| may_hold_router(facts, var)) {
            let Some(found) = self.made_router(file, var).or_else(|| self.router_parameter(file, var)) else {
                continue;
            };
            let mut router = self.new_router(found.id, found.framework);
            if let Some(constructor) = found.constructor {
                self.inference.trace_origins();
                FRAMEWORKS[found.framework].router_made(self, &mut router, constructor);
            }
            self.web.routers.push(router);
        }
    }

    pub(super) fn may_concern_router(&mut self, call: ExprId) -> bool {
        let (file, facts) = (self.home(), self.facts(self.home()));
        if !self.is_spelled_like_routing(call) {
            return false;
        }
        let receiver = facts.method_call(call).map(|(receiver, _)| start_of_chain(facts, receiver));
        let arguments =
            facts.call(call).into_iter().flat_map(|(_, arguments)| arguments).map(|argument| argument.value);
        let is_likely = |scan: &mut Self, expr| match *facts.expr(expr) {
            Expr::Var(var) if scan.router_parameter(file, var).is_some() => true,
            _ => scan.eval(At { file, expr }).iter().any(|value| scan.framework_of(value, "()").is_some()),
        };
        let handed = arguments.filter(|&argument| may_name_router(facts, argument));
        receiver.into_iter().chain(handed).any(|expr| is_likely(self, expr))
    }

    fn is_spelled_like_routing(&self, call: ExprId) -> bool {
        let facts = self.facts(self.home());
        let Some((_, arguments)) = facts.call(call) else { return false };
        let is_known = |method| {
            VERBS.contains(&method) || FRAMEWORKS.iter().any(|framework| framework.methods().contains(&method))
        };
        facts.method_call(call).is_some_and(|(_, method)| is_known(method))
            || arguments.iter().any(|argument| may_name_router(facts, argument.value))
    }

    fn made_router(&mut self, file: FileId, var: VarId) -> Option<Found> {
        let facts = self.facts(file);
        self.inference.reader.var(file, var);
        for call in assigned_calls(facts, var) {
            let Some((class, _)) = facts.call(call) else { continue };
            let classes = self.eval(At { file, expr: class });
            if let Some(framework) = classes.iter().find_map(|class| self.framework_of(class, "")) {
                return Some(Found {
                    id: self.holder(file, var),
                    framework,
                    constructor: Some(At { file, expr: call }),
                });
            }
        }
        None
    }

    /// A parameter is taken for a router by its type, or else by its name.
    fn router_parameter(&mut self, file: FileId, id: VarId) -> Option<Found> {
        let (facts, var) = (self.facts(file), self.inference.reader.var(file, id));
        let is_unset = |&value: &ExprId| value == UNKNOWN || value == var.declared;
        if file != self.home() || !var.values.first().is_some_and(is_unset) || !is_router_name(facts.str(var.name)) {
            return None;
        }
        let framework = if var.declared == UNKNOWN {
            let is_python = self.inference.is_python;
            FRAMEWORKS.iter().position(|framework| framework.takes_parameter(facts, facts.str(var.name), is_python))
        } else {
            self.eval(At { file, expr: var.declared }).iter().find_map(|value| self.framework_of(value, "()"))
        };
        Some(Found { framework: framework?, id: self.holder(file, id), constructor: None })
    }

    /// The framework of a router's class, or with the ending `()` of a router.
    fn framework_of(&mut self, value: &Value<'a>, ending: &str) -> Option<usize> {
        let of_class = |path: &str| FRAMEWORKS.iter().position(|framework| framework.is_router_class(path));
        match *value {
            Value::External(ref path) => of_class(path.strip_suffix(ending)?),
            Value::Class(class, _) | Value::Instance(class, _) => {
                let external = |base: &Value| if let Value::External(path) = base { of_class(path) } else { None };
                self.inference.lineage(class).foreign.iter().find_map(external)
            }
            _ => None,
        }
    }
}

fn is_router_name(name: &str) -> bool {
    words(name).last().is_some_and(|last| ROUTER_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last)))
}

fn may_hold_router(facts: &FileFacts, var: VarId) -> bool {
    let is_maker = |call| {
        facts.last_name(call).is_some_and(|name| FRAMEWORKS.iter().any(|framework| framework.may_make_router(name)))
    };
    is_router_name(facts.str(facts.var(var).name)) || assigned_calls(facts, var).any(is_maker)
}

fn may_name_router(facts: &FileFacts, expr: ExprId) -> bool {
    match *facts.expr(expr) {
        Expr::Var(var) => may_hold_router(facts, var),
        Expr::Attr(_, name) => is_router_name(facts.str(name)),
        _ => false,
    }
}

fn assigned_calls(facts: &FileFacts, var: VarId) -> impl Iterator<Item = ExprId> {
    let options = facts.var(var).values.iter().flat_map(|value| match facts.expr(*value) {
        Expr::Either(options) => options,
        _ => std::slice::from_ref(value),
    });
    options.copied().filter(|&value| facts.call(value).is_some())
}

/// `a.use(x).get(y)`, then `a.use(x)`, then `a`.
pub fn chain(facts: &FileFacts, expr: ExprId) -> impl Iterator<Item = ExprId> {
    let gives_router = |method| VERBS.contains(&method) || matches!(method, "use" | "all" | "route");
    std::iter::successors(Some(expr), move |&link| {
        facts.method_call(link).filter(|(_, method)| gives_router(method)).map(|(receiver, _)| receiver)
    })
}

fn start_of_chain(facts: &FileFacts, expr: ExprId) -> ExprId {
    chain(facts, expr).last().unwrap_or(expr)
}
