//! One redb file that many processes share: readers never wait, and writers queue on a lock file.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::marker::PhantomData;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::backends::InMemoryBackend;
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadTransaction, ReadableDatabase, ReadableTable,
    StorageBackend, TableDefinition, TableError,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{decode, encode};
use crate::error::{Error, IoContext, Result, panic_message};

const CACHE_BYTES: usize = 8 << 20;

/// Values of one type, by name.
pub struct Table<T>(&'static str, PhantomData<fn() -> T>);

pub enum Store {
    File(PathBuf),
    Memory(Arc<Database>),
}

/// The contents at one moment.
pub struct Reader {
    transaction: ReadTransaction,
    _database: Arc<dyn Send + Sync>,
}

/// The right to write, held until it is dropped.
pub struct Writer<'a> {
    store: &'a Store,
    _lock: Option<File>,
}

/// Changes that are committed together.
#[derive(Default)]
pub struct Batch(Vec<(&'static str, String, Option<Vec<u8>>)>);

impl<T> Table<T> {
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }
}

impl Store {
    pub fn in_memory() -> Result<Self> {
        Ok(Self::Memory(Arc::new(Builder::new().create_with_backend(InMemoryBackend::new()).map_err(classify)?)))
    }

    /// The latest contents, or `None` if nothing was ever written.
    pub fn read(&self) -> Result<Option<Reader>> {
        match self.open_for_reading() {
            // A writer was killed. Opening for writing repairs that.
            Err(DatabaseError::RepairAborted | DatabaseError::DatabaseAlreadyOpen) => self.writer()?.read(),
            opened => opened.map_err(classify),
        }
    }

    /// Waits for other writers.
    pub fn writer(&self) -> Result<Writer<'_>> {
        let Self::File(path) = self else { return Ok(Writer { store: self, _lock: None }) };
        let path = path.with_extension("lock");
        let lock = File::create(&path).cannot("create", &path)?;
        lock.lock().cannot("lock", &path)?;
        Ok(Writer { store: self, _lock: Some(lock) })
    }

    /// Does work that uses this store. redb panics on some damaged files, so a panic is put down to damage
    /// if the file fails its checksums, and else to a fault of ours.
    pub fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast_ref::<Error>() {
            // Lazy loading unwinds with its error.
            Some(error) => Err(error.clone()),
            None => self.check().and(Err(Error::internal(panic_message(&*payload)))),
        })
    }

    /// Checks every page, and changes nothing.
    pub fn check(&self) -> Result<()> {
        let Self::File(path) = self else { return Ok(()) };
        let _no_writer = self.writer()?;
        let is_intact = || Ok(!path.exists() || copy_in_memory(path)?.check_integrity().map_err(classify)?);
        match catch_unwind(is_intact) {
            Ok(Ok(true)) => Ok(()),
            Ok(Err(error)) => Err(error),
            Ok(Ok(false)) | Err(_) => Err(Error::Damaged("a checksum does not match".into())),
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::File(path) => fs::metadata(path).map_or(0, |file| file.len().min(512 * file.blocks())),
            Self::Memory(_) => 0,
        }
    }

    fn open_for_reading(&self) -> Result<Option<Reader>, DatabaseError> {
        match self {
            Self::Memory(database) => Reader::of(database.clone()).map(Some),
            Self::File(path) => match builder().open_read_only(path) {
                Err(_) if !path.exists() => Ok(None),
                opened => Reader::of(Arc::new(opened?)).map(Some),
            },
        }
    }
}

impl Writer<'_> {
    pub fn read(&self) -> Result<Option<Reader>> {
        match (self.store.open_for_reading(), self.store) {
            (Err(DatabaseError::RepairAborted), Store::File(path)) => {
                // The repair must be written, and a full disk has no room for it.
                match builder().open(path).map(drop).and_then(|()| self.store.open_for_reading()) {
                    Ok(reader) => Ok(reader),
                    Err(_) => Reader::of(Arc::new(copy_in_memory(path)?)).map(Some).map_err(classify),
                }
            }
            (opened, _) => opened.map_err(classify),
        }
    }

    pub fn commit(&self, batch: Batch) -> Result<()> {
        match self.store {
            Store::Memory(database) => batch.write(database).map_err(classify),
            Store::File(path) if path.exists() => {
                batch.write(&builder().open(path).map_err(classify)?).map_err(classify)
            }
            Store::File(_) => self.replace(batch),
        }
    }

    /// Makes `batch` the whole contents. The new file is complete before it gets its name.
    pub fn replace(&self, batch: Batch) -> Result<()> {
        let Store::File(path) = self.store else { return self.commit(batch) };
        let partial = path.with_extension("partial");
        remove(&partial)?;
        // The file is left as it has grown. Its unused end takes no room on disk, and compacting reads it all again.
        let written =
            builder().create(&partial).map_err(classify).and_then(|database| batch.write(&database).map_err(classify));
        written.inspect_err(|_| _ = fs::remove_file(&partial))?;
        fs::rename(&partial, path).cannot("write", path)
    }

    pub fn discard(&self) -> Result<()> {
        if let Store::File(path) = self.store { remove(path) } else { Ok(()) }
    }
}

