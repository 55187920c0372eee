//! The monthly budget and its ledger.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use pinhole::server::Server;
use pinhole::{Client, Error, Event, Limit};

use crate::site::*;
use crate::support::*;

const USED: &str = "pinhole_budget_used_bytes";

#[test]
fn the_budget_counts_what_an_earlier_run_has_sent_and_follows_a_reload() {
    let mut site = Site::at("127.0.0.8");
    let first = site.start();
    let [a, b] = room_of(&first, "r", true);
    for _ in 0..100 {
        a.broadcast(&[0; 1000]).unwrap();
        next_message(&b);
    }
    drop((a, b, first));

    site.config.limits.monthly_gb = 100e-6;
    let server = site.start();
    assert_eq!(Client::join(&address(&server), options("r", "A")).unwrap_err(), Error::OverBudget);
    assert!((100e3..150e3).contains(&metric(&server, USED)));
    assert_eq!(metric(&server, "pinhole_budget_limit_bytes"), 100e3);

    site.config.limits.monthly_gb = 1.0;
    server.reload(&site.config).unwrap();
    let [a, b] = room_of(&server, "r", true);
    a.broadcast(b"paid for").unwrap();
    assert_eq!(next_message(&b), b"paid for");

    // The shard is asleep meanwhile, and must know of this from its very next datagram on.
    site.config.limits.monthly_gb = 100e-6;
    server.reload(&site.config).unwrap();
    a.broadcast(b"too dear").unwrap();
    let mut events = std::iter::from_fn(|| a.wait(PATIENCE));
    assert!(events.any(|event| matches!(event, Event::Limited { limit: Limit::Budget, .. })));

    site.config.limits.monthly_gb = f64::NAN;
    assert!(server.reload(&site.config).unwrap_err().to_string().contains("--monthly-gb"));
}

#[test]
fn the_ledger_of_a_past_month_is_over_and_that_of_a_future_one_is_not() {
    for (month, used) in [("2020-01", 0.0), ("9000-01", 500.0)] {
        let mut site = Site::at("127.0.0.1");
        let ledger = format!("\u{feff}{{\"version\":1,\"month\":\"{month}\",\"bytes\":500}}\r\n");
        fs::write(site.file("ledger.json"), ledger).unwrap();
        assert_eq!(metric(&site.start(), USED), used);
    }
}

#[test]
#[allow(unsafe_code, reason = "root can write anywhere until it takes another user's rights")]
fn an_unwritable_state_directory_stops_only_a_server_with_a_budget() {
    let mut site = Site::at("127.0.0.1");
    pinhole::server::public_key(&site.config.state_dir).unwrap();
    fs::set_permissions(site.file("server.key"), Permissions::from_mode(0o444)).unwrap();
    fs::set_permissions(&site.config.state_dir, Permissions::from_mode(0o555)).unwrap();
    let as_nobody = || {
        // SAFETY: it takes no pointers, and binds only this thread and those that it starts.
        unsafe { libc::setfsuid(65_534) };
        let server = site.start();
        drop(room_of::<2>(&server, "r", true));
        site.config.limits.monthly_gb = 1.0;
        assert!(server.reload(&site.config).unwrap_err().to_string().contains("ledger.json"));
        assert_eq!(metric(&server, "pinhole_budget_limit_bytes"), f64::INFINITY);
        site.config.listen[0].set_port(0);
        assert!(Server::start(&site.config).unwrap_err().to_string().contains("--state-dir"));
    };
    std::thread::scope(|scope| scope.spawn(as_nobody).join().unwrap());
    fs::set_permissions(&site.config.state_dir, Permissions::from_mode(0o700)).unwrap();
}
