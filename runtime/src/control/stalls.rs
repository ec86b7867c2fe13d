//! Why data is not moving: each waiting queue followed, through full queues, to its root cause.
//!
//! A reason holds no age or countdown, so that a stuck flow's status is constant.

use std::collections::{HashMap, HashSet};

use sluicegate_protocol::units::format_count;
use sluicegate_protocol::{
    Activity, ComponentKind, ComponentState, ComponentStatus, Connection, ConnectionStatus, Flow, Gate,
    GateState, Id, RemoteState, Stall, Status, Timestamp,
};

use super::remote;

/// The cause named for the data folder's troubles. No ID can be spelt like it.
pub const STORE: &str = "(store)";

/// What the status does not say.
pub trait Facts {
    /// The key that has waited longest at a Wait, and how many keys it has.
    fn oldest_gate(&self, id: &str) -> Option<(Gate, u64)>;
    /// The components that may signal this Wait.
    fn signallers(&self, id: &str) -> Vec<Id>;
    /// The operator wants it to run.
    fn is_wanted(&self, id: &str) -> bool;
}

/// The most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Store,
    Deadlock,
    Broken,
    Off,
    Parked,
    Waiting,
}

struct Cause {
    urgency: Urgency,
    reason: String,
    since: Option<Timestamp>,
    key: Option<String>,
}

impl Cause {
    fn new(urgency: Urgency, reason: String) -> Self {
        Self { urgency, reason, since: None, key: None }
    }

    fn since(self, since: Timestamp) -> Self {
        Self { since: Some(since), ..self }
    }
}

struct Graph<'a> {
    status: &'a Status,
    facts: &'a dyn Facts,
    components: HashMap<&'a str, &'a ComponentStatus>,
    queues: HashMap<&'a str, &'a ConnectionStatus>,
    connections: HashMap<&'a str, &'a Connection>,
    inputs: HashMap<&'a str, Vec<&'a Connection>>,
    has_output: HashSet<&'a str>,
    names: HashMap<&'a str, &'a str>,
}

/// What waits behind one cause.
#[derive(Default)]
struct Behind<'a> {
    queues: Vec<&'a str>,
    /// Components that back pressure keeps from running, nearest first.
    held: Vec<&'a str>,
}

pub fn find(flow: &Flow, status: &Status, facts: &dyn Facts) -> Vec<Stall> {
    let graph = Graph::new(flow, status, facts);
    let mut stalls = Vec::from_iter(graph.store());
    let mut in_cycles = HashSet::new();
    for component in &status.components {
        if let Some(cycle) = graph.cycle_from(&component.id, &mut in_cycles) {
            stalls.push(graph.stall(&component.id, graph.ring(&cycle), &graph.behind(&component.id)));
        } else if graph.blocked_by(&component.id).is_none() {
            let behind = graph.behind(&component.id);
            stalls.extend(
                graph.cause(component, &behind).map(|cause| graph.stall(&component.id, cause, &behind)),
            );
        }
    }
    for queue in status.connections.iter().filter(|queue| queue.orphan && queue.count > 0) {
        let (id, held) = (&queue.id, flowfiles(queue.count));
        let reason = if sluicegate_protocol::is_quarantine(id) {
            format!("{id} holds {held}; move them back, or drop them")
        } else {
            format!(
                "the flow no longer has the connection {id}, which holds {held}; restore it, or move or drop them"
            )
        };
        let behind = Behind { queues: vec![&queue.id], held: Vec::new() };
        stalls.push(graph.stall(&queue.id, Cause::new(Urgency::Parked, reason), &behind));
    }
    stalls.sort_by_key(|(urgency, stall)| (*urgency != Urgency::Store, !stall.blocking, *urgency));
    stalls.into_iter().map(|(_, stall)| stall).collect()
}

/// The stalls that hold data, and one more for each queue with data that they do not explain.
pub fn of_leftovers(mut stalls: Vec<Stall>, queues: &[ConnectionStatus]) -> Vec<Stall> {
    let left: Vec<&ConnectionStatus> = queues.iter().filter(|queue| queue.count > 0).collect();
    stalls.retain(|stall| left.iter().any(|queue| stall.affected.contains(&queue.id)));
    for ConnectionStatus { id, count, .. } in left {
        if stalls.iter().all(|stall| !stall.affected.contains(id)) {
            let reason = format!("{id} still holds {}", flowfiles(*count));
            stalls.push(Stall { cause: id.clone(), reason, affected: vec![id.clone()], ..Stall::default() });
        }
    }
    stalls
}

pub fn flowfiles(count: u64) -> String {
    format!("{} FlowFile{}", format_count(count), if count == 1 { "" } else { "s" })
}

