//! From the inputs of `check` to the images that the driver is given.

use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::plan::Signature;
use crate::engine::{Facts, Unread, binaries};
use crate::model::{
    Code, Gravity, Image, Input as Kind, Kernel, Placement, SyntaxError, Unchecked, pick,
};
use crate::settings::Settings;
use crate::source::{self, SourceFile};
use crate::target::Arch;
use crate::workspace::{self, Entry, Files};
use crate::{binary, preprocess};

/// A file with something to launch.
pub struct Input {
    pub entry: Entry,
    pub modules: Vec<Module>,
}

pub struct Module {
    /// The image that the driver would pick, without its kernels.
    pub image: Image,
    /// Those to launch, each once.
    pub kernels: Vec<Kernel>,
    /// All images of its bundle.
    pub alternatives: Vec<Image>,
    pub syntax_errors: Vec<SyntaxError>,
}

pub fn find(paths: &[PathBuf], settings: &Settings, files: &Files) -> (Vec<Input>, Vec<Unchecked>) {
    let (entries, mut unchecked) = workspace::discover(paths, settings);
    let read = |entry: Entry| {
        let facts = workspace::read(&entry, settings, files);
        Input::new(entry, facts, settings)
    };
    let (mut inputs, skipped): (Vec<Input>, Vec<_>) = entries.into_par_iter().map(read).unzip();
    inputs.retain(|input| !input.modules.is_empty());
    unchecked.extend(skipped.into_iter().flatten());
    if inputs.is_empty() && unchecked.iter().all(|entry| entry.gravity != Gravity::Failed) {
        let reason = match settings.kernels.is_empty() {
            true => "it holds no compiled kernel to launch",
            false => "no kernel in it matches `--kernel`; `ptxlint report` lists the kernels",
        };
        let failed = |path: &PathBuf| {
            Unchecked::new(&path.to_string_lossy().into(), Gravity::Failed, reason)
        };
        unchecked.extend(paths.iter().map(failed));
    }
    (inputs, unchecked)
}

impl Input {
    fn new(entry: Entry, facts: Facts, settings: &Settings) -> (Self, Vec<Unchecked>) {
        let (mut unchecked, mut images) = (facts.unchecked, facts.images);
        let gravity = if entry.is_named { Gravity::Failed } else { Gravity::Listed };
        if drop_relinked(&mut images, settings) {
            let reason = "on this GPU the driver links it from relocatable PTX when the program \
                          starts, which `verify` cannot do; try `ptxlint run`";
            unchecked.push(Unchecked::new(&entry.name, gravity, reason));
            images.retain(|image| image.packing.placement != Placement::Unlinked);
        }
        let count = images.len();
        images.retain(is_loadable);
        let is_uncompiled = !facts.units.is_empty() || (images.is_empty() && count > 0);
        if is_uncompiled {
            images.clear();
            let reason = "the driver cannot load it; give `verify` the PTX, cubin or linked binary";
            unchecked.push(Unchecked::new(&entry.name, gravity, reason));
        }
        let bundles = images.chunk_by(Image::is_alternative_to);
        let mut modules: Vec<Module> =
            bundles.filter_map(|bundle| Module::new(bundle, settings)).collect();
        for error in facts.syntax_errors {
            let line = error.location.start().map(|start| start.line);
            let holds = |module: &&mut Module| {
                module.image.name == error.image && first_line(&module.image) <= line
            };
            if let Some(module) = modules.iter_mut().rfind(holds) {
                module.syntax_errors.push(error);
            } else if modules.is_empty() && settings.kernels.is_empty() {
                unchecked.push(Unchecked::new(&entry.name, gravity, error.message));
                break;
            }
        }
        (Self { entry, modules }, unchecked)
    }

    /// The bytes of each module. They are read again only now, so that one file's are in memory.
    pub fn images(&self, settings: &Settings, files: &Files) -> Result<Vec<Vec<u8>>, String> {
        let bytes =
            files.load(&self.entry).map_err(|(Unread::Foreign(why) | Unread::Broken(why))| why)?;
        if !binaries::is_binary(&bytes) {
            let file = SourceFile::new(self.entry.name.clone(), source::decode(&bytes));
            let text =
                |module: &Module| ptx_text(&file, &module.image, settings, files).into_bytes();
            return Ok(self.modules.iter().map(text).collect());
        }
        let names: FxHashSet<_> =
            self.modules.iter().map(|module| module.image.name.as_deref()).collect();
        let mut found = binary::images(&bytes, |name| names.contains(&name))?;
        let take = |module: &Module| {
            let index = found.iter().position(|(name, _)| *name == module.image.name);
            index
                .map(|index| found.swap_remove(index).1)
                .ok_or("it changed while it was being read".into())
        };
        self.modules.iter().map(take).collect()
    }
}

