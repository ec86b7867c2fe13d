//! One file, or folder, for each processor type.

pub mod distribute_record;
mod exchange;
mod files;
pub mod generate_flowfile;
pub mod get_file;
pub mod listen_http;
mod listening;
pub mod log_attribute;
mod logging;
pub mod notify;
#[cfg(test)]
mod outside;
pub mod pass_through;
pub mod put_file;
pub mod route_on_attribute;
pub mod split_text;
pub mod update_attribute;
pub mod wait;
