//! Decides what to read next from a log, across its rotations.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use super::cursor::{Cursor, Log};
use super::rotation::{Rolled, rolled};

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    OldestRolled,
    Beginning,
    End,
}

pub struct Follower {
    pub pattern: Option<String>,
    pub linger: Duration,
    pub stops_at_nul: bool,
}

pub enum Step {
    Wait,
    /// Files are being renamed.
    LookAgain,
    Read {
        log: Log,
        end: u64,
    },
    /// Go on elsewhere. The text tells of lines that may have been missed.
    Move(Cursor, Option<String>),
}

impl Follower {
    pub fn begin(&self, path: &Path, start: Start) -> io::Result<Step> {
        let live = Log::open(path)?;
        match (start, live) {
            (Start::OldestRolled, live) => match rolled(path, self.pattern.as_deref(), None)? {
                Some(rolled) => move_on(&rolled, live, None),
                None => Ok(Step::LookAgain),
            },
            (Start::End, Some(live)) => Ok(Step::Move(live.cursor_at(live.metadata.len())?, None)),
            (_, live) => move_on(&[], live, None),
        }
    }

    pub fn next(&self, path: &Path, cursor: &Cursor) -> io::Result<Step> {
        // It is opened before the listing, so that a rotation in between cannot hide a file.
        let live = Log::open(path)?;
        let is_in_live = match &live {
            Some(live) => live.has(cursor)?,
            None => false,
        };
        let live = match live {
            Some(live) if is_in_live && cursor.offset > 0 && live.metadata.ino() == cursor.inode => {
                return self.read(live, cursor, false);
            }
            live => live,
        };
        let Some(mut rolled) = rolled(path, self.pattern.as_deref(), Some(cursor.inode))? else {
            return Ok(Step::LookAgain);
        };

        // The same inode means a rename. Otherwise it may have been copied, the newest copy most likely.
        let mut order: Vec<_> = (0..rolled.len()).rev().collect();
        order.sort_by_key(|index| rolled[*index].inode != cursor.inode);
        for index in order {
            if rolled[index].inode != cursor.inode && (is_in_live || rolled[index].is_compressed()) {
                continue;
            }
            let Some(log) = open(&rolled[index])? else { return Ok(Step::LookAgain) };
            if log.has(cursor)? {
                return self.finish(log, cursor, &rolled[index + 1..], live);
            }
        }
        match live {
            Some(live) if is_in_live => {
                // An empty log can have been filled, copied and emptied again.
                rolled.retain(|rolled| {
                    cursor.offset == 0 && rolled.born > cursor.reached && !rolled.is_compressed()
                });
                if rolled.is_empty() {
                    self.read(live, cursor, false)
                } else {
                    move_on(&rolled, Some(live), None)
                }
            }
            live => {
                rolled.retain(|rolled| rolled.modified > cursor.reached);
                let gap = format!(
                    "{} was truncated or replaced, and its earlier text was not found under Rolling Filename Pattern: \
                     anything that it held after byte {} is missed",
                    path.display(),
                    cursor.offset
                );
                move_on(&rolled, live, Some(gap))
            }
        }
    }

    /// Reads a rotated file to its end, and leaves it once its writer has.
    fn finish(&self, log: Log, cursor: &Cursor, newer: &[Rolled], live: Option<Log>) -> io::Result<Step> {
        let writer_has_moved = !newer.is_empty() || live.as_ref().is_some_and(|live| live.metadata.len() > 0);
        let is_finished =
            writer_has_moved && log.metadata.modified()?.elapsed().unwrap_or_default() >= self.linger;
        match self.read(log, cursor, is_finished)? {
            Step::Wait if is_finished => move_on(newer, live, None),
            step => Ok(step),
        }
    }

    fn read(&self, log: Log, cursor: &Cursor, is_finished: bool) -> io::Result<Step> {
        let end = log.next_end(cursor.offset, is_finished, self.stops_at_nul)?;
        Ok(if end > cursor.offset { Step::Read { log, end } } else { Step::Wait })
    }
}

/// `None` if the name has passed to another file since it was listed.
fn open(rolled: &Rolled) -> io::Result<Option<Log>> {
    Ok(Log::open(&rolled.path)?.filter(|log| log.metadata.ino() == rolled.inode))
}

/// To the start of the first rotated file that can be read, or else of the live one.
fn move_on(newer: &[Rolled], live: Option<Log>, gap: Option<String>) -> io::Result<Step> {
    let skipped = newer.first().filter(|rolled| rolled.is_compressed());
    let gap =
        gap.or(
            skipped.map(|rolled| format!("{} is compressed, so its lines are missed", rolled.path.display()))
        );
    let log = match newer.iter().find(|rolled| !rolled.is_compressed()) {
        Some(rolled) => match open(rolled)? {
            None => return Ok(Step::LookAgain),
            log => log,
        },
        None => live,
    };
    log.map_or(Ok(Step::Wait), |log| Ok(Step::Move(log.cursor_at(0)?, gap)))
}
