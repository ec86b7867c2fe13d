//! Dates stay as written, unless a writer has a format for them. Then it reads them by the reader's format.

use std::fmt::Debug;
use std::sync::Arc;

use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use super::Error;
use super::error::shown;
use super::number::plain_integer;
use super::record::{Kind, Record};

/// One way to spell a moment, which is counted in nanoseconds since 1970.
pub(crate) trait DateFormat: Debug + Send + Sync {
    fn parse(&self, text: &str) -> Option<i128>;
    fn format(&self, nanos: i128) -> String;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateKind {
    Date,
    Time,
    Timestamp,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct DateFormats([Option<Arc<dyn DateFormat>>; 3]);

impl DateFormats {
    pub(crate) fn set(&mut self, kind: DateKind, format: Arc<dyn DateFormat>) {
        self.0[kind as usize] = Some(format);
    }

    fn get(&self, kind: DateKind) -> Option<&dyn DateFormat> {
        self.0[kind as usize].as_deref()
    }
}

const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

pub(super) fn read_moment(formats: Option<&DateFormats>, kind: DateKind, text: &str) -> Option<i128> {
    let since_epoch = |moment: civil::DateTime| moment.duration_since(EPOCH).as_nanos();
    (formats.and_then(|formats| formats.get(kind)?.parse(text)))
        .or_else(|| Some(i128::from(plain_integer(text)?) * 1_000_000))
        .or_else(|| match (kind, text.parse::<Timestamp>()) {
            (DateKind::Time, _) => Some(since_epoch(EPOCH.date().to_datetime(text.parse().ok()?))),
            (_, Ok(moment)) => Some(moment.as_nanosecond()),
            _ => text.parse().ok().map(since_epoch),
        })
}

/// `None` for what is no time of day, or lies beyond the year 9999.
pub(super) fn iso_text(kind: DateKind, nanos: i128) -> Option<String> {
    let (second, fraction) = (nanos.div_euclid(1_000_000_000), nanos.rem_euclid(1_000_000_000));
    let moment = Timestamp::new(second.try_into().ok()?, fraction as i32).ok()?;
    let civil = Offset::UTC.to_datetime(moment);
    match kind {
        DateKind::Date => Some(civil.date().to_string()),
        DateKind::Time => (civil.date() == EPOCH.date()).then(|| civil.time().to_string()),
        DateKind::Timestamp => Some(moment.to_string()),
    }
}

pub(super) struct DateRewriter {
    formats: Arc<DateFormats>,
    out: Record,
}

impl DateRewriter {
    pub(super) fn new(formats: Arc<DateFormats>) -> Self {
        Self { formats, out: Record::default() }
    }

    pub(super) fn apply(&mut self, record: &Record) -> Result<&Record, Error> {
        self.out.copy_from(record);
        for value in (0..record.value_count()).map(|index| record.value(index)) {
            if !matches!(value.kind(), Kind::Text | Kind::Number) {
                continue;
            }
            let text = value.text().trim();
            let read = |kind| record.date_formats.as_ref()?.get(kind)?.parse(text);
            let found = match value.date_kind() {
                Some(kind) if self.formats.get(kind).is_some() => {
                    let nanos = value.moment(kind);
                    let cause = || format!("{} does not fit the reader's {kind:?} Format", shown(text));
                    Some((kind, nanos.ok_or_else(|| Error::at(record.line(), cause()))?))
                }
                _ if record.has_schema => None,
                _ => [DateKind::Timestamp, DateKind::Date, DateKind::Time]
                    .into_iter()
                    .find_map(|kind| Some((kind, read(kind)?))),
            };
            if let Some((kind, nanos)) = found
                && let Some(format) = self.formats.get(kind)
            {
                self.out.replace_text(value.index, &format.format(nanos));
            }
        }
        Ok(&self.out)
    }
}
