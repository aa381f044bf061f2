//! Compiles CUDA source to PTX.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::cache::hash;
use super::cleanup::Scratch;
use super::headers::{Headers, Inputs};
use super::{BuildFlags, Failure, Tool};
use crate::model::{Compilation, MacroOption};
use crate::source::recorded_path;
use crate::target::Arch;

const OUTPUT: &str = "output.ptx";
const DEPENDENCIES: &str = "output.d";
const DEFINES: &str = "defines.h";
const COPY: &str = "ptxlint_input.cu";
/// What changes nvcc's output besides its arguments.
const VARIABLES: [&str; 6] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
];

/// The PTX, with line tables, of `text` as the content of the absolute path `source`.
/// With no architecture, nvcc chooses.
pub fn compile(
    nvcc: &Tool,
    source: &Path,
    text: &str,
    arch: Option<Arch>,
    flags: &BuildFlags,
) -> Result<String, Failure> {
    let folder = source.parent().unwrap_or(source);
    let (arguments, defines) = arguments(arch, flags)?;
    let setting = (nvcc.installation(), VARIABLES.map(env::var_os));
    let inputs = format!("{source:?} {arguments:?} {defines:?} {setting:?}");
    let key = hash(&[nvcc.version.as_bytes(), inputs.as_bytes(), text.as_bytes()]);
    if let Some((headers, ptx)) = nvcc.cache.load(&key)
        && let Ok(headers) = serde_json::from_str::<Headers>(&headers)
        && headers.are_unchanged()
    {
        return Ok(String::from_utf8_lossy(&ptx).into_owned());
    }

    let scratch = Scratch::new()?;
    let mut command = nvcc.command(scratch.path());
    fs::write(scratch.path().join(DEFINES), &defines)?;
    let started = scratch.path().join(DEFINES).metadata()?.modified()?;
    // The text may come from an editor or standard input, or be in an encoding that nvcc refuses.
    let is_saved = source.is_file() && fs::read(source).is_ok_and(|bytes| bytes == text.as_bytes());
    let input = if is_saved { source.to_owned() } else { scratch.path().join(COPY) };
    if !is_saved {
        fs::write(&input, text)?;
        command.arg(format!("-I{}", listed_path(folder)?));
    }
    command.args(&arguments).arg(shell_safe(&input)?);
    let finished = nvcc.run(&mut command)?;
    let read = |name| {
        fs::read(scratch.path().join(name))
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let Some(ptx) = read(OUTPUT).ok().filter(|_| finished.succeeded()) else {
        let output = finished.output.replace(&*input.to_string_lossy(), &source.to_string_lossy());
        return Err(nvcc.refusal(&output));
    };
    let ptx = with_source_named(&ptx, &input, source);
    if let Ok(rule) = read(DEPENDENCIES) {
        let mut included = prerequisites(&rule);
        included.retain(|path| path.is_absolute() && !path.starts_with(scratch.path()));
        let searched = flags.compilation.search_path(true);
        let folders: Vec<_> = searched.filter_map(|it| std::path::absolute(it).ok()).collect();
        let mut system_folders = search_path(&finished.output);
        system_folders.retain(|system| !folders.contains(system) && system != folder);
        let own_texts = [text, &defines];
        let inputs =
            Inputs { included, own_texts, own_folder: folder, folders, system_folders, started };
        if let Some(Ok(headers)) = Headers::record(inputs).as_ref().map(serde_json::to_string) {
            nvcc.cache.store(&key, &headers, ptx.as_bytes());
        }
    }
    Ok(ptx)
}

/// Puts `source` in the line table in place of the `copy` that was compiled.
fn with_source_named(ptx: &str, copy: &Path, source: &Path) -> String {
    let names_copy = |line: &str| {
        line.trim_start().starts_with(".file")
            && line.split('"').nth(1).is_some_and(|path| Path::new(&*recorded_path(path)) == copy)
    };
    let renamed = |line: &str| match line.split_once('"') {
        Some((start, _)) if names_copy(line) => format!("{start}\"{}\"\n", source.display()),
        _ => line.to_owned(),
    };
    ptx.split_inclusive('\n').map(renamed).collect()
}

/// The arguments, and the text of a header that they name.
///
/// nvcc pastes its arguments into shell commands, so a definition that is more than a plain word
/// or number goes into the header.
fn arguments(arch: Option<Arch>, flags: &BuildFlags) -> Result<(Vec<String>, String), Failure> {
    let fixed =
        ["-ptx", "-w", "-x", "cu", "-MD", "-MF", DEPENDENCIES, "-o", OUTPUT, "-include", DEFINES];
    let mut arguments = Vec::from(fixed.map(String::from));
    // gcc and clang then list the folders that they search.
    arguments.extend(cfg!(unix).then(|| "-Xcompiler=-v".to_owned()));
    arguments.extend((!flags.is_debug()).then(|| "-lineinfo".to_owned()));
    arguments.extend(arch.map(|arch| format!("-arch={arch}")));
    arguments.extend_from_slice(&flags.nvcc);
    let Compilation { quote_dirs, include_dirs, system_dirs, forced_includes, macros, .. } =
        &flags.compilation;
    for folder in quote_dirs {
        arguments.push(format!("-Xcompiler=-iquote,\"{}\"", listed_path(folder)?));
    }
    for folder in include_dirs {
        arguments.push(format!("-I{}", listed_path(folder)?));
    }
    for folder in system_dirs {
        arguments.push(format!("-isystem={}", listed_path(folder)?));
    }
    for header in forced_includes {
        // One that was not found may be among the compiler's own.
        let name = if header.is_file() { listed_path(header)? } else { listed(header)? };
        arguments.push(format!("-include={name}"));
    }
    let is_plain = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte))
    };
    let mut header = String::new();
    for (index, option) in macros.iter().enumerate() {
        // Only the last for each name counts, so the order of the two kinds does not matter.
        if macros[index + 1..].iter().any(|later| later.name() == option.name()) {
            continue;
        }
        match option {
            MacroOption::Define { name, value } if is_plain(name) && is_plain(value) => {
                arguments.push(format!("-D{name}={value}"));
            }
            MacroOption::Undefine { name } if is_plain(name) => arguments.push(format!("-U{name}")),
            _ => header += &option.directive(),
        }
    }
    Ok((arguments, header))
}

