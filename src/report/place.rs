//! How files and places are named in output.

use std::path::Path;

use super::defuse;
use super::style::printable;
use crate::model::Diagnostic;
use crate::source::Location;

/// The place to show a person. Compilers record whole paths, which are shortened where they can be.
pub fn shown(location: &Location) -> Location {
    match &location.origin {
        Some(origin) => {
            Location { file: checkout_path(&origin.file).into(), ..Location::clone(origin) }
        }
        None => location.clone(),
    }
}

/// [`shown`], as `file:line:column`.
pub fn written(location: &Location) -> String {
    leading(&shown(location).to_string())
}

/// A line that starts with a path. GitHub Actions would obey one that started with `::`.
pub fn leading(line: &str) -> String {
    let folder = if defuse::starts_command(line) { "./" } else { "" };
    format!("{folder}{}", printable(line))
}

/// The compiled input and its architectures, unless the lines shown are that input's own.
pub fn input_of(found: &Diagnostic) -> Option<String> {
    if found.location.origin.is_none() && found.location.range.is_some() {
        return None;
    }
    let archs = found.archs.iter().map(ToString::to_string);
    let parts: Vec<String> = found.image.iter().map(ToString::to_string).chain(archs).collect();
    let parts = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
    Some(printable(&format!("{}{parts}", found.location)).into_owned())
}

/// Relative to the current folder if it is under it, and with `/` between its parts.
pub fn checkout_path(file: &str) -> String {
    let path = Path::new(file);
    let here = path.is_absolute().then(|| std::path::absolute(".").ok()).flatten();
    let inside = here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    let inside = inside.strip_prefix(".").unwrap_or(inside);
    let inside = if inside.as_os_str().is_empty() { path } else { inside };
    inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The folder that holds all of `paths`, with its last separator.
pub fn shared_folder<'a>(mut paths: impl Iterator<Item = &'a str>) -> &'a str {
    let folder_of =
        |path| str::trim_end_matches(path, |character| !matches!(character, '/' | '\\'));
    let mut folder = paths.next().map_or("", folder_of);
    for path in paths {
        while !path.starts_with(folder) {
            folder = folder_of(&folder[..folder.len() - 1]);
        }
    }
    folder
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
