//! The fatbin container: alternative images of one module, each perhaps compressed.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::budget::{self, Budget, MAX_IMAGE_BYTES};
use super::{Fault, slice, u16_at, u32_at, u64_at};
use crate::target::{Arch, Variant};
use crate::text::grouped;

/// The magic number, version 1 and a header of 16 bytes.
pub const SIGNATURE: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
const HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 64;
/// Toolkits before CUDA 5 wrote entry headers without the size after decompression.
const MIN_ENTRY_HEADER_BYTES: u64 = 48;
const GROUP: u16 = 0x100;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const OLD_COMPRESSION: u64 = 0x1000;
const OBFUSCATED: u64 = 0x1_0000;
const SPECIFIC: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;
const MAX_LZ4_RATIO: u64 = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ptx,
    Cubin,
    /// Why it cannot be read.
    Unreadable(&'static str),
}

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    /// The member and the entry's number in it; `None` for a file that is one image.
    pub name: Option<Arc<str>>,
    pub kind: Kind,
    pub arch: Option<Arch>,
    /// Its size in the file.
    pub stored_bytes: u64,
    payload: Payload<'a>,
}

#[derive(Clone, Debug)]
enum Payload<'a> {
    Own(Stream<'a>),
    /// A part of a stream that several entries share.
    Shared(Arc<Group<'a>>, Range<usize>),
}

#[derive(Debug)]
struct Group<'a> {
    stream: Stream<'a>,
    unpacked: OnceLock<Result<Cow<'a, [u8]>, Fault>>,
}

#[derive(Clone, Copy, Debug)]
struct Stream<'a> {
    bytes: &'a [u8],
    flags: u64,
    unpacked_bytes: u64,
}

impl<'a> Entry<'a> {
    /// An image that is in no container.
    pub(super) fn loose(kind: Kind, bytes: &'a [u8]) -> Self {
        let stored_bytes = bytes.len() as u64;
        let payload = Payload::Own(Stream { bytes, flags: 0, unpacked_bytes: stored_bytes });
        Self { name: None, kind, arch: None, stored_bytes, payload }
    }

    fn new(header: &[u8], stored_bytes: u64, payload: Payload<'a>) -> Self {
        let half = |offset| u16_at(header, offset).unwrap_or(0);
        let flags = u64_at(header, 40).unwrap_or(0);
        let kind = match half(0) {
            8 => Kind::Unreadable("LTO-IR cannot be read"),
            1 | 2 if flags & OBFUSCATED != 0 => Kind::Unreadable("obfuscated code cannot be read"),
            1 | 2 if flags & OLD_COMPRESSION != 0 => {
                Kind::Unreadable("its compression is older than LZ4 and cannot be read")
            }
            1 => Kind::Ptx,
            2 => Kind::Cubin,
            _ => Kind::Unreadable("it is neither a cubin nor PTX"),
        };
        let variant = match (flags & SPECIFIC != 0, flags & FAMILY != 0) {
            (true, _) => Variant::Specific,
            (_, true) => Variant::Family,
            _ => Variant::Portable,
        };
        let arch =
            Some(Arch { number: half(28), variant }).filter(|a| (10..1000).contains(&a.number));
        Self { name: None, kind, arch, stored_bytes, payload }
    }

    pub fn is_zstd(&self) -> bool {
        let stream = match &self.payload {
            Payload::Own(stream) => stream,
            Payload::Shared(group, _) => &group.stream,
        };
        stream.flags & ZSTD != 0
    }

    /// The image, as the driver would take it.
    pub fn unpack(&self) -> Result<Cow<'_, [u8]>, Fault> {
        match &self.payload {
            Payload::Own(stream) => stream.unpack(),
            Payload::Shared(group, range) => {
                let all = group.unpacked.get_or_init(|| group.stream.unpack());
                let part = all.as_ref().map_err(Fault::clone)?.get(range.clone());
                part.map(Cow::Borrowed).ok_or_else(|| "it lies outside its group".into())
            }
        }
    }

    /// Charges what unpacking it will take, unless that will be refused anyway.
    pub(super) fn charge(&self, budget: &Budget) -> Result<(), Fault> {
        let (stream, bytes) = match &self.payload {
            Payload::Own(stream) => (stream, stream.unpacked_bytes),
            Payload::Shared(group, range) => {
                let share = group.stream.unpacked_bytes / Arc::strong_count(group) as u64;
                (&group.stream, share.max(range.len() as u64).min(group.stream.unpacked_bytes))
            }
        };
        let is_refused =
            matches!(self.kind, Kind::Unreadable(_)) || stream.unpacked_bytes > MAX_IMAGE_BYTES;
        budget.charge(if is_refused { 0 } else { bytes })
    }
}

impl<'a> Stream<'a> {
    fn new(header: &[u8], payload: &'a [u8]) -> Self {
        let flags = u64_at(header, 40).unwrap_or(0);
        if flags & (LZ4 | ZSTD) == 0 {
            return Self { bytes: payload, flags, unpacked_bytes: payload.len() as u64 };
        }
        let packed = u32_at(header, 16).unwrap_or(0) as usize;
        let bytes = &payload[..packed.min(payload.len())];
        Self { bytes, flags, unpacked_bytes: u64_at(header, 56).unwrap_or(0) }
    }

