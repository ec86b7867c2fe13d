//! ConsumeMQTT and PublishMQTT.

mod broker;
pub mod consume;
mod link;
pub mod publish;
#[cfg(test)]
mod tests;
mod wire;
