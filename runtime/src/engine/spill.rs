//! Writes a huge session's chunks on another thread, while the session makes the next ones.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::{Core, Failure};
use crate::store::{ChunkId, FlowFileData, StoreError};

/// At most one write is under way.
#[derive(Default)]
pub(super) struct Spill(Option<JoinHandle<Result<(), StoreError>>>);

impl Spill {
    pub fn start(
        &mut self,
        core: &Arc<Core>,
        chunks: &[(ChunkId, Vec<FlowFileData>)],
    ) -> Result<(), Failure> {
        let (bodies, core) = (core.store.encode_spill(chunks)?, core.clone());
        self.finish()?;
        self.0 = Some(thread::Builder::new().name("spill".into()).spawn(move || core.store.spill(&bodies))?);
        Ok(())
    }

    /// Must come before a commit names the chunks, and before a rollback discards them.
    pub fn finish(&mut self) -> Result<(), Failure> {
        let Some(writing) = self.0.take() else { return Ok(()) };
        Ok(writing.join().map_err(|_| Failure::new("internal error: a spill panicked"))??)
    }
}