impl<'a> Graph<'a> {
    fn new(flow: &'a Flow, status: &'a Status, facts: &'a dyn Facts) -> Self {
        let mut inputs: HashMap<&str, Vec<&Connection>> = HashMap::new();
        for connection in &flow.connections {
            inputs.entry(&connection.to).or_default().push(connection);
        }
        let names = (flow.processors.iter().map(|item| (&item.id, &item.name)))
            .chain(flow.funnels.iter().map(|item| (&item.id, &item.name)))
            .chain(flow.remote_groups.iter().map(|item| (&item.id, &item.name)))
            .chain(flow.ports.iter().map(|item| (&item.id, &item.name)));
        Self {
            status,
            facts,
            components: status.components.iter().map(|item| (&*item.id, item)).collect(),
            queues: status.connections.iter().map(|item| (&*item.id, item)).collect(),
            connections: flow.connections.iter().map(|item| (&*item.id, item)).collect(),
            inputs,
            has_output: flow.connections.iter().map(|item| &*item.from).collect(),
            names: names.filter_map(|(id, name)| Some((&**id, name.as_deref()?))).collect(),
        }
    }

    fn name(&self, id: &str) -> String {
        self.names.get(id).map_or_else(|| id.to_owned(), |name| format!("{name} ({id})"))
    }

