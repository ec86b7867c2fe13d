//! What an operator can do to a gate. Each change is durable with the engine's next cut.

use std::time::Duration;

use compact_str::CompactString;
use sluicegate_protocol::{GateMode, GateOverride, Refusal, RefusalCode};

use super::{NEWCOMERS_PER_RUN, Wait, check_key};
use crate::engine::{Engine, Failure, Processor, Relationship, Session};
use crate::gates::{DEFAULT_COUNTER, Signal};

const BATCH: usize = 1024;

pub fn is_gate(processor: &dyn Processor) -> bool {
    processor.downcast::<Wait>().is_some()
}

fn usable(key: &str) -> Result<(), Refusal> {
    check_key(key).map_err(|cause| Refusal::new(RefusalCode::Invalid, cause))
}

fn not_a_gate(id: &str) -> Refusal {
    Refusal::new(RefusalCode::NotFound, format!("{id:?} is not a valid Wait"))
}

/// Returns the key's total count afterwards.
pub fn signal(engine: &Engine, key: &str, counter: Option<&str>, delta: i64) -> Result<i64, Refusal> {
    usable(key)?;
    let counter = counter.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_COUNTER);
    let signal = Signal { key: key.into(), counter: counter.into(), delta, ..Signal::default() };
    Ok(engine.change_board(|board, now| {
        board.signal(&signal, now);
        board.entry(key).count(None)
    }))
}

pub fn reset(engine: &Engine, key: &str) {
    engine.change_board(|board, _| board.reset(key));
}

pub fn set_time_to_live(engine: &Engine, key: &str, span: Option<Duration>) -> Result<(), Refusal> {
    engine.change_board(|board, now| {
        if !board.has(key) {
            return Err(Refusal::new(RefusalCode::NotFound, format!("the key {key:?} has no signals")));
        }
        board.set_time_to_live(
            key,
            span.map(|span| u64::try_from(span.as_millis()).unwrap_or(u64::MAX)),
            now,
        );
        Ok(())
    })
}

/// Overrides one key, or the whole Wait, which also ends the overrides on its keys. Repeating an
/// override changes nothing.
pub fn set_mode(engine: &Engine, id: &str, key: Option<&str>, state: GateOverride) -> Result<(), Refusal> {
    key.map(usable).transpose()?;
    if !engine.processors().iter().any(|(known, processor)| known == id && is_gate(&**processor)) {
        return Err(not_a_gate(id));
    }
    let state = GateOverride { whole_wait: key.is_none(), ..state };
    let is_repeat = |old: &GateOverride| {
        old.mode == state.mode
            && old.until == state.until
            && (state.reason.is_none() || old.reason == state.reason)
    };
    let replace = |old: Option<GateOverride>| match state.mode {
        GateMode::Hold | GateMode::Open => old.filter(is_repeat).or(Some(state.clone())),
        _ => None,
    };
    let mut outcome = Ok(());
    engine.change_overrides(id, |overrides| match key {
        Some(key) => {
            let new = replace(overrides.keys.get(key).cloned());
            if new.is_none() && overrides.whole.is_some() && !overrides.keys.contains_key(key) {
                let message = format!("all of {id:?} is overridden; return the whole Wait to its signals");
                outcome = Err(Refusal::new(RefusalCode::Invalid, message));
            }
            overrides.keys.remove(key);
            overrides.keys.extend(new.map(|state| (key.to_owned(), state)));
        }
        None => {
            overrides.whole = replace(overrides.whole.take());
            overrides.keys.clear();
        }
    });
    outcome
}

/// Lets up to `count` waiters through, the oldest first, and returns how many. May read the disk.
pub fn release(engine: &Engine, id: &str, key: Option<&str>, count: u64) -> Result<u64, Refusal> {
    send_on(engine, id, key, count, |wait| wait.success)
}

/// Sends all waiters to `expired`, and returns how many. May read the disk.
pub fn expire(engine: &Engine, id: &str, key: Option<&str>) -> Result<u64, Refusal> {
    send_on(engine, id, key, u64::MAX, |wait| wait.expired)
}

fn send_on(
    engine: &Engine,
    id: &str,
    key: Option<&str>,
    count: u64,
    to: fn(&Wait) -> Relationship,
) -> Result<u64, Refusal> {
    let (mut session, processor) = engine.session(id).ok_or_else(|| not_a_gate(id))?;
    let wait = processor.downcast::<Wait>().ok_or_else(|| not_a_gate(id))?;
    let _turn = wait.turn.lock();
    let sent =
        wait.park_newcomers(&mut session).and_then(|()| wait.send_on(&mut session, key, count, to(wait)));
    sent.map_err(|failure| Refusal::new(RefusalCode::Failed, failure.to_string()))
}

impl Wait {
    /// A stopped Wait has not looked at its latest FlowFiles, so their keys are not known yet.
    fn park_newcomers(&self, session: &mut Session) -> Result<(), Failure> {
        // Bounded by what is there now, however fast more arrives.
        for _ in 0..session.desk(|desk| desk.unparked()).div_ceil(NEWCOMERS_PER_RUN as u64 / 4) {
            let mut waiters = Vec::new();
            self.take_newcomers(session, NEWCOMERS_PER_RUN, &mut waiters)?;
            waiters.into_iter().for_each(|waiter| session.park(waiter.flowfile, waiter.label));
            session.commit()?;
        }
        Ok(())
    }

    fn send_on(
        &self,
        session: &mut Session,
        key: Option<&str>,
        count: u64,
        to: Relationship,
    ) -> Result<u64, Failure> {
        let mut sent = 0;
        while sent < count {
            let most = usize::try_from(count - sent).map_or(BATCH, |left| left.min(BATCH));
            let Some((key, patience)) = key
                .map(|key| (CompactString::from(key), None))
                .or_else(|| session.desk(|desk| desk.longest_waiting()))
            else {
                break;
            };
            let mut flowfiles = session.take_parked(&key, 1, None)?;
            if flowfiles.is_empty() {
                break;
            }
            flowfiles.extend(session.take_parked(&key, most - 1, patience)?);
            sent += flowfiles.len() as u64;
            session.settle(|settlement| {
                for mut flowfile in flowfiles {
                    self.stamp(&mut flowfile, settlement.board().entry(&key));
                    settlement.transfer(flowfile, to);
                }
            })?;
        }
        Ok(sent)
    }
}
