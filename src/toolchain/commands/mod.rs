//! Looks a source file up in `compile_commands.json`, which is read and never run.

mod moved;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::Deserialize;

use super::flags::{BuildFlags, Disk, words};
use crate::model::Compilation;
use crate::source::normalized;
use crate::source::{MAX_TEXT_BYTES, decode};
use crate::toolchain::RealPath;
use moved::Move;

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

pub struct Database {
    /// The commands of each file, by its real path.
    commands: BTreeMap<PathBuf, Vec<Command>>,
    moved: Option<Move>,
}

impl Database {
    /// The database `given`, or its folder's, or else the one nearest to `source`.
    pub fn path_for(source: &Path, given: Option<&Path>) -> Option<PathBuf> {
        match given {
            Some(folder) if folder.is_dir() => Some(folder.join(FILE_NAME)),
            Some(path) => Some(path.to_owned()),
            None => nearest(&real(source)),
        }
    }

    /// Parses each database once, and again when it has changed under a language server.
    pub fn load(path: &Path) -> Result<Arc<Self>, String> {
        type Loaded = (Option<SystemTime>, Result<Arc<Database>, String>);
        static LOADED: Mutex<BTreeMap<PathBuf, Loaded>> = Mutex::new(BTreeMap::new());
        let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, database)) = loaded.get(path).filter(|(then, _)| *then == modified) {
            return database.clone();
        }
        let database = Self::parse(path).map(Arc::new);
        loaded.insert(path.to_owned(), (modified, database.clone()));
        database
    }

    fn parse(path: &Path) -> Result<Self, String> {
        let mut listed: Vec<Command> = serde_json::from_str(&read(path)?).map_err(|error| {
            format!(
                "it is not a compilation database: {error}; let the build system write it again"
            )
        })?;
        let folder = real(&Path::new(".").join(path).with_file_name(""));
        for command in &mut listed {
            command.directory = folder.join(&command.directory);
            command.file = real(&command.directory.join(&command.file));
        }
        let files: Vec<&Path> = listed.iter().map(|command| &*command.file).collect();
        let moved = Move::find(&folder, &files);
        let mut commands: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for command in listed {
            let here = moved.as_ref().and_then(|moved| moved.apply(&command.file));
            let file = here.map_or_else(|| command.file.clone(), |here| real(&here));
            commands.entry(file).or_default().push(command);
        }
        Ok(Self { commands, moved })
    }

    /// Whether any file that it lists is here.
    pub fn matches_a_file(&self) -> bool {
        self.commands.keys().any(|file| file.is_file())
    }

    /// The flags of each command that compiles `source`, without repeats.
    pub fn flags_of(&self, source: &Path) -> Vec<BuildFlags> {
        let mut distinct = Vec::new();
        for command in self.commands.get(&real(source)).into_iter().flatten() {
            let flags = self.flags(command);
            if !distinct.contains(&flags) {
                distinct.push(flags);
            }
        }
        distinct
    }

    /// For a file that is not listed, such as a header: the include folders of a neighbour.
    pub fn flags_near(&self, source: &Path) -> BuildFlags {
        let neighbour = real(source).ancestors().skip(1).find_map(|folder| {
            let (file, commands) = self.commands.range(folder.to_owned()..).next()?;
            if file.starts_with(folder) { commands.first() } else { None }
        });
        let Some(neighbour) = neighbour else { return BuildFlags::default() };
        let Compilation { quote_dirs, include_dirs, system_dirs, .. } =
            self.flags(neighbour).compilation;
        let compilation =
            Compilation { quote_dirs, include_dirs, system_dirs, ..Default::default() };
        BuildFlags { compilation, ..BuildFlags::default() }
    }

    fn flags(&self, command: &Command) -> BuildFlags {
        let Command { directory, file, command, arguments } = command;
        let arguments = if arguments.is_empty() { &words::of_command(command) } else { arguments };
        BuildFlags::parse(arguments, file, &WorkingFolder { directory, moved: self.moved.as_ref() })
    }
}

/// nvcc takes options from the environment too, and ptxas must then get its share of them.
pub fn with_environment(flags: BuildFlags) -> BuildFlags {
    let from = |variable| words::of_command(&std::env::var(variable).unwrap_or_default());
    let for_ptxas = flags.ptxas.iter().map(|option| format!("-Xptxas=\"{option}\"")).collect();
    let (before, after) = (from("NVCC_PREPEND_FLAGS"), from("NVCC_APPEND_FLAGS"));
    if before.is_empty() && after.is_empty() {
        return flags;
    }
    let command = [vec!["nvcc".into()], before, flags.nvcc.clone(), for_ptxas, after].concat();
    let here = WorkingFolder { directory: Path::new("."), moved: None };
    let whole = BuildFlags::parse(&command, Path::new(""), &here);
    let is_link_time_optimized = flags.is_link_time_optimized || whole.is_link_time_optimized;
    BuildFlags { ptxas: whole.ptxas, is_link_time_optimized, ..flags }
}

/// The folder that a command ran in.
struct WorkingFolder<'a> {
    directory: &'a Path,
    moved: Option<&'a Move>,
}

impl Disk for WorkingFolder<'_> {
    fn locate(&self, path: &str) -> PathBuf {
        let path = real(&self.directory.join(path));
        self.moved.and_then(|moved| moved.apply(&path)).unwrap_or(path)
    }

    fn read(&self, path: &Path) -> Result<String, String> {
        read(path)
    }
}

/// A build folder may be gone, and a path may still lead through it.
fn real(path: &Path) -> PathBuf {
    path.real_path().unwrap_or_else(|_| {
        let direct = normalized(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        direct.real_path().unwrap_or(direct)
    })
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
    let describe = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => "it does not exist".to_owned(),
        kind => format!("it cannot be read: {kind}"),
    };
    let metadata = path.metadata().map_err(describe)?;
    if !metadata.is_file() || metadata.len() > MAX_TEXT_BYTES as u64 {
        return Err("it is not a regular file of at most 1 GiB".into());
    }
    Ok(decode(&fs::read(path).map_err(describe)?).into_owned())
}
