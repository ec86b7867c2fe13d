use std::collections::BTreeMap;

use super::*;
use crate::processors::map_cache::{detect_duplicate, fetch};

const BY_KEY: (&str, &str) = ("Cache Entry Identifier", "${key}");

impl Line {
    fn limit(&self, entries: usize, bytes: usize, eviction: Eviction) {
        self.engine.core.state.lock().ledger.cache.set_limits(CacheLimits { entries, bytes, eviction });
    }

    fn put(&self, key: &str, value: &[u8]) {
        let put = |settlement: &mut Settlement, _| settlement.cache().put(key, NewValue::new(value.into()));
        self.operator().settle_cached(&[key], false, put).unwrap();
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.operator().cached(&[key]).unwrap().remove(0).map(|value| value.to_vec())
    }

    /// The keys of a space on disk, after a cut. This is no use of them.
    fn stored(&self, space: &str) -> Vec<String> {
        self.engine.cut().unwrap();
        let (rows, _) = self.engine.core.store.scan_rows(space, "", 100_000).unwrap();
        rows.into_iter().map(|(key, _)| key.into()).collect()
    }
}

#[test]
fn each_strategy_evicts_its_own_victim() {
    for (eviction, kept) in [
        (Eviction::Oldest, ["b", "c"]),
        (Eviction::LeastRecent, ["a", "c"]),
        (Eviction::LeastFrequent, ["a", "b"]),
    ] {
        let line = Line::stopped();
        line.limit(4, 100, eviction);
        ["sluicegate:lease", "a", "b", "c"].into_iter().for_each(|key| line.put(key, b"1"));
        ["b", "b", "c", "a", "a"].into_iter().for_each(|key| _ = line.get(key));
        line.put("d", b"1");
        line.put("d", b"a replacement needs no room");
        assert_eq!(line.stored("cache"), [kept[0], kept[1], "d", "sluicegate:lease"]);
    }
}

#[test]
fn bytes_are_limited_and_a_lowered_limit_is_reached_gradually() {
    let line = Line::stopped();
    line.limit(usize::MAX, 50, Eviction::LeastRecent);
    ["a", "b", "c", "d", "e"].into_iter().for_each(|key| line.put(key, &[0; 9]));
    line.put("f", &[0; 10]);
    assert_eq!(line.stored("cache"), ["c", "d", "e", "f"]);
    line.limit(1, 50, Eviction::LeastRecent);
    line.put("g", &[0]);
    assert_eq!(line.stored("cache"), ["e", "f", "g"]);
}

#[test]
fn evictions_match_a_model_when_few_keys_fit_in_memory() {
    const ENTRIES: usize = 60;
    const BYTES: usize = 14_000;
    for (seed, eviction) in (0..).zip([Eviction::Oldest, Eviction::LeastRecent, Eviction::LeastFrequent]) {
        let (line, mut random) = (Line::stopped(), fastrand::Rng::with_seed(seed));
        line.limit(ENTRIES, BYTES, eviction);
        line.keep_resident(SMALL_BUDGET / 4);
        // Each key's uses, tick and value.
        let mut model: BTreeMap<String, (u64, u64, Vec<u8>)> = BTreeMap::new();
        for tick in 0..1500 {
            let key = scattered(random.u64(..120));
            if random.bool() {
                let found = model.get_mut(&key).map(|(uses, last, value)| {
                    *uses += u64::from(eviction == Eviction::LeastFrequent);
                    *last = if eviction == Eviction::Oldest { *last } else { tick };
                    value.clone()
                });
                assert_eq!(line.get(&key), found, "{eviction:?} at {tick}");
                continue;
            }
            let value = vec![tick as u8; if random.u8(..50) == 0 { 5000 } else { random.usize(..400) }];
            let uses = model.remove(&key).map_or(0, |(uses, ..)| uses);
            while model.len() >= ENTRIES
                || model.values().map(|it| 16 + it.2.len()).sum::<usize>() + 16 + value.len() > BYTES
            {
                let victim =
                    model.iter().min_by_key(|(_, (uses, last, _))| (*uses, *last)).unwrap().0.clone();
                model.remove(&victim);
            }
            line.put(&key, &value);
            model.insert(key, (uses, tick, value));
            if random.u8(..5) == 0 {
                assert!(line.stored("cache").iter().eq(model.keys()), "{eviction:?} at {tick}");
            }
        }
        let long = model.values().filter(|(.., value)| value.len() > 256).count();
        assert_eq!((line.stored("cache-values").len(), line.reads_under_lock()), (long, 0));
    }
}

