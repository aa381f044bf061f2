//! The parts of host binaries and archives that can hold device code.

use object::read::archive::ArchiveFile;
use object::{Architecture, BinaryFormat, Object, ObjectSection, ReadRef, SectionKind};

use super::{Fault, damaged};
use crate::model::Cpu;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Fatbins back to back, which the runtime registers at start-up.
    Fatbins,
    /// The same, before device linking.
    Relocatable,
    /// Any data, with fatbins perhaps among it.
    Data,
}

#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub purpose: Purpose,
    pub offset: u64,
    pub size: u64,
}

/// The sections of an ELF, PE or COFF file to look in, in file order and without overlaps.
pub fn regions<'a>(data: impl ReadRef<'a>) -> Result<Vec<Region>, Fault> {
    let file = object::File::parse(data).map_err(|error| damaged("it", error))?;
    let mut regions = Vec::new();
    for section in file.sections() {
        let name = section.name_bytes().unwrap_or_default();
        if name.is_empty() && file.format() == BinaryFormat::Elf {
            return Err("it is damaged: part of its section table is blank".into());
        }
        // PE cuts names to 8 bytes.
        let purpose = match (name, section.kind()) {
            (b".nv_fatbin" | b".nv_fatb", _) => Purpose::Fatbins,
            (b"__nv_relfatbin" | b"__nv_rel", _) => Purpose::Relocatable,
            (_, SectionKind::Data | SectionKind::ReadOnlyData) => Purpose::Data,
            _ => continue,
        };
        regions.extend(section.file_range().map(|(offset, size)| Region { purpose, offset, size }));
    }
    if file.sections().next().is_none() {
        regions.push(Region { purpose: Purpose::Data, offset: 0, size: data.len().unwrap_or(0) });
    }
    regions.sort_by_key(|region| region.offset);
    let mut end = 0;
    regions.retain(|region| {
        let is_new = region.offset >= end && region.size > 0;
        if is_new {
            end = region.offset.saturating_add(region.size);
        }
        is_new
    });
    Ok(regions)
}

pub fn cpu(bytes: &[u8]) -> Option<Cpu> {
    match object::File::parse(bytes).ok()?.architecture() {
        Architecture::X86_64 => Some(Cpu::X86_64),
        Architecture::Aarch64 => Some(Cpu::Aarch64),
        Architecture::PowerPc64 => Some(Cpu::Power),
        _ => None,
    }
}

#[derive(Clone, Debug)]
pub struct ArchiveMember {
    pub name: String,
    pub offset: u64,
    pub size: u64,
}

/// The members of an `ar` archive; `None` for a thin one, whose members are files of their own.
pub fn members<'a>(data: impl ReadRef<'a>) -> Result<Option<Vec<ArchiveMember>>, Fault> {
    let damaged = |error| damaged("the archive", error);
    let archive = ArchiveFile::parse(data).map_err(damaged)?;
    if archive.is_thin() {
        return Ok(None);
    }
    let member = |member: object::read::archive::ArchiveMember| {
        let (offset, size) = member.file_range();
        let name = &member.name()[..member.name().len().min(MAX_NAME_BYTES)];
        ArchiveMember { name: String::from_utf8_lossy(name).into_owned(), offset, size }
    };
    archive
        .members()
        .map(|found| found.map(member).map_err(damaged))
        .collect::<Result<_, _>>()
        .map(Some)
}

/// Any number of members can share one long name.
const MAX_NAME_BYTES: usize = 1024;
