//! The names that a case can patch, and what stands in for them.

use super::invent::DEPTH;
use super::{Inventor, ValueSlot, remember};
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::tuning;
use crate::generate::value::{Value, Wrapper};
use crate::index::Literal;
use crate::syntax::SymbolId;

#[derive(Debug, Clone)]
pub struct Patch {
    pub target: String,
    pub patch_use: PatchUse,
    /// Whether a test keeps it even where it is not called, in case the code changes.
    pub is_safeguard: bool,
    /// The type of what stands in.
    pub declared: Type,
    /// The symbols whose runs may need it.
    pub symbols: Vec<SymbolId>,
    /// What the real function is seen to return.
    pub results: Vec<Literal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchUse {
    /// It keeps the code from the outside world.
    Needed,
    /// The real thing is harmless, but a stand-in may reach more.
    Optional,
    /// Only there to fail.
    ToFail,
}

impl Patch {
    pub fn new(target: String, patch_use: PatchUse, declared: Type) -> Self {
        Self { target, patch_use, is_safeguard: false, declared, symbols: Vec::new(), results: Vec::new() }
    }

    fn slot(&self) -> ValueSlot {
        ValueSlot::root(
            "patch",
            &self.target,
            self.target.rsplit(['.', '#']).next().unwrap_or_default(),
            self.declared.clone(),
        )
    }
}

impl Inventor<'_> {
    pub fn patch(&self, target: &str) -> Option<&Patch> {
        self.patches.iter().find(|patch| patch.target == target)
    }

    pub(super) fn patch_slot(&self, target: &str) -> ValueSlot {
        self.patch(target).map_or_else(|| ValueSlot::root("patch", target, "", Type::Any), Patch::slot)
    }

    pub fn offer_patch(&mut self, patch: Patch) {
        if let Some(known) = self.patches.iter_mut().find(|known| known.target == patch.target) {
            patch.symbols.iter().for_each(|&symbol| _ = remember(&mut known.symbols, symbol, usize::MAX));
            if patch.patch_use == PatchUse::Needed {
                known.patch_use = PatchUse::Needed;
            }
            return;
        }
        let result = self.child(&patch.slot(), "()");
        let dotted = format!(".{}", patch.target.replace('#', "."));
        let listed = self
            .vocabulary
            .replies
            .iter()
            .find(|(names, _)| names.split_whitespace().any(|word| dotted.ends_with(&format!(".{word}"))));
        let mut examples = listed.map_or(Vec::new(), |(_, examples)| self.table_values(examples, &result));
        examples.extend(
            patch.results.iter().filter_map(|literal| self.value_of_literal(literal, &result)).collect::<Vec<_>>(),
        );
        self.usage_to_extend(result.id).examples.extend(examples.into_iter().filter(Value::is_portable));
        self.patches.push(patch);
    }

    pub fn apply_patch(&mut self, case: &mut Case, target: &str) {
        let Some(patch) = self.patch(target).filter(|_| !case.has_patch(target)) else { return };
        let (slot, patch_use) = (patch.slot(), patch.patch_use);
        let value = match &slot.declared {
            _ if patch_use == PatchUse::ToFail => Value::Mock(vec![self.error().wrapped(Wrapper::Raise)]),
            Type::Callable(_) => self.mock(&slot, DEPTH),
            declared => self.of_type(&slot, declared, DEPTH - 1),
        };
        case.patches.push((target.into(), value));
    }

    fn patches_nearby(&self, is_needed: bool) -> Vec<String> {
        let is_near = |patch: &&Patch| patch.symbols.iter().any(|symbol| self.near.contains(symbol));
        self.patches
            .iter()
            .filter(is_near)
            .filter(|patch| (patch.patch_use == PatchUse::Needed) == is_needed)
            .map(|patch| patch.target.clone())
            .collect()
    }

    pub(super) fn add_usual_patches(&mut self, case: &mut Case) {
        self.patches_nearby(true).iter().take(16).for_each(|target| self.apply_patch(case, target));
        if self.chance(tuning::OPTIONAL_PATCHES) {
            (0..self.rng.usize(1..8)).for_each(|_| _ = self.add_optional_patch(case));
        }
    }

    pub(super) fn add_optional_patch(&mut self, case: &mut Case) -> Option<()> {
        let mut options = self.patches_nearby(false);
        options.retain(|target| {
            !case.has_patch(target) && case.steps.iter().all(|step| !target.ends_with(&format!(".{}", step.name.path)))
        });
        let target = self.pick(&options)?;
        self.apply_patch(case, &target);
        Some(())
    }
}
