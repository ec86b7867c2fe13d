//! The engine that runs a flow. `docs/architecture.md` maps its modules.

mod catalog;
mod control;
mod crypto;
mod engine;
mod expression;
mod fatal;
mod flow;
#[cfg(test)]
mod free_port;
#[cfg(test)]
mod fuzz;
mod gates;
mod import;
mod instance;
mod interrupt;
mod number;
mod paths;
mod processors;
mod records;
mod secret;
mod server;
mod services;
mod site_to_site;
mod steps;
mod store;

use std::collections::BTreeMap;

pub use control::{ExportFolder, abandoned_data_folders, check, export, validate};
pub use crypto::install_tls_provider;
pub use fatal::on_fatal_error;
pub use import::{Exported, Imported, Remark, import};
pub use instance::{Runtime, Settings};
pub use server::{Log, OWNER_TOKEN_FILE, TlsFiles};
pub use store::check::{Checkup, Damage, Salvage};

/// The value of an expression for a FlowFile with these attributes, as a flow's property would have it.
pub fn evaluate(expression: &str, attributes: &BTreeMap<String, String>) -> Result<String, String> {
    use expression::{Scope, Template};
    let template = Template::compile(expression, &Scope::PROPERTY).map_err(|error| error.to_string())?;
    Ok(template.evaluate(attributes).map_err(|error| error.to_string())?.into_owned())
}
