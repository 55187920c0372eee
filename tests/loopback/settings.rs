//! The config file, variables and flags, as `pinhole config` shows them.

use crate::operator::*;

/// Without comments.
fn values(config: &str) -> Vec<&str> {
    let lines = config.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split("  # from ").next().unwrap()).collect()
}

#[test]
fn flags_beat_variables_which_beat_the_file_and_each_value_says_where_it_is_from() {
    let mut operator = Operator::new();
    operator.write("p.toml", "rooms = 1\nmembers = 1\nroom_size = 1\nlisten = ['127.0.0.1:1']\n");
    operator.export("PINHOLE_CONFIG", "p.toml");
    operator.export("PINHOLE_ROOMS", "");
    operator.export("PINHOLE_MEMBERS", "2\r");
    operator.export("PINHOLE_ROOM_SIZE", "2");
    operator.export("PINHOLE_LISTEN", "127.0.0.1:2, [::1]:2");
    operator.export("PINHOLE_TRUSTED_PROXY", "10.9.0.0/16");
    assert_holds(
        &operator.run("config --room-size 3 --trusted-proxy 10.0.0.0/8 --trusted-proxy ::1"),
        &[
            "\nrooms = 1  # from p.toml, line 1 (rooms)\n",
            "\nmembers = 2  # from PINHOLE_MEMBERS\n",
            "\nroom_size = 3  # from --room-size\n",
            "\nlisten = [\"127.0.0.1:2\", \"[::1]:2\"]  # from PINHOLE_LISTEN\n",
            "\ntrusted_proxy = [\"10.0.0.0/8\", \"::1/128\"]  # from --trusted-proxy\n",
            "\nroom_mbit = 256\n",
        ],
    );
    operator.write("other.toml", "rooms = 7");
    assert_holds(&operator.run("config --config other.toml"), &["\nrooms = 7 "]);
}

#[test]
fn a_switch_turns_either_way_at_each_level() {
    for (file, variable, flags, expected) in [
        (true, "", "", true),
        (false, "", "", false),
        (true, "off", "", false),
        (false, "1", "", true),
        (true, "TRUE", "--no-websocket", false),
        (true, "true", "--websocket=false", false),
        (false, "false", "--websocket", true),
        (false, "", "--no-websocket --websocket", true),
        (true, "", "--websocket --no-websocket", false),
    ] {
        let mut operator = Operator::new();
        operator.write("p.toml", format!("websocket = {file}"));
        operator.export("PINHOLE_WEBSOCKET", variable);
        let config = operator.run(&format!("config --config p.toml {flags}"));
        assert_holds(&config, &[&format!("\nwebsocket = {expected} ")]);
    }
}

#[test]
fn what_config_prints_loads_back_to_the_same_and_holds_no_secret() {
    let operator = Operator::new();
    operator.write("é\"\\", SECRET);
    for flags in [
        "",
        "--token-secret-file é\"\\ --admin-token-file é\"\\ --admin off --relay-only --io mmsg \
         --monthly-gb 1e30 --max-pause-us 0 --log-level WARN --log-format json --listen 9000",
    ] {
        let printed = operator.run(&format!("config {flags}"));
        assert!(!printed.contains(SECRET) && values(&printed).len() > 25, "{printed}");
        operator.write("elsewhere/p.toml", &printed);
        assert_eq!(values(&operator.run("config --config elsewhere/p.toml")), values(&printed));
    }
}

#[test]
fn a_file_from_windows_works_and_its_paths_are_relative_to_it() {
    let operator = Operator::new();
    operator.write("etc/sécret", SECRET);
    for form in
        windows_forms("# é\ntoken_secret_file = 'sécret'\nstate_dir = '~/s'\nrooms = 1_000\n")
    {
        operator.write("etc/p.toml", form);
        assert_holds(
            &operator.run("config --config etc/p.toml"),
            &[
                &format!("token_secret_file = [\"{}\"]", operator.path("etc/sécret").display()),
                &format!("state_dir = \"{}\"", operator.path("s").display()),
                "rooms = 1000  # from etc/p.toml, line 4",
            ],
        );
    }
}

