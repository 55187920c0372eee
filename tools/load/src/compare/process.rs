//! A contender's process: started on its core, watched from outside, and stopped when dropped.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::interrupt;

/// Every contender starts within a second on an idle machine.
const START_TIMEOUT: Duration = Duration::from_secs(20);
const START_POLL: Duration = Duration::from_millis(10);

const LOG: &str = "log";

pub struct Process {
    /// Reaped only on drop, so that its id cannot pass to another process before it is killed.
    child: Child,
    dir: TempDir,
}

impl Process {
    /// `dir` takes the log, and is removed with the process.
    pub fn spawn(command: &[String], core: usize, dir: TempDir) -> anyhow::Result<Process> {
        let log = File::create(dir.path().join(LOG))?;
        let child = Command::new(std::env::current_exe()?)
            .args([
                "pinned",
                "--core",
                &core.to_string(),
                "--parent",
                &Pid::this().to_string(),
                "--",
            ])
            .args(command)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .process_group(0)
            .spawn()?;
        Ok(Process { child, dir })
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn ensure_running(&self) -> anyhow::Result<()> {
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        if waitid(Id::Pid(self.pid()), peek)? != WaitStatus::StillAlive {
            let log = fs::read_to_string(self.dir.path().join(LOG)).unwrap_or_default();
            let error = log.lines().rfind(|line| line.starts_with("error"));
            bail!("it has ended: {}", error.or(log.lines().next_back()).unwrap_or("no output"));
        }
        Ok(())
    }

    /// Waits until this UDP port of 127.0.0.1 is bound.
    pub fn await_port(&self, address: SocketAddr) -> anyhow::Result<()> {
        let ip = u32::from_ne_bytes(Ipv4Addr::LOCALHOST.octets());
        let entry = format!(": {ip:08X}:{:04X} ", address.port());
        let give_up_at = Instant::now() + START_TIMEOUT;
        while !fs::read_to_string("/proc/net/udp")?.contains(&entry) {
            interrupt::check()?;
            self.ensure_running()?;
            ensure!(Instant::now() < give_up_at, "it does not listen on {address}");
            std::thread::sleep(START_POLL);
        }
        Ok(())
    }

    /// The scheduler's count of the time that all its threads have run, in user and kernel mode.
    pub fn cpu_clock(&self) -> nix::Result<ClockId> {
        clock_getcpuclockid(self.pid())
    }

    /// Counted from the page tables, since the figure in `status` is approximate.
    pub fn resident_bytes(&self) -> anyhow::Result<u64> {
        let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid()))?;
        let kib = rollup.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
        Ok(1024 * kib.context("the kernel reports no resident size")?.trim().parse::<u64>()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Its group holds it and whatever it has started. A contender has nothing to save.
        let _ = killpg(self.pid(), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}
