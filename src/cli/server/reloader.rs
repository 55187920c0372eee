//! What SIGHUP and `POST /reload` do to a running server.

use std::path::Path;

use anyhow::ensure;
use pinhole::server::{Config, Reloaded};

use super::log::Log;
use super::settings::{Flags, Settings, TABLE};

pub struct Reloader {
    pub flags: Flags,
    pub log: Log,
    /// What the server runs with.
    pub settings: Settings,
    pub config: Config,
}

impl Reloader {
    /// Reads the files again. Either all that can change without a restart does, or nothing.
    /// An error has been logged.
    pub fn reload(
        &mut self,
        apply: impl FnOnce(&Config) -> anyhow::Result<()>,
    ) -> Result<Reloaded, String> {
        self.try_reload(apply)
            .map_err(|error| format!("the reload failed, and the old settings stay: {error:#}"))
            .inspect_err(|error| tracing::error!("{error}"))
    }

    fn try_reload(
        &mut self,
        apply: impl FnOnce(&Config) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reloaded> {
        // The variables cannot have changed, and were warned of at the start.
        let mut settings = self.flags.load(&mut drop)?;
        let (mut changed, mut needs_restart) = (Vec::new(), Vec::new());
        for setting in TABLE {
            let running = setting.get(&self.settings);
            if setting.get(&settings) == running {
                continue;
            } else if setting.reloads {
                changed.push(setting.key.to_owned());
            } else {
                // What is checked must be what runs: the admin routes stay where they are, and
                // need their token there.
                setting.set(&mut settings, &running, Path::new("")).map_err(anyhow::Error::msg)?;
                needs_restart.push(setting.key.to_owned());
            }
        }
        let config = settings.server_config(&mut |warning| tracing::warn!("{warning}"))?;
        ensure!(
            self.config.token_keys.is_empty() || !config.token_keys.is_empty(),
            "with no token_secret_file or token_key_file the server would be OPEN TO ANYONE; \
             name one, or restart if that is meant"
        );
        ensure!(
            self.config.password.is_none() || config.password.is_some(),
            "with no password_file the server would let in those who do not know the password; \
             name one, or restart if that is meant"
        );
        apply(&config)?;

        // Its file may be the same as before.
        if config.password != self.config.password
            && !changed.iter().any(|key| key == "password_file")
        {
            changed.push("password_file".into());
        }

        self.log.set_level(settings.log_level);
        for key in &needs_restart {
            tracing::warn!("{key} has changed, which takes effect only after a restart");
        }
        if self.config.admin_token.is_some() && config.admin_token.is_none() {
            tracing::warn!("the admin routes no longer demand a token");
        }
        tracing::info!(
            changed = changed.join(","),
            token_keys = config.token_keys.len(),
            "reloaded"
        );
        (self.settings, self.config) = (settings, config);
        Ok(Reloaded { changed, needs_restart })
    }
}