fn shell_safe(path: &Path) -> Result<&Path, Failure> {
    let is_special =
        |c: &char| matches!(c, '$' | '`' | '"') || c.is_control() || (*c == '\\' && cfg!(unix));
    let special = path.to_string_lossy().chars().find(is_special);
    special.map_or(Ok(path), |special| Err(Failure::UnsafePath(path.to_owned(), special)))
}

/// A path for an option that takes a list, as seen from any folder.
fn listed_path(path: &Path) -> Result<String, Failure> {
    listed(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}

fn listed(path: &Path) -> Result<String, Failure> {
    let text = shell_safe(path)?.to_string_lossy().into_owned();
    if text.contains(',') { Err(Failure::UnsafePath(path.to_owned(), ',')) } else { Ok(text) }
}

/// The files after the colon of a Make rule, which nvcc writes one to a line.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(" : ").map_or("", |(_, files)| files).lines();
    let unescaped =
        |line: &str| line.trim().trim_end_matches(" \\").replace("\\ ", " ").replace("\\#", "#");
    files.map(unescaped).map(PathBuf::from).collect()
}

/// The folders that the host compiler searches, or would if they existed, from what `-v` prints.
fn search_path(output: &str) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut is_in_list = false;
    for line in output.lines() {
        if let Some(quoted) = line.strip_prefix("ignoring nonexistent directory ") {
            folders.push(quoted.trim_matches('"').into());
        } else if let Some(folder) = line.strip_prefix(' ') {
            folders.extend(is_in_list.then(|| folder.into()));
        } else {
            is_in_list = line.ends_with("search starts here:");
        }
    }
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_shell_would_expand_becomes_an_argument() {
        let macros = ["N=4,", "N=4", "CALL(x)=$(x)", "LIST=1,2"].map(MacroOption::define).to_vec();
        let with = |compilation| BuildFlags { compilation, ..Default::default() };
        let (listed, header) =
            arguments(None, &with(Compilation { macros, ..Default::default() })).unwrap();
        assert_eq!(listed.last().unwrap(), "-DN=4");
        assert_eq!(header, "#define CALL(x) $(x)\n#define LIST 1,2\n");
        let flags = with(Compilation { include_dirs: vec!["/a/`b`".into()], ..Default::default() });
        assert!(matches!(arguments(None, &flags), Err(Failure::UnsafePath(_, '`'))));
    }
}
