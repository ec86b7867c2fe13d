use std::sync::Arc;

use super::layout::{Layout, Shape};
use super::{AvroCodec, Definition, MAGIC, decimal};
use crate::records::error::{shown, shown_list};
use crate::records::json::push_compact;
use crate::records::number::whole_number;
use crate::records::record::{Kind, Record, Value};
use crate::records::writer::Encode;
use crate::records::{DateKind, MAX_VALUES};

const BLOCK_BYTES: usize = 64 << 10;
/// Unions inside unions multiply the tries.
const MAX_STEPS: usize = 16 * MAX_VALUES;

pub(in crate::records) struct AvroEncoder {
    layout: Arc<Layout>,
    header: Vec<u8>,
    codec: AvroCodec,
    marker: [u8; 16],
    block: Vec<u8>,
    records: usize,
    slots: Vec<Option<usize>>,
}

impl AvroEncoder {
    pub(in crate::records) fn new(definition: &Definition, codec: AvroCodec) -> Result<Self, String> {
        let marker = fastrand::u128(..).to_le_bytes();
        let mut header = MAGIC.to_vec();
        push_long(2, &mut header);
        for text in ["avro.schema", definition.text.as_str(), "avro.codec", codec.into()] {
            push_sized(text.as_bytes(), &mut header);
        }
        push_long(0, &mut header);
        header.extend(marker);
        let layout = definition.layout()?;
        Ok(Self { layout, header, codec, marker, block: Vec::new(), records: 0, slots: Vec::new() })
    }

    fn end_block(&mut self, out: &mut Vec<u8>) {
        if self.records > 0 {
            self.codec.compress(&mut self.block).expect("a block is far below the codecs' limit of 4 GiB");
            push_long(std::mem::take(&mut self.records) as i64, out);
            push_sized(&self.block, out);
            out.extend(self.marker);
            self.block.clear();
        }
    }
}

impl Encode for AvroEncoder {
    fn start(&mut self, out: &mut Vec<u8>) -> Result<(), String> {
        out.append(&mut self.header);
        Ok(())
    }

    fn record(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<(), String> {
        let mut values =
            Values { layout: &self.layout, out: &mut self.block, slots: &mut self.slots, steps: 0 };
        values.write(0, Some(record.root()), "").map_err(|refusal| refusal.describe(&self.layout))?;
        self.records += 1;
        if self.block.len().max(self.records) >= BLOCK_BYTES {
            self.end_block(out);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        self.end_block(out);
    }
}

/// Whether the value can be written as that shape.
pub(super) fn fits(layout: &Layout, shape: usize, value: Option<Value<'_>>) -> bool {
    Values { layout, out: &mut Vec::new(), slots: &mut Vec::new(), steps: 0 }.write(shape, value, "").is_ok()
}

enum Refusal<'a> {
    Mismatch { field: &'a str, value: Option<Value<'a>>, shape: usize },
    Other(String),
}

impl Refusal<'_> {
    fn describe(self, layout: &Layout) -> String {
        match self {
            Self::Other(cause) => cause,
            Self::Mismatch { field, value, shape } => {
                let found = match value.map(|value| (value.kind(), value.text())) {
                    None | Some((Kind::Missing, _)) => "missing".to_owned(),
                    Some((Kind::Null, _)) => "null".to_owned(),
                    Some((Kind::Array, _)) => "an array".to_owned(),
                    Some((Kind::Record, _)) => "an object".to_owned(),
                    Some((_, text)) => shown(text),
                };
                format!("{} is {found}, but the Avro schema asks for {}", shown(field), wanted(layout, shape))
            }
        }
    }
}

fn wanted(layout: &Layout, shape: usize) -> String {
    match &layout.shapes[shape] {
        Shape::Null => "null".into(),
        Shape::Boolean => "true or false".into(),
        Shape::Int => "a 32-bit integer".into(),
        Shape::Long => "a 64-bit integer".into(),
        Shape::Float | Shape::Double => "a number".into(),
        Shape::Text => "a string".into(),
        Shape::Bytes(None) => "bytes".into(),
        Shape::Bytes(Some(size)) => format!("{size} bytes"),
        Shape::Decimal { precision, scale, .. } => {
            format!("at most {precision} digits, {scale} after the point")
        }
        Shape::Moment(kind, _) => {
            format!("ISO 8601, milliseconds since 1970, or the reader's {kind:?} Format")
        }
        Shape::Enum(symbols) => format!("one of {}", shown_list(symbols.iter().map(String::as_str))),
        Shape::Array(_) => "an array".into(),
        Shape::Map(_) | Shape::Record(..) => "an object".into(),
        Shape::Union(branches) => {
            branches.iter().map(|branch| wanted(layout, *branch)).collect::<Vec<_>>().join(" or ")
        }
    }
}

struct Values<'a, 'b> {
    layout: &'a Layout,
    out: &'b mut Vec<u8>,
    /// A stack: the arrangement of each record that is being written.
    slots: &'b mut Vec<Option<usize>>,
    steps: usize,
}

