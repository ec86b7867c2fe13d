//! The named tokens that give access to a runtime.

use serde::{Deserialize, Serialize};

use crate::{Role, Secret, Timestamp};

/// What may be shown of a token. A request for a new one needs only `name` and `role`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created: Timestamp,
    /// The name of the token that made it.
    pub by: String,
}

/// A token that has just been made. Its secret is never shown again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NewToken {
    #[serde(flatten)]
    pub token: Token,
    pub secret: Secret,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Viewer => "viewer",
            Self::Unknown => "unknown",
        }
    }
}
