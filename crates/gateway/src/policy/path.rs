//! Paths, in a form that leaves an upstream no other way to read them than the policy's.

use std::{borrow::Cow, fmt::Write};

use percent_encoding::percent_decode;

/// Servers behind one another each decode a path, so a dot can hide under several layers.
const LAYERS: usize = 4;

/// The form in which paths are compared: letters, digits and `-._~` are never escaped, and other
/// escapes are in capitals. So `%2f` stays distinct from a slash.
pub fn normalise(path: &str) -> Cow<'_, str> {
    let path = without_plain_dots(path);
    if path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'%') {
        return path;
    }
    let (mut normal, mut rest) = (String::new(), path.as_bytes());
    while let Some((&first, tail)) = rest.split_first() {
        let escaped = escape(rest);
        rest = if escaped.is_some() { &tail[2..] } else { tail };
        match escaped.unwrap_or(first) {
            byte if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => normal.push(byte.into()),
            byte if byte.is_ascii_graphic() && byte != b'%' && escaped.is_none() => normal.push(byte.into()),
            byte => _ = write!(normal, "%{byte:02X}"),
        }
    }
    normal.into()
}

/// apt asks a flat repository for `/./Packages`, which every server reads in the same way.
fn without_plain_dots(path: &str) -> Cow<'_, str> {
    if path.contains("/./") { path.replace("/./", "/").into() } else { path.into() }
}

fn escape(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = text else { return None };
    Some((char::from(*high).to_digit(16)? * 16 + char::from(*low).to_digit(16)?) as u8)
}

/// Whether some server might take the path for one outside the folder that it starts with.
pub fn is_evasive(path: &str) -> bool {
    let path = without_plain_dots(path);
    let mut path = Cow::from(path.as_bytes());
    for _ in 0..LAYERS {
        match percent_decode(&path).into() {
            Cow::Owned(decoded) => path = decoded.into(),
            Cow::Borrowed(_) => return path.contains(&0) || has_dot_segment(&path),
        }
    }
    true
}

/// Windows servers take a backslash for a slash, and Java's ignore what follows a semicolon.
fn has_dot_segment(path: &[u8]) -> bool {
    let mut segments = path.split(|byte| b"/\\".contains(byte));
    segments.any(|segment| matches!(segment.split(|byte| *byte == b';').next(), Some(b"." | b"..")))
}

/// Matches a whole path against a pattern in which `*` stands for any characters.
pub fn matches(pattern: &str, path: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == path };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = path.strip_prefix(head).and_then(|path| path.strip_suffix(tail));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
