//! The index at one moment, loaded only as far as a question needs it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use serde::de::DeserializeOwned;

use super::deps::FileGraph;
use super::embed::Embedded;
use super::{Index, refresh};
use crate::error::{Error, Result};
use crate::graph::{Key, Links, Outline, RouteTable, SymbolRef};
use crate::language::Language;
use crate::locked;
use crate::paths;
use crate::project::{Project, Skipped, read_source};
use crate::search::{Entry, Lexicon, Place, Postings};
use crate::store::{self, Catalog, Reader, Table};
use crate::syntax::FileFacts;

const SEARCHES_PER_SORT: usize = 150;

pub(crate) struct Snapshot<'a> {
    pub project: &'a Project,
    /// How many files were parsed to get it.
    pub parsed: usize,
    reader: Reader,
    pub(super) loaded: Arc<Loaded>,
}

/// Outlives a snapshot, for as long as no file changes. Each list has one item for each file of the catalog.
#[derive(Default)]
pub(super) struct Loaded {
    catalog: Catalog,
    unlisted: Vec<Skipped>,
    outlines: OnceLock<Vec<Outline>>,
    entries: OnceLock<Vec<Vec<Entry>>>,
    postings: OnceLock<Vec<Postings>>,
    reads: OnceLock<Vec<Vec<Key>>>,
    /// All of `reads` by key, once it has been searched so often that sorting it pays.
    readers: OnceLock<Vec<(Key, u32)>>,
    reader_searches: AtomicUsize,
    routes: OnceLock<RouteTable>,
    /// By the weakest kind of import in each.
    pub import_graphs: [OnceLock<FileGraph>; 4],
    pub load_graph: OnceLock<FileGraph>,
    pub embedded: Mutex<Option<Arc<Embedded>>>,
}

impl Index {
    pub(super) fn snapshot(&self) -> Result<Snapshot<'_>> {
        // Held throughout, so that a second thread does not answer from what the first is replacing.
        let mut known = locked(&self.loaded);
        let is_quiet = self.watcher.as_ref().is_some_and(|watcher| !watcher.take_changes());
        let previous = known.take();
        if let Some(loaded) = previous.clone().filter(|_| is_quiet)
            && let Some(reader) = self.store.read()?
            && refresh::catalog(&reader)?.is_some_and(|catalog| catalog.generation == loaded.catalog.generation)
        {
            *known = Some(loaded.clone());
            return Ok(Snapshot { project: &self.project, parsed: 0, reader, loaded });
        }
        let mut listing = self.project.list()?;
        if let Some(only) = &self.only {
            listing.sources.retain(|(path, _)| path == only);
        }
        let (reader, catalog, parsed) = refresh::refresh(&self.project, &self.store, &listing, &*self.progress)?;
        let same = previous
            .filter(|older| older.catalog.generation == catalog.generation && older.unlisted == listing.skipped);
        let loaded =
            same.unwrap_or_else(|| Arc::new(Loaded { catalog, unlisted: listing.skipped, ..Loaded::default() }));
        *known = Some(loaded.clone());
        Ok(Snapshot { project: &self.project, parsed, reader, loaded })
    }
}

