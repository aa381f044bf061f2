//! The reasons under the matrix, given once for the libraries that share them.

use std::collections::{BTreeMap, BTreeSet};

use super::matrix::{Matrix, Row};
use crate::model::name;
use crate::rules::compatibility::support::Runs;
use crate::target::Arch;
use crate::text::{counted, listed, listed_up_to};

const MAX_NAMED_LIBRARIES: usize = 12;
const MAX_NAMED_STUBS: usize = 4;

pub struct Note {
    pub libraries: String,
    pub facts: Vec<String>,
}

pub fn all(matrix: &Matrix) -> Vec<Note> {
    let mut groups: Vec<(Vec<String>, Vec<&str>)> = Vec::new();
    for row in &matrix.rows {
        let facts = [reasons(matrix, row), stubs(matrix, row)].concat();
        match groups.iter_mut().find(|(known, _)| *known == facts) {
            Some((_, names)) => names.push(&row.name),
            None if facts.is_empty() => {}
            None => groups.push((facts, vec![&row.name])),
        }
    }
    let note = |(facts, names)| Note { libraries: listed_up_to(names, MAX_NAMED_LIBRARIES), facts };
    groups.into_iter().map(note).collect()
}

fn reasons(matrix: &Matrix, row: &Row) -> Vec<String> {
    let mut archs = BTreeMap::<(Runs, &str), Vec<Arch>>::new();
    for support in matrix.columns.iter().filter_map(|&(_, arch)| row.judged.on(arch)) {
        if let Some(reason) = &support.reason {
            archs.entry((support.runs, reason)).or_default().push(support.arch);
        }
    }
    let fact = |((runs, reason), archs)| {
        let how = match runs {
            Runs::No => "Not on",
            Runs::Partly => "Partly on",
            Runs::Unsure => "Unsure on",
            Runs::Ptx | Runs::Cubin => "On",
        };
        format!("{how} {}: {reason}.", listed(archs))
    };
    archs.into_iter().map(fact).collect()
}

fn stubs(matrix: &Matrix, row: &Row) -> Vec<String> {
    let mut kernels = BTreeMap::<Vec<Arch>, Vec<&str>>::new();
    for stub in &row.judged.stubs {
        let shown = matrix.columns.iter().map(|&(_, arch)| arch);
        let archs: Vec<Arch> = shown.filter(|arch| stub.archs.contains(arch)).collect();
        if !archs.is_empty() {
            kernels.entry(archs).or_default().push(&stub.kernel);
        }
    }
    let fact = |(archs, kernels): (Vec<Arch>, Vec<&str>)| {
        let templates: BTreeSet<String> =
            kernels.iter().map(|kernel| format!("`{}`", name::short_template(kernel))).collect();
        format!(
            "Empty on {}, and real on other GPUs: {}, {}.",
            listed(archs),
            counted(kernels.len() as u64, "kernel"),
            listed_up_to(templates, MAX_NAMED_STUBS),
        )
    };
    kernels.into_iter().map(fact).collect()
}