impl Reader {
    fn of<D: ReadableDatabase + Send + Sync + 'static>(database: Arc<D>) -> Result<Self, DatabaseError> {
        let transaction = database.begin_read().map_err(|cause| match cause {
            redb::TransactionError::Storage(cause) => cause,
            other => redb::StorageError::Corrupted(other.to_string()),
        })?;
        Ok(Self { transaction, _database: database })
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        let Some(table) = self.open(table.0)? else { return Ok(None) };
        let found = table.get(key).map_err(classify)?;
        found.map(|bytes| decode(bytes.value())).transpose()
    }

    /// A value that must be there.
    pub fn expect<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<T> {
        self.get(table, key)?.ok_or_else(|| Error::Damaged(format!("{} lacks {key}", table.0)))
    }

    /// Visits every value, in the order of the keys.
    pub fn scan<T: DeserializeOwned>(&self, table: &Table<T>, mut visit: impl FnMut(&str, T)) -> Result<()> {
        let Some(table) = self.open(table.0)? else { return Ok(()) };
        for entry in table.iter().map_err(classify)? {
            let (key, bytes) = entry.map_err(classify)?;
            visit(key.value(), decode(bytes.value())?);
        }
        Ok(())
    }

    fn open(&self, name: &str) -> Result<Option<redb::ReadOnlyTable<&'static str, &'static [u8]>>> {
        match self.transaction.open_table(TableDefinition::new(name)) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            opened => opened.map(Some).map_err(classify),
        }
    }
}

impl Batch {
    pub fn put<T: Serialize>(&mut self, table: &Table<T>, key: &str, value: &T) {
        self.0.push((table.0, key.into(), Some(encode(value))));
    }

    pub fn remove<T>(&mut self, table: &Table<T>, key: &str) {
        self.0.push((table.0, key.into(), None));
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    fn write(mut self, database: &Database) -> Result<(), redb::Error> {
        self.0.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        let transaction = database.begin_write()?;
        for changes in self.0.chunk_by_mut(|a, b| a.0 == b.0) {
            let mut table = transaction.open_table(TableDefinition::<&str, &[u8]>::new(changes[0].0))?;
            for (_, key, value) in changes {
                match value.take() {
                    Some(bytes) => table.insert(key.as_str(), bytes.as_slice())?,
                    None => table.remove(key.as_str())?,
                };
            }
        }
        Ok(transaction.commit()?)
    }
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::SingleWriter).set_cache_size(CACHE_BYTES);
    builder
}

/// The file's contents, repaired if a writer left it open.
fn copy_in_memory(path: &Path) -> Result<Database> {
    let (bytes, copy) = (fs::read(path).cannot("read", path)?, InMemoryBackend::new());
    if bytes.is_empty() {
        return Err(Error::Damaged("its file is empty".into()));
    }
    copy.set_len(bytes.len() as u64).and_then(|()| copy.write(0, &bytes)).map_err(Error::internal)?;
    Builder::new().set_cache_size(CACHE_BYTES).create_with_backend(copy).map_err(classify)
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.cannot("remove", path),
    }
}

/// What the operating system refuses is the machine's trouble, and anything else is the file's.
fn classify(error: impl Into<redb::Error>) -> Error {
    let refused = |cause: &dyn std::fmt::Display| {
        Error::Infrastructure(format!("cannot use the state folder: {cause}; free some space or set AQE_STATE_DIR"))
    };
    match error.into() {
        redb::Error::Io(cause) if cause.raw_os_error().is_some() => refused(&cause),
        cause @ (redb::Error::PreviousIo | redb::Error::DatabaseAlreadyOpen) => refused(&cause),
        cause => Error::Damaged(cause.to_string()),
    }
}
