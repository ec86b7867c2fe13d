//! Which files of a folder a source wants.

use std::ffi::OsStr;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sluicegate_protocol::units::{parse_duration, parse_size};

use super::{Stamp, cannot};
use crate::engine::{Invalid, Property, Session, Setup};
use crate::expression::JavaRegex;

pub const DIRECTORY: Property =
    Property::new("Input Directory", "The folder to watch. It is created if it is missing.")
        .required()
        .environment();
pub const RECURSE: Property = Property::new(
    "Recurse Subdirectories",
    "Also looks in the folders below, but not through links to folders.",
)
.flag(true);
pub const FILE_FILTER: Property =
    Property::new("File Filter", "A regular expression that a file's whole name must match.")
        .default("[^\\.].*");
pub const PATH_FILTER: Property = Property::new(
    "Path Filter",
    "A regular expression that a subfolder's path, from Input Directory, must match for its files to count.",
);
pub const IGNORE_HIDDEN: Property =
    Property::new("Ignore Hidden Files", "Skips files whose name starts with a dot.").flag(true);
pub const MIN_AGE: Property =
    Property::new("Minimum File Age", "Skips files that were changed more recently than this.")
        .default("0 sec");
pub const MAX_AGE: Property =
    Property::new("Maximum File Age", "Skips files that were last changed longer ago than this.");
pub const MIN_SIZE: Property = Property::new("Minimum File Size", "Skips smaller files.").default("0 B");
pub const MAX_SIZE: Property = Property::new("Maximum File Size", "Skips larger files.");

pub struct Selection {
    directory: PathBuf,
    recurse: bool,
    names: Option<JavaRegex>,
    folders: Option<JavaRegex>,
    ignore_hidden: bool,
    age: RangeInclusive<Duration>,
    size: RangeInclusive<u64>,
}

pub struct Found {
    pub path: PathBuf,
    /// From the input directory; empty for that itself.
    pub folder: Arc<str>,
    pub stamp: Stamp,
    /// It was renamed, or had its times or mode set, after its last write.
    pub finished_off: bool,
}

#[derive(Default)]
pub struct Listing {
    /// Oldest first.
    pub files: Vec<Found>,
    /// What could not be looked at. The rest is listed all the same.
    pub faults: Vec<String>,
}

impl Selection {
    pub fn prepare(setup: &mut Setup) -> Result<Self, Invalid> {
        // A name may hold a line break, and would then be passed over for ever without a word.
        let filter =
            |text: &str| JavaRegex::compile(text).and_then(|_| JavaRegex::compile(&format!("(?s){text}")));
        let (names, folders) = (setup.optional(&FILE_FILTER, filter), setup.optional(&PATH_FILTER, filter));
        let (least_age, most_age) = (setup.duration(&MIN_AGE), setup.optional(&MAX_AGE, parse_duration));
        let (least_size, most_size) = (setup.size(&MIN_SIZE), setup.optional(&MAX_SIZE, parse_size));
        let age = least_age?..=most_age?.unwrap_or(Duration::MAX);
        let size = least_size?..=most_size?.unwrap_or(u64::MAX);
        if age.is_empty() {
            setup.problem(MAX_AGE.name, "it is below Minimum File Age");
        }
        if size.is_empty() {
            setup.problem(MAX_SIZE.name, "it is below Minimum File Size");
        }
        Ok(Self {
            directory: setup.path(&DIRECTORY)?,
            recurse: setup.flag(&RECURSE)?,
            names: names?,
            folders: folders?,
            ignore_hidden: setup.flag(&IGNORE_HIDDEN)?,
            age,
            size,
        })
    }

    pub fn everything(directory: PathBuf, recurse: bool) -> Self {
        let (age, size) = (Duration::ZERO..=Duration::MAX, 0..=u64::MAX);
        Self { directory, recurse, names: None, folders: None, ignore_hidden: false, age, size }
    }

    pub fn list(&self, session: &Session) -> Listing {
        let is_own = |path: &Path| session.own_paths().iter().any(|own| path.starts_with(own));
        let mut listing = Listing::default();
        let mut pending = Vec::new();
        match fs::create_dir_all(&self.directory).and_then(|()| self.directory.canonicalize()) {
            Ok(root) if is_own(&root) => {
                listing.faults.push(format!(
                    "{} is in the runtime's data folder, which no source reads",
                    root.display()
                ));
            }
            Ok(root) => pending.push((root, Arc::from(""))),
            Err(error) => listing.faults.push(cannot("create the folder", &self.directory, error)),
        }
        while let Some((path, folder)) = pending.pop() {
            let outcome = fs::read_dir(&path).and_then(|entries| {
                for entry in entries {
                    let entry = entry?;
                    let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
                    let target = is_link.then(|| entry.path().canonicalize().ok()).flatten();
                    if !is_own(&target.unwrap_or_else(|| entry.path())) {
                        let outcome = self.visit(&entry, &folder, session.now(), &mut listing, &mut pending);
                        listing.note("read", &entry.path(), outcome);
                    }
                }
                Ok(())
            });
            listing.note("list the folder", &path, outcome);
        }
        listing.files.sort_unstable_by(|a, b| (a.stamp.modified, &a.path).cmp(&(b.stamp.modified, &b.path)));
        listing
    }

    fn visit(
        &self,
        entry: &DirEntry,
        folder: &Arc<str>,
        now: u64,
        listing: &mut Listing,
        pending: &mut Vec<(PathBuf, Arc<str>)>,
    ) -> io::Result<()> {
        let (name, path) = (entry.file_name(), entry.path());
        let name = name_as_text(&name);
        if entry.file_type()?.is_dir() {
            let below = if folder.is_empty() { name.into() } else { format!("{folder}/{name}").into() };
            pending.extend(self.recurse.then_some((path, below)));
            return Ok(());
        }
        let passes = |filter: &Option<JavaRegex>, text| {
            filter.as_ref().map_or(Ok(true), |filter| filter.matches(text)).map_err(io::Error::other)
        };
        if self.ignore_hidden && name.starts_with('.')
            || !passes(&self.names, &name)?
            || !folder.is_empty() && !passes(&self.folders, folder)?
        {
            return Ok(());
        }
        let metadata = fs::metadata(&path)?;
        let stamp = Stamp::of(&metadata);
        let age = Duration::from_millis(now.saturating_sub(stamp.modified()));
        if metadata.is_file() && self.size.contains(&stamp.size) && self.age.contains(&age) {
            let finished_off = (metadata.ctime(), metadata.ctime_nsec()) > stamp.modified;
            listing.files.push(Found { path, folder: folder.clone(), stamp, finished_off });
        }
        Ok(())
    }
}

/// Bytes that are not UTF-8 become `%E9`, so that different names stay different.
pub fn name_as_text(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

impl Listing {
    /// What vanishes while it is being listed is no fault.
    fn note(&mut self, verb: &str, path: &Path, outcome: io::Result<()>) {
        let fault = outcome.err().filter(|error| error.kind() != ErrorKind::NotFound);
        self.faults.extend(fault.map(|error| cannot(verb, path, error)));
    }
}
