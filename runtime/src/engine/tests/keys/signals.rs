use std::collections::BTreeMap;

use super::*;
use crate::engine::signals::SignalPage;
use crate::gates::{Board, Entry, Signal, Terms};
use crate::processors::{notify, wait};

const BY_KEY: (&str, &str) = ("Release Signal Identifier", "${key}");

fn one(key: &str) -> Signal {
    Signal { key: key.into(), counter: "default".into(), delta: 1, ..Signal::default() }
}

impl Line {
    fn signal(&self, signal: &Signal) {
        self.engine.change_signals(&signal.key, |board, now| board.signal(signal, now)).unwrap();
    }

    fn listed(&self, page: usize) -> Vec<(String, Entry)> {
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let SignalPage { entries, next } = self.engine.signal_page(after.as_deref(), page).unwrap();
            assert!(entries.len() <= page);
            all.extend(entries.into_iter().map(|(key, entry)| (key.into(), entry)));
            after = next;
            if after.is_none() {
                return all;
            }
        }
    }

    /// Lets every sweep and every pause between sweeps end.
    fn sweep(&self) {
        (0..20).for_each(|_| self.advance(SECOND));
    }
}

#[test]
fn a_burst_of_keys_pauses_its_own_notify_alone_and_goes_to_disk() {
    const KEYS: u64 = 15_000;
    let mut line = Line::stopped();
    line.install(&notify::TYPE, &[BY_KEY]);
    let other = line.workshop.node("other", &notify::TYPE, &[BY_KEY], |_| vec![]);
    line.rewire(|blueprint| {
        blueprint.nodes.extend([other, feeder("beside", "few")]);
        blueprint.queues.push(connect("few", "beside", "other"));
    });
    line.keep_resident(SMALL_BUDGET);
    line.feed_keys("feeder", (0..KEYS).map(scattered));
    line.engine.cut().unwrap();
    while line.engine.step() {}
    line.engine.advance(60 * SECOND);
    assert_eq!(line.engine.node("work").activity, Activity::AwaitingStore);
    assert!(line.engine.signal_count() < KEYS / 2 && line.unwritten() < 3 * row_cap(usize::MAX));
    line.feed_keys("beside", ["unrelated".to_owned()].into_iter());
    while line.engine.step() {}
    assert_eq!(line.routed("other", "success"), 1, "it did not wait for the burst's cut");

    line.engine.run();
    line.feed_keys("feeder", (0..KEYS).step_by(10).map(scattered));
    line.engine.run();
    assert_eq!((line.engine.signal_count(), line.unwritten(), line.reads_under_lock()), (KEYS + 1, 0, 0));
    assert!(line.measure(Table::weight) <= SMALL_BUDGET);

    line.restart();
    assert_eq!(line.measure(Table::weight), 0, "a start loads none");
    assert!(line.engine.signal_count() < KEYS, "nor does it wait until all are counted");
    // These fall on both sides of where the count has come to.
    (KEYS..KEYS + 50).for_each(|number| line.signal(&one(&scattered(number))));
    for key in (1..10).map(scattered) {
        line.engine.change_signals(&key, |board, _| board.reset(&key)).unwrap();
    }
    line.engine.run();
    assert_eq!(line.engine.signal_count(), KEYS + 1 + 50 - 9);
    assert_eq!(
        [0, 1, 11].map(|number| line.engine.signals(&scattered(number)).unwrap().count(None)),
        [2, 0, 1]
    );
}

