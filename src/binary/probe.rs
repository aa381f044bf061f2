//! Tells whether a file is worth loading, while reading as little of it as will do.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use memchr::memmem::Finder;
use object::{ReadCache, ReadRef};

use super::host::{self, Purpose, Region};
use super::{Format, SIGNATURES, wheel};

const CHUNK_BYTES: u64 = 128 << 10;

/// `false` only if there is certainly no device code. Damage is left for [`super::walk`] to word.
pub fn may_hold_device_code(mut file: impl Read + Seek, format: Format, size: u64) -> bool {
    if format == Format::Zip {
        return wheel::open(BufReader::new(file))
            .ok()
            .is_none_or(|mut zip| (0..zip.len()).any(|index| wheel::is_wanted(&mut zip, index)));
    }
    let Some(regions) = data_regions(&ReadCache::new(&mut file), format, size) else { return true };
    regions.into_iter().any(|region| holds_signature(&mut file, region).unwrap_or(true))
}

/// The data to search, or `None` if the headers are reason enough to load the file.
fn data_regions<R: Read + Seek>(
    file: &ReadCache<R>,
    format: Format,
    size: u64,
) -> Option<Vec<Region>> {
    let parts = match format {
        Format::Host => vec![(0, size)],
        Format::Archive => host::members(file).ok()??.iter().map(|m| (m.offset, m.size)).collect(),
        _ => return None,
    };
    let mut regions = Vec::new();
    for (start, size) in parts {
        let part = file.range(start, size);
        match Format::of(part.read_bytes_at(0, size.min(Format::HEAD_BYTES as u64)).ok()?) {
            Some(Format::Host) => {}
            Some(_) => return None,
            None => continue,
        }
        let moved =
            |region: Region| Region { offset: region.offset.saturating_add(start), ..region };
        regions.extend(host::regions(part).ok()?.into_iter().map(moved));
    }
    regions.iter().all(|region| region.purpose == Purpose::Data).then_some(regions)
}

fn holds_signature(file: &mut (impl Read + Seek), region: Region) -> io::Result<bool> {
    file.seek(SeekFrom::Start(region.offset))?;
    let mut rest = file.take(region.size);
    let finders = SIGNATURES.each_ref().map(Finder::new);
    let overlap = SIGNATURES[0].len();
    let mut chunk = Vec::with_capacity(region.size.min(CHUNK_BYTES) as usize + overlap);
    while rest.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        if finders.iter().any(|finder| finder.find(&chunk).is_some()) {
            return Ok(true);
        }
        chunk.drain(..chunk.len().saturating_sub(overlap));
    }
    Ok(false)
}
