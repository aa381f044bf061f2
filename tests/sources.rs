//! How source files are read: includes, joins to compiled code, and input that is broken or huge.

mod common;

use common::{folder_with, json, list};
use serde_json::Value;

fn check(files: &[(&str, &str)], flags: &[&str]) -> Value {
    json(folder_with(files).path(), &[&["check", "--isolated"], flags].concat())
}

fn found(report: &Value) -> Vec<String> {
    let findings = list(report, "diagnostics").iter().filter(|d| d["severity"] != "note");
    findings
        .map(|d| format!("{} {}:{}", d["rule"], d["file"], d["line"]).replace('"', ""))
        .collect()
}

fn reasons(report: &Value) -> String {
    list(report, "unchecked").iter().map(|entry| entry["reason"].to_string()).collect()
}

#[test]
fn include_folders_and_defines_decide_the_sizes() {
    let files = [
        ("config/sizes.h", "#define THREADS (SIDE * SIDE)\r\n"),
        (
            "a.cu",
            "#include <sizes.h>\n__global__ void k() {}\nint main() { k<<<1, dim3(THREADS / 2, 2)>>>(); }\n",
        ),
    ];
    assert_eq!(
        found(&check(&files, &["-I", "config", "-D", "SIDE=40"])),
        ["block-thread-limit a.cu:3"]
    );
    assert_eq!(found(&check(&files, &["-I", "config", "-D", "SIDE=32"])), [""; 0]);
}

#[test]
fn a_header_is_reported_once_however_often_it_is_included() {
    let header = "__global__ void k() {}\ninline void go() { k<<<0, 1>>>(); }\n";
    let user = "#include \"k.cuh\"\n#include \"gone.h\"\nint main() { go(); }\n";
    let folder = folder_with(&[("k.cuh", header), ("a.cu", user), ("b.cu", user)]);
    let report = json(folder.path(), &["check", "--isolated"]);
    assert_eq!(found(&report), ["zero-launch-dim k.cuh:2"]);
    assert!(reasons(&report).contains("`gone.h` was not found"));
    assert_eq!(list(&json(folder.path(), &["report", "--isolated"]), "kernels").len(), 1);
}

#[test]
fn a_launch_is_joined_to_the_ptx_of_its_kernel() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry _Z1kILi4EEvv() .maxntid 64, 1, 1 { ret; }\n";
    let source = "template <int N> __global__ void k() {}\nint main() {\nk<4>\n<<<1, 128>>>();\nk<8><<<1, 128>>>(); }\n";
    let folder = folder_with(&[("k.ptx", ptx), ("k.cu", source)]);
    assert_eq!(
        found(&json(folder.path(), &["check", "--isolated"])),
        ["launch-bounds-exceeded k.cu:3"]
    );
    assert_eq!(list(&json(folder.path(), &["report", "--isolated"]), "kernels").len(), 2);
}

#[test]
fn code_without_end_is_given_up_on_and_the_rest_is_checked() {
    let deep = format!("void f() {{ cudaFree({}0{}); }}", "(".repeat(3000), ")".repeat(3000));
    let endless = "template <int N> struct A { A<N + 1> a; };\nstruct B : B { B() { B b; } };\n\
                   void f(int n) { A<0> a; B b; cudaFree(0); f(n + 1); }";
    for text in [deep.as_str(), endless] {
        let text = format!("int main() {{ int a[1]; cudaFree(a); }}\n{text}\n");
        assert_eq!(found(&check(&[("a.cu", &text)], &[])), ["invalid-free a.cu:1"]);
    }
    assert!(reasons(&check(&[("a.cu", &deep)], &[])).contains("`f` could not be parsed at line 1"));
}

#[test]
fn a_macro_limit_is_named_and_spares_the_other_files() {
    let nested = |name: &str| format!("{}x{}", format!("{name}(").repeat(40), ")".repeat(40));
    let quoting = format!("#define S(a) #a\n#define D(a) S(a)\nauto s = {};", nested("D"));

    let ptx = format!(".version 8.0\n#define T(a) a a\n.entry k() {{ {} }}", nested("T"));
    for (name, text, limit) in
        [("b.cu", quoting, "make over 16 MiB"), ("b.ptx", ptx, "over 16,000,000 tokens")]
    {
        let files = [("a.cu", "int main() { int a[1]; cudaFree(a); }"), (name, &text)];
        let report = check(&files, &["--allow", "unchecked"]);
        assert_eq!(found(&report), ["invalid-free a.cu:1"]);
        assert!(reasons(&report).contains(limit), "{}", reasons(&report));
    }
}

#[test]
fn typeid_toolkit_headers_and_old_line_ends_are_read() {
    let text = "#include \"cusolverDn.h\"\r#define N 0\r__global__ void k() {}\r\
                template <class T> void f() { if (typeid(T) == typeid(double)) k<<<N, 1>>>(); }\r";
    let report = check(&[("a.ipp", text)], &[]);
    assert_eq!(
        (found(&report), reasons(&report)),
        (vec!["zero-launch-dim a.ipp:4".into()], "".into())
    );
}

#[test]
fn the_slowest_input_that_fuzzing_found_ends() {
    let ran = common::run(&common::repo("tests/fuzz/finds"), &["--isolated", "slow_source.cu"]);
    assert!(ran.stdout.contains("error[misaligned-access]"), "{}", ran.stdout);
}

