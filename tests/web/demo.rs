//! The game of `pinhole serve --demo`, played on a desktop, on a phone and by the example `comet_bot`.
//!
//! With `DEMO_SCREENSHOTS=FOLDER`, a picture of each state at each size is saved there.

use natlab::{Host, Nat, Process};
use serde_json::{Value, json};
use testkit::built::example;
use testkit::lab::{Server, Stage};
use testkit::terminal::printed;

use crate::browser::{Browser, Kind};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

const DESKTOP: &str = "{width: 1100, height: 700}";
const PHONE: &str = "{width: 360, height: 640, isMobile: true, hasTouch: true}";

const NAMES: &str =
    "[...document.querySelectorAll('#scores bdi')].map((it) => it.textContent).sort()";

/// Keeps the page's `World` as `world`, and notes how far from each star its catcher is said to be.
const WATCH: &str = "import('./world.js').then(({World: {prototype}}) => {
    const {receive} = prototype;
    globalThis.reaches = [];
    prototype.receive = function (id, ...rest) {
        const before = this.scorings.length;
        receive.call(globalThis.world = this, id, ...rest);
        const {x, y} = this.others.get(id)?.state ?? {};
        reaches.push(...this.scorings.slice(before).map((star) => Math.hypot(star.x - x, star.y - y)));
    };
})";

struct Visitor {
    browser: Browser,
    viewport: &'static str,
}

impl Visitor {
    fn new(host: &Host, viewport: &'static str) -> Visitor {
        Visitor { browser: Browser::start(host, Kind::Chromium), viewport }
    }

    /// Also has every breach of the page's content security policy fail the test.
    fn open(&mut self, url: &str) {
        let strict =
            "addEventListener('securitypolicyviolation', (it) => { throw it.violatedDirective; })";
        self.browser.run(&format!(
            "await page.setViewport({}); await page.evaluateOnNewDocument({strict:?}); await page.goto({url:?})",
            self.viewport
        ));
        self.await_state("menu");
    }

    fn press(&mut self, selector: &str) {
        let how = if self.viewport == PHONE { "tap" } else { "click" };
        self.browser.run(&format!("await page.{how}({selector:?})"));
    }

    fn fill(&mut self, selector: &str, text: &str) {
        self.browser.eval(&format!("document.querySelector({selector:?}).value = ''"));
        self.browser.run(&format!(
            "await page.focus({selector:?}); await page.keyboard.sendCharacter({text:?})"
        ));
    }

    #[track_caller]
    fn await_state(&mut self, state: &str) {
        self.browser.wait_for("document.body.dataset.state", json!(state));
    }

    #[track_caller]
    fn await_text(&mut self, text: &str) {
        self.browser.wait_for(&format!("document.body.innerText.includes({text:?})"), json!(true));
    }

    #[track_caller]
    fn await_count(&mut self, selector: &str, count: usize) {
        self.browser
            .wait_for(&format!("document.querySelectorAll({selector:?}).length"), json!(count));
    }

    /// Checks that the page is no wider than its screen, and that no name has become an element.
    #[track_caller]
    fn look(&mut self, name: &str) {
        let excess = format!("document.documentElement.scrollWidth - {}.width", self.viewport);
        assert_eq!(self.browser.eval(&excess), 0, "{name}");
        assert_eq!(self.browser.eval("document.querySelector('img[onerror]')"), Value::Null);
        let Ok(folder) = std::env::var("DEMO_SCREENSHOTS") else { return };
        self.browser.run(&format!(
            "const own = page.viewport();
             for (const [width, height] of [[1100, 700], [360, 640], [740, 360]]) {{
                 await page.setViewport({{...own, width, height}});
                 await page.screenshot({{path: {folder:?} + `/{name}-${{width}}.png`, captureBeyondViewport: false}});
             }}
             await page.setViewport(own)"
        ));
    }
}

