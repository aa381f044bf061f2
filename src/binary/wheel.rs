//! Wheels and other zip files.

use std::io::{Read, Seek};

use zip::ZipArchive;

use super::budget::{self, Budget, MAX_MEMBER_BYTES};
use super::{Fault, Format};

pub fn open<R: Read + Seek>(reader: R) -> Result<ZipArchive<R>, Fault> {
    ZipArchive::new(reader).map_err(|error| format!("the zip file is cut off or damaged ({error})"))
}

pub fn name<R: Read + Seek>(zip: &ZipArchive<R>, index: usize) -> String {
    zip.name_for_index(index).and_then(Result::ok).unwrap_or_default().into_owned()
}

pub fn is_ptx(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ptx"))
}

/// Whether a member is PTX or a binary, by its name and first bytes. Zip files are not nested.
pub fn is_wanted<R: Read + Seek>(zip: &mut ZipArchive<R>, index: usize) -> Result<bool, Fault> {
    let is_ptx = is_ptx(&name(zip, index));
    let mut head = Vec::with_capacity(Format::HEAD_BYTES);
    let member = zip.by_index(index).map_err(unreadable)?;
    member.take(Format::HEAD_BYTES as u64).read_to_end(&mut head).map_err(unreadable)?;
    Ok(is_ptx || Format::of(&head).is_some_and(|format| format != Format::Zip))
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
