//! Takes all that is parked under some keys, however much that is, and hands it over key by key.
//!
//! The keys' members may lie mixed in the same chunks, so they are taken together and sorted. That
//! reads a chunk twice at most, however many of the keys it has.

use std::collections::BTreeMap;

use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize};

use super::Session;
use super::parts::{Claimed, Parts};
use crate::engine::flowfile::{FlowFile, Origin};
use crate::engine::journal::ChunkKey;
use crate::engine::ledger::Ledger;
use crate::engine::state::State;
use crate::engine::{Failure, take};
use crate::store::lineage::Kind;
use crate::store::{Attributes, Bits, FlowFileData, SortKey, Sorted, Sorter};

/// The lock is let go after unparking in so many chunks.
const CHUNKS_AT_ONCE: usize = 16;

/// What orders a group's members, before the order of parking does.
pub type Index = fn(&FlowFileData) -> Option<u64>;

/// FlowFiles that belong together.
pub struct Group<'a> {
    /// What some of them are parked under.
    pub key: Option<&'a str>,
    /// The others, which the session has taken and not changed.
    pub in_hand: Vec<FlowFile>,
}

pub struct Gathering {
    members: Members,
    sorter: Sorter<Turn>,
    /// The next of those that were parked.
    front: Option<Sorted<Turn>>,
    in_hand: std::iter::Zip<std::ops::RangeFrom<u32>, std::vec::IntoIter<Vec<FlowFile>>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Turn {
    group: u32,
    index: Option<u64>,
    parked_at: u64,
    chunk: ChunkKey,
    slot: u8,
}

impl SortKey for Turn {
    type Home = ChunkKey;

    fn home(&self) -> ChunkKey {
        self.chunk
    }
}

/// Those that were parked, by chunk.
struct Members {
    claimed: Claimed,
    chunks: BTreeMap<ChunkKey, Vec<Neighbours>>,
    index: Index,
}

/// Slots in a row that were parked together.
struct Neighbours {
    slots: (u8, u8),
    group: u32,
    parked_at: u64,
}

impl Members {
    fn note(&mut self, chunk: ChunkKey, slot: u8, group: u32, parked_at: u64) {
        let rows = self.chunks.entry(chunk).or_default();
        match rows.last_mut() {
            Some(row)
                if (row.group, row.parked_at, row.slots.1.checked_add(1))
                    == (group, parked_at, Some(slot)) =>
            {
                row.slots.1 = slot;
            }
            _ => rows.push(Neighbours { slots: (slot, slot), group, parked_at }),
        }
    }

    fn read(&self, chunk: ChunkKey) -> Result<Vec<(Turn, FlowFileData)>, Failure> {
        let (body, mut members) = (self.claimed.body(chunk)?, Vec::new());
        for &Neighbours { slots, group, parked_at } in self.chunks.get(&chunk).into_iter().flatten() {
            members.extend((slots.0..=slots.1).map(|slot| {
                let member = body[usize::from(slot)].clone();
                (Turn { group, index: (self.index)(&member), parked_at, chunk, slot }, member)
            }));
        }
        Ok(members)
    }
}

impl Session {
    /// Changes whenever what is parked has been read from disk again.
    pub fn epoch(&self) -> u32 {
        self.core.state.lock().ledger.epoch
    }

    /// Offers what is parked under the key, or under any, to `take` again. Its time waited goes on.
    /// This takes effect at once, commit or not.
    pub fn unpark(&mut self, key: Option<&str>) -> Result<(), Failure> {
        let mut state = self.core.state.lock();
        for &input in &self.wiring.inputs {
            match key {
                Some(key) => self.unpark_key(&mut state, input, key, |_, _, _| {})?,
                None => loop {
                    let oldest =
                        state.ledger.queues[input].keys_by_age().next().map(|(_, key)| key.to_owned());
                    let Some(key) = oldest else { break };
                    self.unpark_key(&mut state, input, &key, |_, _, _| {})?;
                },
            }
        }
        state.gate_changes += 1;
        state.changed(self.wiring.inputs.iter().copied(), self.core.clock.now());
        Ok(())
    }

    /// `then` is told of each chunk in the same hold of the lock.
    fn unpark_key(
        &self,
        state: &mut MutexGuard<State>,
        input: usize,
        key: &str,
        mut then: impl FnMut(&mut State, u64, Bits),
    ) -> Result<(), Failure> {
        loop {
            for _ in 0..CHUNKS_AT_ONCE {
                if !state.tasks.contains_key(&self.task) {
                    return Err(Failure::superseded());
                }
                let Ledger { queues, journal, .. } = &mut state.ledger;
                let Some((first, slots)) = queues[input].unpark_next(key, journal) else {
                    MutexGuard::bump(state);
                    return Ok(());
                };
                then(state, first, slots);
            }
            MutexGuard::bump(state);
        }
    }