fn start_bot(host: &Host, server: &Server, code: &str, name: &str) -> Process {
    let mut command = host.command(example("comet_bot"));
    let bot = Process::spawn(name, command.args([&server.address().to_string(), code, name]));
    printed(&bot, "playing with");
    bot
}

fn meet_in_a_public_room(server: &mut Server, desktop: &mut Visitor, phone: &mut Visitor) {
    desktop.fill("#name", MARKUP);
    server.process.suspend();
    desktop.press("#quick");
    desktop.await_text("Connecting");
    desktop.look("connecting");
    server.process.resume();
    desktop.await_state("playing");

    phone.fill("#name", "Grace");
    phone.fill("#code", "K7Q-M2X-PD9");
    phone.press("#by-code button");
    phone.await_state("refused");
    phone.await_text("There is no such room");
    phone.look("wrong-code");
    phone.press("#back");

    phone.await_text(&format!("{MARKUP}'s room"));
    phone.look("menu");
    phone.press("#rooms button");
    phone.browser.wait_for(NAMES, json!([MARKUP, "Grace"]));
    phone.look("public");
    phone.press("#leave");
    desktop.browser.wait_for(NAMES, json!([MARKUP]));
    desktop.press("#leave");
}

/// Gives the room's code.
fn share_a_private_room(desktop: &mut Visitor, phone: &mut Visitor) -> String {
    desktop.fill("#name", "Ada");
    desktop.press("#create");
    desktop.await_state("playing");
    assert_eq!(desktop.browser.eval("'clipboard' in navigator"), false);
    desktop.press("#copy");
    desktop.await_text("Copied");
    let pasted = desktop.browser.run(
        "const field = await page.evaluateHandle(() => document.body.appendChild(document.createElement('input')));
         await field.focus();
         await page.keyboard.press('v', {commands: ['Paste']});
         return field.evaluate((it) => (it.remove(), it.value))",
    );
    let link = pasted.as_str().unwrap();

    phone.open(link);
    phone.look("invited");
    phone.press("#accept");
    phone.browser.wait_for(NAMES, json!(["Ada", "Grace"]));
    link.split_once('#').unwrap().1.into()
}

