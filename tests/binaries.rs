//! Reads the cubins, containers and listings of `corpus/binaries`.

mod common;

use std::path::PathBuf;

use common::{folder_with, json, list, zipped};
use serde_json::{Value, json};

const FIGURES: [&str; 6] = [
    "registers",
    "stack_bytes",
    "spill_store_bytes",
    "spill_load_bytes",
    "shared_bytes",
    "sass_instructions",
];

fn corpus() -> PathBuf {
    common::repo("corpus/binaries")
}

fn bytes(file: &str) -> Vec<u8> {
    std::fs::read(corpus().join(file)).unwrap()
}

fn kernels(file: &str) -> Vec<Value> {
    list(&json(&corpus(), &["report", "--isolated", file]), "kernels").to_vec()
}

fn named<'a>(kernels: &'a [Value], name: &str) -> &'a Value {
    kernels.iter().find(|kernel| kernel["name"] == name).unwrap_or_else(|| panic!("no {name}"))
}

fn bounds(figure: &Value) -> (u64, Option<u64>) {
    (figure["min"].as_u64().unwrap(), figure["max"].as_u64())
}

/// `image arch input` of each kernel, without repeats.
fn images(kernels: &[Value]) -> Vec<String> {
    let describe =
        |k: &Value| format!("{} {} {}", k["image"], k["arch"], k["input"]).replace('"', "");
    let mut images: Vec<String> = kernels.iter().map(describe).collect();
    images.dedup();
    images
}

fn findings(rule: &str, args: &[&str]) -> Vec<Value> {
    let report = json(&corpus(), &[&["check", "--isolated"], args].concat());
    list(&report, "diagnostics").iter().filter(|found| found["rule"] == rule).cloned().collect()
}

/// The number before `unit` in a part of a ptxas log; 0 if it is not mentioned.
fn logged(log: &str, unit: &str) -> u64 {
    log.split_once(unit)
        .map_or(0, |(before, _)| before.split_whitespace().last().unwrap().parse().unwrap())
}

#[test]
fn cubins_give_the_figures_that_ptxas_printed() {
    for arch in ["sm_60", "sm_80", "sm_90", "sm_120"] {
        let kernels = kernels(&format!("features.{arch}.cubin"));
        let log = String::from_utf8(bytes(&format!("features.{arch}.txt"))).unwrap();
        let entries: Vec<&str> = log.split("Compiling entry function '").skip(1).collect();
        assert_eq!((kernels.len(), entries.len()), (7, 7));
        for entry in entries {
            let kernel = named(&kernels, entry.split('\'').next().unwrap());
            assert_eq!((&kernel["arch"], &kernel["input"]), (&json!(arch), &json!("cubin")));
            let units = [
                "registers",
                "bytes stack frame",
                "bytes spill stores",
                "bytes spill loads",
                "bytes smem",
            ];
            for (figure, unit) in FIGURES.into_iter().zip(units) {
                let value = logged(entry, unit);
                let is_open = figure == "stack_bytes" && kernel["name"] == "recurses";
                let expected = (value, (!is_open).then_some(value));
                assert_eq!(bounds(&kernel[figure]), expected, "{figure} of {kernel}");
            }
            assert_eq!(kernel["recursive"], kernel["name"] == "recurses", "{kernel}");
            assert_eq!(kernel["uses_malloc"], kernel["name"] == "allocates", "{kernel}");
        }
    }
}

#[test]
fn a_relocatable_cubin_shows_the_stack_that_it_does_not_record() {
    let kernels = kernels("relocatable.cubin");
    assert_eq!(kernels.len(), 7);
    assert_eq!(bounds(&named(&kernels, "indexes")["stack_bytes"]), (256, Some(256)));
    assert_eq!(bounds(&named(&kernels, "tiled")["shared_bytes"]), (4000, Some(4000)));
    let recurses = named(&kernels, "recurses");
    assert_eq!(recurses["recursive"], true);
    assert_eq!(bounds(&recurses["registers"]), (24, Some(255)));
}

#[test]
fn alloca_leaves_the_stack_unbounded() {
    let kernels = kernels("dynamic.cubin");
    assert_eq!(named(&kernels, "grows")["arch"], "sm_90a");
    assert_eq!(bounds(&named(&kernels, "grows")["stack_bytes"]), (0, None));
    assert_eq!(bounds(&named(&kernels, "points")["stack_bytes"]), (8, Some(8)));
}

