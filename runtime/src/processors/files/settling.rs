//! Decides when a file has stopped growing.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use super::Stamp;
use super::selection::Found;
use crate::engine::Property;

/// A file that has been quiet for this many milliseconds is complete, even if it is still open.
const PLAINLY_OLD: u64 = 60_000;
/// A file must be quiet for this many times the longest pause that its writer has made.
const PAUSES: u64 = 3;

pub const SETTLE_TIME: Property = Property::new(
    "Settle Time",
    "How long a file must go unchanged to count as complete. One that was seen to grow waits three times its longest \
     pause, and one that a program holds open for writing waits too, either for at most a minute. One that was \
     finished earlier and moved in does not wait. `0 sec` turns all this off. Raise it for a writer that closes \
     the file and pauses for longer than this before its second piece, or the pieces are taken apart.",
)
.default("3 sec");

struct Watched {
    stamp: Stamp,
    /// By our clock, since the file's may be ahead.
    unchanged_since: u64,
    longest_pause: u64,
}

pub struct Settling {
    time: u64,
    watched: HashMap<PathBuf, Watched>,
}

impl Settling {
    pub fn new(time: Duration) -> Self {
        Self { time: time.as_millis().try_into().unwrap_or(u64::MAX), watched: HashMap::new() }
    }

    /// Keeps the files that are complete, and says when the next of the others may be.
    pub fn keep_settled(&mut self, files: &mut Vec<Found>, now: u64) -> Option<Duration> {
        if self.time == 0 {
            return None;
        }
        let (mut before, mut soonest) = (std::mem::take(&mut self.watched), None::<u64>);
        let being_written = LazyCell::new(open_for_writing);
        files.retain(|file| {
            let fresh = Watched {
                stamp: file.stamp,
                unchanged_since: file.stamp.modified().min(now),
                longest_pause: 0,
            };
            let watched = match before.remove(&file.path) {
                Some(earlier) if earlier.stamp == file.stamp => earlier,
                Some(earlier) if earlier.stamp.inode == file.stamp.inode => {
                    let pause = fresh.unchanged_since.saturating_sub(earlier.unchanged_since);
                    Watched { longest_pause: pause.max(earlier.longest_pause), ..fresh }
                }
                _ => fresh,
            };
            let quiet = now.saturating_sub(watched.unchanged_since);
            let needed = self.time.max(watched.longest_pause.saturating_mul(PAUSES).min(PLAINLY_OLD));
            let wait = match needed.saturating_sub(quiet) {
                // An empty file whose mode was set is more likely about to be filled.
                wait if wait > 0 && !(file.finished_off && file.stamp.size > 0) => wait,
                _ if quiet < PLAINLY_OLD && being_written.contains(&file.path) => PLAINLY_OLD - quiet,
                _ => 0,
            };
            if wait > 0 {
                soonest = Some(soonest.map_or(wait, |soonest| soonest.min(wait)));
            }
            if quiet < PLAINLY_OLD || wait > 0 || file.stamp.modified() > now {
                self.watched.insert(file.path.clone(), watched);
            }
            wait == 0
        });
        soonest.map(Duration::from_millis)
    }
}

/// As far as the system tells: on Linux, for the programs of the runtime's own user.
fn open_for_writing() -> HashSet<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_process =
        |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
    let descriptors =
        entries("/proc".into()).filter(is_process).flat_map(|process| entries(process.path().join("fd")));
    let writable = descriptors.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
    writable.filter_map(|link| fs::read_link(link.path()).ok()).collect()
}
