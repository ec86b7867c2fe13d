//! What processors share: one file, or folder, for each service type.

pub mod cache;
#[cfg(feature = "kafka")]
pub mod kafka;
pub mod lease;
pub mod messages;
pub mod records;
pub mod sockets;
pub mod ssl_context;