#[test]
fn launch_bounds_and_clusters_are_held_against_a_launch() {
    for file in ["features.sm_90.cubin", "nvdisasm.sass"] {
        let report = json(&corpus(), &["--isolated", file, "--block", "256", "--grid", "3"]);
        let errors = list(&report, "diagnostics").iter().filter(|d| d["severity"] == "error");
        let mut kernels: Vec<&str> = errors.map(|d| d["kernel"].as_str().unwrap()).collect();
        kernels.sort_unstable();
        assert_eq!(kernels, ["paired", "tiled"], "{file}");
    }
}

#[test]
fn a_spill_is_shown_in_its_loop_in_the_source() {
    for file in ["features.sm_90.cubin", "nvdisasm.sass"] {
        let ran = common::run(&corpus(), &["--isolated", file, "--kernel", "spills"]);
        assert!(ran.stdout.contains("step < steps"), "{}", ran.stdout);
    }
}

#[test]
fn graphs_from_listings_and_cubins_agree() {
    let graph = |file: &str| {
        let ran = common::run(&corpus(), &["report", "--isolated", "--format", "dot", file]);
        let edges = ran.stdout.lines().filter(|line| line.contains("->"));
        edges.map(str::to_owned).collect::<Vec<_>>()
    };
    assert!(graph("features.sm_90.cubin").len() > 10);
    assert_eq!(graph("nvdisasm.sass"), graph("features.sm_90.cubin"));
    assert_eq!(graph("cuobjdump.sass"), graph("features.sm_80.cubin"));
}

#[test]
fn a_listing_is_exact_where_it_shows_a_figure_and_never_wrong() {
    for (listing, cubin, shown) in [
        ("nvdisasm.sass", "features.sm_90.cubin", &FIGURES[..]),
        ("cuobjdump.sass", "features.sm_80.cubin", &["sass_instructions"]),
        ("usage.sass", "features.sm_90.cubin", &["registers"]),
    ] {
        let (listed, compiled) = (kernels(listing), kernels(cubin));
        assert_eq!(listed.len(), compiled.len(), "{listing}");
        for truth in &compiled {
            let kernel = named(&listed, truth["name"].as_str().unwrap());
            assert_eq!(kernel["input"], "sass");
            for figure in FIGURES {
                let ((least, most), value) = (bounds(&kernel[figure]), bounds(&truth[figure]).0);
                let is_open = truth[figure]["max"].is_null();
                assert!(
                    is_open || (least..=most.unwrap_or(u64::MAX)).contains(&value),
                    "{figure} of {kernel}"
                );
                if shown.contains(&figure) {
                    assert_eq!((least, most), bounds(&truth[figure]), "{figure} of {kernel}");
                }
            }
            assert!(
                listing == "usage.sass" || kernel["recursive"] == truth["recursive"],
                "{kernel}"
            );
        }
    }
}

#[test]
fn a_listing_is_read_however_it_was_saved() {
    let text = String::from_utf8(bytes("nvdisasm.sass")).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = folder_with(&[("nvdisasm.sass", wide)]);
    assert_eq!(list(&json(folder.path(), &["report"]), "kernels"), kernels("nvdisasm.sass"));
}

#[test]
fn every_container_gives_its_images() {
    let fatbin = ["1 sm_80 cubin", "2 sm_86 cubin", "3 sm_90 cubin", "4 sm_90 ptx"];
    for file in ["zstd.fatbin", "data.o", "scale.obj", "scale.dll"] {
        assert_eq!(images(&kernels(file)), fatbin, "{file}");
    }
    assert_eq!(images(&kernels("fatbin.sass")), fatbin.map(|image| image.replace("cubin", "sass")));
    assert_eq!(
        images(&kernels("lz4.fatbin")),
        ["1 sm_90a cubin", "2 sm_90a ptx", "3 sm_100f cubin"]
    );
    assert_eq!(images(&kernels("group.fatbin")), ["1 sm_90 cubin", "2 sm_120 cubin"]);
    let members = ["ampere.o/1 sm_80 cubin", "both.o/1 sm_80 cubin", "both.o/2 sm_90 cubin"];
    assert_eq!(images(&kernels("scale.a")), members);
}

#[test]
fn a_bare_cubin_is_found_among_data() {
    assert_eq!(images(&kernels("cubin_data.o")), ["1 sm_90a cubin"]);
}