impl<'a> Values<'a, '_> {
    fn write(&mut self, shape: usize, value: Option<Value<'a>>, field: &'a str) -> Result<(), Refusal<'a>> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Refusal::Other("the Avro schema's unions leave too many ways to write it".into()));
        }
        let (layout, mismatch) = (self.layout, Refusal::Mismatch { field, value, shape });
        match (&layout.shapes[shape], value.filter(|value| !value.kind().is_null())) {
            (Shape::Null, None) => {}
            (Shape::Union(branches), present) => {
                let (mark, slots, mut refusal) = (self.out.len(), self.slots.len(), mismatch);
                // A branch of the value's own kind comes first, so that no conversion is made needlessly.
                for natural in [true, false] {
                    for (index, branch) in branches.iter().enumerate() {
                        if is_natural(&layout.shapes[*branch], present) != natural {
                            continue;
                        }
                        push_long(index as i64, self.out);
                        match self.write(*branch, value, field) {
                            Ok(()) => return Ok(()),
                            Err(inner) if natural => refusal = inner,
                            Err(_) => {}
                        }
                        self.out.truncate(mark);
                        self.slots.truncate(slots);
                    }
                }
                return Err(refusal);
            }
            (Shape::Record(names, fields), Some(record)) if record.kind() == Kind::Record => {
                let base = self.slots.len();
                if let Some(extra) = names.arrange(record, self.slots).map_err(Refusal::Other)? {
                    return Err(Refusal::Other(format!(
                        "the Avro schema has no field {}",
                        shown(extra.name())
                    )));
                }
                for (position, (name, field)) in names.iter().zip(fields).enumerate() {
                    self.write(*field, self.slots[base + position].map(|index| record.at(index)), name)?;
                }
                self.slots.truncate(base);
            }
            (whole @ (Shape::Array(items) | Shape::Map(items)), Some(list))
                if is_natural(whole, Some(list)) =>
            {
                let count = list.children().count();
                if count > 0 {
                    push_long(count as i64, self.out);
                }
                for item in list.children() {
                    if list.kind() == Kind::Record {
                        push_sized(item.name().as_bytes(), self.out);
                    }
                    self.write(*items, Some(item), field)?;
                }
                push_long(0, self.out);
            }
            (plain, Some(value)) => push_plain(plain, value, self.out).ok_or(mismatch)?,
            (_, None) => return Err(mismatch),
        }
        Ok(())
    }
}

fn is_natural(shape: &Shape, value: Option<Value<'_>>) -> bool {
    let Some(value) = value else { return matches!(shape, Shape::Null) };
    match (shape, value.kind()) {
        (Shape::Moment(kind, _), _) => value.date_kind() == Some(*kind),
        _ if value.date_kind().is_some() => false,
        (Shape::Float, Kind::Number) => value
            .text()
            .parse::<f32>()
            .is_ok_and(|float| decimal::is_same(value.text(), &format!("{float:?}"))),
        (Shape::Int | Shape::Long, Kind::Number) => !value.text().contains('.'),
        (Shape::Double | Shape::Decimal { .. }, Kind::Number)
        | (Shape::Boolean, Kind::Boolean)
        | (Shape::Text | Shape::Enum(_), Kind::Text)
        | (Shape::Array(_) | Shape::Bytes(_), Kind::Array)
        | (Shape::Map(_) | Shape::Record(..), Kind::Record) => true,
        _ => false,
    }
}

fn push_plain(shape: &Shape, value: Value<'_>, out: &mut Vec<u8>) -> Option<()> {
    let text = value.text().trim();
    // A number too large for a float must not become infinity.
    let spelled_out = || !text.ends_with(|last: char| last.is_ascii_digit());
    match shape {
        Shape::Text if value.kind().is_nested() => {
            let mut json = Vec::new();
            push_compact(value, &mut json);
            push_sized(&json, out);
        }
        Shape::Text => push_sized(value.text().as_bytes(), out),
        Shape::Bytes(size) => {
            let byte = |item: Value<'_>| whole_number(item.text()).filter(|n| (-128..256).contains(n));
            let bytes = match value.kind() {
                Kind::Array => value.children().map(|item| Some(byte(item)? as u8)).collect::<Option<_>>()?,
                Kind::Record => return None,
                _ => value.text().as_bytes().to_vec(),
            };
            push_run(&bytes, *size, out)?;
        }
        Shape::Boolean => out.push(text.to_ascii_lowercase().parse::<bool>().ok()?.into()),
        Shape::Int => push_long(i32::try_from(whole_number(text)?).ok()?.into(), out),
        Shape::Long => push_long(whole_number(text)?, out),
        Shape::Float => {
            out.extend(text.parse::<f32>().ok().filter(|n| n.is_finite() || spelled_out())?.to_le_bytes());
        }
        Shape::Double => {
            out.extend(text.parse::<f64>().ok().filter(|n| n.is_finite() || spelled_out())?.to_le_bytes());
        }
        Shape::Decimal { precision, scale, size } => {
            push_run(&decimal::to_bytes(text, *precision, *scale, *size)?, *size, out)?;
        }
        Shape::Moment(kind, unit) => {
            let count = value.moment(*kind)?.div_euclid(*unit);
            let is_int = *kind == DateKind::Date || (*kind, *unit) == (DateKind::Time, 1_000_000);
            push_long(if is_int { i32::try_from(count).ok()?.into() } else { count.try_into().ok()? }, out);
        }
        Shape::Enum(symbols) => push_long(symbols.iter().position(|symbol| symbol == text)? as i64, out),
        Shape::Null | Shape::Array(_) | Shape::Map(_) | Shape::Union(_) | Shape::Record(..) => return None,
    }
    Some(())
}

fn push_long(number: i64, out: &mut Vec<u8>) {
    let mut zigzag = ((number << 1) ^ (number >> 63)).cast_unsigned();
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

fn push_sized(bytes: &[u8], out: &mut Vec<u8>) {
    push_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

fn push_run(bytes: &[u8], size: Option<usize>, out: &mut Vec<u8>) -> Option<()> {
    match size {
        None => push_sized(bytes, out),
        Some(size) if size == bytes.len() => out.extend_from_slice(bytes),
        Some(_) => return None,
    }
    Some(())
}
