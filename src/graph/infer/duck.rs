//! Calls on objects of unknown type, matched by how the object is used and what it is called.

use rustc_hash::FxHashMap;

use super::Inference;
use super::builtins::is_common_method;
use crate::graph::link_view::Sym;
use crate::language::is_test_code;
use crate::syntax::{Expr, ExprId};
use crate::words::words;

/// A name that more methods than this share says nothing.
const MAX_CANDIDATES: usize = 160;
/// With more unrelated classes than this left over, a link would be a guess.
const MAX_FAMILIES: usize = 2;

/// What the home file shows about its objects.
#[derive(Default)]
pub struct Evidence<'a> {
    /// The attributes that are read from each expression.
    attributes: Option<FxHashMap<ExprId, Vec<&'a str>>>,
}

struct Candidate {
    method: Sym,
    /// The topmost class that has the method: overrides share it.
    family: Sym,
    /// How many of the object's other attributes the class has.
    matched: usize,
    named_alike: bool,
    nearby: bool,
}

impl<'a> Inference<'a> {
    /// The methods that `receiver.name()` in the home file most likely reaches.
    pub fn duck_typed(&mut self, receiver: ExprId, name: &'a str) -> Vec<Sym> {
        let others = self.other_attributes(receiver, name);
        let hint = self.reader.facts(self.reader.home).last_name(receiver).unwrap_or_default();
        let mut candidates: Vec<Candidate> = Vec::new();
        for (method, class, nearby) in self.reachable_methods(name) {
            let lineage = self.lineage(class);
            let family = lineage.classes.iter().rev().copied().find(|&owner| self.reader.member(owner, name).is_some());
            let matched = others.iter().filter(|other| self.has_member(class, other)).count();
            let named_alike =
                lineage.classes.iter().any(|&owner| is_named_alike(hint, self.reader.symbol(owner).name()));
            candidates.push(Candidate { method, family: family.unwrap_or(class), matched, named_alike, nearby });
        }
        let mut families: Vec<(Sym, (usize, bool, bool))> = Vec::new();
        for candidate in &candidates {
            match families.iter_mut().find(|(family, _)| *family == candidate.family) {
                Some((_, best)) => {
                    *best = (best.0.max(candidate.matched), best.1 || candidate.named_alike, best.2 || candidate.nearby)
                }
                None => families.push((candidate.family, (candidate.matched, candidate.named_alike, candidate.nearby))),
            }
        }
        let Some(best @ (matched, named_alike, _)) = families.iter().map(|&(_, score)| score).max() else {
            return Vec::new();
        };
        families.retain(|&(_, score)| score == best);
        let has_telling_use = others.iter().any(|other| !is_common_method(other));
        let convincing = if is_common_method(name) {
            matched == others.len() && (has_telling_use || named_alike)
        } else {
            named_alike || 2 * matched + 1 >= others.len()
        };
        if !convincing || families.len() > MAX_FAMILIES {
            return Vec::new();
        }
        candidates.retain(|candidate| families.iter().any(|(family, _)| *family == candidate.family));
        candidates.into_iter().map(|candidate| candidate.method).collect()
    }

    /// The methods of this name that the home file could meet: each with its class, and whether the file is close to it.
    fn reachable_methods(&mut self, name: &'a str) -> Vec<(Sym, Sym, bool)> {
        let (layout, home) = (self.reader.layout, self.reader.home);
        let near: Vec<_> = self.reader.imported_files().chain([home]).collect();
        let mut units: Vec<u32> = near.iter().map(|&file| layout.unit(file)).collect();
        units.sort_unstable();
        units.dedup();
        let mut reachable = Vec::new();
        for unit in units {
            for &(method, class) in self.reader.methods_named(unit, name) {
                let (path, nearby) = (layout.path(method.file), near.contains(&method.file));
                if path.ends_with(".py") == self.is_python && (nearby || !is_test_code(path)) {
                    reachable.push((method, class, nearby));
                }
            }
        }
        if reachable.len() > MAX_CANDIDATES { Vec::new() } else { reachable }
    }

    fn other_attributes(&mut self, receiver: ExprId, name: &str) -> Vec<&'a str> {
        let facts = self.reader.facts(self.reader.home);
        let attributes = self.duck.attributes.get_or_insert_with(|| {
            let mut attributes: FxHashMap<ExprId, Vec<&str>> = FxHashMap::default();
            for expr in &facts.exprs {
                if let Expr::Attr(base @ 1.., name) = *expr {
                    attributes.entry(base).or_default().push(facts.str(name));
                }
            }
            attributes
        });
        let all = attributes.get(&receiver).into_iter().flatten().copied();
        all.filter(|&other| other != name && !other.starts_with("__")).take(16).collect()
    }
}

/// Whether a variable's name suggests a class: `compiler` for `SQLCompiler`, `ctx` for `Context`.
fn is_named_alike(variable: &str, class: &str) -> bool {
    let (Some(hint), Some(noun)) = (words(variable).last(), words(class).last()) else { return false };
    let (hint, noun) = (hint.to_ascii_lowercase(), noun.to_ascii_lowercase());
    let mut letters = noun.bytes();
    let abbreviates = (3..=5).contains(&hint.len())
        && hint.bytes().next() == noun.bytes().next()
        && hint.bytes().all(|letter| letters.any(|known| known == letter));
    abbreviates || (hint.len() > 2 && class.to_ascii_lowercase().ends_with(&hint))
}
