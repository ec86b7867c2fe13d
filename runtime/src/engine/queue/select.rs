//! Chooses the members that leave next. Each chunk is a sorted run, and the queue merges them.

use super::rank::Rank;
use super::{Chunk, Queue};
use crate::engine::journal::Journal;
use crate::store::{Body, ChunkId};

/// Keeps a look at a queue of tiny chunks short.
const CHUNKS_AHEAD: usize = 32;

/// Members of one chunk that have just been marked as taken, in the order in which they leave.
pub struct Pick {
    pub queue: usize,
    pub first: u64,
    pub body: Body,
    pub slots: Vec<u8>,
    /// Roughly, in memory.
    pub weight: usize,
}

/// A body that has to be read before going on.
#[derive(Clone, Copy, Debug)]
pub struct Absent {
    pub queue: usize,
    pub first: u64,
    pub id: ChunkId,
}

impl Queue {
    /// The chunks that have a member which this cut covers, best first.
    fn ready_chunks(&self, cut: u64) -> impl Iterator<Item = &(Rank, u64)> {
        self.ready.iter().filter(move |(_, first)| cut == u64::MAX || self.chunks[first].cut <= cut)
    }

    pub fn has_available(&self, cut: u64) -> bool {
        self.ready_chunks(cut).next().is_some()
    }

    pub fn body(&self, first: u64, chunk: &Chunk) -> Result<Body, Absent> {
        chunk.body.clone().ok_or(Absent { queue: self.index, first, id: chunk.id })
    }

    /// Among the next bodies to leave, up to this weight, the last that is not in memory. The first
    /// may be what its consumer is reading already.
    pub fn absent_within(&self, weight: usize) -> Option<Absent> {
        let mut left = Some(weight);
        let next = self.ready.iter().take(CHUNKS_AHEAD).map(|(_, first)| (*first, &self.chunks[first]));
        next.take_while(|(_, chunk)| {
            left = left.and_then(|left| left.checked_sub(chunk.entry.weight));
            left.is_some()
        })
        .filter_map(|(first, chunk)| self.body(first, chunk).err())
        .last()
    }

    /// Takes up to `most` from the best chunk that `cut` covers. A pick can be empty, when the
    /// chunk turned out not to be the best after all; `None` means that nothing is left.
    pub fn select(
        &mut self,
        most: usize,
        cut: u64,
        wall: u64,
        journal: &mut Journal,
    ) -> Result<Option<Pick>, Absent> {
        let (best, rival) = {
            let mut ready = self.ready_chunks(cut);
            (
                ready.next().map(|(_, first)| *first),
                if self.order.is_fifo() { None } else { ready.next().cloned() },
            )
        };
        let Some(first) = best else { return Ok(None) };
        let body = self.body(first, &self.chunks[&first])?;
        self.expire_chunk(first, wall, journal)?;
        let mut slots = Vec::new();
        if let Some(chunk) = self.chunks.get_mut(&first) {
            let available = chunk.available();
            if self.order.is_fifo() {
                slots.extend(available.iter().take(most));
            } else {
                if chunk.ranked.is_empty() {
                    let rank = |slot: u8| (self.order.rank(&body[usize::from(slot)]), slot);
                    chunk.ranked = chunk.entry.live.iter().map(rank).collect();
                    chunk.ranked.sort_unstable();
                }
                let leads =
                    |rank: &Rank| rival.as_ref().is_none_or(|(theirs, at)| (rank, first) < (theirs, *at));
                let ranked = chunk.ranked.iter().filter(|(_, slot)| available.has(*slot));
                slots.extend(ranked.take_while(|(rank, _)| leads(rank)).take(most).map(|(_, slot)| *slot));
            }
        }
        Ok(Some(self.pick(first, body, slots)))
    }

    pub fn pick(&mut self, first: u64, body: Body, slots: Vec<u8>) -> Pick {
        let mut weight = 0;
        self.change(first, |chunk, _| {
            slots.iter().for_each(|slot| chunk.taken.insert(*slot));
            weight = chunk.entry.weight * slots.len() / chunk.entry.places.count();
        });
        self.reindex(first, false);
        Pick { queue: self.index, first, body, slots, weight }
    }

    /// Files the chunk among the ready ones, or takes it out. Unless it has `gained` available
    /// members, its old rank is still a bound and serves while the body is away.
    pub(super) fn reindex(&mut self, first: u64, gained: bool) {
        let Some(chunk) = self.chunks.get_mut(&first) else { return };
        let available = chunk.available();
        let rank = (!available.is_empty()).then(|| {
            match chunk.ranked.iter().find(|(_, slot)| available.has(*slot)) {
                Some((best, _)) => best.clone(),
                None if gained => Rank::default(),
                None => chunk.rank.clone().unwrap_or_default(),
            }
        });
        if rank != chunk.rank {
            if let Some(old) = std::mem::replace(&mut chunk.rank, rank.clone()) {
                self.ready.remove(&(old, first));
            }
            self.ready.extend(rank.map(|rank| (rank, first)));
        }
    }
}
