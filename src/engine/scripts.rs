//! Reads Python, notebooks and Julia, and gives the CUDA C++ in their strings the C++ analysis.

use std::sync::Arc;

use super::{Facts, Reader, Unread, gate, sources};
use crate::model::host::{FaultKind, HostFacts, LaunchSite, Precaution};
use crate::model::{Code, Diagnostic, Frontend, Gravity, Image, Kernel, Unchecked, name};
use crate::rules::script::wording;
use crate::script::{self, Analysis, Embedded, Script};
use crate::settings::Settings;
use crate::source::{Location, SourceFile};

/// TorchInductor's output, whose kernels are in its cache compiled.
const GENERATED_MARK: &str = "torch._inductor.runtime";

/// What scripts gave, each of which is analysed as it is read.
#[derive(Clone, Debug, Default)]
pub struct Scripts {
    pub host: HostFacts,
    frontends: Vec<(Location, Frontend)>,
    cells: Vec<(Location, usize)>,
}

impl Scripts {
    pub fn append(&mut self, other: Self) {
        self.host.append(other.host);
        self.frontends.extend(other.frontends);
        self.cells.extend(other.cells);
    }

    /// Puts findings in the words of their library, and names their cells.
    pub fn translate(&self, findings: &mut [Diagnostic]) {
        for found in
            findings.iter_mut().filter(|it| script::has_script_extension(&it.location.file))
        {
            // The text that it would replace may be a template's field.
            found.fix = None;
            let around = self.frontends.iter().filter(|(place, _)| place.contains(&found.location));
            if let Some((_, frontend)) = around.max_by_key(|(place, _)| place.start()) {
                wording::translate(found, *frontend);
            }
            if let Some((_, number)) =
                self.cells.iter().find(|(cell, _)| cell.contains(&found.location))
            {
                found.message += &format!(" (in cell {number})");
            }
        }
    }
}

pub fn read(reader: Reader, file: &SourceFile) -> Result<Facts, Unread> {
    let unused = || Unread::Foreign(script::NO_GPU_CODE.into());
    if !script::may_use_gpu(file.name(), file.text()) {
        return Err(unused());
    }
    let script = Script::new(file).map_err(Unread::Broken)?;
    let settings = reader.settings;
    let analysis = script.analyse(reader.sources, settings.rules.thread_checks());
    let Analysis {
        kernels, launches, sized, faults, embedded, frontends, cells, unchecked, ..
    } = analysis;
    let is_generated = launches.is_empty() && file.text().contains(GENERATED_MARK);
    if is_generated
        || (kernels.is_empty()
            && launches.is_empty()
            && embedded.is_empty()
            && unchecked.is_empty())
    {
        return Err(unused());
    }

    let definitions = kernels.iter().map(|it| (it.name.clone(), it.location.clone())).collect();
    let mut host = HostFacts { faults, definitions, sized, ..HostFacts::default() };
    let mut facts = Facts {
        unchecked,
        suppressions: gate::script_suppressions(&script.code),
        ..Facts::default()
    };
    let mut own: Vec<Kernel> = kernels.iter().flat_map(|it| for_each_arch(it, settings)).collect();
    let compiled: Vec<Compiled> = embedded
        .iter()
        .map(|source| {
            source.as_ref().map(|it| compile(reader, it, &mut facts, &mut host)).unwrap_or_default()
        })
        .collect();
    for fault in host.faults.iter_mut().filter(|_| analysis.strays_from_current_device) {
        if let FaultKind::Unguarded { precaution: Precaution::DeviceGuard, .. } = fault.kind {
            fault.is_remote = false;
            fault.witness = Some("the script puts tensors on several GPUs".into());
        }
    }
    for (site, source) in launches {
        let found = source.map(|source| compiled[source].sites(&site)).unwrap_or_default();
        if found.is_empty() {
            let each = for_each_arch(&site.kernel, settings).into_iter();
            host.launches
                .extend(each.map(|kernel| LaunchSite { kernel, launch: site.launch.clone() }));
        }
        host.launches.extend(found);
    }
    for kernel in compiled.into_iter().flat_map(|it| it.kernels) {
        // A template that is filled in several ways, or a source that another script imports, counts once.
        let is_known = own.iter().any(|it| {
            (&it.location, &it.name, it.arch) == (&kernel.location, &kernel.name, kernel.arch)
        });
        if !is_known {
            own.push(kernel);
        }
    }
    let image = Image::unread(Location::whole(file.name().clone()));
    facts.images.extend((!own.is_empty()).then_some(Image {
        code: Code::Source,
        bundle: u32::MAX,
        kernels: own,
        ..image
    }));
    Ok(Facts { scripts: Scripts { host, frontends, cells }, ..facts })
}

fn for_each_arch(kernel: &Kernel, settings: &Settings) -> Vec<Kernel> {
    let archs = settings.rules.targets.all_archs();
    let each = archs.iter().copied().map(Some).chain(archs.is_empty().then_some(None));
    each.map(|arch| Kernel { arch, ..kernel.clone() }).collect()
}

/// What the C++ analysis made of one string.
#[derive(Default)]
struct Compiled {
    kernels: Vec<Kernel>,
    /// The script's launches, as that analysis ran them.
    runs: Vec<LaunchSite>,
}

fn compile(reader: Reader, source: &Embedded, facts: &mut Facts, host: &mut HostFacts) -> Compiled {
    let mut settings = reader.settings.clone();
    settings.defines.splice(..0, source.defines.iter().cloned());
    let mut own = match sources::read(Reader { settings: &settings, ..reader }, &source.file) {
        Ok(own) => own,
        Err(Unread::Foreign(reason) | Unread::Broken(reason)) => {
            facts.unchecked.push(Unchecked::new(source.file.name(), Gravity::Listed, reason));
            return Compiled::default();
        }
    };
    let mut seen = sources::analyse(&mut own, &settings, reader.sources);
    // The host code around the script's launches is not the user's.
    seen.faults
        .retain(|fault| fault.kernel.is_some() || !source.launchers.contains(&fault.call.location));
    let is_scripts = |site: &mut LaunchSite| {
        site.launch.location.as_ref().is_some_and(|it| source.launchers.contains(it))
    };
    seen.sized.retain(|at, _| !source.launchers.contains(at));
    let runs = seen.launches.extract_if(.., is_scripts).collect();
    host.append(seen);
    facts.unchecked.extend(own.unchecked);
    Compiled { kernels: own.images.into_iter().flat_map(|image| image.kernels).collect(), runs }
}

impl Compiled {
    /// A launch of the script's, with each record of its kernel.
    fn sites(&self, site: &LaunchSite) -> Vec<LaunchSite> {
        let is_it =
            |name: &Arc<str>| name::unqualified(name) == name::unqualified(&site.kernel.name);
        let with = |kernel: &Kernel| {
            let mut launch = site.launch.clone();
            let runs = self.runs.iter().filter(|run| {
                run.launch.location == launch.location && run.kernel.arch == kernel.arch
            });
            launch.thread_faults = runs.flat_map(|run| run.launch.thread_faults.clone()).collect();
            LaunchSite { kernel: kernel.clone(), launch }
        };
        self.kernels.iter().filter(|kernel| is_it(&kernel.name)).map(with).collect()
    }
}
