//! How a node is let into its cluster, or is told why not.

use std::net::TcpListener;
use std::process::Command;

use super::*;

const PASSWORD: &str = "hunter2/@#";
const ENCODED: &str = "hunter2%2F%40%23";

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_node_with_another_key_or_a_taken_address_or_a_later_directory_is_refused_with_the_reason() {
    let redis = RedisServer::start(&[]);
    let url = format!("unix://{}", redis.socket().display());
    let mut first = Node::new(&url);
    first.start();
    assert_eq!(first.call("POST /drain").0, 409);

    let stranger = Node::new(&url);
    std::fs::remove_file(stranger.state_dir.path().join("server.key")).unwrap();
    assert!(last_words(&stranger, &[]).contains("copy server.key from another node"));

    let mut twin = Node::new(&url);
    let advertised = twin.flags.iter().position(|flag| flag == "--advertise").unwrap();
    twin.flags[advertised + 1] = first.address();
    assert!(last_words(&twin, &[]).contains("another running node advertises"));
    assert_eq!(first.json("/cluster")["nodes"].as_array().unwrap().len(), 1);

    redis.call::<()>(&["HSET", "pinhole:cluster", "version", "2"]);
    assert!(last_words(&Node::new(&url), &[]).contains("format version \"2\""));
}

/// The node must fail to start, and must not log the password.
fn last_words(node: &Node, variables: &[(&str, &str)]) -> String {
    let mut process = node.spawn(variables);
    assert_eq!(process.exit().code(), Some(1));
    let log = process.rest_of_log();
    assert!(!log.concat().contains("hunter"), "{log:?}");
    log.last().unwrap().clone()
}

/// Starts the node, which must keep running and say why it has not joined, but not its password.
fn reason_to_wait(node: &mut Node, variables: &[(&str, &str)]) -> String {
    let logged = node.process.insert(node.spawn(variables)).logged("will keep trying");
    let mut health = (0, String::new());
    wait_until("/healthz has the cause", || {
        health = node.call("GET /healthz");
        health.1.contains("check --redis")
    });
    assert_eq!(health.0, 503);
    assert!(!logged.contains("hunter") && !health.1.contains("hunter"), "{logged} {health:?}");
    logged
}

