//! Errors, edits and operators' actions, with repeats grouped.
//!
//! The file has a line of JSON for each change to an event, and is rewritten when mostly outdated.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sluicegate_protocol::{Event, EventKind, Timestamp};

use super::disk;

pub const KEPT_EVENTS: usize = 2_000;
const MAX_MESSAGE_BYTES: usize = 1_000;
/// An error that returns after a longer pause is a new event.
const REPEAT_WINDOW: Duration = Duration::from_secs(3_600);

pub struct Timeline {
    path: PathBuf,
    /// By their latest repeat, oldest first.
    events: VecDeque<Event>,
    next_id: u64,
    /// How many of the newest events the file lacks.
    unsaved: usize,
    lines_in_file: usize,
}

impl Timeline {
    pub fn open(data: &Path) -> Self {
        let path = data.join("events.jsonl");
        let bytes = fs::read(&path).unwrap_or_default();
        let lines: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        let mut seen = HashSet::new();
        let mut events: VecDeque<Event> = (lines.iter().rev())
            .filter_map(|line| serde_json::from_slice::<Event>(line).ok())
            .filter(|event| seen.insert(event.id))
            .take(KEPT_EVENTS)
            .collect();
        events.make_contiguous().reverse();
        let next_id = events.iter().map(|event| event.id.saturating_add(1)).max().unwrap_or(1);
        // Nothing may be appended to a line that a crash cut short.
        let torn = bytes.last().is_some_and(|&byte| byte != b'\n');
        Self { path, events, next_id, unsaved: 0, lines_in_file: if torn { usize::MAX } else { lines.len() } }
    }

    /// Takes the event's kind, component, author and message, and any count and time that it has.
    /// Returns its count, with the earlier repeats.
    pub fn record(&mut self, mut event: Event) -> u64 {
        if event.message.len() > MAX_MESSAGE_BYTES {
            event.message.truncate(event.message.floor_char_boundary(MAX_MESSAGE_BYTES));
            event.message.push('…');
        }
        event.count = event.count.max(1);
        if event.last == Timestamp::default() {
            event.last = Timestamp::now();
        }
        let repeated = self.repeated_by(&event);
        if repeated.is_none_or(|index| index + self.unsaved < self.events.len()) {
            self.unsaved += 1;
        }
        match repeated.and_then(|index| self.events.remove(index)) {
            Some(earlier) => {
                (event.id, event.first) = (earlier.id, earlier.first);
                event.count = event.count.saturating_add(earlier.count);
            }
            None => {
                (event.id, event.first) = (self.next_id, event.last);
                self.next_id += 1;
            }
        }
        let count = event.count;
        self.events.push_back(event);
        if self.events.len() > KEPT_EVENTS {
            self.events.pop_front();
        }
        self.unsaved = self.unsaved.min(self.events.len());
        count
    }

    /// What people did stays in order, so it repeats only the newest event.
    fn repeated_by(&self, new: &Event) -> Option<usize> {
        let is_trouble = matches!(new.kind, EventKind::Error | EventKind::Warning);
        let recent = |(_, old): &(usize, &Event)| new.last.since(old.last) < REPEAT_WINDOW;
        let mut candidates = self
            .events
            .iter()
            .enumerate()
            .rev()
            .take(if is_trouble { KEPT_EVENTS } else { 1 })
            .take_while(recent);
        let same = |(_, old): &(usize, &Event)| {
            (old.kind, &old.component, &old.by) == (new.kind, &new.component, &new.by)
                && (old.message == new.message || is_trouble && gist(&old.message).eq(gist(&new.message)))
        };
        candidates.find(same).map(|(index, _)| index)
    }

    pub fn newest(&self, limit: usize) -> Vec<Event> {
        self.events.iter().skip(self.events.len().saturating_sub(limit)).cloned().collect()
    }

    /// Writes nothing when nothing is new. What fails to be written is tried again next time.
    pub fn save(&mut self) -> io::Result<()> {
        if self.unsaved == 0 {
            return Ok(());
        }
        let lines = std::mem::replace(&mut self.lines_in_file, usize::MAX).saturating_add(self.unsaved);
        if lines > 2 * KEPT_EVENTS {
            disk::write_private(&self.path, &self.as_lines(KEPT_EVENTS)?)?;
            self.lines_in_file = self.events.len();
        } else {
            let mut file = File::options().create(true).append(true).mode(0o600).open(&self.path)?;
            file.write_all(&self.as_lines(self.unsaved)?)?;
            self.lines_in_file = lines;
        }
        self.unsaved = 0;
        Ok(())
    }

    fn as_lines(&self, newest: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for event in self.events.iter().skip(self.events.len().saturating_sub(newest)) {
            serde_json::to_writer(&mut bytes, event)?;
            bytes.push(b'\n');
        }
        Ok(bytes)
    }
}

/// A message without the numbers, UUIDs and numbered file names that differ between its repeats.
fn gist(message: &str) -> impl Iterator<Item = &str> {
    message.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(kind: EventKind, message: &str) -> Event {
        Event { kind, message: message.to_owned(), ..Event::default() }
    }

    #[test]
    fn repeats_are_grouped_and_survive_a_restart_and_a_torn_line() {
        let data = tempfile::tempdir().unwrap();
        let mut timeline = Timeline::open(data.path());
        timeline.record(event(EventKind::Error, "cannot write a-1.csv"));
        timeline.record(event(EventKind::Action, "stopped save"));
        timeline.save().unwrap();
        File::options().append(true).open(&timeline.path).unwrap().write_all(b"{\"id\":").unwrap();
        let mut timeline = Timeline::open(data.path());
        timeline.record(event(EventKind::Error, "cannot write a-2.csv"));
        timeline.record(event(EventKind::Action, "stopped save"));
        timeline.save().unwrap();
        let events = Timeline::open(data.path()).newest(9);
        let seen: Vec<_> = events.iter().map(|event| (event.id, event.count, &*event.message)).collect();
        assert_eq!(seen, [(2, 1, "stopped save"), (1, 2, "cannot write a-2.csv"), (3, 1, "stopped save")]);
    }

    #[test]
    fn the_file_stays_bounded() {
        let data = tempfile::tempdir().unwrap();
        let mut timeline = Timeline::open(data.path());
        for number in 0..5 * KEPT_EVENTS {
            timeline.record(event(EventKind::Action, &number.to_string()));
            if number % 100 == 99 {
                timeline.save().unwrap();
            }
        }
        assert!(fs::read_to_string(&timeline.path).unwrap().lines().count() <= 2 * KEPT_EVENTS);
        assert_eq!(Timeline::open(data.path()).newest(usize::MAX), timeline.newest(KEPT_EVENTS));
    }
}
