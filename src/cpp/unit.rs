//! One file with all that it includes, as each pass of the compiler sees it.

use std::collections::BTreeSet;
use std::sync::Arc;

use ustr::{Ustr, UstrMap};

use super::library;
use super::syntax::ast::{Flags, Item};
use super::syntax::{self, Part};
use crate::model::{Compilation, MacroOption};
use crate::preprocess::{self, Fault, HiddenCode, Outline, Preprocessed};
use crate::source::{SourceFile, Sources};
use crate::target::Arch;

/// The value of `__CUDA_ARCH__` when no architecture is asked for.
const USUAL_CUDA_ARCH: u32 = 900;

#[derive(Clone, Debug)]
pub struct Unit {
    pub name: Arc<str>,
    pub included: Vec<Arc<str>>,
    pub faults: Vec<Fault>,
    pub missing_headers: BTreeSet<String>,
    /// What no pass sees.
    pub hidden_code: Vec<HiddenCode>,
    pub hidden_macros: UstrMap<Ustr>,
    pub host: Vec<Arc<Part>>,
    /// Each different way in which device code is seen. Empty if that is as the host sees it.
    pub device: Vec<DevicePass>,
    /// Held so that other files, and later runs, need not expand the same headers again.
    _outlines: Vec<Arc<Outline>>,
}

#[derive(Clone, Debug)]
pub struct DevicePass {
    /// Those of the architectures asked for that see these parts.
    pub archs: Vec<Arch>,
    pub parts: Vec<Arc<Part>>,
}

fn are_same(ours: &[Arc<Part>], theirs: &[Arc<Part>]) -> bool {
    ours.iter().map(Arc::as_ptr).eq(theirs.iter().map(Arc::as_ptr))
}

impl Unit {
    /// `archs` are those asked for. Without any, the compile command's count.
    pub fn parse(
        file: &SourceFile,
        sources: &dyn Sources,
        compilation: &Compilation,
        archs: &[Arch],
    ) -> Self {
        let pass = |macros: Vec<String>| {
            let implied = macros.iter().map(|define| MacroOption::define(define));
            let compilation = Compilation {
                macros: implied.chain(compilation.macros.iter().cloned()).collect(),
                ..compilation.clone()
            };
            let options = preprocess::Options::new(sources, &compilation);
            preprocess::run(
                file,
                preprocess::Options {
                    preludes: &library::PRELUDES,
                    is_modelled: library::is_modelled_header,
                    ..options
                },
            )
        };
        let standard =
            Vec::from_iter(compilation.standard.map(|year| format!("__cplusplus=20{year:02}03L")));
        let Preprocessed { pieces, outlines, faults, missing_headers, hidden_code, hidden_macros } =
            pass(standard.clone());
        let own = outlines.iter().skip(library::PRELUDES.len()).map(|outline| outline.file.name());
        let mut unit = Self {
            name: file.name().clone(),
            included: own.filter(|name| *name != file.name()).cloned().collect(),
            faults,
            missing_headers,
            hidden_code,
            hidden_macros,
            host: syntax::parts(&pieces),
            device: Vec::new(),
            _outlines: outlines,
        };
        if !unit._outlines.iter().any(|outline| outline.names_arch) {
            return unit;
        }
        let archs = if archs.is_empty() { &compilation.archs } else { archs };
        for arch in archs.iter().copied().map(Some).chain(archs.is_empty().then_some(None)) {
            let seen = pass(standard.iter().cloned().chain(arch_macros(arch)).collect());
            unit.hidden_code.retain(|hidden| seen.hidden_code.contains(hidden));
            unit.add_pass(arch, syntax::parts(&seen.pieces));
            unit._outlines.extend(seen.outlines);
        }
        if matches!(&unit.device[..], [only] if are_same(&only.parts, &unit.host)) {
            unit.device.clear();
        }
        unit
    }

    fn add_pass(&mut self, arch: Option<Arch>, parts: Vec<Arc<Part>>) {
        match self.device.iter_mut().find(|known| are_same(&known.parts, &parts)) {
            Some(known) => known.archs.extend(arch),
            None => self.device.push(DevicePass { archs: Vec::from_iter(arch), parts }),
        }
    }

    /// Those of the only kernel that has this name and number of parameters.
    pub fn parameter_names(&self, kernel: &str, count: usize) -> Option<Vec<Option<Arc<str>>>> {
        let mut kernels =
            self.host.iter().flat_map(|part| &part.items).filter_map(|item| match item {
                Item::Function(it)
                    if it.has(Flags::GLOBAL)
                        && it.has_body()
                        && it.name.last.name == kernel
                        && it.parameters.len() == count =>
                {
                    Some(it)
                }
                _ => None,
            });
        let (Some(only), None) = (kernels.next(), kernels.next()) else { return None };
        Some(only.parameters.iter().map(|it| it.name.map(|name| name.as_str().into())).collect())
    }

    /// Whether both came out of the preprocessor alike.
    pub fn is_same_code(&self, other: &Self) -> bool {
        are_same(&self.host, &other.host)
            && self.device.len() == other.device.len()
            && self
                .device
                .iter()
                .zip(&other.device)
                .all(|(ours, theirs)| are_same(&ours.parts, &theirs.parts))
    }
}

fn arch_macros(arch: Option<Arch>) -> Vec<String> {
    let number = arch.map_or(USUAL_CUDA_ARCH, |arch| u32::from(arch.number) * 10);
    let mut macros = vec![format!("__CUDA_ARCH__={number}")];
    if arch.is_some_and(|arch| arch.to_string().ends_with('a')) {
        macros.extend([
            format!("__CUDA_ARCH_FEAT_SM{}_ALL", number / 10),
            format!("__CUDA_ARCH_SPECIFIC__={number}"),
        ]);
    }
    macros
}
