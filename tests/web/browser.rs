//! A real headless browser on a host of the lab, driven through `bindings/web/test/drive.js`.

use std::path::PathBuf;

use natlab::{Host, Process};
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::lab::{Server, secs, wait_for_eq, wait_until};
use testkit::manual::repository;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Chromium,
    Firefox,
}

/// The package's folder.
pub fn package() -> PathBuf {
    let folder = repository().join("bindings/web");
    assert!(
        folder.join("dist/pinhole-client.js").exists(),
        "the package is not built; run tools/web"
    );
    folder
}

/// The string that the server has printed for browsers, for its IPv4 address.
pub fn webrtc_address(server: &Server) -> String {
    let prefix = format!("webrtc://{}/", server.address());
    wait_until("the server's webrtc:// string", || {
        let log = server.process.log();
        let start = log.find(&prefix).ok_or(log.clone())?;
        Ok(log[start..][..prefix.len() + 43].to_owned())
    })
}

pub struct Browser {
    driver: Process,
    /// It holds the profile too.
    _home: TempDir,
}

impl Browser {
    /// It starts in the background, with one empty tab.
    pub fn start(host: &Host, kind: Kind) -> Browser {
        let home = TempDir::new().unwrap();
        // The browser's processes end with the namespace's first, however that ends.
        let mut command = host.command("unshare");
        command
            .args(["--pid", "--kill-child", "--mount-proc", "node"])
            .arg(package().join("test/drive.js"));
        command
            .arg(format!("{kind:?}").to_lowercase())
            .env("HOME", home.path())
            .env("TMPDIR", home.path());
        command.env_remove("XDG_CONFIG_HOME").env_remove("XDG_CACHE_HOME");
        Browser { driver: Process::spawn(host.name(), &mut command), _home: home }
    }

    /// Runs the body of an async function in Node, with Puppeteer's `browser` and `page`. It fails if that throws, or if the
    /// page has had an uncaught error.
    #[track_caller]
    pub fn run(&mut self, body: &str) -> Value {
        self.driver.send_line(&json!(body).to_string());
        let line =
            self.driver.next_line(secs(180)).unwrap_or_else(|error| panic!("{error}: {body}"));
        let mut reply: Value = serde_json::from_str(&line).unwrap();
        assert!(reply["error"].is_null(), "{body}: {}", reply["error"].as_str().unwrap());
        reply["value"].take()
    }

    /// The value of an expression in the page, once that has settled.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        self.run(&format!("return page.evaluate({})", json!(expression)))
    }

    #[track_caller]
    pub fn wait_for(&mut self, expression: &str, expected: Value) {
        wait_for_eq(expression, &expected, || self.eval(expression));
    }

    /// Opens `test/page.html` by `http` or `https`.
    pub fn open(&mut self, scheme: &str) {
        self.run(&format!("await page.goto(origins.{scheme} + '/test/page.html')"));
    }

    /// Has the page's player join, and gives its id, its room's code and how many milliseconds that took.
    #[track_caller]
    pub fn enter(&mut self, server: &str, options: Value) -> Value {
        self.eval(&format!("player.enter({}, {options})", json!(server)))
    }
}
