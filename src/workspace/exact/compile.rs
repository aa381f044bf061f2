//! Compiles a source file, and gives its kernels as images.

use std::path::Path;

use rayon::prelude::*;

use super::assemble::{Assembler, is_compile_only};
use super::relocate::Relocator;
use crate::engine::{self, Reader};
use crate::model::{Code, Image, Kernel, name};
use crate::settings::{Exact, Settings};
use crate::source::SourceFile;
use crate::target::{Arch, Targets, Variant};
use crate::toolchain::{BuildFlags, CodeTarget, Failure, Tool, compile, with_environment};
use crate::workspace::Entry;

/// One image for each architecture.
pub fn images(
    reader: Reader,
    options: &Exact,
    entry: &Entry,
    text: &str,
    flags: BuildFlags,
) -> (Vec<Image>, Vec<Failure>) {
    let tools = Tool::nvcc(options).and_then(|nvcc| Ok((Tool::ptxas(options, Some(&nvcc))?, nvcc)));
    let (ptxas, nvcc) = match tools {
        Ok(tools) => tools,
        Err(failure) => return (Vec::new(), vec![failure]),
    };
    let flags =
        with_environment(BuildFlags { compilation: reader.settings.compilation(), ..flags });
    let path = std::path::absolute(&entry.path).unwrap_or_else(|_| entry.path.clone());
    let job = Job { reader, entry, path: &path, text, flags: &flags, nvcc: &nvcc, ptxas: &ptxas };
    let results: Vec<_> =
        targets(reader.settings, &flags).into_par_iter().map(|target| job.run(target)).collect();

    let (mut images, mut failures) = (Vec::new(), Vec::new());
    for (compiled, failed) in results {
        images.extend(compiled.into_iter().map(|image| Image { code: Code::Machine, ..image }));
        failures.extend(failed);
    }
    (images, failures)
}

/// Those that the user named, as the build makes them; else the build's; else nvcc's choice.
fn targets(settings: &Settings, flags: &BuildFlags) -> Vec<Option<CodeTarget>> {
    let mut archs = settings.rules.targets.all_archs();
    if archs.is_empty() {
        archs.extend(flags.targets.iter().map(|target| target.real_arch));
    }
    let as_built = |arch: Arch| {
        let built = flags.targets.iter().filter(|built| built.real_arch.is_same_chip(arch)).max();
        match built {
            Some(built) if built.real_arch >= arch => *built,
            _ => CodeTarget { real_arch: arch, virtual_arch: arch },
        }
    };
    let mut targets: Vec<_> = archs.into_iter().map(as_built).map(Some).collect();
    targets.dedup();
    if targets.is_empty() { vec![None] } else { targets }
}

struct Job<'a> {
    reader: Reader<'a>,
    entry: &'a Entry,
    /// Absolute.
    path: &'a Path,
    text: &'a str,
    flags: &'a BuildFlags,
    nvcc: &'a Tool,
    ptxas: &'a Tool,
}

impl Job<'_> {
    /// If only ptxas fails, the images are still given, with their estimates.
    fn run(&self, target: Option<CodeTarget>) -> (Vec<Image>, Vec<Failure>) {
        let (images, failures) = self.attempt(target);
        if let Some(CodeTarget { real_arch, .. }) = target
            && real_arch.variant == Variant::Portable
            && real_arch.number >= 90
            && failures.iter().any(Failure::needs_specific_target)
        {
            let arch = Arch { variant: Variant::Specific, ..real_arch };
            return self.attempt(Some(CodeTarget { real_arch: arch, virtual_arch: arch }));
        }
        (images, failures)
    }

    /// Why the linker may still raise a kernel's figures.
    fn unlinked(&self, kernel: &Kernel) -> Option<Failure> {
        let callee = match kernel.calls.unseen.first() {
            Some(callee) => format!("`{}` in another file", name::short(callee)),
            None if kernel.calls.indirect && is_compile_only(&self.flags.ptxas) => {
                "a function through a pointer".into()
            }
            None => return None,
        };
        Some(Failure::Unlinked { kernel: kernel.short_name(), callee })
    }

    fn attempt(&self, target: Option<CodeTarget>) -> (Vec<Image>, Vec<Failure>) {
        let virtual_arch = target.map(|target| target.virtual_arch);
        let ptx = match compile(self.nvcc, self.path, self.text, virtual_arch, self.flags) {
            Ok(ptx) => SourceFile::new(self.entry.name.clone(), ptx),
            Err(failure) => return (Vec::new(), vec![failure]),
        };
        // The PTX is for one architecture, which is its own unless the build names another.
        let mut settings = self.reader.settings.clone();
        let archs = target.map(|target| target.real_arch).into_iter().collect();
        settings.rules.targets = Targets { archs, ..Targets::default() };
        let reader = Reader { settings: &settings, ..self.reader };
        let mut images = engine::ptx::read(reader, &ptx).unwrap_or_default().images;
        let assembler = Assembler { reader, ptxas: self.ptxas, flags: &self.flags.ptxas };
        let mut failures = Vec::new();
        let kernels = || images.iter().flat_map(|image| &image.kernels);
        if !self.flags.is_link_time_optimized {
            failures.extend(
                kernels().filter(|it| settings.selects(it)).filter_map(|it| self.unlinked(it)),
            );
            failures.extend(assembler.refine(&ptx, &mut images));
        } else if kernels().next().is_some() {
            failures.push(Failure::OptimizedAtLink);
        }
        let mut relocator = Relocator::new(self.entry, self.path, self.nvcc, reader.sources);
        for image in &mut images {
            relocator.image(image);
            image.target = target.map(|target| target.real_arch).or(image.target);
        }
        (images, failures)
    }
}
