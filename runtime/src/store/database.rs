//! The SQLite database: its schema, and every statement run against it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use compact_str::CompactString;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Transaction, params};

use super::cut::ON_DEMAND;
use super::error::At;
use super::identity::BOOT_GAP;
use super::{ChunkEntry, ChunkId, Cut, IdSource, Recovered, StoreError, chunk, log, private};

pub const DATABASE: &str = "store.db";
const FORMAT: i64 = 1;
pub const PAGE_SIZE: usize = 16 << 10;
const SHRINK_STEP_PAGES: i64 = 256;
const UNREADABLE_ENTRY: &str = "its entry is unreadable";

const SCHEMA: &str = "
    CREATE TABLE head (cut INTEGER NOT NULL, uptime INTEGER NOT NULL, issued INTEGER NOT NULL);
    INSERT INTO head VALUES (0, 0, 0);
    CREATE TABLE boots (first_number INTEGER PRIMARY KEY, salt INTEGER NOT NULL);
    CREATE TABLE chunks (id INTEGER PRIMARY KEY, queue TEXT NOT NULL, entry BLOB NOT NULL);
    CREATE TABLE bodies (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE spilled (id INTEGER PRIMARY KEY);
    CREATE TABLE damaged (id INTEGER PRIMARY KEY, queue TEXT, entry BLOB, reason TEXT NOT NULL);
    CREATE TABLE state (space TEXT, key TEXT, value BLOB NOT NULL, checksum INTEGER NOT NULL,
        PRIMARY KEY (space, key)) WITHOUT ROWID;";

/// Each table by its root page, which follows from the order above. A check needs no schema to find them.
#[derive(Clone, Copy, Debug)]
pub enum Table {
    Head = 3,
    Boots,
    Chunks,
    Bodies,
    Spilled,
    Damaged,
    State,
}

pub struct Database {
    path: PathBuf,
    sync: bool,
    log_limit: usize,
    writer: Mutex<Option<Connection>>,
    /// Reads go on while a cut is being written.
    reader: Mutex<Option<Connection>>,
    /// So that a key never waits for a chunk.
    row_reader: Mutex<Option<Connection>>,
}

impl Database {
    pub fn open(path: &Path, sync: bool, log_limit: usize) -> Result<Self, StoreError> {
        // SQLite gives its side files the database's permissions, and reports why one cannot be made.
        let _ = private::file().write(true).create_new(true).open(path);
        let (writer, reader, row_reader) = Default::default();
        let database = Self { path: path.to_owned(), sync, log_limit, writer, reader, row_reader };
        database.reconnect()?;
        Ok(database)
    }

    pub fn reconnect(&self) -> Result<(), StoreError> {
        let (mut writer, mut reader) = (self.writer.lock(), self.reader.lock());
        let mut row_reader = self.row_reader.lock();
        (*reader, *row_reader, *writer) = (None, None, None);
        let connection = Connection::open(&self.path).at("open", &self.path)?;
        let format = connection.pragma_query_value(None, "user_version", |row| row.get(0));
        let format: i64 = format.at("read", &self.path)?;
        refuse_newer(&self.path, format)?;
        self.prepare(&connection, format == 0).at("set up", &self.path)?;
        *writer = Some(connection);
        for reader in [&mut reader, &mut row_reader] {
            let connection = Connection::open(&self.path).at("open", &self.path)?;
            connection
                .execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -512;")
                .at("open", &self.path)?;
            **reader = Some(connection);
        }
        Ok(())
    }

    fn prepare(&self, connection: &Connection, is_new: bool) -> rusqlite::Result<()> {
        if is_new {
            // Neither can be changed once there is a table.
            connection.execute_batch(&format!(
                "PRAGMA page_size = {PAGE_SIZE}; PRAGMA auto_vacuum = INCREMENTAL;"
            ))?;
        }
        connection.execute_batch(&format!(
            "PRAGMA synchronous = {}; PRAGMA journal_mode = WAL; PRAGMA cache_size = -2048; PRAGMA fullfsync = ON;
             PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {};",
            self.synchronous(true),
            self.log_limit / PAGE_SIZE,
            self.log_limit,
        ))?;
        if is_new {
            connection.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"))?;
        }
        Ok(())
    }

    fn synchronous(&self, durable: bool) -> &'static str {
        match (self.sync, durable) {
            (false, _) => "OFF",
            (true, false) => "NORMAL",
            (true, true) => "FULL",
        }
    }

    pub fn close(&self) {
        *self.reader.lock() = None;
        *self.row_reader.lock() = None;
        *self.writer.lock() = None;
    }

    fn with<T>(
        &self,
        connection: &Mutex<Option<Connection>>,
        action: &str,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        match connection.lock().as_mut() {
            Some(connection) => work(connection).at(action, &self.path),
            None => Err(StoreError::Io(format!("{} is closed", self.path.display()))),
        }
    }

    /// A transaction that is not `durable` becomes so with the next one that is.
    fn write<T>(
        &self,
        durable: bool,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.with(&self.writer, "write", |connection| {
            connection.pragma_update(None, "synchronous", self.synchronous(durable))?;
            let transaction = connection.transaction()?;
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    /// Starts a new epoch of numbers.
    pub fn boot(&self) -> Result<IdSource, StoreError> {
        let salt = getrandom::u64().map_err(|error| StoreError::Io(format!("no random numbers: {error}")))?;
        let salts: BTreeMap<u64, u64> = self.write(true, |transaction| {
            transaction.execute("UPDATE head SET issued = issued + ?", [BOOT_GAP as i64])?;
            transaction.execute("INSERT INTO boots SELECT issued, ? FROM head", [salt as i64])?;
            let mut boots = transaction.prepare("SELECT first_number, salt FROM boots")?;
            boots.query_map([], |row| Ok((unsigned(row, 0)?, unsigned(row, 1)?)))?.collect()
        })?;
        Ok(IdSource::new(salts))
    }

    pub fn restore_boots(&self, salts: &BTreeMap<u64, u64>) -> Result<(), StoreError> {
        self.write(false, |transaction| {
            let mut insert = transaction.prepare("INSERT INTO boots VALUES (?, ?)")?;
            salts.iter().try_for_each(|(first, salt)| insert.execute([*first as i64, *salt as i64]).map(drop))
        })
    }

    pub fn recover(&self) -> Result<Recovered, StoreError> {
        self.write(true, |transaction| {
            transaction.execute_batch("DELETE FROM bodies WHERE id IN spilled; DELETE FROM spilled;")?;
            let head = |row: &rusqlite::Row| Ok((unsigned(row, 0)?, unsigned(row, 1)?));
            let (cut, uptime) = transaction.query_row("SELECT cut, uptime FROM head", [], head)?;
            let mut recovered = Recovered { cut, uptime, ..Recovered::default() };

            let mut unreadable = Vec::new();
            let mut chunks = transaction.prepare("SELECT id, queue, entry FROM chunks")?;
            let mut rows = chunks.query([])?;
            while let Some(row) = rows.next()? {
                let (id, queue) = (unsigned(row, 0)?, row.get_ref(1)?.as_str()?);
                match ChunkEntry::decode(row.get_ref(2)?.as_blob()?) {
                    Some(entry) => recovered.chunks.push((id, queue.into(), entry)),
                    None => unreadable.push((id, queue.to_owned())),
                }
            }
            for (id, queue) in unreadable {
                set_aside(transaction, id, UNREADABLE_ENTRY)?;
                recovered
                    .damage
                    .push(format!("chunk {id} of queue {queue} was set aside: {UNREADABLE_ENTRY}"));
            }

            let mut state = transaction.prepare("SELECT space, key, value, checksum FROM state")?;
            let mut rows = state.query([])?;
            while let Some(row) = rows.next()? {
                let (space, key) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
                if ON_DEMAND.contains(&space) {
                    continue;
                }
                let value: Vec<u8> = row.get(2)?;
                // Going on without it could open a gate that somebody holds.
                if unsigned(row, 3)? != u64::from(state_checksum(space, key, &value)) {
                    let cause = format!("the value of {key:?} in {space:?} fails its checksum");
                    return Ok(Err(StoreError::needing_salvage(&cause, &self.path)));
                }
                recovered.state.push((space.into(), key.into(), value));
            }
            Ok(Ok(recovered))
        })?
    }

    pub fn has_unreadable_entries(&self) -> Result<bool, StoreError> {
        self.with(&self.reader, "read", |connection| {
            connection.prepare("SELECT 1 FROM damaged WHERE reason = ?")?.exists([UNREADABLE_ENTRY])
        })
    }

    pub fn commit(&self, cut: &Cut, issued: u64) -> Result<(), StoreError> {
        self.write(true, |transaction| {
            let run =
                |sql: &str, values: &[&dyn rusqlite::ToSql]| transaction.prepare_cached(sql)?.execute(values);
            // Removals go first, so that their pages are used again at once.
            for id in cut.removed.iter().map(|id| *id as i64) {
                run("DELETE FROM chunks WHERE id = ?", params![id])?;
                run("DELETE FROM bodies WHERE id = ?", params![id])?;
                run("DELETE FROM spilled WHERE id = ?", params![id])?;
            }
            for (id, reason) in &cut.damaged {
                set_aside(transaction, *id, reason)?;
            }
            for (id, body, live) in &cut.bodies {
                run("REPLACE INTO bodies VALUES (?, ?)", params![*id as i64, chunk::encode(body, *live)])?;
            }
            for (id, queue, entry) in &cut.entries {
                let entry =
                    entry.encode().map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
                run("REPLACE INTO chunks VALUES (?, ?, ?)", params![*id as i64, queue.as_str(), entry])?;
                run("DELETE FROM spilled WHERE id = ?", params![*id as i64])?;
            }
            for row in &cut.rows {
                let (space, key) = (row.space.as_str(), row.key.as_str());
                match &row.value {
                    Some(value) => {
                        let checksum = state_checksum(space, key, value);
                        run("REPLACE INTO state VALUES (?, ?, ?, ?)", params![space, key, value, checksum])?
                    }
                    None => run("DELETE FROM state WHERE (space, key) = (?, ?)", params![space, key])?,
                };
            }
            let head = [cut.number, cut.uptime, issued].map(|number| number as i64);
            transaction
                .prepare_cached("UPDATE head SET cut = ?, uptime = ?, issued = ?")?
                .execute(head)
                .map(drop)
        })
    }

    pub fn spill(&self, bodies: &[(ChunkId, Vec<u8>)]) -> Result<(), StoreError> {
        self.write(false, |transaction| {
            for (id, body) in bodies {
                transaction
                    .prepare_cached("INSERT INTO bodies VALUES (?, ?)")?
                    .execute(params![*id as i64, body])?;
                transaction.prepare_cached("INSERT INTO spilled VALUES (?)")?.execute([*id as i64])?;
            }
            Ok(())
        })
    }

    pub fn read_body<T>(&self, id: ChunkId, decode: fn(&[u8]) -> Option<T>) -> Result<T, StoreError> {
        let bytes: Option<Vec<u8>> = self.with(&self.reader, "read", |connection| {
            let mut select = connection.prepare_cached("SELECT body FROM bodies WHERE id = ?")?;
            select
                .query_row([id as i64], |row| Ok(row.get_ref(0)?.as_bytes().unwrap_or_default().to_vec()))
                .optional()
        })?;
        let bytes = bytes.ok_or_else(|| StoreError::Damaged("its body is missing".into()))?;
        decode(&bytes).ok_or_else(|| StoreError::Damaged("its body fails its checksum".into()))
    }

    pub fn scan_rows(
        &self,
        space: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<(CompactString, Vec<u8>)>, StoreError> {
        let rows: Vec<(String, Vec<u8>, u32)> = self.with(&self.row_reader, "read", |connection| {
            let mut select = connection.prepare_cached(
                "SELECT key, value, checksum FROM state WHERE space = ? AND key >= ? ORDER BY key LIMIT ?",
            )?;
            let limit = i64::try_from(limit).unwrap_or(i64::MAX);
            select.query_map(params![space, from, limit], |row| row.try_into())?.collect()
        })?;
        let check = |(key, value, checksum): (String, Vec<u8>, u32)| {
            if checksum == state_checksum(space, &key, &value) {
                return Ok((key.into(), value));
            }
            let cause = format!("the value of {key:?} in {space:?} fails its checksum");
            Err(StoreError::needing_salvage(&cause, &self.path))
        };
        rows.into_iter().map(check).collect()
    }

    pub fn body_size(&self, id: ChunkId) -> Result<u64, StoreError> {
        let size: Option<i64> = self.with(&self.reader, "read", |connection| {
            let mut select = connection.prepare_cached("SELECT length(body) FROM bodies WHERE id = ?")?;
            select.query_row([id as i64], |row| row.get(0)).optional()
        })?;
        Ok(size.unwrap_or(0).unsigned_abs())
    }

    /// Moves all of the log into the database's file, durably.
    pub fn fold_log(&self) -> Result<(), StoreError> {
        self.with(&self.writer, "write", |connection| {
            connection.pragma(None, "wal_checkpoint", "TRUNCATE", |_| Ok(()))
        })
    }

    /// Gives one step of free pages back. Unless space is `scarce`, a step's worth stays for reuse.
    pub fn shrink(&self, scarce: bool) -> Result<bool, StoreError> {
        self.with(&self.writer, "shrink", |connection| {
            let free: i64 = connection.pragma_query_value(None, "freelist_count", |row| row.get(0))?;
            let shrinks = free > if scarce { 0 } else { SHRINK_STEP_PAGES };
            connection.pragma_update(None, "synchronous", self.synchronous(false))?;
            if shrinks {
                connection.pragma(None, "incremental_vacuum", SHRINK_STEP_PAGES, |_| Ok(()))?;
            }
            if scarce || !shrinks {
                // The file gets shorter only when the log is folded into it.
                connection.pragma(
                    None,
                    "wal_checkpoint",
                    if scarce { "TRUNCATE" } else { "PASSIVE" },
                    |_| Ok(()),
                )?;
            }
            Ok(shrinks)
        })
    }
}

pub fn refuse_newer(path: &Path, format: i64) -> Result<(), StoreError> {
    if format <= FORMAT {
        return Ok(());
    }
    Err(StoreError::Refused(format!(
        "{} has format {format} and this release reads up to {FORMAT}; use a newer sluice",
        path.display()
    )))
}

/// SQLite would make a new database in its place, and delete the log.
pub fn is_missing(path: &Path) -> bool {
    !path.metadata().is_ok_and(|file| file.len() > 1)
}

/// The log, and SQLite's index to it.
pub fn side_files(path: &Path) -> [PathBuf; 2] {
    [log::path(path), path.with_extension("db-shm")]
}

/// The first thing that SQLite's own check finds wrong. Changes neither the database nor its log.
pub fn complaint(path: &Path) -> Result<Option<String>, StoreError> {
    let absent: Vec<_> = side_files(path).into_iter().filter(|file| !file.exists()).collect();
    let columns = "SELECT cut, uptime, issued, first_number, salt, chunks.id, chunks.queue, chunks.entry,
        bodies.id, body, spilled.id, damaged.id, damaged.queue, damaged.entry, reason, space, key, value,
        checksum FROM head, boots, chunks, bodies, spilled, damaged, state";
    let verdict =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).and_then(|connection| {
            connection.prepare(columns)?;
            match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
                FORMAT => connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)),
                format => Ok(format!("its format is {format}")),
            }
        });
    absent.iter().for_each(|file| _ = std::fs::remove_file(file));
    let verdict: String = match verdict {
        Err(error) => {
            let complaint = error.to_string();
            match Err(error).at("read", path) {
                Err(StoreError::Damaged(_)) => complaint.split(" in SELECT").take(1).collect(),
                other => other?,
            }
        }
        Ok(verdict) => verdict.lines().last().unwrap_or_default().to_owned(),
    };
    Ok((verdict != "ok").then_some(verdict))
}

pub fn state_checksum(space: &str, key: &str, value: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    [space.as_bytes(), &[0], key.as_bytes(), &[0], value].into_iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

/// The body stays where it is, for salvage.
fn set_aside(transaction: &Transaction, id: ChunkId, reason: &str) -> rusqlite::Result<()> {
    let keep = "INSERT OR IGNORE INTO damaged SELECT id, queue, entry, ? FROM chunks WHERE id = ?";
    transaction.execute(keep, params![reason, id as i64])?;
    transaction.execute("DELETE FROM chunks WHERE id = ?", [id as i64]).map(drop)
}

fn unsigned(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(column).map(|number| number as u64)
}
