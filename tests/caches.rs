//! The kernel caches of Python libraries.

mod common;

use std::fs;

use common::{folder_with, json, list, repo, run};
use serde_json::json;

const DENSE: &str = "triton/VP72IET5GYOGW3GXQBINR7HKIPZIVNXL4EM7ETD7VIUWE4MZ5WRQ/dense_product";

#[test]
fn each_kernel_is_there_once_with_the_compilers_figures() {
    let report = json(&repo("corpus/caches"), &["report", "--isolated"]);
    let truth = fs::read_to_string(repo("corpus/caches/truth.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = truth.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert_eq!((list(&report, "kernels").len(), &report["unchecked"]), (rows.len(), &json!([])));
    for row in rows {
        let is_it = |kernel: &&serde_json::Value| kernel["name"].as_str().unwrap().contains(row[1]);
        let kernel = list(&report, "kernels").iter().find(is_it).unwrap();
        assert_eq!(kernel["registers"]["min"].to_string(), row[2]);
        if row[0] == "triton" {
            assert_eq!(kernel["launch"]["dynamic_shared_bytes"].to_string(), row[3]);
            assert_eq!(kernel["launch"]["threads"].to_string(), row[4]);
        }
    }
}

#[test]
fn the_recorded_launch_is_checked() {
    let errors = |flags: &[&str]| -> Vec<String> {
        let report = json(&repo("corpus/caches"), &[&["--isolated"], flags].concat());
        let errors = list(&report, "diagnostics").iter().filter(|it| it["severity"] == "error");
        errors.map(|found| format!("{} {}", found["rule"], found["message"])).collect()
    };
    let [error] = &errors(&["--device", "A10"])[..] else { panic!() };
    assert!(error.contains("shared-memory-limit"), "{error}");
    assert!(error.contains("dense_product[num_warps=8, num_stages=5]"), "{error}");
    // The library compiles again for another GPU, so no architecture is missing.
    assert_eq!(errors(&["--device", "B200", "--kernel", "leaky_scale"]), [""; 0]);
}

#[test]
fn tuned_configurations_are_told_apart() {
    let read = |extension| fs::read(repo(&format!("corpus/caches/{DENSE}.{extension}"))).unwrap();
    let metadata = |shared, stages| {
        let text = String::from_utf8(read("json")).unwrap().replace("131072", shared);
        text.replace("\"num_stages\": 5", &format!("\"num_stages\": {stages}")).into_bytes()
    };
    let folder = folder_with::<&str>(&[]);
    for (key, shared, stages) in
        [("A", "1024", 2), ("B", "2048", 3), ("C", "4096", 3), ("D", "1024", 2)]
    {
        fs::create_dir(folder.path().join(key)).unwrap();
        fs::write(folder.path().join(key).join("dense_product.cubin"), read("cubin")).unwrap();
        fs::write(folder.path().join(key).join("dense_product.json"), metadata(shared, stages))
            .unwrap();
    }
    let report = json(folder.path(), &["report"]);
    let options: Vec<_> =
        list(&report, "kernels").iter().map(|it| &it["launch"]["options"]).collect();
    let expected = ["2", "3, #B", "3, #C"].map(|rest| format!("num_warps=8, num_stages={rest}"));
    assert_eq!(json!(options), json!(expected));
    assert!(
        run(folder.path(), &["report"]).stdout.contains("dense_product[num_warps=8, num_stages=2]")
    );
}

#[test]
fn warp_records_each_kernels_shared_memory() {
    let folder = folder_with(&[
        ("wp_m_1.sm80.cubin", fs::read(repo("corpus/story/adopted.cubin")).unwrap()),
        ("wp_m_1.meta", br#"{"_Z6smoothPfi_smem_bytes": 200000}"#.to_vec()),
        ("wp_m_1.cu", b"#include \"builtin.h\"\n__global__ void generated() {}".to_vec()),
    ]);
    let report = json(folder.path(), &["--allow", "all", "--deny", "shared-memory-limit"]);
    assert_eq!(
        (&report["summary"]["errors"], &report["summary"]["kernels"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(report["unchecked"], json!([]));
}

#[test]
fn a_numba_cache_for_the_cpu_is_passed_over() {
    let folder = folder_with(&[
        ("f.nbc", b"\x80\x05X\xff\xff\xff\xffcos\nsystem\n.".to_vec()),
        ("k.cubin", fs::read(repo("corpus/story/adopted.cubin")).unwrap()),
    ]);
    let report = json(folder.path(), &[]);
    assert_eq!((&report["summary"]["files"], &report["unchecked"]), (&json!(1), &json!([])));
}
