//! Runs the real engine and store in a temporary folder, one step at a time, on a clock that moves
//! only when told to. `Runner` puts one processor between an input and a queue per relationship.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sluicegate_protocol::{ConnectionStatus, InputRule, Pairs};
use tempfile::TempDir;

use super::pool::{self, Lane};
use super::*;
use crate::expression::Privacy;
use crate::secret::Secrecy;

impl Options {
    pub fn manual() -> Self {
        Self { durability: Durability { sync: false, probe: None }, manual: true, ..Self::default() }
    }
}

impl Engine {
    /// Runs one task or job, if any is ready.
    pub fn step(&self) -> bool {
        let mut state = self.core.state.lock();
        self.core.fire_timers(&mut state);
        Lane::ALL.map(|lane| pool::work_once(&self.core, &mut state, lane, None)).contains(&true)
    }

    pub fn cut(&self) -> Result<(), StoreError> {
        self.core.cut(false).map(|()| self.core.repack())
    }

    /// Steps and cuts until nothing more happens without time passing.
    pub fn run(&self) {
        for _ in 0..100_000 {
            if !self.step() && self.cut().is_ok_and(|()| !self.step()) {
                return;
            }
        }
        panic!("the flow never comes to rest");
    }

    pub fn advance(&self, duration: Duration) {
        self.core.clock.advance(duration, duration);
    }

    pub fn set_clock_back(&self, duration: Duration) {
        self.core.clock.set_back(duration);
    }

    pub fn enter_batch_mode(&self) {
        self.core.state.lock().batch_mode = true;
    }

    /// Lets time pass as it does while no runtime runs.
    pub fn sleep_through(&self, duration: Duration) {
        self.core.clock.advance(Duration::ZERO, duration);
    }

    pub fn queue(&self, id: &str) -> ConnectionStatus {
        self.report().queues.into_iter().find(|queue| queue.id == id).unwrap_or_default()
    }

    pub fn node(&self, id: &str) -> NodeReport {
        self.report().nodes.into_iter().find(|node| node.id == id).expect("a node with that ID")
    }

    /// Commits FlowFiles to the first relationship of a node, in its name.
    pub fn feed<'a>(
        &self,
        node: &str,
        flowfiles: impl IntoIterator<Item = (&'a [(&'a str, &'a str)], &'a [u8])>,
    ) -> Ticket {
        let (mut session, _) = self.session(node).expect("a node that can run");
        for (attributes, content) in flowfiles {
            let mut flowfile = session.create();
            attributes.iter().for_each(|(name, value)| flowfile.set(*name, *value));
            flowfile.set_content(session.content(content).unwrap());
            session.transfer(flowfile, Relationship(0));
        }
        session.commit().unwrap()
    }

    /// No session holds a FlowFile.
    pub fn is_unclaimed(&self) -> bool {
        self.core.state.lock().tasks.values().all(|task| task.claims.is_empty())
    }

    /// Whether the ticket became durable, once that is decided.
    pub fn fate(&self, ticket: Ticket) -> Option<bool> {
        self.core.progress.borrow().fate(ticket)
    }

    /// All that a queue holds, parked and penalised too, in order of arrival.
    pub fn contents(&self, id: &str) -> Vec<Seen> {
        let state = self.core.state.lock();
        let Some(queue) = state.ledger.find_queue(id).map(|index| &state.ledger.queues[index]) else {
            return vec![];
        };
        let mut seen = Vec::new();
        for (_, chunk) in queue.chunks_from(0) {
            let body = chunk.body.clone().unwrap_or_else(|| self.core.store.read_body(chunk.id).unwrap());
            for slot in chunk.entry.live.iter() {
                let (member, mut content) = (&body[usize::from(slot)], Vec::new());
                self.core.store.content.reader(&member.content).unwrap().read_to_end(&mut content).unwrap();
                let attributes =
                    member.pairs().map(|(name, value)| (name.to_owned(), value.into_owned())).collect();
                seen.push(Seen { attributes, content, penalized: chunk.entry.note(slot).penalty_until > 0 });
            }
        }
        seen
    }
}

/// A queued FlowFile. Indexing it gives an attribute.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub attributes: BTreeMap<String, String>,
    pub content: Vec<u8>,
    pub penalized: bool,
}

