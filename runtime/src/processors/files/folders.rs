use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::cannot;

/// Folders whose entries have changed, so that each is synced once for a whole batch.
#[derive(Default)]
pub struct ChangedFolders(BTreeSet<PathBuf>);

impl ChangedFolders {
    /// The file or folder was made, renamed or deleted.
    pub fn note(&mut self, entry: &Path) {
        if let Some(folder) = entry.parent().filter(|folder| !self.0.contains(*folder)) {
            self.0.insert(folder.into());
        }
    }

    /// Makes the folder and those above it, unless they exist.
    pub fn create(&mut self, folder: &Path) -> Result<(), String> {
        folder.ancestors().take_while(|level| !level.exists()).for_each(|missing| self.note(missing));
        fs::create_dir_all(folder).map_err(|error| cannot("create the folder", folder, error))
    }

    pub fn sync(self) -> Result<(), String> {
        use ErrorKind::{InvalidInput, NotADirectory, NotFound, PermissionDenied, Unsupported};
        for folder in self.0 {
            match File::open(&folder).and_then(|opened| opened.sync_all()) {
                // A drop box may be written but not opened, and some network file systems sync no folders.
                Err(error)
                    if ![NotFound, NotADirectory, PermissionDenied, InvalidInput, Unsupported]
                        .contains(&error.kind()) =>
                {
                    return Err(cannot("sync the folder", &folder, error));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
