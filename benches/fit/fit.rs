//! Fits the estimator's constants to labelled PTX, and cross-validates them by source family.
//!
//! It is compiled as a test of `src/device/estimate`, so that it fits the very formulas that ship:
//!
//! ```text
//! FIT_ON=folder:folder FIT_CHECK=folder cargo test --release --lib fit:: -- --ignored --nocapture
//! ```
//!
//! Each folder has a `truth.tsv`, as `benches/fit/label.py` writes it. The folders of `FIT_CHECK` are
//! only scored. `FIT_WRITE=1` rewrites `constants.rs`; `FIT_ROWS=file` saves each row's prediction.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::constants::{Constants, FITTED};
use super::figures::Cap;
use super::tree::{Tree, trees};
use crate::device::calls::Calls;
use crate::device::module::{Depth, Request, summarise};
use crate::ptx;
use crate::source::{Location, decode};

const FOLDS: usize = 5;
const ROUNDS: usize = 24;
const CONSTANTS_FILE: &str = "src/device/estimate/constants.rs";

struct Row {
    set: String,
    family: String,
    title: String,
    tree: Tree,
    cap: Cap,
    registers: f32,
    stack_bytes: Option<u64>,
    spill_bytes: [f32; 2],
    shared_bytes: u64,
    instructions: f32,
    /// Each folder counts as the root of its size, so that one library cannot drown the rest.
    weight: f32,
}

impl Row {
    fn spills(&self) -> bool {
        self.spill_bytes[0] > 0.0
    }
}

fn load(variable: &str) -> Vec<Row> {
    let folders = env::var_os(variable).unwrap_or_default();
    env::split_paths(&folders)
        .filter(|folder| folder != Path::new(""))
        .flat_map(|folder| load_folder(&folder))
        .collect()
}

fn load_folder(folder: &Path) -> Vec<Row> {
    let table = fs::read_to_string(folder.join("truth.tsv")).expect("the folder has a truth.tsv");
    let mut by_file: BTreeMap<&str, Vec<Vec<&str>>> = BTreeMap::new();
    for cells in table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>()) {
        by_file.entry(cells[0]).or_default().push(cells);
    }
    let weight = (table.lines().count() as f32).sqrt().recip();
    let set = folder.file_name().unwrap().to_string_lossy();
    let mut rows = Vec::new();
    for (file, labels) in by_file {
        let bytes = fs::read(folder.join(file)).expect("the labelled file exists");
        let kernels = kernels(&decode(&bytes));
        // `gemm_3.ptx` and `gemm_7_r64.ptx` are builds of one source, whichever compiler made them.
        let family = file.rsplit('/').next().unwrap().split(['_', '.']).next().unwrap();
        rows.extend(labels.iter().map(|cells| {
            let (tree, bounds) = &kernels[cells[1]];
            let number = |column: usize| cells[column].parse::<f32>().unwrap();
            Row {
                set: set.to_string(),
                family: family.into(),
                title: cells[..3].join("\t"),
                tree: tree.clone(),
                cap: Cap::of(bounds, cells[2].parse().unwrap()),
                registers: number(3),
                stack_bytes: cells[4].parse().ok().filter(|_| !tree.chain.is_recursive),
                spill_bytes: [number(5), number(6)],
                shared_bytes: cells[7].parse().unwrap(),
                instructions: number(8),
                weight,
            }
        }));
    }
    rows
}

fn kernels(text: &str) -> BTreeMap<String, (Tree, crate::model::Bounds)> {
    let module = ptx::parse(text).0.into_iter().next().expect("the file is PTX");
    let request = Request {
        archs: &[],
        depth: Depth::Figures,
        locate: &|_| Location::whole("".into()),
        lines: Default::default(),
        checks: Default::default(),
        measure: None,
        launch_of: &|_| None,
    };
    let summaries: Vec<_> = module
        .functions
        .iter()
        .map(|function| summarise(&module, function, request, None).0)
        .collect();
    let roots: Vec<u32> =
        (0..).zip(&module.functions).filter(|(_, f)| f.is_kernel).map(|(index, _)| index).collect();
    let trees = trees(&module, &summaries, &Calls::new(&module, &summaries), &roots);
    let functions = roots.iter().map(|&root| &module.functions[root as usize]);
    functions
        .zip(trees)
        .map(|(function, tree)| (function.name.into(), (tree, function.bounds.clone())))
        .collect()
}

/// Nearly the absolute error, but smooth at zero and deaf to wild misses.
fn penalty(guess: f32, truth: f32) -> f32 {
    (guess / truth - 1.0).abs().min(1.0).hypot(0.02)
}