#[test]
fn signals_match_a_model_through_evictions_expiries_and_crashes() {
    for seed in 0..4 {
        let (mut line, mut random) = (Line::stopped(), fastrand::Rng::with_seed(seed));
        let (mut model, mut durable) = (BTreeMap::<String, Entry>::new(), BTreeMap::new());
        // The test's clock starts again with the runtime, so no run has both crashes and expiries.
        let expires = seed % 2 == 0;
        line.keep_resident(SMALL_BUDGET / 4);
        for _ in 0..1500 {
            let (key, now) = (scattered(random.u64(..80)), line.engine.core.clock.now().wall);
            model.retain(|_, entry| !entry.is_spent() && entry.expires.is_none_or(|at| at > now));
            match random.u8(..40) {
                0..5 => {
                    line.engine.run();
                    durable = model.clone();
                }
                5..8 if expires => line.engine.advance(Duration::from_millis(random.u64(..300))),
                5 => {
                    line.restart();
                    line.keep_resident(SMALL_BUDGET / 4);
                    model = durable.clone();
                }
                8 => {
                    assert_eq!(line.listed(random.usize(1..30)), Vec::from_iter(model.clone()), "seed {seed}")
                }
                kind => {
                    let time_to_live = (expires && random.bool()).then(|| random.u64(1..2000));
                    let signal = Signal { delta: random.i64(-1..4), time_to_live, ..one(&key) };
                    let terms = Terms { counter: None, target: 2, releasable: 3 };
                    let change = |board: &mut Board, now| {
                        if kind % 2 == 0 && board.entry(&key).allowance(&terms) > 0 {
                            board.spend(&key, &terms);
                        } else {
                            board.signal(&signal, now);
                        }
                        board.entry(&key).clone()
                    };
                    let mut board = Board::default();
                    board.restore(&key, model.remove(&key).unwrap_or_default());
                    let expected = change(&mut board, now);
                    assert_eq!(line.engine.change_signals(&key, change).unwrap(), expected, "seed {seed}");
                    model.insert(key, expected);
                }
            }
        }
        line.sweep();
        model.retain(|_, entry| !entry.is_spent() && entry.expires.is_none());
        assert_eq!(line.engine.signal_count(), model.len() as u64, "seed {seed}");
        assert_eq!(line.engine.core.store.scan_rows("signals", "", 100).unwrap().0.len(), model.len());
    }
}

#[test]
fn keys_on_disk_expire_at_once_and_are_removed_a_page_at_a_time() {
    let mut line = Line::stopped();
    line.install(&notify::TYPE, &[BY_KEY, ("Signal Time To Live", "1 hour")]);
    line.feed_keys("feeder", (0..3000).map(scattered));
    line.signal(&one("lasting"));
    line.engine.run();
    line.restart();
    line.advance(3500 * SECOND);
    assert_eq!(line.engine.signals(&scattered(7)).unwrap().count(None), 1);
    line.engine.advance(101 * SECOND);
    assert_eq!((line.engine.signals(&scattered(8)).unwrap(), line.listed(100).len()), (Entry::default(), 1));
    let mut counts = vec![line.engine.signal_count()];
    while line.engine.step() {
        counts.push(line.engine.signal_count());
    }
    assert!(counts.windows(2).all(|pair| pair[0] - pair[1] <= table::PAGE as u64), "{counts:?}");
    line.sweep();
    assert_eq!((counts[0], line.engine.signal_count()), (3001, 1));
}

#[test]
fn a_failed_read_is_not_taken_for_no_signals() {
    for kind in [&notify::TYPE, &wait::TYPE] {
        let mut line = Line::stopped();
        line.signal(&Signal { delta: 5, ..one("K") });
        line.engine.run();
        line.restart();
        line.install(kind, &[BY_KEY]);
        line.feed_keys("feeder", ["K".to_owned()].into_iter());
        line.fail_reads(true);
        line.sweep();
        assert!(line.engine.signals("K").is_err() && line.engine.node("work").fault.is_some());
        assert_eq!((line.engine.queue("in").count, line.engine.queue("in").parked), (1, 0));
        line.fail_reads(false);
        line.advance(3600 * SECOND);
        let expected = if kind.about.name == "Notify" { 6 } else { 4 };
        assert_eq!(
            (line.routed("work", "success"), line.engine.signals("K").unwrap().count(None)),
            (1, expected)
        );
    }
}

