//! Tells the binary formats apart by their first bytes.

use super::{fatbin, u16_at, u32_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cubin,
    Fatbin,
    /// ELF, PE or COFF for a CPU.
    Host,
    Archive,
    Zip,
}

pub const LFS_POINTER: &str = "it is a Git LFS pointer, not the file; run `git lfs pull`";
pub const THIN_ARCHIVE: &str =
    "it is a thin archive, which only names its members; give those instead";

const COFF_X86_64: u16 = 0x8664;
const COFF_ARM64: u16 = 0xaa64;

impl Format {
    /// Decides from this many bytes or fewer.
    pub const HEAD_BYTES: usize = 64;

    pub fn of(head: &[u8]) -> Option<Self> {
        let head = &head[..head.len().min(Self::HEAD_BYTES)];
        Some(match head {
            [0x7f, b'E', b'L', b'F', ..] if u16_at(head, 18) == Some(object::elf::EM_CUDA.0) => {
                Self::Cubin
            }
            [0x7f, b'E', b'L', b'F', ..] => Self::Host,
            [b'M', b'Z', ..] if head.contains(&0) => Self::Host,
            // The header of a COFF file with over 65,535 sections.
            [0, 0, 0xff, 0xff, 2, 0, ..] => Self::Host,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            _ if head.starts_with(b"!<arch>\n") || Self::is_thin_archive(head) => Self::Archive,
            _ if u32_at(head, 0) == u32_at(&fatbin::SIGNATURE, 0) => Self::Fatbin,
            // An object file has no optional header.
            _ if matches!(u16_at(head, 0)?, COFF_X86_64 | COFF_ARM64) && u16_at(head, 16)? == 0 => {
                Self::Host
            }
            _ => return None,
        })
    }

    pub fn is_thin_archive(head: &[u8]) -> bool {
        head.starts_with(b"!<thin>\n")
    }
}

/// What a checkout holds in place of a large file that was not fetched.
pub fn is_lfs_pointer(head: &[u8]) -> bool {
    head.starts_with(b"version https://git-lfs.github.com/spec/")
}
