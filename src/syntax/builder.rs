//! Collects [`FileFacts`] during a walk: scopes, variables and shared expressions.

use compact_str::format_compact;
use rustc_hash::FxHashMap;

use super::facts::*;
use super::tree::Node;

/// Longer strings and collections are data, and are not kept as constants.
const MAX_STRING: usize = 200;
const MAX_ITEMS: usize = 32;

pub type ScopeId = u32;

#[derive(Clone, Copy, PartialEq)]
pub enum ScopeKind {
    Function,
    Block,
    /// A Python module: its variables are also members.
    Module,
    /// A Python class body: its variables are members, and functions inside do not see them.
    Class,
}

struct Scope {
    parent: Option<ScopeId>,
    kind: ScopeKind,
    symbol: SymbolId,
}

/// What a function body gives back.
#[derive(Default)]
pub struct Results {
    pub returned: Vec<ExprId>,
    pub yielded: Vec<ExprId>,
}

#[derive(Default)]
pub struct Builder {
    pub facts: FileFacts,
    /// One entry for each function around the current position.
    pub results: Vec<Results>,
    /// The symbol whose decorators, signature or factory call is being read, outside its own scope.
    pub subject: Option<SymbolId>,
    strings: FxHashMap<Name, StrId>,
    exprs: FxHashMap<Expr, ExprId>,
    symbols: FxHashMap<(SymbolId, StrId), SymbolId>,
    members: FxHashMap<(SymbolId, StrId), VarId>,
    imports: FxHashMap<Import, u32>,
    scopes: Vec<Scope>,
    scope: ScopeId,
    bindings: FxHashMap<(ScopeId, StrId), VarId>,
    /// A name can be bound after its use, so these are tied to variables at the end.
    references: FxHashMap<(ScopeId, StrId), ExprId>,
    late_assignments: Vec<(ExprId, ExprId)>,
}

impl Builder {
    pub fn new(root: Node, kind: ScopeKind) -> Self {
        let mut builder = Self::default();
        let end_line = root.end_line();
        builder.facts.symbols.push(Symbol { line: 1, end_line, spans: vec![(1, end_line)], ..Symbol::default() });
        builder.scopes.push(Scope { parent: None, kind, symbol: MODULE });
        builder.add(Expr::Unknown);
        builder
    }

    pub fn finish(mut self) -> FileFacts {
        for (&(scope, name), &reference) in &self.references {
            if let Some(var) = self.lookup(scope, name) {
                self.facts.exprs[reference as usize] = Expr::Var(var);
            }
        }
        for (reference, value) in std::mem::take(&mut self.late_assignments) {
            if let Expr::Var(var) = *self.facts.expr(reference) {
                self.assign(var, value);
            }
        }
        self.drop_plain_references();
        self.pass_local_arguments();
        let hashed = |(&(owner, name), &var)| (member_hash(owner, self.facts.str(name)), var);
        let mut members: Vec<(u16, VarId)> = self.members.iter().map(hashed).collect();
        members.sort_unstable();
        FileFacts { members, ..self.facts }
    }

    pub fn intern(&mut self, text: &str) -> StrId {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let id = self.facts.strings.len() as StrId;
        self.facts.strings.push(text.into());
        self.strings.insert(text.into(), id);
        id
    }

    pub fn add(&mut self, expr: Expr) -> ExprId {
        *self.exprs.entry(expr).or_insert_with_key(|expr| {
            self.facts.exprs.push(expr.clone());
            self.facts.exprs.len() as ExprId - 1
        })
    }

    /// A constant made by `make`, or just a built-in value if the text is missing or long.
    pub fn constant(&mut self, text: Option<&str>, make: fn(StrId) -> Expr) -> ExprId {
        let expr = text.filter(|text| text.len() <= MAX_STRING).map_or(Expr::Builtin, |text| make(self.intern(text)));
        self.add(expr)
    }

    pub fn sequence(&mut self, mut items: Vec<ExprId>, make: fn(Box<[ExprId]>) -> Expr) -> ExprId {
        // A list of calls may be a table of routes, of which each one counts.
        if items.len() <= MAX_ITEMS || self.facts.call(items[MAX_ITEMS]).is_some() {
            return self.add(make(items.into()));
        }
        items.truncate(MAX_ITEMS);
        let element = self.either(items);
        self.add(Expr::SeqOf(element))
    }

