//! The dashboard of a release build with 50,000 rooms: first its routes, and then the page in Chromium.
//!
//! Run `cargo build --release && cargo test --test web_bench dashboard -- --ignored --nocapture`.

use natlab::{Lab, Process};
use testkit::lab::secs;
use testkit::manual::repository;

use crate::browser::{Browser, Kind};
use crate::percentile;

/// Each does something in the page, and ends once the list of rooms holds this text.
const STEPS: [(&str, &str, &str); 4] = [
    ("from the navigation to the first page", "start = 0", "room-00000"),
    ("to the next page", "button('Next').click()", "room-00012"),
    ("to the last page", "button('Last').click()", "room-49999"),
    ("from the last key of a search to its result", "search('player-25000')", "room-25000"),
];

#[test]
#[ignore = "needs the release build"]
fn with_50_000_rooms() {
    let (lab, program) = (Lab::new(), repository().join("target/release/pinhole-load"));
    assert!(program.exists(), "run cargo build --release");
    let host = lab.server("server");
    let mut command = host.command("unshare");
    command.args(["--pid", "--kill-child", "--mount-proc"]).arg(program);
    let load = Process::spawn("load", command.args(["rooms", "--hold", "600"]));
    let url = loop {
        let line = load.next_line(secs(600)).unwrap_or_else(|_| panic!("{}", load.log()));
        match line.split_once("The dashboard is at ") {
            Some((_, url)) => break url.to_owned(),
            None => println!("{line}"),
        }
    };

    let mut browser = Browser::start(&host, Kind::Chromium);
    let mut times = STEPS.map(|_| Vec::new());
    for _ in 0..7 {
        browser.run(&format!("await page.goto('about:blank'); await page.goto({url:?})"));
        for ((_, action, text), times) in STEPS.iter().zip(&mut times) {
            let took = browser.eval(&format!(
                "(async () => {{
                    const find = (selector) => [...document.querySelectorAll(selector)];
                    const button = (text) => find('#rooms-pager button').find((it) => it.textContent === text);
                    const search = (value) => Object.assign(find('#search')[0], {{value}}).dispatchEvent(new Event('input'));
                    let start = performance.now();
                    {action};
                    while (!find('#rooms')[0].textContent.includes({text:?})) await new Promise(requestAnimationFrame);
                    return performance.now() - start;
                }})()"
            ));
            times.push(took.as_f64().unwrap());
        }
    }
    for ((what, ..), mut times) in STEPS.into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        let [median, most] = [50, 100].map(|percent| percentile(&times, percent));
        println!("Chromium takes {median:.0} ms {what}, and at most {most:.0}");
    }
}
