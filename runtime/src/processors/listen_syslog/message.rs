//! Reads the header of a syslog message, in the forms of RFC 3164 and RFC 5424.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::FlowFile;

static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xs)^ <(?<priority>[0-9]{1,3})> (?<version>[0-9])?\x20?
        (?: (?<timestamp> [0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}(?:\.[0-9]{1,9})?(?:Z|[+-][0-9]{2}:[0-9]{2})?
                        | [A-Z][a-z]{2}\x20{1,2}[0-9]{1,2}\x20[0-9:]{8} ) | - )
        \x20 (?: - | (?<hostname>[!-~]+) ) \x20 (?<body>.*) $";
    Regex::new(pattern).expect("a valid pattern")
});

/// Sets the message's fields, and says whether it had them.
pub fn describe(text: &str, flowfile: &mut FlowFile) -> bool {
    let Some(fields) = MESSAGE.captures(text.trim_end_matches(['\r', '\n'])) else { return false };
    for name in ["priority", "version", "timestamp", "hostname", "body"] {
        if let Some(field) = fields.name(name) {
            flowfile.set(format!("syslog.{name}"), field.as_str());
        }
    }
    let priority: u16 = fields["priority"].parse().unwrap_or_default();
    flowfile.set("syslog.severity", (priority % 8).to_string());
    flowfile.set("syslog.facility", (priority / 8).to_string());
    flowfile.set("syslog.valid", "true");
    true
}
