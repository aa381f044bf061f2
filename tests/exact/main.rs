//! `--exact`, with stand-ins for the tools, and with the real ones where they are installed.
#![cfg(unix)]

mod cache;
#[path = "../common/mod.rs"]
mod common;
mod figures;
mod signals;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use common::{command, finish, folder_with, json, list, repo, skip};
use serde_json::Value;

const PTX: &str = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n";
const SUCCEED: &str = r#"for last; do :; done; echo cubin > "$last"
echo "ptxas info    : Compiling entry function 'k' for 'sm_80'"
echo "ptxas info    : Used 77 registers""#;

/// A program that notes each compilation in `calls` beside it, and then does `script`.
fn stand_in(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let version = r#"[ "$1" = --version ] && { echo "Cuda compilation tools, release 12.4, V12.4.1"; exit; }"#;
    fs::write(
        path,
        format!("#!/bin/sh\n{version}\necho \"$@\" >> \"${{0%/*}}/calls\"\n{script}\n"),
    )
    .unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn calls(folder: &Path) -> usize {
    fs::read_to_string(folder.join("calls")).map_or(0, |calls| calls.lines().count())
}

/// The exit status and the JSON of a run that sees only the tools that `variables` lead to.
fn exact(folder: &Path, args: &[&str], variables: &[(&str, PathBuf)]) -> (i32, Value) {
    let mut command = command(folder);
    command.env_clear().env("PATH", "/usr/bin:/bin").envs(variables.iter().cloned());
    let ran = finish(command.args(args).args([
        "--exact",
        "--isolated",
        "--format=json",
        "--cache-dir=.cache",
    ]));
    (ran.status, serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr)))
}

fn registers(report: &Value) -> &Value {
    &report["kernels"][0]["registers"]["min"]
}

fn has_system_toolkit() -> bool {
    ["/usr/bin/ptxas", "/usr/local/cuda/bin/ptxas"].iter().any(|path| Path::new(path).exists())
}

#[test]
fn ptxas_is_found_where_it_is_installed() {
    if has_system_toolkit() {
        return skip("a toolkit is installed for the whole system");
    }
    for (variable, place) in [
        ("CUDA_HOME", "bin"),
        ("CUDA_PATH", "bin"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/bin"),
        ("CONDA_PREFIX", "lib/python3.9/site-packages/triton/backends/nvidia/bin"),
    ] {
        let folder = folder_with(&[("k.ptx", PTX)]);
        let root = folder.path().join("root");
        stand_in(&root.join(place).join("ptxas"), SUCCEED);
        let (_, report) = exact(folder.path(), &["report", "k.ptx"], &[(variable, root)]);
        assert_eq!(registers(&report), 77, "{variable}: {report}");
    }
    let (status, report) =
        exact(folder_with(&[("a.ptx", PTX), ("b.ptx", PTX)]).path(), &["check"], &[]);
    let [missing] = list(&report, "unchecked") else { panic!("{report}") };
    assert_eq!(status, 2);
    assert!(missing["reason"].as_str().unwrap().contains("--ptxas"));
}

#[test]
fn only_a_change_is_compiled_again() {
    let folder = folder_with(&[("k.ptx", PTX)]);
    let folder = folder.path();
    stand_in(&folder.join("ptxas"), SUCCEED);
    let run = |more: &[&str]| {
        let (_, report) =
            exact(folder, &[&["report", "k.ptx", "--ptxas=ptxas"], more].concat(), &[]);
        assert_eq!(registers(&report), 77, "{report}");
        calls(folder)
    };
    std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| run(&[]))).map(|job| job.join().unwrap())
    });
    let first = calls(folder);
    assert_eq!(run(&[]), first);
    assert_eq!(run(&["--arch=90"]), first + 1);
    fs::write(folder.join("k.ptx"), PTX.replace("ret", "exit")).unwrap();
    assert_eq!(run(&[]), first + 2);
    let upgraded = fs::read_to_string(folder.join("ptxas")).unwrap().replace("12.4", "12.5");
    fs::write(folder.join("ptxas"), upgraded).unwrap();
    assert_eq!(run(&[]), first + 3);
}

