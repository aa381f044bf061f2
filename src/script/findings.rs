//! What the runs of one script have found.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::signature::{self, Signature};
use super::value::{Closure, Kernel, Place};
use crate::model::host::{Fault, LaunchSite};
use crate::model::{self, Frontend};
use crate::source::{Assembly, Location};

/// A script that builds more of them builds variants of one.
const MAX_SOURCES_AT_ONE_PLACE: usize = 4;

/// CUDA C++ that the script gives to a compiler.
pub struct Source {
    pub frontend: Frontend,
    /// `None` if it is not known before the script runs.
    pub text: Option<Rc<Assembly>>,
    pub defines: Vec<String>,
    pub at: Place,
    pub signatures: Vec<Signature>,
    /// Host code that launches its kernels as the script does, and where the script does.
    pub launchers: Vec<(String, Place)>,
}

pub struct Launched {
    pub site: LaunchSite,
    pub frontend: Frontend,
    /// The source that holds the kernel, if it is C++.
    pub source: Option<usize>,
    pub entry: usize,
}

#[derive(Default)]
pub struct Findings {
    /// Each kernel that is written in the script's language, and whether it is known to be one
    /// that is launched and no helper.
    pub defined: Vec<(Rc<Kernel>, bool)>,
    pub records: FxHashMap<Place, (model::Kernel, Frontend, Place)>,
    /// The kernels whose threads were run to their end, and understood.
    pub understood: FxHashSet<Location>,
    pub sources: Vec<Source>,
    pub launches: Vec<Launched>,
    /// Each launch in the script, with whether its block and grid were ever known.
    pub sized: BTreeMap<Location, bool>,
    pub faults: Vec<(Fault, Frontend)>,
    /// The kernels that each run opts in, by name; `None` for one that cannot be told.
    pub opted_in: FxHashSet<(Option<Rc<str>>, usize)>,
    /// It names a GPU other than the first, as in `"cuda:1"`; and it makes some GPU current.
    pub names_other_device: bool,
    pub selects_device: bool,
    pub unparsed: Option<Place>,
    pub cut_short: Option<Place>,
}

impl Findings {
    pub fn define(&mut self, kernel: &Rc<Kernel>, is_entry: bool) {
        let Some(place) = kernel.closure().map(Closure::place) else { return };
        self.defined.retain(|(known, _)| known.closure().map(Closure::place) != Some(place));
        self.defined.push((kernel.clone(), is_entry));
    }

    pub fn is_kernel(&self, closure: &Closure) -> bool {
        self.defined
            .iter()
            .any(|(kernel, _)| kernel.closure().map(Closure::place) == Some(closure.place()))
    }

    pub fn add_source(
        &mut self,
        frontend: Frontend,
        mut text: Option<&Rc<Assembly>>,
        defines: Vec<String>,
        at: Place,
    ) -> usize {
        if self.sources.iter().filter(|known| known.at == at).count() >= MAX_SOURCES_AT_ONE_PLACE {
            text = None;
        }
        let is_same = |known: &Source| {
            known.at == at && known.text.as_ref() == text && known.defines == defines
        };
        self.sources.iter().position(is_same).unwrap_or_else(|| {
            let signatures = text.map(|text| signature::all(text.text())).unwrap_or_default();
            self.sources.push(Source {
                frontend,
                text: text.cloned(),
                defines,
                at,
                signatures,
                launchers: Vec::new(),
            });
            self.sources.len() - 1
        })
    }

    pub fn only_source_with(&self, kernel: &str) -> Option<usize> {
        let has_it =
            |&index: &usize| self.sources[index].signatures.iter().any(|it| it.name == kernel);
        let mut all = (0..self.sources.len()).filter(has_it);
        all.next().filter(|_| all.next().is_none())
    }

    pub fn add_fault(&mut self, fault: Fault, frontend: Frontend) {
        if self.faults.iter().all(|(known, _)| *known != fault) {
            self.faults.push((fault, frontend));
        }
    }
}
