//! Reads containers and SASS listings into images.

pub(super) mod evidence;
mod listings;
mod relocatable;

use std::sync::Arc;

use rayon::prelude::*;

pub use listings::{is_listing, read_listing};

use super::{Facts, Reader, Unread, ptx};
use crate::binary::{self, Bundle, Entry, Fault, Format, Kind, Member, cubin};
use crate::device::machine;
use crate::figure::Figure;
use crate::model::{Code, Gravity, Image, LineScope, Packing, Unchecked};
use crate::sass::Module;
use crate::source::{self, Location, SourceFile};

pub const NO_DEVICE_CODE: &str = "it holds no device code";

/// Decides from the first 4 KiB or fewer.
pub fn is_binary(head: &[u8]) -> bool {
    Format::of(head).is_some()
}

pub fn read(reader: Reader, name: &Arc<str>, bytes: &[u8]) -> Result<Facts, Unread> {
    let file = File { reader, name };
    let excludes = |member: &str| reader.settings.excludes_member(member);
    let walked =
        binary::walk(bytes, &excludes, |member| file.member(member)).map_err(Unread::Broken)?;
    let mut facts = joined(walked.results.into_iter().flatten());
    if !walked.excluded.is_empty() {
        if facts.images.is_empty() && facts.unchecked.is_empty() {
            let reason = "`exclude` leaves no member with device code";
            facts.unchecked.push(Unchecked::new(name, Gravity::Listed, reason));
        }
        facts.excluded.push((name.clone(), walked.excluded));
    }
    let is_damaged = |part: &Unchecked| part.gravity == Gravity::Unreadable;
    if let [part] = &facts.unchecked[..]
        && is_damaged(part)
        && part.image.is_none()
        && facts.images.iter().all(|image| image.code == Code::Unread)
    {
        return Err(Unread::Broken(part.reason.clone()));
    }
    if facts.images.is_empty() && facts.unchecked.is_empty() {
        return Err(Unread::Foreign(if Format::is_thin_archive(bytes) {
            binary::THIN_ARCHIVE.into()
        } else {
            NO_DEVICE_CODE.into()
        }));
    }
    facts.images.shrink_to_fit();
    Ok(facts)
}

/// Numbers the bundles of one file.
fn joined(bundles: impl Iterator<Item = Facts>) -> Facts {
    let numbered = bundles.zip(0..).map(|(mut facts, bundle)| {
        facts.images.iter_mut().for_each(|image| image.bundle = bundle);
        facts
    });
    numbered.collect()
}

fn name_images(facts: &mut Facts, name: &Option<Arc<str>>) {
    for image in &mut facts.images {
        image.name.clone_from(name);
        image.kernels.iter_mut().for_each(|kernel| kernel.image.clone_from(name));
    }
    facts.syntax_errors.iter_mut().for_each(|error| error.image.clone_from(name));
    facts.unchecked.iter_mut().for_each(|part| part.image.clone_from(name));
}

fn machine_image(module: &Module, location: Location, reader: Reader) -> Image {
    let origin = module.input.origin();
    let constants = module.constant_bytes.map(|bytes| Figure::exact(bytes, origin));
    Image {
        code: Code::Machine,
        target: module.arch,
        packing: Packing { toolkit: module.toolkit, ..Packing::default() },
        constant_bytes: constants.unwrap_or(Figure::unknown(origin)),
        kernels: machine::kernels(module, reader.settings.detail, reader.settings.lines),
        ..Image::unread(location)
    }
}

#[derive(Clone, Copy)]
struct File<'a> {
    reader: Reader<'a>,
    name: &'a Arc<str>,
}