    fn unpack(self) -> Result<Cow<'a, [u8]>, Fault> {
        budget::within(self.unpacked_bytes, MAX_IMAGE_BYTES)?;
        if self.flags & (LZ4 | ZSTD) == 0 {
            return Ok(self.bytes.into());
        }
        let mut image = budget::buffer(self.unpacked_bytes)?;
        let (method, length) = if self.flags & ZSTD != 0 {
            ("zstd", unzstd(self.bytes, &mut image))
        } else if self.unpacked_bytes <= MAX_LZ4_RATIO * self.bytes.len() as u64 {
            image.resize(self.unpacked_bytes as usize, 0);
            ("LZ4", lz4_flex::block::decompress_into(self.bytes, &mut image).ok())
        } else {
            ("LZ4", None)
        };
        if length != Some(self.unpacked_bytes as usize) {
            let claimed = grouped(self.unpacked_bytes);
            return Err(format!(
                "its {method} data is damaged: it does not decompress to the {claimed} bytes it claims"
            ));
        }
        Ok(image.into())
    }
}

fn unzstd(packed: &[u8], image: &mut Vec<u8>) -> Option<usize> {
    thread_local!(static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default());
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress_to_buffer(packed, image).ok())
}

/// The entries of the container that `bytes` starts with, and its length.
pub fn parse(bytes: &[u8]) -> Result<(Vec<Entry<'_>>, usize), Fault> {
    let size = u64_at(bytes, 8).ok_or("a fatbin header is cut off")?;
    if !bytes.starts_with(&SIGNATURE) {
        return Err("a fatbin header is damaged or of an unknown version".into());
    }
    let mut rest = slice(bytes, HEADER_BYTES as u64, size).ok_or_else(|| {
        let left = grouped((bytes.len() - HEADER_BYTES) as u64);
        format!("a fatbin is cut off: it claims {} bytes and {left} are left", grouped(size))
    })?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (whole, header, payload) = split_entry(rest)
            .ok_or("a fatbin is damaged: the sizes of its entries do not add up to its own")?;
        let stream = Stream::new(header, payload);
        if u16_at(header, 0) == Some(GROUP) {
            entries.extend(group(whole, stream).ok_or("a fatbin's table of entries is damaged")?);
        } else {
            entries.push(Entry::new(header, whole.len() as u64, Payload::Own(stream)));
        }
        rest = &rest[whole.len()..];
    }
    Ok((entries, HEADER_BYTES + size as usize))
}

/// The first entry, its header and its payload.
fn split_entry(bytes: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let header = Some(u32_at(bytes, 4)?.into()).filter(|&size| size >= MIN_ENTRY_HEADER_BYTES)?;
    let whole = slice(bytes, 0, u64_at(bytes, 8)?.checked_add(header)?)?;
    let (header, payload) = whole.split_at(header as usize);
    Some((whole, header, payload))
}

/// The members of `fatbinary --concat`, whose headers give their places in one stream.
fn group<'a>(whole: &[u8], stream: Stream<'a>) -> Option<Vec<Entry<'a>>> {
    let table = u32_at(whole, 20)? as usize;
    let count = u64::from(u32_at(whole, table)?);
    let headers = slice(whole, table as u64 + 8, count * ENTRY_HEADER_BYTES as u64)?;
    let group = Arc::new(Group { stream, unpacked: OnceLock::new() });
    let member = |header: &[u8]| {
        let (start, size) = (u32_at(header, 4)? as usize, u64_at(header, 8)?);
        let range = start..start.checked_add(usize::try_from(size).ok()?)?;
        let share = (whole.len() as u64).saturating_mul(size) / stream.unpacked_bytes.max(1);
        Some(Entry::new(header, share, Payload::Shared(group.clone(), range)))
    };
    headers.chunks_exact(ENTRY_HEADER_BYTES).map(member).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One entry of plain PTX for sm_90.
    fn fatbin(text: &[u8; 16]) -> Vec<u8> {
        let mut entry = [0; 64];
        (entry[0], entry[4], entry[8], entry[28]) = (1, 64, 16, 90);
        let header = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0, 80, 0, 0, 0, 0, 0, 0, 0];
        [&header[..], &entry, text].concat()
    }

    #[test]
    fn an_entry_gives_its_kind_architecture_and_payload() {
        let bytes = fatbin(b".version 8.0    ");
        let (entries, length) = parse(&bytes).unwrap();
        assert_eq!((entries.len(), length), (1, bytes.len()));
        assert_eq!((entries[0].kind, entries[0].arch), (Kind::Ptx, Some(Arch::sm(90))));
        assert!(entries[0].unpack().unwrap().starts_with(b".version 8.0"));
    }

    #[test]
    fn no_part_of_a_fatbin_passes_for_a_whole_one() {
        let bytes = fatbin(&[b' '; 16]);
        for length in 0..bytes.len() {
            let is_read = |entries: &[Entry]| entries.iter().any(|it| it.unpack().is_ok());
            assert!(
                !parse(&bytes[..length]).is_ok_and(|(entries, _)| is_read(&entries)),
                "{length}"
            );
        }
    }
}