    pub fn either(&mut self, options: Vec<ExprId>) -> ExprId {
        match options[..] {
            [] => UNKNOWN,
            [only] => only,
            _ => self.add(Expr::Either(options.into())),
        }
    }

    pub fn attr(&mut self, base: ExprId, name: &str) -> ExprId {
        let name = self.intern(name);
        self.add(Expr::Attr(base, name))
    }

    pub fn nth(&mut self, sequence: ExprId, position: usize) -> ExprId {
        let index = self.constant(Some(&format_compact!("{position}")), Expr::Number);
        self.add(Expr::Index(sequence, index))
    }

    /// `base.name` as the source reads it. Reading the process's own state counts like a call.
    pub fn read_attr(&mut self, base: ExprId, name: &str, node: Node) -> ExprId {
        let expr = self.attr(base, name);
        if matches!(name, "environ" | "env" | "stdin") {
            self.facts.calls.push(CallSite { expr, within: self.symbol(), line: node.line() });
        }
        expr
    }

    pub fn reference(&mut self, name: &str) -> ExprId {
        let name = self.intern(name);
        *self.references.entry((self.scope, name)).or_insert_with(|| {
            self.facts.exprs.push(Expr::Free(name));
            self.facts.exprs.len() as ExprId - 1
        })
    }

    /// Notes that the name `expr` is read at `line`.
    pub fn note(&mut self, expr: ExprId, role: Role, line: impl FnOnce() -> u32) -> ExprId {
        if role != Role::Silent {
            let within = self.subject.unwrap_or(self.symbol());
            // Nothing shows the line of a mention, so one for each symbol is enough.
            let line = if role == Role::Value { line() } else { 0 };
            self.facts.references.push(Reference { expr, within, line, role });
        }
        expr
    }

    /// A value that `call` makes for the symbol `id`. Calling it runs that symbol, and what the call wraps.
    pub fn made(&mut self, id: SymbolId, call: ExprId) -> ExprId {
        let first_argument = |&call: &ExprId| Some(self.facts.call(call)?.1.first()?.value);
        let wrapped = std::iter::successors(first_argument(&call), first_argument).last();
        let runs: Vec<ExprId> = [self.add(Expr::Def(id))].into_iter().chain(wrapped).collect();
        let runs = self.either(runs);
        let wrapper = self.add(Expr::Wrapper(runs));
        self.either(vec![call, wrapper])
    }

    /// Whether `name` is known by now to stand for a function of this file.
    pub fn is_own_function(&mut self, name: &str) -> bool {
        let is_function =
            |facts: &FileFacts, value| facts.defined_by(value).is_some_and(|id| facts.symbol(id).kind.is_function());
        self.visible(name)
            .is_some_and(|var| self.facts.var(var).values.iter().any(|&value| is_function(&self.facts, value)))
    }

    pub fn record_call(&mut self, call: Expr, line: u32) -> ExprId {
        let expr = self.add(call);
        let around = self.facts.symbol(self.symbol());
        if around.kind == SymbolKind::Method
            && self.facts.method_call(expr).is_some_and(|(_, name)| name == around.name())
        {
            self.symbol_mut(self.symbol()).traits.passes_on = true;
        }
        self.facts.calls.push(CallSite { expr, within: self.symbol(), line });
        expr
    }

    pub fn import(&mut self, module: &str, name: Option<&str>, kind: ImportKind) -> u32 {
        let kind = if kind == ImportKind::Static && !self.results.is_empty() { ImportKind::Deferred } else { kind };
        let import = Import { module: module.into(), name: name.map(Name::from), kind };
        *self.imports.entry(import).or_insert_with_key(|import| {
            self.facts.imports.push(import.clone());
            self.facts.imports.len() as u32 - 1
        })
    }

    pub fn enter(&mut self, kind: ScopeKind, symbol: SymbolId) {
        self.scopes.push(Scope { parent: Some(self.scope), kind, symbol });
        self.scope = self.scopes.len() as ScopeId - 1;
    }

