//! Makes a moment of the fields that were read, by the rules of Java's "smart" resolver.

use super::calendar::{DAY, Day, NANOS};
use super::format::Clock;
use super::parse::Fields;
use super::pattern::Field;
use super::{DatePattern, Moment, Zone};
use crate::expression::{EvalError, quoted};

impl DatePattern {
    /// Reads leniently, as `toDate` does: what the pattern leaves out is as at 1970-01-01 00:00.
    /// A zone or offset in the text comes before `zone`.
    pub fn parse(&self, text: &str, zone: &Zone) -> Result<Moment, EvalError> {
        let fields = self.read(text, true).ok_or_else(|| self.refusal(text, "does not fit"))?;
        fields.moment(zone).ok_or_else(|| self.refusal(text, "is no real date or time in"))
    }

    /// Reads strictly, as `toInstant` does: widths and letter case must fit, and date and hour be there.
    pub fn parse_exact(&self, text: &str, zone: &Zone) -> Result<Moment, EvalError> {
        let fields = self.read(text, false).ok_or_else(|| self.refusal(text, "does not fit"))?;
        let moment = fields.moment(zone).ok_or_else(|| self.refusal(text, "is no real date or time in"))?;
        fields
            .is_complete()
            .then_some(moment)
            .ok_or_else(|| self.refusal(text, "lacks a full date or an hour in"))
    }

    /// Whether the text fits, its day exists, and its time was not skipped in the zone.
    pub fn accepts(&self, text: &str, zone: Option<&Zone>) -> bool {
        let Some(fields) = self.read(text, true) else { return false };
        if fields.get(Field::Month).and(fields.get(Field::DayOfMonth)).is_none() {
            return true;
        }
        match (fields.written_day(), zone) {
            (Some(day), Some(zone)) if fields.has_hour() => {
                fields.time().is_some_and(|(second, _)| !zone.skips(day.0 * DAY + second))
            }
            (day, _) => day.is_some(),
        }
    }

    fn refusal(&self, text: &str, problem: &str) -> EvalError {
        EvalError::new(format!("{} {problem} the pattern {}", quoted(text), quoted(&self.text)))
    }
}

const DATE_CHECKS: [Field; 10] = [
    Field::Era,
    Field::WeekYear,
    Field::Quarter,
    Field::Month,
    Field::WeekOfYear,
    Field::WeekOfMonth,
    Field::AlignedWeekOfMonth,
    Field::DayOfYear,
    Field::DayOfWeek,
    Field::JulianDay,
];

impl Fields {
    fn moment(&self, zone: &Zone) -> Option<Moment> {
        let (second, nano) = self.time()?;
        let local = match self.full_date() {
            Some(day) => {
                let midnight = day?.0 * DAY;
                let clock = Clock::new(midnight, 0, 0);
                self.agrees(&clock, &DATE_CHECKS).then_some(midnight + second)?
            }
            None => {
                let or_first = |field| self.get(field).unwrap_or(1);
                let year = self.year().unwrap_or(1970);
                Day::new(year, or_first(Field::Month), or_first(Field::DayOfMonth))?.0 * DAY + second % DAY
            }
        };
        let zone = self.zone.as_ref().unwrap_or(zone);
        Some(Moment::new(
            local - self.get(Field::Offset).unwrap_or_else(|| zone.offset_for_local(local)),
            nano,
        ))
    }

    fn agrees(&self, clock: &Clock, fields: &[Field]) -> bool {
        fields.iter().all(|&field| self.get(field).is_none_or(|value| value == clock.get(field)))
    }

    fn is_complete(&self) -> bool {
        self.full_date().is_some() && self.has_hour()
    }

    fn year(&self) -> Option<i64> {
        let before_christ = self.get(Field::Era) == Some(1);
        let of_era = self
            .get(Field::YearOfEra)
            .map(|year| if before_christ { 1i64.saturating_sub(year) } else { year });
        self.get(Field::Year).or(of_era)
    }

