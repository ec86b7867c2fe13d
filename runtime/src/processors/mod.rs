//! One file, or folder, for each processor type.

pub mod distribute_record;
pub mod notify;
pub mod pass_through;
pub mod wait;
