//! `wss://` on the server's own port.

use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use crate::operator::*;
use crate::site::sample;
use crate::support::*;
use crate::websocket_limits::connect_from;

const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const BOTH_FILES: &str = "--tls-cert-file live/fullchain.pem --tls-key-file live/privkey.pem";

fn shell(operator: &Operator, script: &str) -> String {
    let mut shell = Command::new("sh");
    let output = shell.args(["-ec", script]).current_dir(operator.path("")).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Its commands trust an authority, which signs through an intermediate one as public ones do.
fn operator_with_authority() -> Operator {
    let mut operator = Operator::new();
    let new = format!("openssl req -x509 -noenc -newkey {EC}");
    shell(
        &operator,
        &format!(
            "{new} -subj /CN=root -keyout root.key -out root.pem
             {new} -subj /CN=middle -keyout middle.key -out middle.pem -CA root.pem -CAkey root.key
             mkdir live"
        ),
    );
    operator.export("SSL_CERT_FILE", "root.pem");
    operator
}

/// Writes `NAME.key`, and the whole chain as `NAME.pem`. Gives the time of expiry.
fn issue(operator: &Operator, name: &str, key: &str, days: u32) -> f64 {
    let script = format!(
        "openssl req -x509 -noenc -newkey {key} -subj /CN=server -days {days} -keyout {name}.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 \
             -CA middle.pem -CAkey middle.key -out {name}.pem
         cat middle.pem >> {name}.pem
         date +%s -d \"$(openssl x509 -in {name}.pem -noout -enddate | cut -d = -f 2)\""
    );
    shell(operator, &script).trim().parse().unwrap()
}

/// As certbot does.
fn link(operator: &Operator, name: &str, target: &str) {
    let link = operator.path("live").join(name);
    let _ = std::fs::remove_file(&link);
    symlink(operator.path(target), link).unwrap();
}

/// With a first certificate that `live` links to, and that certificate's time of expiry.
fn operator_with_certificate() -> (Operator, f64) {
    let operator = operator_with_authority();
    let expires = issue(&operator, "first", EC, 30);
    link(&operator, "fullchain.pem", "first.pem");
    link(&operator, "privkey.pem", "first.key");
    (operator, expires)
}

fn start_joining(operator: &Operator, server: &Running, scheme: &str) -> Pinhole {
    operator.start(&format!("join {scheme}://{} r --bind 127.0.0.1:0 --json", server.address))
}

fn join(operator: &Operator, server: &Running, scheme: &str) -> Pinhole {
    let member = start_joining(operator, server, scheme);
    member.printed("joined");
    member
}

fn expiry(server: &Running) -> f64 {
    sample(&server.call("GET /metrics").1, "pinhole_tls_certificate_expiry_timestamp_seconds")
}

/// The certificate that a new connection gets must be the first in this file.
fn assert_serves(operator: &Operator, server: &Running, file: &str) {
    let served = format!("openssl s_client -connect {} < /dev/null | openssl x509", server.address);
    assert_eq!(shell(operator, &served), shell(operator, &format!("openssl x509 -in {file}")));
}

#[test]
#[ignore = "needs OpenSSL; run tools/test"]
fn one_port_takes_both_and_a_renewal_is_noticed_under_a_running_member() {
    let (operator, first) = operator_with_certificate();
    // From 2050 on, a certificate writes its dates in another form.
    let second = issue(&operator, "second", EC, 20_000);
    let mut server = operator.serve(BOTH_FILES);
    let (mut secure, plain) = (join(&operator, &server, "wss"), join(&operator, &server, "ws"));
    assert_eq!(expiry(&server), first);

    link(&operator, "privkey.pem", "second.key");
    let warning = server.process.logged("the old TLS certificate stays");
    assert_holds(&warning, &["WARN", "privkey.pem", "does not hold the key", "fullchain.pem"]);
    assert_serves(&operator, &server, "first.pem");
    // Time for another check, which must not log the same again.
    std::thread::sleep(Duration::from_millis(2500));

    link(&operator, "fullchain.pem", "second.pem");
    assert_holds(&server.process.logged("TLS certificate"), &["INFO", "loaded"]);
    assert_eq!(expiry(&server), second);
    assert_serves(&operator, &server, "second.pem");
    let newcomer = join(&operator, &server, "wss");
    wait_until("all have a message from the first", || {
        secure.type_in(b"still here\n");
        sample(&server.call("GET /metrics").1, r#"pinhole_deliveries_total{shard="0"}"#) > 20.0
    });
    [plain, newcomer].iter().for_each(|member| _ = member.printed("still here"));

    server.process.signal("TERM");
    assert!(server.process.exit().success());
}

#[test]
#[ignore = "needs OpenSSL; run tools/test"]
fn a_reload_gives_and_takes_a_certificate_and_a_bad_one_changes_nothing() {
    let (operator, first) = operator_with_certificate();
    operator.write("p.toml", "");
    let server = operator.serve("--config p.toml");
    let has_none = || {
        assert!(!server.call("GET /metrics").1.contains("pinhole_tls"));
        shell(&operator, &format!("! openssl s_client -connect {} < /dev/null", server.address));
    };
    has_none();

    operator.write("p.toml", "tls_cert_file = 'first.pem'\ntls_key_file = 'first.key'");
    assert_holds(&server.reload("reloaded"), &["tls_cert_file,tls_key_file"]);
    join(&operator, &server, "wss");

    operator.write("p.toml", "tls_cert_file = 'first.pem'\ntls_key_file = 'root.key'");
    let (status, error) = server.call("POST /reload");
    assert!(status >= 400 && error.contains("does not hold the key"), "{status} {error}");
    assert_eq!(expiry(&server), first);
    join(&operator, &server, "wss");

    operator.write("p.toml", "");
    server.reload("no longer takes TLS");
    server.process.logged("reloaded");
    has_none();
}

#[test]
#[ignore = "needs OpenSSL; run tools/test"]
fn files_work_in_the_forms_that_people_have() {
    let (operator, _) = operator_with_certificate();
    issue(&operator, "rsa", "rsa:2048", 30);
    issue(&operator, "p384", "ec -pkeyopt ec_paramgen_curve:P-384", 30);
    shell(
        &operator,
        "openssl rsa -in rsa.key -traditional -out pkcs1.key
         (openssl ecparam -name prime256v1; openssl ec -in first.key) > sec1.key
         cat first.key first.pem > key-first.pem
         cat first.pem first.key > key-last.pem
         printf %s \"$(openssl x509 -in first.pem)\" | cat - middle.pem first.key > run-on.pem
         sed 's/^/    /' key-last.pem > indented.pem
         openssl pkcs12 -export -in first.pem -inkey first.key -passout pass: |
             openssl pkcs12 -passin pass: -noenc > with-attributes.pem",
    );
    let combined = std::fs::read_to_string(operator.path("key-last.pem")).unwrap();
    for (number, form) in windows_forms(&combined).into_iter().enumerate() {
        operator.write(&format!("windows-{number}.pem"), form);
    }
    for files in [
        "rsa.pem --tls-key-file rsa.key",
        "rsa.pem --tls-key-file pkcs1.key",
        "p384.pem --tls-key-file p384.key",
        "first.pem --tls-key-file sec1.key",
        "key-first.pem",
        "key-last.pem --tls-key-file key-last.pem",
        "run-on.pem",
        "indented.pem",
        "with-attributes.pem",
        "windows-0.pem",
        "windows-1.pem",
        "windows-2.pem",
    ] {
        println!("{files}");
        join(&operator, &operator.serve(&format!("--tls-cert-file {files}")), "wss");
    }
}

#[test]
#[ignore = "needs OpenSSL; run tools/test"]
fn a_file_that_will_not_do_is_named_with_the_cause() {
    let (operator, _) = operator_with_certificate();
    issue(&operator, "weak", "rsa:1024", 30);
    shell(
        &operator,
        "openssl pkey -in first.key -aes256 -passout pass:word -out locked.key
         openssl ec -in first.key -aes256 -passout pass:word -out locked-sec1.key
         openssl x509 -in first.pem -outform der -out first.der
         cat middle.pem first.pem > reversed.pem
         head -n -2 first.pem > short.pem
         mkfifo pipe",
    );
    for (chain, key, parts) in [
        ("absent.pem", "first.key", ["absent.pem", "cannot be read"]),
        ("first.key", "first.pem", ["first.key", "holds a key and no certificate"]),
        ("first.pem", "first.pem", ["first.pem", "holds no private key"]),
        ("first.der", "first.key", ["first.der", "as PEM"]),
        ("short.pem", "first.key", ["short.pem", "cut short"]),
        ("reversed.pem", "first.key", ["reversed.pem", "the server's own first"]),
        ("first.pem", "locked.key", ["locked.key", "passphrase"]),
        ("first.pem", "locked-sec1.key", ["locked-sec1.key", "passphrase"]),
        ("weak.pem", "weak.key", ["weak.key", "2,048"]),
        ("live", "first.key", ["live", "not a regular file"]),
        ("first.pem", "pipe", ["pipe", "not a regular file"]),
    ] {
        for command in ["config", "serve --listen 127.0.0.1:0 --admin off"] {
            operator
                .fails(&format!("{command} --tls-cert-file {chain} --tls-key-file {key}"), &parts);
        }
    }
    operator.fails("config --tls-key-file first.key", &["--tls-cert-file"]);
    operator.fails(&format!("config {BOTH_FILES} --no-websocket"), &["--no-websocket"]);
}

#[test]
#[ignore = "needs OpenSSL; run tools/test"]
fn an_unfinished_handshake_counts_as_a_greeting_and_ends_with_its_time() {
    let (operator, _) = operator_with_certificate();
    let server = operator.serve(&format!("{BOTH_FILES} --address-websockets 1"));
    let answer_to = |mut connection: std::net::TcpStream| {
        let mut answer = String::new();
        let ended = connection.read_to_string(&mut answer).map_err(|error| error.kind());
        assert!(matches!(ended, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ended:?}");
        answer
    };
    let send = |bytes: &[u8]| {
        let mut connection = connect_from(71, server.address.parse().unwrap());
        connection.write_all(bytes).unwrap();
        connection
    };
    let metric = |series| sample(&server.call("GET /metrics").1, series);

    let stalled = send(&[22, 3, 1]);
    assert_eq!(answer_to(send(&[22, 3, 1])), "");
    assert_holds(&answer_to(send(b"GET / HTTP/1.1\r\n")), &["429", "address_websockets"]);
    assert_eq!(metric(r#"pinhole_websocket_refusals_total{reason="address_websockets"}"#), 2.0);
    join(&operator, &server, "wss");

    assert_eq!(answer_to(stalled), "");
    wait_until("it counts no more", || metric("pinhole_websocket_connections") == 0.0);
}
