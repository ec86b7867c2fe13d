//! With real threads and a real clock.

use std::sync::mpsc;

use sluicegate_protocol::{GateFilter, InputRule};

use super::*;
use crate::processors::{notify, wait};

pub fn threaded() -> Options {
    Options { manual: false, ..Options::manual() }
}

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + 120 * SECOND;
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_forced_stop_returns_the_flowfile_and_refuses_the_late_commit() {
    let (wake, woken) = mpsc::channel::<()>();
    let (report, reported) = mpsc::channel();
    let woken = Mutex::new(woken);
    let mut line = Line::with(threaded(), move |session, to| {
        let Some(flowfile) = session.take_one()? else { return Ok(Next::Ready) };
        report.send(None).unwrap();
        woken.lock().recv().unwrap();
        session.transfer(flowfile, to[0]);
        report.send(Some(session.commit().is_ok())).unwrap();
        Ok(Next::Ready)
    });
    line.feed(0..1);
    assert_eq!(reported.recv(), Ok(None));
    line.set_running(false);
    assert_eq!(line.engine.node("work").tasks, 1, "it is stopping");
    line.engine.abandon_tasks("work");
    assert_eq!(line.engine.node("work").tasks, 0);
    wake.send(()).unwrap();
    assert_eq!(reported.recv(), Ok(Some(false)));
    assert_eq!((line.numbers("in"), line.numbers("out")), (vec![0], vec![]));

    line.set_running(true);
    wake.send(()).unwrap();
    eventually("it passes after a restart", || line.numbers("out") == [0]);
}

#[test]
fn starting_and_stopping_with_timers_pending_always_ends() {
    let mut line = Line::with(threaded(), |_, _| Ok(Next::Poll(Duration::from_millis(1))));
    line.blueprint.queues[0].to.clear();
    line.configure(|work| work.input = InputRule::Forbidden);
    (0..2_000).for_each(|round| line.engine.set_running("work", round % 2 == 0));
    line.engine.shutdown(120 * SECOND).unwrap();
    assert_eq!(line.engine.node("work").tasks, 0);
}

#[test]
fn concurrent_notifiers_release_exactly_one_waiter_a_signal() {
    let workshop = Workshop::new();
    let key = [("Release Signal Identifier", "K")];
    let gate = workshop.node("wait", &wait::TYPE, &key, |relationship| vec![relationship.into()]);
    let mut notify = workshop.node("notify", &notify::TYPE, &key, |_| vec![]);
    notify.work.as_mut().unwrap().settings.tasks = 32;
    let mut queues = vec![connect("waiting", "data", "wait"), connect("signals", "signaller", "notify")];
    queues.extend(["success", "expired", "failure", "wait"].map(|id| connect(id, "wait", "")));
    let engine = workshop.open(threaded());
    engine.apply(Blueprint {
        nodes: vec![gate, notify, feeder("data", "waiting"), feeder("signaller", "signals")],
        queues,
    });
    let send = |node: &str, batches: usize| {
        (0..batches).for_each(|_| _ = engine.feed(node, [(&[][..], &[][..]); 10]))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| send("data", 1_000));
        (0..8).for_each(|_| _ = scope.spawn(|| send("signaller", 125)));
    });
    eventually("all pass", || engine.queue("success").count == 10_000);
    assert!(engine.signals("K").unwrap().is_spent(), "no signal is left over");

    std::thread::scope(|scope| (0..32).for_each(|_| _ = scope.spawn(|| send("signaller", 100))));
    eventually("all are sent", || engine.queue("signals").count == 0);
    assert_eq!(wait::list(&engine, &GateFilter::default()).items[0].signals, 32_000);
    assert_eq!(engine.take_notices(), []);
}

#[test]
fn a_shut_gate_causes_no_cuts_and_no_tasks() {
    let mut runner = testing::Runner::new(&wait::TYPE, &[("Release Signal Identifier", "K")]);
    runner.enqueue(&[], "").run().engine.advance(60 * SECOND);
    assert!(!runner.engine.step());
    assert_eq!(runner.engine.core.state.lock().dirty_since, None);
}
