//! A queue is a row of chunks. A FlowFile never moves within it: taking, parking and penalising
//! only set bits, so a rollback restores the order for free, and only a commit removes anything.

mod chunk;
mod expiry;
mod parking;
mod rank;
mod repack;
mod select;
mod tap;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use compact_str::CompactString;

pub use chunk::{Chunk, Saved};
pub use parking::{Holds, Line};
pub use select::{Absent, Pick};

use super::QueuePlan;
use super::journal::Journal;
use super::outbox::{CHUNK_WEIGHT, Draft};
use crate::store::{Bits, Body, CHUNK_MEMBERS, ChunkEntry, ChunkId, IdSource, LabelRef, Note, Places};
use parking::Lot;
use rank::{Order, Rank};

#[derive(Default)]
pub struct Queue {
    pub id: CompactString,
    pub index: usize,
    /// Absent for an orphan.
    plan: Option<QueuePlan>,
    pub producer: Option<usize>,
    pub consumer: Option<usize>,
    order: Order,
    /// By the place of their first member.
    chunks: BTreeMap<u64, Chunk>,
    /// The chunks that have a member to give, under a rank no worse than their best one's.
    ready: BTreeSet<(Rank, u64)>,
    /// End of penalty, and place.
    penalties: BTreeSet<(u64, u64)>,
    lot: Lot,
    holds: Holds,
    next_place: u64,
    /// No member expires before this wall time.
    sweep_at: Option<u64>,
    /// Tiny and thinned chunks written since the last repacking.
    litter: usize,
    pub tap: tap::Tap,
    pub count: u64,
    pub bytes: u64,
    pub entered: u64,
    pub left: u64,
    pub expired: u64,
}

impl Queue {
    pub fn new(id: &str, index: usize) -> Self {
        Self { id: id.into(), index, ..Self::default() }
    }

    pub fn plan(&self) -> Option<&QueuePlan> {
        self.plan.as_ref()
    }

    pub fn set_plan(&mut self, plan: Option<QueuePlan>) {
        if plan == self.plan {
            return;
        }
        let order = Order::of(plan.as_ref().map_or(&[], |plan| &plan.prioritizers));
        self.plan = plan;
        if order != self.order {
            self.order = order;
            for first in self.firsts() {
                self.change(first, |chunk, _| chunk.ranked.clear());
                self.reindex(first, true);
            }
        }
        self.rearm_sweep();
    }

    pub fn is_full(&self) -> bool {
        let reached = |used: u64, limit: u64| limit > 0 && used >= limit;
        self.plan
            .as_ref()
            .is_some_and(|plan| reached(self.count, plan.max_count) || reached(self.bytes, plan.max_bytes))
    }

    /// How many more fit, going by the limit on their number and by their usual size.
    pub fn room(&self) -> u64 {
        let Some(plan) = &self.plan else { return u64::MAX };
        let free = |used: u64, limit: u64| if limit == 0 { u64::MAX } else { limit.saturating_sub(used) };
        let usual_size = self.bytes.checked_div(self.count).unwrap_or(0).max(1);
        free(self.count, plan.max_count).min(free(self.bytes, plan.max_bytes) / usual_size)
    }

    pub fn chunk(&self, first: u64) -> Option<&Chunk> {
        self.chunks.get(&first)
    }

    #[cfg(test)]
    pub fn chunks_from(&self, first: u64) -> impl Iterator<Item = (u64, &Chunk)> {
        self.chunks.range(first..).map(|(first, chunk)| (*first, chunk))
    }

    /// The first chunk, or the last, that reaches into the places from `low` up to `high`.
    pub fn chunk_within(&self, low: u64, high: u64, last: bool) -> Option<(u64, &Chunk)> {
        let from = self.chunks.range(..=low).next_back().map_or(low, |(first, _)| *first);
        let mut chunks =
            self.chunks.range(from..high.max(from)).filter(|(_, chunk)| chunk.entry.places.end() > low);
        if last { chunks.next_back() } else { chunks.next() }.map(|(first, chunk)| (*first, chunk))
    }

    pub fn next_place(&self) -> u64 {
        self.next_place
    }

    fn firsts(&self) -> Vec<u64> {
        self.chunks.keys().copied().collect()
    }

    pub fn note(&self, first: u64, slot: u8) -> Option<Note> {
        Some(self.current_note(self.chunk(first)?, slot))
    }

    /// The chunk and slot of a place.
    fn locate(&self, place: u64) -> Option<(u64, &Chunk, u8)> {
        let (first, chunk) = self.chunks.range(..=place).next_back()?;
        Some((*first, chunk, chunk.entry.places.slot_of(place)?))
    }

    fn change(&mut self, first: u64, change: impl FnOnce(&mut Chunk, &mut Indexes)) {
        if let Some(chunk) = self.chunks.get_mut(&first) {
            change(chunk, &mut Indexes { penalties: &mut self.penalties, lot: &mut self.lot });
        }
    }