#[test]
fn each_failure_says_what_to_do_and_the_estimate_stays() {
    let fail = |message: &str| format!("echo \"{message}\"; exit 255");
    for (script, phrases) in [
        (
            fail("ptxas input.ptx, line 1; fatal   : Unsupported .version 8.0"),
            ["12.4", "newer one with --ptxas"],
        ),
        (
            fail("ptxas input.ptx, line 4; error   : Unknown symbol 'x'"),
            ["line 4", "Unknown symbol"],
        ),
        (
            fail("ptxas fatal   : Value 'sm_80' is not defined for option 'gpu-name'"),
            ["sm_80", "--arch"],
        ),
        ("sleep 60".into(), ["timed out", "--compile-timeout"]),
    ] {
        let folder = folder_with(&[("k.ptx", PTX)]);
        stand_in(&folder.path().join("ptxas"), &script);
        let timeout = if script.starts_with("sleep") {
            "--compile-timeout=1"
        } else {
            "--compile-timeout=60"
        };
        let (status, report) =
            exact(folder.path(), &["report", "k.ptx", "--ptxas=.", timeout], &[]);
        let reason = report["unchecked"][0]["reason"].as_str().unwrap();
        assert!(phrases.iter().all(|phrase| reason.contains(phrase)), "{reason}");
        assert_eq!((status, &report["kernels"][0]["registers"]["origin"]), (2, &"ptx".into()));
    }
}

#[test]
fn each_module_of_a_dump_is_assembled_without_its_banner() {
    let dump = format!("\nFatbin ptx code:\n================\narch = sm_80\n\n{PTX}");
    let folder = folder_with(&[("k.ptx", dump.repeat(2))]);
    stand_in(&folder.path().join("ptxas"), &format!("grep -q = input.ptx && exit 1\n{SUCCEED}"));
    let (_, report) = exact(folder.path(), &["report", "k.ptx", "--ptxas=ptxas"], &[]);
    let found = list(&report, "kernels").iter().map(|kernel| &kernel["registers"]["min"]);
    assert_eq!(found.collect::<Vec<_>>(), [77, 77], "{report}");
}

#[test]
fn a_compilation_database_applies_without_exact() {
    let source =
        "#include <sizes.h>\n__global__ void k() {}\nint main() { k<<<1, WARP * WARPS>>>(); }\n";
    let database = r#"[{"directory": ".", "file": "../src/k.cu", "command": "nvcc -I../include -DWARPS=64 -c ../src/k.cu"}]"#;
    let folder = folder_with(&[
        ("src/k.cu", source),
        ("include/sizes.h", "#define WARP 32\n"),
        ("build/compile_commands.json", database),
    ]);
    let report = json(folder.path(), &["check", "--isolated", "src"]);
    assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains("2,048"), "{report}");

    fs::write(folder.path().join("build/compile_commands.json"), "[{").unwrap();
    let report = json(folder.path(), &["check", "--isolated", "src"]);
    assert!(
        list(&report, "unchecked")
            .iter()
            .any(|entry| entry["file"] == "build/compile_commands.json"),
        "{report}"
    );
}

/// PATH, if it leads to `tool`.
fn path_with(tool: &str) -> Option<[(&'static str, PathBuf); 1]> {
    let path = env::var_os("PATH")
        .filter(|path| env::split_paths(path).any(|folder| folder.join(tool).is_file()));
    if path.is_none() {
        skip(&format!("{tool} is not on PATH"));
    }
    Some([("PATH", path?.into())])
}

#[test]
fn real_ptxas_makes_every_figure_exact() {
    let Some(path) = path_with("ptxas") else { return };
    let ptx = fs::read_to_string(repo("corpus/accuracy/ptx/discrete_r40.ptx")).unwrap();
    let folder = folder_with(&[(
        "k.ptx",
        format!("\u{feff}// größe\n{ptx}").replace(".version 9.0", ".version 8.0"),
    )]);
    let (_, report) = exact(folder.path(), &["report", "k.ptx"], &path);
    assert_eq!(list(&report, "kernels").len(), 7, "{report}");
    for kernel in list(&report, "kernels") {
        for figure in
            ["registers", "stack_bytes", "spill_store_bytes", "shared_bytes", "sass_instructions"]
        {
            assert_eq!(kernel[figure]["min"], kernel[figure]["max"], "{figure} of {kernel}");
        }
    }
}

#[test]
fn real_nvcc_reports_source_lines_and_sees_a_changed_header() {
    let Some(path) = path_with("nvcc") else { return };
    let source = "#include \"size.h\"
__global__ void pick(float *out, int count) {
  float table[SIZE];
  for (int i = 0; i < count; ++i) table[i] = out[i];
  out[0] = table[INDEX(count)];
}\n";
    let database = r#"[{"directory": ".", "file": "my src/k.cu",
        "arguments": ["./compiler", "-ccbin", "./compiler", "-Iinclude", "-DINDEX(n)=(n / 2)", "-arch=sm_80"]}]"#;
    let folder = folder_with(&[
        ("my src/k.cu", source),
        ("include/size.h", "#define SIZE 200000\n"),
        ("compile_commands.json", database),
    ]);
    let folder = folder.path();
    stand_in(&folder.join("compiler"), "");
    let (status, report) = exact(folder, &["check", "my src"], &path);
    let limit =
        list(&report, "diagnostics").iter().find(|found| found["rule"] == "local-memory-limit");
    let limit = limit.unwrap_or_else(|| panic!("{report}"));
    assert_eq!((status, &limit["file"], &limit["line"]), (1, &"my src/k.cu".into(), &2.into()));

    fs::write(folder.join("include/size.h"), "#define SIZE 100\n").unwrap();
    let (status, report) = exact(folder, &["check", "my src"], &path);
    assert_eq!((status, calls(folder)), (0, 0), "{report}");
}

