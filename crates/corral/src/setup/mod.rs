//! `corral setup`: makes this machine a host, and points the invoking user's CLI and SDKs at it.

mod account;

use std::{
    fs::{self, Permissions},
    io,
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use secrecy::ExposeSecret;

use self::account::Account;
use crate::{
    config::{Config, read_toml},
    data_dir::{DataDir, Role},
    output::{self, Output},
};

const INSTALL_RUNTIME: &str = include_str!("../../../../scripts/install-runtime");
const UNIT: &str = include_str!("corral-host.service");
const SERVICE: &str = "corral-host.service";

// The unit names these three too.
const PROGRAM: &str = "usr/local/bin/corral";
const CONFIG: &str = "etc/corral/config.toml";
const DATA: &str = "var/lib/corral";

#[derive(clap::Args)]
pub struct Args {
    /// Whose CLI and SDKs are to find the host [default: the user who ran sudo]
    #[arg(long, env = "SUDO_USER", default_value = "root", hide_default_value = true, hide_env = true)]
    user: String,
    /// Install runc and CRIU only
    #[arg(long, conflicts_with = "root")]
    no_service: bool,
    /// Write the service's files under this folder, and install and start nothing
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        rustix::process::geteuid().is_root(),
        "setup installs programs and a service; run `sudo corral setup`"
    );
    let account = Account::find(&args.user)?;
    if let Some(root) = &args.root {
        write_files(&std::path::absolute(root)?, &account)?;
        return args.output.done(&format!("Wrote {SERVICE} and its files under {}.", root.display()));
    }

    succeed(Command::new("bash").args(["-c", INSTALL_RUNTIME]).env_remove("PREFIX"))
        .context("cannot install runc and CRIU")?;
    if args.no_service || !Path::new("/run/systemd/system").exists() {
        let why = if args.no_service { "" } else { " This machine has no systemd." };
        output::note(&format!("runc and CRIU are installed.{why} Run `corral host` as root."));
        return Ok(ExitCode::SUCCESS);
    }
    let address = write_files(Path::new("/"), &account)?;
    // A restart is also how an upgrade takes effect. Sandboxes run on through it.
    for command in [&["daemon-reload"][..], &["enable", "--quiet", SERVICE], &["restart", SERVICE]] {
        succeed(Command::new("systemctl").args(command))
            .with_context(|| format!("`systemctl {}` failed", command.join(" ")))?;
    }
    wait_for(&address)?;
    args.output
        .done(&format!("The host runs at http://{address}. As {}, try `corral sandbox create`.", args.user))
}

/// Answers the address that the service will have.
fn write_files(root: &Path, account: &Account) -> Result<String> {
    // A copy, since a service must not run a file that its user can replace.
    install(&root.join(PROGRAM), &fs::read("/proc/self/exe").context("cannot read this program")?, 0o755)?;
    install(&root.join("etc/systemd/system").join(SERVICE), UNIT.as_bytes(), 0o644)?;
    if !root.join(CONFIG).exists() {
        let text = format!("# The settings of {SERVICE}. After a change: systemctl restart corral-host\n");
        install(&root.join(CONFIG), text.as_bytes(), 0o600)?;
    }
    let config: Config = read_toml(&root.join(CONFIG))?;
    let host = match config.host.as_deref().map(|host| host.trim_matches(['[', ']'])) {
        None | Some("0.0.0.0") => "127.0.0.1".into(),
        Some("::") => "[::1]".into(),
        Some(host) if host.contains(':') => format!("[{host}]"),
        Some(host) => host.into(),
    };
    let address = format!("{host}:{}", config.port.unwrap_or(Role::Host.default_port()));

    let (service, theirs) = (DataDir::new(root.join(DATA)), DataDir::new(account.data_folder(root)));
    fs::create_dir_all(service.path())
        .with_context(|| format!("cannot create {}", service.path().display()))?;
    // Taking over the user's token keeps a `corral server` of theirs reachable.
    if let (None, Some(token)) = (service.token(), account.read_token(&theirs.token_path())) {
        install(&service.token_path(), token.as_bytes(), 0o600)?;
    }
    let token = config.token.map_or_else(|| service.token_or_new(), Ok)?;
    account.write(&theirs.token_path(), token.expose_secret())?;
    account.write(&theirs.path().join(Role::Host.name()).join("endpoint"), &format!("http://{address}"))?;
    Ok(address)
}

/// Replaces a file in one step, so that a running program can be upgraded.
fn install(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let draft = path.with_extension("new");
        let mut file = fs::File::create(&draft)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        io::Write::write_all(&mut file, content)?;
        file.sync_all()?;
        fs::rename(draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status()?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}

fn wait_for(address: &str) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(30);
    // Something else may hold the port, so the service has to be up as well.
    let active = || succeed(Command::new("systemctl").args(["is-active", "--quiet", SERVICE])).is_ok();
    while Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(500));
        if TcpStream::connect(address).is_ok() && active() {
            return Ok(());
        }
    }
    bail!("the host does not answer at {address}; see `journalctl -u corral-host`")
}
