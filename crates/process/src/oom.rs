//! The kernel tells nobody why it sent SIGKILL, but a memory cgroup counts its kills.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

static COUNTER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    candidates(&fs::read_to_string("/proc/self/cgroup").ok()?).into_iter().find(|path| path.exists())
});

/// How many processes of this cgroup were killed for memory, if the kernel says.
pub(crate) fn kills() -> Option<u64> {
    parse(&fs::read_to_string(COUNTER.as_ref()?).ok()?)
}

/// Where the counter may be, best first. A container often has its own cgroup mounted as the root.
fn candidates(membership: &str) -> Vec<PathBuf> {
    let group = |wanted: &str| {
        membership.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|controller| controller == wanted).then_some(path)
        })
    };
    let (mount, group, file) = match (group("memory"), group("")) {
        (Some(v1), _) => ("/sys/fs/cgroup/memory", v1, "memory.oom_control"),
        (None, Some(v2)) => ("/sys/fs/cgroup", v2, "memory.events"),
        (None, None) => return Vec::new(),
    };
    let group = PathBuf::from(group.trim_start_matches('/'));
    group.ancestors().map(|group| PathBuf::from(mount).join(group).join(file)).collect()
}

fn parse(counters: &str) -> Option<u64> {
    counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_is_found_and_read_on_both_cgroup_versions() {
        let v1 = ["/sys/fs/cgroup/memory/a/memory.oom_control", "/sys/fs/cgroup/memory/memory.oom_control"];
        assert_eq!(candidates("4:memory:/a\n0::/b\n"), v1.map(PathBuf::from));
        assert_eq!(parse("oom_kill_disable 0\nunder_oom 0\noom_kill 3\n"), Some(3));

        let v2 = ["/sys/fs/cgroup/b/memory.events", "/sys/fs/cgroup/memory.events"];
        assert_eq!(candidates("0::/b\n"), v2.map(PathBuf::from));
        assert_eq!(parse("max 9\noom 4\noom_kill 2\noom_group_kill 0\n"), Some(2));
    }
}
