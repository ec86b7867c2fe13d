//! The latest `Idempotency-Key`s, as a ring in the processor's state, so that they commit with the data.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::engine::{Failure, Session, Ticket};

const NEXT_SLOT: &str = "#next";

pub struct Keys {
    most: u64,
    /// Held from looking for a key until it is committed.
    turn: Mutex<()>,
}

impl Keys {
    pub fn new(most: u64) -> Self {
        Self { most, turn: Mutex::default() }
    }

    /// Commits the session, after `fill` unless the key is known. The ticket of a repeat also covers
    /// the first request, which may not be durable yet.
    pub fn commit_once(
        &self,
        key: &[u8],
        session: &mut Session,
        fill: impl FnOnce(&mut Session),
    ) -> Result<Ticket, Failure> {
        let digest = STANDARD_NO_PAD.encode(&Sha256::digest(key)[..16]);
        let _turn = self.turn.lock();
        if session.state(&digest).is_none() {
            let next = session
                .state(NEXT_SLOT)
                .and_then(|bytes| bytes.try_into().ok())
                .map_or(0, u64::from_le_bytes)
                % self.most;
            let slot = format!("#{next}");
            if let Some(oldest) = session.state(&slot) {
                session.set_state(&String::from_utf8_lossy(&oldest), None);
            }
            session.set_state(&digest, Some(vec![1]));
            session.set_state(&slot, Some(digest.into_bytes()));
            session.set_state(NEXT_SLOT, Some((next + 1).to_le_bytes().into()));
            fill(session);
        }
        session.commit()
    }
}
