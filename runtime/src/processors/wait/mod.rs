//! The gate. A run takes the parked FlowFiles that may be able to leave and some newcomers, and
//! decides about all of them inside its commit, where the signals cannot change under it.

mod listing;
mod operator;
mod properties;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use compact_str::{CompactString, ToCompactString, format_compact};
use foldhash::HashSet;
use parking_lot::Mutex;
use sluicegate_protocol::GateMode;

pub use listing::list;
pub use operator::{expire, is_gate, release, reset, set_mode, set_time_to_live, signal};
pub use properties::{CACHE_SERVICE, TYPE, refuse_cache_service};

use crate::engine::{
    Desk, Failure, FlowFile, Next, Outcome, Processor, Property, Relationship, Session, Settlement,
};
use crate::expression::{Subject, Template};
use crate::gates::{Entry, Terms};
use crate::store::Label;

const STARTED: &str = "wait.start.timestamp";
/// Keys looked at in one run.
const KEYS_PER_RUN: usize = 256;
/// Newcomers looked at in one run. Parking needs no room downstream, so this is not the batch size.
const NEWCOMERS_PER_RUN: usize = 1024;
pub const KEY_LIMIT: usize = 4096;

struct Wait {
    key: Template,
    target: Template,
    releasable: Template,
    counter: Option<Template>,
    patience: Option<Duration>,
    replaces_attributes: bool,
    buffer: usize,
    success: Relationship,
    expired: Relationship,
    failure: Relationship,
    wait: Option<Relationship>,
    /// Keeps an operator's release from overtaking a run that holds older waiters.
    turn: Mutex<()>,
}

struct Waiter {
    flowfile: FlowFile,
    label: Arc<Label>,
    terms: Terms,
    /// Where it goes, instead of being parked, if it has to wait.
    detour: Option<Relationship>,
}

pub fn check_key(key: &str) -> Result<(), String> {
    match key.len() {
        _ if key.trim().is_empty() => Err("the key is blank".into()),
        length if length > KEY_LIMIT => {
            Err(format!("the key has {length} bytes, and the limit is {KEY_LIMIT}"))
        }
        _ => Ok(()),
    }
}

pub fn key_of(key: &Template, flowfile: &FlowFile) -> Result<CompactString, String> {
    let key = key.evaluate(&**flowfile).map_err(|error| error.to_string());
    let key = key.and_then(|key| check_key(&key).map(|()| key.into()));
    key.map_err(|cause| format!("{}: {cause}", properties::KEY.name))
}

/// Terms travel in a parked FlowFile's label, so that a gate can be judged without reading one.
fn describe_terms(terms: &Terms) -> CompactString {
    format_compact!("{} {} {}", terms.target, terms.releasable, terms.counter.as_deref().unwrap_or_default())
}

fn terms_in(label: &Label) -> Option<Terms> {
    let mut parts = label.detail.splitn(3, ' ');
    let (target, releasable) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some(Terms { target, releasable, counter: parts.next().filter(|name| !name.is_empty()).map(Into::into) })
}

impl Wait {
    fn terms_of(&self, subject: &dyn Subject) -> Result<Terms, String> {
        let count = |template: &Template, property: Property| {
            let text = template.evaluate(subject).map_err(|error| error.to_string());
            text.and_then(|text| properties::parse_count(&text))
                .map_err(|cause| format!("{}: {cause}", property.name))
        };
        let counter = self.counter.as_ref().map(|counter| counter.evaluate(subject)).transpose();
        let counter = counter.map_err(|error| format!("{}: {error}", properties::COUNTER.name))?;
        Ok(Terms {
            counter: counter.filter(|name| !name.is_empty()).map(Into::into),
            target: i64::try_from(count(&self.target, properties::TARGET)?).unwrap_or(i64::MAX),
            releasable: count(&self.releasable, properties::RELEASABLE)?,
        })
    }

    /// Takes FlowFiles that are not parked yet. Those without a usable key or terms fail here.
    fn take_newcomers(
        &self,
        session: &mut Session,
        most: usize,
        waiters: &mut Vec<Waiter>,
    ) -> Result<(), Failure> {
        let loops = self.wait.is_some_and(|wait| session.loops_back(wait));
        for mut flowfile in session.take_looped_first(most)? {
            match key_of(&self.key, &flowfile).and_then(|key| Ok((key, self.terms_of(&*flowfile)?))) {
                Ok((key, terms)) => {
                    let label = match waiters.last() {
                        Some(last) if last.label.key == key && last.terms == terms => last.label.clone(),
                        _ => Arc::new(Label { key, detail: describe_terms(&terms) }),
                    };
                    let detour = self.wait.filter(|_| !(loops && session.came_round(&flowfile)));
                    waiters.push(Waiter { flowfile, label, terms, detour });
                }
                Err(cause) => {
                    flowfile.unset(STARTED);
                    flowfile.penalize();
                    session.reject(flowfile, self.failure, cause);
                }
            }
        }
        Ok(())
    }

    /// The woken keys whose first waiters can pass, and how many of them. The others go to rest.
    fn open_keys(&self, desk: &mut Desk, id: &str) -> Vec<(CompactString, u64)> {
        let mut open = Vec::new();
        for key in desk.woken_keys(KEYS_PER_RUN) {
            let terms = desk.line(&key).and_then(|line| terms_in(&line.label)).unwrap_or_default();
            match allowance(desk, id, &key, &terms) {
                0 => desk.rest(&key),
                allowance => open.push((key, allowance)),
            }
        }
        open
    }

