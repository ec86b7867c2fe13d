//! Merges neighbouring small chunks. Members keep their places, so no index notices.

use std::sync::Arc;

use super::{Absent, Chunk, Queue, Saved};
use crate::engine::journal::Journal;
use crate::engine::outbox::{CHUNK_WEIGHT, Draft};
use crate::store::{CHUNK_MEMBERS, IdSource, Places};

/// Small chunks written before a queue is looked over.
const LITTER_LIMIT: usize = 32;
/// Fewer small neighbours than this are not worth rewriting, unless they waste space.
const FEWEST_TO_MERGE: usize = 4;
const WASTE_LIMIT: usize = 32 << 10;

impl Queue {
    pub fn start_repacking(&mut self) -> bool {
        let due = self.litter >= LITTER_LIMIT;
        if due {
            self.litter = 0;
        }
        due
    }

    /// Repacks the next worthwhile run of chunks from `from` on, and says where to go on.
    pub fn repack(
        &mut self,
        from: u64,
        ids: &IdSource,
        journal: &mut Journal,
    ) -> Result<Option<u64>, Absent> {
        let Some(run) = self.next_run(from) else { return Ok(None) };
        // All bodies first, so that a missing one changes nothing.
        let bodies =
            run.iter().map(|first| self.body(*first, &self.chunks[first])).collect::<Result<Vec<_>, _>>()?;
        let (mut draft, mut places) = (Draft::default(), Vec::new());
        for (first, body) in run.iter().zip(&bodies) {
            let entry = &self.chunks[first].entry;
            for old_slot in entry.live.iter() {
                let (slot, _) = draft.push(body[usize::from(old_slot)].clone());
                places.push(entry.places.at(old_slot));
                draft.entry.notes.copy(slot, &entry.notes, old_slot);
            }
            self.discard(*first, journal);
        }
        let Draft { mut entry, members, .. } = draft;
        entry.places = Places::of(places);
        journal.unwritten += entry.weight;
        // Its members are durable already, in the chunks that the same cut removes.
        let first = self.insert(Chunk::new(ids.next(), entry, Some(Arc::new(members)), Saved::No, 0));
        journal.chunks.insert((self.index, first));
        Ok(Some(first + 1))
    }

    fn next_run(&self, from: u64) -> Option<Vec<u64>> {
        let (mut run, mut members, mut weight, mut waste) = (Vec::new(), 0, 0, 0);
        let worthwhile = |run: &Vec<u64>, waste| run.len() >= FEWEST_TO_MERGE || waste >= WASTE_LIMIT;
        for (first, chunk) in self.chunks.range(from..) {
            let eligible = chunk.is_small() && chunk.saved == Saved::Yes && chunk.taken.is_empty();
            let fits = members + chunk.entry.live.len() <= CHUNK_MEMBERS
                && weight + chunk.entry.weight <= 4 * CHUNK_WEIGHT;
            if !eligible || !fits {
                if worthwhile(&run, waste) {
                    break;
                }
                run.clear();
                (members, weight, waste) = (0, 0, 0);
            }
            if eligible {
                run.push(*first);
                members += chunk.entry.live.len();
                weight += chunk.entry.weight;
                waste += chunk.entry.weight - chunk.live_weight();
            }
        }
        worthwhile(&run, waste).then_some(run)
    }
}