#[test]
fn a_wheel_gives_the_images_of_its_members() {
    let ptx = b".version 8.0\n.target sm_75\n.entry idle() { ret; }\n".to_vec();
    let members =
        [("p/lib.a", bytes("scale.a")), ("p/k.ptx", ptx), ("p/__init__.py", b"pass".to_vec())];
    let once = zipped(&[("p.whl", zipped(&members))]);
    let twice = zipped(&[("q.whl", once.clone())]);
    let folder = folder_with(&[("p.whl", zipped(&members)), ("1.zip", once), ("2.zip", twice)]);
    let report = |name| json(folder.path(), &["report", name]);
    assert_eq!(images(list(&report("1.zip"), "kernels"))[3], "p.whl/p/k.ptx sm_75 ptx");
    assert_eq!(images(list(&report("2.zip"), "kernels"))[3], "q.whl/p.whl/p/k.ptx sm_75 ptx");
    let found = images(list(&report("p.whl"), "kernels"));
    assert_eq!(found[2..], ["p/lib.a/both.o/2 sm_90 cubin", "p/k.ptx sm_75 ptx"]);
}

#[test]
fn embedded_ptx_takes_the_figures_of_its_cubin() {
    let kernels = kernels("escape.elf");
    let [.., cubin, ptx] = &kernels[..] else { panic!("{kernels:?}") };
    assert_eq!((&cubin["input"], &ptx["input"]), (&json!("cubin"), &json!("ptx")));
    assert!(FIGURES.iter().all(|&figure| ptx[figure] == cubin[figure]), "{ptx}");
}

#[test]
fn evidence_from_ptx_is_reported_once_whichever_image_runs() {
    for (args, archs) in [
        (&["escape.elf"][..], json!(["sm_80", "sm_90"])),
        (&["escape.elf", "--device", "A100"], json!(["sm_80"])),
        (&["escape.elf", "--device", "RTX 5090"], json!(["sm_120"])),
        (&["linked.elf"], json!(["sm_80"])),
        (&["linked.elf", "--device", "RTX 4090"], json!(["sm_89"])),
        (&["unlinked.elf", "--device", "H100"], json!(["sm_90"])),
        (&["unlinked.elf"], json!(["sm_80"])),
    ] {
        let [found] = &findings("device-heap-escape", args)[..] else { panic!("{args:?}") };
        assert_eq!((&found["archs"], &found["line"]), (&archs, &Value::Null), "{args:?}");
    }
}

#[test]
fn lto_ir_is_listed_as_not_checked() {
    let report = json(&corpus(), &["--isolated", "lto.fatbin", "--device", "H100"]);
    let [entry] = list(&report, "unchecked") else { panic!("{report}") };
    assert_eq!(entry["reason"], "LTO-IR cannot be read");
    assert_eq!(list(&report, "diagnostics"), [] as [Value; 0]);
}

#[test]
fn the_driver_takes_the_newest_cubin_and_else_ptx() {
    for (file, gpu, says, picked) in [
        ("zstd.fatbin", "80", "loads 1 cubin for sm_80", "1 sm_80 cubin"),
        ("zstd.fatbin", "89", "loads 1 cubin for sm_86", "2 sm_86 cubin"),
        ("zstd.fatbin", "90", "loads 1 cubin for sm_90", "3 sm_90 cubin"),
        ("zstd.fatbin", "120", "PTX for compute_90 at start-up", "4 sm_120 ptx"),
        ("linked.elf", "86", "loads 1 cubin for sm_80", "1 sm_80 cubin"),
        ("linked.elf", "90", "PTX for compute_80 at start-up", "2 sm_90 ptx"),
        ("lz4.fatbin", "90", "loads 1 cubin for sm_90a", "1 sm_90a cubin"),
        ("lz4.fatbin", "103", "loads 1 cubin for sm_100f", "3 sm_100f cubin"),
    ] {
        let [note] = &findings("image-choice", &[file, "--arch", gpu])[..] else { panic!("{gpu}") };
        assert!(note["message"].as_str().unwrap().contains(says), "{note}");
        let report = json(&corpus(), &["report", "--isolated", file, "--arch", gpu]);
        assert_eq!(images(list(&report, "kernels")), [picked]);
    }
}

