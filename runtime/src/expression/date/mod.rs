//! Java's date patterns (`DateTimeFormatter`, in US English), on `jiff`'s time zones.

mod calendar;
mod format;
mod parse;
mod pattern;
mod resolve;
mod zone;

use std::sync::LazyLock;

pub use self::calendar::Moment;
pub(super) use self::calendar::Period;
pub use self::pattern::DatePattern;
pub use self::zone::Zone;
use super::{EvalError, quoted};

fn built_in(pattern: &str) -> DatePattern {
    DatePattern::compile(pattern).expect("the built-in patterns are valid")
}

static JAVA_DATE: LazyLock<DatePattern> = LazyLock::new(|| built_in("EEE MMM dd HH:mm:ss zzz y"));
static SLASHED: LazyLock<DatePattern> = LazyLock::new(|| built_in("yyyy/MM/dd HH:mm:ss[.SSS]"));
static ISO_SECONDS: LazyLock<DatePattern> = LazyLock::new(|| built_in("uuuu-MM-dd'T'HH:mm:ss"));
static ISO: LazyLock<[DatePattern; 2]> = LazyLock::new(|| {
    let fractions: String = (1..=9).rev().map(|digits| format!("[.{}]", "S".repeat(digits))).collect();
    ["XXXXX", "X"].map(|offset| built_in(&format!("uuuu-MM-dd'T'HH:mm[:ss{fractions}]{offset}")))
});
static RFC_1123: LazyLock<[DatePattern; 2]> =
    LazyLock::new(|| ["'GMT'", "Z"].map(|zone| built_in(&format!("[EEE, ]d MMM uuuu HH:mm[:ss] {zone}"))));

impl Moment {
    /// As Java prints a `Date`, in the system's zone.
    pub(super) fn to_date_text(self) -> String {
        JAVA_DATE.format(self, Zone::system())
    }

    /// As Java prints an `Instant`: in UTC, with the fraction in groups of three digits.
    pub(super) fn to_instant_text(self) -> String {
        let fraction = format!(".{:09}", self.nanosecond());
        let length = match fraction.trim_end_matches('0').len() - 1 {
            0 => 0,
            digits => 1 + digits.next_multiple_of(3),
        };
        format!("{}{}Z", ISO_SECONDS.format(self, Zone::utc()), &fraction[..length])
    }

    /// The two spellings that NiFi takes for a date without being told a pattern.
    pub(super) fn from_date_text(text: &str) -> Result<Self, EvalError> {
        let zone = Zone::system();
        let unreadable =
            |_| EvalError::new(format!("{} needs toDate(pattern) to be read as a date", quoted(text)));
        SLASHED.parse_exact(text, zone).or_else(|_| JAVA_DATE.parse(text, zone)).map_err(unreadable)
    }

    /// ISO 8601 with an offset, or RFC 1123. A leap second is read as the second before it.
    pub(super) fn from_instant_text(text: &str) -> Option<Self> {
        let text = text.to_ascii_uppercase().replace("T23:59:60", "T23:59:59");
        let iso = ISO.iter().find_map(|pattern| pattern.parse_exact(&text, Zone::utc()).ok());
        iso.or_else(|| RFC_1123.iter().find_map(|pattern| pattern.parse(&text, Zone::utc()).ok()))
    }
}
