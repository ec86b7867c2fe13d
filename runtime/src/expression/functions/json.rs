//! Reading and changing JSON text.

use serde_json::Value as Json;

use super::{ANYTHING, Accepts, Compile, Function, Outcome, function, language};
use crate::expression::evaluate::Arguments;
use crate::expression::json_path::{self, Change};
use crate::expression::value::Kind::{Boolean, Number, Text};
use crate::expression::value::{Value, trim};
use crate::expression::{EvalError, JsonPath, parse_json};

const PATH: Accepts = language::<JsonPath>();
const SCALAR: Accepts = Accepts::Only(&[Text, Number, Boolean]);

pub(super) const FUNCTIONS: &[Function] = &[
    function("isJson()", Boolean, "Whether the text is a JSON object or array.", |subject, _| {
        let text = text_or!(subject, false);
        let text = trim(&text);
        let enclosed = matches!(text.as_bytes(), [b'{', .., b'}'] | [b'[', .., b']']);
        Ok((enclosed && parse_json(text).is_ok()).into())
    }),
    function("jsonPath(path)", Text, "What the path finds; empty if nothing.", |subject, arguments| {
        let document = document(subject)?;
        Ok(arguments.required::<JsonPath>(0)?.read_text(&document)?.into())
    })
    .taking(&[PATH]),
    function("jsonPathDelete(path)", Text, "The JSON without what the path finds.", |s, a| {
        edit(s, a, Change::Delete)
    })
    .taking(&[PATH]),
    function("jsonPathSet(path, value)", Text, "The JSON with what the path finds replaced.", |s, a| {
        edit(s, a, Change::Set(scalar(a.value(1)?)))
    })
    .taking(&[PATH, SCALAR]),
    function("jsonPathAdd(path, value)", Text, "The JSON with the value appended to an array.", |s, a| {
        edit(s, a, Change::Add(scalar(a.value(1)?)))
    })
    .taking(&[PATH, SCALAR]),
    function(
        "jsonPathPut(path, name, text)",
        Text,
        "The JSON with a string member set in an object.",
        |s, a| edit(s, a, Change::Put(a.required_text(1)?.into_owned(), a.text(2)?.into())),
    )
    .taking(&[PATH, ANYTHING, SCALAR]),
];

impl Compile for JsonPath {
    fn from_text(text: &str) -> Result<Self, EvalError> {
        Self::compile(text)
    }
}

fn document(subject: Value) -> Result<Json, EvalError> {
    match parse_json(&subject.into_text().unwrap_or_default())? {
        Json::Null => Err(EvalError::new("the JSON is null")),
        document => Ok(document),
    }
}

fn scalar(value: Value) -> Json {
    match value {
        Value::Boolean(boolean) => boolean.into(),
        Value::Whole(whole) => whole.into(),
        Value::Decimal(decimal) if decimal.is_finite() => decimal.into(),
        other => other.into_text().into(),
    }
}

fn edit<'a>(subject: Value<'a>, arguments: &Arguments<'a, '_>, change: Change) -> Outcome<'a> {
    let document = document(subject)?;
    Ok(match arguments.required::<JsonPath>(0)?.change(document, &change)? {
        json_path::Outcome::Changed(json) => json.into(),
        json_path::Outcome::NotFound(json) if !matches!(change, Change::Put(..)) => json.into(),
        _ => "".into(),
    })
}
