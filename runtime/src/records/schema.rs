//! Avro schemas in their JSON form, reduced to what reading and writing text needs.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value as Json;

use super::DateKind;
use super::avro::Definition;
use super::json::parse_value;
use super::names::Names;
use super::record::Record;

/// A record type.
#[derive(Debug)]
pub(crate) struct Schema {
    pub(super) names: Arc<Names>,
    pub(super) fields: Vec<Field>,
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) of: Type,
    /// Its root is the value.
    pub(super) default: Option<Record>,
}

#[derive(Clone, Debug)]
pub(super) enum Type {
    Null,
    Boolean,
    Int,
    Long,
    /// `float`, `double` and `decimal`. None of them rounds.
    Decimal,
    Text,
    /// Text, or an array of numbers.
    Bytes,
    /// A date, time or timestamp: a count since the epoch or text, left as written.
    Moment(DateKind),
    Enum(Arc<[String]>),
    Array(Arc<Type>),
    Map(Arc<Type>),
    Record(Arc<Schema>),
    Union(Arc<[Type]>),
    /// A record inside itself, which is copied unchecked.
    Any,
}

impl Schema {
    pub(crate) fn fingerprint(&self) -> u64 {
        self.names.fingerprint()
    }

    pub(crate) fn parse(text: &str) -> Result<Arc<Self>, String> {
        let json = serde_json::from_str(text).map_err(|error| format!("the schema is not JSON: {error}"))?;
        let mut definitions = Definitions { text: Some(text), ..Definitions::default() };
        match definitions.parse(&json)? {
            Type::Record(schema) => Ok(schema),
            _ => Err(r#"the schema must be an Avro record: {"type": "record", "fields": […]}"#.to_owned()),
        }
    }

    /// Avro files are stricter about names and defaults than text needs to be.
    pub(crate) fn check_as_avro(&self) -> Result<(), String> {
        self.names.definition()?.check()
    }
}

/// The named types seen so far, by full name, and by name alone where no namespace is given.
#[derive(Default)]
struct Definitions<'a> {
    types: HashMap<String, Type>,
    /// The whole schema, until the outermost record takes it.
    text: Option<&'a str>,
}

impl Definitions<'_> {
    fn parse(&mut self, json: &Json) -> Result<Type, String> {
        match json {
            Json::String(name) => self.named(name),
            Json::Array(branches) => {
                branches.iter().map(|branch| self.parse(branch)).collect::<Result<_, _>>().map(Type::Union)
            }
            Json::Object(_) => {
                let parsed = self.complex(json)?;
                self.define(json, &parsed);
                Ok(parsed)
            }
            _ => Err(format!("{json} is not an Avro type")),
        }
    }

    fn named(&self, name: &str) -> Result<Type, String> {
        Ok(match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" | "double" => Type::Decimal,
            "string" => Type::Text,
            "bytes" => Type::Bytes,
            _ => self.types.get(name).or_else(|| self.types.get(short_name(name))).cloned().ok_or_else(
                || {
                    format!(
                        "{name:?} is not an Avro type; use string, int, long, float, double, boolean or bytes"
                    )
                },
            )?,
        })
    }

    fn define(&mut self, json: &Json, definition: &Type) {
        let Some(name) = json["name"].as_str() else { return };
        let full_name = match json["namespace"].as_str() {
            Some(namespace) if !name.contains('.') => format!("{namespace}.{name}"),
            _ => name.to_owned(),
        };
        self.types.insert(full_name, definition.clone());
        self.types.insert(short_name(name).to_owned(), definition.clone());
    }

    fn complex(&mut self, json: &Json) -> Result<Type, String> {
        match json["logicalType"].as_str() {
            Some("decimal") => return Ok(Type::Decimal),
            Some("date") => return Ok(Type::Moment(DateKind::Date)),
            Some("time-millis" | "time-micros") => return Ok(Type::Moment(DateKind::Time)),
            Some(logical) if logical.contains("timestamp") => return Ok(Type::Moment(DateKind::Timestamp)),
            _ => {}
        }
        let kind = member(json, "type")?;
        Ok(match kind.as_str() {
            Some("record") => self.record(json)?,
            Some("array") => Type::Array(Arc::new(self.parse(member(json, "items")?)?)),
            Some("map") => Type::Map(Arc::new(self.parse(member(json, "values")?)?)),
            Some("enum") => Type::Enum(strings(member(json, "symbols")?).map(str::to_owned).collect()),
            Some("fixed") => Type::Bytes,
            _ => self.parse(kind)?,
        })
    }

    fn record(&mut self, json: &Json) -> Result<Type, String> {
        self.define(json, &Type::Any);
        let mut names = Names::default();
        names.definition = self.text.take().map(Definition::new);
        let mut fields = Vec::new();
        for field in member(json, "fields")?.as_array().ok_or(r#""fields" must be an array"#)? {
            let name = field["name"].as_str().ok_or(r#"a field has no "name""#)?;
            if !names.insert(name) {
                return Err(format!("the field {name:?} is defined twice"));
            }
            strings(&field["aliases"]).for_each(|alias| names.alias_last(alias));
            fields.push(self.field(field).map_err(|cause| format!("field {name:?}: {cause}"))?);
        }
        Ok(Type::Record(Arc::new(Schema { names: Arc::new(names), fields })))
    }

    fn field(&mut self, json: &Json) -> Result<Field, String> {
        let default = json.get("default").map(|value| parse_value(&value.to_string())).transpose();
        Ok(Field {
            of: self.parse(member(json, "type")?)?,
            default: default.map_err(|error| error.to_string())?,
        })
    }
}

fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn member<'a>(json: &'a Json, name: &str) -> Result<&'a Json, String> {
    json.get(name).ok_or_else(|| format!("{name:?} is missing"))
}

fn strings(json: &Json) -> impl Iterator<Item = &str> {
    json.as_array().into_iter().flatten().filter_map(Json::as_str)
}
