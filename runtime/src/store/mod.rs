//! What is on disk: one SQLite database, content files and lineage segments.
//!
//! The database changes only by whole cuts, so after a crash it holds exactly the last one. This
//! assumes that SQLite's commit is atomic and that a successful fsync has reached the disk.
//!
//! A cut goes: sync the content files it names and their folder, commit, delete the content files
//! it dropped, append lineage. A crash between steps leaves only files and chunk bodies that
//! nothing names, and opening the store sweeps those.

mod attributes;
mod bits;
mod blocks;
pub mod check;
mod chunk;
mod content;
mod content_writer;
mod cut;
mod database;
mod entry;
mod error;
mod flowfile;
mod identity;
pub mod lineage;
mod log;
mod notes;
mod number_set;
mod private;
mod scratch;
mod sorter;
mod space;
mod uptime;
mod write_behind;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashSet;
use parking_lot::Mutex;

pub use attributes::Attributes;
pub use bits::Bits;
pub use chunk::{Body, CHUNK_MEMBERS};
pub use content::{Content, ContentFiles, ContentReader, FileId, INLINE_LIMIT};
pub use content_writer::{Budget, ContentWriter};
pub use cut::{ChunkId, Cut, Recovered, Row};
pub use entry::{ChunkEntry, Places};
pub use error::StoreError;
pub use flowfile::FlowFileData;
pub use identity::{IdSource, Identity};
pub use notes::{Label, LabelRef, Note, Notes};
pub use number_set::NumberSet;
pub use scratch::{Block, Scratch};
pub use sorter::{SortKey, Sorted, Sorter};
pub use space::{Need, Space};
pub use write_behind::WriteBehind;

use database::Database;
use error::At;
use log::{Health, Log};

/// The orphan queue that FlowFiles with damaged content go to.
pub const DAMAGED_QUEUE: &str = "damaged-content";

pub type EncodedBody = (ChunkId, Vec<u8>);
pub type RowPage = (Vec<(CompactString, Vec<u8>)>, bool);

/// A step at which storage can fail or the power can go.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    CreateFile(FileId),
    SyncFile(FileId),
    SyncFolder,
    Spill(Vec<ChunkId>),
    Commit,
    /// The commit has applied, though its caller does not know yet.
    Committed,
    DeleteFile(FileId),
    AppendLineage,
}

/// Sees each step before it is taken, and may fail it.
pub type Probe = Arc<dyn Fn(Step) -> Result<(), StoreError> + Send + Sync>;

#[derive(Clone)]
pub struct Durability {
    /// Off only in tests, whose probe models what a sync would have kept.
    pub sync: bool,
    pub probe: Option<Probe>,
}

impl Durability {
    pub const FULL: Self = Self { sync: true, probe: None };

    fn step(&self, step: impl FnOnce() -> Step) -> Result<(), StoreError> {
        self.probe.as_ref().map_or(Ok(()), |probe| probe(step()))
    }
}

pub struct Store {
    folder: PathBuf,
    lock: File,
    durability: Durability,
    database: Database,
    lineage: Mutex<lineage::Writer>,
    pub ids: Arc<IdSource>,
    pub content: Arc<ContentFiles>,
    pub space: Space,
    /// What start-up dropped from the end of the log.
    pub dropped: Option<String>,
}

impl Store {
    /// Creates the folder if need be, locks it, and reads the last cut.
    pub fn open(folder: &Path, durability: Durability) -> Result<(Self, Recovered), StoreError> {
        private::create_folder(folder).at("create", folder)?;
        let lock = lock_folder(folder)?;
        let space = Space::of(folder)?;
        check::finish_salvage(folder)?;
        let dropped = screen(folder)?;
        let database = Database::open(&folder.join(database::DATABASE), durability.sync, space.dirty_cap)?;
        private::protect(folder);
        if dropped.is_some() {
            // Or what is left of that write would be reported again after the next crash.
            let _ = database.fold_log();
        }
        let ids = Arc::new(space.with_ballast_to_spare(|| database.boot())?);
        let content = Arc::new(ContentFiles::open(folder, ids.clone(), durability.clone())?);
        let lineage = Mutex::new(lineage::Writer::open(&folder.join("lineage"), space.lineage_cap)?);
        if durability.sync {
            // The folder's own name, and those in it, must outlast a power cut too.
            sync_folder(folder)?;
            let _ = sync_folder(&folder.join(".."));
        }
        let folder = folder.to_owned();
        let store = Self { folder, lock, durability, database, lineage, ids, content, space, dropped };
        let mut recovered = store.recover()?;
        recovered.uptime = recovered.uptime.max(uptime::read(&store.folder).unwrap_or(0));
        Ok((store, recovered))
    }

    /// Forgets what the operating system claims to have written, and reads the last cut again.
    pub fn reopen(&self) -> Result<Recovered, StoreError> {
        self.database.reconnect()?;
        // A log that outlived the failure may be whole in the system's cache alone, so it is written again.
        match self.database.fold_log() {
            Err(error @ StoreError::SyncFailed(_)) => Err(error),
            _ => self.recover(),
        }
    }