#[test]
fn code_that_cannot_run_is_named_once_with_its_fix() {
    const NONE: &str = "";
    for (args, rule, says) in [
        ("zstd.fatbin --arch 75", "arch-mismatch", "-gencode arch=compute_75,code=sm_75"),
        (
            "lz4.fatbin --arch 120",
            "arch-mismatch",
            "cubins for sm_90a and sm_100f, and PTX for compute_90a",
        ),
        ("features.sm_80.cubin --arch 90", "arch-mismatch", "CUDA_ERROR_NO_BINARY_FOR_GPU"),
        ("scale.a --arch 90", "arch-mismatch", "ampere.o/1"),
        ("scale.a --arch 100", "arch-mismatch", "and no PTX"),
        ("linked.elf --arch 90", "arch-mismatch", NONE),
        ("linked.elf --arch 75", "arch-mismatch", "cubins for sm_80"),
        ("linked.elf --arch 90 --driver 570", "ptx-version", "only PTX 9.0"),
        ("linked.elf --arch 86 --driver 570", "ptx-version", NONE),
        ("partly_linkable.elf --arch 90", "arch-mismatch", NONE),
        ("loses_kernels.elf --arch 90", "arch-mismatch", "Launches of `scale"),
        ("loses_kernels.elf --arch 86", "arch-mismatch", NONE),
        ("unlinked.elf --arch 90", "arch-mismatch", NONE),
        ("unlinked.elf --arch 75", "arch-mismatch", "PTX for compute_80"),
        ("escape.elf --device Thor", "arch-mismatch", "built for x86-64"),
        ("escape.elf --device GB10", "arch-mismatch", "built for x86-64"),
        ("scale.dll --arch 87", "arch-mismatch", "built for x86-64"),
        ("escape.elf --driver 535", "driver-version", "built with CUDA 13"),
        ("escape.elf --device A100 --driver 12.9.1", "driver-version", "driver 580 or later"),
        ("escape.elf --device A100 --driver 13.9", "driver-version", NONE),
        ("features.sm_80.cubin --driver 470", "driver-version", "driver 525 or later"),
        ("features.sm_80.cubin --driver 525", "driver-version", NONE),
        ("cuda12_zstd.fatbin --device A100 --driver 535", "driver-version", "zstd"),
        ("cuda12_zstd.fatbin --device A100 --driver 550", "driver-version", NONE),
        ("zstd.fatbin scale.a --device V100 --driver 590", "driver-version", "no longer"),
        ("zstd.fatbin --arch 120 --driver 570", "ptx-version", "cudaErrorUnsupportedPtxVersion"),
        ("zstd.fatbin --arch 120 --driver 580", "ptx-version", NONE),
        ("zstd.fatbin --arch 90 --driver 570", "ptx-version", NONE),
        ("zstd.fatbin --driver 570", "ptx-version", NONE),
        ("features.sm_80.cubin features.sm_90.cubin --arch 90", "arch-mismatch", NONE),
        // Its kernel-less cubin from the device link has no PTX.
        ("escape.elf --arch 120", "arch-mismatch", NONE),
    ] {
        let mut found = findings(rule, &args.split(' ').collect::<Vec<_>>());
        found.retain(|found| found["severity"] != "note");
        assert_eq!(found.len(), usize::from(says != NONE), "{args}: {found:?}");
        assert!(
            found.iter().all(|d| d["severity"] == "error" && d.to_string().contains(says)),
            "{found:?}"
        );
    }
}

#[test]
fn a_cubin_is_held_to_the_limits_of_the_gpu_that_loads_it() {
    let errors = |gpu| {
        let args =
            ["--isolated", "scale.a", "--block", "32", "--shared", "120000", "--device", gpu];
        common::run(&corpus(), &args).status
    };
    assert_eq!([errors("A100"), errors("RTX 4090")], [0, 1]);
}

