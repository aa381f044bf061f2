//! The analyses of device code, on compiler output and on shapes that punish naive algorithms.

mod common;

use std::collections::BTreeSet;

use common::{folder_with, json, list, repo, run};
use serde_json::Value;

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n\
                      .extern .func (.param .b64 block) malloc(.param .b64 bytes);\n";

/// The ending of a probe kernel's name, and the rule that must fire on it.
const ENDINGS: [(&str, &str); 6] = [
    ("_escapes", "device-heap-escape"),
    ("_unchecked", "device-malloc-unchecked"),
    ("_divergent", "divergent-barrier"),
    ("_promoted", "accidental-fp64"),
    ("_indexed", "local-array"),
    ("_recursive", "recursion-stack"),
];

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}

fn kernels_of(body: &str) -> Value {
    json(folder_with(&[("k.ptx", format!("{HEADER}{body}"))]).path(), &["report", "--isolated"])
}

#[test]
fn probe_kernels_get_the_findings_that_their_names_say() {
    let folder = repo("corpus/kernels/probes");
    for file in ["heap.ptx", "heap.debug.ptx", "flow.ptx", "flow.debug.ptx"] {
        let (kernels, check) = (
            json(&folder, &["report", "--isolated", file]),
            // The probes are not written to be launched, and so do not keep their blocks apart.
            json(&folder, &["check", "--isolated", "--allow", "global-race", file]),
        );
        let applies = |rule: &str| rule != "local-array" || !file.contains("debug");
        let expected: BTreeSet<(&str, &str)> =
            (list(&kernels, "kernels").iter().map(|kernel| text(kernel, "name")))
                .filter_map(|name| {
                    ENDINGS
                        .iter()
                        .find(|(ending, rule)| name.ends_with(ending) && applies(rule))
                        .map(|(_, rule)| (name, *rule))
                })
                .collect();
        let warnings = list(&check, "diagnostics").iter().filter(|d| d["severity"] != "note");
        let found: BTreeSet<_> = warnings
            .flat_map(|d| {
                let instances =
                    d["instances"].as_array().into_iter().flatten().filter_map(Value::as_str);
                instances.chain([text(d, "kernel")]).map(|kernel| (kernel, text(d, "rule")))
            })
            .collect();
        assert!(!expected.is_empty());
        assert_eq!(found, expected, "{file}");
    }
}

#[test]
fn the_readme_example_warns_at_source_lines_and_passes() {
    let ran = run(&repo(""), &["corpus/kernels/ptx", "--format", "concise"]);
    assert_eq!(ran.status, 0);
    assert!(
        ran.stdout
            .replace('\\', "/")
            .contains("corpus/kernels/src/simulation.cu:17:5: warning[accidental-fp64]"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_long_call_chain_is_followed_to_its_end() {
    const DEPTH: usize = 5000;
    let mut body = ".func f0() { .param .b64 n, p; call (p), malloc, (n); ret; }\n".to_owned();
    body.extend((1..DEPTH).map(|i| format!(".func f{i}() {{ call f{}; ret; }}\n", i - 1)));
    body.extend((0..100).map(|i| format!(".entry k{i}() {{ call f{}; ret; }}\n", DEPTH - 1)));
    let report = kernels_of(&body);
    let kernels = list(&report, "kernels");
    assert_eq!(kernels.len(), 100);
    assert!(
        kernels.iter().all(|kernel| kernel["uses_malloc"] == true && kernel["recursive"] == false)
    );
}

#[test]
fn stacked_diamonds_are_not_walked_path_by_path() {
    let mut body = ".func t0() { ret; }\n".to_owned();
    body.extend((0..60).map(|i| {
        format!(".func l{i}() {{ call t{i}; }} .func r{i}() {{ call t{i}; }} .func t{}() {{ call l{i}; call r{i}; }}\n", i + 1)
    }));
    let report = kernels_of(&(body + ".entry k() { call t60; ret; }"));
    assert_eq!(report["kernels"][0]["uses_malloc"], false);
}

#[test]
fn calls_through_pointers_and_out_of_view_are_told() {
    let report = kernels_of(
        ".extern .func elsewhere();\n.func again(.param .b64 f);\n.global .u64 table[1] = {again};\n\
         .func again(.param .b64 f) { .reg .b64 %f; .param .b64 a; p: .callprototype _ (.param .b64 _); call %f, (a), p; }\n\
         .entry cycle() { .param .b64 a; call again, (a); }\n\
         .entry other_signature() { .reg .b64 %f; p: .callprototype _ (); call %f, (), p; call elsewhere; }",
    );
    assert_eq!(report["kernels"][0]["recursive"], true);
    assert_eq!(report["kernels"][1]["recursive"], false);
    assert_eq!(report["kernels"][1]["unseen_callees"], serde_json::json!(["elsewhere"]));
    assert!(text(&report["unchecked"][0], "reason").contains("`elsewhere`"));
}

#[test]
fn a_register_range_is_never_expanded() {
    let report = kernels_of(
        ".entry k() { .reg .b32 %r<2000000000>; mov.u32 %r1999999999, 1; st.u32 [0], %r1999999999; }",
    );
    assert_eq!(report["kernels"][0]["ptx_instructions"], 2);
}

#[test]
fn output_is_the_same_for_any_thread_count() {
    let output = |threads| {
        run(
            &repo("corpus"),
            &["--isolated", "--format", "json", "--threads", threads, "kernels", "dialects"],
        )
        .stdout
    };
    let alone = output("1");
    assert!(alone.contains("device-heap-escape"));
    assert_eq!(alone, output("5"));
}
