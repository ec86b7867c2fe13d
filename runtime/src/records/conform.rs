//! Gives a record the fields, order and types of a schema.

use std::sync::Arc;

use super::error::{shown, shown_list};
use super::number::{is_number, push_decimal, whole_number};
use super::record::{Kind, Record, Span, Value};
use super::schema::Type;
use super::{Error, MAX_RECORD_BYTES, MAX_VALUES, Schema};

/// Why a value was refused. A union tries its branches, so this must be cheap to make and drop.
enum Refusal<'a> {
    Mismatch { field: &'a str, value: Value<'a>, wanted: &'a Type },
    Other(String),
}

pub(super) struct Conformer {
    schema: Arc<Schema>,
    builder: Builder,
}

impl Conformer {
    pub(super) fn new(schema: Arc<Schema>) -> Self {
        Self { schema, builder: Builder::default() }
    }

    pub(super) fn apply(&mut self, record: &Record) -> Result<&Record, Error> {
        self.builder.out.restart(record.line());
        self.builder.out.has_schema = true;
        self.builder.out.date_formats.clone_from(&record.date_formats);
        self.builder.slots.clear();
        let cause = match self.builder.record(record.root(), &self.schema, Span::default()) {
            Ok(()) => return Ok(&self.builder.out),
            Err(Refusal::Other(cause)) => cause,
            Err(Refusal::Mismatch { field, value, wanted }) => {
                let found = match value.kind() {
                    Kind::Array => "an array".to_owned(),
                    Kind::Record => "an object".to_owned(),
                    _ => shown(value.text()),
                };
                format!("{} is {found}, but Schema Text asks for {}", shown(field), describe(wanted))
            }
        };
        Err(Error::at(record.line(), cause))
    }
}

#[derive(Default)]
struct Builder {
    out: Record,
    /// A stack: the arrangement of each record that is being built.
    slots: Vec<Option<usize>>,
}

impl Builder {
    fn record<'a>(&mut self, value: Value<'a>, schema: &'a Schema, name: Span) -> Result<(), Refusal<'a>> {
        let base = self.slots.len();
        let unplaced = schema.names.arrange(value, &mut self.slots).map_err(Refusal::Other)?;
        if value.index == 0 && unplaced.is_some() && self.slots[base..].iter().all(Option::is_none) {
            let found = shown_list(value.children().map(Value::name));
            return Err(Refusal::Other(format!(
                "no field of Schema Text is in the record, which has {found}"
            )));
        }
        // Defaults and missing fields can make a record far larger than its text.
        if self.out.value_count() > MAX_VALUES || self.out.text.len() > 2 * MAX_RECORD_BYTES {
            return Err(Refusal::Other("the record is too large once Schema Text is applied".to_owned()));
        }
        let opened = self.out.open(Kind::Record, name);
        for (position, (label, field)) in schema.names.iter().zip(&schema.fields).enumerate() {
            let name = self.out.store(label);
            match (self.slots[base + position], &field.default) {
                (Some(index), _) => self.value(value.at(index), &field.of, label, name)?,
                (None, Some(default)) if !default.root().kind().is_null() => self.copy(default.root(), name),
                (None, _) => self.out.push(Kind::Missing, name, Span::default()),
            }
        }
        self.out.close(opened);
        self.slots.truncate(base);
        Ok(())
    }

