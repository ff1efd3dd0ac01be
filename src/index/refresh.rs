//! Brings the stored graph in line with the files, redoing only what a change can affect.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::{FxHashSet, FxHasher};
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::configs::ConfigFiles;
use crate::error::{Error, Result};
use crate::graph::{self, FactsLookup, FileId, ImportResolver, Key, Layout, LinkView, Outline};
use crate::language::{Language, is_component};
use crate::progress::Progress;
use crate::project::{Listing, Project, Stamp, read_source};
use crate::search::Document;
use crate::store::{self, Batch, Catalog, FileRecord, ONLY, Reader, Store, Table};
use crate::syntax::{self, FileFacts};

/// The current contents and catalog, and how many files had to be parsed for them.
pub fn refresh(
    project: &Project,
    store: &Store,
    listing: &Listing,
    progress: &dyn Progress,
) -> Result<(Reader, Catalog, usize)> {
    let with_catalog = |reader: Option<Reader>| -> Result<_> {
        let catalog = reader.as_ref().map_or(Ok(None), catalog)?;
        Ok(reader.zip(catalog))
    };
    if let Some((reader, catalog)) =
        with_catalog(store.read()?)?.filter(|(_, catalog)| is_current(catalog, project, listing))
    {
        return Ok((reader, catalog, 0));
    }
    let writer = store.writer()?;
    let (reader, old) = match with_catalog(writer.read()?)? {
        Some((reader, catalog)) if is_current(&catalog, project, listing) => return Ok((reader, catalog, 0)),
        Some((reader, catalog)) if catalog.settings == settings_digest(project) => (Some(reader), catalog),
        _ => (None, Catalog::default()),
    };
    let update = Update { project, listing, progress, reader: reader.as_ref(), old: &old };
    let (mut batch, catalog, parsed) = syntax::with_deep_stacks(|| update.run())?;
    batch.put(&store::FORMAT, ONLY, &store::INDEX_FORMAT.into());
    batch.put(&store::CATALOG, ONLY, &catalog);
    progress.start("Saving", 0);
    let saved = if reader.map(drop).is_some() { writer.commit(batch) } else { writer.replace(batch) };
    progress.finish();
    saved?;
    Ok((writer.read()?.ok_or(Error::Damaged("it vanished".into()))?, catalog, parsed))
}

/// The catalog, unless another version of aqe wrote it.
pub fn catalog(reader: &Reader) -> Result<Option<Catalog>> {
    let is_ours = reader.get(&store::FORMAT, ONLY)?.is_some_and(|format| format == store::INDEX_FORMAT);
    is_ours.then(|| reader.expect(&store::CATALOG, ONLY)).transpose()
}

/// A table's values in the order of the catalog.
pub fn for_each_file<T: DeserializeOwned>(reader: &Reader, table: &Table<T>, catalog: &Catalog) -> Result<Vec<T>> {
    let (mut values, mut in_step) = (Vec::with_capacity(catalog.files.len()), true);
    reader.scan(table, |path, value| {
        in_step &= catalog.files.get(values.len()).is_some_and(|file| file.path == path);
        values.push(value);
    })?;
    if in_step && values.len() == catalog.files.len() {
        Ok(values)
    } else {
        Err(Error::Damaged("its tables disagree".into()))
    }
}

fn is_current(catalog: &Catalog, project: &Project, listing: &Listing) -> bool {
    let known = catalog.files.iter().map(|file| (&file.path, file.stamp));
    catalog.settings == settings_digest(project)
        && vouch_for(known, &listing.sources)
        && has_current_configs(catalog, project, listing)
}

fn has_current_configs(catalog: &Catalog, project: &Project, listing: &Listing) -> bool {
    let is_same = |(path, then): &(String, Option<Stamp>)| match (then, Stamp::of(&project.root().join(path))) {
        (Some(then), Some(now)) => then.vouches_for(now),
        (then, now) => then.is_none() && now.is_none(),
    };
    vouch_for(catalog.configs.iter().map(|(path, stamp)| (path, *stamp)), &listing.configs)
        && catalog.consulted.iter().all(is_same)
}

