//! Two pools of threads that start when needed: one for computing, one for waiting on I/O.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, MutexGuard};

use super::node::Node;
use super::state::{Job, State};
use super::{Core, Execution, task};

const BLOCKING_THREADS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Compute,
    Blocking,
}

impl Lane {
    pub fn of(node: &Node) -> Self {
        match node
            .wiring
            .as_ref()
            .filter(|wiring| wiring.settings.permit.is_none())
            .map(|wiring| wiring.execution)
        {
            Some(Execution::Compute | Execution::Gate) => Self::Compute,
            _ => Self::Blocking,
        }
    }
}

pub enum Item {
    Node(usize),
    Job(Job),
}

#[derive(Default)]
struct Pool {
    /// First come, first served, and a node goes to the back after each task: none starves.
    ready: VecDeque<Item>,
    work_arrived: Arc<Condvar>,
    threads: usize,
    busy: usize,
    limit: usize,
}

pub struct Pools {
    pools: [Pool; 2],
    pub core: Weak<Core>,
    pub is_reading_ahead: bool,
}

impl Pools {
    /// Without `threads`, work waits until a test runs it.
    pub fn new(core: Weak<Core>, threads: bool) -> Self {
        // One more than there are cores, so that long tasks on all of them do not hold up a gate.
        let compute = std::thread::available_parallelism().map_or(1, usize::from) + 1;
        let pool = |limit| Pool { limit: if threads { limit } else { 0 }, ..Pool::default() };
        Self { pools: [pool(compute), pool(BLOCKING_THREADS)], core, is_reading_ahead: false }
    }

    fn pool(&mut self, lane: Lane) -> &mut Pool {
        &mut self.pools[lane as usize]
    }

    pub fn push(&mut self, lane: Lane, item: Item) {
        self.pool(lane).ready.push_back(item);
        self.staff(lane);
    }

    fn staff(&mut self, lane: Lane) {
        let pool = &mut self.pools[lane as usize];
        pool.work_arrived.notify_one();
        if pool.threads < pool.limit && pool.threads - pool.busy < pool.ready.len() {
            let Some(core) = self.core.upgrade() else { return };
            let name = format!("{lane:?}").to_lowercase();
            match std::thread::Builder::new().name(name).spawn(move || work(&core, lane)) {
                Ok(_) => pool.threads += 1,
                Err(error) => tracing::error!("cannot start a thread: {error}"),
            }
        }
    }

    pub fn finished(&mut self, lane: Lane) {
        self.pool(lane).busy -= 1;
    }

    pub fn write_off_thread(&mut self, lane: Lane) {
        let pool = self.pool(lane);
        pool.threads = pool.threads.saturating_sub(1);
        self.staff(lane);
    }

    pub fn have_spare_core(&self) -> bool {
        let pool = &self.pools[Lane::Compute as usize];
        pool.busy + pool.ready.len() + 1 < pool.limit
    }

    pub fn are_idle(&self) -> bool {
        self.pools.iter().all(|pool| pool.busy == 0 && pool.ready.is_empty())
    }

    pub fn have_work_under_way(&self) -> bool {
        self.pools.iter().any(|pool| pool.threads > 0 && (pool.busy > 0 || !pool.ready.is_empty()))
    }

    /// Lets the threads go, and returns the work that none had started.
    pub fn close(&mut self) -> Vec<Item> {
        let close = |pool: &mut Pool| {
            pool.limit = 0;
            pool.work_arrived.notify_all();
            std::mem::take(&mut pool.ready)
        };
        self.pools.iter_mut().flat_map(close).collect()
    }
}

/// What came of looking for work.
#[derive(PartialEq)]
pub enum Shift {
    Worked,
    NothingToDo,
    /// Its task was abandoned, and another thread has taken its place.
    WrittenOff,
}

fn work(core: &Arc<Core>, lane: Lane) {
    let mut state = core.state.lock();
    let work_arrived = state.pools.pool(lane).work_arrived.clone();
    while !state.closed {
        match work_once(core, &mut state, lane) {
            Shift::Worked => {}
            Shift::NothingToDo => work_arrived.wait(&mut state),
            Shift::WrittenOff => return,
        }
    }
}

pub fn work_once(core: &Arc<Core>, state: &mut MutexGuard<State>, lane: Lane) -> Shift {
    let pool = state.pools.pool(lane);
    let Some(item) = pool.ready.pop_front() else { return Shift::NothingToDo };
    pool.busy += 1;
    let shift = match item {
        Item::Node(node) => task::run(core, state, node, lane),
        Item::Job(job) => {
            if let Err(failure) = MutexGuard::unlocked(state, || task::catching(job)) {
                tracing::error!("{failure}");
            }
            state.pools.finished(lane);
            state.bells.task_ended.notify_all();
            Shift::Worked
        }
    };
    if state.batch_mode && state.pools.are_idle() {
        state.bells.transition.notify_one();
    }
    shift
}
