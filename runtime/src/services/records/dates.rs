//! Date Format, Time Format and Timestamp Format, which are Java patterns.

use std::sync::Arc;

use super::Draft;
use crate::engine::Property;
use crate::expression::{DatePattern, Moment, Zone};
use crate::records::{DateFormat, DateFormats, DateKind};

pub(super) const DATE: Property = Property::new(
    "Date Format",
    "How dates are spelled, such as dd.MM.yyyy. They pass through as written unless the writer has a format.",
);
pub(super) const TIME: Property =
    Property::new("Time Format", "Like Date Format, for times of day, such as HH:mm:ss.");
pub(super) const TIMESTAMP: Property = Property::new(
    "Timestamp Format",
    "Like Date Format, for a date with a time, such as yyyy-MM-dd HH:mm:ss. Without an offset it is in UTC.",
);

const NANOS: i128 = 1_000_000_000;

/// UTC skips no hour, so a time without an offset comes out as it went in, on any machine.
impl DateFormat for DatePattern {
    fn parse(&self, text: &str) -> Option<i128> {
        let moment = self.accepts(text, None).then(|| DatePattern::parse(self, text, Zone::utc()))?;
        moment.ok().map(Moment::nanos)
    }

    fn format(&self, nanos: i128) -> String {
        let moment = Moment::new(nanos.div_euclid(NANOS) as i64, nanos.rem_euclid(NANOS) as i64);
        DatePattern::format(self, moment, Zone::utc())
    }
}

impl<O> Draft<'_, '_, O> {
    pub(super) fn date_formats(&mut self) {
        let mut formats: Option<DateFormats> = None;
        for (kind, property) in
            [(DateKind::Date, DATE), (DateKind::Time, TIME), (DateKind::Timestamp, TIMESTAMP)]
        {
            if let Ok(Some(pattern)) = self.setup.optional(&property, DatePattern::compile) {
                formats.get_or_insert_default().set(kind, Arc::new(pattern));
            }
        }
        self.settings.dates = formats.map(Arc::new);
    }
}
