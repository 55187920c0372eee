//! What an operator sees and does through any node.

use pinhole::Event;

use super::*;
use crate::metrics::assert_promtool_accepts;
use crate::site::sample;

fn closing_error(client: &Client) -> Option<Error> {
    loop {
        if let Event::Closed { error, .. } = client.wait(PATIENCE).expect("it is closed") {
            return error;
        }
    }
}

#[test]
#[ignore = "needs redis-server and promtool; run tools/test"]
fn the_list_of_rooms_and_the_metrics_show_the_nodes_and_the_directory() {
    let mut cluster = Cluster::start();
    let _members = [0, 1].map(|node| cluster.nodes[node].join(options("r", &format!("p{node}"))));
    let (holder, other) = (cluster.nodes[0].address(), &cluster.nodes[1]);
    let members = format!("pinhole_cluster_members{{node=\"{holder}\"}}");
    wait_until("the load is known", || sample(&other.call("GET /metrics").1, &members) == 2.0);
    let metrics = other.call("GET /metrics").1;
    assert_promtool_accepts(&metrics);
    let series = [
        "pinhole_directory_up",
        "pinhole_cluster_nodes{state=\"open\"}",
        "pinhole_redirects_total",
    ];
    assert_eq!(series.map(|series| sample(&metrics, series)), [1.0, 3.0, 1.0]);

    let admin = other.admin().to_string();
    let list = Pinhole::start(&["rooms", "--admin", &admin]);
    list.printed("The directory is up");
    let row = list.printed(&holder);
    assert_eq!(row.split_whitespace().collect::<Vec<_>>(), ["open", "1", "2", &holder]);
    list.printed("(this one)");
    assert!(Pinhole::start(&["rooms", "r", "--admin", &admin]).failure().contains(&holder));

    cluster.redis.kill();
    wait_until("it is down", || sample(&cluster.nodes[1].call("GET /metrics").1, series[0]) == 0.0);
    Pinhole::start(&["rooms", "--admin", &admin]).printed("The directory is down");
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn removals_closures_and_bans_work_through_any_node() {
    let cluster = Cluster::start();
    let [holder, other, third] = &cluster.nodes;
    let [removed, closed] = ["a/b", "c"].map(|name| holder.join(options("r", name)));
    assert_eq!(other.call("DELETE /rooms/nowhere").0, 404);
    assert_eq!(other.call("DELETE /rooms/r/members/a%2Fb").0, 202);
    assert_eq!(closing_error(&removed), Some(Error::Removed));
    assert_eq!(third.call("DELETE /rooms/r").0, 202);
    assert_eq!(closing_error(&closed), Some(Error::RoomClosed));

    let banned = holder.join(options("s", "a").bind("127.0.8.8:0".parse().unwrap()));
    assert_eq!(other.call("PUT /bans/127.0.8.8").0, 200);
    assert_eq!(closing_error(&banned), Some(Error::Banned));
    let is_banned = |node: &Node| node.call("GET /bans").1.contains("127.0.8.8");
    wait_until("all have the ban", || cluster.nodes.iter().all(is_banned));
    assert_eq!(third.call("DELETE /bans/127.0.8.8").0, 204);
    wait_until("none has the ban", || !cluster.nodes.iter().any(is_banned));
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_drain_that_cannot_finish_shows_in_healthz_and_a_second_signal_ends_it() {
    let mut cluster = Cluster::start();
    let _member = cluster.nodes[0].join(options("r", "a"));
    cluster.redis.kill();
    let node = &mut cluster.nodes[0];
    node.process().signal("TERM");
    wait_until("it is draining", || node.call("GET /healthz").0 == 503);
    node.process().signal("TERM");
    assert!(node.process().exit().success());
    assert!(!node.process().rest_of_log().concat().contains("drain ends"));
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn the_commands_kick_through_another_node_and_drain_a_node() {
    let mut cluster = Cluster::start();
    let [removed, _staying] = ["a", "b"].map(|name| cluster.nodes[0].join(options("r", name)));
    let run = |words: &str, node: &Node| {
        crate::operator::Operator::new().run(&format!("{words} --admin {}", node.admin()))
    };
    let holder = cluster.holder("r", 2);
    let printed = run("kick r a", &cluster.nodes[(holder + 1) % 3]);
    assert_eq!(printed, r#"asked the node that has "r" to remove "a""#);
    assert_eq!(closing_error(&removed), Some(Error::Removed));

    assert_eq!(run("drain --json", &cluster.nodes[holder]), r#"{"draining":true}"#);
    assert!(cluster.nodes[holder].process.take().unwrap().exit().success());
    assert_ne!(cluster.holder("r", 1), holder);
}
