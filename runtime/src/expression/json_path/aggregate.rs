//! The functions that may end a path, such as `length()` and `sum()`.

use serde_json::Value;

use super::filter::Operand;
use super::json_to_text;
use super::walk::Search;
use crate::expression::{EvalError, quoted};

#[derive(Clone, Debug)]
pub(super) struct Aggregate {
    name: &'static str,
    compute: Compute,
    arguments: Vec<Operand>,
}

/// From the value found, and the function's arguments.
type Compute = fn(&Value, &[Value]) -> Option<Value>;

const FUNCTIONS: &[(&str, Compute)] = &[
    ("length", |value, _| Some(length(value).into())),
    ("size", |value, _| Some(length(value).into())),
    ("keys", |value, _| {
        Some(value.as_object().map(|members| members.keys().cloned().collect::<Value>()).into())
    }),
    ("first", |value, _| value.as_array()?.first().cloned()),
    ("last", |value, _| value.as_array()?.last().cloned()),
    ("index", |value, arguments| {
        let (items, index) = (value.as_array()?, arguments.first()?.as_i64()?);
        items.get(usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok()?).cloned()
    }),
    ("append", |value, arguments| {
        Some(
            value
                .as_array()
                .map_or_else(|| value.clone(), |items| items.iter().chain(arguments).cloned().collect()),
        )
    }),
    ("concat", |value, arguments| {
        let own = value.as_array().into_iter().flatten().filter(|item| item.is_string());
        Some(own.chain(flattened(arguments)).map(json_to_text).collect::<String>().into())
    }),
    ("sum", |value, arguments| Some(numbers(value, arguments)?.iter().sum::<f64>().into())),
    ("min", |value, arguments| Some(numbers(value, arguments)?.into_iter().reduce(f64::min).into())),
    ("max", |value, arguments| Some(numbers(value, arguments)?.into_iter().reduce(f64::max).into())),
    ("avg", |value, arguments| {
        let numbers = numbers(value, arguments)?;
        Some((numbers.iter().sum::<f64>() / numbers.len() as f64).into())
    }),
    ("stddev", |value, arguments| {
        let numbers = numbers(value, arguments)?;
        let (count, sum) = (numbers.len() as f64, numbers.iter().sum::<f64>());
        let squares: f64 = numbers.iter().map(|number| number * number).sum();
        Some((squares / count - sum * sum / count / count).sqrt().into())
    }),
];

impl Aggregate {
    pub(super) fn new(name: &str, arguments: Vec<Operand>) -> Result<Self, String> {
        let known = FUNCTIONS.iter().find(|(known, _)| *known == name);
        let &(name, compute) = known.ok_or_else(|| format!("there is no function {}", quoted(name)))?;
        Ok(Self { name, compute, arguments })
    }

    pub(super) fn lists_keys(&self) -> bool {
        self.name == "keys"
    }

    pub(super) fn of(&self, value: &Value, search: &Search) -> Result<Option<Value>, EvalError> {
        let mut arguments = Vec::new();
        for argument in &self.arguments {
            let Some(argument) = argument.value(search.root, search)? else { return Ok(None) };
            arguments.push(search.copy(&argument)?);
        }
        Ok((self.compute)(value, &arguments))
    }

    /// After `..` a function sees all that was found as one list, and `length` adds up the lengths.
    pub(super) fn of_descendants(&self, found: &Value, search: &Search) -> Result<Option<Value>, EvalError> {
        match self.name {
            "length" | "size" => {
                Ok(Some(found.as_array().into_iter().flatten().filter_map(length).sum::<usize>().into()))
            }
            _ => self.of(found, search),
        }
    }
}

fn length(value: &Value) -> Option<usize> {
    value.as_array().map(Vec::len).or(value.as_object().map(serde_json::Map::len))
}

fn flattened(values: &[Value]) -> impl Iterator<Item = &Value> {
    values.iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
}

/// `None` if there is not one number.
fn numbers(value: &Value, arguments: &[Value]) -> Option<Vec<f64>> {
    let all = value.as_array().into_iter().flatten().chain(flattened(arguments));
    Some(all.filter_map(Value::as_f64).collect::<Vec<_>>()).filter(|numbers| !numbers.is_empty())
}
