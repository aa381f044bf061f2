//! Reads machine code: raw instructions and disassembly listings.
