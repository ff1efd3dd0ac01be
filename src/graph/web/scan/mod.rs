//! Goes through one file, and shows each framework the calls that may concern it.

mod handlers;
mod routers;

pub use handlers::View;
pub use routers::{Found, chain};

use rustc_hash::FxHashSet;

use super::declared::{Entry, Mount, Target, Template, Web};
use super::frameworks::FRAMEWORKS;
use crate::graph::infer::{Assumed, Inference, Value, Values};
use crate::graph::layout::FileId;
use crate::graph::link::SymbolRef;
use crate::graph::link_view::Sym;
use crate::language::is_test_code;
use crate::syntax::{Argument, CallSite, Expr, ExprId, FileFacts};

/// How many helpers deep a router is followed.
const MAX_HELPERS: usize = 3;

/// An expression of any file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct At {
    pub file: FileId,
    pub expr: ExprId,
}

/// A call in the file, or in a helper to which the file hands a router.
#[derive(Clone, Copy)]
pub struct Call {
    pub at: At,
    pub within: Sym,
    /// 0 in another file, whose lines can move without this one being linked again.
    pub line: u32,
}

pub struct Scan<'a, 'i> {
    pub inference: &'i mut Inference<'a>,
    pub web: Web,
    /// Those that are being gone through for a caller, and all that have been.
    helpers: Vec<Sym>,
    entered: FxHashSet<Sym>,
}

pub fn scan(inference: &mut Inference) -> Web {
    let mut scan = Scan { inference, web: Web::default(), helpers: Vec::new(), entered: FxHashSet::default() };
    let (file, facts) = (scan.home(), scan.facts(scan.home()));
    // Tracing origins is slow, so what is known already decides which calls need it.
    let sites: Vec<&CallSite> = facts.calls.iter().filter(|site| scan.may_concern_router(site.expr)).collect();
    scan.declare_routers();
    let mut adders = vec![None; scan.web.entries.len()];
    for call in sites.into_iter().map(|site| Call::at(file, site, site.line)) {
        scan.visit(call);
        adders.resize(scan.web.entries.len(), Some(call.within));
    }
    // What a helper adds for its callers says more than what it adds by itself.
    let mut adders = adders.into_iter();
    scan.web.entries.retain(|_| adders.next().flatten().is_none_or(|adder| !scan.entered.contains(&adder)));
    FRAMEWORKS.iter().enumerate().for_each(|(index, framework)| framework.scan_file(&mut scan, index));
    let path = scan.inference.reader.layout.path(file);
    if scan.inference.is_python && !is_test_code(path) && ["settings", "config"].iter().any(|word| path.contains(word))
    {
        scan.python_settings();
    }
    scan.requests();
    scan.web
}

impl At {
    /// Another expression of the same file.
    pub fn to(self, expr: ExprId) -> Self {
        Self { expr, ..self }
    }
}

impl Call {
    fn at(file: FileId, site: &CallSite, line: u32) -> Self {
        Self { at: At { file, expr: site.expr }, within: Sym { file, id: site.within }, line }
    }
}

