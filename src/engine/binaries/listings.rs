//! Reads the listings of cuobjdump and nvdisasm into images.

use std::sync::Arc;

use super::{evidence, joined, machine_image};
use crate::engine::{Facts, Reader, Unread, ptx};
use crate::model::{Code, Gravity, Image, Placement, Unchecked};
use crate::sass::listing::{self, Content, Part};
use crate::source::{Location, SourceFile, Span};
use crate::text::counted;

pub fn is_listing(file: &SourceFile) -> bool {
    listing::is_listing(file.text())
}

pub fn read_listing(reader: Reader, file: &SourceFile) -> Result<Facts, Unread> {
    let parts = listing::parse(file);
    let mut bundles: Vec<Facts> = Vec::new();
    let mut first = 0;
    let mut number = 0;
    for (index, part) in parts.iter().enumerate() {
        let is_new_member = index == 0 || parts[index - 1].member != part.member;
        number = if is_new_member { 1 } else { number + 1 };
        let name = part.member.map_or(number.to_string(), |member| format!("{member}/{number}"));
        let name = (part.is_packed || parts.len() > 1).then(|| name.into());
        let facts = read_part(reader, file, part, name);
        match bundles.last_mut() {
            Some(bundle) if !is_new_member && belongs(part, &parts[first..index]) => {
                bundle.append(facts)
            }
            _ => {
                bundles.push(facts);
                first = index;
            }
        }
    }
    bundles.iter_mut().for_each(|bundle| evidence::share(&mut bundle.images));
    Ok(joined(bundles.into_iter()))
}

/// A listing does not show where a fatbin ends, but none has two images of one kind and target.
fn belongs(part: &Part, bundle: &[Part]) -> bool {
    let kind = |part: &Part| (std::mem::discriminant(&part.content), part.arch);
    part.is_packed && bundle.iter().all(|other| other.is_packed && kind(other) != kind(part))
}

fn read_part(reader: Reader, file: &SourceFile, part: &Part, name: Option<Arc<str>>) -> Facts {
    let location = file.locate(part.heading);
    let header = Image { target: part.arch, ..Image::unread(location.clone()) };
    let mut facts = Facts::default();
    match &part.content {
        Content::Machine(module, unread) => {
            facts.images.push(machine_image(module, location, reader));
            facts.unchecked.extend(unread_lines(file, unread));
        }
        Content::Ptx(version, text) => {
            let shown = text.map(|text| read_ptx(reader, file, text)).and_then(Result::ok);
            let code = Code::Ptx(version.map(|version| (version, location)));
            facts =
                shown.unwrap_or_else(|| Facts { images: vec![Image { code, ..header }], ..facts });
        }
        Content::Other => facts.images.push(header),
    }
    super::name_images(&mut facts, &name);
    for image in facts.images.iter_mut().filter(|_| part.is_packed) {
        image.packing.placement = Placement::Listing;
    }
    facts
}

/// Blank lines stand for the text before it, so that its lines keep their numbers.
fn read_ptx(reader: Reader, file: &SourceFile, text: Span) -> Result<Facts, Unread> {
    let blank = "\n".repeat(file.position(text.start as usize).line as usize - 1);
    ptx::read(reader, &file.rewritten(blank + &file.text()[text.range()]))
}

fn unread_lines(file: &SourceFile, unread: &[Span]) -> Option<Unchecked> {
    let first: Location = file.locate(*unread.first()?);
    let places = counted(unread.len() as u64, "place");
    let reason = format!("its code is cut off or cannot be read in {places}, the first at {first}");
    Some(Unchecked::new(file.name(), Gravity::Unreadable, reason))
}
