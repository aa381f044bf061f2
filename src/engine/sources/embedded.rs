//! PTX in string literals.

use rustc_hash::FxHashSet;

use super::Unit;
use crate::cpp::StringLiteral;
use crate::engine::{Facts, Reader, ptx};
use crate::model::{Code, Image};
use crate::source::Span;

fn is_module(literal: &StringLiteral) -> bool {
    let has = |word: &&str| literal.text.contains(word);
    [".version", ".target"].iter().all(has) && [".entry", ".func"].iter().any(has)
}

/// Each literal is read as PTX, and places in it are mapped back to the source.
pub fn read(reader: Reader, unit: &Unit) -> Facts {
    let mut facts = Facts::default();
    let literals = unit.host.iter().flat_map(|part| part.literals_with(".version"));
    for literal in literals.filter(is_module) {
        let text = literal.text.trim_end_matches('\0');
        let locate = |span: Span| literal.locate(span);
        let mut found = ptx::read_modules(reader.settings, &unit.name, text, &locate);
        // It may be a template that the program fills in, so what does not parse is no error.
        if !std::mem::take(&mut found.syntax_errors).is_empty() {
            found.images.clear();
        }
        for image in &mut found.images {
            image.bundle = u32::MAX - 1 - facts.images.len() as u32;
        }
        facts.append(found);
    }
    // A program with several modules of one kernel picks among them, as the driver would.
    let names = |image: &Image| image.kernels.first().map(|kernel| kernel.name.clone());
    for later in 1..facts.images.len() {
        if names(&facts.images[later]) == names(&facts.images[later - 1]) {
            facts.images[later].bundle = facts.images[later - 1].bundle;
        }
    }
    facts
}

/// A literal in a header is found once for each file that includes it.
pub fn drop_repeats(images: &mut Vec<Image>) {
    let mut seen = FxHashSet::default();
    let is_literal =
        |image: &Image| matches!(image.code, Code::Ptx(_)) && image.bundle > u32::MAX / 2;
    images.retain(|image| !is_literal(image) || seen.insert(image.location.clone()));
}
