//! Parked FlowFiles stay in their chunks. This indexes them by key, and the keys by age.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Absent, Pick, Queue};
use crate::engine::journal::Journal;
use crate::store::{Bits, Label, Note};

/// The FlowFiles under one key, told by the first of them.
#[derive(Clone)]
pub struct Line {
    pub count: u64,
    pub label: Arc<Label>,
    pub parked_at: u64,
    /// The uptime from which its wait counts: later than `parked_at` after a hold.
    pub start: u64,
}

impl Line {
    pub fn join(self, other: Self) -> Self {
        let count = self.count + other.count;
        Self { count, ..if other.parked_at < self.parked_at { other } else { self } }
    }
}

struct Parked {
    places: BTreeSet<u64>,
    /// Its position in `by_age`, once it has one.
    age: Option<(u64, u64)>,
}

#[derive(Default)]
pub(super) struct Lot {
    lines: HashMap<CompactString, Parked>,
    /// The start and place of each key's first member.
    by_age: BTreeSet<((u64, u64), CompactString)>,
    /// Keys whose first member may have changed.
    touched: Vec<CompactString>,
    woken: BTreeSet<CompactString>,
    /// Woken keys take turns from here.
    cursor: CompactString,
    count: u64,
}

impl Lot {
    pub fn add(&mut self, label: &Label, place: u64) {
        let line = self
            .lines
            .entry(label.key.clone())
            .or_insert_with(|| Parked { places: BTreeSet::new(), age: None });
        self.count += u64::from(line.places.insert(place));
        self.touch(&label.key);
    }

    pub fn remove(&mut self, key: &str, place: u64) {
        if let Some(line) = self.lines.get_mut(key) {
            self.count -= u64::from(line.places.remove(&place));
            self.touch(key);
        }
    }

    fn touch(&mut self, key: &str) {
        if self.touched.last().is_none_or(|last| last != key) {
            self.touched.push(key.into());
        }
    }
}

impl Queue {
    /// Parks taken members, which must then be released.
    pub fn park(&mut self, first: u64, slots: Bits, label: &Arc<Label>, uptime: u64, journal: &mut Journal) {
        // Equal labels share their memory.
        let known = self.line(&label.key).map(|line| line.label).filter(|known| known == label);
        let label = known.unwrap_or_else(|| label.clone());
        self.renote(first, slots, journal, |note| {
            note.label = Some(label.clone());
            note.penalty_until = 0;
            if note.parked_at == 0 {
                note.parked_at = uptime;
            }
        });
    }

    /// Makes every parked member available again. Its time waited goes on unless it is to `forget`.
    pub fn unpark_all(&mut self, forget: bool, journal: &mut Journal) {
        self.renote_where(
            journal,
            |note| note.parked_at > 0,
            |note| {
                note.label = None;
                if forget {
                    note.parked_at = 0;
                }
            },
        );
    }

    pub(super) fn renote_where(
        &mut self,
        journal: &mut Journal,
        is: impl Fn(&Note) -> bool,
        change: impl Fn(&mut Note),
    ) {
        for first in self.firsts() {
            let entry = &self.chunks[&first].entry;
            let slots =
                if entry.notes.is_empty() && !is(&Note::default()) { Bits::default() } else { entry.live };
            self.renote(first, slots.iter().filter(|slot| is(entry.note(*slot))).collect(), journal, &change);
        }
    }

    /// Brings the touched keys' ages up to date, and wakes them.
    pub(super) fn refresh_lines(&mut self) {
        while let Some(key) = self.lot.touched.pop() {
            let front = self.lot.lines.get(&key).and_then(|line| line.places.first().copied());
            let age = front.zip(self.line(&key)).map(|(place, line)| (line.start, place));
            let lot = &mut self.lot;
            let Some(line) = lot.lines.get_mut(&key) else { continue };
            if line.age != age {
                if let Some(old) = std::mem::replace(&mut line.age, age) {
                    lot.by_age.remove(&(old, key.clone()));
                }
                lot.by_age.extend(age.map(|age| (age, key.clone())));
            }
            if age.is_some() {
                lot.woken.insert(key);
            } else {
                lot.lines.remove(&key);
                lot.woken.remove(&key);
            }
        }
    }

