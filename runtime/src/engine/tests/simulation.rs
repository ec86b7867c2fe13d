//! Random flows and signals against a simple model, with the power cut at every storage step.
//!
//! The model is a list of what was fed and which cut covers it. After a crash the store must hold
//! exactly one of those cuts, no older than the last acknowledged. In the end every FlowFile of that
//! history has reached the sink as often as the flow multiplies it, and the gate's account is exact.

use std::collections::BTreeSet;

use fastrand::Rng;
use sluicegate_protocol::Prioritizer;

use super::*;
use crate::processors::{notify, wait};
use crate::store::INLINE_LIMIT;
use crate::store::tests::Disk;

const SEEDS: u64 = 8;
const ACTIONS: usize = 40;

/// Stands for the world outside, which a crash does not roll back: by uuid, the number and piece.
type Delivered = Arc<Mutex<BTreeMap<String, (u64, String)>>>;

fn content_of(number: u64, size: usize) -> Vec<u8> {
    vec![number as u8; size]
}

fn sink(delivered: Delivered) -> NodePlan {
    let mut node = scripted("sink", &[&[]], move |session, to| {
        for flowfile in session.take(3)? {
            let attribute = |name| flowfile.get(name).unwrap_or_default().into_owned();
            let (number, size) = (attribute("number").parse()?, attribute("size").parse()?);
            let content =
                if session.read_all(&flowfile)? == content_of(number, size) { "" } else { "corrupt" };
            let delivery = (number, attribute("piece") + content);
            let earlier = delivered.lock().insert(flowfile.uuid(), delivery.clone());
            assert!(earlier.is_none_or(|earlier| earlier == delivery), "a repeat differs");
            session.transfer(flowfile, to[0]);
        }
        Ok(Next::Ready)
    });
    node.work.as_mut().unwrap().execution = Execution::Sink;
    node
}

/// A step of the flow, and how many FlowFiles it makes of one.
fn random_stage(random: &mut Rng, id: &str, output: &str) -> (NodePlan, u64) {
    let batch = random.usize(1..6);
    match random.u8(..4) {
        0 => (scripted(id, &[&[output]], forward), 1),
        1 => {
            let rewrite = move |session: &mut Session, to: &[Relationship]| {
                for mut flowfile in session.take(batch)? {
                    let bytes = session.read_all(&flowfile)?;
                    flowfile.set_content(session.content(&bytes)?);
                    session.transfer(flowfile, to[0]);
                }
                Ok(Next::Ready)
            };
            (scripted(id, &[&[output]], rewrite), 1)
        }
        2 => {
            let halve = move |session: &mut Session, to: &[Relationship]| {
                for parent in session.take(batch)? {
                    for half in ["a", "b"] {
                        let mut child = session.child(&Family::of(&parent, []));
                        child.set("piece", parent.get("piece").unwrap_or_default().into_owned() + half);
                        child.set_content(parent.content.clone());
                        session.transfer(child, to[0]);
                    }
                    session.remove(parent);
                }
                Ok(Next::Ready)
            };
            (scripted(id, &[&[output]], halve), 2)
        }
        _ => {
            let moods = Mutex::new(random.fork());
            let flaky = move |session: &mut Session, to: &[Relationship]| {
                forward(session, to)?;
                if moods.lock().u8(..4) == 0 { Err(Failure::new("flaky")) } else { Ok(Next::Ready) }
            };
            (scripted(id, &[&[output]], flaky), 1)
        }
    }
}

/// What one commit fed, and how many cuts had been committed by then.
struct Fed {
    numbers: std::ops::Range<u64>,
    signals: u64,
    ticket: Ticket,
    commits_before: u64,
}

struct World {
    random: Rng,
    line: Line,
    disk: Arc<Mutex<Disk>>,
    delivered: Delivered,
    history: Vec<Fed>,
    next_number: u64,
    target: u64,
    releasable: u64,
    /// How many FlowFiles one becomes by the gate, and by the sink.
    copies: (u64, u64),
}

