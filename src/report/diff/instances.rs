//! Which instance of a template became which, when their arguments changed.

use std::cmp::Ordering;

use xxhash_rust::xxh3::xxh3_64;

use crate::report::names::words;

/// Past this many candidate pairs, a template's instances count as removed and added.
const MAX_COMPARISONS: usize = 250_000;

/// The words of the arguments, and each two that follow each other, as sorted hashes.
struct Arguments {
    words: Vec<u64>,
    neighbours: Vec<u64>,
    /// The distinct words that name a type or function, and not a value.
    names: Vec<u64>,
}

impl Arguments {
    fn of(name: &str) -> Self {
        let arguments = name.split_once('<').map_or("", |(_, arguments)| arguments);
        let is_name =
            |word: &&str| word.starts_with(char::is_alphabetic) && word.parse::<bool>().is_err();
        let mut names: Vec<u64> =
            words(arguments).filter(is_name).map(|it| xxh3_64(it.as_bytes())).collect();
        names.sort_unstable();
        names.dedup();
        let mut words: Vec<u64> = words(arguments).map(|it| xxh3_64(it.as_bytes())).collect();
        let mut neighbours: Vec<u64> =
            words.windows(2).map(|pair| pair[0].rotate_left(1) ^ pair[1]).collect();
        words.sort_unstable();
        neighbours.sort_unstable();
        Self { words, neighbours, names }
    }

    /// `None` for strangers: more than one type was replaced, or several words and none kept.
    fn distance(&self, other: &Self) -> Option<(usize, usize)> {
        let kept = shared(&self.words, &other.words);
        let shorter = self.words.len().min(other.words.len());
        let other_names =
            self.names.len() + other.names.len() - 2 * shared(&self.names, &other.names);
        if shorter == 0 || other_names > 2 || (kept == 0 && shorter > 1) {
            return None;
        }
        let neighbours = self.neighbours.len() + other.neighbours.len();
        Some((
            self.words.len() + other.words.len() - 2 * kept,
            neighbours - 2 * shared(&self.neighbours, &other.neighbours),
        ))
    }
}

/// The size of the intersection of two sorted multisets.
fn shared(mut a: &[u64], mut b: &[u64]) -> usize {
    let mut count = 0;
    while let ([x, rest_of_a @ ..], [y, rest_of_b @ ..]) = (a, b) {
        match x.cmp(y) {
            Ordering::Less => a = rest_of_a,
            Ordering::Greater => b = rest_of_b,
            Ordering::Equal => (a, b, count) = (rest_of_a, rest_of_b, count + 1),
        }
    }
    count
}

/// The old and new names, by index, that are closer to each other than either is to any other.
/// A tie pairs nothing, since a wrong pair would invent a regression.
pub fn closest(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    if !(1..=MAX_COMPARISONS).contains(&(old.len() * new.len())) {
        return Vec::new();
    }
    let parsed = |names: &[&str]| names.iter().map(|it| Arguments::of(it)).collect::<Vec<_>>();
    let (before, after) = (parsed(old), parsed(new));
    let mut candidates = Vec::new();
    for (i, a) in before.iter().enumerate() {
        candidates
            .extend(after.iter().enumerate().filter_map(|(j, b)| Some((a.distance(b)?, i, j))));
    }
    candidates.sort_unstable();

    let (mut old_is_settled, mut new_is_settled) = (vec![false; old.len()], vec![false; new.len()]);
    let mut pairs = Vec::new();
    for equally_close in candidates.chunk_by(|a, b| a.0 == b.0) {
        let open: Vec<(usize, usize)> = (equally_close.iter().map(|&(_, i, j)| (i, j)))
            .filter(|&(i, j)| !old_is_settled[i] && !new_is_settled[j])
            .collect();
        // Copies of one instance are no rivals.
        let (mut old_is_torn, mut new_is_torn) = (vec![false; old.len()], vec![false; new.len()]);
        let (mut old_choice, mut new_choice) = (vec![None; old.len()], vec![None; new.len()]);
        for &(i, j) in &open {
            old_is_torn[i] |= *old_choice[i].get_or_insert(new[j]) != new[j];
            new_is_torn[j] |= *new_choice[j].get_or_insert(old[i]) != old[i];
        }
        for &(i, j) in open.iter().filter(|&&(i, j)| !old_is_torn[i] && !new_is_torn[j]) {
            if !old_is_settled[i] && !new_is_settled[j] {
                (old_is_settled[i], new_is_settled[j]) = (true, true);
                pairs.push((i, j));
            }
        }
        for (i, j) in open {
            (old_is_settled[i], new_is_settled[j]) = (true, true);
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn an_instance_is_paired_with_its_one_closest() {
        let pairs = closest(&["k<float, 64>", "k<half, 64>"], &["k<half, 128>", "k<float, 128>"]);
        assert_eq!(pairs, [(0, 1), (1, 0)]);
        assert_eq!(closest(&["k<float>"], &["k<float, true, 4>"]), [(0, 0)]);
        assert_eq!(closest(&["k<float, 64, 4>"], &["k<float, 128, 8>"]), [(0, 0)]);
        assert_eq!(closest(&["k<1>", "k<1>"], &["k<2>", "k<2>"]), [(0, 0), (1, 1)]);
    }

    #[test]
    fn a_tie_or_a_stranger_is_not_paired() {
        assert_eq!(closest(&["k<1>", "k<2>"], &["k<3>"]), []);
        assert_eq!(closest(&["k<float, 4>"], &["k<half, 8>"]), []);
    }
}
