//! The numbered screens. `view` says how to add one.

pub mod flow;
pub mod operate;

use crate::view::{Screen, View};

/// In the order of their tabs.
pub fn all() -> Vec<(Screen, Box<dyn View>)> {
    vec![(Screen::Flow, Box::new(flow::FlowScreen::default()))]
}
