use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_protocol::InputRule;

use super::files::selection::{self, Selection};
use super::files::settling::{self, Settling};
use super::files::{Describer, report_faults, state_key};
use crate::engine::{
    About, Execution, Invalid, Next, Outcome, Processor, ProcessorType, Property, Relationship, Session,
    Setup,
};

/// The shortest pause between listings, whatever the schedule.
const PAUSE: Duration = Duration::from_secs(1);

const STRATEGY: Property = Property::new(
    "Listing Strategy",
    "`none` lists every file every time. The other two both remember each file, so that one which arrives with an old \
     date is not missed.",
)
.one_of(&["timestamps", "entities", "none"])
.default("timestamps")
.older(&["listing-strategy"]);
const DETAILS: Property =
    Property::new("Include File Attributes", "Also writes the `file.` attributes.").flag(true);
const SETTLE_TIME: Property = settling::SETTLE_TIME.default("0 sec");
const WRITER: Property = Property::new("Record Writer", "Not supported: each file gets its own FlowFile.")
    .older(&["record-writer"]);

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "ListFile",
        help: "Makes an empty FlowFile for each file in a folder that is new or has changed, oldest first, and leaves the \
               file alone. FetchFile reads it. What was listed is remembered across restarts.",
        tags: &["source", "files", "folder", "list"],
        properties: &[
            selection::DIRECTORY,
            STRATEGY,
            selection::RECURSE,
            selection::FILE_FILTER,
            selection::PATH_FILTER,
            DETAILS,
            SETTLE_TIME,
            selection::MIN_AGE,
            selection::MAX_AGE,
            selection::MIN_SIZE,
            selection::MAX_SIZE,
            selection::IGNORE_HIDDEN,
            WRITER,
            Property::new(
                "Entity Tracking Initial Listing Target",
                "The first listing always has all files.",
            )
            .one_of(&["all"])
            .older(&["et-initial-listing-target"]),
            Property::new("Track Performance", "Not supported.")
                .one_of(&["false"])
                .older(&["track-performance"]),
            Property::without_effect("Input Directory Location"),
            Property::without_effect("Target System Timestamp Precision")
                .older(&["target-system-timestamp-precision"]),
            Property::without_effect("Entity Tracking State Cache").older(&["et-state-cache"]),
            Property::without_effect("Entity Tracking Time Window").older(&["et-time-window"]),
            Property::without_effect("Entity Tracking Node Identifier").older(&["et-node-identifier"]),
            Property::without_effect("Maximum Number of Files to Track").older(&["max-performance-metrics"]),
            Property::without_effect("Max Disk Operation Time").older(&["max-operation-time"]),
            Property::without_effect("Max Directory Listing Time").older(&["max-listing-time"]),
        ],
        relationships: &[("success", "One FlowFile for each file.")],
        writes_attributes: &[
            ("filename", "The file's name."),
            ("path", "Its folder, from Input Directory, with a slash at the end."),
            ("absolute.path", "Its folder in full."),
            ("file.size", "Its bytes."),
            ("file.*", "Its times, owner, group and permissions, as GetFile writes them."),
        ],
        input: InputRule::Forbidden,
        single_task: true,
        default_schedule: "1 min",
        ..About::DEFAULT
    },
    execution: Execution::Blocking,
    prepare,
};

struct ListFile {
    selection: Selection,
    settling: Mutex<Settling>,
    remembers: bool,
    details: bool,
    success: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    setup.unsupported(&[WRITER]);
    Ok(Arc::new(ListFile {
        selection: Selection::prepare(setup)?,
        settling: Mutex::new(Settling::new(setup.duration(&SETTLE_TIME)?)),
        remembers: setup.text(&STRATEGY)? != "none",
        details: setup.flag(&DETAILS)?,
        success: setup.relationship("success"),
    }))
}

impl Processor for ListFile {
    fn run(&self, session: &mut Session) -> Outcome {
        let (listing, mut known) = (self.selection.list(session), session.all_state());
        let mut fresh = Vec::new();
        for file in listing.files {
            if known.remove(&state_key(&file.path)) != Some(postcard::to_allocvec(&file.stamp)?)
                || !self.remembers
            {
                fresh.push(file);
            }
        }
        // A file in a folder that could not be listed has not gone.
        if listing.faults.is_empty() {
            known.keys().for_each(|gone| session.set_state(gone, None));
        }
        report_faults(session, &listing.faults);
        let unsettled = self.settling.lock().keep_settled(&mut fresh, session.now());
        let mut describer = Describer::default();
        for file in fresh {
            let mut flowfile = session.receive(&file.path.to_string_lossy());
            Describer::locate(&mut flowfile, &file);
            if file.folder.is_empty() {
                flowfile.set("path", "./");
            }
            if self.details
                && let Ok(metadata) = file.path.metadata()
            {
                describer.describe(&mut flowfile, &metadata);
                flowfile.set("file.size", metadata.len().to_string());
            }
            if self.remembers {
                session.set_state(&state_key(&file.path), Some(postcard::to_allocvec(&file.stamp)?));
            }
            session.transfer(flowfile, self.success);
        }
        Ok(if unsettled.is_some() { Next::After(PAUSE) } else { Next::Poll(PAUSE) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::Runner;
    use crate::processors::outside::{SECOND, append, append_earlier, set_mode};

    fn listed(runner: &mut Runner) -> Vec<String> {
        let seen = runner.advance(SECOND).output("success");
        seen.iter()
            .map(|seen| format!("{}{} {}", &seen["path"], &seen["filename"], &seen["file.size"]))
            .collect()
    }

    #[test]
    fn lists_each_version_once_through_crashes_and_faults() {
        let mut runner = Runner::new(&TYPE, &[("Input Directory", "in")]);
        let folder = runner.folder().join("in");
        append(&folder.join("sub/a"), "1");
        assert_eq!(listed(&mut runner), ["sub/a 1"]);
        runner.crash();
        append_earlier(&folder.join("backdated"), "22");
        set_mode(&folder.join("sub"), 0);
        assert_eq!(listed(&mut runner), ["sub/a 1", "./backdated 2"]);
        assert!(runner.fault().unwrap().contains("in/sub"));
        set_mode(&folder.join("sub"), 0o700);
        assert_eq!(listed(&mut runner).len(), 2);
        append(&folder.join("sub/a"), "11");
        assert_eq!(listed(&mut runner)[2..], ["sub/a 3"]);
    }

    #[test]
    fn without_tracking_it_lists_again() {
        let mut runner = Runner::new(&TYPE, &[("Input Directory", "in"), ("listing-strategy", "none")]);
        append(&runner.folder().join("in/a"), "");
        assert_eq!(listed(runner.run()), ["./a 0", "./a 0"]);
    }
}