    pub fn leave(&mut self) {
        self.scope = self.current().parent.unwrap_or_default();
    }

    pub fn scope_kind(&self) -> ScopeKind {
        self.current().kind
    }

    /// The symbol that code at the current position belongs to.
    pub fn symbol(&self) -> SymbolId {
        self.current().symbol
    }

    pub fn symbol_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.facts.symbols[id as usize]
    }

    /// The symbol `name` under `parent`. Definitions of one name share it, and the longest gives its lines.
    pub fn define(&mut self, parent: SymbolId, name: &str, kind: SymbolKind, first_line: u32, node: Node) -> SymbolId {
        let id = self.symbol_named(parent, name, kind, node);
        let (line, end_line) = (node.field("name").unwrap_or(node).line(), node.end_line());
        let symbol = self.symbol_mut(id);
        if symbol.spans.is_empty() || end_line.saturating_sub(line) >= symbol.end_line.saturating_sub(symbol.line) {
            (symbol.line, symbol.end_line) = (line, end_line);
        }
        if matches!(symbol.kind, SymbolKind::Object | SymbolKind::Interface) && kind != SymbolKind::Object {
            symbol.kind = kind;
        }
        symbol.spans.push((first_line, end_line));
        id
    }

    /// The symbol `name` under `parent`, which `node` mentions but need not define.
    pub fn symbol_named(&mut self, parent: SymbolId, name: &str, kind: SymbolKind, node: Node) -> SymbolId {
        let key = (parent, self.intern(name));
        *self.symbols.entry(key).or_insert_with(|| {
            let prefix = &self.facts.symbols[parent as usize].qualname;
            let qualname = if parent == MODULE { name.into() } else { format_compact!("{prefix}.{name}") };
            let (line, end_line) = (node.line(), node.end_line());
            self.facts.symbols.push(Symbol { qualname, kind, parent, line, end_line, ..Symbol::default() });
            self.facts.symbols.len() as SymbolId - 1
        })
    }

    /// Stores what the function that just ended gives back.
    pub fn end_function(&mut self, symbol: Option<SymbolId>) -> ExprId {
        let Results { returned, yielded } = self.results.pop().unwrap_or_default();
        let generator = !yielded.is_empty();
        let mut result = self.either(if generator { yielded } else { returned });
        if generator {
            result = self.add(Expr::SeqOf(result));
        }
        if let Some(symbol) = symbol.map(|id| self.symbol_mut(id)) {
            symbol.traits.generator |= generator;
            symbol.returns.push(result);
        }
        self.leave();
        result
    }

    /// The variable `name` of the current scope.
    pub fn declare(&mut self, name: &str) -> VarId {
        self.declare_in(self.scope, name)
    }

    /// The variable `name` of the nearest scope that is not a block.
    pub fn declare_hoisted(&mut self, name: &str) -> VarId {
        let scope = self.chain(self.scope).find(|&scope| self.scopes[scope as usize].kind != ScopeKind::Block);
        self.declare_in(scope.unwrap_or_default(), name)
    }

    /// Makes `name` stand for the module's variable (`global`) or an outer function's (`nonlocal`).
    pub fn share_outer(&mut self, name: &str, global: bool) {
        let id = self.intern(name);
        let outer = if global { Some(self.declare_in(0, name)) } else { self.lookup(self.scope, id) };
        if let Some(var) = outer {
            self.bindings.insert((self.scope, id), var);
        }
    }

    /// The variable that `name` means, among those declared so far.
    pub fn visible(&mut self, name: &str) -> Option<VarId> {
        let name = self.intern(name);
        self.lookup(self.scope, name)
    }

    /// The class whose instance the variable `name` holds, if it is a method's `self` or `this`.
    pub fn receiver_class(&mut self, name: &str) -> Option<SymbolId> {
        let var = self.visible(name)?;
        let value = *self.facts.var(var).values.first()?;
        let instance = if let Expr::Attr(instance, _) = *self.facts.expr(value) { instance } else { value };
        match *self.facts.expr(instance) {
            Expr::This(class) => Some(class),
            _ => None,
        }
    }

    pub fn member(&mut self, owner: SymbolId, name: &str) -> VarId {
        let name = self.intern(name);
        *self.members.entry((owner, name)).or_insert_with(|| new_var(&mut self.facts, owner, name))
    }

    pub fn assign(&mut self, var: VarId, value: ExprId) {
        let values = &mut self.facts.vars[var as usize].values;
        if values.len() < MAX_ITEMS && !values.contains(&value) {
            values.push(value);
        }
    }

    /// Assigns to whichever variable `name` turns out to mean.
    pub fn assign_name(&mut self, name: &str, value: ExprId) {
        let reference = self.reference(name);
        self.late_assignments.push((reference, value));
    }

    pub fn annotate(&mut self, var: VarId, declared: ExprId) {
        if declared != UNKNOWN {
            self.facts.vars[var as usize].declared = declared;
        }
    }

    fn declare_in(&mut self, scope: ScopeId, name: &str) -> VarId {
        let id = self.intern(name);
        if let Some(&var) = self.bindings.get(&(scope, id)) {
            return var;
        }
        let Scope { kind, symbol, .. } = self.scopes[scope as usize];
        let var = match kind {
            ScopeKind::Module | ScopeKind::Class => self.member(symbol, name),
            ScopeKind::Function | ScopeKind::Block => new_var(&mut self.facts, symbol, id),
        };
        self.bindings.insert((scope, id), var);
        var
    }

    fn lookup(&self, from: ScopeId, name: StrId) -> Option<VarId> {
        let mut seen = self.chain(from).filter(|&at| at == from || self.scopes[at as usize].kind != ScopeKind::Class);
        seen.find_map(|scope| self.bindings.get(&(scope, name)).copied())
    }

    fn chain(&self, from: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(from), |&scope| self.scopes[scope as usize].parent)
    }

    fn current(&self) -> &Scope {
        &self.scopes[self.scope as usize]
    }

    /// Most names are parameters and local data, whose values were noted where they came from.
    fn drop_plain_references(&mut self) {
        let mut references = std::mem::take(&mut self.facts.references);
        let facts = &self.facts;
        let names_symbol = |var: &Var| {
            var.values.iter().any(|&value| match *facts.expr(value) {
                Expr::Imported(_) | Expr::Module(_) => true,
                Expr::Attr(base, name) => name == var.name || matches!(facts.expr(base), Expr::Module(_)),
                _ => facts.defined_by(value).is_some(),
            })
        };
        let kept: Vec<bool> = facts.vars.iter().map(names_symbol).collect();
        references.retain(|reference| match *facts.expr(reference.expr) {
            Expr::Var(var) => kept[var as usize],
            Expr::Free(_) => !facts.star_imports.is_empty(),
            _ => true,
        });
        references.sort_unstable_by_key(|reference| (reference.expr, reference.within, reference.line));
        references.dedup();
        self.facts.references = references;
    }

    /// Gives parameters without a type the arguments that this file's own plain calls pass to them.
    fn pass_local_arguments(&mut self) {
        let facts = &self.facts;
        let mut passed = Vec::new();
        for (callee, arguments) in facts.calls.iter().filter_map(|site| facts.call(site.expr)) {
            let Expr::Var(var) = *facts.expr(callee) else { continue };
            let [value] = facts.var(var).values[..] else { continue };
            let Expr::Def(function) = *facts.expr(value) else { continue };
            let params = &facts.symbol(function).params;
            for (position, argument) in arguments.iter().enumerate() {
                let param = match argument.keyword {
                    Some(keyword) => params.iter().find(|param| param.name == keyword),
                    None => params.get(position),
                };
                let informative = matches!(
                    facts.expr(argument.value),
                    Expr::Var(_) | Expr::Attr(..) | Expr::Call(..) | Expr::New(..)
                );
                if let Some(param) = param.filter(|param| informative && facts.var(param.var).declared == UNKNOWN) {
                    passed.push((param.var, argument.value));
                }
            }
        }
        for (var, value) in passed {
            self.assign(var, value);
        }
    }
}

fn new_var(facts: &mut FileFacts, owner: SymbolId, name: StrId) -> VarId {
    facts.vars.push(Var { name, owner, declared: UNKNOWN, values: Vec::new() });
    facts.vars.len() as VarId - 1
}
