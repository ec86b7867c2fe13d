#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::{self, FileTimes, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::files::{ChangedFolders, PARTIAL, Partial, PathTemplate, TIME_FORMAT, cannot, holds, plain_name};
use crate::engine::{
    About, Execution, Failure, FlowFile, Invalid, Next, Outcome, Processor, ProcessorType, Property,
    Relationship, Session, Setup, parse_number,
};
use crate::expression::Template;
use crate::store::ContentReader;
use crate::store::lineage::Kind;

/// Every file is synced, so a larger batch would be slow to show and to stop.
const MOST_FILES: usize = 128;

const DIRECTORY: Property = Property::new(
    "Directory",
    "Where files go. Expressions can only choose a folder below the part that comes before them, as in `out/${region}`.",
)
.required()
.attributes();
const CONFLICT: Property = Property::new(
    "Conflict Resolution Strategy",
    "What to do when a different file has the name. `ignore` keeps that file and counts as success.",
)
.one_of(&["replace", "ignore", "fail"])
.default("fail");
const CREATE: Property =
    Property::new("Create Missing Directories", "Otherwise a missing folder is a failure.").flag(true);
const MOST: Property = Property::new(
    "Maximum File Count",
    "Adding a file fails once the folder holds this many. Replacing one does not.",
);
const MODIFIED: Property =
    Property::new("Last Modified Time", "The time to give the file, as in `2025-03-01T14:30:00+0100`.")
        .attributes();
const PERMISSIONS: Property = Property::new("Permissions", "As in `rw-r-----` or `640`.").attributes();
const OWNER: Property =
    Property::new("Owner", "The user to give the file to, by name or number.").attributes();
const GROUP: Property =
    Property::new("Group", "The group to give the file to, by name or number.").attributes();

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "PutFile",
        help: "Saves each FlowFile's content under its `filename`. A file appears whole or not at all, and is on disk \
               before the FlowFile moves on. An identical file that is already there counts as success.",
        tags: &["sink", "files", "folder", "save"],
        properties: &[DIRECTORY, CONFLICT, CREATE, MOST, MODIFIED, PERMISSIONS, OWNER, GROUP],
        relationships: &[("success", "The file is there."), ("failure", "It could not be written.")],
        writes_attributes: &[("error.message", "On failure, the cause.")],
        ..About::DEFAULT
    },
    execution: Execution::Sink,
    prepare,
};

#[derive(PartialEq)]
enum Conflict {
    Replace,
    Ignore,
    Fail,
}

struct PutFile {
    directory: PathTemplate,
    conflict: Conflict,
    create: bool,
    /// Tasks take turns while there is a limit, or together they would pass it.
    most: Option<(u64, Mutex<()>)>,
    modified: Setting<SystemTime>,
    mode: Setting<u32>,
    owner: Setting<u32>,
    group: Setting<u32>,
    success: Relationship,
    failure: Relationship,
}

/// Something that a file may be given besides its content.
struct Setting<T> {
    name: &'static str,
    template: Option<Template>,
    parse: fn(&str) -> Result<T, String>,
}

impl<T> Setting<T> {
    fn prepare(
        setup: &mut Setup,
        property: &Property,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Self, Invalid> {
        let setting = Self { name: property.name, template: setup.optional_template(property)?, parse };
        match setting.template.as_ref().and_then(Template::constant).map(|text| setting.read(text)) {
            Some(Err(cause)) => Err(setup.problem(property.name, cause)),
            _ => Ok(setting),
        }
    }

    fn read(&self, text: &str) -> Result<Option<T>, String> {
        Some(text.trim()).filter(|text| !text.is_empty()).map(self.parse).transpose()
    }

    fn value(&self, flowfile: &FlowFile) -> Result<Option<T>, String> {
        let Some(template) = &self.template else { return Ok(None) };
        let text = template.evaluate(&**flowfile).map_err(|error| error.to_string());
        text.and_then(|text| self.read(&text)).map_err(|cause| format!("{}: {cause}", self.name))
    }
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    let most = setup.optional(&MOST, |text| parse_number(text, 1..=u64::MAX));
    let (modified, mode) =
        (Setting::prepare(setup, &MODIFIED, parse_time), Setting::prepare(setup, &PERMISSIONS, parse_mode));
    let (owner, group) =
        (Setting::prepare(setup, &OWNER, find_user), Setting::prepare(setup, &GROUP, find_group));
    Ok(Arc::new(PutFile {
        directory: PathTemplate::prepare(setup, &DIRECTORY)?,
        conflict: match setup.text(&CONFLICT)?.as_str() {
            "replace" => Conflict::Replace,
            "ignore" => Conflict::Ignore,
            _ => Conflict::Fail,
        },
        create: setup.flag(&CREATE)?,
        most: most?.map(|most| (most, Mutex::default())),
        modified: modified?,
        mode: mode?,
        owner: owner?,
        group: group?,
        success: setup.relationship("success"),
        failure: setup.relationship("failure"),
    }))
}

fn parse_time(text: &str) -> Result<SystemTime, String> {
    let time = jiff::Timestamp::strptime(TIME_FORMAT, text).or_else(|_| text.parse());
    time.and_then(SystemTime::try_from)
        .map_err(|_| format!("{text:?} is not a time like 2025-03-01T14:30:00+0100"))
}

fn parse_mode(text: &str) -> Result<u32, String> {
    let add = |mode: u32, (written, letter): (char, char)| {
        (written == letter || written == '-').then_some(mode << 1 | u32::from(written == letter))
    };
    let from_letters = text.chars().zip("rwxrwxrwx".chars()).try_fold(0, add).filter(|_| text.len() == 9);
    let mode = from_letters.or_else(|| u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o777));
    mode.ok_or_else(|| format!("{text:?} is not like rw-r----- or 640"))
}

