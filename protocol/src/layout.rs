//! Where things are drawn, in NiFi's pixel units. Nothing here changes what a flow does.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Id;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    /// The top left corner of each component's box.
    pub positions: BTreeMap<Id, Position>,
    /// By connection.
    pub bends: BTreeMap<Id, Bends>,
    pub labels: Vec<Label>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bends {
    pub points: Vec<Position>,
    /// The point that carries the connection's label.
    pub label_at: Option<usize>,
}

/// A note on the canvas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    pub id: Id,
    pub text: String,
    pub group: Option<Id>,
    pub position: Position,
    pub width: Option<u32>,
    pub height: Option<u32>,
}
