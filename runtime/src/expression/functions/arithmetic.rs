//! Arithmetic: whole numbers stay whole and wrap around at 64 bits; one decimal makes the result a decimal.

use super::{ANYTHING, Accepts, Function, NUMERIC, Outcome, Run, function, math};
use crate::expression::evaluate::Arguments;
use crate::expression::number::Number;
use crate::expression::value::{Kind, Value};
use crate::expression::{EvalError, check_size, quoted};

pub(super) const FUNCTIONS: &[Function] = &[
    numeric(
        "toNumber()",
        "As a whole number, without its fraction; null if it is no number.",
        |subject, _| Ok(subject.to_number()?.map(Number::whole).into()),
    ),
    numeric("toDecimal()", "As a decimal number; null if it is no number.", |subject, _| {
        Ok(subject.to_number()?.map(Number::decimal).into())
    })
    .on(Accepts::Only(&[Kind::Text, Kind::Number, Kind::Date])),
    numeric("plus(number)", "The sum.", |s, a| combine(s, a, |x, y| Some(x.wrapping_add(y)), |x, y| x + y)),
    numeric("minus(number)", "The difference.", |s, a| {
        combine(s, a, |x, y| Some(x.wrapping_sub(y)), |x, y| x - y)
    }),
    numeric("multiply(number)", "The product.", |s, a| {
        combine(s, a, |x, y| Some(x.wrapping_mul(y)), |x, y| x * y)
    }),
    numeric("divide(number)", "The quotient, rounded toward zero if both are whole.", |s, a| {
        combine(s, a, |x, y| (y != 0).then(|| x.wrapping_div(y)), |x, y| x / y)
    }),
    numeric("mod(number)", "The remainder, with the sign of the subject.", |s, a| {
        combine(s, a, |x, y| (y != 0).then(|| x.wrapping_rem(y)), |x, y| x % y)
    }),
    numeric(
        "math(method, number?)",
        "Calls a method of Java's Math, such as 'abs', 'round' or 'pow'.",
        |s, a| {
            let (method, first) = (some_or!(a.text(0)?), some_or!(s.to_number()?));
            let second = if a.count() == 2 { Some(some_or!(a.number(1)?)) } else { None };
            Ok(math::call(&method, first, second)?.into())
        },
    )
    .taking(&[ANYTHING, NUMERIC]),
    function(
        "toRadix(radix, width?)",
        Kind::Text,
        "The whole number in base 2 to 36, padded with zeros.",
        to_radix,
    )
    .on(NUMERIC)
    .taking(&[NUMERIC, NUMERIC]),
    function(
        "fromRadix(radix)",
        Kind::Number,
        "Reads a whole number in base 2 to 36.",
        |subject, arguments| {
            let (text, radix) = (text_or!(subject), some_or!(arguments.whole(0)?));
            let whole =
                (2..=36).contains(&radix).then(|| i64::from_str_radix(&text, radix as u32).ok()).flatten();
            let unreadable =
                || EvalError::new(format!("{} is no 64-bit number in base {radix}", quoted(&text)));
            Ok(whole.ok_or_else(unreadable)?.into())
        },
    )
    .taking(&[NUMERIC]),
];

const fn numeric(signature: &'static str, help: &'static str, run: Run) -> Function {
    function(signature, Kind::Number, help, run).on(NUMERIC).taking(&[NUMERIC])
}

fn combine<'a>(
    subject: Value<'a>,
    arguments: &Arguments<'a, '_>,
    whole: fn(i64, i64) -> Option<i64>,
    decimal: fn(f64, f64) -> f64,
) -> Outcome<'a> {
    match (some_or!(subject.to_number()?), some_or!(arguments.number(0)?)) {
        (Number::Whole(left), Number::Whole(right)) => {
            Ok(whole(left, right).ok_or_else(|| EvalError::new("division by zero"))?.into())
        }
        (left, right) => Ok(decimal(left.decimal(), right.decimal()).into()),
    }
}

/// As in NiFi, a radix out of range means 10, and zeros go before the minus sign.
fn to_radix<'a>(subject: Value<'a>, arguments: &Arguments<'a, '_>) -> Outcome<'a> {
    let (whole, radix) = (some_or!(subject.to_number()?).whole(), some_or!(arguments.whole(0)?));
    let radix = if (2..=36).contains(&radix) { radix as u64 } else { 10 };
    let width = usize::try_from(arguments.whole(1)?.unwrap_or(0)).unwrap_or(0);
    check_size(width)?;
    let rests =
        std::iter::successors(Some(whole.unsigned_abs()), |rest| Some(rest / radix).filter(|&rest| rest > 0));
    let mut backwards: String =
        rests.filter_map(|rest| char::from_digit((rest % radix) as u32, 36)).collect();
    if whole < 0 {
        backwards.push('-');
    }
    let mut text = "0".repeat(width.saturating_sub(backwards.len()));
    text.extend(backwards.chars().rev());
    Ok(text.into())
}