#[test]
fn real_nvcc_does_not_quote_a_file_outside_the_project() {
    let Some(path) = path_with("nvcc") else { return };
    for text in ["hunter2 hunter2;", "#error hunter2"] {
        let folder = folder_with(&[
            ("key (1a).txt", text),
            ("project/k.cu", "#include \"../key (1a).txt\"\n"),
        ]);
        let project = folder.path().join("project");
        let (status, report) = exact(&project, &["check", "k.cu"], &path);
        let report = report.to_string();
        assert!(
            status == 2 && report.contains("key (1a).txt:1;") && !report.contains("hunter2"),
            "{report}"
        );
        assert!(
            exact(&project, &["check", "k.cu", "-I", ".."], &path)
                .1
                .to_string()
                .contains("hunter2")
        );
    }
}

/// A kernel that wants over 100 registers, launched with `BLOCK` threads.
const HUNGRY: &str = "__global__ void k(float *o, int n) { float a[100];
#pragma unroll
  for (int i = 0; i < 100; i++) a[i] = o[i * n];
  for (int j = 0; j < n; j++) {
#pragma unroll
    for (int i = 0; i < 100; i++) a[i] = a[i] * a[(i + 7) % 100] + j; }
#pragma unroll
  for (int i = 0; i < 100; i++) o[i * n] = a[i]; }
void go(float *o) { k<<<1, BLOCK>>>(o, 2); }\n";

/// A database that compiles `k.cu` with each of `options`.
fn database(options: &[&str]) -> String {
    let entry = |options| serde_json::json!({"directory": ".", "file": "k.cu", "command": format!("nvcc {options}")});
    Value::from_iter(options.iter().map(entry)).to_string()
}

fn has_rule(report: &Value, rule: &str) -> bool {
    list(report, "diagnostics").iter().any(|found| found["rule"] == rule)
}

#[test]
fn real_nvcc_holds_each_launch_to_the_kernel_of_its_own_command() {
    let Some(path) = path_with("nvcc") else { return };
    let (small, capped) = ("-DBLOCK=128", "-DBLOCK=1024 -Xptxas -maxrregcount,64");
    for (commands, fails) in [([capped, small], false), ([capped, "-DBLOCK=1024"], true)] {
        let folder =
            folder_with(&[("k.cu", HUNGRY), ("compile_commands.json", &database(&commands))]);
        let (_, report) = exact(folder.path(), &["check", "k.cu"], &path);
        assert_eq!(has_rule(&report, "registers-times-threads"), fails, "{report}");
        assert!(list(&report, "unchecked").is_empty(), "{report}");
    }
}

#[test]
fn real_nvcc_compiles_for_the_virtual_architecture_and_finds_quoted_headers() {
    let Some(path) = path_with("nvcc") else { return };
    let source = "#include \"size.h\"
__global__ void k(int *o) { __shared__ int s[SIZE]; s[o[0]] = 1; o[1] = s[o[2]]; }\n";
    let options = "-gencode arch=compute_80,code=sm_86 -Xcompiler '-iquote,\"my headers\"'";
    let folder = folder_with(&[
        ("k.cu", source),
        (
            "my headers/size.h",
            "#if __CUDA_ARCH__ == 800\n#define SIZE 80\n#else\n#define SIZE 1\n#endif\n",
        ),
        ("compile_commands.json", &database(&[options])),
    ]);
    let (_, report) = exact(folder.path(), &["report", "k.cu"], &path);
    let [kernel] = list(&report, "kernels") else { panic!("{report}") };
    assert_eq!((&kernel["arch"], &kernel["shared_bytes"]["min"]), (&"sm_86".into(), &320.into()));
}
