//! Starting and stopping, and remembering the operator's choice.

use std::collections::{HashMap, HashSet};

use sluicegate_protocol::{Flow, Id, Refusal, RefusalCode, RunState};

use super::changes::listed;
use super::task::{Action, Task};
use crate::catalog;
use crate::engine::{Engine, Execution};
use crate::flow::not_found;
use crate::store::Row;

const SPACE: &str = "control/run-state";

/// Of processors and ports. That of a removed one is kept until the next start-up, for an undo.
pub struct RunStates(HashMap<Id, RunState>);

impl RunStates {
    pub fn load(engine: &Engine, flow: &Flow) -> Self {
        let known: HashSet<&Id> = switchable(flow).map(|item| item.id).collect();
        let (kept, gone): (Vec<_>, Vec<_>) =
            engine.values(SPACE).into_iter().partition(|(id, _)| known.contains(id));
        engine.put(gone.iter().map(|(id, _)| Row::state(SPACE, id, None)));
        // What cannot be read is taken to be the safe choice.
        let state = |bytes: &[u8]| serde_json::from_slice(bytes).unwrap_or(RunState::Stopped);
        let mut states = Self(kept.into_iter().map(|(id, bytes)| (id, state(&bytes))).collect());
        states.adopt(engine, flow, |_| false);
        states
    }

    /// Gives the flow file's state to those never seen, and to those that `is_new` names.
    pub fn adopt(&mut self, engine: &Engine, flow: &Flow, is_new: impl Fn(&Id) -> bool) {
        // A funnel or a service may have the ID of a processor that has gone.
        let others =
            flow.funnels.iter().map(|item| &item.id).chain(flow.services.iter().map(|item| &item.id));
        others.for_each(|id| _ = self.0.remove(id));
        let fresh = switchable(flow).filter(|item| !self.0.contains_key(item.id) || is_new(item.id));
        let fresh: Vec<_> = fresh.map(|item| (item.id.clone(), item.state)).collect();
        self.set(engine, fresh);
    }

    fn set(&mut self, engine: &Engine, states: Vec<(Id, RunState)>) {
        engine.put(states.iter().map(|(id, state)| Row::state(SPACE, id, serde_json::to_vec(state).ok())));
        self.0.extend(states);
    }

    /// Funnels and services always run.
    pub fn of(&self, id: &str) -> RunState {
        self.0.get(id).copied().unwrap_or(RunState::Running)
    }
}

struct Switchable<'a> {
    id: &'a Id,
    group: &'a Option<Id>,
    state: RunState,
}

fn switchable(flow: &Flow) -> impl Iterator<Item = Switchable<'_>> {
    let processors =
        flow.processors.iter().map(|item| Switchable { id: &item.id, group: &item.group, state: item.state });
    let remotes = flow.remote_groups.iter().map(|item| Switchable {
        id: &item.id,
        group: &item.group,
        state: item.state,
    });
    processors.chain(remotes).chain(flow.ports.iter().map(|item| Switchable {
        id: &item.id,
        group: &item.group,
        state: item.state,
    }))
}

/// The processors and ports that these IDs mean. No IDs means all.
fn select(flow: &Flow, ids: &[Id]) -> Result<Vec<Id>, Refusal> {
    let known: HashSet<&Id> = flow.ids().collect();
    if let Some(id) = ids.iter().find(|id| !known.contains(id)) {
        return Err(not_found("component", id, flow.ids()));
    }
    let named: HashSet<&Id> = ids.iter().collect();
    let parents: HashMap<&Id, &Option<Id>> = flow.groups.iter().map(|item| (&item.id, &item.group)).collect();
    let is_meant = |item: &Switchable| {
        let groups = std::iter::successors(item.group.as_ref(), |group| parents.get(group)?.as_ref());
        ids.is_empty() || groups.take(parents.len()).chain([item.id]).any(|id| named.contains(id))
    };
    let selected: Vec<Id> = switchable(flow).filter(is_meant).map(|item| item.id.clone()).collect();
    if selected.is_empty() && ids.iter().any(|id| !parents.contains_key(id)) {
        return Err(invalid(format!(
            "only processors, ports and groups start and stop, not {}",
            listed(ids)
        )));
    }
    Ok(selected)
}

