//! The `sluice` command: arguments, wiring, and the client.

mod client;
mod commands;
mod host;
mod log;
mod output;

use std::process::ExitCode;

use clap::Parser;

use crate::client::Target;
use crate::commands::{Context, Subcommand};
use crate::output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Durable dataflows with Wait/Notify gates, operated from the terminal.
#[derive(Parser)]
#[command(name = "sluice", version, after_help = "New here? Try `sluice demo`.")]
struct Arguments {
    #[command(subcommand)]
    command: Subcommand,
    /// Print JSON instead of text
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    #[command(flatten)]
    target: Target,
}

fn main() -> ExitCode {
    let Arguments { command, json, target } = Arguments::parse();
    let output = Output { json };
    commands::execute(command, &Context { target, output }).unwrap_or_else(|error| output.failure(&error))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn the_manual_names_every_command_and_option() {
        fn check(command: &clap::Command, path: &str, manual: &str) {
            assert!(manual.contains(path), "docs/commands.md lacks `{path}`");
            for option in command.get_arguments().filter(|option| !option.is_hide_set()) {
                let long = option.get_long().map_or(String::new(), |long| format!("--{long}"));
                assert!(manual.contains(&long), "docs/commands.md lacks {long} of `{path}`");
            }
            for inner in command.get_subcommands() {
                check(inner, &format!("{path} {}", inner.get_name()), manual);
            }
        }
        check(&Arguments::command(), "sluice", include_str!("../docs/commands.md"));
    }
}