/// A Redis that is not running yet, and its URL.
fn absent_redis() -> (RedisServer, String) {
    let mut redis = RedisServer::start(&[]);
    redis.kill();
    let url = format!("unix://{}", redis.socket().display());
    (redis, url)
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_node_waits_for_redis_and_can_be_stopped_meanwhile() {
    let (mut redis, url) = absent_redis();
    let mut nodes = [(); 2].map(|()| Node::new(&url));
    for node in &mut nodes {
        assert!(reason_to_wait(node, &[]).contains("check --redis"));
    }
    let [stopped, patient] = &mut nodes;
    stopped.process().signal("TERM");
    assert!(stopped.process().exit().success());
    let joined = Client::join(&patient.address(), options("r", "a"));
    assert_eq!(joined.err(), Some(Error::DirectoryUnavailable));

    redis.start_again(&[]);
    patient.process().logged("ready");
    assert_eq!(patient.call("GET /healthz"), (200, "ok\n".into()));
    patient.join(options("r", "a"));
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_node_that_has_waited_still_exits_if_the_directory_refuses_it() {
    let redis = RedisServer::start(&[]);
    let line = Proxy::to_socket(redis.socket());
    let mut first = Node::new(&format!("unix://{}", redis.socket().display()));
    first.start();

    line.state.is_cut.store(true, Relaxed);
    let [mut stranger, mut twin] =
        [(); 2].map(|()| Node::new(&format!("redis://{}", line.address)));
    std::fs::remove_file(stranger.state_dir.path().join("server.key")).unwrap();
    let advertised = twin.flags.iter().position(|flag| flag == "--advertise").unwrap();
    twin.flags[advertised + 1] = first.address();
    reason_to_wait(&mut stranger, &[]);
    reason_to_wait(&mut twin, &[]);

    line.state.is_cut.store(false, Relaxed);
    for (mut node, cause) in [(stranger, "copy server.key"), (twin, "another running node")] {
        assert_eq!(node.process().exit().code(), Some(1));
        assert!(node.process().rest_of_log().pop().unwrap().contains(cause));
    }
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn an_embedded_node_is_told_at_once_that_redis_is_away() {
    let (mut site, (_redis, url)) = (crate::site::Site::at("127.0.0.1"), absent_redis());
    site.config.redis = Some(url.parse().unwrap());
    site.config.advertise = site.config.listen.clone();
    let error = pinhole::server::Server::start(&site.config).unwrap_err();
    assert!(error.to_string().contains("check --redis"), "{error}");
}

#[test]
#[ignore = "needs redis-server and OpenSSL; run tools/test"]
fn a_password_and_tls_work_and_the_password_is_never_shown() {
    let files = TempDir::new().unwrap();
    let [certificate, key] =
        ["redis.pem", "redis.key"].map(|name| format!("{}/{name}", files.path().display()));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN=redis \
                   -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.9.9";
    let mut openssl = Command::new("openssl");
    openssl.args(request.split_whitespace()).args(["-keyout", &key, "-out", &certificate]);
    assert!(openssl.output().unwrap().status.success());
    let port = TcpListener::bind("127.0.9.9:0").unwrap().local_addr().unwrap().port().to_string();
    #[rustfmt::skip]
    let mut redis = RedisServer::start(&[
        "--bind", "127.0.9.9", "--tls-port", &port, "--tls-auth-clients", "no",
        "--tls-cert-file", &certificate, "--tls-key-file", &key, "--requirepass", PASSWORD,
    ]);
    let with = |password| Node::new(&format!("rediss://:{password}@127.0.9.9:{port}/3"));
    let trust = [("SSL_CERT_FILE", certificate.as_str())];

    assert!(reason_to_wait(&mut with(ENCODED), &[]).contains("certificate"));
    assert!(reason_to_wait(&mut with("hunter3"), &trust).to_lowercase().contains("password"));
    assert!(last_words(&with(PASSWORD), &trust).contains("percent-encoded"));

    let mut node = with(ENCODED);
    node.flags.push("--log-level=trace".into());
    node.process = Some(node.spawn(&trust));
    wait_until("it listens", || std::net::TcpStream::connect(node.admin()).is_ok());
    drop(node.join(options("r", "a")));
    redis.kill();
    wait_until("the directory is down", || node.directory_is("down"));
    let mut shown = vec![node.call("GET /cluster").1, node.call("GET /metrics").1];
    node.process().signal("TERM");
    assert!(node.process().exit().success());
    shown.extend(node.process().rest_of_log());
    let flags = ["config"].into_iter().chain(node.flags.iter().map(String::as_str));
    shown.push(Pinhole::start(&flags.collect::<Vec<_>>()).printed("redis = "));
    let shown = shown.join("\n");
    assert!(
        shown.matches("rediss://***@127.0.9.9").count() >= 3 && !shown.contains("hunter"),
        "{shown}"
    );
}

#[test]
fn settings_that_cannot_work_are_named() {
    for (flags, cure) in [
        ("--redis localhost", "--advertise"),
        ("--advertise 192.0.2.1 --webrtc=false", "--redis"),
        ("--redis localhost --advertise 0.0.0.0:7840", "public IP address"),
        ("--redis localhost --advertise 7840", "public IP address"),
        ("--redis localhost --advertise 192.0.2.1 --advertise-url https://a.example", "wss://"),
        ("--redis http://localhost --advertise 192.0.2.1", "redis://"),
    ] {
        let arguments: Vec<_> = ["config"].into_iter().chain(flags.split(' ')).collect();
        assert!(Pinhole::start(&arguments).failure().contains(cure), "{flags}");
    }
}
