//! Checksums and writes a large content file on another thread, while its processor makes the rest.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use super::FileId;
use super::blocks::{self, SPAN};

/// Enough at a time that waking the thread costs nothing to speak of.
pub(super) const PARCEL: usize = 16 * SPAN;
/// Each holds three parcels, so a processor with a thousand outputs must not get one for each.
const MOST_AT_ONCE: usize = 4;

/// Counts the threads at work: each holds a copy.
#[derive(Clone, Default)]
pub(super) struct Crew(Arc<()>);

pub(super) struct WriteBehind {
    parcels: SyncSender<(u64, Vec<u8>)>,
    thread: JoinHandle<io::Result<()>>,
}

impl WriteBehind {
    /// `None` leaves the writing to the caller.
    pub fn start(crew: &Crew, file: &Arc<File>, id: FileId) -> Option<Self> {
        let seat = crew.clone();
        if Arc::strong_count(&seat.0) > MOST_AT_ONCE + 1 {
            return None;
        }
        let (file, (parcels, arriving)) = (file.clone(), sync_channel::<(u64, Vec<u8>)>(1));
        let work = move || {
            let _seat = seat;
            arriving.iter().try_for_each(|(offset, parcel)| {
                let mut spans = parcel.chunks(SPAN).zip((offset..).step_by(SPAN));
                spans.try_for_each(|(span, at)| blocks::write(&file, id, at, span))
            })
        };
        Some(Self { parcels, thread: thread::Builder::new().name("content".into()).spawn(work).ok()? })
    }

    /// False once a write has failed. `finish` says why.
    pub fn send(&self, offset: u64, parcel: Vec<u8>) -> bool {
        self.parcels.send((offset, parcel)).is_ok()
    }

    pub fn finish(self) -> io::Result<()> {
        drop(self.parcels);
        self.thread.join().unwrap_or_else(|_| Err(io::Error::other("internal error: a write panicked")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_is_reported_and_frees_its_seat() {
        let (crew, read_only) = (Crew::default(), Arc::new(File::open("/dev/null").unwrap()));
        let start = || WriteBehind::start(&crew, &read_only, 1);
        let mut writers: Vec<_> = std::iter::from_fn(start).collect();
        assert_eq!(writers.len(), MOST_AT_ONCE);
        let failing = writers.remove(0);
        while failing.send(0, vec![0; 10]) {}
        assert!(failing.finish().is_err());
        assert!(start().is_some());
    }
}
