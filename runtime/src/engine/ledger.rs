//! Everything that is durable, as it stands in memory: queues, signals and keyed values.
//! Between two holds of the engine's lock it is always a state that a cut may write.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;

use super::cache::{self, Cached};
use super::journal::Journal;
use super::queue::Queue;
use super::unwritten::row_weight;
use crate::gates::Board;
use crate::store::{ChunkId, Cut, Recovered, Row};

const SIGNALS: &str = "signals";
pub(super) const OVERRIDES: &str = "overrides";

#[derive(Default)]
pub struct Ledger {
    /// A queue keeps its index for as long as the runtime runs.
    pub queues: Vec<Queue>,
    by_id: HashMap<CompactString, usize>,
    pub board: Board,
    /// The keys whose signals have changed, until their waiters have been woken.
    pub signalled: Vec<CompactString>,
    pub cache: Cached,
    pub values: Values,
    pub journal: Journal,
    /// Differs each time that the ledger is read from disk, after which places may be used again.
    pub epoch: u32,
}

/// The bodies that a cut has under way.
#[derive(Default)]
pub struct Writing {
    chunks: Vec<(usize, u64, ChunkId)>,
    weight: usize,
}

impl Ledger {
    /// Also returns what could not be read. The `known` queues get the first indexes.
    pub fn restore<'a>(recovered: Recovered, known: impl Iterator<Item = &'a str>) -> (Self, Vec<String>) {
        let (mut ledger, mut damage) =
            (Self { epoch: fastrand::u32(1..), ..Self::default() }, recovered.damage);
        (ledger.journal.durable_cut, ledger.journal.next_cut) = (recovered.cut, recovered.cut + 1);
        known.for_each(|id| _ = ledger.queue_index(id));
        for (id, queue, entry) in recovered.chunks {
            let index = ledger.queue_index(&queue);
            ledger.queues[index].restore(id, entry, &mut ledger.journal);
        }
        for (space, key, value) in recovered.state {
            let read = match space.as_str() {
                SIGNALS => serde_json::from_slice(&value).map(|entry| ledger.board.restore(&key, entry)),
                OVERRIDES => serde_json::from_slice(&value).map(|all| ledger.board.set_overrides(&key, all)),
                cache::SPACE => {
                    ledger.cache.restore(&key, &value);
                    Ok(())
                }
                _ => {
                    ledger.values.set(&space, &key, Some(value));
                    Ok(())
                }
            };
            damage.extend(read.err().map(|error| format!("the {space} of {key:?} are unreadable: {error}")));
        }
        damage.extend(ledger.restore_bulk_changes());
        (ledger, damage)
    }

    pub fn find_queue(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// Creates the queue, as an orphan, if it is new.
    pub fn queue_index(&mut self, id: &str) -> usize {
        self.find_queue(id).unwrap_or_else(|| {
            let index = self.queues.len();
            self.queues.push(Queue::new(id, index));
            self.by_id.insert(id.into(), index);
            index
        })
    }

    pub fn put(&mut self, row: Row) {
        if self.values.get(&row.space, &row.key) != row.value.as_deref() {
            self.values.set(&row.space, &row.key, row.value.clone());
            self.journal.put_row(row);
        }
    }

    /// Makes the changes on the board final.
    pub fn accept_signals(&mut self) {
        let (keys, newly_unsaved) = self.board.accept();
        self.journal.count_row(newly_unsaved * row_weight("", Some(&[0; 128])), 0);
        self.signalled.extend(keys);
    }

    pub fn is_dirty(&self) -> bool {
        let journal = &self.journal;
        let clean = journal.chunks.is_empty()
            && journal.removed.is_empty()
            && journal.damaged.is_empty()
            && !journal.has_rows()
            && journal.lineage.is_empty()
            && journal.files.dead.is_empty();
        !clean || self.board.has_unsaved()
    }

    pub fn evict(&mut self) {
        while let Some((queue, first)) = self.journal.cache.evict() {
            self.queues[queue].evict(first, &mut self.journal);
        }
    }

    /// Takes the net change since the last cut. Bodies are shared with it, not copied.
    pub fn capture(&mut self, uptime: u64) -> (Cut, Writing) {
        let journal = &mut self.journal;
        let mut cut = Cut {
            number: journal.next_cut,
            uptime,
            removed: std::mem::take(&mut journal.removed),
            damaged: std::mem::take(&mut journal.damaged),
            new_files: journal.files.new.drain().collect(),
            dead_files: std::mem::take(&mut journal.files.dead),
            lineage: std::mem::take(&mut journal.lineage),
            ..Cut::default()
        };
        journal.close_account(cut.number);
        journal.next_cut += 1;
        let mut writing = Writing::default();
        for (queue, first) in std::mem::take(&mut journal.chunks) {
            let has_same_notes = self.queues[queue].pack_notes(first);
            let Some((id, entry, body)) = self.queues[queue].capture(first) else { continue };
            cut.same_notes.extend(has_same_notes.then_some(id));
            if let Some(body) = body {
                cut.bodies.push((id, body, entry.live));
                writing.chunks.push((queue, first, id));
                writing.weight += entry.weight;
            }
            cut.entries.push((id, self.queues[queue].id.clone(), entry));
        }
        // Rows that go in by ascending key fill their pages.
        cut.bodies.sort_unstable_by_key(|(id, ..)| *id);
        cut.entries.sort_unstable_by_key(|(id, ..)| *id);
        cut.new_files.sort_unstable();
        writing.chunks.sort_unstable_by_key(|(.., id)| *id);
        cut.rows.extend(journal.take_rows());
        let signals = self.board.take_unsaved();
        cut.rows.extend(signals.map(|(key, entry)| Row::state(SIGNALS, &key, entry.and_then(to_json))));
        (cut, writing)
    }

    pub fn written(&mut self, cut: u64, writing: Writing) {
        self.journal.durable_cut = cut;
        self.journal.unwritten -= writing.weight;
        self.journal.settle_accounts(cut);
        for (queue, first, id) in writing.chunks {
            self.queues[queue].written(first, id, &mut self.journal);
        }
        self.evict();
    }
}

/// Never `None` for the plain structs that are stored.
pub(super) fn to_json(value: &impl serde::Serialize) -> Option<Vec<u8>> {
    serde_json::to_vec(value).ok()
}

/// Small values by space and key.
#[derive(Default)]
pub struct Values(HashMap<CompactString, BTreeMap<String, Vec<u8>>>);

impl Values {
    pub fn get(&self, space: &str, key: &str) -> Option<&[u8]> {
        self.0.get(space)?.get(key).map(Vec::as_slice)
    }

    pub fn all(&self, space: &str) -> BTreeMap<String, Vec<u8>> {
        self.0.get(space).cloned().unwrap_or_default()
    }

    /// Those that hold anything.
    pub fn spaces(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, values)| !values.is_empty()).map(|(space, _)| space.as_str())
    }

    fn set(&mut self, space: &str, key: &str, value: Option<Vec<u8>>) {
        let values = self.0.entry(space.into()).or_default();
        match value {
            Some(value) => values.insert(key.into(), value),
            None => values.remove(key),
        };
    }
}