    /// Changes what the next cut must write.
    fn edit(&mut self, first: u64, journal: &mut Journal, change: impl FnOnce(&mut Chunk, &mut Indexes)) {
        self.change(first, change);
        journal.chunks.insert((self.index, first));
    }

    /// Adds a chunk of the last cut.
    pub fn restore(&mut self, id: ChunkId, entry: ChunkEntry, journal: &mut Journal) {
        entry.live_files().for_each(|file| journal.files.acquire(file));
        self.count += entry.live.len() as u64;
        self.bytes += entry.bytes;
        self.next_place = self.next_place.max(entry.places.end());
        self.insert(Chunk::new(id, entry, None, Saved::Yes, 0));
        self.wake_all();
    }

    fn insert(&mut self, chunk: Chunk) -> u64 {
        let (first, slots) = (chunk.entry.places.at(0), chunk.entry.live);
        self.chunks.insert(first, chunk);
        self.arrive(first, slots);
        first
    }

    fn arrive(&mut self, first: u64, slots: Bits) {
        self.change(first, |chunk, indexes| {
            if !chunk.entry.notes.is_empty() {
                slots.iter().for_each(|slot| indexes.file(chunk, slot));
            }
        });
        self.reindex(first, true);
        self.refresh_lines();
        self.watch_expiry(first);
    }

    pub fn push(&mut self, draft: Draft, ids: &IdSource, journal: &mut Journal) {
        let Draft { mut entry, members, spilled } = draft;
        let count = entry.places.count();
        entry.live_files().for_each(|file| journal.files.acquire(file));
        self.count += count as u64;
        self.entered += count as u64;
        self.bytes += entry.bytes;
        self.tap.offer(self.next_place, &members);
        entry.places = Places::Run { first: self.next_place, count: count as u16 };
        self.next_place += count as u64;
        let first = if let Some(id) = spilled {
            self.insert(Chunk::new(id, entry, None, Saved::Yes, journal.next_cut))
        } else {
            journal.unwritten += entry.weight;
            let fits = |tail: &ChunkEntry| {
                tail.places.end() == entry.places.at(0)
                    && tail.places.count() + count <= CHUNK_MEMBERS
                    && tail.weight + entry.weight <= CHUNK_WEIGHT
            };
            let tail = self.chunks.iter_mut().next_back().filter(|(_, tail)| fits(&tail.entry));
            match tail.and_then(|(first, tail)| tail.is_open(journal.next_cut).then_some((*first, tail))) {
                Some((first, tail)) => {
                    let slots = tail.append(entry, members);
                    self.arrive(first, slots);
                    first
                }
                None => self.insert(Chunk::new(
                    ids.next(),
                    entry,
                    Some(Arc::new(members)),
                    Saved::No,
                    journal.next_cut,
                )),
            }
        };
        journal.chunks.insert((self.index, first));
    }

    /// Removes members for good. `bytes` is the size of their content.
    pub fn remove(&mut self, first: u64, slots: Bits, bytes: u64, journal: &mut Journal) {
        let Some(chunk) = self.chunks.get(&first).filter(|_| !slots.is_empty()) else { return };
        for (_, file) in chunk.entry.files.iter().filter(|(slot, _)| slots.has(*slot)) {
            journal.files.release(*file);
        }
        self.count -= slots.len() as u64;
        self.left += slots.len() as u64;
        self.bytes -= bytes;
        self.edit(first, journal, |chunk, indexes| {
            if !chunk.entry.notes.is_empty() {
                slots.iter().for_each(|slot| indexes.unfile(chunk, slot));
            }
            chunk.remove(slots, bytes);
        });
        self.reindex(first, false);
        if self.chunks.get(&first).is_some_and(|chunk| chunk.entry.live.is_empty()) {
            self.discard(first, journal);
        }
        self.refresh_lines();
    }

    /// Forgets a chunk whose members have left or are in another chunk.
    fn discard(&mut self, first: u64, journal: &mut Journal) -> Option<ChunkId> {
        let chunk = self.chunks.remove(&first)?;
        if let Some(rank) = chunk.rank {
            self.ready.remove(&(rank, first));
        }
        journal.chunks.remove(&(self.index, first));
        match chunk.saved {
            Saved::No => journal.unwritten -= chunk.entry.weight,
            Saved::Writing | Saved::Yes => journal.removed.push(chunk.id),
        }
        journal.cache.forget(chunk.cache_tick);
        journal.garbage.extend(chunk.body);
        Some(chunk.id)
    }

