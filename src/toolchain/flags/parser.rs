//! Reads a command's options in order. What nvcc hands to the host compiler is read in a second
//! pass, as that compiler's options.

use std::path::{Path, PathBuf};

use super::dialect::{Dialect, split};
use super::ptxas::{self, long_name};
use super::{BuildFlags, CodeTarget, Disk, RELOCATABLE, words};
use crate::model::{Compilation, MacroOption};
use crate::target::Arch;

/// The most options files that one command may name, nested ones included.
const MAX_OPTIONS_FILES: usize = 32;

/// Options of nvcc that change the device code, or whether it compiles. Each has its spellings,
/// clang's among them, and the last is the one that is passed on.
const SWITCHES: [&[&str]; 10] = [
    &["G", "device-debug"],
    &["ffast-math", "use_fast_math"],
    &["ewp", "extensible-whole-program"],
    &["expt-extended-lambda", "extended-lambda"],
    &["nohdinitlist", "no-host-device-initializer-list"],
    &["nohdmoveforward", "no-host-device-move-forward"],
    &["allow-unsupported-compiler"],
    &["expt-relaxed-constexpr"],
    &["extra-device-vectorization"],
    &["restrict"],
];
/// The same, for those whose value is a plain word.
const WITH_VALUE: [&[&str]; 14] = [
    &["rdc", "relocatable-device-code"],
    &["Ofc", "Ofast-compile"],
    &["jtd", "jump-table-density"],
    &["default-stream"],
    &["device-stack-protector"],
    &["dopt"],
    &["fmad"],
    &["ftemplate-depth"],
    &["ftz"],
    &["maxrregcount"],
    &["prec-div"],
    &["prec-sqrt"],
    &["sanitize"],
    &["std"],
];
/// The options that nvcc also hands to ptxas, after those of `-Xptxas`.
const FOR_PTXAS_TOO: [&str; 6] = [
    "--maxrregcount=",
    "--fmad=",
    "--Ofast-compile=",
    "--device-stack-protector=",
    "--sanitize=",
    "--extensible-whole-program",
];
/// The macro that nvcc defines under an option.
const IMPLIED_MACROS: [(&str, &str); 6] = [
    (RELOCATABLE, "__CUDACC_RDC__"),
    ("--device-debug", "__CUDACC_DEBUG__"),
    ("--extensible-whole-program", "__CUDACC_EWP__"),
    ("--extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"),
    ("--expt-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__"),
    ("--default-stream=per-thread", "CUDA_API_PER_THREAD_DEFAULT_STREAM"),
];

pub fn parse(command: &[String], file: &Path, disk: &dyn Disk) -> BuildFlags {
    let dialect = Dialect::of(command);
    let mut own = Parser::new(disk);
    own.parse(command.get(1..).unwrap_or_default(), dialect);
    let mut host = Parser::new(disk);
    host.parse(&own.for_host, if cfg!(windows) { Dialect::Msvc } else { Dialect::Gcc });
    own.finish(host, file)
}

struct Parser<'a> {
    disk: &'a dyn Disk,
    flags: BuildFlags,
    /// The arguments still to be read, the next one last.
    pending: Vec<String>,
    options_files: usize,
    for_host: Vec<String>,
    for_ptxas: Vec<String>,
    /// As they are spelled, since they are looked for once all folders are known.
    forced_includes: Vec<String>,
    after_dirs: Vec<PathBuf>,
    /// The values of `-arch` and `-code`, which make a pair.
    arch: String,
    codes: Vec<String>,
}

impl<'a> Parser<'a> {
    fn new(disk: &'a dyn Disk) -> Self {
        Self {
            disk,
            flags: BuildFlags::default(),
            pending: Vec::new(),
            options_files: 0,
            for_host: Vec::new(),
            for_ptxas: Vec::new(),
            forced_includes: Vec::new(),
            after_dirs: Vec::new(),
            arch: String::new(),
            codes: Vec::new(),
        }
    }

    fn parse(&mut self, arguments: &[String], dialect: Dialect) {
        self.push(arguments.to_vec());
        while let Some(argument) = self.pending.pop() {
            // nvcc has no such options, and under CMake it passes them on.
            let is_for_host = ["-iquote", "-idirafter", "-imacros", "-isystem/", "-Wp,"]
                .iter()
                .any(|start| argument.starts_with(start) && argument.len() > start.len());
            if dialect == Dialect::Nvcc && is_for_host {
                self.for_host.push(argument);
            } else if let Some((name, attached)) = split(&argument, dialect) {
                self.take(name, attached, dialect);
            }
        }
    }

    /// Makes `arguments` the next to be read.
    fn push(&mut self, arguments: Vec<String>) {
        // These only mark the next word, and may stand between an option and its value.
        let is_marker = |word: &String| word == "-Xclang" || word == "-Xpreprocessor";
        self.pending.extend(arguments.into_iter().filter(|word| !is_marker(word)).rev());
    }

    fn value(&mut self, attached: Option<&str>) -> String {
        attached.map(str::to_owned).or_else(|| self.pending.pop()).unwrap_or_default()
    }