impl File<'_> {
    fn unchecked(self, image: &Option<Arc<str>>, gravity: Gravity, reason: &str) -> Unchecked {
        Unchecked { image: image.clone(), ..Unchecked::new(self.name, gravity, reason) }
    }

    /// The facts of each bundle.
    fn member(self, member: &Member) -> Vec<Facts> {
        let mut bundles: Vec<Facts> =
            member.bundles.par_iter().with_max_len(1).map(|bundle| self.bundle(bundle)).collect();
        for image in bundles.iter_mut().flat_map(|facts| &mut facts.images) {
            image.packing.host = member.host;
        }
        relocatable::connect(&member.bundles, &mut bundles);
        if let Some(fault) = &member.fault {
            let unchecked = vec![self.unchecked(&member.name, Gravity::Unreadable, fault)];
            bundles.push(Facts { unchecked, ..Facts::default() });
        }
        bundles
    }

    fn bundle(self, bundle: &Bundle) -> Facts {
        let entries = bundle.entries.par_iter().with_max_len(1);
        let parts: Vec<Facts> = entries.map(|entry| self.entry(entry, bundle)).collect();
        let mut facts: Facts = parts.into_iter().collect();
        evidence::share(&mut facts.images);
        facts
    }

    /// Reduces one image to facts. One that cannot be read still tells what it was built for.
    fn entry(self, entry: &Entry, bundle: &Bundle) -> Facts {
        let read = match entry.kind {
            Kind::Unreadable(reason) => Err((Gravity::Listed, reason.to_owned())),
            Kind::Cubin => self.cubin(entry).map_err(|fault| (Gravity::Unreadable, fault)),
            Kind::Ptx => self.ptx(entry, bundle).map_err(|fault| (Gravity::Unreadable, fault)),
        };
        let mut facts = read.unwrap_or_else(|(gravity, reason)| Facts {
            images: vec![Image {
                target: entry.arch,
                ..Image::unread(Location::whole(self.name.clone()))
            }],
            unchecked: vec![self.unchecked(&entry.name, gravity, &reason)],
            ..Facts::default()
        });
        let share = entry.stored_bytes / facts.images.len().max(1) as u64;
        for image in &mut facts.images {
            image.packing = Packing {
                placement: bundle.placement,
                stored_bytes: share,
                is_zstd: entry.is_zstd(),
                ..image.packing
            };
            image.kernels.shrink_to_fit();
        }
        name_images(&mut facts, &entry.name);
        facts
    }

    fn cubin(self, entry: &Entry) -> Result<Facts, Fault> {
        let (mut module, bytes) = {
            let bytes = entry.unpack()?;
            let keeps_words = self.reader.settings.lines != LineScope::None;
            (cubin::read(&bytes, self.name, keeps_words)?, bytes.len() as u64)
        };
        // The fatbin's flag for a family has no counterpart in the cubin.
        module.arch = module.arch.map(|own| {
            entry
                .arch
                .filter(|listed| listed.number == own.number)
                .map_or(own, |listed| listed.max(own))
        });
        let image = machine_image(&module, Location::whole(self.name.clone()), self.reader);
        Ok(Facts { images: vec![Image { bytes, ..image }], ..Facts::default() })
    }

    fn ptx(self, entry: &Entry, bundle: &Bundle) -> Result<Facts, Fault> {
        let bytes = entry.unpack()?;
        let file = SourceFile::embedded(self.name.clone(), source::decode(&bytes));
        let read = if self.is_compiled(entry, bundle) { ptx::read_compiled } else { ptx::read };
        read(self.reader, &file).map_err(|(Unread::Foreign(reason) | Unread::Broken(reason))| {
            format!("its PTX cannot be read: {reason}")
        })
    }

    /// Whether cubins stand in for this PTX wherever it is asked about, so that no estimate counts.
    fn is_compiled(self, ptx: &Entry, bundle: &Bundle) -> bool {
        let cubins = bundle.entries.iter().filter(|entry| entry.kind == Kind::Cubin);
        let cubins = || cubins.clone().filter_map(|entry| entry.arch);
        let gpus = self.reader.settings.rules.targets.all_archs();
        match &gpus[..] {
            [] => cubins().any(|cubin| ptx.arch.is_some_and(|own| own.number == cubin.number)),
            gpus => gpus.iter().all(|&gpu| cubins().any(|cubin| cubin.binary_is_promised_on(gpu))),
        }
    }
}
