//! What is kept of the inputs once they have been read.

use std::sync::Arc;

use super::scripts::Scripts;
use super::{gate, sources};
use crate::model::{Image, SyntaxError, Unchecked};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// How many files were read.
    pub files: usize,
    /// The images of one bundle are next to each other.
    pub images: Vec<Image>,
    /// Source files, whose host code is analysed once all inputs are in view.
    pub units: Vec<sources::Unit>,
    /// The units and images of files that the build compiles in several ways: here is each such
    /// file's second command, then its third. Each set is analysed apart from the others.
    pub further_commands: Vec<Facts>,
    pub scripts: Scripts,
    pub suppressions: Vec<gate::Suppression>,
    pub syntax_errors: Vec<SyntaxError>,
    pub unchecked: Vec<Unchecked>,
    /// Each container of which `exclude` left out members, with their names.
    pub excluded: Vec<(Arc<str>, Vec<String>)>,
}

impl Facts {
    pub fn append(&mut self, other: Self) {
        self.files += other.files;
        self.images.extend(other.images);
        self.units.extend(other.units);
        let count = self.further_commands.len().max(other.further_commands.len());
        self.further_commands.resize_with(count, Self::default);
        for (own, other) in self.further_commands.iter_mut().zip(other.further_commands) {
            own.append(other);
        }
        self.scripts.append(other.scripts);
        self.suppressions.extend(other.suppressions);
        self.syntax_errors.extend(other.syntax_errors);
        self.unchecked.extend(other.unchecked);
        self.excluded.extend(other.excluded);
    }
}

impl FromIterator<Facts> for Facts {
    fn from_iter<I: IntoIterator<Item = Facts>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.append(part));
        all
    }
}