impl<'a> Scan<'a, '_> {
    pub fn home(&self) -> FileId {
        self.inference.reader.home
    }

    pub fn facts(&self, file: FileId) -> &'a FileFacts {
        self.inference.reader.facts(file)
    }

    pub fn eval(&mut self, at: At) -> Values<'a> {
        self.inference.eval(at.file, at.expr)
    }

    pub fn argument(&self, call: At, position: usize, keyword: &str) -> Option<At> {
        self.facts(call.file).argument(call.expr, position, keyword).map(|expr| call.to(expr))
    }

    pub fn keyword(&self, call: At, keyword: &str) -> Option<At> {
        self.facts(call.file).keyword_argument(call.expr, keyword).map(|expr| call.to(expr))
    }

    /// The arguments without a keyword.
    pub fn positional(&self, call: At) -> Vec<At> {
        let arguments = self.facts(call.file).call(call.expr).map_or(&[][..], |(_, arguments)| arguments);
        arguments.iter().filter(|argument| argument.keyword.is_none()).map(|argument| call.to(argument.value)).collect()
    }

    /// The values of an argument, or none if it is not given.
    pub fn given(&mut self, argument: Option<At>) -> Values<'a> {
        argument.map(|at| self.eval(at)).unwrap_or_default()
    }

    pub fn is_given_as(&self, argument: Option<At>, value: bool) -> bool {
        argument.is_some_and(|at| *self.facts(at.file).expr(at.expr) == Expr::Bool(value))
    }

    /// What `name` is in an object or a class, or nothing.
    pub fn property(&mut self, owners: &Values<'a>, name: &'a str) -> Values<'a> {
        let owners =
            owners.iter().filter(|owner| matches!(owner, Value::Record(..) | Value::Instance(..) | Value::Class(..)));
        owners.map(|owner| self.inference.attr(owner, name).known()).collect()
    }

    /// The items of the lists that are written out among the values.
    pub fn items_of(&mut self, values: &Values<'a>) -> Vec<At> {
        let items = |at: At| match self.facts(at.file).expr(at.expr) {
            Expr::List(items) | Expr::Tuple(items) => items.iter().map(|&item| at.to(item)).collect(),
            _ => Vec::new(),
        };
        written(values).flat_map(items).collect()
    }

    /// The dotted name of the library's function that a call or a bare decorator names.
    pub fn library_name(&mut self, call: At) -> Option<String> {
        let callee = self.facts(call.file).call(call.expr).map_or(call.expr, |(callee, _)| callee);
        let name = |value: &Value| if let Value::External(path) = value { Some(path.to_string()) } else { None };
        self.eval(call.to(callee)).iter().find_map(name)
    }

    pub fn add(&mut self, router: &SymbolRef, path: Template, target: Target) {
        self.web.entries.push(Entry { router: router.clone(), path, target });
    }

    pub fn mount_under(&mut self, router: &SymbolRef, prefixes: &[Template], mount: Mount) {
        prefixes.iter().for_each(|prefix| self.add(router, prefix.clone(), Target::Mount(mount.clone())));
    }

    /// Takes a call in a loop over a written list once for each element, so that its arguments belong together.
    fn visit(&mut self, call: Call) {
        self.inference.trace_origins();
        let Some(element) = self.loop_element(call.at, 0) else { return self.visit_once(call) };
        let elements = self.eval(element);
        let is_row = |value: &&Value| matches!(value, Value::Record(..) | Value::Tuple(_) | Value::Instance(..));
        if elements.iter().filter(is_row).count() < 2 {
            return self.visit_once(call);
        }
        for row in elements.iter().filter(is_row) {
            let earlier = self.inference.assume(vec![(Assumed::Expr(element.file, element.expr), row.clone().into())]);
            self.visit_once(call);
            self.inference.retract(earlier);
        }
    }

    /// The element of a loop from which the arguments of a call are taken.
    fn loop_element(&self, at: At, depth: usize) -> Option<At> {
        let facts = self.facts(at.file);
        let inner = |expr| if depth < 6 { self.loop_element(at.to(expr), depth + 1) } else { None };
        match facts.expr(at.expr) {
            Expr::Element(_) | Expr::CallbackParam { .. } => Some(at),
            Expr::Var(var) => inner(*facts.var(*var).values.first()?),
            Expr::Attr(base, _) | Expr::Index(base, _) => inner(*base),
            Expr::Joined(parts) => parts.iter().copied().find_map(inner),
            Expr::Call(_, arguments) if depth == 0 => arguments.iter().find_map(|argument| inner(argument.value)),
            _ => None,
        }
    }

    fn visit_once(&mut self, call: Call) {
        let facts = self.facts(call.at.file);
        let receiver = facts.method_call(call.at.expr);
        let routers = receiver.map_or(Vec::new(), |(receiver, _)| self.routers_of_call(call.at, receiver));
        if let Some((_, method)) = receiver.filter(|_| !routers.is_empty()) {
            routers.iter().for_each(|router| FRAMEWORKS[router.framework].router_called(self, router, method, call));
        } else if let Some((callee, arguments)) = facts.call(call.at.expr) {
            self.enter_helpers(call.within, call.at.to(callee), arguments);
        }
    }

    /// A function that is handed a router adds its routes for the caller.
    fn enter_helpers(&mut self, caller: Sym, callee: At, arguments: &[Argument]) {
        let passed: Vec<Values> = arguments.iter().map(|argument| self.eval(callee.to(argument.value))).collect();
        if self.helpers.len() == MAX_HELPERS || passed.iter().all(|values| self.routers_in(values).is_empty()) {
            return;
        }
        let callees = self.eval(callee);
        let called: Values = callees.iter().map(|value| self.inference.callable_part(value)).collect();
        for value in callees.iter().chain(called.iter()) {
            let Value::Function(helper, receiver) = *value else { continue };
            if helper == caller || self.helpers.contains(&helper) || !self.web.take_step() {
                continue;
            }
            let (theirs, ours) = (self.facts(helper.file), self.facts(callee.file));
            let skipped = usize::from(receiver.is_some() && self.inference.is_python);
            let mut assumptions = Vec::new();
            for (param, position) in self.inference.reader.symbol(helper).params.iter().skip(skipped).zip(0..) {
                let is_for_param = |&(at, argument): &(usize, &Argument)| {
                    argument.keyword.map_or(at == position, |name| ours.str(name) == theirs.str(param.name))
                };
                if let Some((at, _)) = arguments.iter().enumerate().find(is_for_param) {
                    assumptions.push((Assumed::Var(helper.file, param.var), passed[at].clone()));
                    let stand_in = self.holder(helper.file, param.var);
                    self.web.absorbed.push(stand_in);
                }
            }
            let earlier = self.inference.assume(assumptions);
            self.helpers.push(helper);
            self.entered.insert(helper);
            for site in self.inference.reader.calls_in(helper) {
                self.visit(Call::at(helper.file, site, if helper.file == self.home() { site.line } else { 0 }));
            }
            self.helpers.pop();
            self.inference.retract(earlier);
        }
    }
}

/// The expressions that wrote the values.
pub fn written<'v>(values: &'v Values) -> impl Iterator<Item = At> + 'v {
    values
        .iter()
        .filter_map(|value| if let Value::Written(file, expr) = *value { Some(At { file, expr }) } else { None })
}
