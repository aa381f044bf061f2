//! Runs ptxas on PTX, and merges its figures into the kernels' records.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::engine::{Reader, binaries, logs};
use crate::figure::Figure;
use crate::model::{Code, Dropped, Feature, Image, Kernel, LineScope, Lines};
use crate::ptx::{self, Module};
use crate::settings::Exact;
use crate::source::SourceFile;
use crate::target::Arch;
use crate::toolchain::{Assembled, Failure, Tool, assemble};

/// Refines the images of a PTX file. Any other file has none that this applies to.
pub fn refine_images(
    reader: Reader,
    options: &Exact,
    file: &SourceFile,
    images: &mut [Image],
) -> Vec<Failure> {
    if !images.iter().any(|image| matches!(image.code, Code::Ptx(_)) && !image.kernels.is_empty()) {
        return Vec::new();
    }
    match Tool::ptxas(options, None) {
        Ok(ptxas) => Assembler { reader, ptxas: &ptxas, flags: &[] }.refine(file, images),
        Err(failure) => vec![failure],
    }
}

#[derive(Clone, Copy)]
pub struct Assembler<'a> {
    pub reader: Reader<'a>,
    pub ptxas: &'a Tool,
    pub flags: &'a [String],
}

impl Assembler<'_> {
    /// `images` are those of `file`, one for each module.
    pub fn refine(self, file: &SourceFile, images: &mut [Image]) -> Vec<Failure> {
        let (modules, _) = ptx::parse(file.text());
        let each = modules.par_iter().zip(images);
        each.flat_map_iter(|(module, image)| self.refine_module(file, module, image)).collect()
    }

    fn refine_module(self, file: &SourceFile, module: &Module, image: &mut Image) -> Vec<Failure> {
        let text = module_text(file, module);
        let mut flags = self.flags.to_vec();
        flags.extend((!module.files.is_empty() && !module.is_debug).then(|| "-lineinfo".into()));

        let wanted = image.kernels.iter().filter(|kernel| self.reader.settings.selects(kernel));
        let archs: BTreeSet<Arch> = wanted.filter_map(|kernel| kernel.arch).collect();
        let results: Vec<(Arch, Result<Assembled, Failure>)> = archs
            .into_par_iter()
            .filter_map(|arch| {
                Some((arch, assemble(self.ptxas, &text, build_arch(image.target, arch)?, &flags)))
            })
            .collect();
        let mut failures = Vec::new();
        for (arch, result) in results {
            match result {
                Ok(assembled) => {
                    self.merge(&assembled, arch, file.name(), image);
                    if self.reader.settings.lines == LineScope::AnyCode {
                        self.try_caps(&text, arch, image);
                    }
                }
                Err(failure) => failures.push(failure),
            }
        }
        failures
    }

    /// Asks ptxas what each kernel would spill with fewer registers. A cap that fails keeps its estimate.
    fn try_caps(self, text: &str, arch: Arch, image: &mut Image) {
        let Some(build) = build_arch(image.target, arch) else { return };
        let is_wanted =
            |kernel: &Kernel| kernel.arch == Some(arch) && self.reader.settings.selects(kernel);
        let caps_of = |kernel: &Kernel| Lines::caps_for(&kernel.resources);
        let caps: BTreeSet<u64> =
            image.kernels.iter().filter(|it| is_wanted(it)).flat_map(caps_of).collect();
        let log_under = |cap: u64| {
            let own = [format!("--maxrregcount={cap}"), "--override-directive-values".into()];
            Some((cap, assemble(self.ptxas, text, build, &[self.flags, &own].concat()).ok()?.log))
        };
        let printed: Vec<(u64, String)> = caps.into_par_iter().filter_map(log_under).collect();
        for (cap, log) in &printed {
            let reports: FxHashMap<&str, _> =
                logs::reports(log).iter().map(|it| (it.name, it.resources())).collect();
            for kernel in image
                .kernels
                .iter_mut()
                .filter(|it| is_wanted(it) && caps_of(it).any(|own| own == *cap))
            {
                if let (Some(lines), Some(capped)) = (&mut kernel.lines, reports.get(&*kernel.name))
                    && capped.registers.at_most().is_some_and(|registers| registers <= *cap)
                {
                    let known = &mut Arc::make_mut(lines).spills_under_caps;
                    known.retain(|(own, _)| own != cap);
                    known.push((*cap, capped.spill_store_bytes));
                }
            }
        }
    }

    fn merge(self, assembled: &Assembled, arch: Arch, name: &Arc<str>, image: &mut Image) {
        let cubins = binaries::read(self.reader, name, &assembled.cubin).unwrap_or_default().images;
        let compiled: FxHashMap<&str, &Kernel> = cubins
            .iter()
            .flat_map(|cubin| &cubin.kernels)
            .map(|kernel| (&*kernel.name, kernel))
            .collect();
        let reports = logs::reports(&assembled.log);
        let reports: FxHashMap<&str, _> =
            reports.iter().map(|report| (report.name, report)).collect();
        let losses = logs::losses(&SourceFile::new(name.clone(), &*assembled.log));
        for kernel in image.kernels.iter_mut().filter(|kernel| kernel.arch == Some(arch)) {
            let compiled = compiled.get(&*kernel.name);
            if let Some(compiled) = compiled {
                take_from_cubin(kernel, compiled);
                let registers = compiled.resources.registers;
                if is_self_contained(kernel)
                    && is_self_contained(compiled)
                    && !registers.is_unknown()
                {
                    kernel.resources.registers =
                        Figure::exact(registers.at_least(), registers.origin());
                }
            }
            take_losses(kernel, &losses);
            if let Some(report) = reports.get(&*kernel.name) {
                take_from_log(kernel, report, compiled.is_some());
            }
        }
        for cubin in &cubins {
            image.constant_bytes = image.constant_bytes.or_better(cubin.constant_bytes);
        }
    }
}

