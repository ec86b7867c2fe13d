//! Reading records, whatever their format.

use std::io::{self, Read};
use std::sync::Arc;

use super::conform::Conformer;
use super::csv::CsvDecoder;
use super::json::JsonDecoder;
use super::names::Names;
use super::number::is_number;
use super::record::{Kind, Record};
use super::{
    CsvReadOptions, DateFormats, Error, JsonReadOptions, MAX_COLUMNS, MAX_RECORD_BYTES, Schema, WriterConfig,
};

/// The reading half of a format.
pub(super) trait Decode {
    /// The fields of every record, where the format states them first.
    fn header(&self) -> Option<&Arc<Names>>;
    /// Overwrites `record`, which is the same one on every call, with the next. False at the end.
    fn read(&mut self, record: &mut Record) -> Result<bool, Error>;
    /// Before any record is read: a line near the top that could be the real header, as it has this name.
    fn line_naming(&self, _name: &str) -> Option<u64> {
        None
    }
}

#[derive(Clone, Debug)]
pub(crate) enum ReaderFormat {
    Csv(CsvReadOptions),
    Json(JsonReadOptions),
}

#[derive(Clone, Debug)]
pub(crate) struct ReaderConfig {
    pub(crate) format: ReaderFormat,
    pub(crate) schema: Option<Arc<Schema>>,
    pub(crate) dates: Option<Arc<DateFormats>>,
}

impl ReaderConfig {
    pub(crate) fn open<'a>(&self, content: impl Read + 'a) -> Result<Reader<'a>, Error> {
        let decoder: Box<dyn Decode> = match &self.format {
            ReaderFormat::Csv(options) => Box::new(CsvDecoder::open(
                content,
                options,
                self.schema.as_ref().map(|schema| &schema.names),
            )?),
            ReaderFormat::Json(options) => Box::new(JsonDecoder::new(content, options)),
        };
        let mut record = Record::default();
        record.date_formats.clone_from(&self.dates);
        Ok(Reader {
            names: self.schema.as_ref().map(|schema| &schema.names).or(decoder.header()).cloned(),
            decoder,
            record,
            kinds: Vec::new(),
            conformer: self.schema.clone().map(Conformer::new),
        })
    }

    /// Opens content whose records will go to `writer`. It is read twice if the writer needs what only
    /// all records together can tell: the columns of JSON, or which columns of CSV hold numbers.
    pub(crate) fn open_for<'a, R: Read + 'a>(
        &self,
        writer: &WriterConfig,
        mut content: impl FnMut() -> io::Result<R>,
    ) -> Result<Reader<'a>, Error> {
        let mut reader = self.open(content()?)?;
        let untyped = matches!(&self.format, ReaderFormat::Csv(options) if options.infer_types);
        if writer.needs_names() && reader.names.is_none() {
            let names = Some(Arc::new(reader.survey_names()?));
            reader = Reader { names, ..self.open(content()?)? };
        } else if writer.needs_kinds() && untyped && self.schema.is_none() {
            let kinds = reader.survey_kinds()?;
            reader = Reader { kinds, ..self.open(content()?)? };
        }
        Ok(reader)
    }
}

pub(crate) struct Reader<'a> {
    decoder: Box<dyn Decode + 'a>,
    record: Record,
    names: Option<Arc<Names>>,
    kinds: Vec<Kind>,
    conformer: Option<Conformer>,
}

impl Reader<'_> {
    /// Every field that a record may have, if that is known before reading them.
    pub(crate) fn names(&self) -> Option<&Arc<Names>> {
        self.names.as_ref()
    }

    pub(super) fn line_naming(&self, name: &str) -> Option<u64> {
        self.decoder.line_naming(name)
    }

    pub(crate) fn next_record(&mut self) -> Result<Option<&Record>, Error> {
        if !self.decoder.read(&mut self.record)? {
            return Ok(None);
        }
        self.record.set_kinds(&self.kinds);
        match &mut self.conformer {
            Some(conformer) => conformer.apply(&self.record).map(Some),
            None => Ok(Some(&self.record)),
        }
    }

    fn survey_names(&mut self) -> Result<Names, Error> {
        let mut names = Names::default();
        let mut bytes = 0;
        while let Some(record) = self.next_record()? {
            for field in record.root().children() {
                if names.insert(field.name()) {
                    bytes += field.name().len();
                }
                if names.len() > MAX_COLUMNS || bytes > MAX_RECORD_BYTES {
                    let cause = format!(
                        "the records have more different fields than a header can hold ({MAX_COLUMNS}); \
                         choose the columns with the writer's Schema Text"
                    );
                    return Err(Error::at(record.line(), cause));
                }
            }
        }
        Ok(names)
    }

    /// A column is a number or a boolean only if all its values are, so `01220` keeps `94107` text too.
    fn survey_kinds(&mut self) -> Result<Vec<Kind>, Error> {
        let mut kinds = vec![Kind::Null; self.names.as_ref().map_or(0, |names| names.len())];
        while kinds.iter().any(|&kind| kind != Kind::Text)
            && let Some(record) = self.next_record()?
        {
            for (column, value) in kinds.iter_mut().zip(record.root().children()) {
                *column = match (*column, value.text()) {
                    _ if value.kind().is_null() => continue,
                    (Kind::Null | Kind::Boolean, "true" | "false") => Kind::Boolean,
                    (Kind::Null | Kind::Number, text) if is_number(text) => Kind::Number,
                    _ => Kind::Text,
                };
            }
        }
        Ok(kinds)
    }
}
