//! Makes a core slower, so that one generator can overload a relay on it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::rig::alongside;
use crate::rig::pin_to;

/// Short beside the latencies that are measured. A cgroup's quota or an ordinary busy process would
/// stop the relay for many milliseconds at a time.
const CYCLE: Duration = Duration::from_millis(1);

/// Runs `work` while a thread takes all but `share` of every millisecond of this core. The relay
/// there must be in the idle scheduling class, which gives way at once.
pub fn throttled<T>(
    core: usize,
    share: f64,
    work: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    if share >= 1.0 {
        return work();
    }
    let (free, taken) = (CYCLE.mul_f64(share), CYCLE.mul_f64(1.0 - share));
    let take = |stop: &AtomicBool| {
        pin_to(core)?;
        while !stop.load(Ordering::Relaxed) {
            let start = Instant::now();
            while start.elapsed() < taken {}
            thread::sleep(free);
        }
        Ok(())
    };
    Ok(alongside(take, work)?.1)
}