    /// Without a year, February 29 exists.
    fn written_day(&self) -> Option<Day> {
        Day::new(self.year().unwrap_or(2000), self.get(Field::Month)?, self.get(Field::DayOfMonth)?)
    }

    /// The outer `None` is for fields that name no single day, the inner one for a day that does not exist.
    fn full_date(&self) -> Option<Option<Day>> {
        if self.get(Field::YearOfEra).is_some_and(|year| year < 1) {
            return Some(None);
        }
        let within = |field, most| {
            self.get(field).map(|value| Some(value - 1).filter(|value| (0..most).contains(value)))
        };
        if let (Some(year), Some(month), Some(day)) =
            (self.year(), self.get(Field::Month), self.get(Field::DayOfMonth))
        {
            return Some(Day::clamped(year, month, day));
        }
        if let (Some(year), Some(days)) = (self.year(), within(Field::DayOfYear, 366)) {
            return Some(Day::new(year, 1, 1).zip(days).map(|(first, days)| Day(first.0 + days)));
        }
        if let Some(day) = self.get(Field::JulianDay) {
            return Some(i32::try_from(day).ok().map(|day| Day(i64::from(day) - 40_587)));
        }
        let (year, weeks, days) =
            (self.get(Field::WeekYear)?, within(Field::WeekOfYear, 53)?, within(Field::DayOfWeek, 7)?);
        let first_sunday = Day::new(year, 1, 1).map(|first| first.saturday().0 - 6);
        Some(first_sunday.zip(weeks).zip(days).map(|((sunday, weeks), days)| Day(sunday + weeks * 7 + days)))
    }

    /// An hour from 1 to 12 counts only together with AM or PM.
    fn has_hour(&self) -> bool {
        let fields = [
            Field::Hour,
            Field::HourFromOne,
            Field::HalfDay,
            Field::DayPeriod,
            Field::MilliOfDay,
            Field::NanoOfDay,
        ];
        fields.into_iter().any(|field| self.get(field).is_some())
    }

    /// The second of the day, which is a whole day for `24:00`, and its nanoseconds.
    fn time(&self) -> Option<(i64, i64)> {
        let up_to = |field, most| match self.get(field) {
            Some(value) => (0..=most).contains(&value).then_some(Some(value)),
            None => Some(None),
        };
        let of_day = up_to(Field::MilliOfDay, DAY * 1000 - 1)?.map(|millis| millis * 1_000_000);
        if let Some(nanos) = up_to(Field::NanoOfDay, DAY * NANOS - 1)?.or(of_day) {
            return Some((nanos / NANOS, nanos % NANOS));
        }
        let of_half = up_to(Field::HourOfHalfDayFromOne, 12)?
            .or(up_to(Field::HourOfHalfDay, 11)?)
            .map(|hour| hour % 12);
        let afternoon = match (self.get(Field::HalfDay), self.get(Field::DayPeriod)) {
            (Some(half), _) => Some(half == 2),
            (_, Some(6)) => Some(of_half >= Some(9)),
            (_, period) => period.map(|period| period >= 3),
        };
        let hour = up_to(Field::Hour, 24)?.or(up_to(Field::HourFromOne, 24)?.map(|hour| hour % 24));
        let hour = hour.or(afternoon.map(|afternoon| of_half.unwrap_or(6) + 12 * i64::from(afternoon)));
        let (minute, second) =
            (up_to(Field::Minute, 59)?.unwrap_or(0), up_to(Field::Second, 59)?.unwrap_or(0));
        let nano = up_to(Field::Nano, NANOS - 1)?.filter(|_| hour.is_some()).unwrap_or(0);
        let second = hour.unwrap_or(0) * 3600 + minute * 60 + second;
        ((second, nano) <= (DAY, 0) && self.agrees(&Clock::new(second, 0, 0), &[Field::HalfDay]))
            .then_some((second, nano))
    }
}