/// A module without the banners that `cuobjdump` puts around it. Blank lines above it keep the
/// line numbers in ptxas's messages true.
fn module_text(file: &SourceFile, module: &Module) -> String {
    let text = &file.text()[module.span.range()];
    let header = module.version.map_or(0, |(_, span)| (span.end - module.span.start) as usize);
    let start = text[..header].rfind(".version").unwrap_or(0);
    let banners = ["\nFatbin ", "\nmember "].map(|banner| text[start..].find(banner));
    let length = banners.into_iter().flatten().min().unwrap_or(text.len() - start);
    let line = file.position(module.span.start as usize + start).line;
    "\n".repeat(line as usize - 1) + &text[start..][..length]
}

/// What to assemble PTX for so that it runs on `gpu`; `None` if it cannot, which a rule reports.
fn build_arch(target: Option<Arch>, gpu: Arch) -> Option<Arch> {
    let Some(target) = target else { return Some(gpu) };
    target.ptx_runs_on(gpu).then_some(Arch { variant: target.variant.max(gpu.variant), ..gpu })
}

pub fn is_compile_only(flags: &[String]) -> bool {
    flags.iter().any(|flag| flag == "--compile-only")
}

/// Whether linking can add no callee, and so no register.
fn is_self_contained(kernel: &Kernel) -> bool {
    kernel.calls.unseen.is_empty() && !kernel.calls.indirect
}

fn take_from_cubin(kernel: &mut Kernel, compiled: &Kernel) {
    kernel.resources = kernel.resources.or_better(compiled.resources);
    kernel.bounds.max_registers = kernel.bounds.max_registers.or(compiled.bounds.max_registers);
    if !compiled.hazards.spill_bytes_by_depth.is_empty() {
        let hazards = Arc::make_mut(&mut kernel.hazards);
        hazards.spill_bytes_by_depth.clone_from(&compiled.hazards.spill_bytes_by_depth);
        hazards.spill_places.clone_from(&compiled.hazards.spill_places);
        hazards.spill_places.retain(|(spot, _)| spot.location.origin.is_some());
        hazards.spill_instructions = compiled.hazards.spill_instructions;
    }
    if !kernel.hazards.features.is_empty() {
        let dropped = kernel.hazards.dropped_from(&compiled.hazards);
        Arc::make_mut(&mut kernel.hazards).dropped = dropped;
    }
    if compiled.lines.as_ref().is_some_and(|lines| lines.are_of_source) {
        kernel.lines.clone_from(&compiled.lines);
    }
}

/// ptxas names the function whose `wgmma` it serialises, but not the one whose `setmaxnreg` it ignores.
fn take_losses(kernel: &mut Kernel, losses: &[Dropped]) {
    if losses.is_empty() && kernel.hazards.dropped.is_empty() {
        return;
    }
    let serialized = losses.iter().find(|loss| loss.function.as_ref() == Some(&kernel.name));
    let mut causes =
        losses.iter().filter(|loss| loss.feature == Feature::Setmaxnreg).map(|loss| &loss.cause);
    let only_cause = causes.next().filter(|first| causes.all(|other| other == *first));
    let location =
        kernel.hazards.use_of(Feature::WgmmaPipeline).unwrap_or(&kernel.location).clone();
    let dropped = &mut Arc::make_mut(&mut kernel.hazards).dropped;
    dropped.retain(|found| found.feature == Feature::Setmaxnreg);
    dropped.iter_mut().for_each(|found| found.cause = only_cause.cloned().flatten());
    dropped.extend(serialized.map(|loss| Dropped { location, ..loss.clone() }));
}

/// Only the log has the spill totals and each function's frame. But it passes off the figures of
/// unlinked or recursive code as final, so a cubin's stand.
fn take_from_log(kernel: &mut Kernel, report: &logs::Report, has_cubin: bool) {
    let logged = report.resources();
    if has_cubin {
        kernel.resources.spill_store_bytes = logged.spill_store_bytes;
        kernel.resources.spill_load_bytes = logged.spill_load_bytes;
    } else {
        kernel.resources = kernel.resources.or_better(logged);
    }
    for frame in &mut kernel.stack.frames {
        if let Some(bytes) = report.frame_bytes(&frame.function) {
            Arc::make_mut(frame).bytes = bytes;
        }
    }
    if let Some(recursion) = &mut kernel.calls.recursion
        && let Some(bytes) = report.frame_bytes(&recursion.call.function)
    {
        Arc::make_mut(recursion).bytes_per_level = Some(bytes);
    }
}
