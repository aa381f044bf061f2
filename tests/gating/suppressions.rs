use crate::common::folder_with;
use crate::*;

const COMMENT: &str = "// ptxlint: allow(local-memory-limit)";

fn unused(folder: impl AsRef<Path>, line: &str) -> Vec<String> {
    findings(folder, line, "unused-suppression", &["file", "line"])
}

#[test]
fn a_comment_on_a_kernel_covers_that_kernel_alone() {
    let [a, b] = ["a", "b"].map(|name| kernel(name, "local", TOO_DEEP));
    let text = module(&[format!("{COMMENT} for now\n{a}"), b]);
    for text in [text.replace('\n', "\r\n"), text] {
        let folder = folder_with(&[("k.ptx", text)]);
        assert_eq!(findings(&folder, "", "local-memory-limit", &["kernel"]), ["b"]);
        assert_eq!(unused(&folder, ""), [""; 0]);
    }
}

#[test]
fn a_comment_in_source_covers_what_was_compiled_from_it() {
    let located =
        faulty().replace("    ld.param", "    .loc 1 2 0\n    ld.param") + ".file 1 \"src/k.cu\"\n";
    let source = format!("{COMMENT}\n__global__ void k(int* at) {{}}\n");
    let folder = folder_with(&[
        ("lines/k.ptx", &located),
        ("plain/k.ptx", &faulty()),
        ("src/k.cu", &source),
    ]);
    for (line, status) in
        [("lines", 0), ("lines ./src", 0), ("plain src", 0), ("plain", 1), ("src", 0)]
    {
        assert_eq!(run(&folder, line).status, status, "{line}");
        assert_eq!(unused(&folder, line), [""; 0], "{line}");
    }
    write(&folder, "plain/k.ptx", clean());
    assert_eq!(unused(&folder, "plain src"), ["src/k.cu 1"]);
}

#[test]
fn a_comment_counts_in_an_included_header() {
    let header =
        "__global__ void k() {}\ninline void go(int z) {\n    k<<<1, dim3(1, 1, z)>>>();\n}\n";
    let main = "#include \"inc/go.cuh\"\nint main() { go(100); }\n";
    let folder = folder_with(&[("inc/go.cuh", header), ("main.cu", main)]);
    assert_eq!(run(&folder, "main.cu").status, 1);
    write(
        &folder,
        "inc/go.cuh",
        header.replace(">>>();", ">>>(); // ptxlint: allow(block-dim-limit)"),
    );
    for line in ["main.cu", ".", "inc/go.cuh"] {
        assert_eq!(run(&folder, &format!("{line} --deny warnings")).status, 0, "{line}");
    }
}

#[test]
fn a_comment_is_unused_only_if_its_rule_could_have_fired() {
    let folder = folder_with(&[("k.ptx", clean())]);
    for (rule, quiet, able) in [
        ("local-memory-limit", "--allow local-memory-limit", ""),
        ("local-memory-limit", "--kernel k", ""),
        ("block-dim-limit", "", "--block 32"),
        ("local-memory-reservation", "", "--device A30"),
        ("no-such-rule", "--allow unused-suppression", ""),
    ] {
        write(
            &folder,
            "k.ptx",
            module(&[format!("// ptxlint: allow({rule})\n"), kernel("k", "shared", 64)]),
        );
        assert_eq!(unused(&folder, quiet), [""; 0], "{rule}");
        assert_eq!(unused(&folder, able), ["k.ptx 4"], "{rule}");
    }
    write(&folder, "k.ptx", clean() + "// ptxlint: allow(local-array, unused-suppression)");
    assert_eq!(unused(&folder, ""), [""; 0]);
}

#[test]
fn a_section_is_unused_only_if_all_its_kernels_were_in_view() {
    let config = "[[kernel]]\nname = 'k*'\nallow = ['local-memory-limit']\n";
    let folder =
        folder_with(&[("ptxlint.toml", config), ("a/k.ptx", &faulty()), ("b/k.ptx", &clean())]);
    assert_eq!(run(&folder, "").status, 0);
    assert_eq!([unused(&folder, ""), unused(&folder, "b")], [[""; 0]; 2]);
    write(&folder, "a/k.ptx", clean());
    assert_eq!(unused(&folder, ""), ["ptxlint.toml 3"]);
    write(&folder, "ptxlint.toml", config.replace("k*", "renamed"));
    assert_eq!(unused(&folder, ""), ["ptxlint.toml 2"]);
}
