mod crashes;
mod fairness;
mod fatal;
mod faults;
mod keys;
mod pace;
mod quarantine;
mod queues;
mod retry;
mod room;
mod scheduling;
mod simulation;
mod threads;

use std::time::Duration;

use super::testing::{Workshop, connect, feeder, scripted};
use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn forward(session: &mut Session, relationships: &[Relationship]) -> Outcome {
    for flowfile in session.take_batch()? {
        session.transfer(flowfile, relationships[0]);
    }
    Ok(Next::Ready)
}

/// `feeder` → `in` → `work` → `out`.
struct Line {
    engine: Engine,
    blueprint: Blueprint,
    options: Options,
    workshop: Workshop,
}

impl Line {
    fn new(run: impl Fn(&mut Session, &[Relationship]) -> Outcome + Send + Sync + 'static) -> Self {
        Self::with(Options::manual(), run)
    }

    fn with(
        options: Options,
        run: impl Fn(&mut Session, &[Relationship]) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        let workshop = Workshop::new();
        let blueprint = Blueprint {
            nodes: vec![scripted("work", &[&["out"], &[]], run), feeder("feeder", "in")],
            queues: vec![connect("in", "feeder", "work"), connect("out", "work", "")],
        };
        let engine = workshop.open(options.clone());
        engine.apply(blueprint.clone());
        Self { engine, blueprint, options, workshop }
    }

    fn rewire(&mut self, change: impl FnOnce(&mut Blueprint)) {
        change(&mut self.blueprint);
        self.engine.apply(self.blueprint.clone());
    }

    fn configure(&mut self, change: impl FnOnce(&mut Work)) {
        self.rewire(|blueprint| change(blueprint.nodes[0].work.as_mut().unwrap()));
    }

    fn set_running(&mut self, running: bool) {
        self.rewire(|blueprint| blueprint.nodes[0].running = running);
    }

    /// Feeds the numbers as content, in one commit.
    fn feed(&self, numbers: std::ops::Range<u64>) -> Ticket {
        let texts: Vec<String> = numbers.map(|number| number.to_string()).collect();
        self.engine.feed("feeder", texts.iter().map(|text| (&[][..], text.as_bytes())))
    }

    fn numbers(&self, queue: &str) -> Vec<u64> {
        self.engine.contents(queue).iter().map(|seen| seen.text().parse().unwrap()).collect()
    }

    fn advance(&self, duration: Duration) {
        self.engine.advance(duration);
        self.engine.run();
    }

    fn data(&self) -> std::path::PathBuf {
        self.workshop.folder().join("data")
    }

    /// Crashes, lets `meddle` at the data folder, and starts again.
    fn restart_after(&mut self, meddle: impl FnOnce(&Path)) {
        self.engine.close();
        meddle(&self.data());
        self.engine = self.workshop.open(self.options.clone());
        self.engine.apply(self.blueprint.clone());
    }

    fn restart(&mut self) {
        self.restart_after(|_| {});
    }

    fn rows(&self, table: &str) -> i64 {
        self.engine.core.store.count(table)
    }

    fn content_files(&self) -> usize {
        std::fs::read_dir(self.data().join("content")).unwrap().count()
    }

    fn notices(&self) -> String {
        self.engine.take_notices().into_iter().map(|notice| notice.message).collect::<Vec<_>>().join("\n")
    }
}

fn range(numbers: std::ops::Range<u64>) -> Vec<u64> {
    numbers.collect()
}
