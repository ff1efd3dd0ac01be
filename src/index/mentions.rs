//! Narrows a change to function bodies by names: code that never spells its way to a definition cannot run it.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::Snapshot;
use crate::language::Language;
use crate::syntax::{self, Name, Part};

/// What a change has been seen to reach.
#[derive(Default)]
pub(super) struct Reached {
    /// Files in which it can run, if something there is called.
    pub called: BTreeSet<usize>,
    /// Files that loading alone may be affected in, and with them all that loads them.
    pub loaded: BTreeSet<usize>,
    names: BTreeSet<Name>,
    /// What the modules that may hold those are called.
    modules: BTreeSet<Name>,
}

impl Reached {
    /// Starts from the difference between two texts of a file.
    pub fn add_edit(&mut self, file: usize, path: &str, before: &str, now: &str) {
        let cut = |text| syntax::with_deep_stacks(|| syntax::parts(text, Language::of(path)?));
        let has_same_frames = |(old, new): &(Vec<Part>, Vec<Part>)| {
            old.iter().map(|part| &part.frame).eq(new.iter().map(|part| &part.frame))
        };
        let Some((old, new)) = cut(before).zip(cut(now)).filter(has_same_frames) else {
            self.loaded.insert(file);
            return;
        };
        self.called.insert(file);
        self.names
            .extend(old.into_iter().zip(new).filter(|(old, new)| old.text != new.text).flat_map(|pair| pair.1.name));
    }

    /// Follows the names through `files`, which are all that load the edited ones.
    pub fn spread(&mut self, snapshot: &Snapshot, files: &[usize]) {
        let texts: Vec<_> = files.iter().map(|&file| (file, snapshot.path(file), snapshot.text(file))).collect();
        let cut = |(file, path, text): &(usize, &str, String)| {
            (
                *file,
                // A component has no parts, so all of it counts as reached.
                Language::of(path).and_then(|language| {
                    if text.is_empty() { Some(Vec::new()) } else { syntax::parts(text, language) }
                }),
            )
        };
        let parts: BTreeMap<usize, Option<Vec<Part>>> =
            syntax::with_deep_stacks(|| texts.par_iter().map(cut).collect());
        self.loaded.extend(parts.iter().filter(|(_, parts)| parts.is_none()).map(|(file, _)| *file));
        let steps = texts.iter().filter_map(|(_, path, _)| path.strip_suffix(".py")).flat_map(|path| path.split('/'));
        self.modules.extend(steps.chain(["*"]).map(Name::from));
        let mut known = 0;
        while std::mem::replace(&mut known, self.names.len() + self.modules.len()) < known {
            for (&file, parts) in &parts {
                parts.iter().flatten().for_each(|part| self.visit(file, part));
            }
        }
    }

    fn visit(&mut self, file: usize, part: &Part) {
        for (name, alias) in &part.aliases {
            if self.modules.contains(name) {
                self.modules.insert(alias.clone());
            }
            match self.names.contains(name) {
                true if alias == "default" => _ = self.loaded.insert(file),
                true => _ = self.names.insert(alias.clone()),
                false => {}
            }
        }
        let mentions = |words: &BTreeSet<Name>| words.iter().any(|word| self.names.contains(word));
        let is_reflective = part.is_reflective || !part.handled.is_disjoint(&self.modules);
        let (is_eager, is_lazy) = (mentions(&part.eager), is_reflective || mentions(&part.lazy));
        match &part.name {
            Some(name) if is_lazy && !is_eager => {
                self.called.insert(file);
                self.names.insert(name.clone());
            }
            _ if is_eager || is_lazy => _ = self.loaded.insert(file),
            _ => {}
        }
    }
}
