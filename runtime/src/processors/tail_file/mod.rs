mod cursor;
mod follow;
mod lookup;
mod rotation;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sluicegate_protocol::InputRule;

use self::cursor::{Cursor, Log};
use self::follow::{Follower, Start, Step};
use self::lookup::Lookup;
use super::files::{Import, cannot, import, report_faults, state_key};
use crate::engine::{
    About, Execution, Failure, Invalid, Next, Outcome, Processor, ProcessorType, Property, Relationship,
    Session, Setup,
};

const PAUSE: Duration = Duration::from_millis(500);
/// How many FlowFiles and moves one file gets in a run.
const STEPS: usize = 8;
/// In the state after the first run, with the keys of the files that it could not give their start.
const STARTED: &str = "#started";

const MODE: Property =
    Property::new("Tailing Mode", "Whether Files to Tail is a path or a regular expression.")
        .one_of(&["Single file", "Multiple files"])
        .default("Single file")
        .older(&["tail-mode"]);
const FILES: Property = Property::new(
    "Files to Tail",
    "The file's path; or, for several, a regular expression that their whole path from Base Directory must match.",
)
.required()
.environment()
.older(&["File to Tail", "File(s) to Tail"]);
const BASE: Property = Property::new("Base Directory", "Where to look for several files.")
    .environment()
    .older(&["tail-base-directory"]);
const PATTERN: Property = Property::new(
    "Rolling Filename Pattern",
    "The names that rotated files get in the same folder, with `*`, `?`, and `${filename}` for the name without its \
     extension. Unset, the name followed by a number or date, as in `app.log.1`.",
);
const LINGER: Property = Property::new(
    "Post-Rollover Tail Period",
    "Stays with a rotated file until it has been quiet for this long.",
)
.default("0 sec");
const START: Property = Property::new(
    "Initial Start Position",
    "Where the very first run begins: with the oldest rotated file, at the file's start, or at its end. A file that \
     appears later is read from its start.",
)
.one_of(&["Beginning of Time", "Beginning of File", "Current Time"])
.default("Beginning of File");
const RECURSE: Property =
    Property::new("Recursive Lookup", "Also looks in the folders below Base Directory.")
        .flag(false)
        .older(&["tailfile-recursive-lookup"]);
const LOOKUP: Property = Property::new("Lookup Frequency", "The pause between looks for further files.")
    .default("10 minutes")
    .older(&["tailfile-lookup-frequency"]);
const MAX_AGE: Property =
    Property::new("Maximum Age", "Of several files, one that has been quiet for longer is not taken up.")
        .default("24 hours")
        .older(&["tailfile-maximum-age"]);
const NUL: Property = Property::new(
    "Reread on NUL Encountered",
    "Waits at any zero byte for the text to be filled in, as network file systems need. Zeros at the very end are always waited for.",
)
.flag(false)
.older(&["reread-on-nul"]);
const LINE_START: Property =
    Property::new("Line Start Pattern", "Not supported: a FlowFile may end after any line.");

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "TailFile",
        help: "Follows a growing file through rotation and truncation, and makes FlowFiles of its new whole lines, about \
               1 MB at most. Its place commits with the data, so a crash neither repeats nor skips a line. When lines \
               may have been rotated out of reach, it warns.",
        tags: &["source", "files", "log", "tail"],
        properties: &[
            MODE,
            FILES,
            PATTERN,
            LINGER,
            BASE,
            START,
            RECURSE,
            LOOKUP,
            MAX_AGE,
            NUL,
            LINE_START,
            Property::without_effect("State Location").older(&["File Location"]),
            Property::without_effect("Max Buffer Size"),
            Property::without_effect("Preallocated Buffer Size").older(&["pre-allocated-buffer-size"]),
        ],
        relationships: &[("success", "The new lines.")],
        writes_attributes: &[
            ("filename", "The file's name with the bytes read, as in `app.0-512.log`."),
            ("mime.type", "`text/plain`."),
            ("tailfile.original.path", "The path that is followed."),
        ],
        input: InputRule::Forbidden,
        single_task: true,
        ..About::DEFAULT
    },
    execution: Execution::Blocking,
    prepare,
};

enum Targets {
    One(PathBuf),
    Many(Box<Lookup>),
}

