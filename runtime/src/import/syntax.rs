//! From a file's bytes to one kind of tree, whether it is XML, JSON or YAML, gzipped or not.

use std::fmt;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use sluicegate_protocol::units::format_size;

use crate::expression::{Document, JsonKind, JsonNode};

/// Both before and after decompression.
const MAX_SIZE: u64 = 64 << 20;
const MAX_XML_DEPTH: usize = 128;
const GZIP: &[u8] = &[0x1f, 0x8b];
const CUT_SHORT: &str = "so the file is probably truncated";

pub const FOREIGN: &str = "it is not a flow from NiFi or MiNiFi";

/// Whether a file that was given as a flow file looks like one to import instead. No TOML does.
pub fn is_foreign(bytes: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let first = lines.clone().next().unwrap_or_default();
    let is_toml = first.starts_with('[') || first.contains('=');
    bytes.starts_with(GZIP)
        || first.starts_with(['<', '{'])
        || (!is_toml && lines.any(|line| line.starts_with("Processors:")))
}

pub fn parse(file: impl Read) -> Result<Value, String> {
    let mut bytes = bounded(file, "it cannot be read")?;
    if bytes.starts_with(GZIP) {
        bytes = bounded(MultiGzDecoder::new(&bytes[..]), "its gzip data is damaged or truncated")?;
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err("it is not UTF-8 text; if it is a flow, unpack it or save it as UTF-8".to_owned());
    }
    match text.trim_start().chars().next() {
        None => Err("it is empty".to_owned()),
        Some('<') => xml(text.trim_start()),
        Some('{') => json(&text).or_else(|error| match error.is_eof() {
            true => Err(format!("its JSON ends too soon, at line {}, {CUT_SHORT}", error.line())),
            // MiNiFi C++ reads such a file as YAML.
            false if error.to_string().starts_with("trailing comma") => yaml(&text),
            false => Err(format!("its JSON is malformed: {error}")),
        }),
        Some('`') => Err("it begins with a Markdown fence; remove the lines with ```".to_owned()),
        Some('/') => Err("it begins with a comment, which JSON cannot have".to_owned()),
        Some(_) if is_foreign(text.as_bytes()) => yaml(&text),
        Some(_) if text.parse::<toml_edit::DocumentMut>().is_ok() => {
            Err(format!("{FOREIGN}, but TOML; a Sluicegate flow needs no import"))
        }
        Some(_) => yaml(&text).map_err(|_| format!("{FOREIGN}: it is not XML, JSON or YAML")),
    }
}

fn bounded(file: impl Read, failure: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    file.take(MAX_SIZE + 1).read_to_end(&mut bytes).map_err(|error| format!("{failure}: {error}"))?;
    if bytes.len() as u64 > MAX_SIZE {
        return Err(format!("it is larger than the limit of {}", format_size(MAX_SIZE)));
    }
    Ok(bytes)
}

/// Reads it twice: for the more telling errors, then for its numbers as written, so that `1.10` stays so.
fn json(text: &str) -> Result<Value, serde_json::Error> {
    fn plain(node: JsonNode) -> String {
        node.string().map_or(node.source().into(), |string| string.text()).into_owned()
    }
    fn as_written(node: JsonNode) -> Value {
        match node.kind() {
            JsonKind::Null => Value::Null,
            JsonKind::Array => node.children().map(as_written).collect(),
            JsonKind::Object => {
                node.members().map(|(name, member)| (plain(name), as_written(member))).collect()
            }
            JsonKind::Boolean | JsonKind::Number | JsonKind::String => plain(node).into(),
        }
    }
    serde_json::from_str::<Value>(text)?;
    Ok(as_written(Document::parse(text)?.root()))
}

