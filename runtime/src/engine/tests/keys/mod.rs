//! Signals, cached values and state: counted while unwritten, and on disk beyond a budget.

mod cache;
mod signals;

use std::sync::atomic::Ordering::Relaxed;

use sluicegate_protocol::{Activity, InputRule};

use super::*;
use crate::engine::table::Table;
use crate::engine::unwritten::row_cap;

/// A few dozen keys.
const SMALL_BUDGET: usize = 8 << 10;

impl Line {
    fn stopped() -> Self {
        let mut line = Self::new(forward);
        line.set_running(false);
        line
    }

    pub(super) fn keep_resident(&self, weight: usize) {
        let ledger = &mut self.engine.core.state.lock().ledger;
        ledger.signals.table.budget = weight;
        ledger.cache.set_budget(weight);
    }

    /// The sum over the tables.
    fn measure(&self, of: impl Fn(&Table) -> usize) -> usize {
        let ledger = &self.engine.core.state.lock().ledger;
        [&ledger.signals.table, &ledger.cache.heads, &ledger.cache.bodies].map(of).iter().sum()
    }

    fn fail_reads(&self, fails: bool) {
        let ledger = &self.engine.core.state.lock().ledger;
        [&ledger.signals.table, &ledger.cache.heads]
            .iter()
            .for_each(|table| table.disk.fails.store(fails, Relaxed));
    }

    fn reads_under_lock(&self) -> usize {
        self.measure(|table| table.reads_under_lock.get())
    }

    fn unwritten(&self) -> usize {
        self.engine.core.state.lock().ledger.journal.unwritten
    }

    fn operator(&self) -> Session {
        self.engine.session("work").unwrap().0
    }

    /// Puts a real processor in the place of `work`, with all its relationships terminated.
    fn install(&mut self, kind: &ProcessorType, properties: &[(&str, &str)]) {
        let node = self.workshop.node("work", kind, properties, |_| vec![]);
        self.rewire(|blueprint| blueprint.nodes[0] = node);
    }

    fn feed_keys(&self, feeder: &str, keys: impl Iterator<Item = String>) {
        let keys: Vec<String> = keys.collect();
        let attributes: Vec<_> = keys.iter().map(|key| [("key", key.as_str())]).collect();
        self.engine.feed(feeder, attributes.iter().map(|pairs| (&pairs[..], &b"content"[..])));
    }

    fn routed(&self, node: &str, relationship: &str) -> u64 {
        self.engine.node(node).routed.into_iter().find(|(name, _)| name == relationship).map_or(0, |it| it.1)
    }
}

/// Distinct, and in no order.
fn scattered(number: u64) -> String {
    format!("{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[test]
fn state_pushes_back_on_its_writer_and_is_copied_whole_in_steps() {
    let line = Line::new(|session, _| {
        for flowfile in session.take(100)? {
            session.set_state(&flowfile.identity.number.to_string(), Some(vec![7; 1000]));
            session.remove(flowfile);
        }
        Ok(Next::Ready)
    });
    line.feed(0..3000);
    line.engine.cut().unwrap();
    while line.engine.step() {}
    assert_eq!(line.engine.node("work").activity, Activity::AwaitingStore);
    assert!(line.engine.queue("in").count >= 1900);
    line.engine.run();
    assert_eq!(line.unwritten(), 0);
    assert!(line.engine.core.state.lock().ledger.values.after("component/work", None).len() < 200);
    assert_eq!(line.operator().all_state().len(), 3000);
    line.engine.delete_state("work", 0);
    assert_eq!(line.engine.first_generations(), [""; 0]);
}

#[test]
fn past_the_cap_only_those_who_caused_the_load_are_held_back() {
    const CAP: usize = 1 << 20;
    let mut line = Line::stopped();
    line.rewire(|blueprint| blueprint.queues[0].to = String::new());
    line.configure(|work| (work.execution, work.input) = (Execution::Listener, InputRule::Forbidden));
    let wiring = |id: &str| {
        let state = line.engine.core.state.lock();
        state.nodes[state.node_indexes[id]].wiring.clone().unwrap()
    };
    let (listener, bulk) = (wiring("work"), wiring("feeder"));
    let held_back_after = |node: &str, bytes: usize| {
        line.engine.feed(node, vec![(&[][..], &[0; 1000][..]); bytes / 1000]);
        let journal = &line.engine.core.state.lock().ledger.journal;
        [&bulk, &listener].map(|wiring| journal.holds_back(wiring, CAP))
    };
    assert_eq!(held_back_after("work", CAP / 10), [false, false]);
    assert_eq!(held_back_after("feeder", 2 * CAP), [true, false]);
    assert_eq!(held_back_after("feeder", CAP), [true, true], "memory stays bounded, whoever is to blame");
    line.engine.cut().unwrap();
    assert_eq!(held_back_after("work", CAP), [false, true]);
}
