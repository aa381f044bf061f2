//! Looks a source file up in `compile_commands.json`, which is read and never run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::Deserialize;

use super::flags::{BuildFlags, words};
use crate::source::{MAX_TEXT_BYTES, decode};

const FILE_NAME: &str = "compile_commands.json";

#[derive(Deserialize)]
struct Command {
    #[serde(default)]
    directory: PathBuf,
    file: PathBuf,
    #[serde(default)]
    command: String,
    #[serde(default)]
    arguments: Vec<String>,
}

/// The first command for each file, by its real path.
type Database = BTreeMap<PathBuf, Command>;

/// A database that cannot be used.
#[derive(Clone, Debug)]
pub struct Unusable {
    pub path: PathBuf,
    pub reason: String,
}

/// How the build compiles `source`, by the database `given` or else the nearest one. A file that
/// it does not list, such as a header, gets the include folders of a neighbour.
pub fn build_flags(source: &Path, given: Option<&Path>) -> Result<BuildFlags, Unusable> {
    let source = real(source);
    let given =
        given.map(|path| if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() });
    let Some(path) = given.or_else(|| nearest(&source)) else { return Ok(BuildFlags::default()) };
    let database = load(&path).map_err(|reason| Unusable { path, reason })?;
    if let Some(command) = database.get(&source) {
        return Ok(command.flags());
    }
    let neighbour = source.ancestors().skip(1).find_map(|folder| {
        database.range(folder.to_owned()..).next().filter(|(file, _)| file.starts_with(folder))
    });
    let include_dirs = neighbour.map(|(_, command)| command.flags().include_dirs);
    Ok(BuildFlags { include_dirs: include_dirs.unwrap_or_default(), ..BuildFlags::default() })
}

impl Command {
    fn flags(&self) -> BuildFlags {
        let arguments =
            if self.arguments.is_empty() { &words(&self.command) } else { &self.arguments };
        BuildFlags::parse(arguments.get(1..).unwrap_or_default(), &self.directory, |path| {
            read(path).ok()
        })
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

/// In a folder above `source` or in its `build`, as far up as the root of the repository.
fn nearest(source: &Path) -> Option<PathBuf> {
    for folder in source.ancestors().skip(1) {
        let candidates = [folder.join(FILE_NAME), folder.join("build").join(FILE_NAME)];
        let found = candidates.into_iter().find(|path| path.is_file());
        if found.is_some() || folder.join(".git").exists() {
            return found;
        }
    }
    None
}

fn read(path: &Path) -> Result<String, String> {
    let metadata =
        path.metadata().map_err(|error| format!("it cannot be read: {}", error.kind()))?;
    if !metadata.is_file() || metadata.len() > MAX_TEXT_BYTES as u64 {
        return Err("it is not a regular file of at most 1 GiB".into());
    }
    let bytes = fs::read(path).map_err(|error| format!("it cannot be read: {}", error.kind()))?;
    Ok(decode(&bytes).into_owned())
}

/// Parses each database once, and again when it has changed under a language server.
fn load(path: &Path) -> Result<Arc<Database>, String> {
    type Loaded = (Option<SystemTime>, Result<Arc<Database>, String>);
    static LOADED: Mutex<BTreeMap<PathBuf, Loaded>> = Mutex::new(BTreeMap::new());
    let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, database)) = loaded.get(path).filter(|(then, _)| *then == modified) {
        return database.clone();
    }
    let database = parse(path).map(Arc::new);
    loaded.insert(path.to_owned(), (modified, database.clone()));
    database
}

fn parse(path: &Path) -> Result<Database, String> {
    let commands: Vec<Command> = serde_json::from_str(&read(path)?).map_err(|error| {
        format!("it is not a compilation database: {error}; let the build system write it again")
    })?;
    let folder =
        real(path.parent().filter(|folder| folder != &Path::new("")).unwrap_or(Path::new(".")));
    let mut database = Database::new();
    for mut command in commands {
        command.directory = folder.join(&command.directory);
        database.entry(real(&command.directory.join(&command.file))).or_insert(command);
    }
    Ok(database)
}