    fn value<'a>(
        &mut self,
        value: Value<'a>,
        wanted: &'a Type,
        field: &'a str,
        name: Span,
    ) -> Result<(), Refusal<'a>> {
        let mismatch = Refusal::Mismatch { field, value, wanted };
        match (wanted, value.kind()) {
            (Type::Any, _) | (Type::Bytes, Kind::Array) | (_, Kind::Missing | Kind::Null) => {
                self.copy(value, name)
            }
            (Type::Record(schema), Kind::Record) => self.record(value, schema, name)?,
            (Type::Array(inner), kind @ Kind::Array) | (Type::Map(inner), kind @ Kind::Record) => {
                let opened = self.out.open(kind, name);
                for child in value.children() {
                    let name = self.out.store(child.name());
                    self.value(child, inner, field, name)?;
                }
                self.out.close(opened);
            }
            (Type::Union(branches), kind) => {
                // A branch of the value's own kind comes first, so that no conversion is made needlessly.
                let natural = branches.iter().filter(|branch| holds(branch, kind));
                let others = branches.iter().filter(|branch| !holds(branch, kind));
                let (mark, slots) = (self.out.mark(), self.slots.len());
                let mut refusal = mismatch;
                for branch in natural.chain(others) {
                    match self.value(value, branch, field, name) {
                        Ok(()) => return Ok(()),
                        Err(inner) if kind.is_nested() && holds(branch, kind) => refusal = inner,
                        Err(_) => {}
                    }
                    self.out.truncate(mark);
                    self.slots.truncate(slots);
                }
                return Err(refusal);
            }
            (_, Kind::Array | Kind::Record) => return Err(mismatch),
            _ => {
                let start = self.out.text.len();
                let kind = convert(value.text(), wanted, &mut self.out.text).ok_or(mismatch)?;
                self.out.push(kind, name, self.out.since(start));
                if let Type::Moment(date) = wanted {
                    self.out.tag_last_as(*date);
                }
            }
        }
        Ok(())
    }

    fn copy(&mut self, value: Value<'_>, name: Span) {
        if value.kind().is_nested() {
            let opened = self.out.open(value.kind(), name);
            for child in value.children() {
                let name = self.out.store(child.name());
                self.copy(child, name);
            }
            self.out.close(opened);
        } else {
            let text = self.out.store(value.text());
            self.out.push(value.kind(), name, text);
        }
    }
}

/// Appends a plain value as `wanted`, and returns its kind, or `None` if it is not of that type.
fn convert(written: &str, wanted: &Type, out: &mut String) -> Option<Kind> {
    let text = written.trim();
    let mut digits = itoa::Buffer::new();
    let (kind, converted) = match wanted {
        Type::Text | Type::Bytes => (Kind::Text, written),
        _ if text.is_empty() => (Kind::Null, ""),
        Type::Boolean => {
            (Kind::Boolean, ["true", "false"].into_iter().find(|b| b.eq_ignore_ascii_case(text))?)
        }
        Type::Int => (Kind::Number, digits.format(i32::try_from(whole_number(text)?).ok()?)),
        Type::Long => (Kind::Number, digits.format(whole_number(text)?)),
        Type::Decimal => return push_decimal(text, out).then_some(Kind::Number),
        Type::Moment(_) if is_number(text) => (Kind::Number, text),
        Type::Moment(_) => (Kind::Text, written),
        Type::Enum(symbols) if symbols.iter().any(|symbol| symbol == text) => (Kind::Text, text),
        _ => return None,
    };
    out.push_str(converted);
    Some(kind)
}

fn holds(of: &Type, kind: Kind) -> bool {
    matches!(
        (of, kind),
        (Type::Boolean, Kind::Boolean)
            | (Type::Int | Type::Long | Type::Decimal, Kind::Number)
            | (Type::Text | Type::Bytes | Type::Enum(_), Kind::Text)
            | (Type::Array(_), Kind::Array)
            | (Type::Record(_) | Type::Map(_), Kind::Record)
    )
}

fn describe(of: &Type) -> String {
    let words = match of {
        Type::Null => "null",
        Type::Boolean => "true or false",
        Type::Int => "a 32-bit integer",
        Type::Long => "a 64-bit integer",
        Type::Decimal => "a number such as 1234.5",
        Type::Text | Type::Bytes => "a string",
        Type::Moment(_) => "a date or time",
        Type::Array(_) => "an array",
        Type::Map(_) | Type::Record(_) | Type::Any => "an object",
        Type::Enum(symbols) => return format!("one of {}", shown_list(symbols.iter().map(String::as_str))),
        Type::Union(branches) => return branches.iter().map(describe).collect::<Vec<_>>().join(" or "),
    };
    words.to_owned()
}
