//! Ctrl-C and its like, upon which a member leaves its room properly.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Soon enough for Ctrl-C to feel immediate.
pub const CHECK: Duration = Duration::from_millis(100);

pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// From now on the signals no longer end the process.
    pub fn catch() -> anyhow::Result<Interrupt> {
        let flag = Arc::new(AtomicBool::new(false));
        #[cfg(unix)]
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
            signal_hook::flag::register(signal, flag.clone())?;
        }
        #[cfg(windows)]
        {
            let flag = flag.clone();
            ctrlc::set_handler(move || flag.store(true, Ordering::Relaxed))?;
        }
        Ok(Interrupt(flag))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
