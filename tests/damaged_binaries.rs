//! Cut, corrupt and absurd binaries get a message, and spare the rest of the run.

mod common;

use std::io::Write;

use common::{folder_with, json, list, run};

/// Of a fatbin's first entry.
const ENTRY: usize = 16;

fn sample(file: &str) -> Vec<u8> {
    std::fs::read(common::repo("corpus/binaries").join(file)).unwrap()
}

fn patched(file: &str, offset: usize, value: &[u8]) -> Vec<u8> {
    let mut bytes = sample(file);
    bytes[offset..offset + value.len()].copy_from_slice(value);
    bytes
}

fn cut(file: &str) -> Vec<u8> {
    let bytes = sample(file);
    bytes[..bytes.len() / 2].to_vec()
}

fn cut_listing() -> Vec<u8> {
    let text = String::from_utf8(sample("cuobjdump.sass")).unwrap();
    text[..text.find("EXIT").unwrap()].rsplit_once('\n').unwrap().0.into()
}

/// A zip file with one member that claims to be of this size.
fn zip_claiming(size: u32) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("k.fatbin", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&sample("zstd.fatbin")).unwrap();
    let mut bytes = zip.finish().unwrap().into_inner();
    let directory = bytes.windows(4).rposition(|window| window == b"PK\x01\x02").unwrap();
    bytes[directory + 24..][..4].copy_from_slice(&size.to_le_bytes());
    bytes
}

#[test]
fn damage_is_named_and_other_inputs_are_still_checked() {
    let unpacked = |file, size: u64| patched(file, ENTRY + 56, &size.to_le_bytes());
    for (content, says) in [
        (cut("zstd.fatbin"), "a fatbin is cut off"),
        (cut("features.sm_90.cubin"), "section table is cut off"),
        (cut("escape.elf"), "cut off"),
        (cut("scale.a"), "cut off"),
        (cut("scale.dll"), "cut off"),
        (zip_claiming(100)[..200].to_vec(), "zip file is cut off"),
        (patched("features.sm_90.cubin", 60, &[0xf0, 0xfe]), "section table"),
        (patched("zstd.fatbin", ENTRY + 4, &[0; 4]), "sizes of its entries"),
        (patched("zstd.fatbin", ENTRY + 8, &[0xff; 8]), "sizes of its entries"),
        (unpacked("zstd.fatbin", 1 << 40), "over the limit of 1 GiB"),
        (unpacked("zstd.fatbin", 1 << 29), "256 times its size"),
        (unpacked("zstd.fatbin", 100), "zstd data is damaged"),
        (unpacked("lz4.fatbin", 1 << 27), "LZ4 data is damaged"),
        (zip_claiming(1 << 31), "256 times its size"),
        (zip_claiming(100), "decompress"),
        (cut_listing(), "its code is cut off"),
    ] {
        let folder = folder_with(&[("bad", content), ("good", sample("dynamic.cubin"))]);
        let report = json(folder.path(), &["report", "bad", "good"]);
        let [entry] = list(&report, "unchecked") else { panic!("{says}: {report}") };
        assert!(entry["reason"].as_str().unwrap().contains(says), "{says}: {entry}");
        assert!(list(&report, "kernels").iter().any(|kernel| kernel["file"] == "good"));
        assert_eq!(run(folder.path(), &["bad", "good"]).status, 2, "{says}");
    }
}

#[test]
fn a_damaged_image_spares_the_others_and_proves_no_mismatch() {
    let folder = folder_with(&[("k.fatbin", patched("zstd.fatbin", ENTRY + 56, &[1]))]);
    assert_eq!(list(&json(folder.path(), &["report"]), "kernels").len(), 9);
    let report = json(folder.path(), &["--arch", "80"]);
    let rules: Vec<_> = list(&report, "diagnostics").iter().map(|found| &found["rule"]).collect();
    assert_eq!(rules, ["unchecked"]);
}

#[test]
fn host_files_without_device_code_are_passed_over_unless_named() {
    // This test's own program, which also holds a fatbin's signature as data.
    std::hint::black_box(b"\x50\xed\x55\xba\x01\x00\x10\x00 is not followed by a fatbin");
    let host = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let folder = folder_with(&[("host", host), ("k.cubin", sample("dynamic.cubin"))]);
    assert_eq!(list(&json(folder.path(), &["."]), "unchecked").len(), 0);
    let ran = run(folder.path(), &["host"]);
    assert!(ran.status == 2 && ran.stderr.contains("no device code"), "{}", ran.stderr);
}

#[test]
fn mutated_and_cut_files_cause_no_panic() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |limit: usize| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        (state >> 8) as usize % limit
    };
    let folder = tempfile::tempdir().unwrap();
    let cubins =
        ["features.sm_60.cubin", "features.sm_90.cubin", "relocatable.cubin", "dynamic.cubin"];
    let others =
        ["lz4.fatbin", "scale.a", "scale.dll", "nvdisasm.sass", "cuobjdump.sass", "fatbin.sass"];
    for file in cubins.into_iter().chain(others) {
        for round in 0..24 {
            let mut bytes = sample(file);
            for _ in 0..1 << below(7) {
                let (to, from) = (below(bytes.len()), below(bytes.len()));
                bytes[to] = [bytes[from], 0xff, below(256) as u8][below(3)];
            }
            bytes.truncate(if round % 8 == 0 { below(bytes.len()) } else { usize::MAX });
            std::fs::write(folder.path().join(format!("{round}.{file}")), bytes).unwrap();
        }
    }
    // `run` fails on a panic.
    for args in
        [&["--device", "H100"][..], &["report", "--format", "dot"], &["report", "--sizes", "arch"]]
    {
        assert!(!run(folder.path(), args).stdout.is_empty());
    }
}

#[test]
fn a_stretch_of_zeros_loses_no_kernel_in_silence() {
    const STRETCH: usize = 512;
    for file in ["features.sm_60.cubin", "features.sm_90.cubin", "relocatable.cubin", "escape.elf"]
    {
        let whole = sample(file);
        let mut files = vec![("whole".to_owned(), whole.clone())];
        for start in (STRETCH..whole.len()).step_by(STRETCH) {
            for end in [whole.len().min(start + STRETCH), whole.len()] {
                let mut bytes = whole.clone();
                bytes[start..end].fill(0);
                files.push((format!("{start}-{end}"), bytes));
            }
        }
        let files: Vec<_> = files.iter().map(|(name, bytes)| (name.as_str(), bytes)).collect();
        let report = json(folder_with(&files).path(), &["report"]);
        let figures = |name: &str| -> Vec<_> {
            let kernels = list(&report, "kernels").iter().filter(|kernel| kernel["file"] == name);
            kernels.map(|kernel| [&kernel["name"], &kernel["registers"]]).collect()
        };
        for (name, _) in files {
            let is_listed = list(&report, "unchecked").iter().any(|entry| entry["file"] == name);
            assert!(is_listed || figures(name) == figures("whole"), "{file}, bytes {name}");
        }
    }
}
