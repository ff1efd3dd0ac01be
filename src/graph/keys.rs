//! Names for the pieces of knowledge that linking can read, and which of them an edit changes.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::syntax::{Expr, ExprId, FileFacts, Import};

/// A hash. A collision costs a needless linking, never a wrong graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(#[serde(with = "postcard::fixint::le")] u32);

impl Key {
    /// Every variable and member called `name` in the symbol `owner`, or their absence.
    pub fn var(path: &str, owner: &str, name: &str) -> Self {
        Self::of((0u8, path, owner, name))
    }

    /// A symbol's own description. For the module, that is its star imports and `__all__`.
    pub fn symbol(path: &str, qualname: &str) -> Self {
        Self::of((1u8, path, qualname))
    }

    pub fn import(path: &str, import: &Import) -> Self {
        Self::of((2u8, path, &import.module, &import.name))
    }

    /// Whether a file or folder exists.
    pub fn path(path: &str) -> Self {
        Self::of((3u8, path))
    }

    pub fn methods_named(name: &str) -> Self {
        Self::of((4u8, name))
    }

    pub fn subclasses(path: &str, qualname: &str) -> Self {
        Self::of((5u8, path, qualname))
    }

    /// Which calls a symbol makes and which symbols it holds, for the few readers that go through them all.
    pub fn body(path: &str, qualname: &str) -> Self {
        Self::of((6u8, path, qualname))
    }

    /// Never changes. It only marks the files that call a library's function of this name.
    pub fn library_function(name: &str) -> Self {
        Self::of((7u8, name))
    }

    fn of(parts: impl Hash) -> Self {
        let mut hasher = FxHasher::default();
        parts.hash(&mut hasher);
        let hash = hasher.finish();
        Self((hash ^ (hash >> 32)) as u32)
    }
}

/// Adds the keys whose meaning differs between two versions of a file. Line numbers do not count.
pub fn changed_keys(path: &str, old: &FileFacts, new: &FileFacts, changed: &mut Vec<Key>) {
    let (old, new) = (fingerprints(path, old), fingerprints(path, new));
    for (this, other) in [(&old, &new), (&new, &old)] {
        changed.extend(this.iter().filter(|&(key, print)| other.get(key) != Some(print)).map(|(key, _)| *key));
    }
}

fn fingerprints(path: &str, facts: &FileFacts) -> FxHashMap<Key, u64> {
    let var_keys: Vec<Key> =
        facts.vars.iter().map(|var| Key::var(path, &facts.symbol(var.owner).qualname, facts.str(var.name))).collect();
    // Variables of one name in different blocks share a key, and their order tells them apart.
    let mut counts: FxHashMap<Key, u32> = FxHashMap::default();
    let name_var = |(var, key): (&crate::syntax::Var, &Key)| {
        let ordinal = *counts.entry(*key).and_modify(|count| *count += 1).or_default();
        digest((&facts.symbol(var.owner).qualname, facts.str(var.name), ordinal))
    };
    let var_names: Vec<u64> = facts.vars.iter().zip(&var_keys).map(name_var).collect();
    let exprs = expr_digests(facts, &var_names);
    let all = |ids: &[ExprId]| digest(ids.iter().map(|&id| exprs[id as usize]).collect::<Vec<_>>());

    let mut prints: FxHashMap<Key, u64> = FxHashMap::default();
    let mut note = |key, print| _ = prints.entry(key).and_modify(|all| *all = digest((*all, print))).or_insert(print);
    for ((var, key), id) in facts.vars.iter().zip(&var_keys).zip(0..) {
        let is_member = facts.member(var.owner, facts.str(var.name)) == Some(id);
        note(*key, digest((is_member, exprs[var.declared as usize], all(&var.values))));
    }
    for symbol in &facts.symbols {
        let params: Vec<u64> = symbol.params.iter().map(|param| var_names[param.var as usize]).collect();
        let lists = [&symbol.declared_returns, &symbol.returns, &symbol.bases, &symbol.decorators].map(|ids| all(ids));
        note(Key::symbol(path, &symbol.qualname), digest((symbol.kind, symbol.traits, params, lists)));
    }
    for symbol in &facts.symbols[1..] {
        note(Key::body(path, &facts.symbol(symbol.parent).qualname), digest(&symbol.qualname));
    }
    for site in &facts.calls {
        note(Key::body(path, &facts.symbol(site.within).qualname), exprs[site.expr as usize]);
    }
    note(Key::symbol(path, ""), digest((all(&facts.star_imports), &facts.public_names)));
    prints
}

/// A digest of each expression's structure that does not depend on how the file numbers things.
fn expr_digests(facts: &FileFacts, var_names: &[u64]) -> Vec<u64> {
    let mut digests: Vec<u64> = Vec::with_capacity(facts.exprs.len());
    for expr in &facts.exprs {
        let mut hasher = Xxh3Default::new();
        std::mem::discriminant(expr).hash(&mut hasher);
        expr.for_each_operand(|operand| digests[operand as usize].hash(&mut hasher));
        match expr {
            Expr::Bool(value) => value.hash(&mut hasher),
            Expr::Number(text) | Expr::Str(text) | Expr::Bytes(text) | Expr::Free(text) | Expr::Attr(_, text) => {
                facts.str(*text).hash(&mut hasher);
            }
            Expr::Fixture(name, class) => (facts.str(*name), &facts.symbol(*class).qualname).hash(&mut hasher),
            Expr::Var(var) => var_names[*var as usize].hash(&mut hasher),
            Expr::Def(id) | Expr::This(id) | Expr::Super(id) => facts.symbol(*id).qualname.hash(&mut hasher),
            Expr::Module(index) | Expr::Imported(index) => facts.imports[*index as usize].hash(&mut hasher),
            Expr::CallbackParam { argument, position, .. } => (argument, position).hash(&mut hasher),
            Expr::Call(_, arguments) | Expr::New(_, arguments) => {
                arguments.iter().for_each(|argument| argument.keyword.map(|name| facts.str(name)).hash(&mut hasher));
            }
            _ => {}
        }
        digests.push(hasher.finish());
    }
    digests
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}
