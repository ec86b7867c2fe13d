//! The terminal console. It talks to a runtime through channels and knows no processor by name.

mod geometry;

use sluicegate_protocol::ServerMessage;

/// What the console's host tells it about the runtime.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LinkEvent {
    /// After each connection: a hello, a snapshot, then deltas and replies.
    Message(ServerMessage),
    /// The connection is gone, with any request in flight. The host keeps trying to restore it.
    Lost { reason: String },
}