fn vouch_for<'a>(known: impl ExactSizeIterator<Item = (&'a String, Stamp)>, listed: &[(String, Stamp)]) -> bool {
    known.len() == listed.len()
        && known.zip(listed).all(|((path, then), (listed, now))| path == listed && then.vouches_for(*now))
}

fn settings_digest(project: &Project) -> u64 {
    let mut hasher = FxHasher::default();
    (project.settings().index.max_file_bytes, &project.settings().python.roots).hash(&mut hasher);
    hasher.finish()
}

struct Update<'a> {
    project: &'a Project,
    listing: &'a Listing,
    progress: &'a dyn Progress,
    reader: Option<&'a Reader>,
    old: &'a Catalog,
}

/// A listed file after it was compared with the catalog.
struct Examined {
    record: FileRecord,
    /// Only if its text has changed.
    facts: Option<FileFacts>,
    batch: Batch,
    changed: Vec<Key>,
}

impl Update<'_> {
    fn run(&self) -> Result<(Batch, Catalog, usize)> {
        let listing = self.listing;
        let (mut batch, mut changed, mut files, mut edited) = (Batch::default(), Vec::new(), Vec::new(), Vec::new());
        let layout = Layout::new(
            listing.sources.iter().map(|source| source.0.as_str()).collect(),
            listing.configs.iter().map(|config| config.0.as_str()),
        );
        let mut facts = Facts { reader: self.reader, layout: &layout, cells: Vec::new() };
        for examined in self.examine_all()? {
            batch.append(examined.batch);
            changed.extend(examined.changed);
            files.push(examined.record);
            edited.push(examined.facts.is_some());
            facts.cells.push(examined.facts.map_or_else(OnceLock::new, OnceLock::from));
        }
        let old_layout = Layout::new(
            self.old.files.iter().map(|file| file.path.as_str()).collect(),
            self.old.configs.iter().map(|config| config.0.as_str()),
        );
        let has_moved = changed_paths(&old_layout, &layout, &mut changed);
        let mut before = vec![Outline::default(); files.len()];
        for (outline, old) in self.stored(&store::OUTLINES)?.into_iter().zip(&self.old.files) {
            match layout.id(&old.path) {
                Some(file) => before[file as usize] = outline,
                None => {
                    outline.changed_keys(&Outline::default(), &old.path, &mut changed);
                    batch.remove_file(&old.path);
                }
            }
        }
        let resolve_all = has_moved || !has_current_configs(self.old, self.project, listing);
        let (mut outlines, consulted) = self.resolve(&layout, &facts, &before, &edited, resolve_all);
        let mut reads = vec![Vec::new(); files.len()];
        for (keys, old) in self.stored(&store::READS)?.into_iter().zip(&self.old.files) {
            layout.id(&old.path).inspect(|&file| reads[file as usize] = keys);
        }
        let regrouped = old_layout.units() != layout.units();
        let mut dirty: Vec<bool> =
            (0..files.len()).map(|at| regrouped || edited[at] || outlines[at] != before[at]).collect();

        // Who inherits from whom must be settled before calls are linked, and settling it can soil further files.
        let mut base_reads = vec![None; files.len()];
        for _ in 0..2 {
            for file in layout.files().filter(|&file| dirty[file as usize] && self.reader.is_some()) {
                before[file as usize].changed_keys(&outlines[file as usize], layout.path(file), &mut changed);
            }
            let keys: FxHashSet<Key> = changed.drain(..).collect();
            dirty
                .iter_mut()
                .zip(&reads)
                .for_each(|(dirty, reads)| *dirty |= reads.iter().any(|key| keys.contains(key)));
            let view = LinkView::flat(&layout, &outlines, &facts);
            let waiting = layout
                .files()
                .into_par_iter()
                .filter(|&file| dirty[file as usize] && base_reads[file as usize].is_none());
            for (file, (bases, read)) in
                waiting.map(|file| (file as usize, graph::link_bases(&view, file))).collect::<Vec<_>>()
            {
                (outlines[file].bases, base_reads[file]) = (bases, Some(read));
            }
        }
        batch.append(self.link(&layout, &facts, &outlines, base_reads, &mut files));
        // Freeing them takes as long as a part of saving, which uses one core.
        let cells = facts.cells;
        rayon::spawn(move || drop(cells));
        let configs = listing.configs.clone();
        let catalog = Catalog {
            generation: fastrand::u64(..),
            settings: settings_digest(self.project),
            files,
            configs,
            consulted,
        };
        Ok((batch, catalog, edited.iter().filter(|&&edited| edited).count()))
    }

    fn examine_all(&self) -> Result<Vec<Examined>> {
        let known = |path| self.old.position(path).map(|at| &self.old.files[at]);
        let is_vouched = |(path, stamp): &'_ (String, Stamp)| {
            self.old.position(path).is_some_and(|at| self.old.files[at].stamp.vouches_for(*stamp))
        };
        self.progress.start("Parsing", self.listing.sources.iter().filter(|source| !is_vouched(source)).count() as u64);
        let examined = self.listing.sources.par_iter().with_max_len(4).map(|source| match known(&source.0) {
            Some(record) if is_vouched(source) => Ok(Examined::unchanged(record, source.1)),
            record => self.examine(&source.0, source.1, record).inspect(|_| self.progress.advance(1)),
        });
        examined.collect()
    }

    fn examine(&self, path: &str, stamp: Stamp, known: Option<&FileRecord>) -> Result<Examined> {
        let language = Language::of_indexed(path).ok_or(Error::internal("an unknown language was listed"))?;
        let text = read_source(&self.project.root().join(path), language, self.project.settings().index.max_file_bytes);
        let hash = text.as_ref().map_or_else(|reason| !xxh3_64(reason.as_bytes()), |text| xxh3_64(text.as_bytes()));
        if let Some(record) = known.filter(|record| record.hash == hash) {
            return Ok(Examined::unchanged(record, stamp));
        }
        let parsed = text.and_then(|text| {
            let extracted = std::panic::catch_unwind(|| {
                if is_component(path) { syntax::extract_component(&text) } else { syntax::extract(&text, language) }
            })
            .map_err(|fault| Error::internal(crate::error::panic_message(&*fault)).to_string())?;
            Ok((extracted?, text))
        });
        let skipped = parsed.as_ref().err().cloned();
        let (facts, text) =
            parsed.or_else(|_| Ok((syntax::extract("", language)?, String::new()))).map_err(Error::Internal)?;
        let (document, mut batch, mut changed) = (Document::new(path, &text, &facts), Batch::default(), Vec::new());
        batch.put(&store::FACTS, path, &facts);
        batch.put(&store::SYMBOLS, path, &document.entries);
        batch.put(&store::POSTINGS, path, &document.postings);
        if let Some(reader) = self.reader.filter(|_| known.is_some()) {
            graph::changed_keys(path, &reader.expect(&store::FACTS, path)?, &facts, &mut changed);
        }
        let record =
            FileRecord { path: path.into(), stamp, hash, symbols: facts.symbols.len() as u32, edges: 0, skipped };
        Ok(Examined { record, facts: Some(facts), batch, changed })
    }

    /// The outlines with their imports resolved, and the unlisted files that resolution looked for.
    fn resolve(
        &self,
        layout: &Layout,
        facts: &Facts,
        before: &[Outline],
        edited: &[bool],
        all: bool,
    ) -> (Vec<Outline>, Vec<(String, Option<Stamp>)>) {
        let configs =
            Arc::new(ConfigFiles::new(self.project, self.listing.configs.iter().map(|(path, _)| path.as_str())));
        let resolver = ImportResolver::new(layout, configs.clone(), &self.project.settings().python.roots);
        let outline = |file: FileId| {
            let (before, edited) = (&before[file as usize], edited[file as usize]);
            let mut outline = if edited {
                Outline { bases: before.bases.clone(), ..Outline::of(facts.facts(file)) }
            } else {
                before.clone()
            };
            if edited || all {
                outline.resolved = resolver.resolve(file, &outline.imports, outline.is_script);
            }
            outline
        };
        let outlines = layout.files().into_par_iter().map(outline).collect();
        let earlier = self.old.consulted.iter().filter(|_| !all).cloned();
        (outlines, earlier.chain(configs.consulted()).collect::<BTreeMap<_, _>>().into_iter().collect())
    }

    /// Links the calls of each file whose bases were just linked.
    fn link(
        &self,
        layout: &Layout,
        facts: &Facts,
        outlines: &[Outline],
        base_reads: Vec<Option<Vec<Key>>>,
        files: &mut [FileRecord],
    ) -> Batch {
        let view = LinkView::flat(layout, outlines, facts).with_hierarchy();
        self.progress.start("Linking", base_reads.iter().flatten().count() as u64);
        let link = |(file, (record, base_reads)): (usize, (&mut FileRecord, Option<Vec<Key>>))| {
            let mut batch = Batch::default();
            let Some(mut reads) = base_reads else { return batch };
            let (links, web, more) = graph::link_file(&view, file as FileId);
            reads.extend(more);
            reads.sort_unstable();
            reads.dedup();
            let imports: FxHashSet<&str> =
                outlines[file].imported_files().filter(|path| *path != record.path).collect();
            let calls: FxHashSet<_> = links.edges.iter().map(|edge| (edge.from, edge.target, edge.line)).collect();
            record.edges = (imports.len() + calls.len() + links.references.len()) as u32;
            batch.put(&store::OUTLINES, &record.path, &outlines[file]);
            batch.put(&store::LINKS, &record.path, &links);
            batch.put(&store::WEBS, &record.path, &web);
            batch.put(&store::READS, &record.path, &reads);
            self.progress.advance(1);
            batch
        };
        files.par_iter_mut().zip(base_reads).enumerate().with_max_len(4).map(link).reduce(
            Batch::default,
            |mut all, batch| {
                all.append(batch);
                all
            },
        )
    }

    fn stored<T: DeserializeOwned>(&self, table: &Table<T>) -> Result<Vec<T>> {
        self.reader.map_or(Ok(Vec::new()), |reader| for_each_file(reader, table, self.old))
    }
}

