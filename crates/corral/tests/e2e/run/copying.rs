//! What goes into the sandbox, and what does not.

use corral_testkit::Setup;

use super::{Ran, project, read, run, sh, write};
use crate::host;

const LIST: &str = "run: find . -path ./.git -prune -o -type f -print | sort > /tmp/list; mv /tmp/list .";

#[test]
fn what_git_ignores_is_left_out_and_keys_are_warned_of() {
    let rules = [(".gitignore", "*.log\n"), ("inner/.gitignore", "hidden\n")];
    let files = ["a.log", "tracked.log", ".env", "inner/hidden", "inner/seen"].map(|name| (name, ""));
    let host = project(&[&rules[..], &files[..]].concat());
    let setup = &host.setup;
    run(setup, &["--apply", LIST], "y\n").exited(0).noted("look like keys").noted(".env");
    assert_eq!(read(setup, "list"), "./.env\n./.gitignore\n./inner/.gitignore\n./inner/seen\n");

    sh(setup, "rm list .env; git init -q; git init -q inner; git add -f tracked.log");
    run(setup, &["--apply", LIST], "y\n").exited(0);
    assert_eq!(read(setup, "list"), "./.gitignore\n./inner/.gitignore\n./inner/seen\n./tracked.log\n");
}

#[test]
fn the_repository_is_copied_without_its_login() {
    let host = project(&[("file", "")]);
    let setup = &host.setup;
    sh(setup, "git init -q; git add file; git remote add origin https://me:made-up@example.com/repo");
    run(setup, &["--apply", "run: (git ls-files; grep -r made-up .git) > seen; true"], "y\n")
        .noted("holds a login");
    assert_eq!(read(setup, "seen"), "file\n");
}

#[test]
fn a_home_folder_is_refused_before_anything_starts() {
    let setup = Setup::host();
    for folder in [&setup.home(), setup.root()] {
        let output = setup.cli(&["run", "--agent", "mock", "hi"]).current_dir(folder).output().unwrap();
        Ran::of(output).exited(1).noted("home folder");
    }
    assert!(!setup.data().exists());
}

/// Each program prints its own name, and each credential file holds `made-up-key`.
pub fn make_toolchains(setup: &Setup) {
    let programs = [
        ".nvm/versions/node/v9.0.0/bin/node",
        ".nvm/versions/node/v20.1.0/bin/node",
        ".pyenv/versions/3.12.4/bin/python",
        ".cargo/bin/cargo",
        ".local/bin/uv",
    ];
    for name in programs {
        write(&setup.home(), &[(name, &format!("#!/bin/sh\necho {name}\n"))]);
    }
    let credentials = [
        ".nvm/versions/node/v20.1.0/etc/npmrc",
        ".pyenv/versions/3.12.4/pip.conf",
        ".cargo/credentials.toml",
        ".local/share/uv/credentials/credentials.toml",
    ];
    write(&setup.home(), &credentials.map(|name| (name, "made-up-key")));
    write(&setup.home(), &[(".pyenv/version", "3.12\n"), (".rustup/toolchains/stable/lib/file", "")]);
    sh(setup, &format!("cd; chmod +x {}", programs.join(" ")));
}

#[test]
fn a_toolchain_that_the_host_does_not_allow_is_left_out() {
    let host = host::setup("mounts = ['~/.nvm']").start();
    make_toolchains(&host.setup);
    run(&host.setup, &["hi"], "").exited(0).noted("Mounting your nvm,").noted("Your pyenv is left out");
}
