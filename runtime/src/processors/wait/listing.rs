//! Every gate as a row: keys with waiters or overrides, and signals that nobody waits for.

use std::collections::BTreeSet;

use compact_str::CompactString;
use sluicegate_protocol::{Gate, GateFilter, GateMode, GatePage, GateState, Timestamp};

use super::{Wait, terms_in};
use crate::engine::{Desk, Engine};
use crate::expression::NoSubject;
use crate::gates::{Entry, Terms};

/// Sorts by the start of the wait, then by Wait, signals without one last, then by key.
type Row = (u64, usize, CompactString);

const NO_WAITERS: u64 = u64::MAX;

pub fn list(engine: &Engine, filter: &GateFilter) -> GatePage {
    let processors = engine.processors();
    let waits =
        processors.iter().filter_map(|(id, processor)| Some((id.as_str(), processor.downcast::<Wait>()?)));
    let waits: Vec<_> = waits.collect();
    let needle = filter.contains.as_deref().filter(|part| !part.is_empty()).map(str::to_lowercase);
    let matches = |text: &str| needle.as_ref().is_none_or(|needle| text.to_lowercase().contains(needle));

    let mut rows: Vec<Row> = Vec::new();
    for (index, (id, wait)) in waits.iter().enumerate() {
        if filter.component.as_ref().is_none_or(|wanted| wanted == id) {
            let (keys, all_match) = (engine.desk(&[id], |desk| keys_of(desk, id, wait)), matches(id));
            rows.extend(
                keys.into_iter()
                    .filter(|(_, key)| all_match || matches(key))
                    .map(|(start, key)| (start, index, key)),
            );
        }
    }
    if filter.component.is_none() {
        let ids: Vec<&str> = waits.iter().map(|(id, _)| *id).collect();
        let (mut signalled, mut page) = (Vec::new(), engine.signal_page(None, usize::MAX).ok());
        signalled.reserve(engine.signal_count() as usize);
        while let Some(found) = page {
            signalled.extend(found.entries.into_iter().map(|(key, _)| key));
            page = found.next.and_then(|next| engine.signal_page(Some(&next), usize::MAX).ok());
        }
        let unclaimed: BTreeSet<CompactString> = engine.desk(&ids, |desk| {
            let listed: BTreeSet<&str> =
                waits.iter().flat_map(|(id, wait)| standing_keys(desk, id, wait)).collect();
            let is_unclaimed = |key: &&str| !listed.contains(key) && !desk.has_line(key);
            let mut keys: BTreeSet<CompactString> =
                signalled.iter().map(CompactString::as_str).filter(is_unclaimed).map(Into::into).collect();
            for shared in waits.iter().filter_map(|(_, wait)| wait.shared.as_ref()) {
                keys.extend(shared.mirror.lock().keys().filter(|key| is_unclaimed(&key.as_str())).cloned());
            }
            keys
        });
        rows.extend(
            unclaimed.into_iter().filter(|key| matches(key)).map(|key| (NO_WAITERS, waits.len(), key)),
        );
    }

    let matched = rows.len() as u64;
    let end = filter.offset.saturating_add(filter.limit.unwrap_or(usize::MAX));
    if end < rows.len() {
        rows.select_nth_unstable(end);
        rows.truncate(end);
    }
    rows.sort_unstable();
    let describe = |(_, index, key): &Row| match waits.get(*index) {
        Some((id, wait)) => engine.desk(&[id], |desk| at_wait(engine, desk, id, wait, key)),
        None => engine.desk(&[], |desk| {
            let entry =
                waits.iter().flat_map(|(_, wait)| wait.entry(desk, key)).find(|entry| !entry.is_spent());
            signals_of(&entry.or_else(|| desk.signals(key).ok()).unwrap_or_default(), key, None)
        }),
    };
    GatePage { matched, items: rows.iter().skip(filter.offset).map(describe).collect() }
}

/// The keys that a Wait shows even when nobody waits under them.
fn standing_keys<'a>(desk: &'a Desk, id: &str, wait: &'a Wait) -> impl Iterator<Item = &'a str> + use<'a> {
    let overridden = desk.overrides(id).into_iter().flat_map(|overrides| overrides.keys.keys());
    overridden.map(String::as_str).chain(wait.key.constant())
}

fn keys_of(desk: &Desk, id: &str, wait: &Wait) -> Vec<(u64, CompactString)> {
    let standing: BTreeSet<&str> = standing_keys(desk, id, wait).filter(|key| !desk.has_line(key)).collect();
    let keys = desk.keys().chain(standing.into_iter().map(|key| (NO_WAITERS, key)));
    let mut keys: Vec<(u64, CompactString)> = keys.map(|(start, key)| (start, key.into())).collect();
    if keys.is_empty() {
        // So that the Wait can be seen, and held, before its first FlowFile.
        keys.push((NO_WAITERS, CompactString::default()));
    }
    keys
}

fn signals_of(entry: &Entry, key: &str, counter: Option<&str>) -> Gate {
    Gate {
        key: key.into(),
        signals: entry.count(counter),
        counter: counter.map(str::to_owned),
        passes: entry.passes,
        last_signal: (entry.last_signal > 0).then_some(Timestamp(entry.last_signal)),
        signals_expire: entry.expires.map(Timestamp),
        counters: entry.counters.clone().into_iter().collect(),
        attributes: entry.attributes.clone().into_iter().collect(),
        ..Gate::default()
    }
}

fn at_wait(engine: &Engine, desk: &Desk, id: &str, wait: &Wait, key: &str) -> Gate {
    let (line, entry) = (desk.line(key), wait.entry(desk, key).unwrap_or_default());
    let terms: Option<Terms> =
        line.as_ref().map_or_else(|| wait.terms_of(&NoSubject).ok(), |line| terms_in(line.label));
    let overridden = desk.overrides(id).and_then(|overrides| overrides.on(key)).cloned();
    let state = match overridden.as_ref().map(|state| state.mode) {
        Some(GateMode::Hold) => GateState::Held,
        Some(GateMode::Open) => GateState::Forced,
        _ if terms.as_ref().is_some_and(|terms| entry.allowance(terms) > 0) => GateState::Open,
        _ => GateState::Closed,
    };
    let expiry = line.as_ref().zip(wait.patience).filter(|_| state != GateState::Held);
    let terms = terms.unwrap_or_default();
    Gate {
        component: id.into(),
        state,
        target: terms.target,
        releasable: terms.releasable,
        waiting: line.as_ref().map_or(0, |line| line.count),
        oldest: line.as_ref().map(|line| engine.timestamp(line.parked_at)),
        next_expiry: expiry.map(|(line, patience)| engine.timestamp(line.start).plus(patience)),
        overridden,
        ..signals_of(&entry, key, terms.counter.as_deref())
    }
}
