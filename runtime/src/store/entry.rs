//! What is known of a chunk without reading its body: the small record that start-up reads.

use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Bits, FileId, chunk};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChunkEntry {
    pub places: Places,
    pub live: Bits,
    /// The content size of the live members.
    pub bytes: u64,
    /// No live member was created before this.
    pub oldest: u64,
    /// Bytes of memory that the body takes.
    pub weight: usize,
    pub files: Vec<(u8, FileId)>,
    /// By slot, and no longer than it needs to be.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

/// The members' numbers in their queue, ascending. A member keeps its place through repacking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Places {
    Run { first: u64, count: u16 },
    Listed(Vec<u64>),
}

impl Default for Places {
    fn default() -> Self {
        Self::Run { first: 0, count: 0 }
    }
}

impl Places {
    pub fn of(places: Vec<u64>) -> Self {
        match places[..] {
            [first, .., last] if last - first + 1 != places.len() as u64 => Self::Listed(places),
            _ => Self::Run { first: places.first().copied().unwrap_or(0), count: places.len() as u16 },
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Run { count, .. } => usize::from(*count),
            Self::Listed(places) => places.len(),
        }
    }

    pub fn at(&self, slot: u8) -> u64 {
        match self {
            Self::Run { first, .. } => first + u64::from(slot),
            Self::Listed(places) => places[usize::from(slot)],
        }
    }

    pub fn slot_of(&self, place: u64) -> Option<u8> {
        match self {
            Self::Run { first, count } => {
                place.checked_sub(*first).filter(|slot| *slot < u64::from(*count)).map(|slot| slot as u8)
            }
            Self::Listed(places) => places.binary_search(&place).ok().map(|slot| slot as u8),
        }
    }

    /// One past the last member's.
    pub fn end(&self) -> u64 {
        self.at(self.count().saturating_sub(1) as u8) + 1
    }
}

/// What changes about a FlowFile while it stays in its queue. Times are the engine's uptime.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// Set while it is parked.
    #[serde(skip)]
    pub label: Option<Arc<Label>>,
    /// When it was first parked; 0 if never.
    pub parked_at: u64,
    /// Uptime on hold since then, which does not count as waiting.
    pub credit: u64,
    /// Wall time on hold, which does not count towards its age.
    pub spared: u64,
    /// 0 unless it is penalised.
    pub penalty_until: u64,
    pub retries: u32,
}

/// What a FlowFile is parked under.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub key: CompactString,
    /// Whatever the processor wants to know without reading the FlowFile.
    pub detail: CompactString,
}

/// Neighbours usually share a label, so it is written only where it changes.
#[derive(Serialize, Deserialize)]
enum LabelChange {
    Unparked,
    AsBefore,
    To(Arc<Label>),
}

impl ChunkEntry {
    pub fn note(&self, slot: u8) -> &Note {
        static BLANK: Note =
            Note { label: None, parked_at: 0, credit: 0, spared: 0, penalty_until: 0, retries: 0 };
        self.notes.get(usize::from(slot)).unwrap_or(&BLANK)
    }

    pub fn note_mut(&mut self, slot: u8) -> &mut Note {
        let slot = usize::from(slot);
        if self.notes.len() <= slot {
            self.notes.resize(slot + 1, Note::default());
        }
        &mut self.notes[slot]
    }

    pub fn live_files(&self) -> impl Iterator<Item = FileId> {
        self.files.iter().filter(|(slot, _)| self.live.has(*slot)).map(|(_, file)| *file)
    }

    /// The entry, then its notes, in postcard's encoding under a body's header.
    pub(super) fn encode(&self) -> postcard::Result<Vec<u8>> {
        let mut before = None;
        let notes = self.notes.iter().map(|note| match &note.label {
            None => (LabelChange::Unparked, note),
            Some(label) if before.replace(label) == Some(label) => (LabelChange::AsBefore, note),
            Some(label) => (LabelChange::To(label.clone()), note),
        });
        postcard::to_extend(&(self, notes.collect::<Vec<_>>()), chunk::blank_header()).map(chunk::seal)
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (entry, notes): (Self, Vec<(LabelChange, Note)>) =
            postcard::from_bytes(chunk::unseal(bytes)?).ok()?;
        let mut before = None;
        let notes = notes.into_iter().map(|(change, note)| match change {
            LabelChange::Unparked => note,
            LabelChange::AsBefore => Note { label: before.clone(), ..note },
            LabelChange::To(label) => Note { label: Some(before.insert(label).clone()), ..note },
        });
        Some(Self { notes: notes.collect(), ..entry })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_comes_back_with_its_notes() {
        let mut entry = ChunkEntry { places: Places::of(vec![3, 4, 9, 10, 11]), ..ChunkEntry::default() };
        for (slot, key) in [(0, "a"), (2, "a"), (3, "b")] {
            entry.note_mut(slot).label = Some(Arc::new(Label { key: key.into(), detail: "3 100".into() }));
        }
        entry.note_mut(1).retries = 2;
        assert_eq!(ChunkEntry::decode(&entry.encode().unwrap()), Some(entry));
    }

    #[test]
    fn places_map_to_slots() {
        assert_eq!(Places::of(vec![7, 8, 9]), Places::Run { first: 7, count: 3 });
        assert_eq!([6, 8, 10].map(|place| Places::of(vec![7, 8, 9]).slot_of(place)), [None, Some(1), None]);
        assert_eq!([8, 20].map(|place| Places::of(vec![7, 20]).slot_of(place)), [None, Some(1)]);
    }
}
