//! One file, or folder, for each processor type.

pub mod compress_content;
pub mod distribute_record;
mod exchange;
pub mod execute_process;
pub mod execute_stream_command;
pub mod fetch_file;
mod files;
pub mod generate_flowfile;
pub mod get_file;
pub mod invoke_http;
pub mod list_file;
pub mod listen_http;
pub mod listen_syslog;
mod listening;
pub mod log_attribute;
pub mod log_message;
mod logging;
pub mod map_cache;
pub mod notify;
#[cfg(test)]
mod outside;
pub mod pass_through;
mod programs;
pub mod put_file;
pub mod route_on_attribute;
pub mod split_text;
pub mod tail_file;
pub mod update_attribute;
pub mod wait;