/// What a group of constants is fitted to: a row's loss, if the row counts.
type Loss = fn(&Constants, &Row) -> Option<f32>;

/// In order, because later groups build on earlier ones.
const GOALS: [(&str, Loss); 5] = [
    ("spills", |constants, row| {
        let margin = constants.excess(&row.tree, row.cap) / (0.05 * row.cap.registers as f32);
        // Spills that no cap explains are always missed, so the rest count more, to balance the two errors.
        let (wrong_by, weight) = if row.spills() { (-margin, 1.4) } else { (margin, 1.0) };
        (!row.tree.is_debug).then(|| weight / (1.0 + (-wrong_by).exp()))
    }),
    ("spill_sizes", |constants, row| {
        let guesses = constants.spill_bytes(&row.tree, row.cap);
        let stack = row.stack_bytes?.saturating_sub(row.tree.chain.stack_bytes()) as f32;
        let truths = [row.spill_bytes[0], row.spill_bytes[1], stack];
        let misses = guesses
            .into_iter()
            .zip(truths)
            .map(|(guess, truth)| (guess.max(4.0) / truth.max(4.0)).ln().abs());
        (row.spills() && guesses[0] > 0.0).then(|| misses.sum())
    }),
    ("registers", |constants, row| {
        (!row.tree.is_debug && !row.spills())
            .then(|| penalty(constants.registers(&row.tree, row.cap), row.registers))
    }),
    ("sizes", |constants, row| {
        (!row.tree.is_debug)
            .then(|| penalty(constants.instructions(&row.tree, row.cap), row.instructions))
    }),
    ("debug", |constants, row| {
        let registers = || penalty(constants.registers(&row.tree, row.cap), row.registers);
        row.tree.is_debug.then(|| {
            registers() + penalty(constants.instructions(&row.tree, row.cap), row.instructions)
        })
    }),
];

/// Coordinate descent from the constants that ship.
fn fitted(rows: &[&Row]) -> Constants {
    let mut constants = FITTED;
    for (group, loss) in GOALS {
        let rows: Vec<&Row> =
            rows.iter().copied().filter(|row| loss(&constants, row).is_some()).collect();
        let total = |constants: &Constants| -> f64 {
            rows.iter().map(|row| f64::from(row.weight * loss(constants, row).unwrap_or(1.0))).sum()
        };
        let members = constants.all().into_iter().enumerate().filter(|(_, (of, ..))| *of == group);
        let mut strides: Vec<(usize, f32)> =
            members.map(|(index, (.., value))| (index, value.abs().max(0.4) / 4.0)).collect();
        let mut best = total(&constants);
        for _ in 0..ROUNDS {
            for (index, stride) in &mut strides {
                let mut trial = constants.clone();
                let value = trial.all().swap_remove(*index).2;
                // No kind of work makes code smaller.
                *value = (*value + *stride).max(if group == "sizes" { 0.0 } else { f32::MIN });
                let score = total(&trial);
                *stride *= if score < best { 1.6 } else { -0.7 };
                if score < best {
                    (constants, best) = (trial, score);
                }
            }
        }
    }
    constants
}

fn quantiles(mut errors: Vec<f32>) -> String {
    errors.sort_by(f32::total_cmp);
    let at = |share: f32| {
        errors.get((errors.len() as f32 * share) as usize).map_or(f32::NAN, |error| 100.0 * error)
    };
    let mean = 100.0 * errors.iter().map(|error| error.min(1.0)).sum::<f32>() / errors.len() as f32;
    format!("{:.1}/{:.1}% (mean {mean:.2})", at(0.5), at(0.9))
}

/// Each row with the constants to judge it by.
fn report(title: &str, judged: &[(&Row, &Constants)]) {
    println!("{title}");
    for set in judged.iter().map(|(row, _)| &row.set).collect::<BTreeSet<_>>() {
        let all = || judged.iter().filter(|(row, _)| row.set == *set);
        let calm = || all().filter(|(row, _)| !row.spills());
        let error = |guess: f32, truth: f32| (guess / truth - 1.0).abs();
        let registers =
            calm().map(|(row, c)| error(c.registers(&row.tree, row.cap).round(), row.registers));
        let sizes = all().map(|(row, c)| {
            error(super::rounded_section(c.instructions(&row.tree, row.cap)), row.instructions)
        });
        let says_spill =
            |(row, c): &&(&Row, &Constants)| c.spill_bytes(&row.tree, row.cap)[0] > 0.0;
        let found = all().filter(says_spill).filter(|(row, _)| row.spills());
        let spilled = found
            .clone()
            .map(|(row, c)| error(c.spill_bytes(&row.tree, row.cap)[0], row.spill_bytes[0]));
        let known = || calm().filter(|(row, _)| row.stack_bytes.is_some());
        let stacks = known().filter(|pair| {
            !says_spill(pair) && pair.0.stack_bytes == Some(pair.0.tree.chain.stack_bytes())
        });
        let shared =
            all().filter(|(row, _)| row.tree.shared_bytes.guess() == Some(row.shared_bytes));
        println!(
            "  {set:12} {:4} rows: registers {}, sass {}; spills found {} of {}, said {}, bytes {}; stack {}/{}, shared {}",
            all().count(),
            quantiles(registers.collect()),
            quantiles(sizes.collect()),
            found.count(),
            all().filter(|(row, _)| row.spills()).count(),
            all().filter(says_spill).count(),
            quantiles(spilled.collect()),
            stacks.count(),
            known().count(),
            shared.count(),
        );
    }
}

