//! The value of every setting, and where it came from.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use pinhole::server::Config;
use tracing::Level;

use super::field::DEFAULT_ADMIN;
use super::read::read_file;
use super::secrets;
use super::warning::Warn;
use crate::cli::server::log::Format;

/// It names the files of secrets, and holds none. Every path is absolute.
#[derive(Clone)]
pub struct Settings {
    pub(super) server: Config,
    pub(super) password_file: Option<PathBuf>,
    pub(super) token_secret_files: Vec<PathBuf>,
    pub(super) token_key_files: Vec<PathBuf>,
    pub(super) admin_token_file: Option<PathBuf>,
    pub log_level: Level,
    pub log_format: Format,
    pub(super) origins: HashMap<&'static str, String>,
}

impl Default for Settings {
    fn default() -> Settings {
        let mut server = Config::new(default_state_dir().unwrap_or_default());
        server.admin = Some(DEFAULT_ADMIN);
        Settings {
            server,
            password_file: None,
            token_secret_files: Vec::new(),
            token_key_files: Vec::new(),
            admin_token_file: None,
            log_level: Level::INFO,
            log_format: Format::Text,
            origins: HashMap::new(),
        }
    }
}

impl Settings {
    /// The line, variable or flag that set this key, unless it has its default.
    pub fn origin(&self, key: &str) -> Option<&str> {
        self.origins.get(key).map(String::as_str)
    }

    pub fn state_dir(&self) -> anyhow::Result<&Path> {
        let dir = &self.server.state_dir;
        ensure!(dir.is_absolute(), "there is no home directory; pass --state-dir");
        Ok(dir)
    }

    pub fn admin(&self) -> Option<SocketAddr> {
        self.server.admin
    }

    pub fn token_audience(&self) -> &[String] {
        &self.server.token_audience
    }

    /// Reads the files of secrets and keys.
    pub fn server_config(&self, warn: Warn<'_>) -> anyhow::Result<Config> {
        self.state_dir()?;
        let mut config = self.server.clone();
        if let Some(path) = &self.password_file {
            config.password = Some(self.read("password_file", path, warn, secrets::password)?);
        }
        for path in &self.token_secret_files {
            let secret = self.read("token_secret_file", path, warn, secrets::token_secret)?;
            config.token_keys.push(pinhole::server::TokenKey::secret(&secret));
        }
        for path in &self.token_key_files {
            config.token_keys.push(self.read("token_key_file", path, warn, secrets::token_key)?);
        }
        config.admin_token = self.admin_token(warn)?.map(pinhole::server::AdminToken);
        Ok(config)
    }

    /// The first of the secrets for tokens.
    pub fn signing_secret(&self, warn: Warn<'_>) -> anyhow::Result<Vec<u8>> {
        let path = self.token_secret_files.first();
        let path = path.context("there is no secret to sign with; pass --token-secret-file")?;
        self.read("token_secret_file", path, warn, secrets::token_secret)
    }

    pub fn admin_token(&self, warn: Warn<'_>) -> anyhow::Result<Option<String>> {
        let path = self.admin_token_file.as_ref();
        path.map(|path| self.read("admin_token_file", path, warn, secrets::admin_token)).transpose()
    }

    /// Errors and warnings name the file, and the line, variable or flag that led to it.
    fn read<T>(
        &self,
        key: &str,
        path: &Path,
        warn: Warn<'_>,
        parse: fn(&[u8], Warn<'_>) -> Result<T, &'static str>,
    ) -> anyhow::Result<T> {
        let origin = self.origin(key).unwrap_or(key);
        let bytes = read_file(path).with_context(|| origin.to_owned())?;
        parse(&bytes, &mut |doubt| warn(format!("{origin}: {path:?} {doubt}")))
            .map_err(|fault| anyhow!("{origin}: {path:?} {fault}"))
    }
}

fn default_state_dir() -> Option<PathBuf> {
    let xdg = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let state = xdg.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    std::path::absolute(state.join("pinhole")).ok()
}
