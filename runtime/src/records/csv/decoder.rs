//! Turns the rows below the header into records.

use std::io::Read;
use std::sync::Arc;

use super::header::{self, Header, SEPARATORS};
use super::rows::{Cell, Row, Splitter};
use super::{CsvReadOptions, RaggedRows, is_padded};
use crate::records::Error;
use crate::records::error::shown;
use crate::records::names::{Names, alike};
use crate::records::reader::Decode;
use crate::records::record::{Kind, Record, Span};
use crate::records::text_input::{TextInput, line_breaks};

pub(in crate::records) struct CsvDecoder<R> {
    input: TextInput<R>,
    /// `None` for a file without rows.
    table: Option<Table>,
}

impl<R: Read> CsvDecoder<R> {
    pub(in crate::records) fn open(
        content: R,
        options: &CsvReadOptions,
        schema: Option<&Arc<Names>>,
    ) -> Result<Self, Error> {
        let mut input = TextInput::new(content, options.charset);
        let table = header::read(&mut input, options, schema)?.map(|(splitter, header)| Table {
            splitter,
            header,
            options: options.clone(),
            width: None,
        });
        Ok(Self { input, table })
    }
}

impl<R: Read> Decode for CsvDecoder<R> {
    fn header(&self) -> Option<&Arc<Names>> {
        self.table.as_ref().map(|table| &table.header.names)
    }

    fn line_naming(&self, name: &str) -> Option<u64> {
        let separator = &self.table.as_ref()?.splitter.separator;
        let has_name = |line: &&str| {
            let mut cells =
                line.split(separator.as_str()).flat_map(|part| part.split([',', ';', '\t', '|', '"']));
            cells.any(|cell| alike(cell, name))
        };
        let text = self.input.rest();
        let found = text.split(['\r', '\n']).take(100).find(has_name)?;
        Some(self.input.line + line_breaks(&text[..text.find(found)?]))
    }

