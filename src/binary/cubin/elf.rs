//! Bounded access to a cubin's sections, symbols and relocations.

use std::cell::Cell;
use std::sync::Arc;

use object::elf::{FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian as LE, SymbolIndex};

use crate::binary::{Fault, damaged};

pub type Header = FileHeader64<LE>;
pub type Section = SectionHeader64<LE>;

/// Sections and names may overlap, so a small file could be read over and over.
const MAX_PASSES: usize = 16;

pub struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: &'a Header,
    /// With their names, by index.
    pub sections: Vec<(&'a [u8], &'a Section)>,
    pub symbols: SymbolTable<'a, Header>,
    unread: Cell<usize>,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub symbol: u32,
    /// `None`: it is the value in place.
    pub addend: Option<i64>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        if bytes.get(4) == Some(&1) {
            return Err("it is a 32-bit cubin, which cannot be read".into());
        }
        let header = Header::parse(bytes).map_err(|error| damaged("its ELF header", error))?;
        let table: SectionTable<Header> =
            header.sections(LE, bytes).map_err(|error| damaged("its section table", error))?;
        let symbols = table
            .symbols(LE, bytes, object::elf::SHT_SYMTAB)
            .map_err(|error| damaged("its symbol table", error))?;
        if symbols.is_empty() {
            return Err("it has no symbol table".into());
        }
        let unread = Cell::new(bytes.len().saturating_mul(MAX_PASSES));
        let mut elf = Self { bytes, header, sections: Vec::new(), symbols, unread };
        for section in table.iter() {
            let name = table.section_name(LE, section);
            elf.sections.push((elf.take("a section's name", name)?, section));
        }
        Ok(elf)
    }

    fn take(&self, part: &str, bytes: object::Result<&'a [u8]>) -> Result<&'a [u8], Fault> {
        let bytes = bytes.map_err(|error| damaged(part, error))?;
        let unread = self.unread.get().checked_sub(bytes.len());
        self.unread.set(unread.unwrap_or(0));
        unread.map(|_| bytes).ok_or_else(|| "it is damaged: its sections or names overlap".into())
    }

    pub fn data(&self, section: &Section) -> Result<&'a [u8], Fault> {
        self.take("a section", section.data(LE, self.bytes))
    }

    pub fn section(&self, name: &str) -> Option<&'a Section> {
        self.sections.iter().find(|(found, _)| *found == name.as_bytes()).map(|found| found.1)
    }

    /// Empty if there is no such section.
    pub fn data_of(&self, name: &str) -> Result<&'a [u8], Fault> {
        self.section(name).map_or(Ok(&[]), |section| self.data(section))
    }

    pub fn name(&self, symbol: &Sym64<LE>) -> Result<&'a [u8], Fault> {
        self.take("a symbol's name", self.symbols.symbol_name(LE, symbol))
    }

    pub fn symbol(&self, index: u32) -> Option<&'a Sym64<LE>> {
        self.symbols.symbol(SymbolIndex(index as usize)).ok()
    }

    /// The name of a symbol, if it is a function's.
    pub fn function_name(&self, index: u32) -> Option<Arc<str>> {
        let symbol = self.symbol(index).filter(|s| s.st_type() == object::elf::STT_FUNC)?;
        Some(String::from_utf8_lossy(self.name(symbol).ok()?).into())
    }

    /// The index of the section that defines a symbol.
    pub fn section_of(&self, index: u32) -> Option<usize> {
        let section =
            self.symbols.symbol_section(LE, self.symbol(index)?, SymbolIndex(index as usize));
        Some(section.ok()??.0)
    }

    /// Empty for a section of another kind.
    pub fn relocations(&self, section: &Section) -> Result<Vec<Relocation>, Fault> {
        let damaged = |error| damaged("a table of relocations", error);
        let plain = section.rel(LE, self.bytes).map_err(damaged)?.map_or(&[][..], |found| found.0);
        let added = section.rela(LE, self.bytes).map_err(damaged)?.map_or(&[][..], |found| found.0);
        self.data(section)?;
        let plain = plain.iter().map(|entry| Relocation {
            offset: entry.r_offset(LE),
            symbol: entry.r_sym(LE),
            addend: None,
        });
        let added = added.iter().map(|entry| Relocation {
            offset: entry.r_offset(LE),
            symbol: entry.r_sym(LE, false),
            addend: Some(entry.r_addend(LE)),
        });
        Ok(plain.chain(added).collect())
    }
}
