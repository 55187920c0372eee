//! Output that never makes the tunnel wait, not even to leave.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

/// Lines that may wait for a blocked stream. Later ones are left out.
const MAX_LINES: usize = 4096;

/// How long the last lines get to be written.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Console {
    lines: SyncSender<String>,
    /// Disconnected when the thread has ended.
    ended: Receiver<()>,
}

impl Console {
    pub fn new(mut stream: impl Write + Send + 'static) -> Console {
        let ((lines, waiting), (running, ended)) = (mpsc::sync_channel(MAX_LINES), mpsc::channel());
        std::thread::spawn(move || -> io::Result<()> {
            let _running = running;
            // A match is worth more than its log, so a failed write ends only this thread.
            waiting.iter().try_for_each(|line| writeln!(stream, "{line}").and(stream.flush()))
        });
        Console { lines, ended }
    }

    pub fn print(&self, line: String) {
        let _ = self.lines.try_send(line);
    }

    pub fn finish(self) {
        drop(self.lines);
        let _ = self.ended.recv_timeout(PATIENCE);
    }
}