    /// Takes the groups' parked members. They are unparked as they are taken, which keeps the commit
    /// short, and so come back from a rollback as `unpark` leaves them.
    pub fn gather(&mut self, groups: Vec<Group>, index: Index) -> Result<Gathering, Failure> {
        let claimed = Claimed { core: self.core.clone(), task: self.task };
        let mut members = Members { claimed, chunks: BTreeMap::new(), index };
        let mut state = self.core.state.lock();
        for (group, key) in (0..).zip(&groups).filter_map(|(group, members)| Some((group, members.key?))) {
            for &input in &self.wiring.inputs {
                self.unpark_key(&mut state, input, key, |state, first, slots| {
                    let (queue, Some(task)) =
                        (&mut state.ledger.queues[input], state.tasks.get_mut(&self.task))
                    else {
                        return;
                    };
                    let (claim, slots) =
                        (task.claims.entry((input, first)).or_default(), queue.mark_taken(first, slots));
                    claim.slots = claim.slots | slots;
                    for slot in slots.iter() {
                        let parked_at = queue.note(first, slot).map_or(0, |note| note.parked_at);
                        members.note((input, first), slot, group, parked_at);
                    }
                })?;
            }
            state.gate_changes += 1;
        }
        drop(state);

        let mut sorter = Sorter::new(take::SORTING_WEIGHT);
        let mut firsts = vec![None; groups.len()];
        for &chunk in members.chunks.keys() {
            let found = members.read(chunk)?;
            let mut state = self.core.state.lock();
            let claim = state.tasks.get_mut(&self.task).and_then(|task| task.claims.get_mut(&chunk));
            claim.ok_or_else(Failure::superseded)?.bytes +=
                found.iter().map(|(_, one)| one.size()).sum::<u64>();
            drop(state);
            self.changes.taken += found.len();
            self.hand_out(found.len());
            self.note_inputs(found.iter().map(|(turn, member)| {
                let origin =
                    Origin { queue: chunk.0 as u32, chunk: chunk.1, slot: turn.slot, size: member.size() };
                let number = member.identity.number;
                (number, origin, Some(*firsts[turn.group as usize].get_or_insert(number)))
            }));
            sorter.add(&self.core.store, found, Some(chunk));
        }
        let in_hand: Vec<_> = groups.into_iter().map(|group| group.in_hand).collect();
        let mut gathering = Gathering { members, sorter, front: None, in_hand: (0..).zip(in_hand) };
        gathering.advance()?;
        Ok(gathering)
    }

    /// Creates the empty FlowFile that `parts` go into. Its expiration counts from now.
    pub fn merge(&mut self, parts: &Parts, attributes: Attributes) -> Result<FlowFile, Failure> {
        let data =
            FlowFileData { attributes, lineage_start: parts.lineage_start(), ..FlowFileData::default() };
        let merged = self.issue(data, Kind::Created, "", None);
        for part in parts.iter() {
            self.log(Kind::Merged, "", Some(merged.identity.number), part?.identity.number);
        }
        Ok(merged)
    }
}

impl Gathering {
    /// The members of the next group, in order. `look` is shown each of them.
    pub fn next_group(&mut self, mut look: impl FnMut(&FlowFile)) -> Result<Parts, Failure> {
        let (mut parts, index) = (Parts::new(self.members.claimed.clone()), self.members.index);
        let Some((group, mut in_hand)) = self.in_hand.next() else { return Ok(parts) };
        in_hand.sort_by_cached_key(|flowfile| index(flowfile));
        let mut in_hand = in_hand.into_iter().map(|flowfile| (index(&flowfile), flowfile)).peekable();
        let mut add = |flowfile: FlowFile| {
            look(&flowfile);
            parts.push(flowfile);
        };
        while self.front.as_ref().is_some_and(|front| front.key.group == group)
            && let Some(Sorted { key, member, .. }) = self.advance()?
        {
            while let Some((_, earlier)) = in_hand.next_if(|(index, _)| *index < key.index) {
                add(earlier);
            }
            let (queue, chunk) = key.chunk;
            let origin = Origin { queue: queue as u32, chunk, slot: key.slot, size: member.size() };
            add(FlowFile::new(member, Some(origin)));
        }
        in_hand.for_each(|(_, flowfile)| add(flowfile));
        Ok(parts)
    }

    /// Returns the front, and finds the next.
    fn advance(&mut self) -> Result<Option<Sorted<Turn>>, Failure> {
        loop {
            let next = self.sorter.pop(&self.members.claimed.core.store, |chunk| self.members.read(chunk))?;
            if next.as_ref().zip(self.front.as_ref()).is_none_or(|(next, front)| next.key != front.key) {
                return Ok(std::mem::replace(&mut self.front, next));
            }
        }
    }
}
