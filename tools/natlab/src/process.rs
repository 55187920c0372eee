//! A program under test that is driven line by line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A running program, killed when this is dropped.
///
/// Its standard error goes to the test's own output under its label, and so is shown on failure.
pub struct Process {
    label: String,
    child: Child,
    lines: Receiver<(Instant, String)>,
    log: Arc<Mutex<String>>,
    log_reader: Option<JoinHandle<()>>,
}

impl Process {
    /// Starts `command`, usually one from [`Host::command`](crate::Host::command).
    pub fn spawn(label: &str, command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child =
            command.spawn().unwrap_or_else(|error| panic!("cannot start {label}: {error}"));

        let (sender, lines) = mpsc::channel();
        read_lines(child.stdout.take().expect("piped"), move |line| {
            // The last lines may come after the `Process` was dropped, when nobody wants them.
            let _ = sender.send((Instant::now(), line));
        });
        let (prefix, log) = (label.to_owned(), Arc::<Mutex<String>>::default());
        let kept = log.clone();
        let log_reader = read_lines(child.stderr.take().expect("piped"), move |line| {
            eprintln!("[{prefix}] {line}");
            kept.lock().expect("nothing panics with it").extend([&line, "\n"]);
        });
        Self { label: label.to_owned(), child, lines, log, log_reader: Some(log_reader) }
    }

    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written to its standard error so far.
    pub fn log(&self) -> String {
        self.log.lock().expect("nothing panics with it").clone()
    }

    /// All that it has written there. It waits until the program and its children have ended.
    pub fn whole_log(mut self) -> String {
        self.log_reader.take().into_iter().for_each(|reader| reader.join().expect("a reader"));
        self.log()
    }

    /// Writes a line to the program's standard input.
    pub fn send_line(&mut self, line: &str) {
        let input = self.child.stdin.as_mut().expect("the input is still open");
        input
            .write_all(format!("{line}\n").as_bytes())
            .unwrap_or_else(|error| panic!("{} has stopped reading: {error}", self.label));
    }

    /// The next line of standard output. `Disconnected` means that there will be no more.
    pub fn next_line(&self, patience: Duration) -> Result<String, RecvTimeoutError> {
        self.next_timed_line(patience).map(|(_, line)| line)
    }

    /// Like [`next_line`](Self::next_line), with the moment at which the line was printed.
    pub fn next_timed_line(
        &self,
        patience: Duration,
    ) -> Result<(Instant, String), RecvTimeoutError> {
        self.lines.recv_timeout(patience)
    }

    /// A second handle on the program's standard input, which stays open until both are closed.
    pub fn share_input(&self) -> File {
        let input = self.child.stdin.as_ref().expect("the input is still open");
        input.as_fd().try_clone_to_owned().expect("a free file descriptor").into()
    }

    /// Freezes the program, as closing a laptop's lid does. Its sockets stay open.
    pub fn suspend(&mut self) {
        self.signal("STOP");
    }

    /// Undoes [`suspend`](Self::suspend).
    pub fn resume(&mut self) {
        self.signal("CONT");
    }

    /// Sends the signal of this name, such as `INT`.
    pub fn signal(&mut self, name: &str) {
        // The id of a program that has been waited for may be another's by now.
        assert_eq!(self.exit_status(), None, "{} has ended", self.label);
        let kill = format!("kill -s {name} {}", self.id());
        let status = Command::new("sh").args(["-c", &kill]).status().expect("a shell");
        assert!(status.success(), "natlab: `{kill}` failed for {}", self.label);
    }

    /// Gives the program the end of its input.
    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// How the program ended, or `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the program is our child")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // The end of the log usually explains a failure, so it must not race with the test's end.
        if let Some(reader) = self.log_reader.take() {
            let _ = reader.join();
        }
    }
}

fn read_lines(
    pipe: impl Read + Send + 'static,
    handle: impl FnMut(String) + Send + 'static,
) -> JoinHandle<()> {
    thread::spawn(move || BufReader::new(pipe).lines().map_while(Result::ok).for_each(handle))
}
