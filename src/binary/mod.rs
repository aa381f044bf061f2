//! Finds device code in cubins, fatbins, host binaries, archives and wheels.

mod budget;
pub mod cubin;
mod fatbin;
mod format;
mod host;
mod probe;
mod walk;
mod wheel;

pub use fatbin::{Entry, Kind};
pub use format::{Format, LFS_POINTER, THIN_ARCHIVE, is_lfs_pointer};
pub use probe::may_hold_device_code;
pub use walk::{Bundle, Member, images, walk};

/// What is wrong with a file or a part of it, as a clause: "its section table is cut off".
pub type Fault = String;

/// What a fatbin starts with, and a cubin of either ABI.
const SIGNATURES: [[u8; 8]; 3] =
    [fatbin::SIGNATURE, *b"\x7fELF\x02\x01\x01\x33", *b"\x7fELF\x02\x01\x01\x41"];

fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    bytes.get(offset..)?.first_chunk().copied().map(u16::from_le_bytes)
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// `size` bytes from `offset`, if they are all there.
fn slice(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}

/// Words an error of the `object` crate for a part of a file.
fn damaged(part: &str, error: object::Error) -> Fault {
    format!(
        "{part} is cut off or damaged ({})",
        error.to_string().replacen("Invalid", "invalid", 1)
    )
}
