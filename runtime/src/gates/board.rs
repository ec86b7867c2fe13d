use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use sluicegate_protocol::{GateMode, GateOverride, Id};

use super::{Entry, Terms};

#[derive(Clone, Debug, Default)]
pub struct Signal {
    pub key: CompactString,
    pub counter: CompactString,
    pub delta: i64,
    /// Clears the counter and the passes first, in the same step.
    pub set: bool,
    pub attributes: Vec<(String, String)>,
    pub time_to_live: Option<u64>,
}

impl Signal {
    /// Takes on the next signal if applying both at once is the same as one after the other.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let plain = |signal: &Self| signal.delta > 0 && !signal.set && signal.attributes.is_empty();
        let absorbs = plain(self) && plain(next) && self.key == next.key && self.counter == next.counter;
        if let Some(sum) = self.delta.checked_add(next.delta).filter(|_| absorbs) {
            self.delta = sum;
            return true;
        }
        false
    }
}

/// An operator's overrides on one Wait. One on a key wins over one on the whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Override {
    pub whole: Option<GateOverride>,
    pub keys: BTreeMap<String, GateOverride>,
    /// The uptime and wall time up to which held FlowFiles have been credited with their time.
    pub credited_to: (u64, u64),
}

impl Override {
    pub fn on(&self, key: &str) -> Option<&GateOverride> {
        self.keys.get(key).or(self.whole.as_ref())
    }

    pub fn drop_lapsed(&mut self, now: u64) {
        let has_lapsed = |state: &GateOverride| state.until.is_some_and(|until| until.0 <= now);
        self.whole.take_if(|state| has_lapsed(state));
        self.keys.retain(|_, state| !has_lapsed(state));
    }

    fn ends(&self) -> impl Iterator<Item = u64> {
        self.whole.iter().chain(self.keys.values()).filter_map(|state| state.until).map(|until| until.0)
    }
}

/// Every key's signals and every Wait's overrides, with a note of what has changed.
#[derive(Default)]
pub struct Board {
    entries: HashMap<CompactString, Entry>,
    expiries: BTreeSet<(u64, CompactString)>,
    overrides: BTreeMap<Id, Override>,
    unsaved: HashSet<CompactString>,
    /// Of the entries that have not changed since somebody asked for one.
    revisions: HashMap<CompactString, u64>,
    /// Changes not yet accepted, each with the entry as it was.
    changed: Vec<(CompactString, Entry)>,
}

impl Board {
    pub fn restore(&mut self, key: &str, entry: Entry) {
        self.expiries.extend(entry.expires.map(|at| (at, key.into())));
        self.entries.insert(key.into(), entry);
    }

    pub fn entry(&self, key: &str) -> &Entry {
        static NO_SIGNALS: Entry = Entry {
            counters: BTreeMap::new(),
            attributes: BTreeMap::new(),
            passes: 0,
            last_signal: 0,
            time_to_live: None,
            expires: None,
        };
        self.entries.get(key).unwrap_or(&NO_SIGNALS)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(CompactString::as_str)
    }

    pub fn signal(&mut self, signal: &Signal, now: u64) {
        self.update(&signal.key, |entry| {
            if signal.set {
                entry.add(&signal.counter, 0);
            }
            entry.add(&signal.counter, signal.delta);
            entry.attributes.extend(signal.attributes.iter().cloned());
            entry.last_signal = now;
            entry.time_to_live = signal.time_to_live.or(entry.time_to_live);
            entry.expires = entry.time_to_live.map(|span| now.saturating_add(span));
        });
    }

    /// Says whether passing on these terms costs anything.
    pub fn spend(&mut self, key: &str, terms: &Terms) -> bool {
        let costs = terms.target > 0 && terms.releasable > 0;
        if costs {
            self.update(key, |entry| entry.spend(terms));
        }
        costs
    }

    /// Takes a key's signals as somebody else has worked them out. Its time to live starts again.
    pub fn replace(&mut self, key: &str, new: Entry, now: u64) {
        self.update(key, |entry| {
            let last_signal = if new.count(None) > entry.count(None) { now } else { entry.last_signal };
            let expires = entry.time_to_live.map(|span| now.saturating_add(span));
            *entry = Entry { last_signal, time_to_live: entry.time_to_live, expires, ..new };
        });
    }

