//! Seeded mutation and truncation of real inputs: nothing may panic or hang.

use std::path::Path;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;
use walkdir::WalkDir;

const VARIANTS_PER_SEED: usize = 12;
const MAX_SEEDS: usize = 40;
const MAX_SEED_BYTES: u64 = 48 << 10;
const AWKWARD: [&[u8]; 10] = [
    b"\xff\xff\xff\xff",
    b"\0\0\0\0",
    b"\xff\xff\xff\x7f",
    b"99999999999999999999",
    b"{",
    b"}",
    b"(",
    b"\"",
    b"/*",
    "é".as_bytes(),
];

fn seeds(endings: &[&str]) -> Vec<Vec<u8>> {
    let folders =
        ["corpus", "tests"].map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let walks = folders.into_iter().flat_map(|folder| {
        let is_ours = |entry: &walkdir::DirEntry| {
            !["fuzz", "node_modules"].iter().any(|name| entry.file_name() == *name)
        };
        WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_ours)
    });
    let files: Vec<_> = (walks.flatten())
        .filter(|entry| {
            endings.iter().any(|ending| entry.file_name().to_string_lossy().ends_with(ending))
        })
        .filter(|entry| entry.metadata().unwrap().len() <= MAX_SEED_BYTES)
        .collect();
    let spread = files.iter().step_by(files.len().div_ceil(MAX_SEEDS).max(1));
    spread.map(|entry| std::fs::read(entry.path()).unwrap()).collect()
}

fn mutated(seed: &[u8], random: &mut TestRng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    let mut below = |limit: usize| random.next_u32() as usize % limit.max(1);
    for _ in 0..=below(4) {
        let start = below(bytes.len());
        let end = bytes.len().min(start + below(64));
        let awkward = AWKWARD[below(AWKWARD.len())];
        match below(8) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
            3 => drop(bytes.splice(start..start, awkward.to_vec())),
            4 | 5 => bytes[start..].iter_mut().zip(awkward).for_each(|(byte, new)| *byte = *new),
            _ => bytes.get_mut(start).into_iter().for_each(|byte| *byte ^= 1 << below(8)),
        }
    }
    bytes
}

/// `read` must take some of the seeds as they are, or the variants would prove nothing.
fn survives(endings: &[&str], read: impl Fn(&[u8]) -> bool + Sync) {
    let threads =
        rayon::ThreadPoolBuilder::new().stack_size(crate::api::STACK_BYTES).build().unwrap();
    let seeds = seeds(endings);
    let is_read = |(number, seed): (usize, &Vec<u8>)| {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[number as u8; 32]);
        (0..VARIANTS_PER_SEED).for_each(|_| _ = read(&mutated(seed, &mut random)));
        read(&seed[..seed.len() / 2]);
        read(seed)
    };
    let read_whole =
        threads.install(|| seeds.par_iter().enumerate().filter(|&seed| is_read(seed)).count());
    assert!(read_whole > 0, "no seed among {endings:?} could be read");
}

#[test]
fn ptx_survives() {
    survives(&[".ptx"], |bytes| super::lint("input.ptx", bytes));
}

#[test]
fn listings_survive() {
    survives(&[".sass"], |bytes| super::lint("input.sass", bytes));
}

#[test]
fn containers_survive() {
    survives(&[".cubin", ".fatbin", ".o", ".a"], |bytes| super::lint("input", bytes));
}

#[test]
fn source_survives() {
    survives(&[".cu"], |bytes| super::expand(bytes) & super::lint("input.cu", bytes));
}

#[test]
fn scripts_survive() {
    for ending in [".py", ".jl", ".ipynb"] {
        survives(&[ending], |bytes| super::lint(&format!("input{ending}"), bytes));
    }
}

#[test]
fn stored_files_survive() {
    survives(&[".json", ".toml"], super::load_stored);
}

#[test]
fn traces_survive() {
    survives(&[".jsonl", ".trace"], super::replay);
}
