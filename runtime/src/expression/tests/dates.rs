use super::{gives, refuses};
use crate::expression::{DatePattern, Moment, Zone};

/// Sunday, 29 December 2024, 23:05:09.040 UTC.
const AT: &[(&str, &str)] = &[("t", "1735513509040")];

#[test]
fn formats_every_kind_of_field() {
    for (pattern, zone, expected) in [
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "UTC", "2024-12-29T23:05:09.040Z"),
        ("yy M d D QQQ G", "UTC", "24 12 29 364 Q4 AD"),
        ("YYYY-ww e W", "UTC", "2025-01 1 5"),
        ("EEE EEEE MMM MMMM MMMMM", "UTC", "Sun Sunday Dec December D"),
        ("h 'o''clock' a k K ppH", "Europe/Oslo", "12 o'clock AM 24 0  0"),
        ("z zzzz VV", "America/Denver", "MST Mountain Standard Time America/Denver"),
        ("X Z ZZZZ O", "Asia/Kolkata", "+0530 +0530 GMT+05:30 GMT+5:30"),
        ("HH z", "GMT-3", "20 GMT-03:00"),
    ] {
        let text = DatePattern::compile(pattern)
            .unwrap()
            .format(Moment::from_millis(1735513509040), &Zone::named(zone).unwrap());
        assert_eq!(text, expected, "{pattern}");
    }
    gives(
        AT,
        &[
            ("${t:toInstant()} ${t:toInstant():toMicros()}", "2024-12-29T23:05:09.040Z 1735513509040000"),
            ("${t:multiply(1000):toInstant()}", "+56966-03-26T21:50:40Z"),
            ("${literal('2024-12-29T01:00+02:00'):formatInstant('d HH', 'UTC')}", "28 23"),
        ],
    );
}

#[test]
fn to_date_is_lenient() {
    for (text, pattern, expected) in [
        ("2025-1-5", "yyyy-MM-dd", "2025-01-05T05:00:00Z"),
        ("20250105093000123", "yyyyMMddHHmmssSSS", "2025-01-05T14:30:00.123Z"),
        ("5 JANUARY 25 9:30 pm", "d MMM yy h:mm a", "2025-01-06T02:30:00Z"),
        ("2025-02-30", "yyyy-MM-dd[ HH]", "2025-02-28T05:00:00Z"),
        ("09:30 +0100", "HH:mm Z", "1970-01-01T08:30:00Z"),
        ("2025-07-01 12 PDT", "yyyy-MM-dd HH z", "2025-07-01T19:00:00Z"),
        ("2025-03-09 02:30", "yyyy-MM-dd HH:mm", "2025-03-09T07:30:00Z"),
        ("2025-11-02 01:30", "yyyy-MM-dd HH:mm", "2025-11-02T05:30:00Z"),
    ] {
        gives(
            &[("s", text), ("p", pattern)],
            &[("${s:toDate(${p}, 'America/New_York'):toInstant()}", expected)],
        );
    }
}

#[test]
fn bad_dates_patterns_and_zones_are_named() {
    refuses(
        &[("s", "2025-1-5"), ("day", "Mon 2025-01-05")],
        &[
            ("${s:toDate('dd/MM/yyyy')}", "'2025-1-5' does not fit the pattern 'dd/MM/yyyy'"),
            ("${day:toDate('EEE yyyy-MM-dd')}", "is no real date"),
            ("${s:toInstant('yyyy-MM-dd', 'UTC')}", "does not fit"),
            ("${s:toInstant('yyyy-M-d', 'UTC')}", "lacks a full date or an hour"),
            ("${s:format('yyyy')}", "needs toDate(pattern)"),
            ("${s:format('ddTHH')}", "T means nothing"),
            ("${s:format('HH', 'europe/oslo')}", "is no time zone"),
            ("${s:plusDuration('2 fortnights')}", "is not a whole number followed by"),
        ],
    );
}

#[test]
fn durations_follow_the_calendar() {
    gives(
        &[("eve", "1743249600000"), ("end", "2024-01-31T10:00:00Z")],
        &[
            ("${eve:plusDuration('1 day', 'Europe/Oslo'):toInstant()}", "2025-03-30T11:00:00Z"),
            ("${eve:plusDuration('24 Hours', 'Europe/Oslo'):toInstant()}", "2025-03-30T12:00:00Z"),
            ("${eve:minusDuration('2 weeks', 'UTC'):toInstant()}", "2025-03-15T12:00:00Z"),
            ("${end:plusInstantDuration('1 month')}", "2024-02-29T10:00:00Z"),
            ("${end:minusInstantDuration('1 nanosecond')}", "2024-01-31T09:59:59.999999999Z"),
        ],
    );
    refuses(AT, &[("${t:plusDuration('9000000000000 years')}", "out of range")]);
}

#[test]
fn validity_is_stricter_than_reading() {
    gives(
        &[("leap", "02-29"), ("skipped", "2025-03-30 02:30")],
        &[
            ("${leap:isValidDate('MM-dd')} ${leap:prepend('2025-'):isValidDate('yyyy-MM-dd')}", "true false"),
            ("${skipped:isValidDate('yyyy-MM-dd HH:mm')} ${no:isValidDate('yyyy')}", "true false"),
            ("${skipped:isValidDate('yyyy-MM-dd HH:mm', 'Europe/Oslo')}", "false"),
            ("${literal('5 Jan 2025 10:00 GMT'):isValidInstant()} ${skipped:isValidInstant()}", "true false"),
        ],
    );
}