    /// A number that stays the same until the entry changes. `fresh` gives one never used before.
    pub fn revision(&mut self, key: &str, fresh: impl FnOnce() -> u64) -> Option<u64> {
        self.has(key).then(|| *self.revisions.entry(key.into()).or_insert_with(fresh))
    }

    pub fn reset(&mut self, key: &str) {
        self.update(key, |entry| *entry = Entry::default());
    }

    pub fn set_time_to_live(&mut self, key: &str, span: Option<u64>, now: u64) {
        self.update(key, |entry| {
            entry.time_to_live = span;
            entry.expires = span.map(|span| now.saturating_add(span));
        });
    }

    fn update(&mut self, key: &str, change: impl FnOnce(&mut Entry)) {
        self.revisions.remove(key);
        let entry = match self.entries.get_mut(key) {
            Some(entry) => entry,
            None => self.entries.entry(key.into()).or_default(),
        };
        if self.changed.last().is_none_or(|(last, _)| last != key) {
            self.changed.push((key.into(), entry.clone()));
        }
        let expired_at = entry.expires;
        change(entry);
        let mut expires_at = entry.expires;
        if entry.is_spent() {
            self.entries.remove(key);
            expires_at = None;
        }
        if expired_at != expires_at {
            if let Some(at) = expired_at {
                self.expiries.remove(&(at, key.into()));
            }
            self.expiries.extend(expires_at.map(|at| (at, key.into())));
        }
    }

    pub fn overrides(&self, wait: &str) -> Option<&Override> {
        self.overrides.get(wait)
    }

    pub fn mode(&self, wait: &str, key: &str) -> GateMode {
        self.overrides(wait).and_then(|all| all.on(key)).map_or(GateMode::Auto, |state| state.mode)
    }

    pub fn set_overrides(&mut self, wait: &str, overrides: Override) {
        if overrides.whole.is_none() && overrides.keys.is_empty() {
            self.overrides.remove(wait);
        } else {
            self.overrides.insert(wait.to_owned(), overrides);
        }
    }

    /// When a time to live or an override next runs out.
    pub fn next_deadline(&self) -> Option<u64> {
        let expiry = self.expiries.first().map(|(at, _)| *at);
        self.overrides.values().flat_map(Override::ends).chain(expiry).min()
    }

    /// Discards the entries whose time to live has run out.
    pub fn expire(&mut self, now: u64) {
        while let Some((_, key)) = self.expiries.first().filter(|(at, _)| *at <= now).cloned() {
            self.reset(&key);
        }
    }

    /// The Waits that have an override whose end has come.
    pub fn lapsed(&self, now: u64) -> Vec<Id> {
        let lapsed = self.overrides.iter().filter(|(_, all)| all.ends().any(|end| end <= now));
        lapsed.map(|(wait, _)| wait.clone()).collect()
    }

    /// Makes the changes since the last call final and due to be saved, and returns their keys,
    /// and how many of those were not due already.
    pub fn accept(&mut self) -> (Vec<CompactString>, usize) {
        let keys: Vec<_> = self.changed.drain(..).map(|(key, _)| key).collect();
        let before = self.unsaved.len();
        self.unsaved.extend(keys.iter().cloned());
        (keys, self.unsaved.len() - before)
    }

    /// Undoes the changes that have not been accepted.
    pub fn revert(&mut self) {
        for (key, before) in std::mem::take(&mut self.changed).into_iter().rev() {
            self.update(&key, |entry| *entry = before);
        }
        self.changed.clear();
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Each changed key with its entry, or `None` where that has gone.
    pub fn take_unsaved(&mut self) -> impl Iterator<Item = (CompactString, Option<&Entry>)> {
        let entries = &self.entries;
        std::mem::take(&mut self.unsaved).into_iter().map(move |key| {
            let entry = entries.get(&key);
            (key, entry)
        })
    }
}
