//! Tells files that look like keys. It is a guess, made to catch a slip.

use std::{fs::File, io::Read, path::Path};

const HEAD_BYTES: u64 = 64 << 10;
const NAMES: &[&str] = &[
    ".env",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".pypirc",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const EXTENSIONS: &[&str] = &["env", "jks", "key", "p12", "pfx", "ppk"];
const SAMPLES: &[&str] = &["dist", "example", "sample", "template"];
const TOKEN_PREFIXES: &[&str] =
    &["AKIA", "_authToken=", "ghp_", "github_pat_", "glpat-", "sk-ant-", "sk-proj-", "xoxb-"];

pub fn looks_like_key(path: &Path) -> bool {
    has_key_name(path) || holds_key(&head(path))
}

/// Whether a repository's config has a login: in a remote's URL, or as a header.
pub fn config_has_login(path: &Path) -> bool {
    head(path).lines().any(|line| {
        let authority =
            line.split_once("http").and_then(|(_, rest)| rest.split_once("://")?.1.split('/').next());
        authority.is_some_and(|it| it.contains('@')) || line.to_lowercase().contains("extraheader")
    })
}

fn has_key_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    NAMES.contains(&&*name)
        || EXTENSIONS.contains(&&*extension)
        || name.starts_with(".env.") && !SAMPLES.contains(&&*extension)
}

fn holds_key(text: &str) -> bool {
    let is_token = |rest: &str| {
        rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).count() >= 16
    };
    // A quote after the header is code that looks for keys, and not a key.
    text.split("PRIVATE KEY-----").skip(1).any(|rest| !rest.starts_with(['"', '\'']))
        || TOKEN_PREFIXES.iter().any(|prefix| text.split(prefix).skip(1).any(is_token))
}

fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn keys_are_told_from_their_samples() {
    let by_name = |name: &str| has_key_name(Path::new(name));
    assert!([".env", "app/.env.local", "id_rsa", "tls.key"].into_iter().all(by_name));
    assert!(![".env.example", "id_rsa.pub", "src/env.rs"].into_iter().any(by_name));
    assert!(holds_key(&format!("token = ghp_{}", "x".repeat(36))));
    assert!(!holds_key("a key starts with sk-ant-, and _authToken=${NPM_TOKEN}"));
}
