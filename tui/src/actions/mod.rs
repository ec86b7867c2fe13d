//! Everything that an operator can ask for. One table yields dispatch, hints, help, the palette and
//! the key reference.
//!
//! To add an action, add a row to `table.rs` and handle it in `View::act` of the views at its places.
//! An action on whatever is selected, from any screen, is handled in `screens::operate` instead.

mod keymap;
mod table;

pub use keymap::Keymap;
pub use table::{Action, TABLE};

/// Where the operator is. Each view has one; no two actions at a place share a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Outline,
    Canvas,
    Queues,
    Gates,
    Routes,
    Events,
    Services,
}

/// What an action touches. A read-only console offers only those that read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Reads,
    Changes,
}

#[derive(Debug)]
pub struct Row {
    pub action: Action,
    /// Its heading in the help and the key reference.
    pub section: &'static str,
    /// What the palette and `config.toml` call it.
    pub name: &'static str,
    /// The default keys, separated by spaces.
    pub keys: &'static str,
    pub places: &'static [Place],
    pub access: Access,
    pub help: &'static str,
}

impl Action {
    pub fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }
}

/// The actions offered at a place.
pub fn offered(place: Place, read_only: bool) -> impl Iterator<Item = &'static Row> {
    TABLE
        .iter()
        .filter(move |row| row.places.contains(&place) && !(read_only && row.access == Access::Changes))
}