    pub fn parked(&self) -> u64 {
        self.lot.count
    }

    pub fn line_count(&self) -> u64 {
        self.lot.lines.len() as u64
    }

    pub fn has_line(&self, key: &str) -> bool {
        self.lot.lines.contains_key(key)
    }

    pub fn line(&self, key: &str) -> Option<Line> {
        let places = &self.lot.lines.get(key)?.places;
        let (_, chunk, slot) = self.locate(*places.first()?)?;
        let note = chunk.entry.note(slot);
        let (count, start) = (places.len() as u64, note.parked_at + note.credit);
        Some(Line { count, label: note.label.clone()?, parked_at: note.parked_at, start })
    }

    pub fn keys_by_age(&self) -> impl Iterator<Item = (u64, &str)> {
        self.lot.by_age.iter().map(|((start, _), key)| (*start, key.as_str()))
    }

    pub fn keys_not_held(&self) -> impl Iterator<Item = (u64, &str)> {
        // Under a whole hold the only exceptions are forced open, and have no waiters for long.
        let keys = self.keys_by_age().take(if self.holds.all { 0 } else { usize::MAX });
        keys.filter(|(_, key)| !self.holds.covers(Some(key)))
    }

    /// The first member of the key, from `place` on, that nobody has taken: its place and note.
    pub fn next_parked(&self, key: &str, place: u64) -> Option<(u64, &Note)> {
        self.lot.lines.get(key)?.places.range(place..).find_map(|place| {
            let (_, chunk, slot) = self.locate(*place)?;
            (!chunk.taken.has(slot)).then(|| (*place, chunk.entry.note(slot)))
        })
    }

    /// Takes up to `most` of the key's members from the chunk of `place`, while `wanted` holds.
    pub fn select_parked(
        &mut self,
        key: &str,
        place: u64,
        most: usize,
        wanted: impl Fn(&Note) -> bool,
    ) -> Result<Option<Pick>, Absent> {
        let (Some((first, chunk, _)), Some(line)) = (self.locate(place), self.lot.lines.get(key)) else {
            return Ok(None);
        };
        let body = self.body(first, chunk)?;
        let slots = line.places.range(place..).map_while(|place| chunk.entry.places.slot_of(*place));
        let slots =
            slots.filter(|slot| !chunk.taken.has(*slot)).take_while(|slot| wanted(chunk.entry.note(*slot)));
        let slots = slots.take(most).collect();
        Ok(Some(self.pick(first, body, slots)))
    }

    /// Says whether anybody is parked under the key.
    pub fn wake(&mut self, key: &str) -> bool {
        let parked = self.has_line(key);
        if parked {
            self.lot.woken.insert(key.into());
        }
        parked
    }

    pub fn wake_all(&mut self) {
        self.lot.woken = self.lot.lines.keys().cloned().collect();
    }

    pub fn rest(&mut self, key: &str) {
        self.lot.woken.remove(key);
    }

    pub fn has_woken(&self) -> bool {
        !self.lot.woken.is_empty()
    }

    /// Successive calls start at successive keys, so that a busy key starves no other.
    pub fn woken_keys(&mut self, most: usize) -> Vec<CompactString> {
        let Lot { woken, cursor, .. } = &mut self.lot;
        let after = woken.range::<str, _>((Bound::Excluded(cursor.as_str()), Bound::Unbounded));
        let before = woken.range::<str, _>((Bound::Unbounded, Bound::Included(cursor.as_str())));
        let keys: Vec<_> = after.chain(before).take(most).cloned().collect();
        *cursor = keys.first().cloned().unwrap_or_default();
        keys
    }
}
