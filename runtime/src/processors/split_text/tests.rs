use super::*;
use crate::engine::testing::{Runner, Workshop};

fn split(properties: &[(&str, &str)], text: &str) -> Runner {
    let mut runner = Runner::new(&TYPE, properties);
    runner.enqueue(&[("filename", "rows.csv")], text).run();
    runner
}

#[test]
fn splits_know_their_family() {
    let runner = split(&[(LINES.name, "2"), (HEADER_LINES.name, "1")], "h\na\nb\nc\n");
    let (splits, original) = (runner.output("splits"), &runner.output("original")[0]);
    assert_eq!(runner.texts("splits"), ["h\na\nb", "h\nc"]);
    let names =
        ["fragment.index", "fragment.count", "fragment.size", "text.line.count", "segment.original.filename"];
    assert_eq!(names.map(|name| &splits[0][name]), ["1", "2", "5", "2", "rows.csv"]);
    assert_eq!(names.map(|name| &splits[1][name]), ["2", "2", "3", "1", "rows.csv"]);
    assert_eq!(
        (&original["fragment.identifier"], &original["fragment.count"]),
        (&splits[1]["fragment.identifier"], "2")
    );
    assert_eq!(original.text(), "h\na\nb\nc\n");
}

#[test]
fn follows_the_rules_for_lines_headers_and_sizes() {
    let check = |properties: &[(&str, &str)], text, expected: &[&str]| {
        let runner = split(properties, text);
        assert_eq!(runner.texts("splits"), expected, "{text:?}");
        assert_eq!(runner.output("original")[0]["fragment.count"], expected.len().to_string());
    };
    let (one, header) = ((LINES.name, "1"), (HEADER_LINES.name, "1"));
    check(&[one], "a\r\nb\rc\n\n\nd", &["a", "b", "c", "d"]);
    check(&[one, (TRIM.name, "false")], "a\r\n\nb", &["a\r\n", "\n", "b"]);
    check(&[(LINES.name, "3")], "a\n\nb\nc\n\n", &["a\n\nb", "c"]);
    check(&[one], "", &[]);
    check(&[one, header], "", &[]);
    check(&[one, header], "h\r\n", &["h"]);
    check(&[one, header], "h\na\n\n", &["h\na", "h"]);
    check(&[one, (MARKER.name, "#")], "\u{feff}#1\n#2\na\n#b", &["\u{feff}#1\n#2\na", "\u{feff}#1\n#2\n#b"]);
    check(
        &[(LINES.name, "0"), (SIZE.name, "6 B"), header],
        "h\na\nb\nlonger\nc\n",
        &["h\na\nb", "h\nlonger", "h\nc"],
    );
}

#[test]
fn lines_may_be_longer_than_any_buffer() {
    // The first line's CR and LF fall into different reads.
    let (first, second) = ("x".repeat(INLINE_LIMIT - 3), "y".repeat(3 * INLINE_LIMIT));
    let text = format!("h\n{first}\r\n{second}\r\nz");
    let splits = split(&[(LINES.name, "1")], &text).texts("splits");
    assert!(splits == ["h", &first, &second, "z"]);
    let splits = split(&[(LINES.name, "1"), (HEADER_LINES.name, "1")], &text).texts("splits");
    assert!(splits == [&first, &second, "z"].map(|line| format!("h\n{line}")));
}

#[test]
fn a_session_too_large_for_memory_keeps_its_order() {
    let rows: String = (0..=40_000).map(|row| format!("{row}\n")).collect();
    let splits = split(&[(LINES.name, "1"), (HEADER_LINES.name, "1")], &rows).texts("splits");
    assert!(splits.into_iter().eq((1..=40_000).map(|row| format!("0\n{row}"))));
}

#[test]
fn a_bad_header_fails_the_input() {
    for (property, cause) in
        [((SIZE.name, "1 KB"), "ends after line 2"), ((SIZE.name, "2 B"), "Maximum Fragment Size")]
    {
        let text = if property.1 == "2 B" { "a\nb\nc\nd" } else { "a\nb" };
        let runner = split(&[(LINES.name, "1"), (HEADER_LINES.name, "3"), property], text);
        assert!(runner.output("failure")[0]["error.message"].contains(cause));
        assert!(runner.output("splits").is_empty());
    }
    assert!(Workshop::new().problems(&TYPE, &[(LINES.name, "0")]).starts_with(SIZE.name));
}
