//! The features of a file's kernels, for `benches/fit`.

use std::collections::BTreeMap;

use super::calls::Calls;
use super::estimate::cap::Cap;
use super::estimate::features;
use super::estimate::tree::{Tree, trees};
use super::module::{Depth, Request, summarise};
use crate::model::Bounds;
use crate::ptx;
use crate::source::Location;

pub struct FeatureTable(pub(super) BTreeMap<String, (Tree, Bounds)>);

impl FeatureTable {
    /// `None` if the text is no PTX.
    pub fn of(text: &str) -> Option<Self> {
        let module = ptx::parse(text).0.into_iter().next()?;
        let request = Request {
            archs: &[],
            depth: Depth::Figures,
            locate: &|_| Location::whole("".into()),
            lines: Default::default(),
            checks: Default::default(),
            measure: None,
            launch_of: &|_| None,
        };
        let functions = &module.functions;
        let summaries: Vec<_> =
            functions.iter().map(|it| summarise(&module, it, request, None).0).collect();
        let roots: Vec<u32> =
            (0..).zip(functions).filter(|(_, it)| it.is_kernel).map(|it| it.0).collect();
        let trees = trees(&module, &summaries, &Calls::new(&module, &summaries), &roots);
        let kernels = roots.iter().map(|&root| &functions[root as usize]).zip(trees);
        Some(Self(kernels.map(|(it, tree)| (it.name.into(), (tree, it.bounds.clone()))).collect()))
    }

    /// Each feature's name and value.
    pub fn row(&self, kernel: &str, arch: &str) -> Option<Vec<(String, f32)>> {
        let ((tree, bounds), mut row) = (self.0.get(kernel)?, Vec::new());
        let cap = Cap::of(bounds, arch.parse().ok()?);
        features::each(tree, cap, |name, value| row.push((name.to_string(), value)));
        Some(row)
    }
}