    fn read(&mut self, record: &mut Record) -> Result<bool, Error> {
        let Some(table) = &mut self.table else { return Ok(false) };
        while let Some(row) = table.splitter.peek(&mut self.input)? {
            let (text, line) = (&self.input.rest()[..row.length], self.input.line);
            let is_data = !table.splitter.is_blank(text) && !table.repeats_header(text);
            if is_data {
                table.check_shape(text, line).map_err(|cause| Error::at(line, cause))?;
                record.restart(line);
                table.fill(record, text, row);
            }
            row.consume(&mut self.input);
            if is_data {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

struct Table {
    splitter: Splitter,
    header: Header,
    options: CsvReadOptions,
    /// The cells in the first row of data. It differs from the header when only one of them has a
    /// trailing separator.
    width: Option<usize>,
}

impl Table {
    /// Files that were joined end to end have their header more than once.
    #[inline]
    fn repeats_header(&self, text: &str) -> bool {
        let Header { names, named, .. } = &self.header;
        // Most rows give themselves away by their first character.
        if named.first() == Some(&true)
            && let (Some(ours @ b'!'..=b'~'), Some(theirs @ b'!'..=b'~')) = (
                text.as_bytes().get(self.splitter.cells[0].range.start),
                names.iter().next().and_then(|name| name.bytes().next()),
            )
            && !ours.eq_ignore_ascii_case(&theirs)
        {
            return false;
        }
        let cells = self.splitter.cells.iter().zip(named).filter(|(_, named)| **named);
        let values = cells.map(|(cell, _)| text[cell.range.clone()].trim_start_matches('\u{feff}'));
        names.len() > 1
            && self.splitter.cells.len() == named.len()
            && values.zip(names.iter()).all(|(value, name)| value.len() >= name.len() && alike(value, name))
    }

    fn check_shape(&mut self, text: &str, line: u64) -> Result<(), String> {
        let Header { names, named, separator_unknown, .. } = &self.header;
        let cells = &self.splitter.cells;
        let value = |cell: &Cell| text[cell.range.clone()].trim();
        if *separator_unknown
            && let Some(found) = SEPARATORS.iter().find(|&s| !cells[0].quoted && text.contains(s))
        {
            return Err(format!(
                "the row has a {found:?}, but the first row has no separator; {}set the reader's Value Separator",
                self.title_hint(line)
            ));
        }
        let expected = self.width.unwrap_or(named.len());
        if cells.len() == expected && names.len() == expected && named.len() == expected {
            self.width = Some(expected);
            return Ok(());
        }
        let nameless =
            |&(column, cell): &(usize, &Cell)| named.get(column) != Some(&true) && !value(cell).is_empty();
        if self.options.ragged_rows != RaggedRows::PadAndCut
            && let Some((column, cell)) = cells.iter().enumerate().find(nameless)
        {
            return Err(format!(
                "{} is in column {}, which has no name in {}; {}quote values that hold a {:?}, \
                 or set the reader's Ragged Rows to pad-and-cut to drop such values",
                shown(value(cell)),
                column + 1,
                self.source_of_names(),
                self.title_hint(line),
                self.splitter.separator
            ));
        }
        let fits = match self.width {
            Some(width) => cells.len() == width,
            None => !named.iter().skip(cells.len()).any(|&named| named),
        };
        if !fits && self.options.ragged_rows == RaggedRows::Fail {
            return Err(format!(
                "the row has {} of the {expected} values expected from {}; {}check the reader's \
                 Value Separator, or set its Ragged Rows to pad",
                cells.len(),
                self.source_of_names(),
                self.title_hint(line)
            ));
        }
        self.width.get_or_insert(cells.len());
        Ok(())
    }

    fn source_of_names(&self) -> String {
        self.header.line.map_or("Schema Text".to_owned(), |line| format!("the header on line {line}"))
    }

    /// A title shows itself as a misfit near the top: the real header, or another line of the title.
    fn title_hint(&self, line: u64) -> String {
        match self.header.line {
            Some(header) if line <= header + 10 => {
                format!(
                    "if the header is really this line, set the reader's Skip Top Rows to {}; otherwise ",
                    line - 1
                )
            }
            _ => String::new(),
        }
    }

    fn fill(&self, record: &mut Record, text: &str, row: Row) {
        let Header { names, named, .. } = &self.header;
        let cells = &self.splitter.cells;
        let mut verbatim = row.tidy && cells.len() == names.len() && named.len() == names.len();
        record.header.get_or_insert_with(|| Arc::clone(names));
        record.text.push_str(text);
        let root = record.open(Kind::Record, Span::default());
        for (cell, _) in cells.iter().zip(named).filter(|(_, named)| **named) {
            let mut range = cell.range.clone();
            if let [b'!'..=b'~', .., b'!'..=b'~'] = text.as_bytes()[range.clone()]
                && !cell.escaped
                && self.options.null.is_none()
            {
                record.push(Kind::Text, Span::default(), range.into());
                continue;
            }
            let mut value = &text[range.clone()];
            if is_padded(value) {
                verbatim = false;
                if self.options.trim && !cell.quoted {
                    range.start = range.end - value.trim_start().len();
                    value = value.trim();
                    range.end = range.start + value.len();
                }
            }
            let is_null = match &self.options.null {
                Some(null) => !cell.quoted && value == null,
                None => value.is_empty(),
            };
            if is_null {
                verbatim &= value.is_empty();
                record.push(Kind::Null, Span::default(), Span::default());
            } else if cell.escaped {
                let start = record.text.len();
                self.splitter.unescape(text, &Cell { range, ..*cell }, &mut record.text);
                record.push(Kind::Text, Span::default(), record.since(start));
            } else {
                record.push(Kind::Text, Span::default(), range.into());
            }
        }
        while record.value_count() <= names.len() {
            record.push(Kind::Null, Span::default(), Span::default());
        }
        record.close(root);
        if verbatim && let &[separator] = self.splitter.separator.as_bytes() {
            record.spelled_with = self.splitter.quote.map(|quote| (separator, quote));
        }
    }
}
