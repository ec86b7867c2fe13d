//! Work on data runs at a lower priority than gates, acknowledgements and commands.

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};

/// Gives a thread a third of the usual weight. With less it would wait too long for a core while it
/// holds a lock that the others need.
const NICENESS: i32 = 5;

thread_local! {
    static IS_LOWERED: Cell<bool> = const { Cell::new(false) };
}

/// Lowers the calling thread for good, along with the threads and programs that it starts.
pub fn lower_priority() {
    if !IS_LOWERED.replace(true) {
        // Where a sandbox forbids this, all threads stay equal.
        let _ = rustix::process::nice(NICENESS);
    }
}

/// Runs work that would hold up an I/O thread on a lowered one. Tokio's own blocking threads cannot
/// be lowered, since they go on to other work.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    static THREADS: OnceLock<Runtime> = OnceLock::new();
    let threads = match THREADS.get() {
        Some(threads) => threads,
        None => {
            let built =
                Builder::new_current_thread().thread_name("bulk").on_thread_start(lower_priority).build()?;
            THREADS.set(built).unwrap_or_else(Runtime::shutdown_background);
            THREADS.wait()
        }
    };
    Ok(starting_threads(|| threads.spawn_blocking(work))?.await?)
}

/// Tokio panics when the system refuses it a first thread.
pub fn starting_threads<T>(start: impl FnOnce() -> T) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(start)).map_err(|_| io::Error::other("cannot start a thread"))
}

#[cfg(test)]
#[test]
fn a_thread_that_cannot_start_is_an_error() {
    let start = || Builder::new_multi_thread().thread_stack_size(usize::MAX / 4).build();
    assert_eq!(starting_threads(start).unwrap_err().to_string(), "cannot start a thread");
}
