use compact_str::CompactString;

use super::{Bits, Body, ChunkEntry, FileId, lineage};

pub type ChunkId = u64;

/// The spaces that start-up does not load. Their owners read them by key.
pub(super) const ON_DEMAND: &[&str] = &[];

/// The net change from one consistent state to the next.
#[derive(Default)]
pub struct Cut {
    pub number: u64,
    /// The engine's uptime, which stands still while no runtime runs.
    pub uptime: u64,
    /// Written even if nothing else has changed, to keep the uptime.
    pub forced: bool,
    /// New bodies, with the slots worth writing.
    pub bodies: Vec<(ChunkId, Body, Bits)>,
    /// New and changed entries, with their queues.
    pub entries: Vec<(ChunkId, CompactString, ChunkEntry)>,
    /// Those of `entries` whose notes are as they were last written.
    #[allow(dead_code)]
    pub same_notes: foldhash::HashSet<ChunkId>,
    pub removed: Vec<ChunkId>,
    /// Chunks that move to the table of damaged ones, with the reason.
    pub damaged: Vec<(ChunkId, String)>,
    pub rows: Vec<Row>,
    pub new_files: Vec<FileId>,
    pub dead_files: Vec<FileId>,
    pub lineage: lineage::Pending,
}

impl Cut {
    pub(super) fn changes_database(&self) -> bool {
        let unchanged = self.entries.is_empty()
            && self.removed.is_empty()
            && self.damaged.is_empty()
            && self.rows.is_empty();
        self.forced || !unchanged
    }
}

/// A keyed value; `None` deletes it.
#[derive(Debug)]
pub struct Row {
    pub space: CompactString,
    pub key: CompactString,
    pub value: Option<Vec<u8>>,
}

/// The last cut, as start-up needs it.
#[derive(Default)]
pub struct Recovered {
    pub cut: u64,
    pub uptime: u64,
    pub chunks: Vec<(ChunkId, CompactString, ChunkEntry)>,
    /// Space, key and value.
    pub state: Vec<(CompactString, CompactString, Vec<u8>)>,
    /// What had to be set aside.
    pub damage: Vec<String>,
}

impl Row {
    pub fn state(space: &str, key: &str, value: Option<Vec<u8>>) -> Self {
        Self { space: space.into(), key: key.into(), value }
    }
}
