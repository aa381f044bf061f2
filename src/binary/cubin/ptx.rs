//! The PTX that `-lineinfo` leaves in a cubin.
//!
//! Its lines end in NULs, and each `.loc` has become an empty one. One line table leads from the
//! machine code to those lines and another to the source, so together they give the lines back.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::elf::Elf;
use super::lines;
use crate::source::Location;

pub struct EmbeddedPtx {
    pub text: String,
    /// The source of the lines that became machine code.
    origins: BTreeMap<u32, Arc<Location>>,
}

impl EmbeddedPtx {
    /// `None` if it has none, or is linked from several.
    pub fn of(cubin: &[u8]) -> Option<Self> {
        let elf = Elf::parse(cubin).ok()?;
        let mut sections =
            elf.sections.iter().filter(|(name, _)| name.starts_with(b".nv_debug_ptx_txt"));
        let (Some((_, section)), None) = (sections.next(), sections.next()) else { return None };
        let text = String::from_utf8_lossy(elf.data(section).ok()?).replace('\0', "\n");
        let mut sources = BTreeMap::new();
        lines::read(&elf, |section, offset, place| {
            _ = sources.insert((section, offset), place.clone())
        });
        let mut origins = BTreeMap::new();
        lines::read_of_ptx(&elf, |section, offset, place| {
            let source = sources.range((section, 0)..=(section, offset)).next_back();
            // Of the instructions that a line became, the last does its work.
            origins.extend(
                place.start().zip(source).map(|(start, (_, source))| (start.line, source.clone())),
            );
        });
        Some(Self { text, origins })
    }

    /// A line that left no instruction of its own went into one of a later line.
    pub fn origin(&self, line: u32) -> Option<Location> {
        self.origins.range(line..).next().map(|(_, origin)| Location::clone(origin))
    }
}