#[test]
fn sizes_are_totalled_and_duplicates_found() {
    let rows = |file, key| -> Vec<String> {
        let report = json(&corpus(), &["report", "--isolated", file, "--sizes", key]);
        let row = |r: &Value| {
            format!("{} {} {}", r["name"].as_str().unwrap(), r["kernels"], r["code_bytes"])
        };
        list(&report, "sizes").iter().map(row).collect()
    };
    let code = |image: &str| -> u64 {
        let kernels = kernels("scale.a").into_iter().filter(|kernel| kernel["image"] == image);
        kernels.map(|kernel| 16 * bounds(&kernel["sass_instructions"]).0).sum()
    };
    let (ampere, hopper) = (code("ampere.o/1"), code("both.o/2"));
    assert_eq!(
        rows("scale.a", "arch"),
        [format!("sm_80 6 {}", 2 * ampere), format!("sm_90 3 {hopper}")]
    );
    assert_eq!(rows("scale.a", "file")[0], format!("scale.a (both.o) 6 {}", ampere + hopper));
    assert_eq!(rows("scale.a", "template"), [format!("scale 9 {}", 2 * ampere + hopper)]);
    // Three kernels twice for sm_80, and `int` like `unsigned` on both architectures.
    let copies = rows("scale.a", "duplicates")
        .into_iter()
        .map(|row| row.split(' ').nth(1).unwrap().parse::<u64>().unwrap());
    assert_eq!(copies.sum::<u64>(), 5);
    assert_eq!(rows("features.sm_90.cubin", "duplicates"), [""; 0]);

    let written = |format| {
        let line = ["report", "--isolated", "scale.a", "--sizes", "arch", "--format", format];
        common::run(&corpus(), &line).stdout
    };
    assert!(written("csv").contains(&format!("\nsm_90,3,{hopper},false,")));
    assert!(written("markdown").contains("\n| sm\\_90 | 3 | "));
}

#[test]
fn a_cubin_records_that_its_grid_counts_clusters() {
    assert_eq!(kernels("clusters.cubin").len(), 1);
    assert_eq!(
        findings("cluster-grid-mismatch", &["clusters.cubin", "--grid=3"]),
        [] as [Value; 0]
    );
}

/// `severity rule` of each finding on compatibility.
fn verdicts(content: Vec<u8>, flags: &str) -> Vec<String> {
    let args =
        [&["check", "--isolated", "file"], &flags.split(' ').collect::<Vec<_>>()[..]].concat();
    let report = json(folder_with(&[("file", content)]).path(), &args);
    let found = list(&report, "diagnostics").iter().filter(|found| found["kernel"].is_null());
    found.map(|found| format!("{} {}", found["severity"], found["rule"]).replace('"', "")).collect()
}

#[test]
fn a_jetson_is_sure_of_only_its_own_cubins_and_of_ptx() {
    const MACHINE: usize = 18;
    const AARCH64: u8 = 183;
    let on_arm = |file| {
        let mut content = bytes(file);
        content[MACHINE] = AARCH64;
        content
    };
    for (content, expected) in [
        (bytes("features.sm_80.cubin"), &["warning arch-mismatch"][..]),
        (bytes("zstd.fatbin"), &["warning arch-mismatch"]),
        (on_arm("escape.elf"), &["warning arch-mismatch"]),
        (on_arm("unlinked.elf"), &["note image-choice"]),
        (on_arm("linked.elf"), &["note image-choice"]),
        (bytes("unlinked.elf"), &["error arch-mismatch"]),
        (
            zipped(&[("x86/k.so", bytes("unlinked.elf")), ("arm/k.so", on_arm("unlinked.elf"))]),
            &["note image-choice"],
        ),
    ] {
        assert_eq!(verdicts(content, "--arch 87"), expected);
    }
}

#[test]
fn a_call_into_a_module_without_ptx_may_fail() {
    let found = verdicts(bytes("needs_helper.elf"), "--arch 90");
    assert_eq!(found, ["warning arch-mismatch", "note image-choice"]);
}

#[test]
fn a_driver_that_will_not_do_is_one_error() {
    for (file, flags, expected) in [
        ("zstd.fatbin", "--device A100 --driver 535", "error driver-version"),
        ("zstd.fatbin", "--driver 535", "error driver-version"),
        ("zstd.fatbin", "--device H100 --driver 470", "error driver-version"),
        ("zstd.fatbin", "--device RTX5090 --driver 535", "error ptx-version"),
        ("linked.elf", "--device A100 --driver 535", "error driver-version"),
    ] {
        assert_eq!(verdicts(bytes(file), flags), [expected], "{file} {flags}");
    }
}

#[test]
fn a_wheel_may_hold_a_build_for_each_cuda_release() {
    let (old, new) = (bytes("cuda12_zstd.fatbin"), bytes("group.fatbin"));
    let both = zipped(&[("cu12.fatbin", old.clone()), ("cu13.fatbin", new)]);
    assert_eq!(verdicts(both, "--driver 570"), ["note driver-version"]);
    let unrelated = zipped(&[("cu12.fatbin", old), ("cu13.so", bytes("escape.elf"))]);
    assert_eq!(verdicts(unrelated, "--driver 570"), ["error driver-version"]);
}
