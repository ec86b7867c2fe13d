//! Follows a path through a document.

use std::borrow::Cow;
use std::cell::Cell;

use serde_json::{Map, Value};

use super::{JsonPath, Segment};
use crate::expression::EvalError;

/// Values visited or copied by one search; paths such as `$..*..*` multiply them.
const MAX_STEPS: usize = 50_000_000;
/// A copy takes memory as well as time.
const STEPS_PER_COPY: usize = 10;

#[derive(Clone, Copy)]
pub(super) enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

/// Why a walk ended early.
pub(super) enum Stop {
    /// The definite start of the path does not exist.
    NotFound,
    Failed(EvalError),
}

impl From<EvalError> for Stop {
    fn from(error: EvalError) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Search<'v> {
    pub(super) root: &'v Value,
    steps: Cell<usize>,
}

/// Gets each value found, with the keys that lead to it. With several names at the end of the path, it gets the
/// object that holds them, and the names.
type Visit<'f, 'v> = &'f mut dyn FnMut(&[Key], &'v Value, Option<&[String]>) -> Result<(), EvalError>;

impl<'v> Search<'v> {
    pub(super) fn new(root: &'v Value) -> Self {
        Self { root, steps: Cell::new(0) }
    }

    pub(super) fn spend(&self, steps: usize) -> Result<(), EvalError> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > MAX_STEPS {
            return Err(EvalError::new("the JsonPath visits or finds too many values"));
        }
        Ok(())
    }

    pub(super) fn copy(&self, value: &Value) -> Result<Value, EvalError> {
        self.spend(weight(value) * STEPS_PER_COPY)?;
        Ok(value.clone())
    }

    pub(super) fn read(
        &self,
        path: &JsonPath,
        current: &'v Value,
    ) -> Result<Option<Cow<'v, Value>>, EvalError> {
        let definite = path.is_definite() && !path.descends();
        let mut found = Vec::new();
        let walked = self.visit(path, current, &mut |_, value, names| {
            found.push(match names {
                Some(names) => Cow::Owned(self.pick(value, names)?),
                None if definite => Cow::Borrowed(value),
                None => Cow::Owned(self.copy(value)?),
            });
            Ok(())
        });
        match walked {
            Err(Stop::NotFound) => return Ok(None),
            Err(Stop::Failed(error)) => return Err(error),
            Ok(()) => {}
        }
        let list = |found: Vec<Cow<Value>>| found.into_iter().map(Cow::into_owned).collect::<Value>();
        let Some(aggregate) = &path.aggregate else {
            return Ok(if definite { found.pop() } else { Some(Cow::Owned(list(found))) });
        };
        if path.descends() {
            return Ok(aggregate.of_descendants(&list(found), self)?.map(Cow::Owned));
        }
        let results: Result<Option<Vec<_>>, _> =
            found.iter().map(|value| aggregate.of(value, self)).collect();
        Ok(results?
            .and_then(|mut results| if definite { results.pop() } else { Some(results.into()) })
            .map(Cow::Owned))
    }

    fn pick(&self, object: &Value, names: &[String]) -> Result<Value, EvalError> {
        let mut picked = Map::new();
        for (name, value) in names.iter().filter_map(|name| Some((name, object.get(name)?))) {
            picked.insert(name.clone(), self.copy(value)?);
        }
        Ok(picked.into())
    }

    pub(super) fn visit(
        &self,
        path: &JsonPath,
        current: &'v Value,
        visit: Visit<'_, 'v>,
    ) -> Result<(), Stop> {
        let start = if path.relative { current } else { self.root };
        Walk { search: self, keys: Vec::new(), visit }.follow(&path.segments, start, true)
    }
}

fn weight(value: &Value) -> usize {
    match value {
        Value::String(string) => 1 + string.len() / 64,
        _ => 1 + children(value).map(|(_, child)| weight(child)).sum::<usize>(),
    }
}

fn children(value: &Value) -> impl Iterator<Item = (Key<'_>, &Value)> {
    let members = value.as_object().into_iter().flatten().map(|(name, member)| (Key::Name(name), member));
    members.chain(
        value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (Key::Index(index), item)),
    )
}

