//! Changes that keep a program's meaning keep its findings.

mod common;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use common::{folder_with, json, list, repo};
use rayon::prelude::*;
use walkdir::WalkDir;

const SEED: u64 = 1;
const KEYWORDS: &str = "alignas asm auto bool break case catch char class const constexpr continue default define \
    delete do double elif else endif enum explicit extern false float for if ifdef ifndef include inline int long main \
    namespace new nullptr once operator override pragma private public reinterpret_cast return short signed sizeof static \
    static_assert static_cast struct switch template this throw true try typedef typename union unroll unsigned using virtual \
    void volatile while";
const UNRELATED: &str = "int n = 4096, block = 2048;\n__global__ void unrelated(float *p) { p[threadIdx.x] = 0; }\n\
    void set_up() { cudaDeviceSynchronize(); }\n";

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The faulty and the corrected programs that stand in one file.
fn programs() -> Vec<(String, String)> {
    let folders = ["corpus/cases", "corpus/threads"].map(repo);
    let files = folders
        .iter()
        .flat_map(|folder| WalkDir::new(folder).max_depth(1).sort_by_file_name())
        .flatten();
    let sources = files.filter(|file| file.path().extension().is_some_and(|it| it == "cu"));
    let read = |path: &Path| (path.display().to_string(), std::fs::read_to_string(path).unwrap());
    sources
        .map(|file| read(file.path()))
        .filter(|(_, text)| !text.contains("#include \""))
        .collect()
}

/// The words that the language and the libraries own.
fn reserved() -> HashSet<String> {
    let files = WalkDir::new(repo("src/cpp/library")).min_depth(2).into_iter().flatten();
    let texts = files.map(|file| std::fs::read_to_string(file.path()).unwrap());
    let text: String = texts.chain([KEYWORDS.to_owned()]).collect();
    text.split(|it| !is_word(it)).map(str::to_owned).collect()
}

fn renamed(text: &str, reserved: &HashSet<String>) -> String {
    let rename = |piece: &str| {
        let word = piece.trim_end_matches(|it| !is_word(it));
        if !word.starts_with(char::is_alphabetic)
            || reserved.contains(word)
            || word.starts_with("cu")
            || word.starts_with("CU")
        {
            return piece.to_owned();
        }
        let mut hasher = DefaultHasher::new();
        (SEED, word).hash(&mut hasher);
        format!("n{:x}{}", hasher.finish(), &piece[word.len()..])
    };
    // Strings may hold PTX or a kernel's name, and a library's own names follow its namespace.
    if text.contains("Get") || text.contains("asm") {
        return text.to_owned();
    }
    let line = |line: &str| match line.starts_with("#include") {
        true => line.to_owned(),
        false => line.split_inclusive(|it| !is_word(it)).map(rename).collect(),
    };
    text.split_inclusive('\n').map(line).collect()
}

/// Moves the grid of each launch that fills a line into a variable.
fn with_grids_in_variables(text: &str) -> String {
    let moved = |line: &str| {
        let (kernel, rest) = line.split_once("<<<")?;
        let (grid, rest) = rest.split_once(',')?;
        let is_statement = !kernel.contains(['(', '{', '/']) && rest.trim_end().ends_with(");");
        let is_whole =
            grid.matches('(').count() == grid.matches(')').count() && !grid.contains('{');
        (is_statement && is_whole).then(|| {
            format!("{{ auto the_grid = {grid}; {kernel}<<<the_grid,{} }}\n", rest.trim_end())
        })
    };
    text.split_inclusive('\n').map(|line| moved(line).unwrap_or(line.to_owned())).collect()
}

/// Swaps the first two kernels that stand next to each other.
fn with_kernels_swapped(text: &str) -> String {
    let mut paragraphs: Vec<&str> = text.split("\n\n").collect();
    let is_kernel = |it: &&str| it.starts_with("__global__") && it.ends_with("\n}");
    if let Some(first) = paragraphs.windows(2).position(|pair| pair.iter().all(is_kernel)) {
        paragraphs.swap(first, first + 1);
    }
    paragraphs.join("\n\n")
}

fn findings(files: &[(&str, &str)], from: &str, path: &str) -> Vec<String> {
    let folder = folder_with(files);
    let report = json(&folder.path().join(from), &["check", "--isolated", path]);
    let own = list(&report, "diagnostics")
        .iter()
        .filter(|it| it["file"].as_str().unwrap().ends_with("a.cu"));
    let mut all: Vec<String> = own.map(|it| format!("{} {}", it["severity"], it["rule"])).collect();
    all.sort();
    all
}

#[test]
fn findings_rest_on_meaning() {
    let (programs, reserved) = (programs(), reserved());
    assert!(programs.len() > 100);
    let differs = |(name, text): &(String, String)| {
        let expected = findings(&[("a.cu", text)], "", "a.cu");
        let changed = with_kernels_swapped(&with_grids_in_variables(&renamed(text, &reserved)));
        let files = [("src/a.cu", &*changed), ("src/b.cu", UNRELATED), ("build/empty", "")];
        let found = findings(&files, "build", "../src");
        (found != expected).then(|| format!("{name}: {expected:?} became {found:?}"))
    };
    let failures: Vec<String> = programs.par_iter().filter_map(differs).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
