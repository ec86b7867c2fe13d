//! Finds the files that a log has been rotated into.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use regex::Regex;

const COMPRESSED: &[&str] = &["gz", "bz2", "xz", "zst", "zip", "lz4"];

pub struct Rolled {
    pub path: PathBuf,
    pub inode: u64,
    pub born: SystemTime,
    pub modified: SystemTime,
}

impl Rolled {
    pub fn is_compressed(&self) -> bool {
        self.path.extension().is_some_and(|extension| COMPRESSED.iter().any(|known| extension == *known))
    }
}

fn names(log: &Path, pattern: Option<&str>) -> io::Result<Regex> {
    let escaped = |name: Option<&std::ffi::OsStr>| regex::escape(&name.unwrap_or_default().to_string_lossy());
    let regex = match pattern {
        None => format!(r"{}[._-]\d.*", escaped(log.file_name())),
        Some(pattern) => {
            let wildcards = |part| regex::escape(part).replace(r"\*", ".*").replace(r"\?", ".");
            pattern.split("${filename}").map(wildcards).collect::<Vec<_>>().join(&escaped(log.file_stem()))
        }
    };
    Regex::new(&format!("^{regex}$")).map_err(io::Error::other)
}

/// Oldest first: the neighbours whose name fits, and the one with this inode whatever its name.
/// `None` while files are being renamed, when a listing could miss one.
pub fn rolled(log: &Path, pattern: Option<&str>, inode: Option<u64>) -> io::Result<Option<Vec<Rolled>>> {
    let names = names(log, pattern)?;
    let list = || -> io::Result<Vec<Rolled>> {
        let mut found = Vec::new();
        let entries = match fs::read_dir(log.parent().unwrap_or(log)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(found),
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let Ok(metadata) = entry.metadata() else { continue };
            let is_wanted =
                names.is_match(&entry.file_name().to_string_lossy()) || Some(metadata.ino()) == inode;
            if is_wanted && metadata.is_file() && Some(&*entry.file_name()) != log.file_name() {
                let modified = metadata.modified()?;
                found.push(Rolled {
                    path: entry.path(),
                    inode: metadata.ino(),
                    born: metadata.created().unwrap_or(modified),
                    modified,
                });
            }
        }
        // Of `log.1` and `log.2` with the same times, the higher number is the older.
        found.sort_by_key(|rolled| (rolled.modified, rolled.born, Reverse(rolled.path.clone())));
        Ok(found)
    };
    let (first, second) = (list()?, list()?);
    let places = |listing: &[Rolled]| {
        listing.iter().map(|rolled| (rolled.path.clone(), rolled.inode)).collect::<Vec<_>>()
    };
    Ok((places(&first) == places(&second)).then_some(second))
}
