use std::sync::Arc;

use super::rank::Rank;
use crate::engine::outbox::CHUNK_WEIGHT;
use crate::store::{Bits, Body, CHUNK_MEMBERS, ChunkEntry, ChunkId, FlowFileData, Places};

/// Whether the body is on disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Saved {
    No,
    Writing,
    Yes,
}

pub struct Chunk {
    pub id: ChunkId,
    pub entry: ChunkEntry,
    /// Always present until it is saved.
    pub body: Option<Body>,
    pub saved: Saved,
    /// The cut that makes its members durable.
    pub cut: u64,
    /// In some session's hands.
    pub taken: Bits,
    /// Parked or penalised.
    pub aside: Bits,
    /// Its key among the queue's ready chunks.
    pub(super) rank: Option<Rank>,
    /// The slots by priority, kept only along with the body.
    pub(super) ranked: Vec<(Rank, u8)>,
    /// No member's age, less its time on hold, counts from before this.
    pub(super) ages_from: u64,
    pub(super) cache_tick: u64,
}

impl Chunk {
    pub(super) fn new(id: ChunkId, entry: ChunkEntry, body: Option<Body>, saved: Saved, cut: u64) -> Self {
        let (taken, aside, ages_from) = (Bits::default(), Bits::default(), entry.oldest);
        Self {
            id,
            entry,
            body,
            saved,
            cut,
            taken,
            aside,
            rank: None,
            ranked: Vec::new(),
            ages_from,
            cache_tick: 0,
        }
    }

    pub fn available(&self) -> Bits {
        self.entry.live - self.taken - self.aside
    }

    /// Whether members can still be added: no cut has seen it, and nobody is reading it.
    pub(super) fn is_open(&mut self, next_cut: u64) -> bool {
        self.saved == Saved::No && self.cut == next_cut && self.body.as_mut().and_then(Arc::get_mut).is_some()
    }

    /// Adds members to an open chunk, and returns their slots.
    pub(super) fn append(&mut self, more: ChunkEntry, members: Vec<FlowFileData>) -> Bits {
        let entry = &mut self.entry;
        let (before, after) = (entry.places.count(), entry.places.count() + members.len());
        let slots = Bits::first(after) - Bits::first(before);
        entry.places = Places::Run { first: entry.places.at(0), count: after as u16 };
        entry.live = entry.live | slots;
        entry.bytes += more.bytes;
        entry.weight += more.weight;
        entry.oldest = entry.oldest.min(more.oldest);
        entry.files.extend(more.files.into_iter().map(|(slot, file)| (slot + before as u8, file)));
        if !more.notes.is_empty() {
            slots
                .iter()
                .zip(0..=u8::MAX)
                .for_each(|(slot, theirs)| entry.notes.copy(slot, &more.notes, theirs));
        }
        self.ages_from = self.ages_from.min(more.oldest);
        self.ranked.clear();
        if let Some(body) = &mut self.body {
            Arc::make_mut(body).extend(members);
        }
        slots
    }

    pub(super) fn remove(&mut self, slots: Bits, bytes: u64) {
        self.entry.live = self.entry.live - slots;
        self.entry.bytes -= bytes;
        self.taken = self.taken - slots;
        if let Some(body) = &self.body {
            let created = self.entry.live.iter().map(|slot| body[usize::from(slot)].created);
            self.entry.oldest = created.min().unwrap_or(self.entry.oldest);
            self.ages_from = self.ages_from.max(self.entry.oldest);
        }
    }

    /// What the live members weigh, roughly.
    pub(super) fn live_weight(&self) -> usize {
        self.entry.weight * self.entry.live.len() / self.entry.places.count().max(1)
    }

    /// At most a quarter of what a chunk can hold.
    pub(super) fn is_small(&self) -> bool {
        self.entry.live.len() <= CHUNK_MEMBERS / 4 && self.live_weight() <= CHUNK_WEIGHT / 4
    }
}
