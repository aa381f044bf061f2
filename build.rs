//! Compiles the tracer, which the binary embeds because `cargo install` installs no library.

use std::env::var;
use std::process::Command;

const SOURCE: &str = "src/trace/tracer";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rustc-check-cfg=cfg(tracer)");
    let target = |key: &str| var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if ["OS", "ENV", "POINTER_WIDTH"].map(target) != ["linux", "gnu", "64"] {
        return;
    }
    let mut rustc = Command::new(var("RUSTC").expect("cargo names the compiler"));
    rustc
        .arg(format!("{SOURCE}/mod.rs"))
        .args(["--crate-name=ptxlint_tracer", "--crate-type=cdylib", "--edition=2024"])
        .args(["-Copt-level=2", "-Clto", "-Cstrip=symbols", "--cap-lints=allow"])
        .args(["--target", &var("TARGET").expect("cargo names the target")])
        .args(["--out-dir", &var("OUT_DIR").expect("cargo names a folder")]);
    if let Ok(linker) = var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("the compiler starts");
    assert!(status.success(), "the tracer in {SOURCE} does not compile");
    println!("cargo::rustc-cfg=tracer");
}
