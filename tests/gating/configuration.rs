use crate::common::{self, folder_with};
use crate::*;

const ALLOWING: &str = "[rules]\nlocal-memory-limit = \"allow\"\n";

fn faulty_files(folder: impl AsRef<Path>, line: &str) -> Vec<String> {
    findings(folder, line, "local-memory-limit", &["file"])
}

#[test]
fn each_input_has_its_nearest_configuration() {
    let ptx = faulty();
    let folder = folder_with(&[
        ("a/ptxlint.toml", ALLOWING),
        ("a/x/k.ptx", &ptx),
        ("b/k.ptx", &ptx),
        ("c/n.txt", "-"),
    ]);
    assert_eq!(faulty_files(&folder, "a/x b/k.ptx"), ["b/k.ptx"]);
    assert_eq!(faulty_files(folder.path().join("a/x"), "k.ptx ../../b"), ["../../b/k.ptx"]);
    assert_eq!(faulty_files(&folder, "a b --isolated").len(), 2);
    assert_eq!(faulty_files(&folder, "a b --config a/ptxlint.toml").len(), 0);
    assert_eq!(faulty_files(&folder, "a --deny local-memory-limit").len(), 1);
    assert_eq!(run(&folder, "a c").status, 0);
}

#[test]
fn it_reads_the_same_however_it_was_saved() {
    let folder = folder_with(&[("k.ptx", faulty())]);
    let windows = format!("\u{feff}{}", ALLOWING.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), wide] {
        write(&folder, "ptxlint.toml", bytes);
        assert_eq!(run(&folder, "").status, 0);
    }
}

#[test]
fn a_fault_is_shown_where_it_stands() {
    let folder = folder_with(&[("k.ptx", clean())]);
    let deep = format!("arch = {}", "[".repeat(100_000));
    for (text, cause) in [
        ("devices = []", "ptxlint.toml:1:1: unknown key `devices`; did you mean `device`?"),
        ("\narch = [80, 91]", ":2:13: there is no architecture sm_91"),
        (
            "[rules]\nregister-spil = 'deny'",
            ":2:1: unknown rule `register-spil`; did you mean `register-spill`?",
        ),
        ("[rules]\nlocal-array = 'off'", "the levels are `allow`, `warn` and `deny`"),
        ("[rules]\nlocal-array = { max-instructions = 1 }", "unknown key `max-instructions`"),
        ("[rules]\nexclude = []", "must stand above the first table"),
        ("[[kernel]]\nbudget = {}", "needs a `name`"),
        ("[[kernel]]\nname = 'k'\nbudget.registers = -1", ":3:20: `-1` is not a whole number"),
        ("[[kernel]]\nname = 'k'\nbudget.occupancy = 101", "from 0 to 100"),
        ("[[kernel]]\nname = 'k'\nlaunch.block = []", "one to three extents"),
        ("[[kernel]]\nname = 'k'\nlaunch.args = [{ bufer = 1 }]", "did you mean `buffer`?"),
        ("ptxas = './evil'", "cannot make ptxlint run a program"),
        ("baseline = 'none.json'", "none.json: it cannot be read"),
        ("é = ", "ptxlint.toml:1:"),
        (&deep, "ptxlint.toml:1:"),
    ] {
        write(&folder, "ptxlint.toml", text);
        assert_refused(run(&folder, ""), cause);
    }
}

#[test]
fn excludes_are_relative_to_the_file() {
    let ptx = faulty();
    let config = "exclude = ['src/old', 'probe_*']";
    let folder = folder_with(&[
        ("ptxlint.toml", config),
        ("src/old/k.ptx", &ptx),
        ("src/probe_1.ptx", &ptx),
        ("src/k.ptx", &ptx),
    ]);
    assert_eq!(faulty_files(folder.path().join("src"), ""), ["k.ptx"]);
    assert_eq!(faulty_files(&folder, "src/old/k.ptx"), ["src/old/k.ptx"]);
    assert_eq!(run(&folder, "src/old/k.ptx --force-exclude").status, 0);
}

