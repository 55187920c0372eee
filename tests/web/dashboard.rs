//! The dashboard of a node under load, used as an operator would: from the token to the drain.
//!
//! With `DASHBOARD_SCREENSHOTS=FOLDER`, a picture of each state is saved there, on a desktop and a phone,
//! light and dark.

use natlab::{Host, Nat, Process};
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::built::{folder, pinhole_path};
use testkit::lab::{Player, Server, Stage, wait_until};
use testkit::redis_server::RedisServer;

use crate::browser::{Browser, Kind};

const URL: &str = "http://localhost:7841/";
const TOKEN: &str = "0123456789abcdef0123456789abcdef";

/// Markup, and a character that would turn the rest of its line around.
const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{202e}nimda";
const SPELLED: &str = "<img src=x onerror=alert(1)>U+202Enimda";

/// No path of a URL can hold this name.
const DOTS: &str = "..";

struct Operator(Browser);

impl Operator {
    /// Also has every breach of the page's content security policy fail the test, and notes each URL.
    fn open(host: &Host) -> Operator {
        let mut browser = Browser::start(host, Kind::Chromium);
        let strict =
            "addEventListener('securitypolicyviolation', (it) => { throw it.violatedDirective; })";
        browser.run(&format!(
            "globalThis.urls = []; page.on('request', (it) => urls.push(it.url()));
             await page.setViewport({{width: 1280, height: 900}});
             await page.evaluateOnNewDocument({strict:?}); await page.goto({URL:?})"
        ));
        Operator(browser)
    }

    #[track_caller]
    fn await_state(&mut self, state: &str) {
        self.0.wait_for("document.body.dataset.state", json!(state));
    }

    #[track_caller]
    fn await_text(&mut self, selector: &str, text: &str) {
        let shown = format!("document.querySelector({})?.innerText ?? ''", json!(selector));
        wait_until(&format!("{text:?} in {selector}"), || {
            let shown = self.0.eval(&shown).as_str().unwrap().to_owned();
            if shown.contains(text) { Ok(()) } else { Err(shown) }
        });
    }

    #[track_caller]
    fn await_focus(&mut self, property: &str, value: &str) {
        self.0.wait_for(&format!("document.activeElement.{property}"), json!(value));
    }

    fn press(&mut self, keys: &[&str]) {
        self.0.run(&format!("for (const key of {}) await page.keyboard.press(key)", json!(keys)));
    }

    /// Types over what the focused field holds.
    fn write(&mut self, text: &str) {
        self.0.eval("document.activeElement.select()");
        self.0.run(&format!("await page.keyboard.sendCharacter({})", json!(text)));
    }

    #[track_caller]
    fn click(&mut self, selector: &str) {
        self.0.run(&format!("await page.locator({}).click()", json!(selector)));
    }

    /// Clicks, sees that the question names its target, and agrees.
    #[track_caller]
    fn act(&mut self, selector: &str, question: &str, outcome: &str) {
        self.click(selector);
        self.await_text("#question", question);
        self.click("#proceed");
        self.await_text("#outcome", outcome);
    }

    /// Checks that the page fits a small phone, and that no name has become an element or steers.
    #[track_caller]
    fn look(&mut self, name: &str) {
        let faults = self.0.run(
            "await page.setViewport({width: 340, height: 700});
             const faults = await page.evaluate(() => [
                 document.documentElement.scrollWidth > innerWidth,
                 document.querySelector('img[onerror]') !== null,
                 document.body.textContent.includes('\\u202e'),
             ]);
             await page.setViewport({width: 1280, height: 900});
             return faults",
        );
        assert_eq!(faults, json!([false, false, false]), "{name}");
        let Ok(folder) = std::env::var("DASHBOARD_SCREENSHOTS") else { return };
        self.0.run(&format!(
            "for (const value of ['dark', 'light']) for (const [width, height] of [[375, 740], [1280, 900]]) {{
                 await page.emulateMediaFeatures([{{name: 'prefers-color-scheme', value}}]);
                 await page.setViewport({{width, height}});
                 const fullPage = !(await page.$('dialog[open]'));
                 await page.screenshot({{path: {folder:?} + `/{name}-${{width}}-${{value}}.png`, fullPage}});
             }}"
        ));
    }
}

