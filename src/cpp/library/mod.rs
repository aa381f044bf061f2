//! What stands in for the headers of the toolkit, the system and PyTorch, which are never read.
//!
//! `headers` declares, in C++, the types and functions whose meaning matters. `tables` lists by
//! exact name those that need no more than to be recognised. Anything else is out of view.

pub mod assembly;

use std::sync::{Arc, LazyLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::LIBRARY_FOLDER;
use crate::preprocess::Outline;
use crate::source::SourceFile;

macro_rules! headers {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("headers/", $name, ".inc")))),*] };
}

/// They are read before every file, in this order.
pub static PRELUDES: LazyLock<Vec<Arc<Outline>>> = LazyLock::new(|| {
    let all = headers!(
        "compiler",
        "c",
        "std",
        "runtime",
        "device",
        "cooperative_groups",
        "cub",
        "curand",
        "thrust",
        "torch"
    );
    let each = all.map(|(name, text)| SourceFile::new(format!("{LIBRARY_FOLDER}{name}"), text));
    each.map(|file| Outline::shared(&Arc::new(file))).into()
});

fn words(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_ascii_whitespace)
}

/// Whether it is a header of the system, the toolkit or a library that is modelled.
pub fn is_modelled_header(name: &str) -> bool {
    static ALL: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| words(include_str!("tables/headers.txt")).collect());
    ALL.contains(name) || name.match_indices('/').any(|(at, _)| ALL.contains(&name[..=at]))
}

/// The name of a function of the runtime or driver API, without the suffixes that tell versions
/// and default streams apart.
pub fn api_name(name: &str) -> Option<&'static str> {
    static ALL: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| words(include_str!("tables/api.txt")).collect());
    let suffixes = ["_ptsz", "_ptds", "_v2", "_v3", "_v4"];
    ALL.get(suffixes.iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name)))
        .copied()
}

/// The name of a routine of cuBLAS or the like, without the suffix of its version.
pub fn routine_name(name: &str) -> Option<&'static str> {
    static ALL: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| words(include_str!("tables/routines.txt")).collect());
    ALL.get(name.strip_suffix("_v2").unwrap_or(name)).copied()
}

/// Whether the name is in a namespace whose functions neither wait for other threads nor use CUDA.
pub fn only_computes(name: &str) -> bool {
    const NAMESPACES: [&str; 5] = ["std::", "cuda::std::", "glm::", "Eigen::", "c10::"];
    let name = name.strip_prefix("::").unwrap_or(name);
    NAMESPACES.iter().any(|it| name.starts_with(it)) && !name.starts_with("c10::cuda::")
}

/// A function that is known by name alone.
#[derive(Clone, Copy)]
pub struct Known {
    pub name: &'static str,
    /// The name of its result's type, or `?`.
    pub result: &'static str,
}

pub fn known_function(name: &str) -> Option<Known> {
    static ALL: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
        let (mut all, mut result) = (FxHashMap::default(), "?");
        for word in words(include_str!("tables/intrinsics.txt"))
            .chain(words(include_str!("tables/functions.txt")))
        {
            match word.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(heading) => result = heading,
                None => _ = all.insert(word, result),
            }
        }
        all
    });
    match ALL.get_key_value(name.strip_prefix("std::").unwrap_or(name)) {
        Some((name, result)) => Some(Known { name, result }),
        None => {
            api_name(name).or_else(|| routine_name(name)).map(|name| Known { name, result: "int" })
        }
    }
}

/// The value of one of the APIs' enumerators or flags.
pub fn constant(name: &str) -> Option<i128> {
    static ALL: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
        words(include_str!("tables/constants.txt"))
            .filter_map(|word| word.split_once('='))
            .collect()
    });
    ALL.get(name)?.parse().ok()
}
