//! Subscription logins, shared with the user's own Claude Code or Codex through its file.
//!
//! A refresh token works once. A copy that was refreshed here would log the user out, so none is
//! kept: the file is read for each use, refreshed only when it is about to expire, and written back.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use corral_protocol::{Time, id::random_hex};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    credential::{Credential, claims},
    oauth::{self, Grant},
};
use crate::upstream::Dialer;

/// Shorter than the agents' own margins, so that one that is running refreshes first.
const MARGIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Login {
    Claude,
    Codex,
}

impl Login {
    /// The token endpoint, and the agent's public client id there.
    fn client(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => {
                ("https://platform.claude.com/v1/oauth/token", "9d1c250a-e61b-44d9-88ed-5944d1962f5e")
            }
            Self::Codex => ("https://auth.openai.com/oauth/token", "app_EMoamEEZ73f0CkXaXp7hrann"),
        }
    }

    /// The object that holds the tokens, and their names in it.
    fn fields(self) -> [&'static str; 3] {
        match self {
            Self::Claude => ["claudeAiOauth", "accessToken", "refreshToken"],
            Self::Codex => ["tokens", "access_token", "refresh_token"],
        }
    }

    fn is_expiring(self, file: &Value) -> bool {
        let [tokens, access, _] = self.fields();
        let expiry_ms = match self {
            Self::Claude => file[tokens]["expiresAt"].as_f64(),
            Self::Codex => {
                file[tokens][access].as_str().and_then(|it| Some(claims(it)["exp"].as_f64()? * 1000.0))
            }
        };
        expiry_ms.is_some_and(|expiry| expiry <= (Timestamp::now() + MARGIN).as_millisecond() as f64)
    }

    fn update(self, file: &mut Value, grant: &Grant) {
        let [tokens, access, refresh] = self.fields();
        file[tokens][access] = grant.access_token.as_str().into();
        if let Some(rotated) = grant.fields["refresh_token"].as_str() {
            file[tokens][refresh] = rotated.into();
        }
        match self {
            Self::Claude => {
                file[tokens]["expiresAt"] = (Timestamp::now() + grant.lifetime).as_millisecond().into()
            }
            Self::Codex => {
                file["last_refresh"] = json!(Time::now());
                if let Some(identity) = grant.fields["id_token"].as_str() {
                    file[tokens]["id_token"] = identity.into();
                }
            }
        }
    }

    /// The access token in the file at `path`, refreshed if need be. Must be run to its end.
    pub async fn credential(self, path: &Path, dialer: &Arc<Dialer>) -> Result<Credential, String> {
        let mut file = read(path).await?;
        if self.is_expiring(&file) {
            file = match self.refresh(file, path, dialer).await {
                Ok(refreshed) => refreshed,
                // The user's own agent may have used the refresh token a moment earlier.
                Err(error) => Some(read(path).await?).filter(|file| !self.is_expiring(file)).ok_or(error)?,
            };
        }
        let [tokens, access, _] = self.fields();
        let token = file[tokens][access].as_str();
        let token =
            token.ok_or_else(|| format!("{} holds no login; log in with the agent", path.display()))?;
        let credential = Credential::new(token).map_err(|fault| format!("the login's token {fault}"))?;
        let account = file[tokens]["account_id"].as_str().and_then(|id| id.parse().ok());
        Ok(Credential { account: account.or(credential.account), ..credential })
    }

    async fn refresh(self, file: Value, path: &Path, dialer: &Arc<Dialer>) -> Result<Value, String> {
        let ([tokens, _, refresh], (url, client_id)) = (self.fields(), self.client());
        let token = file[tokens][refresh].as_str().ok_or("the login has expired; log in again")?;
        let body = json!({"grant_type": "refresh_token", "refresh_token": token, "client_id": client_id});
        // The token is spent only once it is certain that its successor can be saved.
        let (owned, unwritable) =
            (path.to_owned(), |error| format!("cannot write {}: {error}", path.display()));
        let draft = blocking(move || Draft::beside(&owned)).await.map_err(unwritable)?;
        let grant = oauth::exchange(dialer, oauth::post(url, "application/json"), body.to_string()).await;
        let grant = grant.map_err(|cause| format!("cannot refresh the login: {cause}; log in again"))?;

        // The agent keeps other things in the file, and may have changed them meanwhile.
        let mut file = read(path).await.ok().filter(|it| it[tokens].is_object()).unwrap_or(file);
        self.update(&mut file, &grant);
        let text = format!("{file:#}\n");
        blocking(move || draft.publish(&text)).await.map_err(unwritable)?;
        Ok(file)
    }
}

async fn read(path: &Path) -> Result<Value, String> {
    let text =
        tokio::fs::read(path).await.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    serde_json::from_slice(&text).map_err(|_| format!("{} is not JSON", path.display()))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// The next version of a file, with its owner and with room on the disk.
struct Draft {
    file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    fn beside(target: &Path) -> io::Result<Self> {
        let target = fs::canonicalize(target)?;
        let (old, path) = (fs::metadata(&target)?, target.with_extension(random_hex::<4>()));
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
        let mut draft = Self { file, path, target };
        fchown(&draft.file, Some(old.uid()), None)?;
        // Only root may be able to keep the group, which has no access anyway.
        let _ = fchown(&draft.file, None, Some(old.gid()));
        draft.file.write_all(&vec![b' '; old.len() as usize + 4096])?;
        Ok(draft)
    }

    fn publish(self, text: &str) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(&self.file, text.as_bytes(), 0)?;
        self.file.set_len(text.len() as u64)?;
        self.file.sync_all()?;
        fs::rename(&self.path, &self.target)?;
        File::open(self.target.parent().unwrap_or(&self.target))?.sync_all()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