#[test]
fn a_target_flag_replaces_all_configured_targets() {
    let folder =
        folder_with(&[("ptxlint.toml", "device = 'H100'\narch = [8.6]"), ("k.ptx", &clean())]);
    let archs = |line| {
        let report = json(&folder, line);
        common::list(&report, "kernels").iter().map(|k| k["arch"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(archs("report"), ["sm_86", "sm_90"]);
    assert_eq!(archs("report --arch 80,89"), ["sm_80", "sm_89"]);
}

#[test]
fn a_flag_replaces_one_part_of_a_launch() {
    let config = "[[kernel]]\nname = 'k'\nlaunch = { grid = [1, 70000], block = [1, 1, 100] }";
    let folder = folder_with(&[("ptxlint.toml", config), ("k.ptx", &clean())]);
    let counts = |line| {
        ["block-dim-limit", "grid-dim-limit"].map(|rule| findings(&folder, line, rule, &[]).len())
    };
    assert_eq!([counts(""), counts("--block 32")], [[1, 1], [0, 1]]);
}

#[test]
fn a_budget_fails_on_exact_figures_and_on_estimates_by_choice() {
    let cubin = std::fs::read(common::repo("corpus/story/adopted.cubin")).unwrap();
    let folder = folder_with(&[("k.ptx", clean().into_bytes()), ("solver.cubin", cubin)]);
    let over = |input: &str, config: &str| {
        write(&folder, "ptxlint.toml", format!("[[kernel]]\nname = '*'\n{config}"));
        findings(&folder, input, "budget-exceeded", &["severity"])
    };
    for (within, past) in [
        ("registers = 32", "registers = 31"),
        ("spill-bytes = 204", "spill-bytes = 203"),
        ("stack-bytes = 96", "stack-bytes = 95"),
        ("instructions = 328", "instructions = 327"),
    ] {
        assert_eq!(over("solver.cubin", &format!("budget.{within}")), [""; 0], "{within}");
        assert_eq!(over("solver.cubin", &format!("budget.{past}")), ["error"], "{past}");
    }
    // 32 blocks of one warp fill half of an sm_80 SM.
    assert_eq!(over("solver.cubin --block 32", "budget.occupancy = 50"), [""; 0]);
    assert_eq!(over("solver.cubin --block 32", "budget.occupancy = 51"), ["error", "error"]);
    let loosened = "budget.registers = 1\n[[kernel]]\nname = 'relax'\nbudget.registers = 32";
    assert_eq!(over("solver.cubin", loosened), ["error"]);
    assert_eq!(over("k.ptx", "budget.registers = 4"), ["warning"]);
    assert_eq!(
        over("k.ptx", "budget.registers = 4\n[rules]\nbudget-exceeded.gate-estimates = true"),
        ["error"]
    );
}

#[test]
fn the_documented_example_is_accepted() {
    let page = read(common::repo("docs"), "configuration.md");
    let example = page.split("```").nth(1).unwrap().trim_start_matches("toml");
    let folder = folder_with(&[("ptxlint.toml", example), ("k.ptx", &clean())]);
    assert_eq!(run(&folder, "--write-baseline ptxlint-baseline.json").status, 0);
    assert_eq!(run(&folder, "").status, 0);
}

#[test]
fn the_schema_names_every_rule() {
    let schema: serde_json::Value =
        serde_json::from_str(&read(common::repo(""), "ptxlint.schema.json")).unwrap();
    let folders = std::fs::read_dir(common::repo("rules")).unwrap().map(Result::unwrap);
    let folders = folders.filter(|entry| entry.path().is_dir());
    let mut rules: Vec<_> = folders.map(|entry| entry.file_name().into_string().unwrap()).collect();
    rules.sort();
    assert_eq!(
        common::list(&schema["definitions"]["rule"], "enum"),
        rules,
        "update ptxlint.schema.json"
    );
}
