//! Finds the files to follow when there are several, and forgets those that have gone.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use super::cursor::Cursor;
use super::{BASE, FILES, LOOKUP, MAX_AGE, RECURSE, STARTED};
use crate::engine::{Failure, Invalid, Session, Setup};
use crate::expression::JavaRegex;
use crate::processors::files::selection::Selection;
use crate::processors::files::state_key;

pub struct Lookup {
    selection: Selection,
    paths: JavaRegex,
    every: Duration,
    max_age: Duration,
    /// When, and what was found.
    latest: Mutex<Option<(u64, Vec<PathBuf>)>>,
}

impl Lookup {
    pub fn prepare(setup: &mut Setup) -> Result<Self, Invalid> {
        Ok(Self {
            selection: Selection::everything(setup.path(&BASE)?, setup.flag(&RECURSE)?),
            paths: setup.parse(&FILES, JavaRegex::compile)?,
            every: setup.duration(&LOOKUP)?,
            max_age: setup.duration(&MAX_AGE)?,
            latest: Mutex::default(),
        })
    }

    pub fn paths(&self, session: &mut Session, faults: &mut Vec<String>) -> Result<Vec<PathBuf>, Failure> {
        let now = session.now();
        let since = |then: u64| Duration::from_millis(now.saturating_sub(then));
        if let Some((_, paths)) = self.latest.lock().as_ref().filter(|(at, _)| since(*at) < self.every) {
            return Ok(paths.clone());
        }
        let (listing, mut known, mut paths) = (self.selection.list(session), session.all_state(), Vec::new());
        known.remove(STARTED);
        for file in listing.files {
            let name = Path::new(&*file.folder).join(file.path.file_name().unwrap_or_default());
            let is_known = known.remove(&state_key(&file.path)).is_some();
            if self.paths.matches(&name.to_string_lossy())?
                && (is_known || since(file.stamp.modified()) <= self.max_age)
            {
                paths.push(file.path);
            }
        }
        if listing.faults.is_empty() {
            // A file may be missing only for the moment of its rotation, so it is not forgotten at once.
            let mut latest = self.latest.lock();
            let earlier = latest.take().map(|(_, paths)| paths).unwrap_or_default();
            for (key, cursor) in known {
                let reached = postcard::from_bytes::<Cursor>(&cursor)
                    .ok()
                    .and_then(|cursor| cursor.reached.elapsed().ok());
                if reached.is_none_or(|quiet| quiet > self.max_age) {
                    session.set_state(&key, None);
                } else {
                    paths.extend(earlier.iter().find(|path| state_key(path) == key).cloned());
                }
            }
            *latest = Some((now, paths.clone()));
        }
        faults.extend(listing.faults);
        Ok(paths)
    }
}
