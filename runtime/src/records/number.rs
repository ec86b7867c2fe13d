//! Numbers as text. Nothing here goes through floating point, so no digit is lost.

/// Whether the text is a number in JSON's grammar: no `+`, no leading zero, digits around a point.
pub(super) fn is_number(text: &str) -> bool {
    fn after_digits(text: &str) -> Option<&str> {
        let count = text.bytes().take_while(u8::is_ascii_digit).count();
        (count > 0).then(|| &text[count..])
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    unsigned
        .strip_prefix('0')
        .or_else(|| after_digits(unsigned))
        .and_then(|rest| rest.strip_prefix('.').map_or(Some(rest), after_digits))
        .and_then(|rest| match rest.strip_prefix(['e', 'E']) {
            Some(exponent) => after_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent)),
            None => Some(rest),
        })
        .is_some_and(str::is_empty)
}

/// The integer that prints as exactly this text: `34` and `-7`, but not `007`, `+1`, `-0` or `1.0`.
pub(super) fn plain_integer(text: &str) -> Option<i64> {
    match text.as_bytes() {
        [b'0'] => Some(0),
        [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => text.parse().ok(),
        _ => None,
    }
}

/// An integer as people write it: also `007`, `+1` and `1.0`.
pub(super) fn whole_number(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// Appends `+1.50`, `.5`, `5.` or `007` in JSON's grammar. If it is no number, what is appended is junk.
pub(super) fn push_decimal(text: &str, out: &mut String) -> bool {
    let start = out.len();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.strip_prefix('.').unwrap_or(unsigned).starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    if text.starts_with('-') {
        out.push('-');
    }
    let significant = unsigned.trim_start_matches('0');
    if !significant.starts_with(|c: char| c.is_ascii_digit()) {
        out.push('0');
    }
    out.push_str(significant.strip_suffix('.').unwrap_or(significant));
    is_number(&out[start..])
}