impl Seen {
    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.content).expect("text")
    }
}

impl std::ops::Index<&str> for Seen {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.attributes.get(name).unwrap_or_else(|| panic!("no attribute {name} in {:?}", self.attributes))
    }
}

/// A processor made of a closure, which is given its relationships in order.
pub struct Scripted<F>(pub F);

impl<F: Fn(&mut Session, &[Relationship]) -> Outcome + Send + Sync + 'static> Processor for Scripted<F> {
    fn run(&self, session: &mut Session) -> Outcome {
        (self.0)(session, &[0, 1, 2, 3].map(Relationship))
    }
}

/// A running node for a closure. `routes` has the connections of each relationship.
pub fn scripted(
    id: &str,
    routes: &[&[&str]],
    run: impl Fn(&mut Session, &[Relationship]) -> Outcome + Send + Sync + 'static,
) -> NodePlan {
    let route = |(index, connections): (usize, &&[&str])| Route {
        relationship: format!("r{index}"),
        connections: connections.iter().map(|id| id.to_string()).collect(),
    };
    let work = Work {
        processor: Arc::new(Scripted(run)),
        fingerprint: 0,
        execution: Execution::Compute,
        input: InputRule::Required,
        settings: Settings::default(),
        routes: routes.iter().enumerate().map(route).collect(),
    };
    NodePlan { id: id.into(), running: true, work: Some(work) }
}

/// A node to `Engine::feed` a queue through.
pub fn feeder(id: &str, queue: &str) -> NodePlan {
    NodePlan { running: false, ..scripted(id, &[&[queue]], |_, _| Ok(Next::Ready)) }
}

pub fn connect(id: &str, from: &str, to: &str) -> QueuePlan {
    QueuePlan { id: id.into(), from: from.into(), to: to.into(), ..QueuePlan::default() }
}

/// Prepares components as the catalog would, in a temporary folder where relative paths start.
pub struct Workshop {
    folder: TempDir,
    services: BTreeMap<String, Service>,
    secrets: BTreeMap<String, String>,
    privacy: Privacy,
}

impl Workshop {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            services: BTreeMap::new(),
            secrets: BTreeMap::new(),
            privacy: Privacy::default(),
        }
    }

    /// Adds a secret parameter.
    pub fn secret(mut self, name: &str, value: &str) -> Self {
        self.secrets.insert(name.into(), value.into());
        self.privacy.parameters.insert(name.into(), Secrecy::Secret);
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn prepare<T>(
        &self,
        about: &About,
        properties: &[(&str, &str)],
        prepare: fn(&mut Setup) -> Result<T, Invalid>,
    ) -> Prepared<T> {
        let values: Pairs =
            properties.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let service =
            |id: &str, _: &str| self.services.get(id).cloned().ok_or(format!("there is no service {id:?}"));
        let surroundings = Surroundings {
            folder: self.folder(),
            parameter: &|name| self.secrets.get(name).cloned(),
            privacy: &self.privacy,
            service: &service,
            allow_exec: true,
        };
        Setup::run(about, &values, &surroundings, prepare)
    }

    pub fn service(mut self, id: &str, kind: &ServiceType, properties: &[(&str, &str)]) -> Self {
        let prepared = self.prepare(&kind.about, properties, kind.prepare);
        self.services.insert(id.into(), prepared.ready.unwrap_or_else(|| panic!("{:?}", prepared.problems)));
        self
    }

    pub fn prepared_service(mut self, id: &str, service: Service) -> Self {
        self.services.insert(id.into(), service);
        self
    }

    /// Why the processor would be invalid, a line each; empty if it is valid.
    pub fn problems(&self, kind: &ProcessorType, properties: &[(&str, &str)]) -> String {
        let problems = self.prepare(&kind.about, properties, kind.prepare).problems;
        problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("\n")
    }

    /// A running node, whose relationships lead to the connections that `route` names.
    pub fn node(
        &self,
        id: &str,
        kind: &ProcessorType,
        properties: &[(&str, &str)],
        route: impl Fn(&str) -> Vec<String>,
    ) -> NodePlan {
        let prepared = self.prepare(&kind.about, properties, kind.prepare);
        let route = |declared: &Declared| Route {
            relationship: declared.name.clone(),
            connections: route(&declared.name),
        };
        let work = Work {
            processor: prepared.ready.unwrap_or_else(|| panic!("{:?}", prepared.problems)),
            fingerprint: xxhash_rust::xxh3::xxh3_64(format!("{properties:?}").as_bytes()),
            execution: kind.execution,
            input: kind.about.input,
            settings: Settings::default(),
            routes: prepared.relationships.iter().map(route).collect(),
        };
        NodePlan { id: id.into(), running: true, work: Some(work) }
    }

    pub fn open(&self, options: Options) -> Engine {
        Engine::open(&self.folder().join("data"), options).unwrap()
    }

    pub fn runner(self, kind: &ProcessorType, properties: &[(&str, &str)]) -> Runner {
        let subject = self.node(Runner::SUBJECT, kind, properties, |relationship| vec![relationship.into()]);
        let routes = subject.work.iter().flat_map(|work| &work.routes);
        let mut queues: Vec<_> =
            routes.map(|route| connect(&route.relationship, Runner::SUBJECT, "")).collect();
        if kind.about.input == InputRule::Required {
            queues.push(connect(Runner::INPUT, "feeder", Runner::SUBJECT));
        }
        let blueprint = Blueprint { nodes: vec![subject, feeder("feeder", Runner::INPUT)], queues };
        // A listener needs real threads and time.
        let options = Options { manual: kind.execution != Execution::Listener, ..Options::manual() };
        let engine = self.open(options.clone());
        engine.apply(blueprint.clone());
        Runner { engine, blueprint, options, workshop: self }
    }
}

