//! Reads a cubin: an ELF file with a code section and attribute records for each function.

mod elf;
mod lines;
mod linking;
mod ptx;
mod soundness;
mod target;

pub use ptx::EmbeddedPtx;

use std::sync::Arc;

use object::LittleEndian as LE;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use self::elf::{Elf, Section};
use super::{Fault, slice, u32_at};
use crate::figure::{Figure, Origin};
use crate::model::Input;
use crate::sass::attributes::{self, Record};
use crate::sass::decode::{Encoding, decode};
use crate::sass::{Function, Module, Spills};
use crate::source::Location;
use crate::target::Arch;

/// In a symbol's `st_other`.
const KERNEL: u8 = 0x10;
/// The first release that is known to annotate every spill.
const ANNOTATING_TOOLKIT: u16 = 128;

/// The cubin that `bytes` starts with, if it is a whole one. Its tables of headers come last.
pub fn leading(bytes: &[u8]) -> Option<&[u8]> {
    let elf = Elf::parse(bytes).ok()?;
    let header = elf.header;
    let end = |offset: u64, count: u64, size: u16| offset.saturating_add(count * u64::from(size));
    let sections = end(header.e_shoff(LE), elf.sections.len() as u64, header.e_shentsize(LE));
    let segments = end(header.e_phoff(LE), header.e_phnum(LE).into(), header.e_phentsize(LE));
    let contents = elf.sections.iter().filter(|(name, _)| name.starts_with(b".text."));
    let code = contents
        .map(|(_, section)| section.sh_offset(LE).saturating_add(section.sh_size(LE)))
        .max()?;
    slice(bytes, 0, sections.max(segments).max(code))
}

/// With `keeps_words`, each function keeps its instructions.
pub fn read(bytes: &[u8], file: &Arc<str>, keeps_words: bool) -> Result<Module, Fault> {
    let elf = Elf::parse(bytes)?;
    soundness::check(&elf)?;
    let arch = target::arch(&elf)?;
    let mut reader = Reader {
        elf: &elf,
        arch,
        keeps_words: keeps_words && Encoding::of(Some(arch)) == Encoding::Volta,
        place: Location::whole(file.clone()),
        functions: Vec::new(),
        by_section: vec![None; elf.sections.len()],
        by_name: FxHashMap::default(),
    };
    reader.read_code()?;
    reader.read_symbols()?;
    reader.read_attributes()?;
    reader.read_call_graph()?;
    reader.read_lines();

    let toolkit = target::toolkit(&elf);
    let mut functions = reader.functions;
    Spills::mark_rest(&mut functions, toolkit >= Some(ANNOTATING_TOOLKIT));
    let is_relocatable = elf.header.e_type(LE) == object::elf::ET_REL;
    if is_relocatable {
        linking::raise_registers(&mut functions);
    }
    Ok(Module {
        toolkit,
        is_relocatable,
        is_debug: elf.section(".nv_debug_info_reg_sass").is_some(),
        constant_bytes: Some(elf.section(".nv.constant3").map_or(0, |bank| bank.sh_size(LE))),
        functions,
        ..Module::new(Input::Cubin, Some(arch))
    })
}

struct Reader<'a> {
    elf: &'a Elf<'a>,
    arch: Arch,
    keeps_words: bool,
    place: Location,
    functions: Vec<Function>,
    /// Indices into `functions`.
    by_section: Vec<Option<usize>>,
    by_name: FxHashMap<&'a [u8], usize>,
}

impl<'a> Reader<'a> {
    fn in_section(&mut self, section: usize) -> Option<&mut Function> {
        self.by_section.get(section)?.map(|index| &mut self.functions[index])
    }

    /// The function that a symbol names, unless it is an embedded callee.
    fn of_symbol(&mut self, symbol: u32) -> Option<&mut Function> {
        let starts_section = self.elf.symbol(symbol)?.st_value(LE) == 0;
        self.in_section(self.elf.section_of(symbol).filter(|_| starts_section)?)
    }

    /// The function of a section named `PREFIX` and the function's name.
    fn after(&mut self, prefix: &str, section: &[u8]) -> Option<&mut Function> {
        let index = *self.by_name.get(section.strip_prefix(prefix.as_bytes())?)?;
        Some(&mut self.functions[index])
    }

    fn read_code(&mut self) -> Result<(), Fault> {
        for (index, (name, section)) in self.elf.sections.iter().enumerate() {
            if let Some(name) = name.strip_prefix(b".text.") {
                self.by_section[index] = Some(self.functions.len());
                self.by_name.insert(name, self.functions.len());
                self.functions.push(self.function(name, section)?);
            }
        }
        Ok(())
    }

