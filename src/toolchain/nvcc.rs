//! Compiles CUDA source to PTX.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::cache::hash;
use super::{BuildFlags, Failure, Tool};
use crate::model::{Compilation, MacroOption};
use crate::target::Arch;

const OUTPUT: &str = "output.ptx";
const DEPENDENCIES: &str = "output.d";
const DEFINES: &str = "defines.h";
const COPY: &str = "ptxlint_input.cu";
/// What changes nvcc's output besides its arguments.
const VARIABLES: [&str; 5] =
    ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"];

/// The hash of each file that was included, and `None` for one that would be if it existed.
type Headers = BTreeMap<PathBuf, Option<String>>;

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
    let inputs = format!("{source:?} {arguments:?} {defines:?} {:?}", VARIABLES.map(env::var_os));
    let key = hash(&[nvcc.version.as_bytes(), inputs.as_bytes(), text.as_bytes()]);
    if let Some((headers, ptx)) = nvcc.cache.load(&key)
        && let Ok(headers) = serde_json::from_str::<Headers>(&headers)
        && headers.iter().all(|(path, known)| content_hash(path) == *known)
    {
        return Ok(String::from_utf8_lossy(&ptx).into_owned());
    }

    let scratch = tempfile::tempdir()?;
    let mut command = nvcc.command(scratch.path());
    fs::write(scratch.path().join(DEFINES), defines)?;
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
    let renamed = |text: &str| text.replace(&*input.to_string_lossy(), &source.to_string_lossy());
    let Some(ptx) = read(OUTPUT).ok().filter(|_| finished.succeeded()) else {
        return Err(nvcc.refusal(&renamed(&finished.output)));
    };
    let ptx = renamed(&ptx);
    if let Ok(rule) = read(DEPENDENCIES) {
        let mut included = prerequisites(&rule);
        included.retain(|path| path.is_absolute() && !path.starts_with(scratch.path()));
        let searched: Vec<&Path> = [folder]
            .into_iter()
            .chain(flags.compilation.search_path(true).map(|dir| &**dir))
            .collect();
        if let Ok(headers) = serde_json::to_string(&headers(&included, &searched)) {
            nvcc.cache.store(&key, &headers, ptx.as_bytes());
        }
    }
    Ok(ptx)
}

/// The arguments, and the text of a header that they name.
///
/// nvcc pastes its arguments into shell commands, so a definition that is more than a plain word
/// or number goes into the header.
fn arguments(arch: Option<Arch>, flags: &BuildFlags) -> Result<(Vec<String>, String), Failure> {
    let fixed =
        ["-ptx", "-w", "-x", "cu", "-MD", "-MF", DEPENDENCIES, "-o", OUTPUT, "-include", DEFINES];
    let mut arguments = Vec::from(fixed.map(String::from));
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

/// A new file of the same name in another searched folder could take a header's place.
fn headers(included: &[PathBuf], searched: &[&Path]) -> Headers {
    let searched: Vec<PathBuf> =
        searched.iter().filter_map(|folder| std::path::absolute(folder).ok()).collect();
    let names = included
        .iter()
        .flat_map(|path| searched.iter().filter_map(|folder| path.strip_prefix(folder).ok()));
    let rivals = names.flat_map(|name| searched.iter().map(move |folder| folder.join(name)));
    let hashed = |path: PathBuf| {
        let hash = content_hash(&path);
        (path, hash)
    };
    included.iter().cloned().chain(rivals).map(hashed).collect()
}

fn content_hash(path: &Path) -> Option<String> {
    let content = path.is_file().then(|| fs::read(path).ok()).flatten()?;
    Some(format!("{:x}", xxhash_rust::xxh3::xxh3_128(&content)))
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
