//! How a schema's values lie in a block, with references resolved to positions in a list.

use apache_avro::Schema;
use apache_avro::schema::{FixedSchema, InnerDecimalSchema, Name, UuidSchema};
use foldhash::HashMap;

use crate::records::DateKind;
use crate::records::names::Names;

/// Keeps the arithmetic on one decimal quick.
const MAX_PRECISION: usize = 1000;

#[derive(Debug)]
pub(super) enum Shape {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Text,
    /// With a size, `fixed`.
    Bytes(Option<usize>),
    Decimal {
        precision: usize,
        scale: usize,
        size: Option<usize>,
    },
    /// A count of so many nanoseconds.
    Moment(DateKind, i128),
    Enum(Vec<String>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Box<Names>, Vec<usize>),
}

/// The first shape is the record itself.
#[derive(Debug, Default)]
pub(super) struct Layout {
    pub(super) shapes: Vec<Shape>,
    named: HashMap<Name, usize>,
}

impl Layout {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let schema =
            Schema::parse_str(text).map_err(|error| format!("the schema is not valid Avro: {error}"))?;
        let mut layout = Self::default();
        layout.add(&schema)?;
        Ok(layout)
    }

    fn add(&mut self, schema: &Schema) -> Result<usize, String> {
        let position = self.shapes.len();
        if let Schema::Ref { name } = schema {
            return self.named.get(name).copied().ok_or_else(|| format!("the type {name} is not defined"));
        }
        self.shapes.push(Shape::Null);
        self.shapes[position] = match schema {
            Schema::Null | Schema::Ref { .. } => Shape::Null,
            Schema::Boolean => Shape::Boolean,
            Schema::Int => Shape::Int,
            Schema::Long => Shape::Long,
            Schema::Float => Shape::Float,
            Schema::Double => Shape::Double,
            Schema::String | Schema::Uuid(UuidSchema::String) => Shape::Text,
            Schema::Bytes | Schema::BigDecimal | Schema::Uuid(UuidSchema::Bytes) => Shape::Bytes(None),
            Schema::Fixed(fixed) | Schema::Duration(fixed) | Schema::Uuid(UuidSchema::Fixed(fixed)) => {
                Shape::Bytes(Some(self.fixed(fixed, position)))
            }
            Schema::Decimal(decimal) => {
                let size = match &decimal.inner {
                    InnerDecimalSchema::Bytes => None,
                    InnerDecimalSchema::Fixed(fixed) => Some(self.fixed(fixed, position)),
                };
                let (precision, scale) = (usize::from(decimal.precision), decimal.scale);
                if precision.max(scale).max(size.unwrap_or(0)) > MAX_PRECISION {
                    return Err(format!("a decimal may have at most {MAX_PRECISION} digits"));
                }
                Shape::Decimal { precision, scale, size }
            }
            Schema::Date => Shape::Moment(DateKind::Date, 86_400_000_000_000),
            Schema::TimeMillis => Shape::Moment(DateKind::Time, 1_000_000),
            Schema::TimeMicros => Shape::Moment(DateKind::Time, 1000),
            Schema::TimestampMillis | Schema::LocalTimestampMillis => {
                Shape::Moment(DateKind::Timestamp, 1_000_000)
            }
            Schema::TimestampMicros | Schema::LocalTimestampMicros => {
                Shape::Moment(DateKind::Timestamp, 1000)
            }
            Schema::TimestampNanos | Schema::LocalTimestampNanos => Shape::Moment(DateKind::Timestamp, 1),
            Schema::Enum(choice) => {
                self.named.insert(choice.name.clone(), position);
                Shape::Enum(choice.symbols.clone())
            }
            Schema::Array(array) => Shape::Array(self.add(&array.items)?),
            Schema::Map(map) => Shape::Map(self.add(&map.types)?),
            Schema::Union(union) => Shape::Union(
                union.variants().iter().map(|branch| self.add(branch)).collect::<Result<_, _>>()?,
            ),
            Schema::Record(record) => {
                self.named.insert(record.name.clone(), position);
                let (mut names, mut fields) = (Box::<Names>::default(), Vec::new());
                for field in &record.fields {
                    if !names.insert(&field.name) {
                        return Err(format!("the field {:?} is defined twice", field.name));
                    }
                    field.aliases.iter().for_each(|alias| names.alias_last(alias));
                    fields.push(self.add(&field.schema)?);
                }
                Shape::Record(names, fields)
            }
        };
        Ok(position)
    }

    fn fixed(&mut self, fixed: &FixedSchema, position: usize) -> usize {
        self.named.insert(fixed.name.clone(), position);
        fixed.size
    }
}
