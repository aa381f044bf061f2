//! The files in which CuPy and Numba wrap a cubin or PTX.

use std::path::Path;
use std::sync::Arc;

use crate::binary::Format;
use crate::engine::{Facts, Reader, Unread, binaries, ptx};
use crate::source::{SourceFile, decode};

/// CuPy puts a SHA-1 in hexadecimal before the code.
const CUPY_DIGEST_BYTES: usize = 40;
/// The opcodes of a pickle for its protocol, and for a string and bytes with a 32-bit length.
const PROTOCOL: u8 = 0x80;
const STRING: u8 = b'X';
const BYTES: u8 = b'B';

pub fn is_numba_entry(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension == "nbc")
}

/// `None` if the file is neither library's.
pub fn read(reader: Reader, name: &Arc<str>, bytes: &[u8]) -> Option<Result<Facts, Unread>> {
    let parts = if is_numba_entry(name) && bytes.first() == Some(&PROTOCOL) {
        pickled(bytes)
    } else {
        let (digest, code) = bytes.split_at_checked(CUPY_DIGEST_BYTES)?;
        if !digest.iter().all(u8::is_ascii_hexdigit) || !is_code(code) {
            return None;
        }
        vec![code]
    };
    Some(read_parts(reader, name, &parts))
}

fn is_code(bytes: &[u8]) -> bool {
    Format::of(bytes) == Some(Format::Cubin)
        || (bytes.starts_with(b"//") && crate::ptx::is_ptx(&decode(bytes)))
}

/// The code in a pickle, which is searched and never loaded: loading one runs what it names.
fn pickled(mut rest: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(opcode) = memchr::memchr2(STRING, BYTES, rest) {
        rest = &rest[opcode + 1..];
        let Some((length, after)) = rest.split_first_chunk() else { break };
        if let Some((payload, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
            && (payload.starts_with(b"//") || Format::of(payload) == Some(Format::Cubin))
        {
            if is_code(payload) && !parts.contains(&payload) {
                parts.push(payload);
            }
            rest = after;
        }
    }
    parts
}

fn read_parts(reader: Reader, name: &Arc<str>, parts: &[&[u8]]) -> Result<Facts, Unread> {
    if parts.is_empty() {
        return Err(Unread::Foreign(binaries::NO_DEVICE_CODE.into()));
    }
    let mut facts = Facts { files: 1, ..Facts::default() };
    for part in parts {
        facts.append(match Format::of(part) {
            Some(_) => binaries::read(reader, name, part)?,
            None => {
                let text = decode(part);
                ptx::read(reader, &SourceFile::embedded(name.clone(), text.trim_end_matches('\0')))?
            }
        });
    }
    facts.images.iter_mut().for_each(|image| image.packing.is_cached = true);
    Ok(facts)
}
