//! The runtime's store as a map cache. Signals are the board's entries, in NiFi's JSON, and are
//! never evicted. Other values are held in memory and written with the cuts, and only a limit that
//! the user set evicts them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::clock::Now;
use super::ledger::Ledger;
use super::report::Severity;
use super::state::State;
use crate::gates::Entry;
use crate::store::{IdSource, Row};

/// Each row holds a revision, then a [`Writer`] if the revision has `HAS_WRITER` set, then the value.
pub(super) const SPACE: &str = "cache";
const HAS_WRITER: u64 = 1 << 63;

const EVICTION_WARNING: &str = "the cache is full, so values are evicted and their keys count as new \
    again; raise or unset the MapCacheServer's Maximum Cache Entries or Maximum Cache Size";

/// A hash of the ID of the processor that stored a value, which may remove it when it is too old.
type Writer = u64;

fn writer_of(processor: &str) -> Writer {
    xxhash_rust::xxh3::xxh3_64(processor.as_bytes())
}

/// Where Sluicegate keeps its own entries in a cache, beside the users'.
pub const RESERVED_PREFIX: &str = "sluicegate:";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Eviction {
    LeastFrequent,
    LeastRecent,
    Oldest,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheLimits {
    pub entries: usize,
    pub bytes: usize,
    pub eviction: Eviction,
}

impl Default for CacheLimits {
    fn default() -> Self {
        Self { entries: usize::MAX, bytes: usize::MAX, eviction: Eviction::LeastRecent }
    }
}

/// Uses, then a tick. The lowest is evicted first.
type Place = (u64, u64);

struct Item {
    value: Box<[u8]>,
    revision: u64,
    place: Place,
    writer: Option<Writer>,
}

#[derive(Default)]
pub struct Cached {
    pub limits: CacheLimits,
    /// The cut that covers the latest change, to signals too.
    pub changed_in: u64,
    /// Set until somebody has given the warning.
    has_evicted: bool,
    items: HashMap<Arc<str>, Item>,
    order: BTreeMap<Place, Arc<str>>,
    /// Each processor's keys by revision, so the oldest first.
    by_writer: BTreeMap<(Writer, u64), Arc<str>>,
    bytes: usize,
    tick: u64,
}

impl Cached {
    /// Uses are not saved, so after a restart the order is that of writing.
    pub fn restore(&mut self, key: &str, row: &[u8]) {
        let Some((revision, rest)) = row.split_first_chunk() else { return };
        let revision = u64::from_le_bytes(*revision);
        let (writer, value) = match rest.split_first_chunk() {
            Some((writer, value)) if revision & HAS_WRITER != 0 => {
                (Some(Writer::from_le_bytes(*writer)), value)
            }
            _ => (None, rest),
        };
        let revision = revision & !HAS_WRITER;
        self.tick = self.tick.max(revision);
        self.insert(key, value, revision, writer, (0, revision));
    }

    fn insert(
        &mut self,
        key: &str,
        value: &[u8],
        revision: u64,
        writer: Option<Writer>,
        (uses, tick): Place,
    ) {
        // Other runtimes' leases and holds go last.
        let place = (if key.starts_with(RESERVED_PREFIX) { u64::MAX } else { uses }, tick);
        let key: Arc<str> = key.into();
        self.bytes += key.len() + value.len();
        self.order.insert(place, key.clone());
        self.by_writer.extend(writer.map(|writer| ((writer, revision), key.clone())));
        self.items.insert(key, Item { value: value.into(), revision, place, writer });
    }

    fn remove(&mut self, key: &str) -> Option<Item> {
        let item = self.items.remove(key)?;
        self.order.remove(&item.place);
        if let Some(writer) = item.writer {
            self.by_writer.remove(&(writer, item.revision));
        }
        self.bytes -= key.len() + item.value.len();
        Some(item)
    }

    fn read(&mut self, key: &str) -> Option<Vec<u8>> {
        let item = self.items.get_mut(key)?;
        if self.limits.eviction != Eviction::Oldest {
            let key = self.order.remove(&item.place)?;
            self.tick += 1;
            let counted = u64::from(self.limits.eviction == Eviction::LeastFrequent);
            item.place = (item.place.0.saturating_add(counted), self.tick);
            self.order.insert(item.place, key);
        }
        Some(item.value.to_vec())
    }

    /// Returns the keys that had to go.
    fn write(&mut self, key: &str, value: &[u8], revision: u64, writer: Option<Writer>) -> Vec<Arc<str>> {
        // Under lowered limits it shrinks write by write, so a slip in an edit does not empty it.
        let entries = self.limits.entries.max(self.items.len().saturating_sub(1));
        let bytes = self.limits.bytes.max(self.bytes.saturating_sub(1));
        let (uses, mut evicted) = (self.remove(key).map_or(0, |old| old.place.0), Vec::new());
        while self.items.len() >= entries || self.bytes + key.len() + value.len() > bytes {
            let Some(victim) = self.order.values().next().cloned() else { break };
            self.remove(&victim);
            evicted.push(victim);
        }
        self.tick += 1;
        self.insert(key, value, revision, writer, (uses, self.tick));
        self.has_evicted |= !evicted.is_empty();
        evicted
    }
}

impl State {
    pub(super) fn warn_of_evictions(&mut self, component: &str, now: Now) {
        if std::mem::take(&mut self.ledger.cache.has_evicted) {
            self.notice(Severity::Warning, component, EVICTION_WARNING.into(), now);
        }
    }
}

impl Ledger {
    pub(super) fn cached(&mut self, key: &str) -> Option<Vec<u8>> {
        if self.board.has(key) { self.board.entry(key).to_nifi() } else { self.cache.read(key) }
    }

    /// Removes up to `most` of the values that a processor stored, the oldest first, as long as they have expired.
    pub(super) fn expire_cached(
        &mut self,
        processor: &str,
        most: usize,
        has_expired: impl Fn(&[u8]) -> bool,
    ) {
        let (writer, cache) = (writer_of(processor), &self.cache);
        let keys = cache.by_writer.range((writer, 0)..=(writer, u64::MAX)).map(|(_, key)| key).take(most);
        let expired =
            keys.take_while(|&key| cache.items.get(key).is_some_and(|item| has_expired(&item.value)));
        for key in expired.cloned().collect::<Vec<_>>() {
            self.cache.remove(&key);
            self.save_cached(&key, None);
        }
    }

    fn save_cached(&mut self, key: &str, row: Option<Vec<u8>>) {
        self.journal.put_row(Row::state(SPACE, key, row));
        self.cache.changed_in = self.journal.next_cut;
    }
}

/// The cache, under the engine's lock. Changes take effect at once.
pub struct OwnCache<'a> {
    pub(super) ledger: &'a mut Ledger,
    pub(super) ids: &'a IdSource,
    pub(super) now: Now,
}

