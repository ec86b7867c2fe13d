//! Finds where a text is cut, without holding any line in memory.

use std::io::{self, BufRead};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Rules {
    /// `u64::MAX` stands for no limit, here and in `size`.
    pub lines: u64,
    pub size: u64,
    pub header: HeaderRule,
    pub trim: bool,
}

pub enum HeaderRule {
    Lines(u64),
    Marker(Vec<u8>),
}

/// A run of whole lines.
#[derive(Clone, Copy, Default)]
pub struct Piece {
    pub start: u64,
    pub length: u64,
    /// The length without line ends at the end.
    pub trimmed: u64,
    /// Those that are not empty.
    pub lines: u64,
}

#[derive(Clone, Copy)]
struct Line {
    text: u64,
    ending: u64,
}

impl Piece {
    fn add(&mut self, line: Line) {
        if line.text > 0 {
            self.trimmed = self.length + line.text;
            self.lines += 1;
        }
        self.length += line.text + line.ending;
    }
}

pub struct Pieces<'a, R> {
    reader: R,
    rules: &'a Rules,
    pub header: Piece,
    offset: u64,
    /// Read, but not yet part of a piece.
    carried: Option<Line>,
}

impl<'a, R: BufRead> Pieces<'a, R> {
    /// Reads the header. The inner error says why the text cannot be split.
    pub fn open(reader: R, rules: &'a Rules) -> io::Result<Result<Self, String>> {
        let mut pieces = Self { reader, rules, header: Piece::default(), offset: 0, carried: None };
        match &rules.header {
            HeaderRule::Lines(wanted) => {
                for found in 0..*wanted {
                    match pieces.line(&mut Vec::new(), 0)? {
                        Some(line) => pieces.header.add(line),
                        None if found == 0 => break,
                        None => {
                            return Ok(Err(format!(
                                "Header Line Count is {wanted}, but the text ends after line {found}"
                            )));
                        }
                    }
                }
            }
            HeaderRule::Marker(marker) => {
                let mut start = Vec::new();
                while let Some(line) = pieces.line(&mut start, BYTE_ORDER_MARK.len() + marker.len())? {
                    if !start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start).starts_with(marker) {
                        pieces.carried = Some(line);
                        break;
                    }
                    pieces.header.add(line);
                    start.clear();
                }
            }
        }
        pieces.offset = pieces.header.length;
        if pieces.header.length > rules.size {
            return Ok(Err(format!(
                "the header's {} bytes exceed Maximum Fragment Size",
                pieces.header.length
            )));
        }
        Ok(Ok(pieces))
    }

    /// A line ends with LF, CR or both. Its first `keep` bytes are added to `start`.
    fn line(&mut self, start: &mut Vec<u8>, keep: usize) -> io::Result<Option<Line>> {
        let mut text = 0;
        loop {
            let buffer = self.reader.fill_buf()?;
            if buffer.is_empty() {
                return Ok((text > 0).then_some(Line { text, ending: 0 }));
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            if start.len() < keep {
                start.extend_from_slice(&buffer[..length.min(keep - start.len())]);
            }
            text += length as u64;
            let Some(end) = end else {
                self.reader.consume(length);
                continue;
            };
            let is_return = buffer[end] == b'\r';
            self.reader.consume(end + 1);
            let is_pair = is_return && self.reader.fill_buf()?.first() == Some(&b'\n');
            self.reader.consume(usize::from(is_pair));
            return Ok(Some(Line { text, ending: 1 + u64::from(is_pair) }));
        }
    }

    /// The next piece that becomes a split. Its `length` is what the split gets of it.
    pub fn next_piece(&mut self) -> io::Result<Option<Piece>> {
        loop {
            let mut piece = Piece { start: self.offset, ..Piece::default() };
            for _ in 0..self.rules.lines {
                let line = match self.carried.take() {
                    None => self.line(&mut Vec::new(), 0)?,
                    carried => carried,
                };
                let Some(line) = line else { break };
                if piece.length > 0
                    && self.header.length + piece.length + line.text + line.ending > self.rules.size
                {
                    self.carried = Some(line);
                    break;
                }
                piece.add(line);
            }
            if piece.length == 0 {
                return Ok(None);
            }
            self.offset += piece.length;
            if self.rules.trim {
                piece.length = piece.trimmed;
            }
            if piece.length > 0 || self.header.length > 0 {
                return Ok(Some(piece));
            }
        }
    }
}
