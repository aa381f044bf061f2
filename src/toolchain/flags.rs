//! What is taken from a compiler's command line. Anything not listed here is dropped, so no
//! option that names a program, a plugin or an output gets through.

use std::path::{Path, PathBuf};

use crate::target::Arch;

/// The most response files that one command may name, nested ones included.
const MAX_RESPONSE_FILES: usize = 32;

/// Spellings, and nvcc's own.
const SWITCHES: [(&[&str], &str); 6] = [
    (&["G", "device-debug"], "-G"),
    (&["use_fast_math", "ffast-math"], "--use_fast_math"),
    (&["dc", "device-c", "fgpu-rdc"], "-rdc=true"),
    (&["expt-relaxed-constexpr"], "--expt-relaxed-constexpr"),
    (&["extended-lambda", "expt-extended-lambda"], "--extended-lambda"),
    (&["restrict"], "--restrict"),
];
/// Options of nvcc whose value is a plain word.
const WORD_OPTIONS: [&str; 7] =
    ["std", "fmad", "ftz", "prec-div", "prec-sqrt", "rdc", "relocatable-device-code"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BuildFlags {
    pub include_dirs: Vec<PathBuf>,
    pub forced_includes: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub archs: Vec<Arch>,
    /// The file is compiled as CUDA, whatever its extension.
    pub is_cuda: bool,
    /// Options that change the code.
    pub nvcc: Vec<String>,
    pub ptxas: Vec<String>,
}

impl BuildFlags {
    /// `arguments` come after the program's name, and were given in `folder`.
    pub(super) fn parse(
        arguments: &[String],
        folder: &Path,
        read: impl Fn(&Path) -> Option<String>,
    ) -> Self {
        let mut flags = Self::default();
        let mut pending: Vec<String> = arguments.iter().rev().cloned().collect();
        let mut response_files = 0;
        while let Some(argument) = pending.pop() {
            let Some((name, value)) = split(&argument) else { continue };
            let mut value =
                || value.map(str::to_owned).or_else(|| pending.pop()).unwrap_or_default();
            if matches!(name, "@" | "options-file" | "optf") {
                let text =
                    read(&folder.join(value())).filter(|_| response_files < MAX_RESPONSE_FILES);
                response_files += 1;
                pending.extend(words(&text.unwrap_or_default()).into_iter().rev());
            } else {
                flags.take(name, value, folder);
            }
        }
        flags.archs.sort_unstable();
        flags.archs.dedup();
        flags
    }

    pub fn is_debug(&self) -> bool {
        self.nvcc.iter().any(|flag| flag == "-G")
    }

    fn take(&mut self, name: &str, mut value: impl FnMut() -> String, folder: &Path) {
        match name {
            "I" | "include-path" | "isystem" | "system-include" | "iquote" => {
                self.include_dirs.extend(value().split(',').map(|path| folder.join(path)));
            }
            "include" | "pre-include" => {
                let header = PathBuf::from(value());
                let mut found =
                    [folder].into_iter().chain(self.include_dirs.iter().map(|dir| &**dir));
                self.forced_includes.extend(
                    found.find_map(|dir| Some(dir.join(&header)).filter(|path| path.is_file())),
                );
            }
            "D" | "define-macro" => self.defines.push(value().replace("\\,", ",")),
            "U" | "undefine-macro" => {
                let name = value();
                self.defines.retain(|define| define.split(['=', '(']).next() != Some(&name));
            }
            "arch" | "gpu-architecture" | "gencode" | "generate-code" | "cuda-gpu-arch"
            | "offload-arch" => {
                self.archs.extend(archs_in(&value()));
            }
            "x" => self.is_cuda = value().starts_with("cu"),
            "maxrregcount" => self.take_ptxas(&format!("-maxrregcount={}", value())),
            "Xptxas" | "ptxas-options" => {
                value().split([',', ' ']).for_each(|option| self.take_ptxas(option))
            }
            // Their values are options of other programs.
            "Xcompiler" | "compiler-options" | "Xlinker" | "Xcudafe" | "Xfatbin" => drop(value()),
            _ if WORD_OPTIONS.contains(&name) => {
                let word = value().replace("gnu++", "c++");
                if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+') {
                    self.nvcc
                        .push(format!("{}{name}={word}", if name.len() > 9 { "--" } else { "-" }));
                    self.ptxas.extend((name == "fmad").then(|| format!("--fmad={word}")));
                }
            }
            _ => {
                let switch = SWITCHES.iter().find(|(spellings, _)| spellings.contains(&name));
                self.nvcc.extend(switch.map(|(_, flag)| (*flag).to_owned()));
            }
        }
    }

    fn take_ptxas(&mut self, option: &str) {
        let bare = option.trim_start_matches('-');
        let number = |prefix| bare.strip_prefix(prefix)?.parse::<u32>().ok();
        self.ptxas.extend(number("maxrregcount=").map(|cap| format!("--maxrregcount={cap}")));
        self.ptxas.extend(number("O").or(number("opt-level=")).map(|level| format!("-O{level}")));
    }
}

/// An option's name without dashes, and its value if that is attached.
fn split(argument: &str) -> Option<(&str, Option<&str>)> {
    if let Some(file) = argument.strip_prefix('@') {
        return Some(("@", Some(file)));
    }
    let bare = argument.strip_prefix("--").or(argument.strip_prefix('-'))?;
    for name in ["I", "D", "U", "isystem", "iquote"] {
        if let Some(value) = bare.strip_prefix(name).filter(|value| !value.is_empty()) {
            return Some((name, Some(value.strip_prefix('=').unwrap_or(value))));
        }
    }
    Some(bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value))))
}

/// Of `arch=compute_80,code=[sm_86,compute_80]`, the machine code's, or else the PTX's.
fn archs_in(value: &str) -> Vec<Arch> {
    let named = |prefix: &str| -> Vec<Arch> {
        let names = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        names.filter(|name| name.starts_with(prefix)).filter_map(|name| name.parse().ok()).collect()
    };
    Some(named("sm_")).filter(|real| !real.is_empty()).unwrap_or_else(|| named("compute_"))
}

/// Splits a command line as its shell would.
pub(super) fn words(command: &str) -> Vec<String> {
    let command = if cfg!(windows) {
        command.replace('\\', "/").replace("/\"", "\\\"")
    } else {
        command.into()
    };
    shlex::split(&command).unwrap_or_else(|| command.split_whitespace().map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_shapes_device_code_is_kept() {
        let command = r#"-ccbin ./other -Xcompiler -DHOST -DA=1 -D B -UB --options-file flags.rsp
            "--generate-code=arch=compute_80,code=[compute_80,sm_86]" -arch sm_90a -std=c++17
            -Xptxas -v,-O2 -maxrregcount 64 --run -x cu -c k.cu -o k.o"#;
        let read = |_: &Path| Some(r#"-I"my include" -isystem /opt/x @flags.rsp"#.to_owned());
        let flags = BuildFlags::parse(&words(command), Path::new("/build"), read);
        assert_eq!(flags.include_dirs[..2], ["/build/my include", "/opt/x"].map(PathBuf::from));
        assert_eq!(flags.defines, ["A=1"]);
        assert_eq!(flags.archs, [Arch::sm(86), "90a".parse().unwrap()]);
        assert_eq!(flags.nvcc, ["-std=c++17"]);
        assert_eq!(flags.ptxas, ["-O2", "--maxrregcount=64"]);
        assert!(flags.is_cuda);
    }
}
