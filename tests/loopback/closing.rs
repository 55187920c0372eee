//! Leaving with a limit on the wait.

use std::time::{Duration, Instant};

use pinhole::tunnel::Tunnel;
use pinhole::{Client, Event, LeaveReason};

use crate::support::*;

fn sees_a_leave(client: &Client) {
    loop {
        if let Event::MemberLeft { reason, .. } = client.wait(PATIENCE).expect("a member leaves") {
            return assert_eq!(reason, LeaveReason::Left);
        }
    }
}

#[test]
fn closing_at_once_does_not_wait_for_a_silent_member_and_still_tells_the_server() {
    let server = start_server(|_| ());
    let [leaver, stayer] = room_of(&server, "r", true);
    let _silent = raw_member(&server, "r", "silent");
    wait_until("the silent member is known", || leaver.members().len() == 2);
    leaver.broadcast_reliable(0, b"never acknowledged").unwrap();

    let began = Instant::now();
    leaver.close(Duration::ZERO);
    assert!(began.elapsed() < Duration::from_secs(2), "it has lingered, as dropping would");
    sees_a_leave(&stayer);
}

#[test]
fn closing_with_time_to_spare_delivers_what_is_under_way() {
    let server = start_server(|_| ());
    let [leaver, stayer] = room_of(&server, "r", true);
    leaver.broadcast_reliable(0, &[7; 100_000]).unwrap();
    leaver.close(Duration::MAX);
    assert_eq!(next_message(&stayer), [7; 100_000]);
    sees_a_leave(&stayer);
}

#[test]
fn a_closed_tunnel_has_told_the_server() {
    let server = start_server(|_| ());
    let host = Client::join(&address(&server), options("r", "host").host()).unwrap();
    for timeout in [Duration::ZERO, Duration::MAX] {
        let any_port = ["127.0.0.1:0".parse().unwrap()];
        let guest = Tunnel::join(&address(&server), options("r", "guest"), &any_port).unwrap();
        wait_until("the guest has met the host", || guest.members().len() == 1);
        guest.close(timeout);
        sees_a_leave(&host);
    }
}
