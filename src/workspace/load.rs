//! Gets a file's bytes, without reading more of a foreign file than its start.

use std::fs::File;
use std::io::{self, Read, Seek};

use super::{Entry, STDIN_NAME};
use crate::binary::{Format, may_hold_device_code};
use crate::engine::{Unread, binaries};
use crate::source::MAX_TEXT_BYTES;
use crate::text;

const HEAD_BYTES: u64 = 4096;
/// A smaller file takes less time to load than to probe.
const SMALL_BYTES: u64 = 64 * text::KIB;
/// A container is held in memory while it is read.
const MAX_BINARY_BYTES: u64 = 16 * text::GIB;

/// The cause without its number: "permission denied".
pub(super) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    let cause = text.split(" (os error").next().unwrap_or(&text).to_lowercase();
    format!("it cannot be read: {cause}")
}

pub(super) fn load(entry: &Entry) -> Result<Vec<u8>, Unread> {
    let broken = |error: io::Error| Unread::Broken(describe(&error));
    if &*entry.name == STDIN_NAME {
        return read_all(io::stdin().lock(), 0, entry);
    }
    let metadata = entry.path.metadata().map_err(broken)?;
    // Opening a named pipe waits for a writer. One that the shell made for `<(...)` has one.
    let is_open_pipe = entry.is_named
        && ["/dev/fd", "/dev/stdin", "/proc/self/fd"]
            .iter()
            .any(|folder| entry.path.starts_with(folder));
    if !metadata.is_file() && !is_open_pipe {
        return Err(Unread::Foreign(
            "it is not a regular file; give a pipe's content on standard input, as `-`".into(),
        ));
    }
    let mut file = File::open(&entry.path).map_err(broken)?;
    if metadata.len() > SMALL_BYTES && is_host_only(&mut file, metadata.len()).map_err(broken)? {
        return Err(Unread::Foreign(binaries::NO_DEVICE_CODE.into()));
    }
    read_all(file, metadata.len(), entry)
}

/// Most binaries in a build folder have no device code, and most of each is code or debug data.
fn is_host_only(file: &mut File, size: u64) -> io::Result<bool> {
    let mut head = Vec::with_capacity(Format::HEAD_BYTES);
    file.by_ref().take(Format::HEAD_BYTES as u64).read_to_end(&mut head)?;
    let format = Format::of(&head);
    let is_host_only = format.is_some_and(|format| !may_hold_device_code(&mut *file, format, size));
    file.rewind()?;
    Ok(is_host_only)
}

fn read_all(mut input: impl Read, size: u64, entry: &Entry) -> Result<Vec<u8>, Unread> {
    let broken = |error: io::Error| Unread::Broken(describe(&error));
    let mut bytes = Vec::with_capacity(HEAD_BYTES as usize);
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).map_err(broken)?;
    let is_binary = binaries::is_binary(&bytes);
    if !is_binary && !entry.is_named && !entry.promises_text() && !looks_like_text(&bytes) {
        return Err(Unread::Foreign("it is no known format".into()));
    }
    let limit = if is_binary { MAX_BINARY_BYTES } else { MAX_TEXT_BYTES as u64 };
    let is_wanted = is_binary || crate::ptx::is_ptx(&crate::source::decode(&bytes));
    let too_large = || {
        let reason = format!("it is over the limit of {}", text::size(limit));
        if is_wanted { Unread::Broken(reason) } else { Unread::Foreign(reason) }
    };
    if size > limit {
        return Err(too_large());
    }
    bytes
        .try_reserve_exact(size as usize)
        .map_err(|_| Unread::Broken("it does not fit in memory".into()))?;
    input.take(limit).read_to_end(&mut bytes).map_err(broken)?;
    match bytes.len() as u64 {
        read if read > limit => Err(too_large()),
        read if read < size && !is_virtual(entry) => {
            Err(Unread::Broken("it shrank while it was being read".into()))
        }
        _ => Ok(bytes),
    }
}

/// Files under `/sys` claim a size that they do not have.
fn is_virtual(entry: &Entry) -> bool {
    entry.path.starts_with("/sys")
}

fn looks_like_text(head: &[u8]) -> bool {
    !crate::source::decode(head).contains('\0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_shrinks_while_it_is_read_is_refused() {
        let entry = Entry::new("k.ptx".as_ref(), true);
        let text = b".version 8.0";
        let shrank = Unread::Broken("it shrank while it was being read".into());
        assert_eq!(read_all(&text[..], 100, &entry), Err(shrank));
        assert_eq!(read_all(&text[..], text.len() as u64, &entry), Ok(text.to_vec()));
    }
}
