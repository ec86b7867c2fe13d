//! The engine that runs a flow. `docs/architecture.md` maps its modules.

mod expression;
mod flow;
mod records;
