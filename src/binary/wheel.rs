//! Wheels and other zip files.

use std::io::{Read, Seek};

use zip::ZipArchive;

use super::budget::{self, Budget, MAX_MEMBER_BYTES};
use super::{Fault, Format, is_lfs_pointer};
use crate::source::extension;

pub fn open<R: Read + Seek>(reader: R) -> Result<ZipArchive<R>, Fault> {
    ZipArchive::new(reader).map_err(|error| format!("the zip file is cut off or damaged ({error})"))
}

pub fn name<R: Read + Seek>(zip: &ZipArchive<R>, index: usize) -> String {
    zip.name_for_index(index).and_then(Result::ok).unwrap_or_default().into_owned()
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    extension::is_among(extension::without_version(name), extensions)
}

pub fn is_ptx(name: &str) -> bool {
    has_extension(name, &["ptx"])
}

pub fn is_device_code(name: &str) -> bool {
    // macOS keeps each file's attributes in a member that is named after it.
    let is_attributes = name.rsplit('/').next().is_some_and(|name| name.starts_with("._"));
    has_extension(name, &extension::DEVICE_BINARIES) && !is_attributes
}

/// Whether a member is PTX, a binary or another zip file, by its name and first bytes.
pub fn is_wanted<R: Read + Seek>(zip: &mut ZipArchive<R>, index: usize) -> bool {
    let name = name(zip, index);
    let mut head = Vec::with_capacity(Format::HEAD_BYTES);
    let read = zip
        .by_index(index)
        .ok()
        .and_then(|member| member.take(Format::HEAD_BYTES as u64).read_to_end(&mut head).ok());
    has_extension(&name, &["ptx", "whl"])
        || is_device_code(&name)
        || match read {
            Some(_) if !is_lfs_pointer(&head) => Format::of(&head).is_some(),
            // An encrypted archive of documents is no reason for a warning.
            _ => extension::is_host_binary(&name),
        }
}

pub fn unpack<R: Read + Seek>(
    zip: &mut ZipArchive<R>,
    index: usize,
    budget: &Budget,
) -> Result<Vec<u8>, Fault> {
    let member = zip.by_index(index).map_err(unreadable)?;
    let size = member.size();
    budget::within(size, MAX_MEMBER_BYTES)?;
    budget.charge(size)?;
    let mut bytes = budget::buffer(size)?;
    member.take(size + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 != size {
        return Err("it does not decompress to the size that it claims".into());
    }
    Ok(bytes)
}

fn unreadable(error: impl std::fmt::Display) -> Fault {
    format!("it cannot be decompressed ({error})")
}
