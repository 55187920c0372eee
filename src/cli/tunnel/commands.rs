//! What a host types while its tunnel runs.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{self, Receiver};

use anyhow::{Context, bail};
use pinhole::tunnel::Tunnel;
use pinhole::{Error, MemberInfo};
use serde_json::{Value, json};

use super::report::{HELP, Report};
use crate::cli::escape;

/// Far above any command. The rest of a longer line is skipped.
const MAX_LINE: u64 = 1024;

/// Lines that are read ahead.
const MAX_WAITING: usize = 16;

/// The end of the input ends nothing else.
pub struct Commands(Receiver<String>);

impl Commands {
    pub fn read_stdin() -> Commands {
        let (lines, waiting) = mpsc::sync_channel(MAX_WAITING);
        std::thread::spawn(move || -> io::Result<()> {
            #[cfg(unix)]
            crate::cli::signals::block(libc::SIGTTIN)?;
            loop {
                match read_line(&mut io::stdin().lock()) {
                    Ok(line) if line.is_empty() => return Ok(()),
                    Ok(line) => lines.send(line).map_err(io::Error::other)?,
                    // So it goes in the background of a terminal, from where `fg` may fetch it.
                    #[cfg(unix)]
                    Err(error) if error.raw_os_error() == Some(libc::EIO) => {
                        std::thread::sleep(std::time::Duration::from_millis(500))
                    }
                    Err(error) => return Err(error),
                }
            }
        });
        Commands(waiting)
    }

    pub fn carry_out(&self, tunnel: &Tunnel, report: &Report) {
        for line in self.0.try_iter().take(MAX_WAITING) {
            let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            if let Err(error) = run(tunnel, report, line.trim_start()) {
                report.warning(&match error.downcast_ref() {
                    Some(Error::NotOwner) => {
                        "a named room has no owner to manage it; host without a ROOM, or change --secret".into()
                    }
                    _ => format!("{error:#}"),
                });
            }
        }
    }
}

/// Empty at the end of the input.
fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    input.take(MAX_LINE).read_until(b'\n', &mut line)?;
    if line.len() as u64 == MAX_LINE && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(String::from_utf8_lossy(&line).into())
}

fn run(tunnel: &Tunnel, report: &Report, line: &str) -> anyhow::Result<()> {
    let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
    match (verb, rest.trim()) {
        ("", _) => {}
        ("/who", "") => who(tunnel, report),
        ("/lock", "") => tunnel.set_locked(true)?,
        ("/unlock", "") => tunnel.set_locked(false)?,
        ("/kick", name) if !name.is_empty() => {
            let guests = tunnel.members();
            // A name may begin or end with a space, which `/who` does not show.
            let exact = guests.iter().find(|guest| guest.name == rest);
            let guest = exact.or_else(|| guests.iter().find(|guest| guest.name.trim() == name));
            tunnel.remove(
                guest.with_context(|| format!("no guest is called {name:?}; see /who"))?.id,
            )?;
        }
        _ => bail!(HELP),
    }
    Ok(())
}

fn who(tunnel: &Tunnel, report: &Report) {
    let describe = |MemberInfo { id, name, path, stats, is_silent, .. }: MemberInfo| {
        let (rtt_ms, connections) = (path.rtt.as_micros() as f64 / 1000.0, tunnel.connections(id));
        let [sent, received] = [stats.sent_bytes_per_second, stats.received_bytes_per_second];
        let object = json!({
            "name": name, "via": path.via.to_string(), "silent": is_silent, "rtt_ms": rtt_ms,
            "loss_percent": stats.loss_percent, "sent_bytes_per_second": sent,
            "received_bytes_per_second": received, "connections": connections,
        });
        let via = if is_silent { "silent".into() } else { path.via.to_string() };
        let (loss, name) = (stats.loss_percent, escape::text(&name));
        let [sent, received] = [sent, received].map(|bytes| f64::from(bytes) / 1000.0);
        let row = format!(
            "\n  {via:6} {rtt_ms:7.1} ms {loss:3}% {sent:9.1} kB/s {received:9.1} kB/s {connections:3}  {name}"
        );
        (object, row)
    };
    let (guests, rows): (Vec<Value>, String) = tunnel.members().into_iter().map(describe).unzip();
    let table = match guests.len() {
        0 => "* there are no guests".into(),
        _ => format!("  path   round trip loss        sent to  received from TCP  guest{rows}"),
    };
    report.print(json!({"event": "who", "guests": guests}), table);
}
