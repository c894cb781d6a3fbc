//! The `host` image: all that the machine's `/usr` needs around it, and nothing private.
//!
//! A file of `/etc` is carried over only if anybody may read it, and it is either just as its package
//! shipped it or on a short list of generated files.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use md5::Md5;
use sha2::{Digest, Sha256};

use super::rootfs::{Meta, Rootfs};
use crate::{
    Error, Result,
    error::{IfFound, Step},
};

/// Written by packages' scripts, from public facts. Each is a prefix of paths.
const GENERATED: &str = "/etc/alternatives/ /etc/ld.so. /etc/ssl/certs/ /etc/ssl/openssl.cnf /etc/ca-certificates \
    /etc/pki/ca-trust/ /etc/pki/tls/certs/ /etc/crypto-policies/ /etc/fonts/ /etc/java /etc/localtime /etc/timezone \
    /etc/locale. /etc/os-release /etc/nsswitch.conf /etc/shells /etc/pam.d/common- /etc/login.defs /etc/services \
    /etc/protocols /etc/mime.types /etc/apt/keyrings/ /etc/apt/trusted.gpg /etc/apt/preferences /etc/dpkg/ \
    /etc/sgml/ /etc/xml/ /etc/papersize /etc/texmf/ /etc/mtab /var/lib/dpkg/ /var/lib/ucf/hashfile \
    /var/lib/ucf/registry /var/lib/apt/extended_states /var/cache/fontconfig/";

/// Package managers' settings. They say where packages come from, and are copied without credentials.
const SETTINGS: &str = "/etc/apt/sources.list /etc/apt/apt.conf /etc/apt/mirrors/ /etc/pip.conf /etc/npmrc";

const FOLDERS: &str = "usr etc opt srv mnt home run var/log/apt var/cache/apt/archives/partial var/cache/debconf \
    var/lib/apt/lists/partial var/lib/misc var/spool var/backups var/local var/opt var/mail";

/// Changes when packages are installed, upgraded or removed.
pub fn fingerprint() -> String {
    let mut hash = Sha256::new();
    let packages =
        ["/var/lib/dpkg/status", "/var/lib/rpm", "/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs"];
    for path in packages.into_iter().chain(SETTINGS.split_whitespace()).chain(["/etc/apt/sources.list.d"]) {
        let stamp = fs::metadata(path).ok().map(|meta| (meta.mtime(), meta.mtime_nsec(), meta.len()));
        hash.update(format!("{stamp:?}"));
    }
    format!("host:{:x}", hash.finalize())[..21].into()
}

pub fn build(rootfs: &Rootfs) -> Result<()> {
    if !Path::new("/bin").is_symlink() {
        return Err(Error::Unsupported(
            "the `host` image needs a machine whose /bin is a link into /usr: use an OCI image".into(),
        ));
    }
    let step = "build the `host` image";
    skeleton(rootfs).step(step)?;
    let shipped =
        shipped_files(&String::from_utf8_lossy(&fs::read("/var/lib/dpkg/status").unwrap_or_default()));
    for tree in
        ["/etc", "/var/lib/dpkg", "/var/lib/ucf", "/var/lib/apt/extended_states", "/var/cache/fontconfig"]
    {
        copy(rootfs, Path::new(tree), &shipped).step(format_args!("copy {tree} into the `host` image"))?;
    }
    accounts(rootfs).step(step)
}

fn skeleton(rootfs: &Rootfs) -> io::Result<()> {
    for dir in FOLDERS.split_whitespace() {
        rootfs.dir(Path::new(dir), Meta::root(0o755))?;
    }
    for dir in ["var/tmp", "run/lock"] {
        rootfs.dir(Path::new(dir), Meta::root(0o1777))?;
    }
    for name in ["/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/var/run", "/var/lock"] {
        if let Ok(target) = fs::read_link(name) {
            rootfs.symlink(Path::new(name), &target, Meta::root(0o777))?;
        }
    }
    // Debian copies this one into place, so dpkg does not know it.
    if let Ok(profile) = File::open("/usr/share/base-files/profile") {
        rootfs.file(Path::new("/etc/profile"), Meta::root(0o644), profile)?;
    }
    Ok(())
}

/// The configuration files that dpkg knows, with the MD5 sums that they were shipped with.
fn shipped_files(status: &str) -> HashMap<PathBuf, String> {
    let lines = status.lines().filter(|line| line.starts_with(" /etc/"));
    let fields = lines.map(|line| line.split_whitespace().collect::<Vec<_>>());
    fields.filter_map(|fields| Some((fields.first()?.into(), (*fields.get(1)?).to_owned()))).collect()
}

