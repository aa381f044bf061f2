//! Ends a tool and the programs that it started. A process group of their own would make this
//! simpler, but would also keep Ctrl-C, Ctrl-Z and a CI runner's signals from reaching them.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

/// Far more than the levels of programs below a compiler.
const MAX_ROUNDS: usize = 64;

pub fn kill(root: u32) {
    if cfg!(windows) {
        return quietly(Command::new("taskkill").args(["/T", "/F", "/PID", &root.to_string()]));
    }
    // Each is stopped before its children are listed, so that it cannot start another unseen.
    let mut family = BTreeSet::new();
    let mut found = vec![root];
    for _ in 0..MAX_ROUNDS {
        signal("STOP", &found);
        family.extend(found);
        found = children(&family);
        if found.is_empty() {
            break;
        }
    }
    signal("KILL", &Vec::from_iter(family));
}

fn signal(name: &str, processes: &[u32]) {
    let script = format!(r#"kill -{name} "$@""#);
    quietly(
        Command::new("/bin/sh")
            .args(["-c", &script, "sh"])
            .args(processes.iter().map(u32::to_string)),
    );
}

/// Any of the processes may have ended by now.
fn quietly(command: &mut Command) {
    let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
}

/// Those that are not in `family` yet, as far as `/proc` shows them.
fn children(family: &BTreeSet<u32>) -> Vec<u32> {
    let child = |process: fs::DirEntry| {
        let id: u32 = process.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(process.path().join("stat")).ok()?;
        let parent: u32 = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        (family.contains(&parent) && !family.contains(&id)).then_some(id)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
