//! The engine that runs a flow. `docs/architecture.md` maps its modules.

mod catalog;
mod control;
mod engine;
mod expression;
mod flow;
mod gates;
mod processors;
mod records;
mod services;
mod store;
