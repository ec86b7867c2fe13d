//! Tells one thread how much CPU time another has used.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// `/proc` counts in hundredths of a second, whatever the kernel's own tick.
const TICK_MILLIS: u64 = 10;

pub struct Meter(File);

/// The default stands in where there is no meter: all time then counts as work.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// In milliseconds.
    pub cpu: u64,
    /// It is on a core, or waits for one.
    pub is_runnable: bool,
}

impl Meter {
    pub fn of_this_thread() -> Option<Self> {
        File::open("/proc/thread-self/stat").ok().map(Self)
    }

    pub fn read(&self) -> Option<Reading> {
        let mut line = [0; 512];
        let length = self.0.read_at(&mut line, 0).ok()?;
        let mut fields = str::from_utf8(&line[..length]).ok()?.rsplit_once(") ")?.1.split(' ');
        let is_runnable = fields.next()? == "R";
        let ticks: Option<u64> = fields.skip(10).take(2).map(|field| field.parse::<u64>().ok()).sum();
        Some(Reading { cpu: ticks? * TICK_MILLIS, is_runnable })
    }
}

#[cfg(test)]
#[test]
fn a_busy_thread_is_seen_to_use_the_cpu() {
    let meter = Meter::of_this_thread().unwrap();
    let readings = (0..10_000_000).map(|_| meter.read().unwrap());
    let mut readings = readings.inspect(|reading| assert!(reading.is_runnable));
    assert!(readings.any(|reading| reading.cpu > 0));
}
