//! The DWARF line table that `-lineinfo` and `-G` leave in a cubin.

use std::sync::Arc;

use gimli::{
    AttributeValue, ColumnType, DebugLine, DebugLineOffset, DwLne, EndianSlice,
    IncompleteLineProgram, LineInstruction, LineProgramHeader, LineRow, LittleEndian, Reader,
};
use object::read::elf::Sym;

use super::elf::Elf;
use crate::binary::u64_at;
use crate::source::{Location, is_library_header, recorded_path};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// NVIDIA's extension: the rows that follow were inlined at an earlier row of the sequence.
const INLINED_AT: DwLne = DwLne(0x90);
const MAX_PATH_BYTES: usize = 4096;

/// Calls `add` with a section's index, an offset in it, and the source of the code from there on.
/// A damaged table gives fewer lines: the figures do not depend on it.
pub fn read(elf: &Elf, add: impl FnMut(usize, u32, &Arc<Location>)) {
    read_table(elf, ".debug_line", add);
}

/// The same for the lines of the PTX that the cubin holds.
pub fn read_of_ptx(elf: &Elf, add: impl FnMut(usize, u32, &Arc<Location>)) {
    read_table(elf, ".nv_debug_line_sass", add);
}

fn read_table(elf: &Elf, name: &str, mut add: impl FnMut(usize, u32, &Arc<Location>)) {
    let Some(table) = relocated(elf, name) else { return };
    let section = DebugLine::new(&table, LittleEndian);
    let mut offset = 0;
    while let Ok(program) = section.program(DebugLineOffset(offset), 8, None, None) {
        let header = program.header();
        offset += header.unit_length() + usize::from(header.format().initial_length_size());
        run(program, &mut add);
    }
}

/// The table, with each address made its section's index over its offset.
fn relocated(elf: &Elf, name: &str) -> Option<Vec<u8>> {
    let mut table = elf.data(elf.section(name)?).ok()?.to_vec();
    let sections = [".rel", ".rela"].map(|prefix| elf.section(&format!("{prefix}{name}")));
    for relocation in sections.into_iter().flatten().flat_map(|s| elf.relocations(s)).flatten() {
        let Some(section) = elf.section_of(relocation.symbol) else { continue };
        let place = table.get_mut(usize::try_from(relocation.offset).ok()?..)?.get_mut(..8)?;
        let addend = relocation.addend.map(i64::cast_unsigned).or(u64_at(place, 0))?;
        let offset = elf.symbol(relocation.symbol)?.st_value(object::LittleEndian);
        let address = (section as u64) << 32 | u64::from(offset.wrapping_add(addend) as u32);
        place.copy_from_slice(&address.to_le_bytes());
    }
    Some(table)
}

fn run(
    mut program: IncompleteLineProgram<Slice>,
    add: &mut impl FnMut(usize, u32, &Arc<Location>),
) {
    let header = program.header().clone();
    let mut paths = vec![None; header.file_names().len() + 2];
    let (mut instructions, mut row) = (header.instructions(), LineRow::new(&header));
    let mut sequence: Vec<Option<Arc<Location>>> = Vec::new();
    let mut call_site = 0_usize;
    while let Ok(Some(instruction)) = instructions.next_instruction(&header) {
        if let LineInstruction::UnknownExtended(INLINED_AT, mut operands) = instruction {
            call_site = operands.read_uleb128().unwrap_or(0) as usize;
        }
        if row.execute(instruction, &mut program) != Ok(true) {
            continue;
        }
        if row.end_sequence() {
            (sequence, call_site) = (Vec::new(), 0);
        } else {
            let caller = call_site.checked_sub(1).and_then(|index| sequence.get(index)?.as_ref());
            // Code from a library's header is shown where the user's own source calls it.
            let place = match (place(&header, &row, &mut paths), caller) {
                (Some(place), Some(caller)) if is_library_header(&place.file) => {
                    Some(caller.clone())
                }
                (place, _) => place.map(Arc::new),
            };
            if let Some(place) = &place {
                add((row.address() >> 32) as usize, row.address() as u32, place);
            }
            sequence.push(place);
        }
        row.reset(&header);
    }
}

fn place(
    header: &LineProgramHeader<Slice>,
    row: &LineRow,
    paths: &mut [Option<Arc<str>>],
) -> Option<Location> {
    let known = paths.get_mut(usize::try_from(row.file_index()).ok()?)?;
    // The table of the PTX's lines names no file.
    if header.file_names().is_empty() {
        *known = Some("".into());
    }
    if known.is_none() {
        let file = row.file(header)?;
        let name = text(file.path_name())?;
        let is_absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
        let folder = file.directory(header).and_then(text).filter(|_| !is_absolute);
        let path = folder.map_or_else(|| name.clone(), |folder| format!("{folder}/{name}"));
        *known = Some(recorded_path(&path).into());
    }
    let column = match row.column() {
        ColumnType::Column(column) => column.get() as u32,
        ColumnType::LeftEdge => 0,
    };
    Some(Location::point(known.clone()?, u32::try_from(row.line()?.get()).ok()?, column))
}

fn text(value: AttributeValue<Slice>) -> Option<String> {
    match value {
        AttributeValue::String(text) if text.len() <= MAX_PATH_BYTES => {
            Some(String::from_utf8_lossy(text.slice()).into_owned())
        }
        _ => None,
    }
}
