#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_protocol::InputRule;

use super::files::selection::{self, Found, Selection};
use super::files::settling::{SETTLE_TIME, Settling};
use super::files::{Describer, Import, Receipts, Stamp, cannot, import, report_faults};
use crate::engine::{
    About, Execution, Failure, Invalid, Next, Outcome, Processor, ProcessorType, Property, Relationship,
    Session, Setup,
};

/// A run takes no further file once it has read this much.
const RUN_BYTES: u64 = 16 << 20;

const KEEP: Property =
    Property::new("Keep Source File", "Leaves files in place, so that every poll takes them again.")
        .flag(false);
const INTERVAL: Property =
    Property::new("Polling Interval", "The pause between looks at the folder.").default("1 sec");
const BATCH: Property =
    Property::new("Batch Size", "How many files one run takes when there is a run schedule.").default("10");

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "GetFile",
        help: "Takes the files in a folder, oldest first, once they have stopped growing. A file is deleted only when \
               its FlowFile is safely stored, and a crash never has it taken twice. A file that changes after it was \
               read is kept, and taken again whole.",
        tags: &["source", "files", "folder", "ingest"],
        properties: &[
            selection::DIRECTORY,
            selection::FILE_FILTER,
            selection::PATH_FILTER,
            BATCH,
            KEEP,
            selection::RECURSE,
            INTERVAL,
            SETTLE_TIME,
            selection::IGNORE_HIDDEN,
            selection::MIN_AGE,
            selection::MAX_AGE,
            selection::MIN_SIZE,
            selection::MAX_SIZE,
        ],
        relationships: &[("success", "One FlowFile for each file.")],
        writes_attributes: &[
            ("filename", "The file's name."),
            ("path", "Its folder, from Input Directory, with a slash at the end."),
            ("absolute.path", "Its folder in full."),
            ("file.creationTime", "When it was made, as in `2025-03-01T14:30:00+0100`."),
            ("file.lastModifiedTime", "When it was last written."),
            ("file.lastAccessTime", "When it was last read."),
            ("file.owner", "Its user."),
            ("file.group", "Its group."),
            ("file.permissions", "As in `rw-r--r--`."),
        ],
        input: InputRule::Forbidden,
        single_task: true,
        ..About::DEFAULT
    },
    execution: Execution::Blocking,
    prepare,
};

struct GetFile {
    selection: Selection,
    keep: bool,
    interval: Duration,
    batch: usize,
    receipts: Receipts,
    round: Mutex<Round>,
    success: Relationship,
}

/// What is left to do from the last look at the folder.
struct Round {
    settling: Settling,
    ready: VecDeque<Found>,
    /// When a file that is not ready may be.
    unsettled: Option<Duration>,
    unlisted: Vec<String>,
    unreadable: BTreeMap<PathBuf, String>,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    let (selection, settling) = (Selection::prepare(setup), setup.duration(&SETTLE_TIME).map(Settling::new));
    let (interval, batch) = (setup.duration(&INTERVAL), setup.number(&BATCH, 1..=u64::MAX));
    let round = Round {
        settling: settling?,
        ready: VecDeque::new(),
        unsettled: None,
        unlisted: vec![],
        unreadable: BTreeMap::new(),
    };
    Ok(Arc::new(GetFile {
        selection: selection?,
        keep: setup.flag(&KEEP)?,
        interval: interval?,
        batch: batch? as usize,
        receipts: Receipts::default(),
        round: Mutex::new(round),
        success: setup.relationship("success"),
    }))
}

impl GetFile {
    fn look(&self, session: &mut Session, round: &mut Round) -> Result<(), Failure> {
        let taken = self.receipts.review(session)?;
        let mut listing = self.selection.list(session);
        listing.files.retain(|file| !taken.contains(&file.path));
        let known = std::mem::take(&mut round.unreadable);
        round.unreadable.extend(
            listing.files.iter().filter_map(|file| Some((file.path.clone(), known.get(&file.path)?.clone()))),
        );
        round.unsettled = round.settling.keep_settled(&mut listing.files, session.now());
        (round.ready, round.unlisted) = (listing.files.into(), listing.faults);
        Ok(())
    }

    /// Whether it was taken: not if it has changed since it was listed. The inner error is the file's.
    fn take(
        &self,
        session: &mut Session,
        found: &Found,
        describer: &mut Describer,
    ) -> Result<io::Result<bool>, Failure> {
        let file = match File::open(&found.path) {
            Ok(file) => file,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Ok(false)),
            Err(error) => return Ok(Err(error)),
        };
        let content = match import(session, &mut (&file).take(found.stamp.size), found.stamp.size)? {
            Import::Whole(content) => content,
            Import::Unreadable(error) => return Ok(Err(error)),
            Import::Abandoned => return Ok(Ok(false)),
        };
        let metadata = match file.metadata() {
            Ok(metadata) if Stamp::of(&metadata) == found.stamp => metadata,
            other => return Ok(other.map(|_| false)),
        };
        let mut flowfile = session.receive(&found.path.to_string_lossy());
        Describer::locate(&mut flowfile, found);
        describer.describe(&mut flowfile, &metadata);
        flowfile.set_content(content);
        session.transfer(flowfile, self.success);
        Ok(Ok(true))
    }
}

impl Processor for GetFile {
    fn run(&self, session: &mut Session) -> Outcome {
        // A task that was stopped by force may still be stuck on a disk.
        let Some(mut round) = self.round.try_lock() else { return Ok(Next::After(self.interval)) };
        if round.ready.is_empty() {
            self.look(session, &mut round)?;
        }
        let (mut taken, mut bytes, mut describer) = (Vec::new(), 0, Describer::default());
        while taken.len() < session.batch_size(self.batch)
            && bytes < RUN_BYTES
            && let Some(found) = round.ready.pop_front()
        {
            round.unreadable.remove(&found.path);
            bytes += found.stamp.size;
            match self.take(session, &found, &mut describer)? {
                Ok(true) => taken.push((found.path, found.stamp)),
                Ok(false) => round.unsettled = Some(Duration::ZERO),
                Err(error) => {
                    drop(round.unreadable.insert(found.path.clone(), cannot("read", &found.path, error)))
                }
            }
        }
        let may_be_more = !taken.is_empty() && !self.keep && session.is_batch_mode();
        if !self.keep {
            self.receipts.issue(session, taken)?;
        }
        report_faults(
            session,
            round.unlisted.iter().chain(round.unreadable.values()).chain(&self.receipts.faults()),
        );
        Ok(match round.unsettled {
            _ if !round.ready.is_empty() || may_be_more => Next::Ready,
            Some(wait) => Next::After(wait.min(self.interval)),
            None => Next::Poll(self.interval),
        })
    }
}
