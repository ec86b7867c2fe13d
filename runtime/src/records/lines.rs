//! Plain text, a line at a time.

use std::io::Read;

use super::text_input::TextInput;
use super::{Charset, Error};

pub(crate) struct Line<'a> {
    /// With its LF, CRLF or CR, if it has one.
    pub(crate) text: &'a str,
    pub(crate) is_first: bool,
    pub(crate) is_last: bool,
}

pub(crate) struct Lines<R> {
    input: TextInput<R>,
    /// The length of the line that was handed out last.
    lent: usize,
}

impl<R: Read> Lines<R> {
    pub(crate) fn new(bytes: R, charset: Charset) -> Self {
        Self { input: TextInput::new(bytes, charset), lent: 0 }
    }

    /// A line longer than `limit` bytes is an error, which names `property` as the way to allow it.
    pub(crate) fn next_line(&mut self, limit: usize, property: &str) -> Result<Option<Line<'_>>, Error> {
        self.input.line += u64::from(self.lent > 0);
        self.input.consume(std::mem::take(&mut self.lent));
        loop {
            let rest = self.input.rest().as_bytes();
            let length = memchr::memchr2(b'\n', b'\r', rest)
                .map_or(rest.len(), |at| at + if rest[at..].starts_with(b"\r\n") { 2 } else { 1 });
            if length > limit {
                return Err(Error::at(self.input.line, format!("it is longer than {property}")));
            }
            // Only what follows a line shows that it is whole, and not the last.
            let is_last = length == rest.len();
            if !is_last || self.input.is_complete() {
                self.lent = length;
                let (text, is_first) = (&self.input.rest()[..length], self.input.line == 1);
                return Ok((length > 0).then_some(Line { text, is_first, is_last }));
            }
            self.input.fill()?;
        }
    }

    /// All the text. Check the size first.
    pub(crate) fn whole(&mut self) -> Result<&str, Error> {
        self.input.ensure(usize::MAX)?;
        Ok(self.input.rest())
    }
}