struct TailFile {
    targets: Targets,
    follower: Follower,
    start: Start,
    success: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    setup.unsupported(&[LINE_START]);
    let targets = if setup.text(&MODE)? == "Single file" {
        let path = setup.path(&FILES)?;
        Targets::One(std::path::absolute(&path).unwrap_or(path))
    } else {
        Targets::Many(Box::new(Lookup::prepare(setup)?))
    };
    let pattern = setup.optional_text(&PATTERN)?.filter(|pattern| !pattern.is_empty());
    if pattern.as_ref().is_some_and(|pattern| pattern.contains('/')) {
        setup.problem(PATTERN.name, "it is a file name, without a folder");
    }
    Ok(Arc::new(TailFile {
        targets,
        follower: Follower { pattern, linger: setup.duration(&LINGER)?, stops_at_nul: setup.flag(&NUL)? },
        start: match setup.text(&START)?.as_str() {
            "Beginning of Time" => Start::OldestRolled,
            "Current Time" => Start::End,
            _ => Start::Beginning,
        },
        success: setup.relationship("success"),
    }))
}

impl TailFile {
    /// Whether there may be more to do at once. The inner error is the file's.
    fn step(&self, session: &mut Session, path: &Path, start: Start) -> Result<io::Result<bool>, Failure> {
        let key = state_key(path);
        let cursor = session.state(&key).and_then(|state| postcard::from_bytes::<Cursor>(&state).ok());
        let step = match &cursor {
            Some(cursor) => self.follower.next(path, cursor),
            None => self.follower.begin(path, start),
        };
        let reached = match (step, cursor) {
            (Err(error), _) => return Ok(Err(error)),
            (Ok(Step::LookAgain), _) => None,
            (Ok(Step::Move(to, gap)), _) => {
                gap.into_iter().for_each(|gap| session.warn(gap));
                Some(to)
            }
            (Ok(Step::Read { log, end }), Some(cursor)) => {
                match self.emit(session, path, &log, &cursor, end)? {
                    Ok(reached) => reached,
                    Err(error) => return Ok(Err(error)),
                }
            }
            (Ok(_), _) => return Ok(Ok(false)),
        };
        if let Some(reached) = reached {
            session.set_state(&key, Some(postcard::to_allocvec(&reached)?));
        }
        Ok(Ok(true))
    }

    /// The new place, unless the file was truncated while it was being read.
    fn emit(
        &self,
        session: &mut Session,
        path: &Path,
        log: &Log,
        from: &Cursor,
        end: u64,
    ) -> Result<io::Result<Option<Cursor>>, Failure> {
        let (mut file, length) = (&log.file, end - from.offset);
        let reached = match file.seek(SeekFrom::Start(from.offset)).and_then(|_| log.cursor_at(end)) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(Ok(None)),
            Err(error) => return Ok(Err(error)),
            Ok(reached) => reached,
        };
        let content = match import(session, &mut file.take(length), length)? {
            Import::Whole(content) => content,
            Import::Unreadable(error) => return Ok(Err(error)),
            Import::Abandoned => return Ok(Ok(None)),
        };
        if content.len() < length || ![from, &reached].iter().all(|cursor| log.has(cursor).unwrap_or(false)) {
            return Ok(Ok(None));
        }
        let extension =
            path.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
        let mut flowfile = session.receive(&log.path.to_string_lossy());
        flowfile.set(
            "filename",
            format!("{}.{}-{end}{extension}", path.file_stem().unwrap_or_default().display(), from.offset),
        );
        flowfile.set("mime.type", "text/plain");
        flowfile.set("tailfile.original.path", path.to_string_lossy());
        flowfile.set_content(content);
        session.transfer(flowfile, self.success);
        Ok(Ok(Some(reached)))
    }
}

impl Processor for TailFile {
    fn run(&self, session: &mut Session) -> Outcome {
        let mut faults = Vec::new();
        let paths = match &self.targets {
            Targets::One(path) => vec![path.clone()],
            Targets::Many(lookup) => lookup.paths(session, &mut faults)?,
        };
        let unstarted: Option<Vec<String>> =
            session.state(STARTED).map(|keys| postcard::from_bytes(&keys).unwrap_or_default());
        let (mut has_more, mut still_unstarted) = (false, Vec::new());
        for path in paths {
            let was_there_first = unstarted.as_ref().is_none_or(|keys| keys.contains(&state_key(&path)));
            let start =
                if self.start == Start::End && !was_there_first { Start::Beginning } else { self.start };
            for steps in 1..=STEPS {
                match self.step(session, &path, start)? {
                    Ok(true) => has_more |= steps == STEPS,
                    Ok(false) => break,
                    Err(error) => {
                        faults.push(cannot("read", &path, error));
                        still_unstarted.extend(was_there_first.then(|| state_key(&path)));
                        break;
                    }
                }
            }
        }
        if unstarted.as_ref() != Some(&still_unstarted) {
            session.set_state(STARTED, Some(postcard::to_allocvec(&still_unstarted)?));
        }
        report_faults(session, &faults);
        Ok(if has_more { Next::Ready } else { Next::Poll(PAUSE) })
    }
}
