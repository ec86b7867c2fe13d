//! Avro's decimals: a big-endian two's complement integer, and a scale.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

/// Longer than any decimal that a layout accepts.
const LONGEST: usize = 2048;

pub(super) fn to_text(bytes: &[u8], scale: usize) -> Option<String> {
    (bytes.len() <= LONGEST)
        .then(|| BigDecimal::new(BigInt::from_signed_bytes_be(bytes), scale as i64).to_plain_string())
}

fn parse(text: &str) -> Option<BigDecimal> {
    let number: BigDecimal = (text.len() <= LONGEST).then(|| text.parse().ok())??;
    (number.fractional_digit_count().unsigned_abs() <= LONGEST as u64).then_some(number)
}

/// `None` unless the number fits without rounding.
pub(super) fn to_bytes(text: &str, precision: usize, scale: usize, size: Option<usize>) -> Option<Vec<u8>> {
    let number = parse(text)?;
    let scaled = number.with_scale(scale as i64);
    if scaled != number || scaled.digits() > precision as u64 {
        return None;
    }
    let bytes = scaled.into_bigint_and_exponent().0.to_signed_bytes_be();
    let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { 0xff } else { 0 };
    Some([vec![sign; size.unwrap_or(bytes.len()).checked_sub(bytes.len())?], bytes].concat())
}

/// Whether a float that prints as `printed` has kept every digit of `written`.
pub(super) fn is_same(written: &str, printed: &str) -> bool {
    written == printed || parse(written).is_some_and(|number| Some(number) == parse(printed))
}