impl OwnCache<'_> {
    pub fn get(&mut self, key: &str) -> Option<Vec<u8>> {
        self.ledger.cached(key)
    }

    /// Above zero, and never the same for two states of a key, even across a crash.
    pub fn revision(&mut self, key: &str) -> Option<u64> {
        let of_signals = self.ledger.board.revision(key, || self.ids.next() + 1);
        of_signals.or_else(|| self.ledger.cache.items.get(key).map(|item| item.revision))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let Ledger { board, cache, .. } = &*self.ledger;
        board.keys().chain(cache.items.keys().map(|key| &**key).filter(|key| !board.has(key)))
    }

    pub fn put(&mut self, key: &str, value: &[u8]) {
        self.put_for(None, key, value);
    }

    pub(super) fn put_for(&mut self, processor: Option<&str>, key: &str, value: &[u8]) {
        if let Some(entry) = value.starts_with(b"{").then(|| Entry::from_nifi(value).ok()).flatten() {
            self.remove_value(key);
            return self.ledger.board.replace(key, entry, self.now.wall);
        }
        self.remove_signals(key);
        let revision = self.ids.next() + 1;
        let writer = processor.map(writer_of);
        for evicted in self.ledger.cache.write(key, value, revision, writer) {
            self.ledger.save_cached(&evicted, None);
        }
        let row = match writer {
            Some(writer) => [&(revision | HAS_WRITER).to_le_bytes(), &writer.to_le_bytes(), value].concat(),
            None => [&revision.to_le_bytes(), value].concat(),
        };
        self.ledger.save_cached(key, Some(row));
    }

    /// Returns what it held.
    pub fn remove(&mut self, key: &str) -> Option<Vec<u8>> {
        let old = self.get(key);
        self.remove_value(key);
        self.remove_signals(key);
        old
    }

    fn remove_value(&mut self, key: &str) {
        if self.ledger.cache.remove(key).is_some() {
            self.ledger.save_cached(key, None);
        }
    }

    fn remove_signals(&mut self, key: &str) {
        if self.ledger.board.has(key) {
            self.ledger.board.reset(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evicted(cache: &mut Cached, key: &str, size: usize) -> String {
        cache.write(key, &vec![0; size], 1, None).join(" ")
    }

    #[test]
    fn nothing_is_evicted_by_default() {
        let mut cache = Cached::default();
        assert!((0..100_100).all(|key| evicted(&mut cache, &key.to_string(), 700).is_empty()));
    }

    #[test]
    fn a_row_without_a_writer_is_restored_whole() {
        let mut cache = Cached::default();
        cache.restore("key", b"\x07\0\0\0\0\0\0\0more than eight bytes");
        assert_eq!(cache.read("key").unwrap(), b"more than eight bytes");
    }

    #[test]
    fn each_strategy_evicts_its_own_victim() {
        for (eviction, victim) in
            [(Eviction::Oldest, "a"), (Eviction::LeastRecent, "b"), (Eviction::LeastFrequent, "c")]
        {
            let mut cache =
                Cached { limits: CacheLimits { entries: 4, bytes: 100, eviction }, ..Cached::default() };
            ["sluicegate:lease", "a", "b", "c"].into_iter().for_each(|key| _ = evicted(&mut cache, key, 1));
            ["b", "b", "c", "a", "a"].into_iter().for_each(|key| _ = cache.read(key));
            assert_eq!(evicted(&mut cache, "d", 1), victim);
            assert_eq!(evicted(&mut cache, "d", 2), "", "a replacement needs no room");
        }
    }

    #[test]
    fn bytes_are_limited_and_a_lowered_limit_is_reached_gradually() {
        let mut cache = Cached::default();
        cache.limits.bytes = 50;
        ["a", "b", "c", "d", "e"].into_iter().for_each(|key| _ = evicted(&mut cache, key, 9));
        assert_eq!(evicted(&mut cache, "f", 10), "a b");
        cache.limits.entries = 1;
        assert_eq!(evicted(&mut cache, "g", 1), "c d");
    }
}