#[test]
fn a_name_is_looked_up_in_all_of_its_namespaces() {
    let main =
        "__global__ void k() {}\nint main() { k<<<1, dim3(scan::detail::block() / 4, 4)>>>(); }\n";
    let declared = "namespace scan { namespace detail { int block(); } }\n";
    let body = "block() { cudaDeviceSynchronize(); return 4096; }";
    let wrong = ["block-thread-limit scan.cu:3"];
    for (other, expected) in [
        (format!("namespace disk {{ namespace detail {{ int {body} }} }}"), &[][..]),
        (format!("{declared}namespace detail {{ int {body} }}"), &[]),
        (
            format!(
                "{declared}namespace disk::detail {{ int block(); }}\nint disk::detail::{body}"
            ),
            &[],
        ),
        (format!("namespace scan::detail {{ int {body} }}"), &wrong),
        (format!("{declared}using namespace scan;\nint detail::{body}"), &wrong),
    ] {
        let files = [("scan.cu", &*format!("{declared}{main}")), ("other.cu", &other)];
        assert_eq!(found(&check(&files, &[])), expected, "{other}");
    }
    let both = format!(
        "namespace disk::detail {{ int {body} }}\nnamespace scan::detail {{ int block() {{ return 64; }} }}\n{main}"
    );
    assert_eq!(found(&check(&[("a.cu", &both)], &[])), [""; 0]);
}

#[test]
fn a_launch_makes_a_file_cuda_whatever_its_extension() {
    for (name, launch) in [("go.cpp", "k<<<0, 1>>>()"), ("go.txx", "k << <0, 1 >> > ()")] {
        let text = format!("#include \"k.h\"\nvoid go() {{ {launch}; }}\n");
        let report = check(&[("k.h", "__global__ void k() {}"), (name, &text)], &[]);
        assert_eq!(found(&report), [format!("zero-launch-dim {name}:2")]);
    }
    let stream = "template <> S& operator<<<V<P<int>>>(S& s, V<P<int>> v);";
    assert_eq!(check(&[("a.cu", "int a;"), ("b.cpp", stream)], &[])["summary"]["files"], 1);
}

#[test]
fn a_kernel_that_the_architecture_does_not_see_is_listed() {
    let kernel = "__global__ void k() {}\n#endif\n";
    for (guard, is_listed) in [
        ("#if __CUDA_ARCH__ >= 900", false),
        ("#if __CUDA_ARCH__ >= 1000", true),
        ("#ifdef __CUDA_ARCH_FEAT_SM100_ALL", true),
        ("#ifndef __CUDA_ARCH__\n#else", false),
        ("#if 0\n#elif __CUDA_ARCH__ == 750", true),
        ("#define IS_NEW (__CUDA_ARCH__ > 900)\n#if IS_NEW", true),
        ("#if __CUDA_ARCH__ > 900\n#define IS_NEW\n#endif\n#ifdef IS_NEW", true),
        ("#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900", false),
        ("#if 0", false),
    ] {
        let reasons = reasons(&check(&[("a.cu", &format!("{guard}\n{kernel}"))], &[]));
        assert_eq!(reasons.contains("a condition hides 1 kernel"), is_listed, "{guard}: {reasons}");
    }
}

#[test]
fn files_that_share_their_instances_keep_their_own_findings() {
    let header = "template <int N> __global__ void k() {}\ntemplate <int N> void go() { k<N><<<1, N>>>(); }\n\
                  template <int N> void entry();\ntemplate <int N> int threads() { return 32; }\n\
                  template <int N> void ask() { k<N><<<threads<N>(), 1>>>(); }\n";
    let file = |rest| format!("#include \"go.cuh\"\n{rest}\n");
    let files = [
        ("go.cuh", header.to_owned()),
        ("a.cu", file("template void go<64>();")),
        ("b.cu", file("template <> void entry<1>() { go<2048>(); }")),
        // The header calls what this one specialises, so it shares nothing.
        ("c.cu", file("template <> int threads<7>() { return 0; }\ntemplate void ask<7>();")),
    ];
    let mut found = found(&json(folder_with(&files).path(), &["check", "--isolated"]));
    found.sort();
    assert_eq!(found, ["block-thread-limit go.cuh:2", "zero-launch-dim go.cuh:5"]);
}

#[test]
fn a_function_that_was_cut_short_as_a_callee_is_run_as_a_start() {
    let work = "if (flag(N)) cudaDeviceSynchronize(); step<N - 1>(); step<N - 1>();";
    let text = format!(
        "bool flag(int);\n__global__ void k() {{}}\ntemplate <int N> void step() {{ {work} }}\n\
         template <> void step<0>() {{}}\nvoid late() {{ step<30>(); k<<<0, 1>>>(); }}\nint main() {{ late(); }}\n"
    );
    let report = check(&[("a.cu", &text)], &[]);
    assert_eq!(found(&report), ["zero-launch-dim a.cu:5"]);
    assert!(reasons(&report).contains("more steps"));
}

#[test]
fn many_launches_off_the_current_stream_in_one_file_are_one_finding() {
    let careful = "void careful(torch::Tensor x) { k<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>()); }";
    let count = |launches: usize| {
        let careless = "k<<<1, 32>>>(x.data_ptr<float>());\n".repeat(launches);
        let text = format!(
            "#include <torch/extension.h>\n__global__ void k(float *x) {{}}\n{careful}\nvoid go(torch::Tensor x) {{\n{careless}}}"
        );
        found(&check(&[("a.cu", &text)], &[]))
            .iter()
            .filter(|it| it.starts_with("stream-mismatch"))
            .count()
    };
    assert_eq!([count(3), count(9)], [3, 1]);
}
