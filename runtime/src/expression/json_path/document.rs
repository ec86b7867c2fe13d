//! JSON text in and out, as NiFi's Jackson reads and writes it.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use serde_json::Value;

use crate::expression::EvalError;
use crate::expression::number::{format_decimal, is_digits};

/// An integer beyond 64 bits travels as a string behind these two noncharacters, so that no digit is lost.
const BIG_INTEGER: &str = "\u{fdd0}\u{fdef}";

/// Reads the first value, and ignores what follows it. Write any part of the result with [`json_to_text`].
pub fn parse_json(text: &str) -> Result<Value, EvalError> {
    match serde_json::Deserializer::from_str(&protect_big_integers(text)).into_iter().next() {
        Some(parsed) => parsed.map_err(|error| EvalError::new(format!("the text is not JSON: {error}"))),
        None => Err(EvalError::new("the text is empty, so it is not JSON")),
    }
}

/// Like [`parse_json`], but nothing may follow the value.
pub fn parse_only_json(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(&protect_big_integers(text))
}

fn protect_big_integers(text: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<regex::Regex> = LazyLock::new(|| {
        regex::Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("a valid regex")
    });
    if !text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= 19) {
        return text.into();
    }
    TOKEN.replace_all(text, |token: &regex::Captures| {
        let token = &token[0];
        let is_big = is_integer(token) && token.parse::<i64>().is_err() && token.parse::<u64>().is_err();
        if is_big { format!("\"{BIG_INTEGER}{token}\"") } else { token.to_owned() }
    })
}

fn is_integer(text: &str) -> bool {
    is_digits(text.strip_prefix('-').unwrap_or(text), 10)
}

fn big_integer(string: &str) -> Option<&str> {
    string.strip_prefix(BIG_INTEGER).filter(|digits| is_integer(digits))
}

/// A string without its quotes, null as empty text, and anything else as compact JSON.
pub fn json_to_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(string) => big_integer(string).unwrap_or(string).to_owned(),
        _ => to_json(value),
    }
}

pub fn to_json(value: &Value) -> String {
    let mut json = String::new();
    write_value(value, &mut json);
    json
}

fn write_value(value: &Value, json: &mut String) {
    match value {
        Value::String(string) => match big_integer(string) {
            Some(digits) => json.push_str(digits),
            None => write_string(string, json),
        },
        Value::Number(number) if number.is_f64() => json.extend(number.as_f64().map(format_decimal)),
        Value::Array(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.push_str(if index > 0 { "," } else { "" });
                write_value(item, json);
            }
            json.push(']');
        }
        Value::Object(members) => {
            json.push('{');
            for (index, (name, member)) in members.iter().enumerate() {
                json.push_str(if index > 0 { "," } else { "" });
                write_string(name, json);
                json.push(':');
                write_value(member, json);
            }
            json.push('}');
        }
        _ => json.push_str(&value.to_string()),
    }
}

fn write_string(string: &str, json: &mut String) {
    json.push('"');
    for character in string.chars() {
        if character < ' ' || character == '"' || character == '\\' {
            write_escape(character, json);
        } else {
            json.push(character);
        }
    }
    json.push('"');
}

/// The short escape where JSON has one, else `\u` with capital digits.
pub(in crate::expression) fn write_escape(character: char, json: &mut String) {
    match character {
        '"' | '\\' | '/' => json.extend(['\\', character]),
        '\u{8}' => json.push_str(r"\b"),
        '\u{c}' => json.push_str(r"\f"),
        '\n' => json.push_str(r"\n"),
        '\r' => json.push_str(r"\r"),
        '\t' => json.push_str(r"\t"),
        _ => {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(json, r"\u{unit:04X}");
            }
        }
    }
}