    fn values(&mut self, attached: Option<&str>, dialect: Dialect) -> Vec<String> {
        let value = self.value(attached);
        if dialect == Dialect::Nvcc { words::of_list(&value) } else { vec![value] }
    }

    fn names(&mut self, attached: Option<&str>, dialect: Dialect) -> Vec<String> {
        self.values(attached, dialect).iter().map(|name| name.replace('"', "")).collect()
    }

    fn paths(&mut self, attached: Option<&str>, dialect: Dialect) -> Vec<PathBuf> {
        self.names(attached, dialect).iter().map(|name| self.disk.locate(name)).collect()
    }

    /// The value of an option that nvcc pastes into another program's command line.
    fn forwarded(&mut self, attached: Option<&str>) -> Vec<String> {
        words::of_command(&self.values(attached, Dialect::Nvcc).join(" "))
    }

    fn take(&mut self, name: &str, attached: Option<&str>, dialect: Dialect) {
        match name {
            "@" => {
                let text = self.options_file(&self.disk.locate(attached.unwrap_or_default()));
                self.push(words::of_command(&text));
            }
            "optf" | "options-file" => {
                let paths = self.paths(attached, Dialect::Nvcc);
                let texts: Vec<_> = paths.iter().map(|path| self.options_file(path)).collect();
                self.push(words::of_options_file(&texts.join("\n")));
            }
            "Wp," => self.push(attached.unwrap_or_default().split(',').map(String::from).collect()),
            "Xcompiler" | "compiler-options" => {
                let arguments = self.forwarded(attached);
                self.for_host.extend(arguments);
            }
            "Xptxas" | "ptxas-options" | "Xcuda-ptxas" => {
                let arguments = self.forwarded(attached);
                self.for_ptxas.extend(arguments);
            }
            // Their values are options of programs that shape no device code.
            "Xlinker" | "linker-options" | "Xnvlink" | "nvlink-options" | "Xarchive"
            | "archive-options" | "Xassembler" | "Xcudafe" | "Xfatbin" | "run-args" => {
                self.value(attached);
            }
            "x" => self.flags.compilation.is_cuda = Some(self.value(attached).starts_with("cu")),
            _ => {
                self.take_for_preprocessor(name, attached, dialect);
                self.take_target(name, attached);
                self.take_for_code(name, attached);
            }
        }
    }

    fn take_for_preprocessor(&mut self, name: &str, attached: Option<&str>, dialect: Dialect) {
        match name {
            "I" | "include-path" | "include-directory" => {
                let folders = self.paths(attached, dialect);
                self.flags.compilation.include_dirs.extend(folders);
            }
            "isystem" | "system-include" | "external:I" => {
                let folders = self.paths(attached, dialect);
                self.flags.compilation.system_dirs.extend(folders);
            }
            "iquote" => {
                let folders = self.paths(attached, dialect);
                self.flags.compilation.quote_dirs.extend(folders);
            }
            "idirafter" => {
                let folders = self.paths(attached, dialect);
                self.after_dirs.extend(folders);
            }
            "include" | "pre-include" | "imacros" | "FI" => {
                let names = self.names(attached, dialect);
                self.forced_includes.extend(names);
            }
            "D" | "define-macro" => {
                let options = self.values(attached, dialect);
                let defines = options.iter().map(|option| MacroOption::define(option));
                self.flags.compilation.macros.extend(defines);
            }
            "U" | "undefine-macro" => {
                let names = self.values(attached, dialect).into_iter();
                self.flags
                    .compilation
                    .macros
                    .extend(names.map(|name| MacroOption::Undefine { name }));
            }
            _ => {}
        }
    }

    fn take_target(&mut self, name: &str, attached: Option<&str>) {
        match name {
            "arch" | "gpu-architecture" => self.arch = self.value(attached),
            "code" | "gpu-code" => {
                let codes = self.value(attached);
                self.codes.push(codes);
            }
            "gencode" | "generate-code" => {
                let value = self.value(attached);
                self.flags.is_link_time_optimized |= value.contains("lto_");
                let (arch, codes) = match value.split_once("arch=") {
                    Some((before, rest)) => {
                        let (arch, after) = rest.split_once(',').unwrap_or((rest, ""));
                        (arch, format!("{before},{after}"))
                    }
                    None => return,
                };
                self.flags.targets.extend(targets(arch, &codes));
            }
            "cuda-gpu-arch" | "offload-arch" => {
                let value = self.value(attached);
                self.flags.targets.extend(value.split(',').flat_map(|arch| targets(arch, "")));
            }
            _ => {}
        }
    }

