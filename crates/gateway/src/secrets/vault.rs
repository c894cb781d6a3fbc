//! Secrets at rest: a table of values encrypted under one key.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use corral_journal::{Database, Error};
use corral_protocol::id::random_hex;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf, hmac,
    rand::{SystemRandom, generate},
};
use secrecy::zeroize::Zeroizing;
use serde::{Serialize, de::DeserializeOwned};

use crate::error::{OpenError, Step};

const MIGRATIONS: &[&str] = &[include_str!("format/1.sql")];
const FORMAT: u8 = 1;
const MIN_KEY_CHARACTERS: usize = 32;

pub struct Vault {
    database: Database,
    key: LessSafeKey,
    /// For placeholders, which so stay the same when the host restarts.
    pub tag_key: hmac::Key,
}

pub struct Row {
    pub owner: String,
    pub id: String,
    sealed: Vec<u8>,
}

impl Vault {
    /// Gives the vault and all that it holds. A missing key is made only for an empty one.
    pub async fn open(path: &Path, key_file: &Path) -> Result<(Self, Vec<Row>), OpenError> {
        let (path, key_path) = (path.to_owned(), key_file.to_owned());
        let opened = tokio::task::spawn_blocking(move || Database::open(&path, MIGRATIONS)).await;
        let database = opened.step("open the secrets")?.step("open the secrets")?;
        let rows = database.read(|db| {
            let mut query = db.prepare("SELECT owner, id, sealed FROM secrets")?;
            let rows = query
                .query_map([], |it| Ok(Row { owner: it.get(0)?, id: it.get(1)?, sealed: it.get(2)? }))?;
            Ok(rows.collect::<Result<Vec<_>, _>>()?)
        });
        let rows = rows.await.step("read the secrets")?;

        let (step, empty) = (format!("read the secrets' key in {}", key_file.display()), rows.is_empty());
        let master =
            tokio::task::spawn_blocking(move || read_key(&key_path, empty)).await.step(&step)?.step(&step)?;
        let master = hkdf::Salt::new(hkdf::HKDF_SHA256, b"corral").extract(master.trim().as_bytes());
        let key = master.expand(&[b"secrets"], &CHACHA20_POLY1305).step(&step)?;
        let tag_key = master.expand(&[b"placeholders"], hmac::HMAC_SHA256).step(&step)?.into();
        Ok((Self { database, key: LessSafeKey::new(UnboundKey::from(key)), tag_key }, rows))
    }

    pub fn unseal<T: DeserializeOwned>(&self, row: &Row) -> Result<T, OpenError> {
        let open = || {
            let (nonce, sealed) = row.sealed.strip_prefix(&[FORMAT])?.split_first_chunk::<NONCE_LEN>()?;
            let (nonce, mut sealed) = (Nonce::assume_unique_for_key(*nonce), Zeroizing::new(sealed.to_vec()));
            serde_json::from_slice(
                self.key.open_in_place(nonce, place(&row.owner, &row.id), &mut sealed).ok()?,
            )
            .ok()
        };
        let cause = "the key is not the one that it was stored with, or a newer Corral stored it";
        open().ok_or(cause).step(format_args!("decrypt the secret {}", row.id))
    }

    pub async fn put(&self, owner: &str, id: &str, value: &impl Serialize) -> Result<(), Error> {
        let nonce: [u8; NONCE_LEN] =
            generate(&SystemRandom::new()).expect("the kernel gives random numbers").expose();
        let mut text = serde_json::to_vec(value).expect("a secret is plain data");
        self.key
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), place(owner, id), &mut text)
            .expect("a secret is far below the cipher's limit");
        let row = (owner.to_owned(), id.to_owned(), [&[FORMAT], &nonce[..], &text].concat());
        self.database
            .write(|db| Ok(db.execute("REPLACE INTO secrets VALUES (?, ?, ?)", row).map(drop)?))
            .await
    }

    pub async fn delete(&self, owner: &str, id: &str) -> Result<(), Error> {
        let row = (owner.to_owned(), id.to_owned());
        let delete = "DELETE FROM secrets WHERE owner = ? AND id = ?";
        self.database.write(move |db| Ok(db.execute(delete, row).map(drop)?)).await
    }
}

/// Ties a value to its row, so that it cannot be moved to another owner.
fn place(owner: &str, id: &str) -> Aad<String> {
    Aad::from(format!("{owner}\0{id}"))
}

fn read_key(path: &Path, create: bool) -> io::Result<Zeroizing<String>> {
    if create && !path.exists() {
        let draft = path.with_extension(random_hex::<4>());
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        writeln!(file, "{}", random_hex::<32>())?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        File::open(path.parent().unwrap_or(path))?.sync_all()?;
    }
    let key = Zeroizing::new(fs::read_to_string(path)?);
    if key.trim().len() < MIN_KEY_CHARACTERS {
        return Err(io::Error::other(format!(
            "it must hold at least {MIN_KEY_CHARACTERS} random characters"
        )));
    }
    Ok(key)
}
