use std::time::Duration;

use chrono::{DateTime, Local, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub fn now() -> Self {
        Self(u64::try_from(Utc::now().timestamp_millis()).unwrap_or(0))
    }

    /// Zero when `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)))
    }

    /// `14:03:09`, in the local zone.
    pub fn local_time(self) -> String {
        self.utc().with_timezone(&Local).format("%H:%M:%S").to_string()
    }

    /// `2026-03-01 14:03:09`, in the local zone.
    pub fn local_date_time(self) -> String {
        self.utc().with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
    }

    pub fn rfc3339(self) -> String {
        self.utc().to_rfc3339_opts(SecondsFormat::Millis, true)
    }

    fn utc(self) -> DateTime<Utc> {
        const END_OF_YEAR_9999: u64 = 253_402_300_799_999;
        DateTime::from_timestamp_millis(self.0.min(END_OF_YEAR_9999) as i64).unwrap_or_default()
    }
}
