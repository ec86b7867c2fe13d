//! Site-to-Site: remote process groups, this flow's own listener, and their status.

use serde::{Deserialize, Serialize};

use crate::{Direction, Fault, Id, RunState, Timestamp};

/// Another NiFi or Sluicegate. Connections name its ports in `to_port` and `from_port`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteGroup {
    pub id: Id,
    pub name: Option<String>,
    pub group: Option<Id>,
    pub comments: Option<String>,
    pub state: RunState,
    pub urls: Vec<String>,
    pub transport: Transport,
    /// The ID of a service.
    pub ssl_context: Option<Id>,
    /// The local network interface to connect from.
    pub interface: Option<String>,
    pub proxy_host: Option<String>,
    pub proxy_port: Option<String>,
    pub timeout: Option<String>,
    #[serde(rename = "yield")]
    pub yield_duration: Option<String>,
    /// For all of its ports.
    pub transfer: Transfer,
    /// Exceptions to `transfer`, by the port as connections name it.
    pub ports: Vec<(String, Transfer)>,
    /// Imported settings that this runtime lacks. While there are any, it is invalid.
    pub unsupported: Vec<String>,
}

impl RemoteGroup {
    pub const DEFAULT_TIMEOUT: &str = "30 sec";
    pub const DEFAULT_YIELD: &str = "10 sec";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Transport {
    #[default]
    Raw,
    Http,
    #[serde(other)]
    Unknown,
}

/// How FlowFiles travel to or from a remote port. A batch ends at the first of its limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Transfer {
    pub compression: Option<bool>,
    pub batch_count: Option<u32>,
    pub batch_size: Option<String>,
    pub batch_duration: Option<String>,
    pub concurrent_tasks: Option<u32>,
}

/// Where others reach this flow's remote ports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteToSite {
    /// An address and port, or a port on loopback. Clients of both transports begin here.
    pub http: Option<String>,
    pub raw: Option<String>,
    /// The ID of a service. With one, both listeners speak only TLS.
    pub ssl_context: Option<Id>,
    /// `required`, the default under TLS, or `none`.
    pub client_auth: Option<String>,
}

/// What a remote says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteSite {
    pub name: String,
    pub ports: Vec<RemotePort>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemotePort {
    pub id: String,
    pub name: String,
    pub comments: String,
    /// We send to an input port, and pull from an output port.
    pub direction: Direction,
    pub running: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteStatus {
    /// The worst of its ports'.
    pub state: RemoteState,
    /// Those that connections use.
    pub ports: Vec<RemotePortStatus>,
    pub peers: Vec<PeerStatus>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RemoteState {
    /// Nothing to send, or nothing to pull.
    #[default]
    Idle,
    Transferring,
    RemoteFull,
    /// It answers, but cannot serve just now: its port is stopped, or it failed.
    Retrying,
    Unreachable,
    /// It does not let us in, or has no such port.
    Refused,
    #[serde(other)]
    Unknown,
}

impl RemoteState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Transferring => "transferring",
            Self::RemoteFull => "remote full",
            Self::Retrying => "retrying",
            Self::Unreachable => "unreachable",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemotePortStatus {
    /// As connections name it.
    pub port: String,
    pub direction: Direction,
    pub state: RemoteState,
    /// Why nothing moves, unless it is idle or transferring.
    pub trouble: Option<Fault>,
    /// FlowFiles delivered or pulled.
    pub transferred: u64,
}

/// A node of the remote, or a URL that has not yet named any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PeerStatus {
    pub address: String,
    /// The FlowFiles that it last said it holds.
    pub load: u64,
    /// Of the batches to come, from 0 to 1.
    pub share: f64,
    /// FlowFiles delivered to it or pulled from it.
    pub transferred: u64,
    pub last_success: Option<Timestamp>,
    pub last_error: Option<String>,
    pub last_error_at: Option<Timestamp>,
}
