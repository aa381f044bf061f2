//! A budget or denied rule that could not be judged is listed.

use crate::common::{self, folder_with};
use crate::*;

const SOURCE: &str = "__global__ void fill(float *p) { p[threadIdx.x] = 1; }\n";
const FILTERED_LOG: &str = "ptxas info    : Compiling entry function 'fill' for 'sm_80'
ptxas info    : Function properties for fill
ptxas info    : Used 32 registers, used 1 barriers, 360 bytes cmem[0]
";

fn section(name: &str, keys: &str) -> String {
    format!("[[kernel]]\nname = '{name}'\n{keys}\n")
}

#[test]
fn a_budget_on_source_is_listed_until_the_kernel_is_seen_compiled() {
    let config = section("fill", "budget = { registers = 200, shared-bytes = 8 }");
    let compiled = module(&[kernel("_Z4fillPf", "shared", 4)]);
    let folder =
        folder_with(&[("ptxlint.toml", &*config), ("fill.cu", SOURCE), ("fill.ptx", &compiled)]);
    let cause = "the `registers` budget could not be judged on `fill`";
    assert_unchecked(&folder, "fill.cu", "fill.cu", cause);
    assert_eq!(run(&folder, "fill.cu").status, 0);
    for line in ["", "fill.cu --allow budget-exceeded", "report fill.cu", "diff fill.cu fill.cu"] {
        assert_eq!(unchecked(&folder, line), [""; 0], "{line}");
    }
}

#[test]
fn a_section_that_no_input_matches_is_listed() {
    let config = section("smoth", "budget.registers = 8") + &section("k", "budget.registers = 99");
    let folder = folder_with(&[
        ("ptxlint.toml", &*config),
        ("other.toml", &config),
        ("build/k.ptx", &clean()),
    ]);
    assert_unchecked(&folder, "build", "ptxlint.toml", "launch for `smoth`");
    assert_unchecked(&folder, "build/k.ptx --config other.toml", "other.toml", "`smoth`");
    // A commit hook sees a few files, and must not fail for the kernels of the rest.
    assert_eq!(run(&folder, "build --deny unmatched-kernel").status, 0);
    assert_eq!(run(&folder, "--deny unmatched-kernel").status, 1);
    for line in ["", "build --kernel k", "build --allow unmatched-kernel"] {
        assert_eq!(unchecked(&folder, line), [""; 0], "{line}");
    }
}

#[test]
fn a_denied_rule_that_the_input_cannot_answer_is_listed() {
    let folder = folder_with(&[("a.log", FILTERED_LOG), ("fill.cu", SOURCE), ("k.ptx", &clean())]);
    std::fs::copy(common::repo("corpus/story/adopted.cubin"), folder.path().join("k.cubin"))
        .unwrap();
    for (file, rule) in [
        ("a.log", "register-spill"),
        ("a.log", "local-memory-limit"),
        ("a.log", "recursion-stack"),
        ("fill.cu", "register-spill"),
        ("fill.cu", "low-occupancy"),
        ("k.cubin", "divergent-barrier"),
    ] {
        assert_unchecked(&folder, &format!("{file} --deny {rule}"), file, rule);
    }
    assert_unchecked(&folder, "a.log", "a.log", "register-spill");
    for line in [
        "k.ptx --deny all",
        "fill.cu --deny warnings,divergent-barrier",
        "k.cubin --deny register-spill",
        "a.log --allow register-spill",
    ] {
        assert_eq!(unchecked(&folder, line), [""; 0], "{line}");
    }
}