    fn recover(&self) -> Result<Recovered, StoreError> {
        let recovered = self.space.with_ballast_to_spare(|| self.database.recover())?;
        // An unreadable entry may have named any file.
        if !self.database.has_unreadable_entries()? {
            let named: HashSet<FileId> =
                recovered.chunks.iter().flat_map(|(_, _, entry)| entry.live_files()).collect();
            self.content.sweep(&named)?;
        }
        Ok(recovered)
    }

    /// Makes the cut durable. Repeating a cut, also one that did apply, is harmless.
    pub fn write(&self, cut: &Cut) -> Result<(), StoreError> {
        if cut.changes_database() || self.ids.needs_saving() {
            self.content.sync(&cut.new_files)?;
            self.durability.step(|| Step::Commit)?;
            let issued = self.ids.issued();
            self.space.with_ballast_to_spare(|| self.database.commit(cut, issued))?;
            self.durability.step(|| Step::Committed)?;
            self.ids.mark_saved(issued);
        }
        self.content.delete(&cut.dead_files);
        if !cut.lineage.is_empty() {
            // Lineage is a record of the flow, never a reason to stop it.
            let appended = self.durability.step(|| Step::AppendLineage);
            if let Err(error) = appended.and_then(|()| self.lineage.lock().append(&cut.lineage)) {
                tracing::warn!("lineage was not recorded: {error}");
            }
        }
        Ok(())
    }

    /// Far cheaper than a cut, and not certain to be kept.
    pub fn note_uptime(&self, uptime: u64) {
        uptime::write(&self.folder, uptime);
    }

    pub fn encode_spill(
        &self,
        chunks: &[(ChunkId, Vec<FlowFileData>)],
    ) -> Result<Vec<EncodedBody>, StoreError> {
        self.durability.step(|| Step::Spill(chunks.iter().map(|(id, _)| *id).collect()))?;
        Ok(chunks
            .iter()
            .map(|(id, members)| (*id, chunk::encode(members, Bits::first(members.len()))))
            .collect())
    }

    /// Writes bodies that belong to nobody until a cut names them. That cut also syncs them.
    pub fn spill(&self, bodies: &[EncodedBody]) -> Result<(), StoreError> {
        self.database.spill(bodies)
    }

    pub fn read_body(&self, id: ChunkId) -> Result<Body, StoreError> {
        self.database.read_body(id, chunk::decode).map(Arc::new)
    }

    /// A value as of the last durable cut, or of the one being written.
    #[allow(dead_code)]
    pub fn read_row(&self, space: &str, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (mut rows, _) = self.scan_rows(space, key, 1)?;
        Ok(rows.pop().filter(|(found, _)| found == key).map(|(_, value)| value))
    }

    /// The keys of a space from `from` on, in the order of their bytes, and whether there may be more.
    pub fn scan_rows(&self, space: &str, from: &str, limit: usize) -> Result<RowPage, StoreError> {
        let rows = self.database.scan_rows(space, from, limit)?;
        let has_more = rows.len() == limit;
        Ok((rows, has_more))
    }

    /// In bytes; 0 for a body that is not on disk.
    pub fn body_size(&self, id: ChunkId) -> Result<u64, StoreError> {
        self.database.body_size(id)
    }

    /// Returns some free pages to the file system, and says whether there are more.
    pub fn shrink(&self) -> Result<bool, StoreError> {
        self.database.shrink(self.space.is_low())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Lets another runtime open the folder, even while abandoned tasks still hold this store.
    pub fn close(&self) {
        self.database.close();
        self.space.drop_ballast();
        let _ = self.lock.unlock();
    }
}

/// Refuses damage that SQLite would pass over, losing data. Otherwise says what it is about to drop.
fn screen(folder: &Path) -> Result<Option<String>, StoreError> {
    let path = folder.join(database::DATABASE);
    let log = Log::read(&path)?;
    if database::is_missing(&path) && !(log.pages.is_empty() && content::files(folder)?.is_empty()) {
        return Err(StoreError::needing_salvage("the database is missing, though it had data", &path));
    }
    match (log.health.describe(), log.health) {
        (Some(cause), Health::Damaged { .. }) => Err(StoreError::needing_salvage(&cause, &path)),
        (dropped, _) => Ok(dropped),
    }
}

fn lock_folder(folder: &Path) -> Result<File, StoreError> {
    let path = folder.join("lock");
    let file = private::file().create(true).append(true).open(&path).at("write to", &path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::Refused(format!(
            "another runtime is using {}; attach to it, or shut it down first",
            folder.display()
        ))),
        Err(TryLockError::Error(error)) => Err(error).at("lock", &path),
    }
}

fn sync_folder(folder: &Path) -> Result<(), StoreError> {
    File::open(folder).at("open", folder)?.sync_all().synced(folder)
}