#[test]
fn duplicates_are_known_from_disk_and_a_later_limit_counts_every_key() {
    const KEYS: u64 = 10_000;
    let mut line = Line::stopped();
    line.install(&detect_duplicate::TYPE, &[BY_KEY]);
    line.keep_resident(SMALL_BUDGET);
    line.feed_keys("feeder", (0..KEYS).map(scattered));
    line.engine.run();
    assert!(line.measure(Table::weight) <= SMALL_BUDGET);
    line.restart();
    line.feed_keys("feeder", (5..=KEYS + 5).step_by(10).map(scattered));
    line.engine.run();
    assert_eq!([line.routed("work", "duplicate"), line.routed("work", "non-duplicate")], [KEYS / 10, 1]);
    line.limit(KEYS as usize + 1, usize::MAX, Eviction::Oldest);
    line.put("new", b"value");
    assert_eq!([0, 1].map(|number| line.get(&scattered(number)).is_some()), [false, true]);
    assert_eq!((line.measure(Table::count), line.reads_under_lock()), (10_001, 0));
}

#[test]
fn old_keys_leave_a_cache_that_is_larger_than_memory() {
    let mut line = Line::stopped();
    line.install(&detect_duplicate::TYPE, &[BY_KEY, ("Age Off Duration", "10 sec")]);
    line.keep_resident(SMALL_BUDGET);
    for round in 0..5 {
        line.feed_keys("feeder", (round * 2000..(round + 1) * 2000).map(scattered));
        line.engine.run();
        line.engine.advance(10 * SECOND);
    }
    assert!((2000..3500).contains(&line.engine.core.state.lock().ledger.cache.heads.count()));
}

#[test]
fn large_values_are_read_a_few_at_a_time_outside_the_lock() {
    let mut line = Line::stopped();
    let value = |key: &str| key.as_bytes().repeat(5 << 20);
    ["a", "b", "c"].into_iter().for_each(|key| line.put(key, &value(key)));
    assert_eq!(line.get("c"), Some(value("c")), "before it is durable");
    line.engine.run();
    line.restart();
    line.keep_resident(SMALL_BUDGET);
    assert_eq!(line.operator().cached(&["a", "b", "c"]).unwrap().len(), 2);

    line.install(&detect_duplicate::TYPE, &[BY_KEY]);
    line.feed_keys("feeder", ["a", "b", "c", "d"].map(String::from).into_iter());
    line.engine.run();
    assert_eq!([line.routed("work", "duplicate"), line.routed("work", "non-duplicate")], [3, 1]);

    let properties =
        [BY_KEY, ("Put Cache Value In Attribute", "got"), ("Max Length To Put In Attribute", "2")];
    let node = line.workshop.node("work", &fetch::TYPE, &properties, |_| vec!["out".into()]);
    line.rewire(|blueprint| blueprint.nodes[0] = node);
    line.feed_keys("feeder", ["c,b,a", "a"].map(String::from).into_iter());
    line.engine.run();
    let out = line.engine.contents("out");
    assert_eq!([&out[0]["got.a"], &out[0]["got.c"], &out[1]["got"]], ["aa", "cc", "aa"]);
    assert!(line.measure(Table::weight) <= 2 * SMALL_BUDGET && line.reads_under_lock() == 0);
}

#[test]
fn a_failed_read_is_not_taken_for_a_new_key() {
    let mut line = Line::stopped();
    line.put("K", b"seen before");
    line.engine.run();
    line.restart();
    line.install(&detect_duplicate::TYPE, &[BY_KEY]);
    line.feed_keys("feeder", ["K".to_owned()].into_iter());
    line.fail_reads(true);
    line.advance(SECOND);
    assert!(line.engine.node("work").fault.is_some());
    line.fail_reads(false);
    line.advance(3600 * SECOND);
    assert_eq!([line.routed("work", "duplicate"), line.routed("work", "non-duplicate")], [1, 0]);
}

#[test]
fn uses_are_saved_only_for_the_keys_that_have_to_leave_memory() {
    let line = Line::stopped();
    line.limit(1000, usize::MAX, Eviction::LeastRecent);
    (0..100).for_each(|number| line.put(&scattered(number), b"value"));
    line.engine.run();
    (0..100).for_each(|number| assert!(line.get(&scattered(number)).is_some()));
    let budget = line.measure(Table::weight) - 1;
    line.keep_resident(budget);
    (0..3).for_each(|_| line.engine.core.state.lock().ledger.evict());
    assert!((1..400).contains(&line.unwritten()), "{}", line.unwritten());
    line.engine.cut().unwrap();
    assert_eq!((line.unwritten(), line.measure(Table::weight) <= budget), (0, true));
}