    fn take_for_code(&mut self, name: &str, attached: Option<&str>) {
        let option = if matches!(name, "dlto" | "dlink-time-opt" | "lto") {
            self.flags.is_link_time_optimized = true;
            return;
        } else if matches!(name, "dc" | "device-c" | "fgpu-rdc" | "fcuda-rdc") {
            RELOCATABLE.to_owned()
        } else if let Some(name) = long_name(&SWITCHES, name) {
            format!("--{name}")
        } else if let Some(name) = long_name(&WITH_VALUE, name) {
            let word = self.value(attached).replace("gnu++", "c++");
            // nvcc pastes it into a shell command.
            if !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(&byte)) {
                return;
            }
            if name == "std" {
                self.flags.compilation.standard = standard(&word);
            }
            format!("--{name}={word}")
        } else {
            return;
        };
        let name = option.split('=').next();
        self.flags.nvcc.retain(|earlier| earlier.split('=').next() != name);
        self.flags.nvcc.push(option);
    }

    fn options_file(&mut self, path: &Path) -> String {
        self.options_files += 1;
        self.flags.options_files.push(path.to_owned());
        let text = if self.options_files > MAX_OPTIONS_FILES {
            Err(format!("a command may name only {MAX_OPTIONS_FILES} options files"))
        } else {
            self.disk.read(path)
        };
        text.unwrap_or_else(|reason| {
            self.flags.unread.push((path.to_owned(), reason));
            String::new()
        })
    }

    /// nvcc puts the host compiler's own options before those that it derives.
    fn finish(mut self, host: Self, file: &Path) -> BuildFlags {
        self.flags.targets.extend(targets(&self.arch, &self.codes.join(",")));
        self.flags.targets.sort_unstable();
        self.flags.targets.dedup();
        self.flags.options_files.extend(host.flags.options_files);
        self.flags.unread.extend(host.flags.unread);
        self.flags.ptxas = self.ptxas_options();

        let (first, then) = (host.flags.compilation, std::mem::take(&mut self.flags.compilation));
        let implied = IMPLIED_MACROS.iter().filter(|(option, _)| self.flags.has(option));
        let implied = implied.map(|(_, name)| MacroOption::define(name)).collect();
        let mut archs: Vec<Arch> = self.flags.targets.iter().map(|it| it.virtual_arch).collect();
        archs.sort_unstable();
        archs.dedup();
        let is_cu_file = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("cu"));
        let mut compilation = Compilation {
            quote_dirs: [first.quote_dirs, then.quote_dirs].concat(),
            include_dirs: [first.include_dirs, then.include_dirs].concat(),
            system_dirs: [first.system_dirs, then.system_dirs, host.after_dirs, self.after_dirs]
                .concat(),
            macros: [implied, first.macros, then.macros].concat(),
            forced_includes: Vec::new(),
            is_cuda: Some(then.is_cuda.unwrap_or(is_cu_file)),
            standard: then.standard.or(first.standard),
            archs,
        };
        for name in host.forced_includes.iter().chain(&self.forced_includes) {
            let searched = compilation.search_path(true).map(|folder| folder.join(name));
            let found =
                [self.disk.locate(name)].into_iter().chain(searched).find(|it| it.is_file());
            compilation.forced_includes.push(found.unwrap_or_else(|| name.into()));
        }
        BuildFlags { compilation, ..self.flags }
    }

    fn ptxas_options(&mut self) -> Vec<String> {
        let mut arguments = Vec::new();
        let mut given = std::mem::take(&mut self.for_ptxas).into_iter();
        while let Some(argument) = given.next() {
            let Some(("optf" | "options-file", attached)) = split(&argument, Dialect::Nvcc) else {
                arguments.push(argument);
                continue;
            };
            let name = attached.map(str::to_owned).or_else(|| given.next()).unwrap_or_default();
            arguments.extend(words::of_options_file(&self.options_file(&self.disk.locate(&name))));
        }
        let is_shared = |option: &&String| FOR_PTXAS_TOO.iter().any(|it| option.starts_with(it));
        arguments.extend(self.flags.nvcc.iter().filter(is_shared).cloned());
        if self.flags.is_debug() && !self.flags.has("--dopt=on") {
            arguments.extend(["-g", "-no-bb-merge", "-ret-end"].map(String::from));
        }
        if self.flags.is_relocatable() {
            arguments.push("-c".into());
        }
        ptxas::code_options(&arguments)
    }
}

/// For each machine code among `codes`, or else for `arch` itself. `native` and `all` give none.
fn targets(arch: &str, codes: &str) -> Vec<CodeTarget> {
    let Ok(virtual_arch) = arch.trim_matches('"').replace("lto_", "sm_").parse() else {
        return Vec::new();
    };
    let names = codes.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let machine_codes = names.filter(|name| name.starts_with("sm_"));
    let mut real_archs: Vec<Arch> = machine_codes.filter_map(|name| name.parse().ok()).collect();
    if real_archs.is_empty() {
        real_archs.push(virtual_arch);
    }
    real_archs.into_iter().map(|real_arch| CodeTarget { real_arch, virtual_arch }).collect()
}

/// Of `c++17`, and of a draft's name such as `c++2a`.
fn standard(word: &str) -> Option<u8> {
    match word.strip_prefix("c++")? {
        "1z" => Some(17),
        "2a" => Some(20),
        "2b" => Some(23),
        year => year.parse().ok(),
    }
}