/// Each steers into a wall, which the other must see. The pinhole may pull a comet off its way, but not hold it.
fn steer(desktop: &mut Visitor, phone: &mut Visitor) {
    let sees = |condition| {
        format!("[...globalThis.world?.others.values() ?? []].some(({{y}}) => {condition})")
    };
    phone.browser.run(
        "await page.touchscreen.touchStart(180, 560); await page.touchscreen.touchMove(180, 500)",
    );
    desktop.browser.run("await page.keyboard.down('ArrowDown')");
    desktop.browser.wait_for(&sees("y < 40"), json!(true));
    phone.browser.wait_for(&sees("y > 960"), json!(true));
    phone.look("touch");
    phone.browser.run("await page.touchscreen.touchEnd()");
    desktop.browser.run("await page.keyboard.up('ArrowDown')");
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn a_desktop_a_phone_and_a_native_bot_play_the_demo() {
    let stage = Stage::new([Nat::PortRestricted; 3]);
    let [mut desktop, mut phone] =
        [(0, DESKTOP), (1, PHONE)].map(|(n, it)| Visitor::new(&stage.hosts[n], it));
    let mut server = Server::start_with(&stage.server_host, 1, &["--demo"]);
    let url = format!("http://{}/", server.address());
    for visitor in [&mut desktop, &mut phone] {
        visitor.open(&url);
        visitor.browser.eval(WATCH);
    }
    assert!(server.process.log().contains(&format!("the demo is at {url}")));

    meet_in_a_public_room(&mut server, &mut desktop, &mut phone);
    let code = share_a_private_room(&mut desktop, &mut phone);
    steer(&mut desktop, &mut phone);

    // The bot and the page agree on where the stars are, and read each other's scores.
    desktop.browser.eval("(world.own.score = 40, reaches.length = 0)");
    let bot = start_bot(&stage.hosts[2], &server, &code, "Bot");
    desktop.browser.wait_for("reaches.some((reach) => reach < 50)", json!(true));
    // It may catch its first star before it has heard anyone.
    let best = || printed(&bot, "others has").rsplit(' ').next().unwrap().parse::<u32>().unwrap();
    assert!(std::iter::repeat_with(best).take(5).any(|score| score > 20));
    let bots_score = "[...document.querySelectorAll('#scores li')].find((it) => it.textContent.includes('native'))";
    desktop.browser.wait_for(&format!("{bots_score}?.lastChild.textContent > 0"), json!(true));
    for (lines, count) in [("direct", 2), ("webrtc.relaying", 2), ("udp.relaying", 1)] {
        desktop.await_count(&format!("#paths line.{lines}"), count);
    }
    desktop.look("playing");

    let state_dir = server.kill();
    desktop.await_state("lost");
    desktop.await_text("The server is lost");
    desktop.look("lost");
    let server = Server::start_from(state_dir, &stage.server_host, 1, &["--demo"]);
    desktop.await_state("playing");
    phone.browser.run("await page.reload()");
    phone.browser.wait_for(NAMES, json!(["Ada", "Bot", "Grace"]));

    phone.press("#leave");
    desktop.browser.wait_for(NAMES, json!(["Ada", "Bot"]));
    let more = ["Edsger", "Frances", "Ken", "Margaret", "Radia", MARKUP];
    let _bots = more.map(|name| start_bot(&stage.hosts[2], &server, &code, name));
    phone.fill("#code", &code.to_lowercase());
    phone.press("#by-code button");
    phone.await_text("That room is full");
    phone.look("full");
    desktop.await_count("#paths line.udp", 7);
    desktop.look("eight");

    // Messages of any length and content move a comet only within the arena, and harm nobody's own.
    let is_sound = "(() => {
        for (let n = 0; n < 400; n++) {
            const data = crypto.getRandomValues(new Uint8Array(n % 2 ? 16 : n % 40));
            if (n % 4 == 1) new DataView(data.buffer).setUint32(0, world.own.time + n);
            world.receive('stranger', data, world.own.time);
            world.advance(world.own.time + 1, {x: 0, y: 0});
            if (![world.own, ...world.others.values()].every(({x, y}) => x > 0 && x < 1000 && y > 0 && y < 1000)) return false;
        }
        return world.others.delete('stranger');
    })()";
    assert_eq!(desktop.browser.eval(is_sound), true);

    desktop
        .browser
        .eval("(world.advance = () => Object.assign(world.own, {time: 55_000, score: 999}), 0)");
    desktop.await_text("You win with 999");
    desktop.look("won");

    let room = format!("http://127.0.0.1:7841/rooms/{code}");
    server.host.run("curl", &["--disable", "--noproxy", "*", "--fail", "-X", "DELETE", &room], "");
    desktop.await_state("closed");
    desktop.await_text("You are out of the room");
    desktop.look("closed");
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn the_page_asks_for_the_servers_password_and_keeps_it_through_a_reload() {
    let (lab, file) = (natlab::Lab::new(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "café au lait\n").unwrap();
    let host = lab.public_host("friend");
    let _server =
        Server::start_with(&host, 1, &["--demo", "--password-file", file.path().to_str().unwrap()]);
    let mut phone = Visitor::new(&host, PHONE);
    phone.open("http://localhost:7840/");
    phone.await_text("once the server has its password");
    phone.fill("#password", "wrong");
    phone.press("#quick");
    phone.await_text("THAT PASSWORD IS WRONG");
    phone.look("password");

    phone.fill("#password", "cafe\u{301} au lait ");
    phone.press("#by-password button");
    phone.await_text("There are none yet");
    phone.press("#create");
    phone.await_state("playing");
    phone.browser.run("await page.reload()");
    phone.await_state("playing");
}