impl World {
    fn new(seed: u64, dies_at: Option<usize>) -> Self {
        let mut random = Rng::with_seed(seed);
        let (disk, delivered) = (Arc::new(Mutex::new(Disk::default())), Delivered::default());
        let probe = disk.clone();
        let durability =
            Durability { sync: false, probe: Some(Arc::new(move |step| probe.lock().step(step))) };
        let mut line = Line::with(Options { durability, ..Options::manual() }, forward);
        *disk.lock() = Disk::dying_at(dies_at);

        let (target, releasable) = (random.u64(1..4), random.u64(1..6));
        let (n, m) = (target.to_string(), releasable.to_string());
        let key = ("Release Signal Identifier", "K");
        let terms = [
            key,
            ("Target Signal Count", &n),
            ("Releasable FlowFile Count", &m),
            ("Expiration Duration", "never"),
        ];
        let mut nodes = vec![feeder("feeder", "q0"), feeder("signaller", "signals"), sink(delivered.clone())];
        nodes.push(line.workshop.node("notify", &notify::TYPE, &[key], |_| vec![]));
        let mut ids = vec!["feeder".to_owned()];
        let stages = random.usize(2..5);
        let (gate_at, mut copies) = (random.usize(..stages), (1, 1));
        for stage in 0..stages {
            let output = format!("q{}", stage + 1);
            if stage == gate_at {
                let route = |relationship: &str| {
                    if relationship == "success" { vec![output.clone()] } else { vec![] }
                };
                nodes.push(line.workshop.node("wait", &wait::TYPE, &terms, route));
                copies.0 = copies.1;
            } else {
                let (node, factor) = random_stage(&mut random, &format!("stage{stage}"), &output);
                nodes.push(node);
                copies.1 *= factor;
            }
            ids.push(nodes[nodes.len() - 1].id.clone());
        }
        ids.push("sink".into());
        let mut queues = vec![connect("signals", "signaller", "notify")];
        queues.extend(ids.windows(2).enumerate().map(|(index, ends)| QueuePlan {
            // The model expects every FlowFile to reach the gate, shut or not.
            max_count: if index == gate_at { 0 } else { [0, 4, 50][random.usize(..3)] },
            prioritizers:
                [vec![], vec![Prioritizer::Newest], vec![Prioritizer::Priority]][random.usize(..3)].clone(),
            ..connect(&format!("q{index}"), &ends[0], &ends[1])
        }));
        line.rewire(|blueprint| *blueprint = Blueprint { nodes, queues });
        Self {
            random,
            line,
            disk,
            delivered,
            history: Vec::new(),
            next_number: 0,
            target,
            releasable,
            copies,
        }
    }

    fn feed(&mut self, count: u64, size: usize, signals: u64) -> Result<(), Failure> {
        let numbers = self.next_number..self.next_number + count;
        self.next_number += count;
        let (mut session, _) =
            self.line.engine.session(if signals > 0 { "signaller" } else { "feeder" }).unwrap();
        for number in numbers.clone().chain(0..signals) {
            let mut flowfile = session.create();
            for (name, value) in
                [("number", number), ("size", size as u64), ("priority", self.random.u64(..5))]
            {
                flowfile.set(name, value.to_string());
            }
            flowfile.set_content(session.content(&content_of(number, size))?);
            session.transfer(flowfile, Relationship(0));
        }
        let ticket = session.commit()?;
        self.history.push(Fed { numbers, signals, ticket, commits_before: self.disk.lock().commits });
        Ok(())
    }

    fn act(&mut self) {
        let few = self.random.u64(1..5);
        // Feeding and cutting fail only when the power has gone, which the caller looks for.
        match self.random.u8(..40) {
            0 => _ = self.feed(80, INLINE_LIMIT, 0),
            1..4 => _ = self.feed(1, INLINE_LIMIT + 1, 0),
            4..10 => _ = self.feed(few, 10, 0),
            10..16 => _ = self.feed(0, 0, few),
            16..24 => _ = self.line.engine.cut(),
            25 => _ = self.line.engine.core.store.fold_all(),
            26 => _ = self.line.engine.core.store.shrink(),
            24 => self.line.engine.advance(30 * SECOND),
            _ => (0..few * 2).for_each(|_| _ = self.line.engine.step()),
        }
    }