#[test]
fn a_mistake_in_the_file_names_its_line_and_the_cure() {
    let operator = Operator::new();
    for (line, cure) in [
        ("rom_size = 8", "did you mean room_size?"),
        ("Room-Size = 8", "did you mean room_size?"),
        ("max_rooms = 8", "did you mean rooms?"),
        ("trusted_proxies = []", "did you mean trusted_proxy?"),
        (&format!("token_secret = '{SECRET}'"), "did you mean token_secret_file?"),
        (SECRET, "key = "),
        ("rooms =\u{a0}1", "replace U+00A0"),
        ("log_level = “warn”", "replace U+201C"),
        ("[limits]", "is a table"),
        ("io = 'mmsg'", "each key once"),
        ("log_level = debug", "key = \"text\""),
        ("log_level = 'loud'", "one of error, warn, info, debug"),
        ("room_size = 256", "from 1 to 255"),
        ("rooms = -1", "from 0 to"),
        ("rooms = [1]", "plain value"),
        ("monthly_gb = nan", "number of gigabytes"),
        ("monthly_gb = inf", "number of gigabytes"),
        ("monthly_gb = -0.5", "number of gigabytes"),
        ("trusted_proxy = ['10.0.0.0/33']", "such as 10.0.0.0/8"),
        ("token_key_file = ''", "is empty"),
        ("token_key_file = 'missing'", "check the path"),
    ] {
        operator.write("p.toml", format!("# first\r\nio = 'auto'\r\n{line}\r\n"));
        let error = operator.fails("config --config p.toml", &["p.toml, line 3", cure]);
        assert!(!error.contains(SECRET), "{error}");
    }
    operator.write("p.toml", b"state_dir = 'caf\xe9'");
    operator.fails("config --config p.toml", &["line 1", "save the file as UTF-8"]);
    operator.fails("config --config /dev/zero", &["over 1 MiB"]);
    operator.fails("config --config absent.toml", &["absent.toml", "check the path"]);
}

#[test]
fn a_bad_flag_or_variable_is_named_and_an_unknown_variable_is_a_warning() {
    let mut operator = Operator::new();
    operator.fails("config --monthly-gb -1", &["--monthly-gb: \"-1\"", "number of gigabytes"]);
    for name in ["TOKEN", "SECRET", "SEED", "PORT", "PORT_7840_UDP", "SERVICE_HOST", "TOKEN_SECRET"]
    {
        operator.export(&format!("PINHOLE_{name}"), SECRET);
    }
    assert_eq!(
        operator.run_and_hear("config").1,
        "warning: PINHOLE_TOKEN_SECRET is no setting, and is ignored; \
         did you mean PINHOLE_TOKEN_SECRET_FILE?\n"
    );
    let mut operator = Operator::new();
    operator.export("PINHOLE_RELAY_ONLY", "maybe");
    operator.fails("config", &["PINHOLE_RELAY_ONLY: \"maybe\"", "true or false"]);
}

#[test]
fn the_admin_routes_can_be_off() {
    let operator = Operator::new();
    operator.write("p.toml", "admin = false\nlisten = '127.0.0.1:0'\nshards = 1");
    let mut server = operator.start("serve --config p.toml");
    server.logged("using the");
    assert_holds(&server.logged(""), &["listening on"]);
    server.signal("INT");
    assert!(server.exit().success());
    operator.fails("rooms --config p.toml", &["admin routes are off"]);
}

#[test]
fn completions_know_the_settings() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Operator::new().run(&format!("completions {shell}"));
        assert_holds(&script, &["doctor", "monthly-gb", "no-websocket", "mmsg"]);
    }
}
