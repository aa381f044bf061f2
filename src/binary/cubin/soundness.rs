//! Notices a cubin in which a stretch has been overwritten with zeros, as an interrupted copy or
//! download leaves it. Zeros are valid ELF, so it would read as a cubin with less in it.

use object::LittleEndian as LE;
use object::elf::{PT_NULL, SHT_NULL, STT_FUNC};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};

use super::elf::Elf;
use crate::binary::Fault;

/// Whole instructions under every encoding, and none is all zeros.
const CODE_STRIDE: usize = 32;

pub fn check(elf: &Elf) -> Result<(), Fault> {
    let blank = |part: &str| Err(format!("it is damaged: part of its {part} is blank"));
    let mut sections = elf.sections.iter().skip(1);
    if sections.any(|(name, section)| name.is_empty() || section.sh_type(LE) == SHT_NULL) {
        return blank("section table");
    }
    let segments = elf.header.program_headers(LE, elf.bytes).unwrap_or_default();
    if segments.iter().any(|segment| segment.p_type(LE) == PT_NULL) {
        return blank("segment table");
    }
    let mut has_symbol = vec![false; elf.sections.len()];
    for (index, symbol) in elf.symbols.iter().enumerate() {
        if symbol.st_type() == STT_FUNC
            && symbol.st_value(LE) == 0
            && let Some(section) = elf.section_of(index as u32)
            && let Some(has_symbol) = has_symbol.get_mut(section)
        {
            *has_symbol = true;
        }
    }
    for (&(name, section), has_symbol) in elf.sections.iter().zip(has_symbol) {
        if !name.starts_with(b".text.") {
            continue;
        }
        if !has_symbol {
            return blank("symbol table");
        }
        if elf.data(section)?.as_chunks().0.contains(&[0; CODE_STRIDE]) {
            return blank("code");
        }
    }
    Ok(())
}