    fn inputs(&self, id: &str) -> impl Iterator<Item = &'a Connection> {
        self.inputs.get(id).into_iter().flatten().copied()
    }

    fn input_queues(&self, id: &str) -> impl Iterator<Item = &'a ConnectionStatus> {
        self.inputs(id).filter_map(|input| self.queues.get(&*input.id).copied())
    }

    /// The full connection that keeps this component from running.
    fn blocked_by(&self, id: &str) -> Option<&'a Connection> {
        let Activity::OutputFull { connection } = &self.components.get(id)?.activity else { return None };
        self.connections.get(&**connection).copied().filter(|full| full.to != id)
    }

    fn behind(&self, root: &'a str) -> Behind<'a> {
        let mut behind = Behind::default();
        let (mut id, mut next) = (root, 0);
        loop {
            for input in self.inputs(id) {
                if self.queues.get(&*input.id).is_some_and(|queue| queue.count > 0) {
                    behind.queues.push(&input.id);
                }
                if input.from != root && self.blocked_by(&input.from).is_some_and(|full| full.id == input.id)
                {
                    behind.held.push(&input.from);
                }
            }
            let Some(held) = behind.held.get(next) else { return behind };
            (id, next) = (held, next + 1);
        }
    }

    /// The full connections that lead from this component back to it, unless already named.
    fn cycle_from(&self, start: &str, named: &mut HashSet<&'a str>) -> Option<Vec<&'a Connection>> {
        let mut cycle = vec![self.blocked_by(start).filter(|_| !named.contains(start))?];
        while let Some(last) = cycle.last().filter(|last| last.to != start) {
            cycle.push(self.blocked_by(&last.to).filter(|_| cycle.len() < self.components.len())?);
        }
        named.extend(cycle.iter().map(|connection| &*connection.from));
        Some(cycle)
    }

    fn ring(&self, cycle: &[&Connection]) -> Cause {
        let members: Vec<&str> =
            cycle.iter().chain(cycle.first()).map(|connection| &*connection.from).collect();
        let queues: Vec<&str> = cycle.iter().map(|connection| &*connection.id).collect();
        let reason = format!(
            "back pressure cycle: {} each wait for the next to make room; raise the limit of {}",
            members.join(" → "),
            queues.join(" or ")
        );
        Cause::new(Urgency::Deadlock, reason)
    }

    fn stall(&self, id: &str, cause: Cause, behind: &Behind) -> (Urgency, Stall) {
        let affected = behind.held.iter().chain(&behind.queues).map(|id| (*id).to_owned()).collect();
        let Cause { urgency, reason, since, key } = cause;
        (
            urgency,
            Stall { cause: id.to_owned(), reason, affected, since, key, blocking: !behind.held.is_empty() },
        )
    }

    fn store(&self) -> Option<(Urgency, Stall)> {
        let store = &self.status.store;
        let cause = match &store.fault {
            Some(fault) => {
                Cause::new(Urgency::Store, format!("the data folder cannot be written: {}", fault.message))
                    .since(fault.since)
            }
            None if store.disk_low => Cause::new(
                Urgency::Store,
                "the data folder's disk is nearly full, so sources pause until it has room".to_owned(),
            ),
            None => return None,
        };
        let held = (self.status.components.iter())
            .filter(|component| matches!(component.activity, Activity::DiskLow | Activity::AwaitingStore))
            .map(|component| &*component.id);
        Some(self.stall(STORE, cause, &Behind { queues: Vec::new(), held: held.collect() }))
    }

    fn cause(&self, component: &ComponentStatus, behind: &Behind) -> Option<Cause> {
        let id = &component.id;
        let name = self.name(id);
        let waiting: u64 = self.input_queues(id).map(|queue| queue.count).sum();
        let with = if waiting > 0 { format!(", with {} waiting", flowfiles(waiting)) } else { String::new() };
        let obstacle = component.remote.as_ref().and_then(remote::obstacle);
        let cause = match (component.state, &component.activity, &component.fault) {
            (ComponentState::Invalid, ..) if waiting > 0 || self.facts.is_wanted(id) => {
                let problem = component.problems.first().map_or("", String::as_str);
                Cause::new(Urgency::Broken, format!("{name} is invalid{with}: {problem}"))
            }
            (ComponentState::Running, ..) if let Some((state, words, since)) = obstacle => {
                let urgency =
                    if state == RemoteState::RemoteFull { Urgency::Waiting } else { Urgency::Broken };
                Cause::new(urgency, format!("{name}{with}{} {words}", if waiting > 0 { "," } else { "" }))
                    .since(since)
            }
            (state, Activity::Busy { since, on }, _) => {
                let on = on.as_ref().map(|on| format!(", waiting on {on}")).unwrap_or_default();
                let advice =
                    if state == ComponentState::Stopping { "; a forced stop abandons it" } else { "" };
                let reason = format!("{name} has been in one task since {}{on}{advice}", since.local_time());
                Cause::new(Urgency::Broken, reason).since(*since)
            }
            (ComponentState::Running, _, Some(fault)) if waiting > 0 || self.inputs(id).next().is_none() => {
                let reason =
                    format!("{name} has been failing since {}: {}", fault.since.local_time(), fault.message);
                Cause::new(Urgency::Broken, reason).since(fault.since)
            }
            _ if waiting == 0 => return None,
            _ if component.kind == ComponentKind::Funnel && !self.has_output.contains(&**id) => Cause::new(
                Urgency::Parked,
                format!("the funnel {name} has no way out and holds {}", flowfiles(waiting)),
            ),
            (ComponentState::Running, activity, _) => return self.delay(component, activity, behind),
            (state, ..) => Cause::new(Urgency::Off, format!("{name} is {}{with}", state.word())),
        };
        Some(cause)
    }

    /// Why a running, healthy component leaves its input waiting.
    fn delay(&self, component: &ComponentStatus, activity: &Activity, behind: &Behind) -> Option<Cause> {
        let id = &component.id;
        let name = self.name(id);
        let parked: u64 = self.input_queues(id).map(|queue| queue.parked).sum();
        let penalized: u64 = self.input_queues(id).map(|queue| queue.penalized).sum();
        let reason = match activity {
            _ if component.is_gate && parked > 0 => return self.gate(id, behind),
            Activity::Holding => format!("{name} holds {} until it has enough to go on", flowfiles(parked)),
            Activity::Penalized { .. } => {
                format!("{name} waits out the penalty of {} that failed", flowfiles(penalized))
            }
            Activity::Standby => format!("{name} runs only on the primary runtime, and stands by here"),
            Activity::Listening if component.kind == ComponentKind::Port => {
                format!("{name} waits for a Site-to-Site client to pull")
            }
            Activity::Yielded { .. } => format!("{name} has yielded and will try again"),
            Activity::Scheduled { .. } if !behind.held.is_empty() => {
                format!("{name} runs only on its schedule, and its input is full")
            }
            _ => return None,
        };
        Some(Cause::new(Urgency::Waiting, reason))
    }

    fn gate(&self, id: &str, behind: &Behind) -> Option<Cause> {
        let (gate, keys) = self.facts.oldest_gate(id)?;
        let state = match &gate.overridden {
            Some(hold) if gate.state == GateState::Held => {
                let why = hold.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
                let until =
                    hold.until.map(|end| format!(" until {}", end.local_date_time())).unwrap_or_default();
                format!("is held by {}{until}{why}", hold.by)
            }
            _ => format!(
                "has {} of {} signal{}",
                gate.signals,
                gate.target,
                if gate.target == 1 { "" } else { "s" }
            ),
        };
        let others = if keys > 1 {
            format!("; it is the oldest of {} keys", format_count(keys))
        } else {
            String::new()
        };
        let mut reason = format!(
            "gate {:?} at {} {state}, with {} waiting{others}",
            gate.key,
            self.name(id),
            flowfiles(gate.waiting)
        );
        let mut urgency = Urgency::Waiting;
        if gate.state == GateState::Closed
            && let Some((signaller, held)) = self.starved_signaller(id, behind)
            && let Some(full) = self.input_queues(id).find(|queue| queue.fill() >= 1.0)
        {
            urgency = Urgency::Deadlock;
            reason = format!(
                "back pressure cycle: {reason}; they fill {}, which holds back {}, so {} cannot signal; raise that limit",
                full.id,
                self.name(held),
                self.name(&signaller)
            );
        }
        Some(Cause { urgency, reason, since: gate.oldest, key: Some(gate.key) })
    }

    /// A signaller that gets nothing because these very waiters hold back what feeds it, and that feeder.
    fn starved_signaller<'b>(&self, wait: &str, behind: &Behind<'b>) -> Option<(Id, &'b str)> {
        if behind.held.is_empty() {
            return None;
        }
        self.facts.signallers(wait).into_iter().find_map(|signaller| {
            let mut seen = HashSet::from([wait]);
            let mut open = vec![signaller.as_str()];
            while let Some(id) = open.pop() {
                if let Some(held) = behind.held.iter().find(|held| **held == id) {
                    return Some((signaller.clone(), *held));
                }
                if self.input_queues(id).all(|queue| queue.count == 0) {
                    open.extend(self.inputs(id).map(|input| &*input.from).filter(|from| seen.insert(from)));
                }
            }
            None
        })
    }
}
