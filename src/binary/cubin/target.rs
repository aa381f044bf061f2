//! What a cubin was built for, and by which toolkit.

use object::LittleEndian as LE;
use object::read::elf::FileHeader;

use super::elf::Elf;
use crate::binary::{Fault, u32_at};
use crate::sass::attributes;
use crate::target::{Arch, Variant};

/// The ABI of CUDA 13, and of CUDA 12.8 for sm_100 and later.
const NEW_ABI: u8 = 8;
/// In `.nv.compat`.
const SPECIFIC_ATTRIBUTE: u8 = 9;
/// The note's header, its owner's name, then the version and the PTX target.
const TOOLKIT_OFFSET: usize = 28;

pub fn has_new_abi(elf: &Elf) -> bool {
    elf.bytes[8] >= NEW_ABI
}

pub fn arch(elf: &Elf) -> Result<Arch, Fault> {
    let flags = elf.header.e_flags(LE).0;
    let (number, is_specific) = if has_new_abi(elf) {
        let is_marked = attributes::records(elf.data_of(".nv.compat")?)
            .flatten()
            .any(|record| record.attribute == SPECIFIC_ATTRIBUTE && record.value == 1);
        ((flags >> 8) & 0xff, is_marked || flags & 0x8 != 0)
    } else {
        (flags & 0xff, flags & 0x800 != 0)
    };
    if number < 10 {
        return Err("its ELF header names no architecture".into());
    }
    // Only the assembler's command line tells of a family.
    let family = format!("sm_{number}f");
    let tools = elf.data_of(".note.nv.tkinfo")?;
    let variant = match memchr::memmem::find(tools, family.as_bytes()) {
        _ if is_specific => Variant::Specific,
        Some(_) => Variant::Family,
        None => Variant::Portable,
    };
    Ok(Arch { number: number as u16, variant })
}

/// 129 for CUDA 12.9.
pub fn toolkit(elf: &Elf) -> Option<u16> {
    let release = if !has_new_abi(elf) {
        elf.header.e_version(LE)
    } else if elf.section(".note.nv.cuinfo").is_some() {
        u32_at(elf.data_of(".note.nv.cuinfo").ok()?, TOOLKIT_OFFSET)?
    } else {
        let tools = String::from_utf8_lossy(elf.data_of(".note.nv.tkinfo").ok()?);
        let release = tools.split_once("release ")?.1.split_once(',')?.0;
        release.replace('.', "").parse().ok()?
    };
    u16::try_from(release).ok().filter(|release| (50..1000).contains(release))
}