    /// Takes an unreadable chunk out of the queue, keeping its rows. Returns how many it held.
    pub fn set_aside(&mut self, first: u64, reason: &str, journal: &mut Journal) -> usize {
        let Some(chunk) = self.chunks.get(&first) else { return 0 };
        let (id, live, bytes) = (chunk.id, chunk.entry.live, chunk.entry.bytes);
        self.remove(first, live, bytes, journal);
        journal.removed.retain(|removed| *removed != id);
        journal.damaged.push((id, reason.to_owned()));
        live.len()
    }

    /// Gives taken members back.
    pub fn release(&mut self, first: u64, slots: Bits) {
        self.change(first, |chunk, _| chunk.taken = chunk.taken - slots);
        self.reindex(first, true);
    }

    /// Keeps members back until `until`, and counts an attempt.
    pub fn penalize(&mut self, first: u64, slots: Bits, until: u64, journal: &mut Journal) {
        self.renote(first, slots, None, journal, |note| {
            note.penalty_until = until;
            note.retries = note.retries.saturating_add(1);
        });
    }

    /// Changes notes, parks the members under the label or under none, and keeps the indexes in step.
    fn renote(
        &mut self,
        first: u64,
        slots: Bits,
        label: Option<LabelRef>,
        journal: &mut Journal,
        change: impl Fn(&mut Note),
    ) {
        if slots.is_empty() {
            return;
        }
        self.edit(first, journal, |chunk, indexes| {
            for slot in slots.iter() {
                indexes.unfile(chunk, slot);
                change(chunk.entry.note_mut(slot));
                chunk.entry.notes.set_label(slot, label);
                indexes.file(chunk, slot);
            }
        });
        self.reindex(first, true);
        self.refresh_lines();
    }

    /// Ends the penalties that are over, and says when the next one is. Needs no cut: after a
    /// restart they end again.
    pub fn end_penalties(&mut self, uptime: u64) -> Option<u64> {
        while let Some(&(until, place)) = self.penalties.first() {
            if until > uptime {
                return Some(until);
            }
            self.penalties.pop_first();
            if let Some((first, _, slot)) = self.locate(place) {
                self.change(first, |chunk, _| {
                    chunk.entry.note_mut(slot).penalty_until = 0;
                    chunk.aside.remove(slot);
                });
                self.reindex(first, true);
            }
        }
        None
    }

    pub fn penalized(&self) -> u64 {
        self.penalties.len() as u64
    }

    /// Gives a chunk the body that was read for it.
    pub fn install(&mut self, absent: Absent, body: Body, journal: &mut Journal) {
        let index = self.index;
        self.change(absent.first, |chunk, _| {
            if chunk.id == absent.id && chunk.body.is_none() {
                chunk.body = Some(body);
                chunk.cache_tick = journal.cache.admit((index, absent.first), chunk.entry.weight);
            }
        });
    }

    pub fn evict(&mut self, first: u64, journal: &mut Journal) {
        self.change(first, |chunk, _| {
            chunk.ranked = Vec::new();
            journal.garbage.extend(chunk.body.take());
        });
    }

    /// A dirty chunk as a cut needs it, with its body if that is new.
    pub fn capture(&mut self, first: u64) -> Option<(ChunkId, ChunkEntry, Option<Body>)> {
        let chunk = self.chunks.get_mut(&first)?;
        self.litter += usize::from(chunk.is_small());
        let body = chunk.body.clone().filter(|_| chunk.saved == Saved::No);
        if body.is_some() {
            chunk.saved = Saved::Writing;
        }
        Some((chunk.id, chunk.entry.clone(), body))
    }

    /// The body is on disk now, so it can be let go.
    pub fn written(&mut self, first: u64, id: ChunkId, journal: &mut Journal) {
        let index = self.index;
        self.change(first, |chunk, _| {
            if chunk.id == id {
                chunk.saved = Saved::Yes;
                chunk.cache_tick = journal.cache.admit((index, first), chunk.entry.weight);
            }
        });
    }
}

/// Finds the members that stand aside: penalised or parked, never both.
struct Indexes<'a> {
    penalties: &'a mut BTreeSet<(u64, u64)>,
    lot: &'a mut Lot,
}

impl Indexes<'_> {
    fn file(&mut self, chunk: &mut Chunk, slot: u8) {
        let (note, place) = (chunk.entry.note(slot), chunk.entry.places.at(slot));
        match chunk.entry.key(slot) {
            Some(key) => self.lot.add(key, place),
            None if note.penalty_until > 0 => drop(self.penalties.insert((note.penalty_until, place))),
            None => return,
        }
        chunk.aside.insert(slot);
    }

    fn unfile(&mut self, chunk: &mut Chunk, slot: u8) {
        let (note, place) = (chunk.entry.note(slot), chunk.entry.places.at(slot));
        match chunk.entry.key(slot) {
            Some(key) => self.lot.remove(key, (note.start(), place)),
            None => drop(self.penalties.remove(&(note.penalty_until, place))),
        }
        chunk.aside.remove(slot);
    }
}
