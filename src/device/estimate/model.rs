//! The fitted part of the estimate: linear formulas of the features, and trees that correct them.
//!
//! `benches/fit/fit.py` writes `model.json`, and computes the same as `allocate` does with it.

use std::sync::LazyLock;

use serde::Deserialize;

pub static MODEL: LazyLock<Model> =
    LazyLock::new(|| serde_json::from_str(include_str!("model.json")).expect("the fit wrote it"));

#[derive(Deserialize)]
pub struct Model {
    /// The registers that ptxas settles for when more would cost occupancy, and those that it takes
    /// when they cost nothing.
    pub needed: Linear,
    pub wanted: Linear,
    pub debug_registers: Linear,
    pub size: Linear,
    pub debug_size: Linear,
    pub registers: Correction,
    pub instructions: Correction,
    /// The log of the odds of a spill, and of its stores over [`super::allocate`]'s plain guess.
    pub spill_odds: Forest,
    pub spill_stores: Forest,
    /// The factors on those stores between which the truth lies nine times in ten.
    pub spill_margins: [f32; 2],
    /// Bytes of loads, and of stack, for each byte stored.
    pub loads_per_store: f32,
    pub stack_per_store: f32,
}

#[derive(Deserialize)]
pub struct Linear {
    bias: f32,
    /// Each with the position of its feature.
    weights: Vec<(usize, f32)>,
}

impl Linear {
    pub fn of(&self, features: &[f32]) -> f32 {
        self.weights.iter().fold(self.bias, |sum, &(at, weight)| sum + weight * features[at])
    }
}

/// The sum of some decision trees.
#[derive(Deserialize)]
pub struct Forest(Vec<Vec<Node>>);

/// In preorder: a feature's position, a threshold, and the node for values above it. A leaf has no
/// such node, and its value in the threshold's place.
#[derive(Clone, Copy, Deserialize)]
struct Node(u8, f32, u8);

impl Forest {
    pub fn of(&self, features: &[f32]) -> f32 {
        let leaf = |tree: &Vec<Node>| {
            let mut at = 0;
            while let Node(feature, threshold, above @ 1..) = tree[at] {
                at = if features[usize::from(feature)] > threshold { above.into() } else { at + 1 };
            }
            tree[at].1
        };
        self.0.iter().map(leaf).sum()
    }
}

/// Both forests give logs: of a factor on the plain guess, and of the error that is left.
#[derive(Deserialize)]
pub struct Correction {
    factor: Forest,
    spread: Forest,
    /// In spreads, how far below and above the truth lies nine times in ten.
    margins: [f32; 2],
}

/// A guess and its likely range.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Guess {
    pub value: f32,
    pub likely: [f32; 2],
}

impl Guess {
    pub fn sure(value: f32) -> Self {
        Self { value, likely: [value; 2] }
    }

    pub fn map(self, rising: impl Fn(f32) -> f32) -> Self {
        Self { value: rising(self.value), likely: self.likely.map(&rising) }
    }
}

impl Correction {
    pub fn of(&self, plain: f32, features: &[f32]) -> Guess {
        let (value, spread) =
            (plain * self.factor.of(features).exp(), self.spread.of(features).exp());
        Guess { value, likely: self.margins.map(|margin| value * (margin * spread).exp()) }
    }
}
