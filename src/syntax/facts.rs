//! What one file says, in a form that is the same for every language.
//!
//! Names are already tied to their variables. Everything that needs another file is left as an
//! expression for `graph` to evaluate.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub type Name = CompactString;
/// Indexes [`FileFacts::strings`].
pub type StrId = u32;
/// Indexes [`FileFacts::symbols`].
pub type SymbolId = u32;
/// Indexes [`FileFacts::vars`].
pub type VarId = u32;
/// Indexes [`FileFacts::exprs`]. Operands come before the expressions that use them.
pub type ExprId = u32;

/// The symbol of a file's top-level code.
pub const MODULE: SymbolId = 0;
/// The expression about which nothing is known.
pub const UNKNOWN: ExprId = 0;
/// The member that holds what was assigned to `module.exports`.
pub const WHOLE_EXPORT: &str = "export=";
/// The attribute that leads from a Python module to the package around it.
pub const PARENT_PACKAGE: &str = "..";

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct FileFacts {
    pub strings: Vec<Name>,
    pub symbols: Vec<Symbol>,
    pub vars: Vec<Var>,
    pub exprs: Vec<Expr>,
    /// The variables that can be reached as `owner.name`, each behind a hash of those two, sorted.
    pub(super) members: Vec<(u16, VarId)>,
    pub imports: Vec<Import>,
    /// Modules whose names this one takes over wholesale.
    pub star_imports: Vec<ExprId>,
    /// Python's `__all__`, where it is a plain list.
    pub public_names: Option<Vec<Name>>,
    pub calls: Vec<CallSite>,
    /// The names that may stand for a symbol, where they are not called.
    pub references: Vec<Reference>,
    /// Whether the file is written to be run directly, which lets it import its siblings.
    pub is_script: bool,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Symbol {
    /// `Outer.inner`; empty for the module.
    pub qualname: Name,
    pub kind: SymbolKind,
    pub parent: SymbolId,
    pub line: u32,
    pub end_line: u32,
    /// First and last line of each definition of this name, decorators included.
    pub spans: Vec<(u32, u32)>,
    /// The first sentence of its documentation.
    pub doc: Name,
    pub params: Vec<Param>,
    pub declared_returns: Vec<ExprId>,
    pub returns: Vec<ExprId>,
    pub bases: Vec<ExprId>,
    pub decorators: Vec<ExprId>,
    pub traits: Traits,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SymbolKind {
    #[default]
    Module,
    Class,
    Interface,
    /// A JavaScript object or namespace that holds functions.
    Object,
    Function,
    Method,
    /// What a factory makes, such as a store or a model.
    Value,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Traits {
    /// Read like an attribute.
    pub property: bool,
    pub generator: bool,
    /// Has no body worth running: it is there to be overridden.
    pub placeholder: bool,
    pub fixture: bool,
    /// Calls a method of its own name, as an override does that extends another.
    pub passes_on: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Param {
    pub name: StrId,
    pub var: VarId,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Var {
    pub name: StrId,
    pub owner: SymbolId,
    /// Its annotated type, or [`UNKNOWN`].
    pub declared: ExprId,
    /// Everything that is assigned to it, in any order of execution.
    pub values: Vec<ExprId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Import {
    /// As written: `..pkg.mod` or `./file`.
    pub module: Name,
    /// For Python's `from module import name`, where the name may be a submodule.
    pub name: Option<Name>,
    pub kind: ImportKind,
}

/// Ordered from the strongest tie to the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ImportKind {
    Static,
    /// Inside a function.
    Deferred,
    /// `import()` or `importlib.import_module`.
    Dynamic,
    TypeOnly,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct CallSite {
    /// An [`Expr::Call`] or [`Expr::New`], or an attribute whose reading may be an effect.
    pub expr: ExprId,
    pub within: SymbolId,
    pub line: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub expr: ExprId,
    pub within: SymbolId,
    pub line: u32,
    pub role: Role,
}

/// What a name does where it stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It is passed, stored or returned.
    Value,
    /// It is a type, a base class or a decorator, or stands before a dot.
    Mention,
    /// It is called or exported, which other facts say.
    Silent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Argument {
    pub keyword: Option<StrId>,
    pub value: ExprId,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    Unknown,
    /// A value of a built-in type that is not a constant.
    Builtin,
    Null,
    Bool(bool),
    Number(StrId),
    Str(StrId),
    Bytes(StrId),
    List(Box<[ExprId]>),
    Tuple(Box<[ExprId]>),
    /// A dictionary, an object literal or an object type.
    Map(Box<[(ExprId, ExprId)]>),
    /// Any collection of these elements.
    SeqOf(ExprId),
    MapOf(ExprId, ExprId),
    /// A text that is put together from these parts.
    Joined(Box<[ExprId]>),
    /// `*args` at a call.
    Spread,

    Var(VarId),
    /// A name that the file does not bind: a built-in, or one from a star import.
    Free(StrId),
    Def(SymbolId),
    /// The module that an import names, by index into [`FileFacts::imports`].
    Module(u32),
    /// What `from module import name` binds.
    Imported(u32),
    /// `self` or `this` in a method of this class.
    This(SymbolId),
    Super(SymbolId),
    /// The pytest fixture of this name, as this class or the module sees it.
    Fixture(StrId, SymbolId),
    /// A parameter of a callback, typed by the function that it is passed to.
    CallbackParam {
        callee: ExprId,
        argument: u32,
        position: u32,
    },

    Attr(ExprId, StrId),
    Index(ExprId, ExprId),
    Call(ExprId, Box<[Argument]>),
    New(ExprId, Box<[Argument]>),
    /// A value of this type.
    Instance(ExprId),
    /// A lambda or a function type.
    Signature {
        params: Box<[ExprId]>,
        returns: ExprId,
    },
    Either(Box<[ExprId]>),
    /// What iterating over it yields.
    Element(ExprId),
    /// What `with` binds.
    Entered(ExprId),
    /// The result of an operator, named by its left operand.
    Operation(ExprId),
    /// Python's `+`, which joins lists as well as texts.
    Sum(ExprId, ExprId),
    /// What a wrapper makes of this: calling it runs that symbol, and nothing else is known of it.
    Wrapper(ExprId),
}

impl FileFacts {
    pub fn str(&self, id: StrId) -> &str {
        &self.strings[id as usize]
    }

    pub fn expr(&self, id: ExprId) -> &Expr {
        &self.exprs[id as usize]
    }

    pub fn var(&self, id: VarId) -> &Var {
        &self.vars[id as usize]
    }

    pub fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id as usize]
    }

    pub fn find_symbol(&self, qualname: &str) -> Option<SymbolId> {
        self.symbols.iter().position(|symbol| symbol.qualname == qualname).map(|id| id as SymbolId)
    }

    pub fn member(&self, owner: SymbolId, name: &str) -> Option<VarId> {
        let hash = member_hash(owner, name);
        let from = self.members[self.members.partition_point(|member| member.0 < hash)..].iter();
        let is_wanted = |var: &Var| var.owner == owner && self.str(var.name) == name;
        from.take_while(|member| member.0 == hash).map(|member| member.1).find(|&id| is_wanted(self.var(id)))
    }

    /// In the order of the source.
    pub fn members_of(&self, owner: SymbolId) -> impl Iterator<Item = &Var> {
        let is_member =
            move |&(var, id): &(&Var, VarId)| var.owner == owner && self.member(owner, self.str(var.name)) == Some(id);
        self.vars.iter().zip(0..).filter(is_member).map(|(var, _)| var)
    }

    /// The callee and arguments of a call expression.
    pub fn call(&self, id: ExprId) -> Option<(ExprId, &[Argument])> {
        match self.expr(id) {
            Expr::Call(callee, arguments) | Expr::New(callee, arguments) => Some((*callee, arguments)),
            _ => None,
        }
    }

    /// The argument of a call that stands at this position, or has this keyword.
    pub fn argument(&self, call: ExprId, position: usize, keyword: &str) -> Option<ExprId> {
        let placed = self.call(call)?.1.get(position).filter(|argument| argument.keyword.is_none());
        let placed = placed.map(|argument| argument.value).filter(|&value| *self.expr(value) != Expr::Spread);
        self.keyword_argument(call, keyword).or(placed)
    }

    pub fn keyword_argument(&self, call: ExprId, keyword: &str) -> Option<ExprId> {
        let is_named = |argument: &&Argument| argument.keyword.is_some_and(|name| self.str(name) == keyword);
        self.call(call)?.1.iter().find(is_named).map(|argument| argument.value)
    }

    /// The object and the name in `object.name(...)`.
    pub fn method_call(&self, call: ExprId) -> Option<(ExprId, &str)> {
        match *self.expr(self.call(call)?.0) {
            Expr::Attr(object, name) => Some((object, self.str(name))),
            _ => None,
        }
    }

    /// The symbol that a definition, or a call of a factory, gives its variable.
    pub fn defined_by(&self, value: ExprId) -> Option<SymbolId> {
        match self.expr(value) {
            Expr::Def(id) => Some(*id),
            Expr::Either(options) => match *self.expr(*options.last()?) {
                Expr::Wrapper(runs) => match self.expr(runs) {
                    Expr::Either(runs) => self.defined_by(runs[0]),
                    _ => self.defined_by(runs),
                },
                _ => None,
            },
            _ => None,
        }
    }

    /// The text of a string constant.
    pub fn text(&self, id: ExprId) -> Option<&str> {
        if let Expr::Str(text) = *self.expr(id) { Some(self.str(text)) } else { None }
    }

    /// The last name that an expression spells: `b` for `a.b` and for `a.b()`.
    pub fn last_name(&self, id: ExprId) -> Option<&str> {
        match *self.expr(id) {
            Expr::Var(var) => Some(self.str(self.var(var).name)),
            Expr::Free(name) | Expr::Attr(_, name) => Some(self.str(name)),
            Expr::Call(inner, _) | Expr::New(inner, _) | Expr::Index(inner, _) => self.last_name(inner),
            _ => None,
        }
    }

    /// The expression as a dotted name, if it is one.
    pub fn dotted(&self, id: ExprId) -> Option<String> {
        match *self.expr(id) {
            Expr::Var(_) | Expr::Free(_) => self.last_name(id).map(String::from),
            Expr::Attr(base, name) => Some(format!("{}.{}", self.dotted(base)?, self.str(name))),
            _ => None,
        }
    }

    /// The module behind a top-level name of a script, and the name in it if it is not the whole module.
    pub fn imported_as(&self, local: &str) -> Option<(&str, Option<&str>)> {
        let module = |id| {
            if let Expr::Module(import) = *self.expr(id) {
                Some(self.imports[import as usize].module.as_str())
            } else {
                None
            }
        };
        let values = self
            .vars
            .iter()
            .filter(|var| var.owner == MODULE && self.str(var.name) == local)
            .flat_map(|var| &var.values);
        values.into_iter().find_map(|&value| match *self.expr(value) {
            Expr::Attr(base, name) => Some((module(base)?, Some(self.str(name)))),
            _ => Some((module(value)?, None)),
        })
    }
}

pub(super) fn member_hash(owner: SymbolId, name: &str) -> u16 {
    xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), owner.into()) as u16
}

impl Symbol {
    pub fn name(&self) -> &str {
        self.qualname.rsplit('.').next().unwrap_or_default()
    }
}

impl SymbolKind {
    pub fn is_function(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }
}

impl Expr {
    /// Calls `visit` with each operand.
    pub fn for_each_operand(&self, mut visit: impl FnMut(ExprId)) {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Either(items) | Self::Joined(items) => {
                items.iter().copied().for_each(visit)
            }
            Self::Map(entries) => entries.iter().flat_map(|&(key, value)| [key, value]).for_each(visit),
            Self::MapOf(first, second) | Self::Index(first, second) | Self::Sum(first, second) => {
                [*first, *second].into_iter().for_each(visit)
            }
            Self::Call(callee, arguments) | Self::New(callee, arguments) => {
                visit(*callee);
                arguments.iter().for_each(|argument| visit(argument.value));
            }
            Self::Signature { params, returns } => params.iter().chain([returns]).copied().for_each(visit),
            Self::SeqOf(inner)
            | Self::Attr(inner, _)
            | Self::Instance(inner)
            | Self::Element(inner)
            | Self::Entered(inner)
            | Self::Operation(inner)
            | Self::Wrapper(inner)
            | Self::CallbackParam { callee: inner, .. } => visit(*inner),
            _ => {}
        }
    }
}
