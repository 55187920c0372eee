//! `pinhole doctor`. The lab has the networks that give it more to say.

use crate::support::*;

#[test]
fn a_server_on_this_computer_is_not_behind_a_router() {
    let server = start_server(|_| ());
    // It sends only to the server, so it may bind every address as it does by default.
    let mut doctor = Pinhole::start(&["doctor", &address(&server)]);
    assert!(doctor.printed("Outside address").contains("this computer's own"));
    assert!(doctor.printed("You can play").contains("directly"));
    assert!(doctor.exit().success());
}