struct Walk<'w, 'v> {
    search: &'w Search<'v>,
    keys: Vec<Key<'v>>,
    visit: Visit<'w, 'v>,
}

impl<'v> Walk<'_, 'v> {
    /// While the path is `definite`, a step that does not fit the document ends the search.
    fn follow(&mut self, segments: &[Segment], value: &'v Value, definite: bool) -> Result<(), Stop> {
        self.search.spend(1)?;
        let Some((segment, rest)) = segments.split_first() else {
            return Ok((self.visit)(&self.keys, value, None)?);
        };
        let still_definite = definite && segment.is_definite(false);
        match (segment, value) {
            (Segment::Names(names), Value::Object(_)) if names.len() > 1 && rest.is_empty() => {
                (self.visit)(&self.keys, value, Some(names))?;
            }
            (Segment::Names(names), Value::Object(members)) => {
                for name in names {
                    match members.get_key_value(name) {
                        Some((name, member)) => self.enter(Key::Name(name), rest, member, still_definite)?,
                        None if still_definite => return Err(Stop::NotFound),
                        None => {}
                    }
                }
            }
            (Segment::Indexes(indexes), Value::Array(items)) => {
                for &index in indexes {
                    self.enter_item(items, index, rest, still_definite)?;
                }
            }
            (&Segment::Slice(from, to), Value::Array(items)) => {
                for index in slice(from, to, items.len() as i64) {
                    self.enter_item(items, index, rest, false)?;
                }
            }
            (Segment::Wildcard, _) => {
                children(value).try_for_each(|(key, child)| self.enter(key, rest, child, false))?
            }
            (Segment::Descendants, _) => self.descend(rest, value)?,
            (Segment::Filter(filter), Value::Object(_)) => {
                return if filter.accepts(value, self.search)? {
                    self.follow(rest, value, false)
                } else {
                    Ok(())
                };
            }
            (Segment::Filter(filter), Value::Array(_)) => {
                for (key, item) in children(value) {
                    if filter.accepts(item, self.search)? {
                        self.enter(key, rest, item, false)?;
                    }
                }
            }
            _ if definite => return Err(Stop::NotFound),
            _ => {}
        }
        Ok(())
    }

    fn enter(
        &mut self,
        key: Key<'v>,
        segments: &[Segment],
        value: &'v Value,
        definite: bool,
    ) -> Result<(), Stop> {
        self.keys.push(key);
        self.follow(segments, value, definite)?;
        self.keys.pop();
        Ok(())
    }

    fn enter_item(
        &mut self,
        items: &'v [Value],
        index: i64,
        segments: &[Segment],
        definite: bool,
    ) -> Result<(), Stop> {
        let index =
            usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).unwrap_or(usize::MAX);
        items.get(index).map_or(Ok(()), |item| self.enter(Key::Index(index), segments, item, definite))
    }

    fn descend(&mut self, segments: &[Segment], value: &'v Value) -> Result<(), Stop> {
        let applies = match segments.first() {
            // An array's objects get their own turn, and would be found twice.
            Some(Segment::Filter(_)) => value.is_object(),
            Some(Segment::Names(names)) => names.iter().all(|name| value.get(name).is_some()),
            _ => true,
        };
        self.search.spend(1)?;
        if applies {
            self.follow(segments, value, false)?;
        }
        for (key, child) in children(value).filter(|(_, child)| child.is_object() || child.is_array()) {
            self.keys.push(key);
            self.descend(segments, child)?;
            self.keys.pop();
        }
        Ok(())
    }
}

/// With both bounds given, Jayway counts from one to the other as they are written, so `[1:-1]` is empty.
fn slice(from: Option<i64>, to: Option<i64>, length: i64) -> std::ops::Range<i64> {
    let from_start = |bound: i64| (if bound < 0 { bound + length } else { bound }).clamp(0, length);
    match (from, to) {
        (Some(from), Some(to)) => from.max(-length)..to.min(length),
        _ => from.map_or(0, from_start)..to.map_or(length, from_start),
    }
}
