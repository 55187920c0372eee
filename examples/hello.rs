//! Two players greet each other. `hello SERVER` prints a code, and `hello SERVER CODE` joins by it.

use std::process::ExitCode;
use std::time::Duration;

use pinhole::{Client, Error, Event, Options};

fn play(server: &str, code: Option<String>) -> Result<(), Error> {
    let client = Client::start(server, code.map_or_else(Options::create, Options::code))?;
    loop {
        // Each frame, a game calls `poll` in place of this, until it gives `None`.
        match client.wait(Duration::MAX) {
            Some(Event::Joined { code: Some(code), .. }) => println!("the code is {code}"),
            Some(Event::MemberJoined { id, .. }) => {
                client.send_reliable(&[id], 0, b"hello from Rust")?;
            }
            Some(Event::Message { data, .. }) => {
                println!("{}", String::from_utf8_lossy(&data));
                client.leave();
            }
            Some(Event::Closed { error, .. }) => return error.map_or(Ok(()), Err),
            _ => {}
        }
    }
}

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let Some(server) = arguments.next() else {
        eprintln!("usage: hello SERVER [CODE]");
        return ExitCode::FAILURE;
    };
    if let Err(error) = play(&server, arguments.next()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
