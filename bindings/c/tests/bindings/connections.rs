//! The package's numbered connections, and its transports on stand-ins for Mirror and Netcode.

use natlab::Process;
use pinhole::server::{Config, Server};

use crate::scenarios::{on_each_runtime, play};
use crate::support::{next_line, succeeds};

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn guests_connect_by_code_name_and_match_or_are_told_why_not() {
    play(
        "Connecting",
        &[
            "ByCodeWithNumbersThatAreNeverReused",
            "ByNameBeforeTheHostAndAgainAfterIt",
            "ByQuickMatch",
            "FailuresAndMistakes",
        ],
    );
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn each_delivery_keeps_its_promise() {
    play(
        "Sending",
        &[
            "EachDeliveryUpToItsLimit",
            "OrderOnANetworkThatReorders",
            "AFullBacklogEndsTheConnectionAndLosesNothingAccepted",
            "NothingIsAllocated",
            "MalformedMessagesAreCounted",
        ],
    );
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn a_connection_ends_after_its_last_messages() {
    play(
        "Ending",
        &[
            "ADisconnectedGuestGetsTheLastMessages",
            "DisposingDoesNotWaitAndTheOthersLearnOfIt",
            "TheRoomEndsTheConnection",
        ],
    );
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn a_guest_that_hangs_or_dies_loses_its_seat() {
    // Each waits for 10 s.
    std::thread::scope(|scope| {
        scope.spawn(|| play("Ending", &["ADisconnectedGuestThatHangsIsRemoved"]));
        play("Ending", &["AKilledGuestTimesOut"]);
    });
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn a_restarted_game_has_new_connections() {
    play(
        "Restarting",
        &["AGuestGetsANewConnectionAndNothingOfTheOld", "AHostEndsItsConnectionsAndKeepsItsCode"],
    );
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn a_relayed_connection_outlasts_a_restart_of_the_server() {
    on_each_runtime("Restarting.TheServerEndsNoConnection", |program| {
        let state_dir = tempfile::tempdir().unwrap();
        let mut config = Config::new(state_dir.path());
        // The other tests bind to 127.0.0.1, and so do not take the port while it is free.
        (config.listen, config.shards) = (vec!["127.0.0.2:0".parse().unwrap()], 1);
        let server = Server::start(&config).unwrap();
        config.listen = server.addresses();
        let mut games = Process::spawn("games", program.arg(config.listen[0].to_string()));

        assert_eq!(next_line(&games), "stop");
        server.stop().unwrap();
        games.send_line("done");
        assert_eq!(next_line(&games), "start");
        let _server = Server::start(&config).unwrap();
        games.send_line("done");
        succeeds(games);
    });
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn the_transport_for_mirror_works_on_a_stand_in() {
    play("MirrorScenarios", &["AMatch", "Failures", "AQuickMatch"]);
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn the_transport_for_netcode_works_on_a_stand_in() {
    play("NetcodeScenarios", &["AMatch", "Failures", "AQuickMatchAndEachDelivery"]);
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn both_transports_take_an_invitation_and_a_password() {
    let password = pinhole::server::Password::new("correct horse");
    let (_server, address) = crate::support::start_server(|config| config.password = password);
    for scenario in ["MirrorScenarios.Friends", "NetcodeScenarios.Friends"] {
        crate::scenarios::on_each_runtime(scenario, |program| {
            _ = crate::support::run(program.arg(&address))
        });
    }
}
