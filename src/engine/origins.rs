//! Finds the source files that line tables name.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::Diagnostic;
use crate::source::{Location, Sources};

const MAX_FOLDERS_UP: usize = 8;

pub fn keep_existing(diagnostics: &mut [Diagnostic], sources: &dyn Sources) {
    resolve(diagnostics.iter_mut().flat_map(Diagnostic::locations_mut), sources);
}

/// Points each origin at a file that exists and has that line, or drops it.
pub fn resolve<'a>(locations: impl Iterator<Item = &'a mut Location>, sources: &dyn Sources) {
    let mut found = FxHashMap::default();
    for location in locations {
        let Some(origin) = location.origin.take() else { continue };
        let key = (location.file.clone(), origin.file.clone());
        let file = found.entry(key).or_insert_with(|| {
            let named =
                candidates(&location.file, &origin.file).find_map(|it| sources.inspect(&it));
            named.or_else(|| above_here(&origin.file).find_map(|name| sources.quote(&name)))
        });
        let Some((file, start)) = file.as_ref().zip(origin.start()) else { continue };
        if start.line <= file.position(file.text().len()).line {
            let file = file.name().clone();
            location.origin = Some(Arc::new(Location { file, range: origin.range, origin: None }));
        }
    }
}

/// A relative path was relative to where the compiler ran: the output's folder, one above it, or
/// here. Code built on another machine is matched to a file of the same name beside it.
fn candidates<'a>(compiled: &'a str, recorded: &'a str) -> impl Iterator<Item = String> + 'a {
    let folder = Path::new(compiled).parent().unwrap_or(Path::new(""));
    let relative = recorded.strip_prefix("./").unwrap_or(recorded);
    let file_name = recorded.rsplit(['/', '\\']).next().unwrap_or(recorded);
    folder
        .ancestors()
        .map(move |above| above.join(relative))
        .chain([relative.into(), folder.join(file_name)])
        .map(|path| path.to_string_lossy().into_owned())
}

/// From a subfolder, the compiler's folder may be above this one. Only the repository is searched.
fn above_here(recorded: &str) -> impl Iterator<Item = String> {
    let relative = recorded.strip_prefix("./").unwrap_or(recorded);
    let count = if Path::new(relative).is_relative() { MAX_FOLDERS_UP } else { 0 };
    (1..=count).map(move |ups| "../".repeat(ups) + relative)
}
