//! A host of the lab that runs Windows programs.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use natlab::{Host, Process};

/// Wine's server opens the sockets of all its programs, so it must run on their host.
pub struct Windows<'a> {
    pub host: &'a Host,
    /// Holds the programs, and Wine's own files.
    folder: PathBuf,
    _server: Process,
}

impl<'a> Windows<'a> {
    pub fn boot(host: &'a Host) -> Self {
        let folder = std::env::var_os("WINDOWS_PROGRAMS").expect("run this through tools/windows");
        let folder = PathBuf::from(folder);
        std::fs::create_dir_all(folder.join("prefix")).unwrap();
        let mut server = host.command("wineserver");
        server.args(["--foreground", "--persistent"]).env("WINEPREFIX", folder.join("prefix"));
        let windows = Self { host, folder, _server: Process::spawn("wineserver", &mut server) };
        // This starts Wine's services, which would keep any pipe open that they were given.
        let mut boot = windows.tool("wineboot");
        assert!(boot.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
        windows
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = self.tool("wine");
        command.arg(self.folder.join(program));
        command
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = self.host.command(name);
        command.env("WINEPREFIX", self.folder.join("prefix")).env("WINEDEBUG", "-all");
        // Without these two it offers to download .NET and a browser.
        command.env("WINEDLLOVERRIDES", "mscoree=;mshtml=").env("LC_ALL", "C.UTF-8");
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
    }
}

impl Drop for Windows<'_> {
    fn drop(&mut self) {
        // It ends the programs of this prefix alone.
        let _ = self.tool("wineserver").arg("--kill").status();
    }
}