fn copy(rootfs: &Rootfs, path: &Path, shipped: &HashMap<PathBuf, String>) -> io::Result<()> {
    let Some(source) = path.symlink_metadata().if_found()? else { return Ok(()) };
    let meta = Meta::root(source.mode() & 0o755);
    let listed =
        |list: &str| list.split_whitespace().any(|prefix| path.to_string_lossy().starts_with(prefix));
    // Backups and checksums are a third of dpkg's database, and installing needs neither.
    let needless = [".md5sums", "-old"].iter().any(|end| path.to_string_lossy().ends_with(end));
    if source.mode() & 0o004 == 0 || needless {
        Ok(())
    } else if source.is_dir() {
        // Other folders appear with their first file, so that not even their names are given away.
        if listed(GENERATED) || listed("/etc/apt") {
            rootfs.dir(path, meta)?;
        }
        fs::read_dir(path)?.try_for_each(|entry| copy(rootfs, &entry?.path(), shipped))
    } else if source.is_symlink() {
        let target = fs::read_link(path)?;
        let to_packages =
            fs::canonicalize(path).is_ok_and(|real| real.starts_with("/usr") || shipped.contains_key(&real));
        if listed(GENERATED) || to_packages { rootfs.symlink(path, &target, meta) } else { Ok(()) }
    } else if source.is_file() && (listed(GENERATED) || listed(SETTINGS) || shipped.contains_key(path)) {
        let Some(bytes) = fs::read(path).if_found()? else { return Ok(()) };
        let content = if shipped.get(path).is_some_and(|sum| *sum == format!("{:x}", Md5::digest(&bytes))) {
            bytes
        } else if listed(SETTINGS) {
            without_credentials(&String::from_utf8_lossy(&bytes)).into_bytes()
        } else if listed(GENERATED) && !(path.starts_with("/etc") && holds_private_key(&bytes)) {
            bytes
        } else {
            return Ok(());
        };
        rootfs.file(path, meta, &content[..])?.set_modified(source.modified()?)
    } else {
        Ok(())
    }
}

fn holds_private_key(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains("PRIVATE KEY-----")
}

/// Takes the login out of each URL, and drops the lines that set a token or a password.
fn without_credentials(settings: &str) -> String {
    let mut clean = String::new();
    for line in settings.lines() {
        let mut parts = line.split("://");
        let mut line = parts.next().unwrap_or_default().to_owned();
        for url in parts {
            let authority = url.split(char::is_whitespace).next().unwrap_or_default();
            line += "://";
            line += authority.rfind('@').map_or(url, |at| &url[at + 1..]);
        }
        let lower = line.to_lowercase();
        if !["_auth", "token", "password", "secret"].iter().any(|word| lower.contains(word)) {
            clean.extend([&line, "\n"]);
        }
    }
    clean
}

/// The system's accounts, which packages refer to, without its people or any password.
fn accounts(rootfs: &Rootfs) -> io::Result<()> {
    let system = |path| -> io::Result<Vec<Vec<String>>> {
        let table = fs::read_to_string(path)?;
        let rows = table.lines().map(|line| line.split(':').map(String::from).collect::<Vec<_>>());
        Ok(rows
            .filter(|row| matches!(row.get(2).and_then(|id| id.parse().ok()), Some(0..1000 | 65534)))
            .collect())
    };
    let (mut passwd, mut shadow, mut group) = (String::new(), String::new(), String::new());
    for row in system("/etc/passwd")? {
        if let [name, _, uid, gid, _, home, shell] = &row[..] {
            passwd += &format!("{name}:x:{uid}:{gid}::{home}:{shell}\n");
            shadow += &format!("{name}:*:::::::\n");
        }
    }
    for row in system("/etc/group")? {
        group += &format!("{}:x:{}:\n", row[0], row[2]);
    }
    for (path, mode, table) in
        [("etc/passwd", 0o644, passwd), ("etc/shadow", 0o600, shadow), ("etc/group", 0o644, group)]
    {
        rootfs.file(Path::new(path), Meta::root(mode), table.as_bytes())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_settings_keep_their_mirrors_and_lose_their_logins() {
        let settings = "deb https://ann:p@ss/w@mirror.test/debian stable main\n\
                        //npm.test/:_authToken=abc\n\
                        index-url = https://__token__:xyz@pypi.test/simple\n";
        assert_eq!(
            without_credentials(settings),
            "deb https://mirror.test/debian stable main\nindex-url = https://pypi.test/simple\n"
        );
    }
}