fn unlock(operator: &mut Operator) {
    operator.await_state("locked");
    operator.await_focus("id", "token");
    operator.write("wrong");
    operator.press(&["Enter"]);
    operator.await_text("#token-error", "refuses that token");
    operator.look("locked");
    operator.write(&format!(" {TOKEN} "));
    operator.press(&["Enter"]);
    operator.await_state("live");

    operator.0.run("await page.reload()");
    operator.await_text("#rooms", "There are no rooms");
    operator.await_text("#events", "no joins or refusals");
    operator.await_text("#bans", "Nobody is banned");
    // Until then nobody could join.
    operator.await_text("#directory", "The directory answers");
    operator.look("empty");
}

fn watch_the_load(operator: &mut Operator) {
    operator.await_text("#members-chart", "123 in 31 rooms");
    operator.await_text("#direct-chart", "of 366 paths");
    operator.await_text("#traffic-chart .headline", "Mbit/s");
    operator.await_text("#budget", "of 500 GB");
    operator.await_text("#shards-chart", "Shard 1");
    operator.await_text("#drops-chart .legend", "wrong_version");
    operator.await_text("#rooms-pager", "1–12 of 31");
    operator.click("#rooms-pager button:last-child");
    operator.await_text("#rooms-pager", "25–31 of 31");
    operator.0.run("await page.select('#kind', 'refused')");
    operator.await_text("#events", "no_such_room No room has that code");
    operator.await_text("#events", "Eve · K7Q-M2X-PD9");
    operator.0.run("await page.select('#kind', '')");
    operator.look("loaded");
}

fn find_a_room_and_remove_a_member_by_keyboard(operator: &mut Operator, hostile: &Player) {
    operator.press(&["/"]);
    operator.write("no such thing");
    operator.await_text("#rooms", "No room, game, member or address");
    operator.write("ONERROR");
    operator.await_text("#rooms a", DOTS);
    operator.press(&["Tab", "Tab", "Enter"]);
    operator.await_focus("id", "room-name");
    operator.await_text("#members tbody tr", SPELLED);
    // From Bo, in the last row, to Ada.
    operator.await_text("#matrix tbody tr:last-child td:nth-of-type(2)", "direct");
    operator.await_text("#matrix .reasons", "since the sender is relay-only");
    operator.look("room");

    operator.press(&["Tab", "Tab", "Enter"]);
    operator.await_text("#question", &format!("Remove {SPELLED} from ..?"));
    operator.look("confirmation");
    // A second Enter only cancels, and the focus outlasts the refreshes.
    operator.press(&["Enter"]);
    operator.0.run("await page.waitForResponse((it) => it.url().includes('/room?'))");
    operator.await_text("#room-facts", "3 of");
    operator.await_focus("textContent", "Remove…");
    operator.press(&["Enter", "Tab", "Enter"]);
    operator.await_text("#room-facts", "2 of");
    await_ending(hostile, "removed");
}

fn await_ending(player: &Player, cause: &str) {
    wait_until(cause, || {
        let log = player.process.log();
        if log.contains(cause) { Ok(()) } else { Err(log) }
    });
}

fn ban_close_and_unban(operator: &mut Operator, ada: &Player, bo: &Player) {
    operator.act("#members tbody tr button:last-child", "Ban 198.", "removed 1 member");
    await_ending(ada, "banned");
    operator.act("#room-actions button", "Close ..?", "Closed");
    await_ending(bo, "closed");
    operator.await_text("#room-note", "does not exist");

    operator.click(".heading a");
    operator.act("#bans button", "Lift the ban of 198.", "Lifted");
    operator.await_text("#bans", "Nobody is banned");
    operator.click("#network");
    operator.write("nonsense");
    operator.press(&["Enter"]);
    operator.click("#proceed");
    operator.await_text("#confirm-error", "That is no IP address");
    operator.press(&["Escape"]);
}

/// The second node has no token, so only the browser's headers keep another page out.
fn fail_to_use_it_from_another_page(operator: &mut Operator, open_node: &str) {
    let outcome = operator.0.run(&format!(
        "const other = await browser.newPage();
         await other.goto(origins.http + '/blank.html');
         const refusal = other.waitForResponse((it) => it.url() === {open_node:?} + 'drain');
         await other.evaluate((node) => new Promise((onload) => {{
             document.body.append(Object.assign(document.createElement('iframe'), {{src: node, onload: () => onload()}}));
         }}), {open_node:?});
         const framed = await other.frames()[1].$('#rooms');
         await other.evaluate((node) => {{
             document.body.appendChild(Object.assign(document.createElement('form'), {{action: node + 'drain', method: 'POST'}})).submit();
         }}, {open_node:?});
         const outcome = [framed, (await refusal).status()];
         await other.close();
         return outcome"
    ));
    assert_eq!(outcome, json!([null, 403]));
}