impl Task {
    /// Passes over what cannot start, unless that is all that was named.
    pub fn start(&mut self, ids: &[Id]) -> Result<Action, Refusal> {
        let selected = select(self.current().draft.flow(), ids)?;
        let (able, unable): (Vec<Id>, Vec<Id>) =
            selected.into_iter().partition(|id| self.obstacle(id).is_none());
        let obstacles: Vec<String> = unable.iter().filter_map(|id| self.obstacle(id)).collect();
        if able.is_empty() && unable.iter().any(|id| ids.contains(id)) {
            return Err(invalid(listed(&obstacles)));
        }
        let remark =
            (!unable.is_empty()).then(|| format!("left out as disabled or invalid: {}", listed(&unable)));
        Ok(Action { remark, ..self.switch(able, |_| true, RunState::Running, "start") })
    }

    pub fn stop(&mut self, ids: &[Id], force: bool) -> Result<Action, Refusal> {
        let selected = select(self.current().draft.flow(), ids)?;
        let action =
            self.switch(selected.clone(), |state| state == RunState::Running, RunState::Stopped, "stop");
        if !force || selected.is_empty() {
            return Ok(action);
        }
        selected.iter().for_each(|id| self.shared.engine.abandon_tasks(id));
        Ok(Action::on(only(&selected), format!("stopped {} by force", listed(&selected))))
    }

    pub fn disable(&mut self, ids: &[Id]) -> Result<Action, Refusal> {
        let selected = select(self.current().draft.flow(), some(ids)?)?;
        Ok(self.switch(selected, |_| true, RunState::Disabled, "disable"))
    }

    pub fn enable(&mut self, ids: &[Id]) -> Result<Action, Refusal> {
        let selected = select(self.current().draft.flow(), some(ids)?)?;
        Ok(self.switch(selected, |state| state == RunState::Disabled, RunState::Stopped, "enable"))
    }

    pub fn run_once(&mut self, id: Id) -> Result<Action, Refusal> {
        let current = self.current();
        let flow = current.draft.flow();
        let processor = flow
            .processor(&id)
            .ok_or_else(|| not_found("processor", &id, flow.processors.iter().map(|item| &item.id)))?;
        if let Some(obstacle) = self.obstacle(&id) {
            return Err(invalid(obstacle));
        }
        if self.run_states.of(&id) == RunState::Running {
            return Err(invalid(format!("{id} is running; stop it first")));
        }
        if catalog::processor(&processor.type_name).is_some_and(|kind| kind.execution == Execution::Listener)
        {
            return Err(invalid(format!("{id} listens until it is stopped, so it cannot run once")));
        }
        self.shared.engine.run_once(&id);
        Ok(Action::on(Some(id.clone()), format!("ran {id} once")))
    }

    fn obstacle(&self, id: &str) -> Option<String> {
        if self.run_states.of(id) == RunState::Disabled {
            return Some(format!("{id} is disabled; enable it first"));
        }
        Some(format!("{id} is invalid: {}", self.current().draft.checked.faults.get(id)?.join("; ")))
    }

    /// Changes those whose state `from` accepts.
    fn switch(&mut self, mut ids: Vec<Id>, from: fn(RunState) -> bool, to: RunState, verb: &str) -> Action {
        ids.retain(|id| self.run_states.of(id) != to && from(self.run_states.of(id)));
        if ids.is_empty() {
            return Action { phrase: format!("there was nothing to {verb}"), ..Action::default() };
        }
        self.run_states.set(&self.shared.engine, ids.iter().map(|id| (id.clone(), to)).collect());
        ids.iter().for_each(|id| self.shared.engine.set_running(id, to == RunState::Running));
        let past =
            if verb == "stop" { "stopped".to_owned() } else { format!("{}ed", verb.trim_end_matches('e')) };
        Action::on(only(&ids), format!("{past} {}", listed(&ids)))
    }
}

fn only(ids: &[Id]) -> Option<Id> {
    ids.first().filter(|_| ids.len() == 1).cloned()
}

fn some(ids: &[Id]) -> Result<&[Id], Refusal> {
    if ids.is_empty() { Err(invalid("name at least one component".to_owned())) } else { Ok(ids) }
}

fn invalid(message: String) -> Refusal {
    Refusal::new(RefusalCode::Invalid, message)
}
