//! The toolchains in the caller's home, as mounts.
//!
//! Only the parts that hold programs and libraries are named. The files beside them (`etc/npmrc`,
//! `pip.conf`, `credentials.toml`) may hold keys, and so are never in a mount.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use corral_protocol::sandbox::{CreateSandbox, Mount};

use crate::output;

/// The sandbox's `PATH` when it is given none.
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct Toolchain {
    name: &'static str,
    /// What a host has to allow, whichever version is in use.
    places: Vec<PathBuf>,
    /// What is mounted, of those that exist.
    parts: Vec<PathBuf>,
    /// The folder for `PATH`.
    bin: Option<PathBuf>,
    variable: Option<(&'static str, PathBuf)>,
}

/// What a host must allow for all of them, including those installed later.
pub fn places() -> Vec<PathBuf> {
    find().into_iter().flat_map(|toolchain| toolchain.places).collect()
}

/// Adds those that lie within `mountable`, and says which do not.
pub fn add_to(request: &mut CreateSandbox, mountable: &[String]) {
    let mountable: Vec<_> = mountable.iter().filter_map(|place| fs::canonicalize(place).ok()).collect();
    let allowed = |part: &PathBuf| {
        fs::canonicalize(part).is_ok_and(|real| mountable.iter().any(|place| real.starts_with(place)))
    };
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (mut path, mut mounted) = (String::new(), Vec::new());
    for Toolchain { name, places, mut parts, bin, variable } in find() {
        parts.retain(|part| part.exists());
        if parts.is_empty() {
            continue;
        }
        if !parts.iter().all(allowed) {
            let flags: String =
                places.iter().map(|place| format!(" --allow-mount {}", output::quoted(place))).collect();
            output::note(&format!(
                "Your {name} is left out, as the host does not allow it. It would with{flags}"
            ));
            continue;
        }
        let mounts = parts.iter().map(|part| Mount { source: text(part), target: None });
        request.mounts.get_or_insert_default().extend(mounts);
        request.env.0.extend(variable.map(|(name, value)| (name.into(), text(&value))));
        path.extend(bin.map(|bin| text(&bin) + ":"));
        mounted.push(name);
    }
    if !mounted.is_empty() {
        request.env.0.insert("PATH".into(), path + SYSTEM_PATH);
        output::note(&format!("Mounting your {}, read-only.", mounted.join(", ")));
    }
}

fn find() -> Vec<Toolchain> {
    let absolute = |name: &str| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let Some(home) = absolute("HOME") else { return Vec::new() };
    let folder = |variable: &str, default: &str| absolute(variable).unwrap_or_else(|| home.join(default));
    let pythons = absolute("UV_PYTHON_INSTALL_DIR")
        .unwrap_or_else(|| folder("XDG_DATA_HOME", ".local/share").join("uv/python"));
    vec![
        nvm(&folder("NVM_DIR", ".nvm")),
        pyenv(&folder("PYENV_ROOT", ".pyenv")),
        rustup(folder("RUSTUP_HOME", ".rustup"), &folder("CARGO_HOME", ".cargo")),
        uv(folder("XDG_BIN_HOME", ".local/bin"), pythons),
    ]
}

/// The version on `PATH`, or else the default one, or else the newest.
fn nvm(root: &Path) -> Toolchain {
    let versions = root.join("versions/node");
    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .find_map(|bin| Some(versions.join(bin.strip_prefix(&versions).ok()?.iter().next()?)));
    let default = || newest(&versions, &first_word(&root.join("alias/default"))?);
    let version = on_path.or_else(default).or_else(|| newest(&versions, ""));
    prefix("nvm", versions, version)
}

/// The version that pyenv would choose in this folder. For a virtual environment, the one that it is made from.
fn pyenv(root: &Path) -> Toolchain {
    let versions = root.join("versions");
    let local =
        || env::current_dir().ok()?.ancestors().find_map(|it| first_word(&it.join(".python-version")));
    let chosen = env::var("PYENV_VERSION").ok().or_else(local).or_else(|| first_word(&root.join("version")));
    let version = chosen.and_then(|chosen| {
        let real = newest(&versions, chosen.split(':').next()?)?.canonicalize().ok()?;
        Some(versions.join(real.strip_prefix(versions.canonicalize().ok()?).ok()?.iter().next()?))
    });
    prefix("pyenv", versions, version)
}

fn rustup(root: PathBuf, cargo: &Path) -> Toolchain {
    let places = vec![root.join("toolchains"), root.join("settings.toml"), cargo.join("bin")];
    let parts = if places[0].exists() { places.clone() } else { Vec::new() };
    Toolchain {
        name: "rustup",
        places,
        parts,
        bin: Some(cargo.join("bin")),
        variable: Some(("RUSTUP_HOME", root)),
    }
}

fn uv(bin: PathBuf, pythons: PathBuf) -> Toolchain {
    let places = vec![bin.join("uv"), bin.join("uvx"), pythons.clone()];
    let variable = pythons.exists().then_some(("UV_PYTHON_INSTALL_DIR", pythons));
    Toolchain { name: "uv", parts: places.clone(), places, bin: Some(bin), variable }
}

/// One of `versions`, laid out like `/usr`.
fn prefix(name: &'static str, versions: PathBuf, version: Option<PathBuf>) -> Toolchain {
    let parts = version.iter().flat_map(|it| ["bin", "lib", "include"].map(|part| it.join(part))).collect();
    Toolchain { name, places: vec![versions], parts, bin: version.map(|it| it.join("bin")), variable: None }
}

/// The highest of `versions` that is `wanted` or begins with it: `3.12` finds `3.12.4`.
fn newest(versions: &Path, wanted: &str) -> Option<PathBuf> {
    let parts = |name: &str| -> Vec<String> {
        name.trim_start_matches('v').split_terminator('.').map(str::to_owned).collect()
    };
    let names = fs::read_dir(versions).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let numbers = |name: &String| parts(name).iter().map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>();
    Some(versions.join(names.filter(|name| parts(name).starts_with(&parts(wanted))).max_by_key(numbers)?))
}

fn first_word(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}').split_whitespace().next()?.to_owned())
}