fn cross_validate(rows: &[Row]) {
    let families: Vec<&String> =
        rows.iter().map(|row| &row.family).collect::<BTreeSet<_>>().into_iter().collect();
    let fold = |row: &Row| families.binary_search(&&row.family).unwrap() % FOLDS;
    let without =
        |left_out| fitted(&rows.iter().filter(|row| fold(row) != left_out).collect::<Vec<_>>());
    let fits: Vec<Constants> = (0..FOLDS).map(without).collect();
    report(
        "each family by a fit without it",
        &rows.iter().map(|row| (row, &fits[fold(row)])).collect::<Vec<_>>(),
    );
}

fn write_constants(mut constants: Constants) {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(CONSTANTS_FILE);
    let old = fs::read_to_string(&path).unwrap();
    let mut values = constants.all().into_iter().peekable();
    let mut text = String::new();
    for line in old.lines() {
        match values.next_if(|(_, name, _)| line.starts_with(&format!("        {name}: "))) {
            Some((_, name, value)) => writeln!(text, "        {name}: {value:.3},").unwrap(),
            None => writeln!(text, "{line}").unwrap(),
        }
    }
    fs::write(path, text).unwrap();
}

fn write_rows(path: &Path, rows: &[Row], constants: &Constants) {
    let mut text = String::from(
        "file\tkernel\tarch\tregisters\tguess\tsass\tguess\tspill\tguess\tstack\tguess\tshared\tguess\tpeaks\n",
    );
    for row @ Row { tree, cap, .. } in rows {
        let registers = format!("{}\t{:.0}", row.registers, constants.registers(tree, *cap));
        let sizes = format!("{}\t{:.0}", row.instructions, constants.instructions(tree, *cap));
        let spills = format!("{}\t{:.0}", row.spill_bytes[0], constants.spill_bytes(tree, *cap)[0]);
        let stack = format!(
            "{}\t{}",
            row.stack_bytes.map_or(String::new(), |bytes| bytes.to_string()),
            tree.chain.stack_bytes()
        );
        let shared = format!("{}\t{}", row.shared_bytes, tree.shared_bytes.guess_or_least());
        writeln!(
            text,
            "{}\t{registers}\t{sizes}\t{spills}\t{stack}\t{shared}\t{:?} {cap:?}",
            row.title, tree.chain.peaks
        )
        .unwrap();
    }
    fs::write(path, text).unwrap();
}

#[test]
#[ignore = "needs labelled folders in FIT_ON"]
fn constants_are_fitted_and_bounds_hold() {
    let (rows, unseen) = (load("FIT_ON"), load("FIT_CHECK"));
    assert!(!rows.is_empty(), "name labelled folders in FIT_ON");
    let constants = fitted(&rows.iter().collect::<Vec<_>>());
    report("fitted", &rows.iter().map(|row| (row, &constants)).collect::<Vec<_>>());
    report("never fitted", &unseen.iter().map(|row| (row, &constants)).collect::<Vec<_>>());
    cross_validate(&rows);
    if let Some(path) = env::var_os("FIT_ROWS") {
        write_rows(path.as_ref(), &rows, &constants);
    }
    if env::var_os("FIT_WRITE").is_some() {
        write_constants(constants);
    }
    for row in rows.iter().chain(&unseen) {
        let shared = row.tree.shared_bytes;
        let holds = row.registers <= row.cap.registers as f32
            && row.stack_bytes.is_none_or(|bytes| bytes >= row.tree.chain.proven_stack_bytes)
            && (shared.at_least()..=shared.at_most().unwrap_or(u64::MAX))
                .contains(&row.shared_bytes);
        assert!(holds, "a bound is violated by {}", row.title);
    }
}
