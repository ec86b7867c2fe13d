//! A receipt says that a version of a file has been taken. It commits with the data, and is kept
//! until the file is durably gone, so that no crash can have the file taken twice.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{ChangedFolders, Stamp, cannot, state_key};
use crate::engine::{Failure, Session};

#[derive(Default)]
pub struct Receipts {
    /// Why files could not be deleted. The lock also keeps two deletions of one file apart.
    undeletable: Arc<Mutex<BTreeMap<PathBuf, String>>>,
}

impl Receipts {
    /// The files are deleted once the session's commit is durable.
    pub fn issue(&self, session: &mut Session, files: Vec<(PathBuf, Stamp)>) -> Result<(), Failure> {
        for (path, stamp) in &files {
            let name = path.as_os_str().as_bytes();
            session.set_state(&state_key(path), Some(postcard::to_allocvec(&(name, stamp))?));
        }
        self.delete_after_cut(session, files);
        Ok(())
    }

    /// Drops the receipts that have done their job. Returns the files that were taken but are still
    /// there, after a crash or a failed deletion, and has them deleted.
    pub fn review(&self, session: &mut Session) -> Result<HashSet<PathBuf>, Failure> {
        let (mut lingering, mut folders) = (Vec::new(), ChangedFolders::default());
        for (key, receipt) in session.all_state() {
            let Ok((name, stamp)) = postcard::from_bytes::<(Vec<u8>, Stamp)>(&receipt) else {
                session.set_state(&key, None);
                continue;
            };
            let path = PathBuf::from(OsString::from_vec(name));
            if is_unchanged(&path, stamp).unwrap_or(true) {
                lingering.push((path, stamp));
            } else {
                folders.note(&path);
                session.set_state(&key, None);
            }
        }
        folders.sync().map_err(Failure::new)?;
        let paths: HashSet<_> = lingering.iter().map(|(path, _)| path.clone()).collect();
        self.undeletable.lock().retain(|path, _| paths.contains(path));
        self.delete_after_cut(session, lingering);
        Ok(paths)
    }

    pub fn faults(&self) -> Vec<String> {
        self.undeletable.lock().values().cloned().collect()
    }

    fn delete_after_cut(&self, session: &mut Session, files: Vec<(PathBuf, Stamp)>) {
        if files.is_empty() {
            return;
        }
        let undeletable = self.undeletable.clone();
        session.after_cut(move || {
            for (path, stamp) in files {
                let mut undeletable = undeletable.lock();
                match is_unchanged(&path, stamp)
                    .and_then(|same| if same { fs::remove_file(&path) } else { Ok(()) })
                {
                    Err(error) if error.kind() != ErrorKind::NotFound => {
                        undeletable.insert(path.clone(), cannot("delete", &path, error))
                    }
                    _ => undeletable.remove(&path),
                };
            }
        });
    }
}

fn is_unchanged(path: &Path, stamp: Stamp) -> io::Result<bool> {
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(false),
        metadata => Ok(Stamp::of(&metadata?) == stamp),
    }
}