fn start_load(host: &Host) -> Process {
    let program = folder().join("pinhole-load");
    assert!(program.exists(), "pinhole-load is not built; run cargo build");
    let arguments = "run 127.0.0.1 --clients 120 --room-size 4 --hz 5 --size 800 --seconds 300";
    Process::spawn("load", host.command(program).args(arguments.split(' ')))
}

#[test]
#[ignore = "needs network namespaces, Chromium and redis-server; run tools/test"]
fn an_operator_watches_a_loaded_node_acts_on_it_and_drains_it() {
    let stage = Stage::new([Nat::PortRestricted; 3]);
    let (host, redis) = (&stage.server_host, RedisServer::start(&[]));
    let [state, second_state] = [(); 2].map(|()| TempDir::new().unwrap());
    for directory in [&state, &second_state] {
        std::fs::write(directory.path().join("server.key"), "09".repeat(32)).unwrap();
    }
    std::fs::write(state.path().join("token"), TOKEN).unwrap();
    let (url, ip) = (format!("--redis=unix://{}", redis.socket().display()), host.ipv4());
    let token = format!("--admin-token-file={}", state.path().join("token").display());
    let flags = [&url, &token, &format!("--advertise={ip}"), "--monthly-gb=500"];
    let mut server = Server::start_from(state, host, 2, &flags);
    let mut operator = Operator::open(host);
    unlock(&mut operator);

    let join = |n: usize, name: &str, more: &[&str]| {
        let mut command = stage.hosts[n].command(pinhole_path());
        command.args(["join", &ip.to_string(), DOTS, "--json", "--name", name]).args(more);
        Player::start(&stage.hosts[n], &mut command)
    };
    let hostile = join(0, HOSTILE, &["--relay-only"]);
    let [ada, bo] = [join(1, "Ada", &[]), join(2, "Bo", &[])];
    let mut load = start_load(host);
    let mut refused = stage.hosts[0].command(pinhole_path());
    refused.args(["join", &ip.to_string(), "--code", "K7Q-M2X-PD9", "--name", "Eve"]);
    assert!(!refused.output().unwrap().status.success());
    let junk = "printf junk >/dev/udp/127.0.0.1/7840";
    assert!(host.command("bash").args(["-c", junk]).status().unwrap().success());
    watch_the_load(&mut operator);
    // Its members leave, so the drain need not wait for them.
    load.signal("INT");
    find_a_room_and_remove_a_member_by_keyboard(&mut operator, &hostile);
    ban_close_and_unban(&mut operator, &ada, &bo);

    operator.click("#nodes button");
    operator.click("#proceed");
    operator.await_text("#confirm-error", "No other node");
    let mut second = host.command(pinhole_path());
    second.args(["serve", "--shards=1", "--listen=0.0.0.0:7850", "--admin=127.0.0.1:7851", &url]);
    second.arg(format!("--advertise={ip}:7850")).arg("--state-dir").arg(second_state.path());
    let _second = Process::spawn("second node", &mut second);
    operator.await_text("#nodes", ":7850");
    fail_to_use_it_from_another_page(&mut operator, "http://127.0.0.1:7851/");
    operator.click("#proceed");
    operator.await_text("#outcome", "is draining");
    operator.await_state("disconnected");
    wait_until("it exits", || server.process.exit_status().ok_or(String::new()));
    operator.look("disconnected");

    let _server = Server::start_from(server.kill(), host, 2, &flags);
    operator.await_state("live");
    let traces = operator.0.run("return [urls, await browser.cookies()]");
    let is_own = |url: &Value| url.as_str().unwrap().starts_with(URL);
    assert!(traces[0].as_array().unwrap().iter().all(is_own), "{traces}");
    assert!(!traces.to_string().contains(TOKEN) && traces[1] == json!([]), "{traces}");
    assert_eq!(operator.0.eval("localStorage.length"), 0);
    operator.click("#forget");
    operator.0.run("await page.waitForSelector('[data-state=locked]')");
}
