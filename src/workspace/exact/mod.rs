//! Adds the compiler's own figures to what was read, under `--exact`.

mod assemble;
mod compile;
mod relocate;

use std::borrow::Cow;

use super::{Entry, STDIN_NAME};
use crate::engine::{Facts, Reader, binaries};
use crate::model::{Gravity, Unchecked};
use crate::settings::Settings;
use crate::source::{SourceFile, decode};
use crate::toolchain::{BuildFlags, Failure, build_flags};

/// The settings, with the include folders and definitions that the build gives this file.
pub fn settings_for<'a>(entry: &Entry, settings: &'a Settings) -> Cow<'a, Settings> {
    let Ok(mut flags) = flags_of(entry, settings) else { return Cow::Borrowed(settings) };
    if flags.include_dirs.is_empty() && flags.defines.is_empty() {
        return Cow::Borrowed(settings);
    }
    // The user's folders are searched first, and their definitions come last, so both win.
    let mut settings = settings.clone();
    settings.include_dirs.append(&mut flags.include_dirs);
    settings.defines.splice(..0, flags.defines);
    Cow::Owned(settings)
}

fn flags_of(entry: &Entry, settings: &Settings) -> Result<BuildFlags, Unchecked> {
    if !crate::engine::sources::has_source_extension(&entry.name) {
        return Ok(BuildFlags::default());
    }
    let given = settings.compile_commands.as_deref();
    build_flags(&entry.path, given).map_err(|unusable| {
        let here = std::env::current_dir().unwrap_or_default();
        let path = unusable.path.strip_prefix(here).unwrap_or(&unusable.path);
        let gravity = if given.is_some() { Gravity::Failed } else { Gravity::Unreadable };
        Unchecked::new(&path.to_string_lossy().into(), gravity, unusable.reason)
    })
}

/// `reader` has the settings that [`settings_for`] gave.
pub fn refine(reader: Reader, entry: &Entry, bytes: &[u8], facts: &mut Facts) {
    let flags = flags_of(entry, reader.settings).unwrap_or_else(|unusable| {
        facts.unchecked.push(unusable);
        BuildFlags::default()
    });
    let Some(options) = reader.settings.exact.as_ref().filter(|_| !binaries::is_binary(bytes))
    else {
        return;
    };
    let file = SourceFile::new(entry.name.clone(), decode(bytes));
    let failures = if facts.units.is_empty() {
        assemble::refine_images(reader, options, &file, &mut facts.images)
    } else if entry.extension() == "cu" || &*entry.name == STDIN_NAME || flags.is_cuda {
        compile::append_images(reader, options, entry, file.text(), flags, &mut facts.images)
    } else {
        Vec::new()
    };
    facts.unchecked.extend(failures.iter().map(|failure| unchecked(entry, failure)));
}

/// A tool that is missing is reported once, under its own name, and not for each file.
fn unchecked(entry: &Entry, failure: &Failure) -> Unchecked {
    let gravity = if entry.is_named { Gravity::Failed } else { Gravity::Unreadable };
    match failure.broken_tool() {
        Some(tool) => Unchecked::new(&tool.into(), Gravity::Failed, failure.to_string()),
        None => Unchecked::new(&entry.name, gravity, failure.to_string()),
    }
}