    fn take_parked(&self, session: &mut Session, id: &str, budget: usize) -> Result<Vec<Waiter>, Failure> {
        let (open, overdue) = session.desk(|desk| {
            let overdue = self.patience.map(|patience| desk.overdue_keys(patience, KEYS_PER_RUN));
            (self.open_keys(desk, id), overdue.unwrap_or_default())
        });
        let open = open.into_iter().map(|(key, allowance)| (key, allowance, None));
        let mut taken = Vec::new();
        for (key, most, longer_than) in
            open.chain(overdue.into_iter().map(|key| (key, u64::MAX, self.patience)))
        {
            let most = usize::try_from(most).unwrap_or(usize::MAX).min(budget - taken.len());
            if most > 0 {
                taken.extend(session.take_parked(&key, most, longer_than)?);
            }
        }
        Ok(session.desk(|desk| taken.into_iter().map(|flowfile| parked_waiter(desk, flowfile)).collect()))
    }

    /// Sends on, in order, up to `budget` waiters that may pass or have expired, and keeps the rest.
    fn decide(
        &self,
        settlement: &mut Settlement,
        id: &str,
        waiters: Vec<Waiter>,
        mut budget: usize,
        now: u64,
    ) {
        let mut blocked: HashSet<CompactString> = HashSet::default();
        for Waiter { mut flowfile, label, terms, detour } in waiters {
            let key = label.key.as_str();
            let is_first = !blocked.contains(key)
                && (settlement.label(&flowfile).is_some() || !settlement.has_parked(key));
            let may_pass = allowance(settlement, id, key, &terms) > 0;
            let mode = settlement.board().mode(id, key);
            let started = flowfile
                .attributes
                .get(STARTED)
                .and_then(|millis| millis.parse::<u64>().ok())
                .filter(|_| detour.is_some());
            let waited = started
                .map_or(settlement.waited(&flowfile), |at| Duration::from_millis(now.saturating_sub(at)));
            let is_overdue =
                mode != GateMode::Hold && self.patience.is_some_and(|patience| waited >= patience);
            if budget > 0 && is_first && may_pass {
                budget -= 1;
                self.stamp(&mut flowfile, settlement.board().entry(key));
                if mode == GateMode::Auto {
                    settlement.spend(key, &terms);
                }
                settlement.transfer(flowfile, self.success);
            } else if budget > 0 && is_overdue && !may_pass {
                budget -= 1;
                self.stamp(&mut flowfile, settlement.board().entry(key));
                settlement.transfer(flowfile, self.expired);
            } else {
                if !blocked.contains(key) {
                    blocked.insert(key.into());
                }
                match detour {
                    Some(wait) => {
                        flowfile.set(STARTED, started.unwrap_or(now).to_compact_string());
                        settlement.transfer(flowfile, wait);
                    }
                    None => settlement.park(flowfile, label),
                }
            }
        }
    }

    /// Writes what the key's signals carry on a FlowFile that is leaving.
    fn stamp(&self, flowfile: &mut FlowFile, entry: &Entry) {
        flowfile.unset(STARTED);
        for (name, value) in &entry.attributes {
            if self.replaces_attributes || flowfile.get(name).is_none() {
                flowfile.set(name, value);
            }
        }
        for (name, count) in &entry.counters {
            flowfile.set(format_compact!("wait.counter.{name}"), count.to_compact_string());
        }
        flowfile.set("wait.counter.total", entry.count(None).to_compact_string());
    }
}

fn parked_waiter(desk: &Desk, flowfile: FlowFile) -> Waiter {
    let label = desk.label(&flowfile).cloned().unwrap_or_default();
    // Only an edit takes a label away, and the commit is then refused.
    let terms = terms_in(&label).unwrap_or_default();
    Waiter { flowfile, label, terms, detour: None }
}

/// How many FlowFiles with these terms could pass the Wait now.
fn allowance(desk: &Desk, id: &str, key: &str, terms: &Terms) -> u64 {
    match desk.board().mode(id, key) {
        GateMode::Hold => 0,
        GateMode::Open => u64::MAX,
        _ => desk.board().entry(key).allowance(terms),
    }
}

impl Processor for Wait {
    fn run(&self, session: &mut Session) -> Outcome {
        let _turn = self.turn.lock();
        let (id, budget) = (session.id().to_owned(), session.batch_size(self.buffer));
        let mut waiters = self.take_parked(session, &id, budget)?;
        // What cannot be parked goes out at once, so it has to fit.
        let parks = self.wait.is_none_or(|wait| session.loops_back(wait));
        self.take_newcomers(session, if parks { NEWCOMERS_PER_RUN } else { budget }, &mut waiters)?;
        let now = session.now();
        session.settle(|settlement| self.decide(settlement, &id, waiters, budget, now))?;
        let deadline = self.patience.and_then(|patience| session.desk(|desk| desk.next_overdue(patience)));
        Ok(deadline.map_or(Next::Ready, Next::Deadline))
    }

    fn longest_wait(&self) -> Option<Duration> {
        Some(self.patience.unwrap_or(Duration::MAX))
    }
}