#[test]
fn a_commit_cannot_use_a_key_that_it_has_not_named() {
    let line = Line::stopped();
    let both = |settlement: &mut Settlement| {
        ["a", "b"].map(one).iter().for_each(|it| settlement.board_mut().signal(it, 1))
    };
    assert!(line.operator().settle_signals(&["a".into()], both).is_err());
    assert_eq!(line.engine.signal_count(), 0);
    line.operator().settle_signals(&["a".into(), "b".into()], both).unwrap();
    assert_eq!(line.engine.signal_count(), 2);
}

#[test]
fn a_commit_that_is_kept_for_a_retry_sends_no_signal() {
    // A blank key fails, so its part of the batch could be published without the rest.
    for (retried, keys) in [("success", &["K"][..]), ("success", &["K", " "]), ("failure", &["K", " "])] {
        let mut line = Line::stopped();
        line.install(&notify::TYPE, &[BY_KEY]);
        let relationships = vec![retried.into()];
        let retry = RetryPlan { relationships, attempts: 2, yields: false, max_backoff: SECOND };
        line.configure(|work| work.settings.retry = Some(retry));
        line.feed_keys("feeder", keys.iter().map(|key| (*key).to_owned()));
        line.sweep();
        assert_eq!((line.routed("work", "success"), line.engine.queue("in").count), (1, 0));
        assert_eq!(line.engine.signals("K").unwrap().count(None), 1, "{retried} of {keys:?}");
    }
}

#[test]
fn a_sweep_waits_for_its_removals_to_be_written() {
    let mut line = Line::stopped();
    line.install(&notify::TYPE, &[BY_KEY, ("Signal Time To Live", "1 min")]);
    line.feed_keys("feeder", (0..12_000).map(scattered));
    line.engine.run();
    for _ in 0..100 {
        line.engine.advance(SECOND);
        while line.engine.step() {}
    }
    let cap = row_cap(usize::MAX);
    assert!((cap..cap + cap / 4).contains(&line.unwritten()), "{}", line.unwritten());
    line.sweep();
    assert_eq!(line.engine.signal_count(), 0);
}

#[test]
fn many_counters_stay_decoded_without_outliving_a_rollback_or_their_time() {
    let line = Line::stopped();
    let total = || line.engine.signals("K").unwrap().count(None);
    let is_decoded = || {
        let signals = &line.engine.core.state.lock().ledger.signals;
        signals.table.peek("K").flatten().is_some_and(|row| signals.decoded.get(row).is_some())
    };
    (0..100).for_each(|number| line.signal(&Signal { counter: scattered(number).into(), ..one("K") }));
    assert_eq!((total(), is_decoded()), (100, true));
    let strays = |settlement: &mut Settlement| {
        ["K", "unnamed"].map(one).iter().for_each(|it| settlement.board_mut().signal(it, 1))
    };
    assert!(line.operator().settle_signals(&["K".into()], strays).is_err());
    line.operator().settle_signals(&["K".into()], |_| {}).unwrap();
    assert_eq!((total(), is_decoded()), (100, true));
    line.signal(&Signal { time_to_live: Some(1000), ..one("K") });
    line.engine.advance(SECOND);
    assert_eq!(total(), 0);
    line.signal(&one("K"));
    assert_eq!((total(), is_decoded()), (1, false));
}

#[test]
fn what_changes_during_a_read_of_the_disk_overrules_it() {
    let line = Line::stopped();
    line.keep_resident(0);
    let (core, table) = (&line.engine.core, crate::engine::signals::table);
    let mut state = core.state.lock();
    let meanwhile = |_: &table::Disk| {
        line.signal(&one("K"));
        line.engine.cut()
    };
    core.read_pinned(&mut state, table, meanwhile).unwrap();
    assert!(table(&mut state.ledger).peek("K").is_some_and(|row| row.is_some()));
    state.ledger.evict();
    assert!(table(&mut state.ledger).peek("K").is_none(), "after the read it may leave memory");
}