fn find_user(name: &str) -> Result<u32, String> {
    uzers::get_user_by_name(name)
        .map(|user| user.uid())
        .or(name.parse().ok())
        .ok_or_else(|| format!("there is no user {name:?}"))
}

fn find_group(name: &str) -> Result<u32, String> {
    uzers::get_group_by_name(name)
        .map(|group| group.gid())
        .or(name.parse().ok())
        .ok_or_else(|| format!("there is no group {name:?}"))
}

#[derive(Default)]
struct Batch {
    changed: ChangedFolders,
    /// How many files the folders hold, while there is a limit.
    counts: HashMap<PathBuf, u64>,
}

impl PutFile {
    /// Returns the file, unless a different one was left in its place.
    fn put(
        &self,
        flowfile: &FlowFile,
        content: [ContentReader; 2],
        own_paths: &[PathBuf],
        batch: &mut Batch,
    ) -> Result<Option<PathBuf>, String> {
        let [to_compare, to_write] = content;
        let folder = self.directory.evaluate(&**flowfile)?;
        let target = folder.join(plain_name(&flowfile.get("filename").unwrap_or_default())?);
        self.directory.keep_out_of(own_paths, &target)?;
        let partial = Partial::claim(&folder, &flowfile.uuid());

        let exists = fs::symlink_metadata(&target).is_ok();
        if exists && self.conflict != Conflict::Replace {
            let is_same =
                holds(&target, flowfile.size(), to_compare).map_err(|error| cannot("read", &target, error));
            return match (is_same, &self.conflict) {
                (Ok(true), _) => {
                    batch.changed.note(&target);
                    Ok(Some(target))
                }
                (_, Conflict::Ignore) => Ok(None),
                (Err(cause), _) => Err(cause),
                (Ok(false), _) => {
                    Err(format!("{} exists with other content; see {}", target.display(), CONFLICT.name))
                }
            };
        }
        if self.create {
            batch.changed.create(&folder)?;
        } else if !folder.is_dir() {
            return Err(format!("the folder {} is missing, and {} is false", folder.display(), CREATE.name));
        }
        if !exists {
            self.check_room(&folder, batch)?;
        }
        self.write(flowfile, to_write, &folder, &partial.name, &target)?;
        if let Some(count) = batch.counts.get_mut(&folder) {
            *count += u64::from(!exists);
        }
        batch.changed.note(&target);
        Ok(Some(target))
    }

    fn check_room(&self, folder: &Path, batch: &mut Batch) -> Result<(), String> {
        let Some((most, _)) = self.most else { return Ok(()) };
        if !batch.counts.contains_key(folder) {
            let entries = fs::read_dir(folder).map_err(|error| cannot("list the folder", folder, error))?;
            let files =
                entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with(PARTIAL));
            batch.counts.insert(folder.into(), files.count() as u64);
        }
        if batch.counts[folder] >= most {
            return Err(format!("{} already holds its {} of {most}", folder.display(), MOST.name));
        }
        Ok(())
    }

    fn write(
        &self,
        flowfile: &FlowFile,
        mut content: ContentReader,
        folder: &Path,
        partial: &str,
        target: &Path,
    ) -> Result<(), String> {
        let (modified, mode) = (self.modified.value(flowfile)?, self.mode.value(flowfile)?);
        let (owner, group) = (self.owner.value(flowfile)?, self.group.value(flowfile)?);
        let mut attempt = || -> io::Result<()> {
            let permissions = Permissions::from_mode(mode.unwrap_or(0o666));
            // Dropping it deletes it.
            let mut file = tempfile::Builder::new()
                .prefix(partial)
                .rand_bytes(0)
                .permissions(permissions.clone())
                .tempfile_in(folder)?;
            io::copy(&mut content, file.as_file_mut())?;
            if owner.is_some() || group.is_some() {
                fchown(file.as_file(), owner, group)?;
            }
            if mode.is_some() {
                file.as_file().set_permissions(permissions)?;
            }
            if let Some(modified) = modified {
                file.as_file().set_times(FileTimes::new().set_modified(modified))?;
            }
            file.as_file().sync_all()?;
            let renamed = if self.conflict == Conflict::Replace {
                file.persist(target)
            } else {
                file.persist_noclobber(target)
            };
            match renamed {
                Err(lost)
                    if lost.error.kind() == ErrorKind::AlreadyExists && self.conflict == Conflict::Ignore =>
                {
                    Ok(())
                }
                renamed => renamed.map(drop).map_err(|lost| lost.error),
            }
        };
        attempt().map_err(|error| cannot("write", target, error))
    }
}

impl Processor for PutFile {
    fn run(&self, session: &mut Session) -> Outcome {
        let _turn = self.most.as_ref().map(|(_, turn)| turn.lock());
        let mut batch = Batch::default();
        for mut flowfile in session.take(session.batch_size(1).min(MOST_FILES))? {
            let content = [session.read(&flowfile)?, session.read(&flowfile)?];
            match self.put(&flowfile, content, session.own_paths(), &mut batch) {
                Ok(written) => {
                    if let Some(path) = written {
                        session.record(&flowfile, Kind::Sent, &path.to_string_lossy());
                    }
                    session.transfer(flowfile, self.success);
                }
                Err(cause) => {
                    flowfile.penalize();
                    session.reject(flowfile, self.failure, cause);
                }
            }
        }
        batch.changed.sync().map_err(Failure::new)?;
        Ok(Next::Ready)
    }
}
