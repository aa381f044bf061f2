//! Saved `ptxas -v` build logs as input.

mod common;

use common::{folder_with, json, list, run};
use serde_json::{Value, json};

const LOG: &str = "[ 50%] Building CUDA object CMakeFiles/app.dir/blur.cu.o
ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function '_Z4blurPf' for 'sm_80'
ptxas info    : Function properties for _Z4blurPf
    600000 bytes stack frame, 24 bytes spill stores, 32 bytes spill loads
ptxas info    : Used 64 registers, used 1 barriers, 600016 bytes cumulative stack size, 2048 bytes smem, 360 bytes cmem[0]
ptxas info    : Function properties for _Z4edgef
    16 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
";

fn report(log: &str) -> Value {
    json(folder_with(&[("build.log", log)]).path(), &["report", "--isolated", "build.log"])
}

fn figures(kernel: &Value) -> Value {
    let names =
        ["registers", "stack_bytes", "spill_store_bytes", "spill_load_bytes", "shared_bytes"];
    names.map(|name| kernel[name]["max"].clone()).into_iter().collect()
}

#[test]
fn a_log_gives_exact_figures_however_it_was_saved() {
    let prefixed = |prefix: &str| LOG.lines().map(|line| format!("{prefix}{line}\n")).collect();
    for log in [
        LOG.to_owned(),
        LOG.replace('\n', "\r\n"),
        LOG.repeat(2),
        prefixed("3>"),
        prefixed("2026-01-05T10:00:00.1Z "),
        prefixed("#12 3.41 "),
    ] {
        let report = report(&log);
        let [kernel] = list(&report, "kernels") else { panic!("{report}") };
        assert_eq!((&kernel["input"], &kernel["arch"]), (&json!("log"), &json!("sm_80")));
        assert_eq!(figures(kernel), json!([64, 600_016, 24, 32, 2048]), "{log}");
    }
}

#[test]
fn findings_point_at_the_kernels_line_and_say_nothing_of_other_gpus() {
    let folder = folder_with(&[("build.log", LOG)]);
    let report = json(folder.path(), &["check", "--isolated", "--device=A100", "--device=H100"]);
    let errors = list(&report, "diagnostics").iter().filter(|found| found["severity"] == "error");
    let errors: Vec<_> =
        errors.map(|found| (found["rule"].as_str().unwrap(), &found["line"])).collect();
    assert_eq!(errors, [("local-memory-limit", &json!(3))]);
}

#[test]
fn mixed_output_of_parallel_jobs_is_not_guessed_at() {
    let report = report(
        "ptxas info    : Compiling entry function 'a' for 'sm_90'
ptxas info    : Compiling entry function 'b' for 'sm_90'
ptxas info    : Used 200 registers
ptxas info    : Used 8 registers
ptxas info    : Compiling entry function 'c' for 'sm_90'
ptxas info    : Used 16 registers
",
    );
    let registers = |name| {
        &list(&report, "kernels").iter().find(|k| k["name"] == name).unwrap()["registers"]["value"]
    };
    assert_eq!(["a", "b", "c"].map(registers), [&json!(null), &json!(null), &json!(16)]);
    assert!(report["unchecked"][0]["reason"].as_str().unwrap().contains("2 kernels"));
}

#[test]
fn the_linker_has_the_last_word() {
    let linked = "nvlink info    : Function properties for '_Z4blurPf':
nvlink info    : used 72 registers, used 1 barriers, 600400 stack, 2048 bytes smem, 0 bytes lmem\n";
    let report = report(&format!("{LOG}{linked}"));
    let [kernel] = list(&report, "kernels") else { panic!("{report}") };
    assert_eq!(figures(kernel), json!([72, 600_400, 24, 32, 2048]));
}

#[test]
fn a_page_that_quotes_a_log_is_not_one() {
    let ptx = ".version 8.0\n.target sm_80\n.entry k() { ret; }\n";
    let folder = folder_with(&[("README.md", LOG), ("k.ptx", ptx)]);
    assert_eq!(run(folder.path(), &["--isolated"]).status, 0);
}
