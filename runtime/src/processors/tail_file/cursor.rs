//! A place in a log, which can be recognised after the file has been renamed or copied.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How much is compared, both at the file's start and just before the place.
const SAMPLE: u64 = 1024;
/// A FlowFile ends with the first line that takes it past this size.
const FLOWFILE_BYTES: u64 = 1 << 20;

pub struct Log {
    pub path: PathBuf,
    pub file: File,
    pub metadata: Metadata,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cursor {
    pub inode: u64,
    pub offset: u64,
    fingerprint: u64,
    /// When the place was reached.
    pub reached: SystemTime,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        // Opening a pipe would wait for ever.
        let opened = path.metadata().and_then(|metadata| match metadata.is_file() {
            true => File::open(path),
            false => Err(io::Error::other("it is not a regular file")),
        });
        match opened {
            Ok(file) => Ok(Some(Self { path: path.into(), metadata: file.metadata()?, file })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn cursor_at(&self, offset: u64) -> io::Result<Cursor> {
        let length = offset.min(SAMPLE);
        let mut samples = vec![0; 2 * length as usize];
        let (start, end) = samples.split_at_mut(length as usize);
        self.file.read_exact_at(start, 0)?;
        self.file.read_exact_at(end, offset - length)?;
        Ok(Cursor {
            inode: self.metadata.ino(),
            offset,
            fingerprint: xxh3_64(&samples),
            reached: SystemTime::now(),
        })
    }

    /// Whether it has what was read up to the cursor. With nothing read, only the inode can tell.
    pub fn has(&self, cursor: &Cursor) -> io::Result<bool> {
        match self.cursor_at(cursor.offset) {
            Ok(ours) => {
                Ok(ours.fingerprint == cursor.fingerprint
                    && (cursor.offset > 0 || ours.inode == cursor.inode))
            }
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Where the next FlowFile ends: after a whole line or, in a finished file, after the last text.
    pub fn next_end(&self, start: u64, is_finished: bool, stops_at_nul: bool) -> io::Result<u64> {
        let (mut position, mut line_end, mut text_end) = (start, start, start);
        let mut block = vec![0; self.metadata.len().saturating_sub(start).min(64 << 10) as usize];
        while line_end - start < FLOWFILE_BYTES {
            let count = self.file.read_at(&mut block, position)?;
            if count == 0 {
                return Ok(if is_finished { text_end } else { line_end });
            }
            let hole = memchr::memchr(0, &block[..count]).filter(|_| stops_at_nul && !is_finished);
            let read = &block[..hole.unwrap_or(count)];
            let after = |index: usize| position + index as u64 + 1;
            line_end = memchr::memrchr(b'\n', read).map_or(line_end, after);
            text_end = read.iter().rposition(|byte| *byte != 0).map_or(text_end, after);
            if hole.is_some() {
                break;
            }
            position += count as u64;
        }
        Ok(line_end)
    }
}