    fn function(&self, name: &[u8], section: &Section) -> Result<Function, Fault> {
        let code = self.elf.data(section)?;
        if i32::try_from(code.len()).is_err() {
            return Err("a function's code is over the limit of 2 GiB".into());
        }
        let name = String::from_utf8_lossy(name).into();
        let mut function = Function {
            body: decode(code, self.arch),
            instructions: Some(Encoding::of(Some(self.arch)).instructions(code.len() as u64)),
            code_hash: Some(xxh3_64(code)),
            subroutines: Some(Vec::new()),
            shared_section_bytes: Some(0),
            param_bytes: Some(0),
            barriers: Some(0),
            ..Function::new(name, self.place.clone(), Input::Cubin)
        };
        if self.keeps_words {
            function.words = code.as_chunks().0.iter().copied().map(u128::from_le_bytes).collect();
        }
        // Older cubins keep these two in the section's header; an attribute overrides them.
        if !target::has_new_abi(self.elf) {
            function.barriers = Some((section.sh_flags(LE).0 >> 20) as u32 & 0x1f);
        }
        if let registers @ 1.. = section.sh_info(LE) >> 24 {
            function.registers = Figure::exact(registers.into(), Origin::Cubin);
        }
        Ok(function)
    }

    fn read_symbols(&mut self) -> Result<(), Fault> {
        let elf = self.elf;
        for (index, symbol) in elf.symbols.iter().enumerate() {
            let section = elf.section_of(index as u32);
            let section = section.filter(|_| symbol.st_type() == object::elf::STT_FUNC);
            let Some(function) = section.and_then(|section| self.in_section(section)) else {
                continue;
            };
            match u32::try_from(symbol.st_value(LE)) {
                Ok(0) => function.is_kernel |= symbol.st_other().0 & KERNEL != 0,
                Ok(offset) => {
                    let name = String::from_utf8_lossy(elf.name(symbol)?).into();
                    function.subroutines.get_or_insert_default().push((offset, name));
                }
                Err(_) => return Err("it is damaged: a function lies outside its section".into()),
            }
        }
        Ok(())
    }

    fn read_attributes(&mut self) -> Result<(), Fault> {
        let elf = self.elf;
        let apply = |record: Record, function: &mut Function| {
            record.apply(function, Origin::Cubin, |symbol| elf.function_name(symbol));
        };
        let records = |section| -> Result<_, Fault> {
            let records = attributes::records(elf.data(section)?);
            Ok(records.map(|record| {
                record.ok_or("it is damaged: an attribute record is blank or cut off")
            }))
        };
        for &(name, section) in &elf.sections {
            if name == b".nv.info" {
                for record in records(section)? {
                    let record = record?;
                    if let Some(function) = record.symbol().and_then(|s| self.of_symbol(s)) {
                        apply(record, function);
                    }
                }
            } else if let Some(function) = self.after(".nv.info.", name) {
                for record in records(section)? {
                    apply(record?, function);
                }
            } else if let Some(function) = self.after(".nv.shared.", name) {
                function.shared_section_bytes = Some(section.sh_size(LE));
                function.shared_alignment = section.sh_addralign(LE);
            } else if name.starts_with(b".rel.text.") || name.starts_with(b".rela.text.") {
                self.name_callees(section)?;
            }
        }
        Ok(())
    }

    fn name_callees(&mut self, relocations: &Section) -> Result<(), Fault> {
        let elf = self.elf;
        let function = self.in_section(relocations.sh_info(LE) as usize);
        if let Some(body) = function.and_then(|function| function.body.as_mut()) {
            for relocation in elf.relocations(relocations)? {
                body.resolve(relocation.offset as u32, || elf.function_name(relocation.symbol));
            }
        }
        Ok(())
    }

    /// Direct calls are the pairs of symbols between the first two markers, whose caller is 0.
    fn read_call_graph(&mut self) -> Result<(), Fault> {
        let elf = self.elf;
        let pairs = elf.data_of(".nv.callgraph")?.chunks_exact(8).skip(1);
        for (caller, callee) in pairs
            .map_while(|pair| u32_at(pair, 0).filter(|&caller| caller != 0).zip(u32_at(pair, 4)))
        {
            if let Some(function) = self.of_symbol(caller) {
                function.callees.extend(elf.function_name(callee));
            }
        }
        Ok(())
    }

    fn read_lines(&mut self) {
        let (elf, place) = (self.elf, self.place.clone());
        lines::read(elf, |section, offset, source| {
            let Some(function) = self.in_section(section) else { return };
            let location = Location { origin: Some(source.clone()), ..place.clone() };
            if offset == 0 && function.location.origin.is_none() {
                function.location = location.clone();
            }
            function.places.push((offset, location));
        });
        self.functions.iter_mut().for_each(|function| function.places.sort_by_key(|place| place.0));
    }
}
