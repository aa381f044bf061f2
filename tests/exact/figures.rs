//! The figures are those that the build's own command gives.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::common::{folder_with, json, list};
use crate::{database, exact, has_rule, path_with};

/// A small kernel whose callee needs many registers.
const CALLER: &str = "__device__ __noinline__ double mix(double *p, int rounds) {
  double a[8], sum = 0;
#pragma unroll
  for (int j = 0; j < 8; j++) a[j] = p[j + threadIdx.x];
  for (int i = 0; i < rounds; i++) {
#pragma unroll
    for (int j = 0; j < 8; j++) a[j] = sin(a[j]) * a[(j + 1) % 8]; }
#pragma unroll
  for (int j = 0; j < 8; j++) sum += a[j];
  return sum; }
__global__ void k(double *p, int rounds) { p[threadIdx.x] = mix(p, rounds); }
void go(double *p) { k<<<1, 1024>>>(p, 3); }\n";

fn nvcc(folder: &Path, arguments: &str) {
    let ran = Command::new("nvcc").args(arguments.split_whitespace()).current_dir(folder).status();
    assert!(ran.unwrap().success(), "{arguments}");
}

fn registers(report: &Value) -> [&Value; 2] {
    let [kernel] = list(report, "kernels") else { panic!("{report}") };
    [&kernel["registers"]["min"], &kernel["registers"]["max"]]
}

#[test]
fn registers_are_those_of_the_linked_build() {
    let Some([path]) = path_with("nvcc") else { return };
    for (options, from_environment) in [
        ("-rdc=true", ""),
        ("-G", ""),
        ("-G -dopt=on", ""),
        ("-Xptxas -O0", ""),
        ("-maxrregcount 32 -use_fast_math", ""),
        ("", "-rdc=true"),
    ] {
        let options = format!("-arch=sm_90 {options}");
        let folder =
            folder_with(&[("k.cu", CALLER), ("compile_commands.json", &database(&[&options]))]);
        let (folder, all) = (folder.path(), format!("{options} {from_environment}"));
        let link = if all.contains("-rdc") { "-dlink -cudadevrt none" } else { "" };
        nvcc(folder, &format!("{all} {link} -cubin k.cu -o k.cubin"));
        let variables = [path.clone(), ("NVCC_APPEND_FLAGS", PathBuf::from(from_environment))];
        let (_, report) = exact(folder, &["report", "k.cu"], &variables);
        let built = json(folder, &["report", "--isolated", "k.cubin"]);
        assert_eq!(registers(&report), registers(&built), "{all}");
    }
}

#[test]
fn a_launch_is_held_to_the_registers_of_a_relocatable_callee() {
    let Some(path) = path_with("nvcc") else { return };
    let options = "-arch=sm_90 -rdc=true";
    let folder = folder_with(&[("k.cu", CALLER), ("compile_commands.json", &database(&[options]))]);
    let (status, report) = exact(folder.path(), &["check", "k.cu"], &path);
    assert!(status == 1 && has_rule(&report, "registers-times-threads"), "{report}");

    nvcc(folder.path(), &format!("{options} -c k.cu"));
    let report = json(folder.path(), &["check", "--isolated", "k.o", "--block=1024", "--arch=90"]);
    assert!(has_rule(&report, "registers-times-threads"), "{report}");
}

#[test]
fn what_only_the_linker_knows_is_not_called_exact() {
    let Some(path) = path_with("nvcc") else { return };
    let external = "__device__ int other(int);\n__global__ void k(int *p) { *p = other(*p); }\n";
    let indirect = "__global__ void k(int *p, int (*f)(int)) { *p = f(*p); }\n";
    for (source, options, cause) in [
        (external, "-dc", "`other` in another file"),
        (indirect, "-dc", "through a pointer"),
        (CALLER, "-dc -dlto -arch=sm_90", "link-time"),
    ] {
        let folder =
            folder_with(&[("k.cu", source), ("compile_commands.json", &database(&[options]))]);
        let (status, report) = exact(folder.path(), &["report", "k.cu"], &path);
        let [least, most] = registers(&report);
        assert!(status == 0 && least != most, "{report}");
        assert!(report["unchecked"].to_string().contains(cause), "{report}");
    }
}

#[test]
fn accents_in_a_path_cost_no_line_and_no_suppression() {
    let Some(path) = path_with("nvcc") else { return };
    let kernel = |name, comment| {
        format!(
            "__global__ void {name}(float *o, int n) {{ {comment}
  float t[200000]; for (int i = 0; i < n; ++i) t[i] = o[i]; o[0] = t[n / 2]; }}\n"
        )
    };
    let source = kernel("quiet", "// ptxlint: allow(local-memory-limit)") + &kernel("loud", "");
    // With a byte order mark, a copy is compiled.
    for source in [format!("\u{feff}{source}"), source] {
        let folder = folder_with(&[("josé/größe.cu", source)]);
        let variables = [path[0].clone(), ("TMPDIR", folder.path().join("josé"))];
        let (_, report) = exact(folder.path(), &["check", "josé"], &variables);
        let found =
            list(&report, "diagnostics").iter().filter(|it| it["rule"] == "local-memory-limit");
        let places: Vec<_> = found.map(|it| format!("{}:{}", it["file"], it["line"])).collect();
        assert_eq!(places, ["\"josé/größe.cu\":3"], "{report}");
    }
}

#[test]
fn compiled_files_lead_back_to_a_source_with_accents() {
    let Some(_) = path_with("nvcc") else { return };
    let source = "__global__ void k(float *o, int n) {
  float t[200000]; for (int i = 0; i < n; ++i) t[i] = o[i]; o[0] = t[n / 2]; } // marked\n";
    let folder = folder_with(&[("josé/größe.cu", source)]);
    for kind in ["ptx", "cubin"] {
        nvcc(folder.path(), &format!("-{kind} -lineinfo josé/größe.cu -o k.{kind}"));
        let ran = crate::common::run(folder.path(), &["--isolated", &format!("k.{kind}")]);
        assert!(ran.stdout.contains("josé/größe.cu:"), "{}", ran.stdout);
    }
}
