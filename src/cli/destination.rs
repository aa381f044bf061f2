//! Writes a file so that it is either whole or as it was before.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::toolchain::RealPath;

/// Writes beside `path` and renames. A link is followed, and a device or pipe is written in place.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), String> {
    let written = if is_stream(path) {
        File::options().append(true).open(path).and_then(|file| buffered(file, write))
    } else {
        replace_file(&path.real_path().unwrap_or_else(|_| path.to_owned()), write)
    };
    settle(written, &format!("`{}`", path.display()))
}

/// `/dev/stdout` may lead to a regular file, which the shell holds open and so must stay.
pub fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    descriptors.iter().any(|prefix| path.starts_with(prefix))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Fails as [`replace`] would for want of a folder or a permission, without touching the file.
pub fn probe(path: &Path) -> Result<(), String> {
    if is_stream(path) && !path.is_dir() {
        return Ok(());
    }
    let real = path.real_path().unwrap_or_else(|_| path.to_owned());
    let probed = if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { draft(&real) };
    settle(probed.map(drop), &format!("`{}`", path.display()))
}

fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let draft = draft(path)?;
    buffered(draft.as_file(), write)?;
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// An empty file beside `path`, with its permissions.
fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let permissions = path.metadata().ok().map(|old| old.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    if !folder.exists() {
        fs::create_dir_all(folder)?;
    }
    // Made as any new file is, so that it gets the user's usual permissions.
    let draft = tempfile::Builder::new()
        .prefix(".ptxlint-")
        .make_in(folder, |path| File::create_new(path))?;
    permissions.into_iter().try_for_each(|old| draft.as_file().set_permissions(old))?;
    Ok(draft)
}

pub fn buffered(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(&mut out).and_then(|()| out.flush())
}

/// Names the cause of a failure. A reader that has gone away is none.
pub fn settle(written: io::Result<()>, place: &str) -> Result<(), String> {
    let Err(error) = written else { return Ok(()) };
    let cause = match error.kind() {
        io::ErrorKind::BrokenPipe => return Ok(()),
        io::ErrorKind::StorageFull => "the disk is full".to_owned(),
        _ => error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase(),
    };
    Err(format!("cannot write to {place}: {cause}"))
}

/// The start of the file that writing to `path` would replace; empty if there is none.
pub fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if !is_stream(path) {
        File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head)).ok();
    }
    head
}
