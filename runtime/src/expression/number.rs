//! Which text NiFi takes for a number, and how Java prints one.

use super::{EvalError, quoted};

#[derive(Clone, Copy)]
pub(super) enum Number {
    Whole(i64),
    Decimal(f64),
}

impl Number {
    pub(super) fn parse(text: &str) -> Result<Option<Self>, EvalError> {
        if let Ok(whole) = text.parse() {
            return Ok(Some(Self::Whole(whole)));
        }
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let hexadecimal = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"));
        let (digits, radix) = hexadecimal.map_or((unsigned, 10), |digits| (digits, 16));
        if is_digits(digits, radix) {
            let magnitude = i128::from_str_radix(digits, radix).ok();
            let whole = magnitude
                .and_then(|magnitude| i64::try_from(if negative { -magnitude } else { magnitude }).ok());
            let too_large = || EvalError::new(format!("{} does not fit in a 64-bit number", quoted(text)));
            return whole.map(|whole| Some(Self::Whole(whole))).ok_or_else(too_large);
        }
        let magnitude =
            if hexadecimal.is_some() { hexadecimal_fraction(digits) } else { decimal_fraction(digits) };
        Ok(magnitude.map(|magnitude| Self::Decimal(if negative { -magnitude } else { magnitude })))
    }

    /// Drops the fraction, and saturates as Java does.
    pub(super) fn whole(self) -> i64 {
        match self {
            Self::Whole(whole) => whole,
            Self::Decimal(decimal) => decimal as i64,
        }
    }

    pub(super) fn decimal(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Decimal(decimal) => decimal,
        }
    }
}

pub(super) fn is_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|character| character.is_digit(radix))
}

/// A digit must follow the point, so neither `5.` nor `1e3` is a number.
fn decimal_fraction(text: &str) -> Option<f64> {
    let accepted = match text.split_once('.') {
        Some((_, fraction)) => {
            !text.starts_with(['+', '-']) && fraction.starts_with(|c: char| c.is_ascii_digit())
        }
        None => text == "Infinity" || text == "NaN",
    };
    if accepted { text.parse().ok() } else { None }
}

/// What follows `0x` in `0x1.8p1`.
fn hexadecimal_fraction(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = whole.chars().chain(fraction.chars());
    let value = digits.try_fold(0.0, |value, digit| Some(value * 16.0 + f64::from(digit.to_digit(16)?)))?;
    Some(value * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2())
}

/// Java's `Double.toString`: plain from 0.001 to below ten million, else as in `1.0E7`.
pub(super) fn format_decimal(value: f64) -> String {
    if value.is_infinite() {
        return if value > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if value.is_nan() || value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        return format!("{value:?}");
    }
    let shortest = format!("{value:E}");
    if shortest.contains('.') { shortest } else { format!("{value:.1E}") }
}