    fn crash(&mut self) {
        let commits = self.disk.lock().commits;
        let (kept, lost): (Vec<_>, Vec<_>) =
            self.history.drain(..).partition(|fed| fed.commits_before < commits);
        assert!(lost.iter().all(|fed| self.line.engine.fate(fed.ticket).is_none()), "acknowledged too early");
        self.history = kept;
        self.line.restart_after(|data| self.disk.lock().lose_unsynced_writes(data));
    }

    fn drain(&self) {
        for _ in 0..200 {
            self.line.advance(30 * SECOND);
            if self.line.engine.report().queues.iter().all(|queue| queue.count == queue.parked) {
                return self.line.advance(30 * SECOND);
            }
        }
        panic!("the flow does not drain: {:?}", self.line.engine.report().queues);
    }

    fn check(mut self) {
        self.disk.lock().dies_at = None;
        self.drain();
        let fed: Vec<u64> = self.history.iter().flat_map(|fed| fed.numbers.clone()).collect();
        let signals: u64 = self.history.iter().map(|fed| fed.signals).sum();
        let at_gate = fed.len() as u64 * self.copies.0;
        let passed = at_gate.min(signals / self.target * self.releasable);
        let bought = passed.div_ceil(self.releasable);
        let gate = &wait::list(&self.line.engine, &Default::default()).items[0];
        let expected = (signals - bought * self.target, bought * self.releasable - passed, at_gate - passed);
        assert_eq!((gate.signals as u64, gate.passes, gate.waiting), expected, "signals, passes and waiting");
        assert_eq!(self.delivered.lock().len() as u64, passed * self.copies.1 / self.copies.0);

        wait::signal(&self.line.engine, "K", None, 1 << 40).unwrap();
        self.drain();
        let delivered = self.delivered.lock().values().cloned().collect::<BTreeSet<_>>();
        assert_eq!(delivered.len(), self.delivered.lock().len(), "a repeat has another uuid");
        assert!(delivered.iter().all(|(_, piece)| !piece.contains("corrupt")));
        let each_copy = fed.iter().flat_map(|number| (0..self.copies.1).map(|_| *number));
        assert_eq!(
            delivered.iter().map(|(number, _)| *number).collect::<Vec<_>>(),
            each_copy.collect::<Vec<_>>()
        );
        self.line.restart();
        assert_eq!(
            (self.line.rows("chunks"), self.line.rows("bodies"), self.line.content_files()),
            (0, 0, 0)
        );
    }
}

/// Returns how many storage steps there were, and whether any was a spill.
fn simulate(seed: u64, dies_at: Option<usize>) -> (usize, bool) {
    println!("seed {seed}, power cut at step {dies_at:?}");
    let (mut world, mut spilled) = (World::new(seed, dies_at), false);
    for _ in 0..ACTIONS {
        world.act();
        spilled |= !world.disk.lock().spilled.is_empty();
        if world.disk.lock().is_dead() {
            world.crash();
        }
    }
    let steps = world.disk.lock().steps;
    world.check();
    (steps, spilled)
}

#[test]
fn a_power_cut_at_any_storage_step_loses_and_doubles_nothing() {
    let seeds = std::env::var("SLUICE_SIMULATION_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let (mut crashes, mut spills) = (0, 0);
    for seed in 0..seeds {
        let (steps, spilled) = simulate(seed, None);
        (0..steps).for_each(|step| _ = simulate(seed, Some(step)));
        crashes += steps;
        spills += usize::from(spilled);
    }
    assert!(
        crashes > 100 && spills > 0,
        "{crashes} crashes and {spills} runs with a spill are too few to tell"
    );
}
