use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use corral_files::{OutsideLinks, pack, unpack};
use tar::EntryType::{self, Char, Directory, GNULongName, Link, Regular, Symlink};

/// An archive of (kind, name, content or link target), with names that a tar library would refuse.
fn archive(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, name, value) in entries {
        let (link, content) = if matches!(kind, Link | Symlink) { (value, "") } else { ("", value) };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o4755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn names_below(folder: &Path) -> Vec<PathBuf> {
    let mut names = Vec::new();
    pack(folder, std::io::sink(), |name| {
        names.push(name.to_owned());
        true
    })
    .unwrap();
    names
}

#[test]
fn an_entry_that_could_leave_the_folder_is_refused_by_name_and_nothing_changes() {
    let root = tempfile::tempdir().unwrap();
    let (target, secret) = (root.path().join("target"), root.path().join("secret"));
    fs::create_dir_all(target.join("folder")).unwrap();
    fs::write(&secret, "kept").unwrap();
    symlink(root.path(), target.join("planted")).unwrap();
    let (before, secret) = (names_below(root.path()), secret.to_str().unwrap());

    let cases: [&[(EntryType, &str, &str)]; 12] = [
        &[(Regular, "../secret", "x")],
        &[(Regular, "a/../../secret", "x")],
        &[(Regular, secret, "x")],
        &[(Symlink, "absolute", secret)],
        &[(Symlink, "a/climbs", "../../secret")],
        &[(Symlink, "here", "."), (Symlink, "chained", "here/../secret")],
        &[(Symlink, "a/up", ".."), (Symlink, "a/up/deeper", "../secret")],
        &[(Link, "hard", "../secret")],
        &[(Symlink, "a/up", ".."), (Link, "lifted", "a/up")],
        &[(Char, "device", "")],
        &[(Regular, "planted/secret", "x"), (Directory, "planted", "")],
        &[(Regular, "folder", "x")],
    ];
    for case in cases {
        let bytes = archive(&[&[(Regular, "harmless", "x")], case].concat());
        let error = unpack(&target, &bytes[..], OutsideLinks::Refuse).unwrap_err().to_string();
        assert!(error.contains(&format!("{:?}", case.last().unwrap().1)), "{case:?}: {error}");
        assert_eq!(names_below(root.path()), before, "{case:?}");
    }
    assert_eq!(fs::read_to_string(secret).unwrap(), "kept");
}

#[test]
fn an_archive_cut_inside_an_entry_unpacks_nothing() {
    let root = tempfile::tempdir().unwrap();
    let bytes = archive(&[(Regular, "a", "1"), (Regular, "b", &"2".repeat(2000))]);
    for length in (0..1536 + 2000).step_by(37) {
        assert!(
            unpack(&root.path().join("new"), &bytes[..length], OutsideLinks::Refuse).is_err(),
            "{length}"
        );
        assert_eq!(names_below(root.path()), [] as [PathBuf; 0]);
    }
}

#[test]
fn an_endless_name_is_not_held_in_memory() {
    let root = tempfile::tempdir().unwrap();
    let bytes = archive(&[(GNULongName, "././@LongLink", &"n".repeat(2 << 20)), (Regular, "a", "")]);
    let error = unpack(root.path(), &bytes[..], OutsideLinks::Refuse).unwrap_err();
    assert!(error.to_string().contains("over 1 MiB"), "{error}");
}

#[test]
fn unpacking_merges_folders_replaces_links_and_drops_set_id_bits() {
    let root = tempfile::tempdir().unwrap();
    let at = |name| root.path().join(name);
    fs::create_dir(at("a")).unwrap();
    fs::write(at("a/old"), "old").unwrap();
    symlink("old", at("a/new")).unwrap();
    let entries =
        [(Directory, "./", ""), (Regular, "./a/new", "new"), (Link, "twin", "a/new"), (Symlink, "out", "/")];
    let report = unpack(root.path(), &archive(&entries)[..], OutsideLinks::Skip).unwrap();

    assert_eq!(report.skipped, [at("out").to_str().unwrap()]);
    assert_eq!(names_below(root.path()), ["a", "a/new", "a/old", "twin"].map(PathBuf::from));
    assert_eq!(
        ["a/old", "a/new", "twin"].map(|name| fs::read_to_string(at(name)).unwrap()),
        ["old", "new", "new"]
    );
    assert_eq!(fs::metadata(at("twin")).unwrap().mode() & 0o7700, 0o700);
}

#[test]
fn a_folder_survives_packing_and_unpacking() {
    let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let long = Path::new(&"깊은 ".repeat(30)).join("new\nline");
    fs::create_dir_all(from.path().join(long.parent().unwrap())).unwrap();
    fs::create_dir(from.path().join("empty")).unwrap();
    fs::write(from.path().join(&long), "content").unwrap();
    fs::set_permissions(from.path().join(&long), fs::Permissions::from_mode(0o500)).unwrap();
    symlink(&long, from.path().join("link")).unwrap();

    let mut bytes = Vec::new();
    pack(from.path(), &mut bytes, |_| true).unwrap();
    unpack(to.path(), &bytes[..], OutsideLinks::Refuse).unwrap();

    assert_eq!(names_below(to.path()), names_below(from.path()));
    assert_eq!(fs::read_to_string(to.path().join("link")).unwrap(), "content");
    let facts =
        |root: &Path| fs::metadata(root.join(&long)).map(|found| (found.mode(), found.mtime())).unwrap();
    assert_eq!(facts(to.path()), facts(from.path()));
}
