//! Device code, copied to the parent's folder to be read there if a finding needs it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::parent::{self, Object};
use super::system::{locked, mapped_objects, peek};

const MIB: usize = 1 << 20;
const MAX_IMAGE_BYTES: usize = 64 * MIB;
/// Once this much is stored, only small images are, up to twice as much.
const STORAGE_BYTES: usize = 256 * MIB;
const MAX_LIBRARIES: usize = 1 << 16;

const FATBIN: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const FATBIN_WRAPPER: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();

/// What a module or library was made from.
#[derive(Clone, Copy)]
struct Origin {
    /// Of its image, which for a library is compiled only when a kernel is asked for.
    address: u64,
    /// The stored copies of that image, and of the machine code that the load made of it.
    code: Option<u64>,
    compiled: Option<u64>,
}

static LIBRARIES: Mutex<BTreeMap<u64, Origin>> = Mutex::new(BTreeMap::new());

thread_local! {
  /// The machine code that the call in progress has loaded.
  static JUST_LOADED: Cell<Option<u64>> = const { Cell::new(None) };
}

pub fn store(bytes: &[u8]) -> Option<u64> {
    static STORED_BYTES: AtomicUsize = AtomicUsize::new(0);
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let room = if bytes.len() < MIB { 2 * STORAGE_BYTES } else { STORAGE_BYTES };
    let fits = |stored: usize| Some(stored + bytes.len()).filter(|&total| total <= room);
    if bytes.is_empty() || bytes.len() > MAX_IMAGE_BYTES {
        return None;
    }
    STORED_BYTES.try_update(Ordering::Relaxed, Ordering::Relaxed, fits).ok()?;
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    parent::store_image(id, bytes).map(|()| id)
}

pub fn loaded(cubin: &[u8]) {
    if let Some(id) = store(cubin) {
        JUST_LOADED.set(Some(id));
        parent::send(Object::event("module").value("image", id));
    }
}

pub fn load_begins() {
    JUST_LOADED.set(None);
}

pub fn remember(library: u64, address: u64) {
    // The program may free PTX that it has made as soon as it is loaded.
    let head = peek(address, 4);
    let is_text = ![&FATBIN[..], &FATBIN_WRAPPER, b"\x7fELF"].contains(&&head[..]);
    let code = if is_text { text(address, MIB).and_then(|ptx| store(&ptx)) } else { None };
    let mut libraries = locked(&LIBRARIES);
    if libraries.len() < MAX_LIBRARIES || libraries.contains_key(&library) {
        libraries.insert(library, Origin { address, code, compiled: JUST_LOADED.take() });
    }
}

pub fn of_library(library: u64) -> Option<u64> {
    Some(locked(&LIBRARIES).get(&library)?.address)
}

pub fn compiled_for(module: u64) -> Option<u64> {
    locked(&LIBRARIES).get(&module)?.compiled
}

/// Stores what the library was made from, if that is still there and has at most `most` bytes.
pub fn code_of(library: u64, most: usize) -> Option<u64> {
    let origin = *locked(&LIBRARIES).get(&library)?;
    if origin.code.is_some() {
        return origin.code;
    }
    mapped_objects().iter().find(|object| (object.bias..object.end).contains(&origin.address))?;
    let code = store(&read_up_to(origin.address, most)?);
    locked(&LIBRARIES).entry(library).and_modify(|origin| origin.code = code);
    code
}

/// A fatbin, a cubin or PTX in memory, whose size only its content tells.
pub fn read(address: u64) -> Option<Vec<u8>> {
    read_up_to(address, MAX_IMAGE_BYTES)
}

fn read_up_to(mut address: u64, most: usize) -> Option<Vec<u8>> {
    let mut head = peek(address, 64);
    if head.starts_with(&FATBIN_WRAPPER) {
        address = number(&head, 8, 8)?;
        head = peek(address, 64);
    }
    let field = |offset, bytes| number(&head, offset, bytes);
    let size = if head.starts_with(&FATBIN) {
        field(6, 2)?.checked_add(field(8, 8)?)?
    } else if head.starts_with(b"\x7fELF") {
        let segments = field(32, 8)?.checked_add(field(54, 2)? * field(56, 2)?)?;
        segments.max(field(40, 8)?.checked_add(field(58, 2)? * field(60, 2)?)?)
    } else {
        return text(address, most);
    };
    (size <= most as u64).then(|| peek(address, size as usize))
}

pub fn read_file(path_address: u64) -> Option<(String, Vec<u8>)> {
    let path = String::from_utf8(text(path_address, 4096)?).ok()?;
    let metadata = std::fs::metadata(&path).ok()?;
    let is_fit = metadata.is_file() && metadata.len() <= MAX_IMAGE_BYTES as u64;
    let bytes = is_fit.then(|| std::fs::read(&path).ok())??;
    Some((path, bytes))
}

/// The C string at an address that need not be valid.
pub fn text(address: u64, limit: usize) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    while text.len() < limit {
        let part = peek(address.checked_add(text.len() as u64)?, 1 << 16);
        match part.iter().position(|&byte| byte == 0) {
            Some(end) => return Some([&text, &part[..end]].concat()),
            None if part.is_empty() => break,
            None => text.extend(part),
        }
    }
    None
}

fn number(bytes: &[u8], offset: usize, count: usize) -> Option<u64> {
    let bytes = bytes.get(offset..offset + count)?;
    Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_read_to_its_own_end() {
        let at = |bytes: &[u8]| read(bytes.as_ptr() as u64);
        assert_eq!(at(b".version 8.0\0after").unwrap(), b".version 8.0");
        let fatbin = [&FATBIN[..], &[1, 0, 16, 0], &4_u64.to_le_bytes(), b"bodyafter"].concat();
        let wrapper =
            [&FATBIN_WRAPPER[..], &[0; 4], &(fatbin.as_ptr() as u64).to_le_bytes()].concat();
        assert_eq!(at(&wrapper).unwrap(), fatbin[..20]);
        assert_eq!(read(8), None);
    }
}
