//! Short names for kernels that are shown together, each keeping what tells it from the others.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::gate::identity::{stable_name, without_parameters};
use crate::model::{Kernel, name};
use crate::text::clipped;

const MAX_WORD_CHARACTERS: usize = 32;
const MAX_TELLING_WORDS: usize = 12;

#[derive(Default)]
pub struct Names<'a>(FxHashMap<&'a str, String>);

impl<'a> Names<'a> {
    pub fn new(symbols: impl Iterator<Item = &'a str>) -> Self {
        let symbols: FxHashSet<&str> = symbols.collect();
        let mut named: Vec<(String, &str)> =
            symbols.into_par_iter().map(|symbol| (name::short(symbol), symbol)).collect();
        named.par_sort_unstable();
        Self(named.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(told_apart).collect())
    }

    pub fn of_kernel(&self, kernel: &Kernel) -> String {
        name::with_options(self.of(&kernel.name), kernel.options())
    }

    pub fn of(&self, symbol: &str) -> String {
        self.0.get(symbol).cloned().unwrap_or_else(|| name::short(symbol))
    }
}

/// The identifiers and numbers of a signature.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |character: char| !character.is_alphanumeric() && !"_#-".contains(character);
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// `alike` share one short name.
fn told_apart<'a>(alike: &[(String, &'a str)]) -> Vec<(&'a str, String)> {
    if let [(short, symbol)] = alike {
        return vec![(symbol, short.clone())];
    }
    let signatures: Vec<String> = alike.iter().map(|(_, symbol)| stable_name(symbol)).collect();
    // Arguments say more than their namespaces do, and a template's return type says nothing.
    let texts: Vec<String> = (alike.iter().zip(&signatures))
        .map(|((_, symbol), signature)| {
            let parameters = &signature[without_parameters(signature).len()..];
            let own = name::unqualified(&format!("{}{parameters}", name::qualified(symbol)));
            format!("{own} {signature}")
        })
        .collect();
    let spellings: Vec<Vec<&str>> = texts.iter().map(|text| words(text).collect()).collect();
    let named = alike.iter().zip(telling_words(&spellings)).map(|((short, symbol), telling)| {
        let telling: Vec<_> = telling.iter().map(|it| clipped(it, MAX_WORD_CHARACTERS)).collect();
        let telling = telling.join(", ");
        let name = match short.rsplit_once("<…>") {
            _ if telling.is_empty() => short.clone(),
            Some((head, tail)) => format!("{head}<…{telling}…>{tail}"),
            None => format!("{short}(…{telling}…)"),
        };
        (*symbol, name)
    });
    named.collect()
}

/// For each spelling, the words at which it parts from the others: the forks on its path in a trie.
fn telling_words<'w>(spellings: &[Vec<&'w str>]) -> Vec<Vec<&'w str>> {
    let mut telling = vec![Vec::new(); spellings.len()];
    let mut groups = vec![(0, (0..spellings.len()).collect::<Vec<_>>())];
    while let Some((start, group)) = groups.pop() {
        let end = group.iter().map(|&member| spellings[member].len()).max().unwrap_or(0);
        let differs = |&at: &usize| {
            group.iter().any(|&member| spellings[member].get(at) != spellings[group[0]].get(at))
        };
        let Some(fork) = (start..end).find(differs) else { continue };
        let mut branches = BTreeMap::<_, Vec<usize>>::new();
        for &member in &group {
            let word = spellings[member].get(fork).copied();
            telling[member].extend(word);
            branches.entry(word).or_default().push(member);
        }
        let is_open = |it: &Vec<usize>| it.len() > 1 && telling[it[0]].len() < MAX_TELLING_WORDS;
        groups.extend(branches.into_values().filter(is_open).map(|branch| (fork + 1, branch)));
    }
    telling
}

#[cfg(test)]
mod tests {
    use super::Names;

    #[test]
    fn names_keep_only_what_tells_them_apart() {
        let long = "T".repeat(70);
        let symbols = [
            format!("scan<{long}, a::pair<float>, 4>"),
            format!("scan<{long}, a::pair<float>, 8>"),
            format!("scan<{long}, a::pair<int>, 8>"),
            format!("sort<{long}>"),
            "_Z1kPf".to_owned(),
            "_Z1kPi".to_owned(),
        ];
        let names = Names::new(symbols.iter().map(String::as_str));
        assert_eq!(
            symbols.each_ref().map(|symbol| names.of(symbol)),
            [
                "scan<…float, 4…>",
                "scan<…float, 8…>",
                "scan<…int…>",
                "sort<…>",
                "k(…float…)",
                "k(…int…)"
            ]
        );
    }
}