impl Snapshot<'_> {
    pub fn catalog(&self) -> &Catalog {
        &self.loaded.catalog
    }

    pub fn unlisted(&self) -> &[Skipped] {
        &self.loaded.unlisted
    }

    pub fn path(&self, file: usize) -> &str {
        &self.catalog().files[file].path
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> + Clone {
        self.catalog().files.iter().map(|file| file.path.as_str())
    }

    /// The position of a file that the user named.
    pub fn file(&self, path: &str) -> Result<usize> {
        let found = self.catalog().position(path);
        let reason = match found.map(|file| &self.catalog().files[file].skipped) {
            Some(None) => return found.ok_or(Error::internal("no file")),
            Some(Some(reason)) => format!("it was skipped: {reason}"),
            None => self.why_missing(path),
        };
        Err(Error::Input(format!("{} is not in the index: {reason}", if path.is_empty() { "." } else { path })))
    }

    /// Refuses a file or folder that holds nothing of the index. The root always passes.
    pub fn check_scope(&self, scope: &str) -> Result<()> {
        if scope.is_empty() { Ok(()) } else { self.files_within(scope).map(drop) }
    }

    /// The files of a file or folder that the user named.
    pub fn files_within(&self, scope: &str) -> Result<Vec<usize>> {
        let files: Vec<usize> =
            self.paths().enumerate().filter(|(_, path)| paths::is_within(path, scope)).map(|(at, _)| at).collect();
        if files.is_empty() || self.catalog().position(scope).is_some() {
            self.file(scope).map(|file| vec![file])
        } else {
            Ok(files)
        }
    }

    pub fn entry(&self, (file, symbol): Place) -> Result<&Entry> {
        Ok(&self.entries()?[file as usize][symbol as usize])
    }

    pub fn reference(&self, place: Place) -> Result<SymbolRef> {
        Ok(SymbolRef { path: self.path(place.0 as usize).into(), qualname: self.entry(place)?.qualname.clone() })
    }

    pub fn id(&self, place: Place) -> Result<String> {
        Ok(self.reference(place)?.id())
    }

    pub fn place(&self, symbol: &SymbolRef) -> Result<Option<Place>> {
        let Some(file) = self.catalog().position(&symbol.path) else { return Ok(None) };
        let found = self.entries()?[file].iter().position(|entry| entry.qualname == symbol.qualname);
        Ok(found.map(|at| (file as u32, at as u32)))
    }

    pub fn facts(&self, file: usize) -> Result<FileFacts> {
        self.reader.expect(&store::FACTS, self.path(file))
    }

    pub fn links(&self, file: usize) -> Result<Links> {
        self.reader.expect(&store::LINKS, self.path(file))
    }

    /// The file's text, or none if it has gone since.
    pub fn text(&self, file: usize) -> String {
        let (path, limit) = (self.path(file), self.project.settings().index.max_file_bytes);
        let read = |language| read_source(&self.project.root().join(path), language, limit).ok();
        Language::of_indexed(path).and_then(read).unwrap_or_default()
    }

    pub fn outlines(&self) -> Result<&[Outline]> {
        self.all(&self.loaded.outlines, &store::OUTLINES)
    }

    pub fn entries(&self) -> Result<&[Vec<Entry>]> {
        self.all(&self.loaded.entries, &store::SYMBOLS)
    }

    pub fn route_table(&self) -> Result<&RouteTable> {
        if let Some(known) = self.loaded.routes.get() {
            return Ok(known);
        }
        let webs = refresh::for_each_file(&self.reader, &store::WEBS, self.catalog())?;
        Ok(self.loaded.routes.get_or_init(|| RouteTable::new(self.paths().map(String::from).zip(webs).collect())))
    }

    pub fn lexicon(&self) -> Result<Lexicon<'_>> {
        Ok(Lexicon { entries: self.entries()?, postings: self.all(&self.loaded.postings, &store::POSTINGS)? })
    }

    /// The other files whose linking looked at a symbol. All its callers outside its own file are among them.
    pub fn readers_of(&self, path: &str, qualname: &str) -> Result<Vec<usize>> {
        self.files_with(Key::symbol(path, qualname))
    }

    /// The files whose linking has read a key, or has marked them with it.
    pub fn files_with(&self, key: Key) -> Result<Vec<usize>> {
        let reads = self.all(&self.loaded.reads, &store::READS)?;
        if self.loaded.reader_searches.fetch_add(1, Ordering::Relaxed) < SEARCHES_PER_SORT {
            return Ok((0..reads.len()).filter(|&file| reads[file].binary_search(&key).is_ok()).collect());
        }
        let readers = self.loaded.readers.get_or_init(|| {
            let pairs = reads.iter().zip(0..).flat_map(|(keys, file)| keys.iter().map(move |&key| (key, file)));
            let mut pairs: Vec<(Key, u32)> = pairs.collect();
            pairs.sort_unstable();
            pairs
        });
        let from = readers[readers.partition_point(|reader| reader.0 < key)..].iter();
        Ok(from.take_while(|reader| reader.0 == key).map(|reader| reader.1 as usize).collect())
    }

    fn all<'s, T: DeserializeOwned>(&self, cell: &'s OnceLock<Vec<T>>, table: &Table<T>) -> Result<&'s [T]> {
        if let Some(known) = cell.get() {
            return Ok(known);
        }
        let values = refresh::for_each_file(&self.reader, table, self.catalog())?;
        Ok(cell.get_or_init(|| values))
    }

    fn why_missing(&self, path: &str) -> String {
        let on_disk = self.project.root().join(path);
        match self.unlisted().iter().find(|skipped| paths::is_within(path, &skipped.path)) {
            Some(skipped) => format!("it was skipped: {}", skipped.reason),
            None if !on_disk.exists() => "there is no such file; check the path".into(),
            None if on_disk.is_dir() => "name a Python, JavaScript or TypeScript file in it that is not ignored".into(),
            None if Language::of_indexed(path).is_none() => "aqe reads Python, JavaScript and TypeScript only".into(),
            None => "an ignore file or index.exclude in aqe.toml names it".into(),
        }
    }
}