/// Drops the linked cubins that the program would not use on this GPU, and tells if there were any.
fn drop_relinked(images: &mut Vec<Image>, settings: &Settings) -> bool {
    let Some(gpu) = settings.rules.targets.devices.first() else { return false };
    let any_runs = |placement| {
        let mut placed = images.iter().filter(|image| image.packing.placement == placement);
        placed.any(|image| image.preference(gpu.arch, None).is_some())
    };
    let is_relinked = !any_runs(Placement::Linked) && any_runs(Placement::Unlinked);
    if is_relinked {
        images.retain(|image| image.packing.placement != Placement::Linked);
    }
    is_relinked
}

fn is_loadable(image: &Image) -> bool {
    let is_compiled = |kernel: &Kernel| matches!(kernel.input, Kind::Ptx | Kind::Cubin);
    matches!(image.code, Code::Ptx(_) | Code::Machine)
        && image.packing.placement != Placement::Unlinked
        && image.kernels.iter().all(is_compiled)
}

impl Module {
    fn new(bundle: &[Image], settings: &Settings) -> Option<Self> {
        let targets = &settings.rules.targets;
        let gpu = targets.devices.first()?.arch;
        // With no image for this GPU, any will do to show the refusal.
        let picked = pick(bundle, gpu, targets.driver);
        let mut image =
            picked.or_else(|| bundle.iter().rfind(|image| !image.kernels.is_empty()))?.clone();
        let mut kernels = std::mem::take(&mut image.kernels);
        kernels
            .sort_by_key(|kernel| !kernel.arch.is_some_and(|arch| Arch::is_same_chip(arch, gpu)));
        let mut seen = FxHashSet::default();
        kernels.retain(|kernel| settings.selects(kernel) && seen.insert(kernel.name.clone()));
        let (alternatives, syntax_errors) = (bundle.to_vec(), Vec::new());
        (!kernels.is_empty()).then_some(Self { image, kernels, alternatives, syntax_errors })
    }

    /// Only PTX shows which parameters are addresses, so a cubin borrows from PTX beside it.
    pub fn params_of<'a>(&'a self, kernel: &'a Kernel) -> Signature<'a> {
        let others = self.alternatives.iter().flat_map(|image| &image.kernels);
        let is_twin = |other: &&Kernel| {
            other.ptx.is_some()
                && other.name == kernel.name
                && other.params.len() == kernel.params.len()
        };
        let twin = std::iter::once(kernel).chain(others).find(is_twin);
        Signature { params: &twin.unwrap_or(kernel).params, knows_pointers: twin.is_some() }
    }
}

fn first_line(image: &Image) -> Option<u32> {
    match &image.code {
        Code::Ptx(Some((_, location))) => location.start().map(|start| start.line),
        _ => None,
    }
}

/// One module of a text, without what a dump has around it, and with its macros expanded.
fn ptx_text(file: &SourceFile, image: &Image, settings: &Settings, files: &Files) -> String {
    if crate::ptx::needs_preprocessor(file.text()) {
        let compilation = settings.compilation();
        let options = preprocess::Options::new(files, &compilation);
        return preprocess::expand(file, options).0.text;
    }
    module_at(file.text(), first_line(image).unwrap_or(1) as usize)
}

/// The lines before `first` are left blank, so that the compiler's log has the file's numbers.
fn module_at(text: &str, first: usize) -> String {
    let mut lines = text.lines().skip(first - 1);
    let mut module: Vec<&str> = lines.next().into_iter().collect();
    module.extend(lines.take_while(|line| !line.trim_start().starts_with(".version")));
    let ends_statement = |line: &&str| {
        line.split("//")
            .next()
            .is_some_and(|code| code.contains(['}', ';']) || code.trim_start().starts_with('.'))
    };
    module.truncate(module.iter().rposition(ends_statement).map_or(module.len(), |last| last + 1));
    "\n".repeat(first - 1) + &module.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_gives_each_module_at_its_own_lines() {
        let dump = "Fatbin ptx code:\n.version 8.0\n.entry a() {\n}\n\narch = sm_90\n.version 8.1\n.entry b() {}\n";
        assert_eq!(module_at(dump, 2), "\n.version 8.0\n.entry a() {\n}\n");
        assert_eq!(module_at(dump, 7), "\n\n\n\n\n\n.version 8.1\n.entry b() {}\n");
    }
}
