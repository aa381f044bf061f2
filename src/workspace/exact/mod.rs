//! Adds the compiler's own figures to what was read, under `--exact`.

mod assemble;
mod compile;
mod relocate;

use super::{Entry, STDIN_NAME};
use crate::engine::{Facts, Reader, binaries};
use crate::model::{Gravity, Image, Unchecked};
use crate::source::{SourceFile, Sources, decode};
use crate::toolchain::{BuildFlags, Failure};

/// `facts` were read under `flags`. What is compiled from source goes into `bundle`.
pub fn refine(
    reader: Reader,
    entry: &Entry,
    bytes: &[u8],
    flags: BuildFlags,
    bundle: u32,
    facts: &mut Facts,
) {
    let Some(options) = reader.settings.exact.as_ref().filter(|_| !binaries::is_binary(bytes))
    else {
        return;
    };
    let file = SourceFile::new(entry.name.clone(), decode(bytes));
    let is_cuda = entry.extension() == "cu" || &*entry.name == STDIN_NAME;
    let failures = if facts.units.is_empty() {
        assemble::refine_images(reader, options, &file, &mut facts.images)
    } else if flags.compilation.is_cuda.unwrap_or(is_cuda) {
        let (images, failures) = compile::images(reader, options, entry, file.text(), flags);
        facts.images.extend(images.into_iter().map(|image| Image { bundle, ..image }));
        failures
    } else {
        Vec::new()
    };
    facts
        .unchecked
        .extend(failures.iter().map(|failure| unchecked(entry, failure, reader.sources)));
}

/// A tool that is missing is reported once, under its own name, and not for each file.
fn unchecked(entry: &Entry, failure: &Failure, sources: &dyn Sources) -> Unchecked {
    let gravity = match entry.is_named {
        _ if failure.awaits_link() => Gravity::Listed,
        true => Gravity::Failed,
        false => Gravity::Unreadable,
    };
    match failure.broken_tool() {
        Some(tool) => Unchecked::new(&tool.into(), Gravity::Failed, failure.to_string()),
        None => Unchecked::new(&entry.name, gravity, reason(failure, sources)),
    }
}

/// A compiler quotes the line that it refuses, which `#include` may have taken from any file.
fn reason(failure: &Failure, sources: &dyn Sources) -> String {
    let reason = failure.to_string();
    let Failure::Refused { complaint, .. } = failure else { return reason };
    match place_of(complaint) {
        Some((file, line)) if !sources.may_quote(file) => {
            reason.replacen(complaint, &format!("it stopped at {file}:{line}"), 1)
        }
        _ => reason,
    }
}

/// The file and line that a complaint starts with: `k.h(3): error` or `k.h:3:1: error`.
fn place_of(complaint: &str) -> Option<(&str, &str)> {
    complaint.match_indices(['(', ':']).find_map(|(at, _)| {
        let (line, _) = complaint[at + 1..].split_once([')', ':'])?;
        line.parse::<u32>().is_ok().then_some((&complaint[..at], line))
    })
}
