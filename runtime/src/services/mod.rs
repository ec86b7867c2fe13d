//! What processors share: one file, or folder, for each service type.

pub mod cache;
pub mod lease;
pub mod records;
pub mod ssl_context;