impl Examined {
    fn unchanged(record: &FileRecord, stamp: Stamp) -> Self {
        Self {
            record: FileRecord { stamp, ..record.clone() },
            facts: None,
            batch: Batch::default(),
            changed: Vec::new(),
        }
    }
}

/// Adds the keys of the files and folders that only one layout has, and tells whether there were any.
fn changed_paths(old: &Layout, new: &Layout, changed: &mut Vec<Key>) -> bool {
    let count = changed.len();
    for (this, other) in [(old, new), (new, old)] {
        changed.extend(this.files().map(|file| this.path(file)).filter(|path| other.id(path).is_none()).map(Key::path));
        changed.extend(this.folders().filter(|folder| other.folder(folder).is_none()).map(Key::path));
    }
    changed.len() > count
}

struct Facts<'a> {
    reader: Option<&'a Reader>,
    layout: &'a Layout<'a>,
    cells: Vec<OnceLock<FileFacts>>,
}

impl FactsLookup for Facts<'_> {
    fn facts(&self, file: FileId) -> &FileFacts {
        self.cells[file as usize].get_or_init(|| {
            let reader = self.reader.ok_or(Error::internal("a new file has no facts"));
            let stored = reader.and_then(|reader| reader.expect(&store::FACTS, self.layout.path(file)));
            // Inference has no use for errors, so this one travels straight to `Store::guarded`.
            stored.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
        })
    }
}
