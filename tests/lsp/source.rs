//! What an editor gets in CUDA source, from the source itself and from its build.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Client, range, range_of};
use crate::common::{folder_with, repo};
use crate::{act, appears, at, empty_folder, vanishes, with_code};

pub const WRONG_FREE: &str = "#include <cuda_runtime.h>
__global__ void fill(float* data) { data[threadIdx.x] = 1; }
int main() {
    float* data;
    cudaMallocHost(&data, 1024);
    fill<<<1, 256>>>(data);
    cudaFree(data);
}
";
const BUILT: &str = include_str!("../output/escape.ptx");
const SOURCE: &str = "__global__ void k(void** out) {\n    *out = take();\n}\n";
const ESCAPE: &str = "device-heap-escape";

#[test]
fn a_wrong_deallocator_is_shown_with_its_allocation_and_fixed() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    let found = client.open("main.cu", WRONG_FREE);
    assert_eq!(found.len(), 1, "{found:?}");
    assert_eq!(found[0]["range"]["start"]["line"], 6);
    assert_eq!(found[0]["relatedInformation"][0]["location"]["range"]["start"]["line"], 4);
    assert_eq!(act(&mut client, "main.cu", 2, &found[0], "cudaFreeHost"), [] as [Value; 0]);
}

#[test]
fn a_wrong_copy_kind_is_fixed() {
    let text = "int main() {\n    float host[4], *device;\n    cudaMalloc(&device, 16);\n    \
        cudaMemcpy(device, host, 16, cudaMemcpyDeviceToHost);\n    cudaFree(device);\n}\n";
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    let found = client.open("main.cu", text);
    let title = "with cudaMemcpyHostToDevice";
    assert_eq!(act(&mut client, "main.cu", 2, &found[0], title), [] as [Value; 0]);
}

#[test]
fn clangd_keeps_navigation_and_plain_files() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    client.open("main.cu", WRONG_FREE);
    assert_eq!(client.ask("definition", "main.cu", at(WRONG_FREE, "fill<<<")), Value::Null);
    assert_eq!(client.ask("hover", "main.cu", at(WRONG_FREE, "main")), Value::Null);
    assert_eq!(client.ask("documentSymbol", "main.cu", json!({})), json!([]));
    assert_eq!(client.open("plain.cpp", "int main() { return }"), [] as [Value; 0]);
    assert_eq!(client.open("style.sass", "a\n  color: red\n"), [] as [Value; 0]);
}

#[test]
fn a_header_is_followed_on_disk_and_in_its_buffer() {
    const RULE: &str = "block-thread-limit";
    let text =
        "#include \"../sizes.h\"\n__global__ void k() {}\nint main() { k<<<1, THREADS>>>(); }\n";
    let folder = folder_with(&[("sizes.h", "#define THREADS 256\n"), ("src/main.cu", text)]);
    let mut client = Client::start(folder.path());
    assert!(with_code(&client.open("src/main.cu", text), RULE).is_none());
    fs::write(folder.path().join("sizes.h"), "#define THREADS 2048\n").unwrap();
    appears(&mut client, "src/main.cu", RULE);
    client.open("sizes.h", "#define THREADS 512\n");
    vanishes(&mut client, "src/main.cu", RULE);
    client.notify("textDocument/didClose", json!({"textDocument": {"uri": client.uri("sizes.h")}}));
    appears(&mut client, "src/main.cu", RULE);
}

#[test]
fn a_builds_finding_follows_its_source_line_until_the_next_build() {
    let folder = folder_with(&[("k.cu", SOURCE), ("build/keep", "")]);
    let output = folder.path().join("build/other-name.ptx");
    let mut client = Client::start(folder.path());
    assert!(with_code(&client.open("k.cu", SOURCE), ESCAPE).is_none());
    fs::write(&output, BUILT).unwrap();
    assert_eq!(appears(&mut client, "k.cu", ESCAPE)["range"], range_of(SOURCE, "*out = take();"));

    let moved = client.edit("k.cu", 2, range(0, 0, 0), "\n\n");
    let moved = with_code(&moved, ESCAPE).unwrap();
    assert_eq!(moved["range"], range(3, 4, 18));
    assert!(with_code(&act(&mut client, "k.cu", 3, moved, ESCAPE), ESCAPE).is_none());
    client.change("k.cu", 4, json!([{"text": SOURCE.replace("take()", "nullptr")}]));
    assert!(with_code(&client.diagnostics_of_version("k.cu", 4), ESCAPE).is_none());

    client.change("k.cu", 5, json!([{"text": SOURCE}]));
    appears(&mut client, "k.cu", ESCAPE);
    fs::write(&output, BUILT.replace("[%rd1], %rd2", "[%rd1], 0")).unwrap();
    vanishes(&mut client, "k.cu", ESCAPE);
}

#[test]
fn a_cubin_gives_exact_figures_to_kernels_and_launches() {
    let text = fs::read_to_string(repo("corpus/story/solver.cu")).unwrap();
    let cubin = fs::read(repo("corpus/story/adopted.cubin")).unwrap();
    let folder = folder_with(&[("solver.cu", text.as_bytes()), ("build/solver.cubin", &cubin)]);
    let mut client = Client::start(folder.path());
    let first = client.open("solver.cu", &text);
    let spill = with_code(&first, "register-spill").cloned();
    let spill = spill.unwrap_or_else(|| appears(&mut client, "solver.cu", "register-spill"));
    assert_eq!(spill["range"]["start"], range_of(&text, "relax(float")["start"]);
    for place in ["relax(float", "relax<<<"] {
        let hover = client.ask("hover", "solver.cu", at(&text, place));
        let shown = hover["contents"]["value"].as_str().unwrap();
        assert!(
            shown.contains("Registers: 32\n") && shown.contains("100% at 1024 threads"),
            "{shown}"
        );
    }
    assert_eq!(client.ask("codeLens", "solver.cu", json!({})).as_array().unwrap().len(), 4);
}

#[test]
fn a_builds_costs_are_hints_and_hovers_that_follow_their_lines() {
    let text = fs::read_to_string(repo("corpus/tuning/tuning.cu")).unwrap();
    let built = fs::read(repo("corpus/tuning/tuning.sm_90.cubin")).unwrap();
    let folder = folder_with(&[("tuning.cu", text.as_bytes()), ("tuning.cubin", &built)]);
    let mut client = Client::start(folder.path());
    if with_code(&client.open("tuning.cu", &text), "register-spill").is_none() {
        appears(&mut client, "tuning.cu", "register-spill");
    }
    client.edit("tuning.cu", 2, range(0, 0, 0), "\n\n");
    let place = at(&format!("\n\n{text}"), "sum[i][j] +=");
    let line = json!({"start": place["position"], "end": place["position"]});
    let hints = client.ask("inlayHint", "tuning.cu", json!({"range": line}));
    assert!(hints[0]["label"].as_str().unwrap().ends_with("live · 87 spills"), "{hints}");
    let hover = client.ask("hover", "tuning.cu", place);
    assert!(hover["contents"]["value"].as_str().unwrap().contains("87 of 169 spill"), "{hover}");
}

#[test]
fn a_script_is_checked_and_takes_a_hash_comment() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    let found = client.open("k.jl", "using CUDA\n@cuda blocks=0 k()\n");
    assert_eq!((found.len(), &found[0]["range"]["start"]["line"]), (1, &json!(1)));
    assert_eq!(act(&mut client, "k.jl", 2, &found[0], "zero-launch-dim"), [] as [Value; 0]);
    assert_eq!(client.open("plain.py", "print('.version')\n"), [] as [Value; 0]);
}
