//! Compiles a source file, and gives its kernels as images.

use std::path::Path;

use rayon::prelude::*;

use super::assemble::Assembler;
use super::relocate::Relocator;
use crate::engine::{self, Reader};
use crate::model::{Code, Image};
use crate::settings::{Exact, Settings};
use crate::source::SourceFile;
use crate::target::{Arch, Targets, Variant};
use crate::toolchain::{BuildFlags, Failure, Tool, compile};
use crate::workspace::Entry;

/// Appends one image for each architecture, in a bundle of their own.
pub fn append_images(
    reader: Reader,
    options: &Exact,
    entry: &Entry,
    text: &str,
    flags: BuildFlags,
    images: &mut Vec<Image>,
) -> Vec<Failure> {
    let tools = Tool::nvcc(options).and_then(|nvcc| Ok((Tool::ptxas(options, Some(&nvcc))?, nvcc)));
    let (ptxas, nvcc) = match tools {
        Ok(tools) => tools,
        Err(failure) => return vec![failure],
    };
    let settings = reader.settings;
    let flags = BuildFlags {
        include_dirs: settings.include_dirs.clone(),
        defines: settings.defines.clone(),
        ..flags
    };
    let path = std::path::absolute(&entry.path).unwrap_or_else(|_| entry.path.clone());
    let job = Job { reader, entry, path: &path, text, flags: &flags, nvcc: &nvcc, ptxas: &ptxas };
    let results: Vec<_> =
        archs(settings, &flags).into_par_iter().map(|arch| job.run(arch)).collect();

    let bundle = images.iter().map(|image| image.bundle + 1).max().unwrap_or(0);
    let mut failures = Vec::new();
    for (compiled, failed) in results {
        images.extend(compiled.into_iter().map(|image| Image {
            bundle,
            code: Code::Machine,
            ..image
        }));
        failures.extend(failed);
    }
    failures
}

/// Those that the user named, as the build spells them; else the build's; else nvcc's choice.
fn archs(settings: &Settings, flags: &BuildFlags) -> Vec<Option<Arch>> {
    let as_built = |arch: Arch| {
        let built = flags.archs.iter().copied().filter(|built| built.is_same_chip(arch));
        built.chain([arch]).max()
    };
    let mut archs: Vec<_> = settings.rules.targets.all_archs().into_iter().map(as_built).collect();
    if archs.is_empty() {
        archs.extend(flags.archs.iter().copied().map(Some));
    }
    archs.dedup();
    if archs.is_empty() { vec![None] } else { archs }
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
    fn run(&self, arch: Option<Arch>) -> (Vec<Image>, Vec<Failure>) {
        let (images, failures) = self.attempt(arch);
        let specific = arch.filter(|arch| arch.variant == Variant::Portable && arch.number >= 90);
        match specific.filter(|_| failures.iter().any(Failure::needs_specific_target)) {
            Some(arch) => self.attempt(Some(Arch { variant: Variant::Specific, ..arch })),
            None => (images, failures),
        }
    }

    fn attempt(&self, arch: Option<Arch>) -> (Vec<Image>, Vec<Failure>) {
        let ptx = match compile(self.nvcc, self.path, self.text, arch, self.flags) {
            Ok(ptx) => SourceFile::new(self.entry.name.clone(), ptx),
            Err(failure) => return (Vec::new(), vec![failure]),
        };
        // The PTX is for one architecture: its own.
        let mut settings = self.reader.settings.clone();
        settings.rules.targets = Targets::default();
        let reader = Reader { settings: &settings, ..self.reader };
        let mut images = engine::ptx::read(reader, &ptx).unwrap_or_default().images;
        let assembler = Assembler { reader, ptxas: self.ptxas, flags: &self.flags.ptxas };
        let failures = assembler.refine(&ptx, &mut images);
        let mut relocator = Relocator::new(self.entry, self.path, self.nvcc, reader.sources);
        images.iter_mut().for_each(|image| relocator.image(image));
        (images, failures)
    }
}
