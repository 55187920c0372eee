//! Something that goes on in the background for exactly as long as a measurement.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

/// Runs `background` on another thread, and tells it to stop when `work` has ended in any way.
pub fn alongside<B: Send, T>(
    background: impl FnOnce(&AtomicBool) -> anyhow::Result<B> + Send,
    work: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<(B, T)> {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let background = scope.spawn(|| background(&stop));
        let done = {
            let _stop = SetOnDrop(&stop);
            work()?
        };
        Ok((background.join().expect("its panic has been printed")?, done))
    })
}
