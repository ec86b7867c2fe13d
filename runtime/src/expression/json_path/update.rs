//! Changes a document at the places that a path finds.

use serde_json::Value;

use super::JsonPath;
use super::document::to_json;
use super::walk::{Key, Search, Stop};
use crate::expression::{EvalError, check_size};

pub(in crate::expression) enum Change {
    Delete,
    Set(Value),
    /// Appends to an array.
    Add(Value),
    /// Sets a member of an object.
    Put(String, Value),
}

pub(in crate::expression) enum Outcome {
    Changed(String),
    /// With the document, written anew.
    NotFound(String),
    /// The change does not fit what was found.
    Refused,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Name(String),
    Index(usize),
}

impl JsonPath {
    pub(in crate::expression) fn change(
        &self,
        mut document: Value,
        change: &Change,
    ) -> Result<Outcome, EvalError> {
        let mut places = self.places(&document)?;
        if places.is_empty() || self.aggregate.is_some() {
            return Ok(Outcome::NotFound(to_json(&document)));
        }
        if let Change::Set(value) | Change::Add(value) | Change::Put(_, value) = change {
            let name = if let Change::Put(name, _) = change { name.len() } else { 0 };
            check_size((name + value.as_str().map_or(0, str::len)).saturating_mul(places.len()))?;
        }
        // Last first, so that removing one item does not move those still to come.
        places.sort_unstable();
        places.dedup();
        let fits = places.iter().rev().all(|place| apply(&mut document, place, change).is_some());
        Ok(if fits { Outcome::Changed(to_json(&document)) } else { Outcome::Refused })
    }

    fn places(&self, document: &Value) -> Result<Vec<Vec<Step>>, EvalError> {
        let search = Search::new(document);
        let mut places = Vec::new();
        let walked = search.visit(self, document, &mut |keys, _, names| {
            search.spend(10 * keys.len() * names.map_or(1, <[String]>::len))?;
            let place = || {
                keys.iter().map(|key| match *key {
                    Key::Name(name) => Step::Name(name.to_owned()),
                    Key::Index(index) => Step::Index(index),
                })
            };
            match names {
                Some(names) => places
                    .extend(names.iter().map(|name| place().chain([Step::Name(name.clone())]).collect())),
                None => places.push(place().collect()),
            }
            Ok(())
        });
        if let Err(Stop::Failed(error)) = walked { Err(error) } else { Ok(places) }
    }
}

fn find<'v>(document: &'v mut Value, place: &[Step]) -> Option<&'v mut Value> {
    place.iter().try_fold(document, |value, step| match step {
        Step::Name(name) => value.get_mut(name),
        Step::Index(index) => value.get_mut(index),
    })
}

fn apply(document: &mut Value, place: &[Step], change: &Change) -> Option<()> {
    match change {
        Change::Delete | Change::Set(_) => {
            let (last, way) = place.split_last()?;
            match (find(document, way)?, last, change) {
                (Value::Object(members), Step::Name(name), Change::Set(value)) => {
                    drop(members.insert(name.clone(), value.clone()))
                }
                (Value::Object(members), Step::Name(name), _) => drop(members.shift_remove(name)),
                (Value::Array(items), &Step::Index(index), Change::Set(value)) => {
                    items[index] = value.clone()
                }
                (Value::Array(items), &Step::Index(index), _) => drop(items.remove(index)),
                _ => return None,
            }
        }
        Change::Add(_) | Change::Put(..) => match (find(document, place), change) {
            (None | Some(Value::Null), _) => {}
            // NiFi cannot add to an array that is itself an item of an array.
            (Some(Value::Array(items)), Change::Add(value))
                if !matches!(place.last(), Some(Step::Index(_))) =>
            {
                items.push(value.clone())
            }
            (Some(Value::Object(members)), Change::Put(name, value)) => {
                drop(members.insert(name.clone(), value.clone()))
            }
            _ => return None,
        },
    }
    Some(())
}
