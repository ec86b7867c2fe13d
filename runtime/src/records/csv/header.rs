//! The top of a CSV file: which separator it uses and what its columns are called.

use std::io::Read;
use std::sync::Arc;

use super::CsvReadOptions;
use super::rows::{Row, Splitter};
use crate::records::Error;
use crate::records::error::shown;
use crate::records::names::Names;
use crate::records::text_input::TextInput;

pub(super) const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];

pub(super) struct Header {
    pub(super) names: Arc<Names>,
    /// For each cell of a row, whether it has a name. Spreadsheets save empty columns without one.
    pub(super) named: Vec<bool>,
    /// `None` if the names are a schema's.
    pub(super) line: Option<u64>,
    /// There is one column, and nothing says what the separator would be.
    pub(super) separator_unknown: bool,
}

/// Leaves the input at the first row of data. There is no header in a file without rows.
pub(super) fn read<R: Read>(
    input: &mut TextInput<R>,
    options: &CsvReadOptions,
    schema: Option<&Arc<Names>>,
) -> Result<Option<(Splitter, Header)>, Error> {
    for _ in 0..options.skip_lines {
        input.skip_line()?;
        if input.is_complete() && input.rest().is_empty() {
            let cause = format!("the file ends within the {} lines of Skip Top Rows", options.skip_lines);
            return Err(Error::Data(cause));
        }
    }
    let announced = announced_separator(input)?;
    let separator = options.separator.as_deref().or(announced);
    let (splitter, row) = loop {
        let mut splitter = match separator {
            Some(separator) => Splitter::new(separator, options),
            None => widest_split(input, options)?,
        };
        match splitter.peek(input)? {
            None => return Ok(None),
            Some(row) if splitter.is_blank(input.rest()) => row.consume(input),
            Some(row) => break (splitter, row),
        }
    };
    let (names, named, line) = match schema {
        Some(names) if !options.has_header || options.ignore_header_names => {
            (Arc::clone(names), vec![true; names.len()], None)
        }
        _ => {
            let (names, named) = column_names(&splitter, input.rest(), row, options)
                .map_err(|cause| Error::at(input.line, cause))?;
            (Arc::new(names), named, Some(input.line))
        }
    };
    if schema.is_none() || options.has_header {
        row.consume(input);
    }
    let separator_unknown = separator.is_none() && splitter.cells.len() == 1;
    Ok(Some((splitter, Header { names, named, line, separator_unknown })))
}

/// Consumes a first line such as `sep=;`, which spreadsheets understand and some programs write.
fn announced_separator<R: Read>(input: &mut TextInput<R>) -> Result<Option<&'static str>, Error> {
    input.ensure(1)?;
    let announced = input.rest().strip_prefix("sep=").and_then(|rest| {
        let fills_line =
            |separator: &&str| rest.strip_prefix(separator).is_some_and(|end| end.starts_with(['\r', '\n']));
        SEPARATORS.into_iter().find(fills_line)
    });
    if announced.is_some() {
        input.skip_line()?;
    }
    Ok(announced)
}

fn widest_split<R: Read>(input: &mut TextInput<R>, options: &CsvReadOptions) -> Result<Splitter, Error> {
    let mut widths = Vec::new();
    for separator in SEPARATORS {
        let mut splitter = Splitter::new(separator, options);
        match splitter.peek(input) {
            Ok(_) => widths.push((splitter.cells.len(), separator)),
            // Quotes make no sense with the wrong separator. If they do with none, the caller meets the error.
            Err(Error::Data(_)) => {}
            Err(error) => return Err(error),
        }
    }
    widths.sort_by_key(|&(width, _)| std::cmp::Reverse(width));
    match widths[..] {
        [(width @ 2.., first), (same, second), ..] if width == same => {
            let cause =
                format!("the separator could be {first:?} or {second:?}; set the reader's Value Separator");
            Err(Error::at(input.line, cause))
        }
        [(2.., separator), ..] => Ok(Splitter::new(separator, options)),
        _ => Ok(Splitter::new(SEPARATORS[0], options)),
    }
}

fn column_names(
    splitter: &Splitter,
    text: &str,
    row: Row,
    options: &CsvReadOptions,
) -> Result<(Names, Vec<bool>), String> {
    if text[..row.length].contains('\0') {
        return Err("the header has NUL characters; if this is text, set the reader's Character Set, \
                    perhaps to UTF-16LE"
            .to_owned());
    }
    let unescaped = splitter.cells.iter().map(|cell| {
        let mut name = String::new();
        splitter.unescape(text, cell, &mut name);
        name.trim().to_owned()
    });
    let written: Vec<String> = unescaped.collect();
    let mut named: Vec<bool> = written.iter().map(|name| !name.is_empty()).collect();
    // Data frames save their row labels in a first column without a name.
    named[0] |= named[1..].iter().all(|&named| named);

    let mut taken: foldhash::HashSet<String> = written.iter().cloned().collect();
    let mut next_number = foldhash::HashMap::default();
    let mut names = Names::default();
    for (name, _) in written.iter().zip(&named).filter(|(_, named)| **named) {
        if names.insert(name) {
            continue;
        }
        let mut numbered = String::new();
        let number = next_number.entry(name).or_insert(1);
        while numbered.is_empty() || !taken.insert(numbered.clone()) {
            *number += 1;
            numbered = format!("{name}_{number}");
        }
        if !options.allow_duplicate_names {
            return Err(format!(
                "the header has two columns called {}; rename one, or set the reader's \
                 Allow Duplicate Header Names to true to read the second as {}",
                shown(name),
                shown(&numbered)
            ));
        }
        names.insert(&numbered);
    }
    Ok((names, named))
}