pub struct Runner {
    pub engine: Engine,
    /// The subject is its first node.
    pub blueprint: Blueprint,
    options: Options,
    pub workshop: Workshop,
}

impl Runner {
    pub const SUBJECT: &str = "subject";
    pub const INPUT: &str = "input";

    pub fn new(kind: &ProcessorType, properties: &[(&str, &str)]) -> Self {
        Workshop::new().runner(kind, properties)
    }

    pub fn folder(&self) -> &Path {
        self.workshop.folder()
    }

    /// Changes the blueprint and applies it.
    pub fn rewire(&mut self, change: impl FnOnce(&mut Blueprint)) {
        change(&mut self.blueprint);
        self.engine.apply(self.blueprint.clone());
    }

    /// Replaces the subject with a new instance.
    pub fn reconfigure(&mut self, kind: &ProcessorType, properties: &[(&str, &str)]) {
        let subject =
            self.workshop.node(Self::SUBJECT, kind, properties, |relationship| vec![relationship.into()]);
        self.rewire(|blueprint| blueprint.nodes[0] = subject);
    }

    pub fn enqueue(&mut self, attributes: &[(&str, &str)], content: impl AsRef<[u8]>) -> &mut Self {
        if self.blueprint.queues.iter().all(|queue| queue.id != Self::INPUT) {
            self.rewire(|blueprint| blueprint.queues.push(connect(Self::INPUT, "feeder", Self::SUBJECT)));
        }
        self.engine.feed("feeder", [(attributes, content.as_ref())]);
        self
    }

    /// Runs until nothing more happens without time passing. For a source that never rests, use
    /// `engine.step()`.
    pub fn run(&mut self) -> &mut Self {
        self.engine.run();
        self
    }

    pub fn advance(&mut self, duration: Duration) -> &mut Self {
        self.engine.advance(duration);
        self.run()
    }

    /// All that has gone to the relationship so far.
    pub fn output(&self, relationship: &str) -> Vec<Seen> {
        self.engine.contents(relationship)
    }

    pub fn texts(&self, relationship: &str) -> Vec<String> {
        self.output(relationship).iter().map(|seen| seen.text().to_owned()).collect()
    }

    pub fn fault(&self) -> Option<String> {
        self.engine.node(Self::SUBJECT).fault.map(|fault| fault.message)
    }

    /// Loses whatever no cut has covered, and starts again. The subject's memory survives unless
    /// `reconfigure` follows.
    pub fn crash(&mut self) {
        self.engine.close();
        self.engine = self.workshop.open(self.options.clone());
        self.engine.apply(self.blueprint.clone());
    }
}
