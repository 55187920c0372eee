//! What the help, `docs/reference/commands.md` and `docs/guides/tunnel-a-game.md` tell people to type.

use std::net::UdpSocket;
use std::path::Path;
use std::process::Command;

use pinhole::tunnel::Tunnel;
use pinhole::{Event, Options};

use crate::operator::Operator;
use crate::support::*;

const USAGE: &str = include_str!("../../docs/reference/commands.md");
const TUNNEL: &str = include_str!("../../docs/guides/tunnel-a-game.md");

/// The lines of the first block of code in this language.
fn block<'a>(page: &'a str, language: &str) -> &'a str {
    page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
}

/// Runs a line that begins with `pinhole`.
fn run(line: &str) -> Pinhole {
    let words = line.split_whitespace().skip(1).chain(["--bind", "127.0.0.1"]);
    Pinhole::start(&Vec::from_iter(words))
}

#[test]
fn each_usage_line_works_in_the_order_in_which_it_is_written() {
    let server = start_server(|_| ());
    for command in ["join", "tunnel host", "tunnel join"] {
        let help = Operator::new().run(&format!("{command} --help"));
        let usage = help.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
        let room = command.replace(' ', "-");
        let line = [
            ("[OPTIONS]", "--name Ada"),
            ("<SERVER>", &address(&server)),
            ("<ROOM|--create|--code <CODE>|--match>", &room),
            ("<ROOM|--code <CODE>>", &room),
            ("[ROOM]", &room),
            ("--to <ADDR>...", "--to 8303"),
            ("<ADDR>...", "0"),
        ]
        .into_iter()
        .fold(usage.to_owned(), |line, (word, value)| line.replace(word, value));
        run(&line).printed(&format!("joined {room} as Ada"));
    }
    let mut wrong = run("pinhole tunnel host --to 8303 localhost");
    wrong.logged("SERVER and ROOM go before");
    assert!(!wrong.exit().success());
}

#[test]
fn every_flag_of_a_synopsis_exists() {
    let synopses = Vec::from_iter(
        [USAGE, TUNNEL]
            .iter()
            .flat_map(|page| page.lines())
            .filter_map(|line| line.strip_prefix("pinhole ")?.split_once(" SERVER")),
    );
    assert_eq!(synopses.len(), 5);
    for (command, rest) in synopses {
        let help = Operator::new().run(&format!("{command} --help"));
        let flags = rest.split([' ', '[', ']', '(', ')']).filter(|word| word.starts_with("--"));
        flags.for_each(|flag| assert!(help.contains(flag), "{command} has no {flag}"));
    }
}

#[test]
fn the_tunnels_first_example_prints_what_it_shows() {
    let (server, game) =
        (start_server(|_| ()), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let example = block(TUNNEL, "console")
        .replace("game.example.org", &address(&server))
        .replace("25565", &game.local_addr().unwrap().port().to_string());
    let (typed, shown) = example.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
    let host = run(typed);
    let joined = host.printed("joined");
    let shown = shown.replace("K7Q-M2X-PD9", joined.rsplit(' ').next().unwrap());
    let [first, second, "", command] = Vec::from_iter(shown.lines())[..] else { panic!("{shown}") };
    assert_eq!([&joined, &host.printed("forwarding")], [first, second]);
    let (printed, (before_key, after_key)) =
        (host.printed("pinhole"), command.split_once('…').unwrap());
    assert!(printed.starts_with(before_key) && printed.ends_with(after_key), "{printed}");
    run(&printed).printed("point the game at tcp:127.0.0.1:");
}

#[test]
fn the_completions_install_and_load() {
    let home = tempfile::tempdir().unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_pinhole")).parent().unwrap();
    let check = ". ~/.local/share/bash-completion/completions/pinhole; complete -p pinhole";
    let mut bash = Command::new("bash");
    bash.args(["-ec", &format!("{}{check}", block(USAGE, "sh"))])
        .env_clear()
        .env("HOME", home.path());
    let output =
        bash.env("PATH", format!("{}:/usr/bin:/bin", programs.display())).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn the_librarys_tunnel_example_connects_an_engine() -> Result<(), Box<dyn std::error::Error>> {
    // The members bind loopback, which is all that the lines below add to the page's.
    let local = "127.0.0.1:0".parse()?;
    let source = include_str!("recipes.rs").replace(".bind(local)", "");
    let source = String::from_iter(source.split_whitespace());
    for line in block(TUNNEL, "rust").lines() {
        let code = String::from_iter(line.split("//").next().unwrap().split_whitespace());
        assert!(source.contains(code.trim_end_matches(';')), "{line}");
    }

    let running = start_server(|_| ());
    let server = &address(&running);
    let (engine, game) = (UdpSocket::bind(local)?, UdpSocket::bind(local)?);
    let game_server_address = game.local_addr()?;
    let host = Tunnel::host(server, Options::create().bind(local), &[game_server_address])?;
    let Some(Event::Joined { code: Some(code), .. }) = host.wait(PATIENCE) else { panic!() };
    let guest = Tunnel::join(server, Options::code(code).bind(local), &["127.0.0.1:0".parse()?])?;
    engine.connect(guest.addresses()[0])?;

    wait_until("the host has answered", || guest.host_ports().is_some());
    engine.send(b"hello")?;
    game.set_read_timeout(Some(PATIENCE))?;
    assert_eq!(game.recv(&mut [0; 16])?, 5);
    Ok(())
}
