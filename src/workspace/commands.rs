//! Reads a file once for each distinct command that the build compiles it with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Entry, Files, exact};
use crate::engine::{Facts, Reader, Unread, sources};
use crate::model::{Compilation, Gravity, Image, Unchecked};
use crate::settings::Settings;
use crate::toolchain::{BuildFlags, Database};

pub fn read(
    entry: &Entry,
    bytes: &[u8],
    settings: &Settings,
    files: &Files,
) -> Result<Facts, Unread> {
    let reader = Reader { settings, sources: files };
    let (commands, mut unchecked) = commands_of(entry, settings, files);
    let mut readings: Vec<Facts> = Vec::new();
    for flags in commands {
        let mut facts = read_with(reader, entry, bytes, flags, readings.len())?;
        unchecked.append(&mut facts.unchecked);
        if !readings.iter().any(|earlier| is_same_code(earlier, &facts)) {
            readings.push(facts);
        }
    }
    let mut readings = readings.into_iter();
    let first = readings.next().unwrap_or_default();
    let code_of = |Facts { units, images, .. }| Facts { units, images, ..Facts::default() };
    Ok(Facts { unchecked, further_commands: readings.map(code_of).collect(), ..first })
}

fn read_with(
    reader: Reader,
    entry: &Entry,
    bytes: &[u8],
    flags: BuildFlags,
    position: usize,
) -> Result<Facts, Unread> {
    let own_settings;
    let mut reader = reader;
    if flags.compilation != Compilation::default() {
        let command = spelled_like(entry, flags.compilation.clone());
        own_settings = reader.settings.with_command(command);
        reader.settings = &own_settings;
    }
    let mut facts = reader.read(&entry.name, bytes)?;
    exact::refine(reader, entry, bytes, flags, position as u32, &mut facts);
    Ok(facts)
}

/// Commands often differ only in what the file never looks at.
fn is_same_code(one: &Facts, other: &Facts) -> bool {
    let figures = |images: &[Image]| -> Vec<_> {
        let kernels = images.iter().flat_map(|image| &image.kernels);
        kernels.map(|it| (it.name.clone(), it.arch, it.resources)).collect()
    };
    one.units.len() == other.units.len()
        && one.units.iter().zip(&other.units).all(|(one, other)| one.is_same_code(other))
        && figures(&one.images) == figures(&other.images)
}

/// At least one set of flags, and what of the build could not be taken into account.
fn commands_of(
    entry: &Entry,
    settings: &Settings,
    files: &Files,
) -> (Vec<BuildFlags>, Vec<Unchecked>) {
    let no_command = || vec![BuildFlags::default()];
    if !sources::has_source_extension(&entry.name) {
        return (no_command(), Vec::new());
    }
    let given = settings.compile_commands.as_deref();
    let Some(path) = Database::path_for(&entry.path, given) else {
        return (no_command(), Vec::new());
    };
    files.mark_used(&path);
    let database = match Database::load(&path) {
        Ok(database) => database,
        Err(reason) => {
            let gravity = if given.is_some() { Gravity::Failed } else { Gravity::Unreadable };
            return (no_command(), vec![Unchecked::new(&shown(&path), gravity, reason)]);
        }
    };
    let commands = database.flags_of(&entry.path);
    if !commands.is_empty() {
        commands.iter().flat_map(|it| &it.options_files).for_each(|path| files.mark_used(path));
        let unchecked = commands.iter().flat_map(missing_parts).collect();
        return (commands, unchecked);
    }
    let mut unchecked = Vec::new();
    if !database.matches_a_file() {
        let reason = "none of the files that it lists is here, so its flags were not used; \
                      let the build system write it again";
        unchecked.push(Unchecked::new(&shown(&path), Gravity::Unreadable, reason));
    } else if given.is_some() && !sources::is_header(&entry.name) {
        let reason = format!("{} has no command for it, so its macros are not known", shown(&path));
        unchecked.push(Unchecked::new(&entry.name, Gravity::Listed, reason));
    }
    (vec![database.flags_near(&entry.path)], unchecked)
}

/// The system's folders are left out: ptxlint does without the toolkit's headers.
fn missing_parts(flags: &BuildFlags) -> Vec<Unchecked> {
    let mut unchecked = Vec::new();
    for (path, reason) in &flags.unread {
        let reason = format!("the build takes options from it, but {reason}");
        unchecked.push(Unchecked::new(&shown(path), Gravity::Unreadable, reason));
    }
    let Compilation { quote_dirs, include_dirs, .. } = &flags.compilation;
    for folder in quote_dirs.iter().chain(include_dirs).filter(|folder| !folder.exists()) {
        let reason = "the build looks for headers in it, but it does not exist";
        unchecked.push(Unchecked::new(&shown(folder), Gravity::Listed, reason));
    }
    unchecked
}

/// A header then has the same name whether the command or its includer's folder led to it.
fn spelled_like(entry: &Entry, mut compilation: Compilation) -> Compilation {
    if entry.path.is_relative() {
        let Compilation { quote_dirs, include_dirs, system_dirs, forced_includes, .. } =
            &mut compilation;
        for path in [quote_dirs, include_dirs, system_dirs, forced_includes].into_iter().flatten() {
            *path = from_here(path);
        }
    }
    compilation
}

fn from_here(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    match path.strip_prefix(here).or(path.strip_prefix(".")) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        Ok(inside) => inside.to_owned(),
        Err(_) => path.to_owned(),
    }
}

fn shown(path: &Path) -> Arc<str> {
    from_here(path).to_string_lossy().into()
}