/// The parser refuses a DTD, so no entity is ever fetched or expanded.
fn xml(text: &str) -> Result<Value, String> {
    use roxmltree::Error;
    // People paste a licence above the declaration, where only another instruction may stand.
    let mended = text.starts_with("<!--").then(|| text.replacen("<?xml ", "<?was ", 1));
    let document =
        roxmltree::Document::parse(mended.as_deref().unwrap_or(text)).map_err(|error| match error {
            Error::DtdDetected => format!("{FOREIGN}: it has a DOCTYPE, as web pages do and flows do not"),
            Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
                format!("its XML ends too soon, {CUT_SHORT}")
            }
            error => format!("its XML is malformed or truncated: {error}"),
        })?;
    let root = document.root_element();
    Ok(Value::Object(Map::from_iter([(root.tag_name().name().to_owned(), element(root, 0)?)])))
}

/// Attributes and children become keys, and a child that repeats becomes a list.
fn element(node: roxmltree::Node, depth: usize) -> Result<Value, String> {
    if depth > MAX_XML_DEPTH {
        return Err(format!("its XML nests deeper than the limit of {MAX_XML_DEPTH}"));
    }
    let mut keys = Map::new();
    for attribute in node.attributes().filter(|attribute| attribute.namespace().is_none()) {
        keys.insert(attribute.name().to_owned(), attribute.value().into());
    }
    for child in node.children().filter(|child| child.is_element()) {
        let (name, value) = (child.tag_name().name(), element(child, depth + 1)?);
        match keys.get_mut(name) {
            Some(Value::Array(earlier)) => earlier.push(value),
            Some(earlier) => *earlier = Value::Array(vec![earlier.take(), value]),
            None => _ = keys.insert(name.to_owned(), value),
        }
    }
    if !keys.is_empty() {
        return Ok(Value::Object(keys));
    }
    let texts = node.children().filter(|child| child.is_text());
    Ok(Value::String(texts.filter_map(|child| child.text()).collect()))
}

/// Reads it twice: for its shape, then for its scalars as written, so that `0644` and `1.10` stay so.
fn yaml(text: &str) -> Result<Value, String> {
    // Pasted from a web page, it would be read as text, and what it holds would be lost.
    let is_pasted = |line: &str| {
        let (key, value) = line.split_once(':').unwrap_or_default();
        !key.contains(['"', '\'', '#'])
            && (key.trim_start_matches([' ', '-']).starts_with('\u{a0}') || value.starts_with('\u{a0}'))
    };
    if let Some(index) = text.lines().position(is_pasted) {
        return Err(format!("line {} has a no-break space where YAML needs a plain one", index + 1));
    }
    let options = || {
        let mut options = serde_saphyr::Options::default();
        options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
        options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
        options.with_snippet = false;
        options
    };
    serde_saphyr::from_str_with_options::<Value>(text, options())
        .and_then(|shape| {
            serde_saphyr::with_deserializer_from_str_with_options(text, options(), |yaml| {
                AsWritten(&shape).deserialize(yaml)
            })
        })
        .map_err(|error| match error.to_string() {
            text if text.contains("budget breached") || text.contains("recursion limit") => {
                format!("its YAML is too large or nests too deep: {text}")
            }
            text => format!("its YAML is malformed or truncated: {text}"),
        })
}

/// Reads a value of a known shape, with text in place of numbers and booleans.
struct AsWritten<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for AsWritten<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Object(_) | Value::Array(_) => deserializer.deserialize_any(self),
            Value::Null => Value::deserialize(deserializer),
            _ => Ok(Option::<String>::deserialize(deserializer)?.into()),
        }
    }
}

impl<'de> Visitor<'de> for AsWritten<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list or a mapping")
    }

    /// The first of a repeated key's values may be empty.
    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut values = Vec::new();
        while let Some(value) = items.next_element_seed(AsWritten(&self.0[values.len()]))? {
            values.push(value);
        }
        Ok(Value::Array(values))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut values = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = entries.next_value_seed(AsWritten(&self.0[&key]))?;
            values.insert(key, value);
        }
        Ok(Value::Object(values))
    }
}
